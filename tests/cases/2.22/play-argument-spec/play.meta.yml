argument_specs:
  deploy:
    options:
      port: {type: int, required: true}
