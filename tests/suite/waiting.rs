//! Lookups and filters that wait do so side by side, up to the number of forks.

use crate::site::Site;

/// Ends only once `$2` hosts have come to the meeting `$1`.
const MEET: &str = r#"#!/bin/sh
mkdir -p "$1"; touch "$1/$3"
for _ in $(seq 3000); do
  [ "$(ls "$1" | wc -l)" -ge "$2" ] && echo met && exit
  sleep 0.02
done
exit 1
"#;

const PLUGIN: &str = "\
import subprocess
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        return [subprocess.check_output(terms[0], shell=True, text=True).strip()]
";

const FILTERS: &str = "\
import subprocess, urllib.parse
class FilterModule:
    def filters(self):
        return {
            'parsed': urllib.parse.urlparse,
            'output': lambda it: subprocess.check_output(it.path, shell=True, text=True).strip(),
        }
";

/// `call` is an expression that runs `COMMAND` and gives its output.
fn all_meet(call: &str, hosts: usize, strategy: &str, forks: usize) {
    let meeting = format!("groups.all.index(inventory_hostname) // {forks}");
    let command = format!("'./meet place%d {forks} %s' % ({meeting}, inventory_hostname)");
    let call = call.replace("COMMAND", &command);
    let play = format!(
        "- hosts: all\n  gather_facts: false\n  strategy: {strategy}\n  tasks:\n  - assert:\n      \
         that: {call} == 'met'\n"
    );
    let inventory = format!("h[1:{hosts}]");
    let site = Site::with(&[("play.yml", &play), ("hosts", &inventory), ("meet", MEET)]);
    site.write("lookup_plugins/own.py", PLUGIN);
    site.write("filter_plugins/own.py", FILTERS);
    site.run(&format!("run play.yml -i hosts -f {forks}")).succeeded();
}

#[test]
fn commands_of_lookups_run_side_by_side() {
    for (hosts, strategy, forks) in
        [(4, "linear", 4), (12, "linear", 4), (20, "linear", 20), (5, "free", 5)]
    {
        all_meet("lookup('pipe', COMMAND)", hosts, strategy, forks);
    }
}

#[test]
#[ignore = "needs ansible-core"]
fn python_lookups_run_side_by_side() {
    all_meet("lookup('own', COMMAND)", 4, "linear", 4);
}

#[test]
#[ignore = "needs ansible-core"]
fn python_filters_run_side_by_side_and_each_gets_its_own_objects() {
    all_meet("(COMMAND) | parsed | output", 4, "linear", 4);
    all_meet("(COMMAND) | parsed | output", 20, "linear", 10);
}

#[test]
#[ignore = "needs ansible-core"]
fn a_lookup_that_ends_python_fails_only_its_task() {
    let plugin = PLUGIN
        .replace("return [", "terms[0] == 'leave' and __import__('os')._exit(1)\n        return [");
    let play = "- hosts: localhost\n  gather_facts: false\n  tasks:\n  \
                - {debug: {msg: \"{{ lookup('own', 'leave') }}\"}, register: it, ignore_errors: true}\n  \
                - assert: {that: [\"'process ended' in it.msg\", \"lookup('own', 'echo on') == 'on'\"]}\n";
    Site::with(&[("play.yml", play), ("lookup_plugins/own.py", &plugin)])
        .run("run play.yml")
        .succeeded();
}

#[test]
fn no_more_lookups_run_at_once_than_there_are_forks() {
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n  \
                - debug: {msg: \"{{ lookup('pipe', 'echo + >>log; sleep 0.1; echo - >>log') }}\"}\n";
    let site = Site::with(&[("play.yml", play), ("hosts", "h[1:6]")]);
    site.run("run play.yml -i hosts -f 2").succeeded();
    let mut running = 0;
    for line in site.read("log").lines() {
        running += if line == "+" { 1 } else { -1 };
        assert!(running <= 2);
    }
    assert_eq!(site.read("log").lines().count(), 12);
}
