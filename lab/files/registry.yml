version: 0.1
log:
  level: warn
storage:
  filesystem:
    rootdirectory: /srv/registry
  maintenance:
    uploadpurging:
      enabled: false
    readonly:
      enabled: true
http:
  addr: :443
  secret: unused-by-a-read-only-registry
  tls:
    certificate: /srv/registry.crt
    key: /srv/registry.key
