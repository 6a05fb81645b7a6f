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
