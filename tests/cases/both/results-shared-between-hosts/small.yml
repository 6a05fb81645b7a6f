label: small
