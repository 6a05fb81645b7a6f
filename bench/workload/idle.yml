# The agent's memory once it has gathered facts. The shell's parents are the job's worker, its
# supervisor, and then the agent.
- hosts: nodes
  tasks:
    - shell: ps -o rss= -p $(ps -o ppid= -p $(ps -o ppid= -p $PPID))
      register: agent
    - debug: { msg: "resident={{ agent.stdout | trim }} KiB" }
