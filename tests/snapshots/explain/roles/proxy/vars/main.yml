port: 3128
