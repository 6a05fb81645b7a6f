dependencies: [r0, r1]
