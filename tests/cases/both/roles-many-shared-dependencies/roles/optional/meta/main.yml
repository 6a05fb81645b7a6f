dependencies: [r6]
