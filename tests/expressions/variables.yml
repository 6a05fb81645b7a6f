n: 5
half: 0.5
flag: true
nothing: null
word: hello
digits: "5"
empty: ""
sentence: "The quick  brown fox's well-known jump, over the lazy dog"
lines: "one\n\ntwo\n  three\n"
accents: "héllo wörld ✓"
numbers: [3, 1, 2]
words: [b, A, c, a]
mixed: [1, a, null, true, 1.5, [2], {k: v}]
table: {b: 1, a: {x: [1, 2]}, items: 3}
keyed: {1: one, 2: two}
users:
  - {name: bob, age: 40, groups: [wheel, dev], admin: true}
  - {name: Ann, age: 30, groups: [], admin: false, home: {path: /a}}
  - {name: cy, age: 30, groups: [dev]}
result: {changed: true, failed: false, rc: 0}
via_number: "{{ n }}"
via_list: "{{ numbers }}"
via_json: "{{ numbers | to_json }}"
via_nothing: "{{ nothing }}"
via_missing: "{{ missing }}"
partly_missing: {fine: 1, broken: "{{ missing }}"}
required: "{{ undef(hint='set me') }}"
failing: "{{ 1 / 0 }}"
circle: "{{ circle }}"
inward: {a: 1, b: "{{ inward.a }}"}
comparison: n == 5
foreign: !unsafe "{{ n }}"
foreign_comparison: !unsafe n == 5
certificate: |
  -----BEGIN CERTIFICATE-----
  MIIBuTCCAWCgAwIBAgIUDmdKXZbzK9KxeVmqL4jTfqUbCDgwCgYIKoZIzj0EAwIw
  IzEMMAoGA1UECgwDbGFiMRMwEQYDVQQDDAprdWJlcm5ldGVzMCAXDTI2MTIyNTA2
  NDMzN1oYDzIxMjYxMjAxMDY0MzM3WjAjMQwwCgYDVQQKDANsYWIxEzARBgNVBAMM
  Cmt1YmVybmV0ZXMwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAT4W3sxdqjSkaMr
  MnZWCanwQjl6etAyx0QSWnEwUmKFwvq5p8FivjGcL/Dje7C9h4Y/c+LWW+2gPJJI
  ayabvhNvo3AwbjAdBgNVHQ4EFgQUT7tFWRH4B9VHRjZd+ExnTiJpAZEwHwYDVR0j
  BBgwFoAUT7tFWRH4B9VHRjZd+ExnTiJpAZEwDwYDVR0TAQH/BAUwAwEB/zAbBgNV
  HREEFDASggprdWJlcm5ldGVzhwR/AAABMAoGCCqGSM49BAMCA0cAMEQCIBbDQ5Vv
  uOAI4IUZNOxMKp6Dy38GN2D17cR7QS7WAY5nAiBi/4aB1PnR0tvvs7zHLZ9l2PjC
  2tc9w7N/HmuTwFe+/A==
  -----END CERTIFICATE-----
addresses:
  - "192.168.1.10"
  - "192.168.1.10/24"
  - "10.0.0.0/8"
  - "8.8.8.8/32"
  - "10.0.0.0/31"
  - "10.0.0.1/255.255.255.252"
  - "fd00::/108"
  - "2001:db8::5/112"
  - "::ffff:1.2.3.4"
  - "224.0.0.1"
  - "127.0.0.1"
  - 3232235777
  - "host"
  - "1.2.3"
  - ""
