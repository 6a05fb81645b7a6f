table: {file: 1, deep: {y: 1}}
