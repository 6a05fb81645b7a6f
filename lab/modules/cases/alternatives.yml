given: mkdir /srv/alternatives; cd /srv/alternatives; touch a b a.1
state: update-alternatives --query lab 2>&1 || true
varies: [diff]
cases:
  - name: offers and selects a program
    task: {community.general.alternatives: {name: lab, path: /srv/alternatives/a, link: /usr/local/bin/lab}}
  - name: offers a better one
    task: {community.general.alternatives: {name: lab, path: /srv/alternatives/b, priority: 70, state: present}}
  - name: lets priority choose
    task: {community.general.alternatives: {name: lab, path: /srv/alternatives/b, state: auto}}
  - name: adds a follower
    task:
      community.general.alternatives:
        name: lab
        path: /srv/alternatives/a
        subcommands: [{name: lab.1, link: /usr/local/lab.1, path: /srv/alternatives/a.1}]
  - name: withdraws a program
    task: {community.general.alternatives: {name: lab, path: /srv/alternatives/a, state: absent}}
  - name: a program that does not exist
    task: {community.general.alternatives: {name: lab, path: /srv/alternatives/c}}
    expect: fails
  - name: a record that cannot be read is not taken for an absent one
    given: echo damaged >/var/lib/dpkg/alternatives/damaged
    task: {community.general.alternatives: {name: damaged, path: /srv/alternatives/a, state: absent}}
    expect: fails
    no_twin: Ansible reports that the program is not offered
    shows: [corrupt]
  - name: a name that is unknown
    given: rm -f /var/lib/dpkg/alternatives/damaged
    task: {community.general.alternatives: {name: damaged, path: /srv/alternatives/a, state: absent}}
    expect: nothing
