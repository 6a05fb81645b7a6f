state: debconf-get-selections | grep -E '^(tzdata|lab-)' | sort; debconf-show lab-asker | sort
cases:
  - name: reads the answers
    task: {debconf: {name: tzdata}}
    expect: nothing
  - name: answers a question that a package has
    task: {debconf: {name: tzdata, question: tzdata/Areas, vtype: select, value: Europe}}
  - name: answers ahead of the installation
    task: {debconf: {pkg: lab-asker, setting: lab-asker/greeting, vtype: string, answer: "it's: $HOME"}}
  - name: answers with a boolean
    task: {debconf: {name: lab-asker, question: lab-asker/start, vtype: boolean, value: false}}
  - name: answers with a list
    task: {debconf: {name: lab-asker, question: lab-asker/parts, vtype: multiselect, value: [one, two]}}
  - name: takes that list in any order
    task: {debconf: {name: lab-asker, question: lab-asker/parts, vtype: multiselect, value: [two, one]}}
    expect: nothing
  - name: sorts a list that replaces another
    task: {debconf: {name: lab-asker, question: lab-asker/parts, vtype: multiselect, value: [two, three]}}
  - name: leaves a question unseen
    task: {debconf: {name: lab-asker, question: lab-asker/later, vtype: string, value: x, unseen: true}}
  - name: compares a password
    task: {debconf: {name: lab-asker, question: lab-asker/password, vtype: password, value: sesame}}
    differs: {diff: a password is shown in no diff}
  - name: a question without an answer
    task: {debconf: {name: lab-asker, question: lab-asker/greeting}}
    expect: fails
