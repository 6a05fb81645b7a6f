dependencies: [r0]
