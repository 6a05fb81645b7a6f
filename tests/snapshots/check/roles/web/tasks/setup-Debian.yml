- apt: {name: nginx}
  becom: true
