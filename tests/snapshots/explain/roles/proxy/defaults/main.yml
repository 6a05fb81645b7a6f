port: 1
