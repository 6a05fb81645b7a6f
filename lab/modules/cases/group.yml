state: getent group | grep ^lab || true
cases:
  - name: adds a group
    task: {group: {name: lab-a, gid: 4001}}
  - name: renumbers it
    task: {group: {name: lab-a, gid: 4002}}
  - name: adds one from a range
    task: {group: {name: lab-b, gid_min: 4100, gid_max: 4200}}
  - name: refuses a number that is taken
    task: {group: {name: lab-c, gid: 4002}}
    expect: fails
  - name: shares a number
    task: {group: {name: lab-c, gid: 4002, non_unique: true}}
  - name: removes a group
    task: {group: {name: lab-c, state: absent}}
