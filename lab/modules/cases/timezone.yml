# The hardware clock is the machine's, so no case sets it.
state: readlink /etc/localtime; date -d @0 +%z
cases:
  - name: sets the zone
    task: {community.general.timezone: {name: Asia/Tokyo}}
  - name: facts follow it
    task: {setup: {gather_subset: min, filter: date_time}}
    expect: nothing
    varies: ["ansible_facts.ansible_date_time.[!t]*", ansible_facts.ansible_date_time.time]
  - name: an unknown zone
    task: {community.general.timezone: {name: Asia/Nowhere}}
    expect: fails
  - name: goes back, with the clock as it is
    task: {community.general.timezone: {name: Etc/UTC, hwclock: UTC}}
