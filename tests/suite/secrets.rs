//! Secrets are planted, and everything that muster prints or leaves behind is searched for them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::site::{Ran, Site};

/// In every secret that no output may have.
const HIDDEN: &str = "HIDDEN";
/// In secrets that tasks use without `no_log`. As under Ansible, the terminal may show them.
const VAULTED: &str = "VAULTED";
/// The start of such a secret in base64.
const ENCODED: &str = "VkFVTFRF";

const VAULT: &str = r#"
hidden: HIDDEN-value
no_template: "a{% HIDDEN1 b"
no_variable: "a{{ HIDDEN2 }}b"
no_filter: "a{{ 1 | HIDDEN3 }}b"
vaulted: VAULTED-é"\value
several_lines: |
  VAULTED-first
  VAULTED-second
"#;

const PLAY: &str = r#"
- hosts: localhost
  gather_facts: false
  vars_files: [vault.yml]
  ignore_errors: true
  tasks:
    - no_log: true
      block:
        - command: "echo {{ hidden }} {{ plain }}"
        - shell: "echo {{ plain }} >&2; exit 1"
        - { command: "false {{ item }}", loop: ["{{ plain }}"], retries: 1, delay: 0 }
        - { command: "echo {{ plain }}", async: 600, poll: 1 }
        - debug: { msg: "{{ plain }}" }
        - copy: { content: "{{ plain }}", dest: out/hidden }
        - debug: { msg: "{{ lookup('file', plain, errors='warn') }}" }
        - { ping: , failed_when: "lookup('file', plain ~ 2, errors='warn') is not none" }
        - debug: { msg: "{{ plain | to_datetime }}" }
    - block:
        - { include_tasks: "{{ plain }}.yml", no_log: true }
      rescue: [ping: ]
    - block:
        - include_tasks: "{{ hidden }}.yml"
      rescue: [ping: ]
    - { debug: { msg: "{{ item }}" }, loop: ["{{ no_template }}"] }
    - debug: { msg: "{{ no_variable }}" }
    - debug: { msg: "{{ no_filter }}" }
    - debug: { msg: "{{ hidden | to_datetime }}" }
    - debug: { msg: "{{ lookup('file', hidden, errors='warn') }}" }
    - get_url: { url: "http://me:{{ plain }}@127.0.0.1:1/", dest: out/none, use_proxy: false }
    - uri: { url: "http://me:{{ plain }}@127.0.0.1:1/", use_proxy: false }
    - { name: "Show {{ vaulted }}", debug: { msg: ["{{ several_lines }}", "{{ inline }}"] } }
    - { command: { argv: ["false", "{{ item }}"] }, loop: ["{{ vaulted }}"] }
    - copy: { src: key, dest: out/key }
    - copy: { content: "{{ vaulted | b64encode }}", dest: out/encoded }
    - copy: { content: "harmless\n", dest: out/harmless }
    - { command: test -e mended, ignore_errors: false }
"#;

const FLAGS: &str = "--vault-password-file in/password -e @in/plain.yml -e @inline.yml";

fn planted() -> Site {
    let site = Site::with(&[
        ("play.yml", PLAY),
        ("vault.yml", VAULT),
        ("key", "-----BEGIN KEY-----\nVAULTED-new-key\n"),
        ("out/key", "-----BEGIN KEY-----\nVAULTED-old-key\n"),
        ("in/password", "HIDDEN-password"),
        ("in/plain.yml", "plain: HIDDEN-plain\nansible_become_password: HIDDEN-become"),
        ("ansible.cfg", "[defaults]\nlog_path = log"),
    ]);
    site.run("vault encrypt --vault-password-file in/password vault.yml key").succeeded();
    let inline = "vault encrypt_string --vault-password-file in/password -n inline VAULTED-inline";
    site.write("inline.yml", site.run(inline).succeeded());
    site
}

#[track_caller]
fn assert_lacks(text: &str, secrets: &[&str], place: &str) {
    let leaks = text.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret)));
    let leaks: Vec<_> = leaks.collect();
    assert!(leaks.is_empty(), "in {place}:\n{}", leaks.join("\n"));
}

/// Gives the number of files that were searched.
fn search_files(path: &Path) -> usize {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| search_files(&entry.unwrap().path())).sum();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    assert_lacks(&text, &[HIDDEN, VAULTED, ENCODED], &path.to_string_lossy());
    1
}

fn said(ran: Ran) -> String {
    ran.stdout + &ran.stderr
}

#[test]
fn planted_secrets_reach_no_output() {
    for output in ["ansible -vvvv", "text -v", "json"] {
        let site = planted();
        site.write("page.html", "an earlier report, which anyone could read");
        let search_what_is_stored = || {
            site.run("report -o page.html").succeeded();
            for file in ["page.html", "junit.xml", "log"] {
                search_files(&site.path(file));
                assert_eq!(site.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
            }
            assert!(search_files(&site.path("home/.local/state/muster")) >= 2);
        };

        let ran =
            site.run(&format!("run play.yml {FLAGS} --diff --junit junit.xml --output {output}"));
        assert_eq!(ran.status, 2, "{ran:?}");
        assert!(ran.stdout.contains("+VAULTED-new-key"), "{ran:?}");
        assert_lacks(&said(ran), &[HIDDEN], output);
        search_what_is_stored();
        let page = site.read("page.html");
        assert!(page.contains("+harmless") && page.contains("Show ********"), "{page}");

        site.write("mended", "");
        let resumed = site.run("resume");
        assert_eq!(resumed.status, 0, "{resumed:?}");
        assert_lacks(&said(resumed), &[HIDDEN], "the resume");
        search_what_is_stored();
        search_files(&site.path("home"));
        assert_eq!(site.read("out/hidden"), "HIDDEN-plain");
    }

    let site = planted();
    for command in ["check play.yml", "check play.yml --output json"] {
        let findings = said(site.run(&format!("{command} {FLAGS}")));
        assert!(findings.contains("vault.yml"), "{findings}");
        assert_lacks(&findings, &[HIDDEN, VAULTED], command);
    }
    for variable in ["hidden", "no_template", "inline"] {
        let command = format!("explain {variable} --host localhost -p play.yml {FLAGS}");
        assert_lacks(&site.run(&command).succeeded(), &[HIDDEN, VAULTED], &command);
    }
}

#[test]
fn a_vault_that_does_not_parse_is_named_by_its_line_alone() {
    for value in ["*HIDDEN", "!HIDDEN's x", "'HIDDEN", "[HIDDEN", "!!int HIDDEN"] {
        let site = planted();
        site.write("vault.yml", format!("a: 1\nhidden: {value}"));
        site.run("vault encrypt --vault-password-file in/password vault.yml").succeeded();
        for command in ["run", "check", "check --output json"] {
            let ran = site.run(&format!("{command} play.yml {FLAGS}"));
            assert_ne!(ran.status, 0);
            let said = said(ran);
            assert!(said.contains("vault.yml"), "{said}");
            assert_lacks(&said, &[HIDDEN], value);
        }
    }
}

#[test]
fn a_vault_on_standard_input_is_as_secret_as_one_in_a_file() {
    let site = planted();
    site.write("play.yml", "- { hosts: localhost, tasks: [debug: { msg: '{{ piped }}' }] }");
    let mut command = site.command("run play.yml --vault-password-file in/password -e @/dev/stdin");
    site.write("piped.yml", "piped: '{{ 1 | HIDDEN }}'");
    site.run("vault encrypt --vault-password-file in/password piped.yml").succeeded();
    let said = said(Ran::of(command.stdin(fs::File::open(site.path("piped.yml")).unwrap())));
    assert!(said.contains("its text is not shown"), "{said}");
    assert_lacks(&said, &[HIDDEN], "the run");
}
