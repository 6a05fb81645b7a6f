dependencies: {}
