- apt: {name: nginx}
  becom: true
- site_brew: {name: nginx}
