//! What a finished step was given besides its arguments, and what the run was given.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{GATE, RUN, edit, fail_and_mend, logged, said, site};
use crate::site::{Ran, Site};

const TEMPLATE: &str = "- { name: Conf, template: { src: conf.j2, dest: conf }, notify: Reload }\n";
const HANDLER: &str = "handlers: [{ name: Reload, shell: cat conf >>log }]";

fn site_with_template(tasks: &[&str]) -> Site {
    let site = site("a", &tasks.concat());
    site.write("conf.j2", "{{ port }}-{% include 'part.j2' %}-{{ 999999999 | random > -1 }}\n");
    site.write("part.j2", "part");
    site.write("group_vars/all.yml", "port: 80");
    site
}

#[test]
fn a_template_that_would_now_differ_is_applied_again_and_its_handler_fires() {
    let edits = [
        ("group_vars/all.yml", "80", "8080", "8080-part-True"),
        ("part.j2", "part", "piece", "80-piece-True"),
        ("conf.j2", "{{ port }}", "none", "none-part-True"),
    ];
    for (file, from, to, expected) in edits {
        let site = site_with_template(&[TEMPLATE, "- meta: flush_handlers\n", GATE, HANDLER]);
        fail_and_mend(&site);
        edit(&site, file, from, to);
        assert!(said(site.run("resume")).contains(") is applied again, because"));
        assert_eq!(logged(&site), format!("80-part-True {expected}"));
    }
}

#[test]
fn a_template_that_is_the_same_stands_with_its_random_values() {
    let site = site_with_template(&[TEMPLATE, GATE, HANDLER]);
    site.write("conf.j2", "{{ 999999999 | random }} {{ now() }}");
    fail_and_mend(&site);
    let before = site.read("conf");
    assert!(!said(site.run("resume")).contains("again"));
    assert_eq!(site.read("log"), before);
}

#[test]
fn a_file_that_a_later_command_may_have_read_is_the_operators_decision() {
    for (flag, expected) in
        [("--accept-changes", "8080-part-True"), ("--keep Conf", "80-part-True")]
    {
        let command = "- { name: Load, shell: echo load >>log }\n";
        let site = site_with_template(&[TEMPLATE, command, GATE, HANDLER]);
        fail_and_mend(&site);
        site.run("resume -e port=8080").refused(&["'Conf' (", "though 'Load' (", "--keep"]);
        assert_eq!(site.read("conf"), "80-part-True\n");
        site.run(&format!("resume {flag}")).succeeded();
        assert_eq!(logged(&site), format!("load {expected}"));
    }
}

#[test]
fn a_copied_folder_is_compared_file_by_file() {
    let site = site("a", &format!("- copy: {{ src: tree/, dest: copy }}\n{GATE}"));
    site.write("tree/deep/file", "old");
    site.run(RUN).refused(&["muster resume"]);
    site.write("tree/deep/file", "new");
    site.run("resume").refused(&["is applied again"]);
    assert_eq!(site.read("copy/deep/file"), "new");
    site.write("mended", "");
    std::fs::rename(site.path("tree/deep/file"), site.path("tree/deep/other")).unwrap();
    site.run("resume").refused(&["what it sends is now different", "--accept-changes"]);
    site.run("resume --accept-changes").succeeded();
    assert_eq!(site.read("copy/deep/other"), "new");
}

#[test]
fn a_command_that_would_now_differ_stops_the_resume() {
    let rows = [
        ("shell: \"echo {{ lookup('template', 'port.j2') }}\"", "now give another 'command'"),
        ("shell: echo $PORT, environment: { PORT: '{{ port }}' }", "its environment is now"),
        ("script: 'run-{{ port }}.sh'", "its variables now give another"),
    ];
    for (task, phrase) in rows {
        let site = site("a", &format!("- {{ {task} }}\n{GATE}"));
        site.write("port.j2", "{{ port }}");
        ["run-80.sh", "run-8080.sh"].iter().for_each(|name| site.write(name, "#!/bin/sh\n"));
        site.write("group_vars/all.yml", "port: 80");
        fail_and_mend(&site);
        site.run("resume -e port=8080").refused(&["already ran", phrase]);
        site.run("resume -e port=80").succeeded();
    }
}

#[test]
fn the_environment_that_lookups_read_comes_back_or_is_asked_about() {
    let echo = |name| format!("- shell: echo {{{{ lookup('env', '{name}') }}}} >>log\n");
    let site = site("a", &[&echo("EARLY"), GATE, &echo("EARLY"), &echo("LATE")].concat());
    Ran::of(site.command(RUN).env("EARLY", "early").env("LATE", "late")).refused(&[]);
    site.write("mended", "");
    Ran::of(site.command("resume").env("EARLY", "other"))
        .refused(&["variable EARLY", "has another value"]);
    site.run("resume").refused(&["variable LATE", "is not set"]);
    Ran::of(site.command("resume").env("LATE", "late")).succeeded();
    assert_eq!(logged(&site), "early early late");
}

#[test]
fn variables_from_a_pipe_come_back() {
    let site = site("a", &format!("{GATE}- shell: echo {{{{ target }}}} >>log"));
    site.write("group_vars/all.yml", "target: production");
    let mut command = site.command(&format!("{RUN} -e @/dev/stdin"));
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    run.stdin.take().unwrap().write_all(b"target: staging").unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(2));
    site.run("resume").refused(&["muster resume"]);
    site.write("mended", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "staging");
}

/// Runs muster on a terminal, at which one line is typed.
fn succeeds_on_a_terminal(site: &Site, arguments: &str, typed: &str) -> bool {
    let mut script = Command::new("script");
    script.args([
        "--quiet",
        "--return",
        "--command",
        &format!("\"$MUSTER\" {arguments}"),
        "/dev/null",
    ]);
    script.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", site.path("home"));
    script.env("MUSTER", env!("CARGO_BIN_EXE_muster")).current_dir(site.path(""));
    std::fs::create_dir_all(site.path("home")).unwrap();
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    writeln!(keyboard, "{typed}").unwrap();
    child.wait().unwrap().success()
}

#[test]
fn a_hidden_answer_is_asked_for_again_and_no_default_takes_its_place() {
    let rows = [
        ("", "- shell: echo {{ word }} >>log\nvars_prompt: [{ name: word, default: weak }]"),
        (
            "- { pause: { prompt: Word, echo: false }, register: word }\n",
            "- shell: echo {{ word.user_input }} >>log",
        ),
    ];
    for (before, after) in rows {
        let site = site("a", &[before, GATE, after].concat());
        assert!(!succeeds_on_a_terminal(&site, RUN, "strong"));
        site.write("mended", "");
        for _ in 0..2 {
            site.run("resume").refused(&["was given a hidden answer", "resume on a terminal"]);
        }
        assert!(succeeds_on_a_terminal(&site, "resume", "strong"));
        assert_eq!(logged(&site), "strong");
    }
}

#[test]
fn a_large_file_is_journalled_once_and_each_step_gets_back_what_it_read() {
    let tasks = "- shell: echo {{ table[1] }} >>log; [ {{ item }} != 2 ] || cp second table.json\n  \
                 loop: \"{{ range(6) | list }}\"\n  \
                 vars: {table: \"{{ lookup('file', 'table.json') | from_json }}\"}\n";
    let last = "- shell: echo {{ (lookup('file', 'table.json') | from_json)[1] }} >>log\n";
    let site = site("a", &format!("{tasks}{GATE}{last}"));
    let table = |word: &str| format!("{:?}", vec![word; 10_000]);
    site.write("table.json", table("one"));
    site.write("second", table("two"));
    fail_and_mend(&site);
    let run = site.path("home/.local/state/muster/runs").read_dir().unwrap().next().unwrap();
    let journal = run.unwrap().path().join("journal").metadata().unwrap().len() as usize;
    assert!(journal < 3 * table("one").len(), "{journal} bytes");

    site.write("table.json", table("new"));
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "one one one two two two new");
}
