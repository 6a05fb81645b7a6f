- apt: {name: nginx}
  becom: true
- homebrew: {name: nginx}
