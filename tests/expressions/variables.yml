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
markup: "<b>R&D's</b>"
path: /etc/app/conf.d/10-main.conf
version: 1.10.2
json_text: '{"a": [1, 2.5, null], "b": "é"}'
emoji: "ok 😀"
ports: [443, 80, 8080, 80]
colours: {red: 1, blue: 2, green: 3}
day: 2021-04-05
moment: 2021-04-05 06:07:08
zoned: 2021-12-31T23:59:58.25+03:00
dated: {name: x, until: 2022-01-31}
blob: !!binary /u2Aeg==
ascii_blob: !!binary YSBi
via_pairs: "{{ ['web', 'db'] | product([80, 443]) | list }}"
via_tuple: "{{ (1, 'a') }}"
via_keys: "{{ colours.keys() }}"
via_set: "{{ keyed.keys() - [1] }}"
via_day: "{{ day }}"
via_dated: "{{ dated }}"
via_blob: "{{ blob }}"
via_bytes: "{{ [word.encode()] }}"
via_escaped: "{{ markup | e }}"
via_sum: "{{ n + 1 }}"
via_foreign: "<{{ foreign }}>"
via_inner_json: "{{ {'j': numbers | to_json} }}"
braces: "{{ '{{ word }}' }}"
# The password of the first is in vault-password; that of the second is not given.
secret: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  37383366343131343738373266663833353336333266653162663062313439666334643062336539
  3533643839623832373063653366373038656237633738630a633631326266663439623462363932
  36643732303937313335663761623332326534643265393963373461396135396539336163393263
  3830393832646363340a383665346638363830663934656564333332366236343061386266306665
  3530
locked:
  open: 1
  sealed: !vault |
    $ANSIBLE_VAULT;1.1;AES256
    30363732623466386239306464323335326638646436643831353339643436663734643037323833
    3766373530373236336265633965383964383064316266620a396464383761326630363932666465
    62386265333732656437363933366533666138353935656138336261323339363366636566383737
    6530346161323261350a656439663863383033626431373131326261393836313761643237373231
    3131
via_secret: "{{ [secret] }}"
