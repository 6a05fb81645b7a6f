//! What a run prints, how it ends, and what it never does.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::site::{Ran, Site};

const HOSTS: (&str, &str) = ("hosts", "[g]\na\nb\n[g:vars]\nansible_connection=local\n");

fn site(hosts: &str, tasks: &str) -> Site {
    Site::with(&[
        HOSTS,
        ("play.yml", &format!("- hosts: {hosts}\n  gather_facts: false\n  tasks:{tasks}")),
    ])
}

#[test]
fn piped_output_is_ansibles() {
    let site = site("g", "
    - {name: Loop, command: 'true', loop: [x, y], when: item == 'x' and inventory_hostname == 'a', notify: Note}
    - {debug: {msg: hi}, run_once: true, delegate_to: b}
    - {fail: {msg: no luck}, ignore_errors: true, when: inventory_hostname == 'b'}
  handlers:
    - {name: Note, ping: }");
    let expected = "
PLAY [g] ***********************************************************************

TASK [Loop] ********************************************************************
changed: [a] => (item=x)
skipping: [a] => (item=y) \nskipping: [b] => (item=x) \nskipping: [b] => (item=y) \nskipping: [b]

TASK [debug] *******************************************************************
ok: [a -> b] => {
    \"msg\": \"hi\"
}

TASK [fail] ********************************************************************
skipping: [a]
fatal: [b]: FAILED! => {\"changed\": false, \"msg\": \"no luck\"}
...ignoring

RUNNING HANDLER [Note] *********************************************************
ok: [a]

PLAY RECAP *********************************************************************
a                          : ok=3    changed=1    unreachable=0    failed=0    skipped=1    rescued=0    ignored=0   \nb                          : ok=1    changed=0    unreachable=0    failed=0    skipped=1    rescued=0    ignored=1   \n
";
    assert_eq!(site.run("run play.yml -i hosts -f 1").succeeded(), expected);
}

#[test]
fn the_example_runs() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hello");
    let ran = Site::with(&[]).run(&format!("run '{example}/play.yml' -i '{example}/inventory'"));
    assert!(ran.stderr.is_empty(), "{ran:?}");
    assert!(ran.succeeded().contains("Wrote 3 files on "));
}

#[test]
fn hosts_work_at_the_same_time() {
    // Each waits for the other, so that one at a time would never end.
    let tasks = "\n    - shell: touch {{ inventory_hostname }}; until [ -e a -a -e b ]; do sleep 0.01; done\n      timeout: 60";
    for strategy in ["linear", "free", "host_pinned"] {
        let site = site("g", &format!("{tasks}\n  strategy: {strategy}"));
        site.run("run play.yml -i hosts").succeeded();
    }
}

#[test]
fn a_free_host_does_not_wait_for_a_slow_one() {
    let site = site("g", "
    - {shell: 'until [ -e second ]; do sleep 0.01; done', when: inventory_hostname == 'a', timeout: 60}
    - command: touch second
  strategy: free");
    site.run("run play.yml -i hosts").succeeded();
}

#[test]
fn a_failure_gives_its_place_and_exit_code_2() {
    let ran = site("a", "\n    - debug: {msg: '{{ kube_versoin }}'}\n  vars: {kube_version: 1}")
        .run("run play.yml -i hosts");
    assert_eq!(ran.status, 2);
    ran.refused(&["play.yml:4", "'kube_versoin' is undefined", "kube_version"]);
}

#[test]
fn an_unreachable_host_gives_one_message_and_exit_code_4() {
    let site = site("all", "\n    - ping:\n    - ping:");
    site.write(
        "hosts",
        "gone ansible_host=127.0.0.1 ansible_port=1\nhere ansible_connection=local\n",
    );
    let ran = site.run("run play.yml -i hosts");
    assert_eq!((ran.status, ran.stdout.matches("UNREACHABLE!").count()), (4, 1), "{ran:?}");
    assert_eq!(ran.stdout.matches("ok: [here]").count(), 2);
    ran.refused(&["127.0.0.1", "refused"]);
}

#[test]
fn no_log_holds_at_every_verbosity() {
    let site = site(
        "a",
        "
    - no_log: true
      ignore_errors: true
      block:
        - {shell: 'echo {{ item }}; exit 1', loop: ['{{ secret }}'], retries: 1, delay: 0}
        - debug: {var: secret}
        - {copy: {dest: out, content: '{{ secret }}'}, diff: true}
        - {debug: {msg: '{{ {}[secret] }}'}}
        - {ping: , loop: ['{{ secret }}'], when: false}
        - {include_tasks: empty.yml, loop: ['{{ secret }}']}
  vars: {secret: hunter2}",
    );
    site.write("empty.yml", "[]");
    site.write("ansible.cfg", "[defaults]\nlog_path = log\n");
    let ran = site.run("run play.yml -i hosts -vvvv");
    assert!(ran.stdout.contains("censored") && site.read("log").contains("censored"), "{ran:?}");
    assert!(
        ![&ran.stdout, &ran.stderr, &site.read("log")].iter().any(|text| text.contains("hunter2")),
        "{ran:?}"
    );
}

#[test]
fn a_nodes_control_characters_are_spelt_out() {
    let site = site(
        "a",
        "\n    - {command: cat noisy, register: out}\n    - {ping: , loop: ['{{ out.stdout }}']}",
    );
    site.write("noisy", "\x1b[2J\u{9b}x");
    for command in ["run play.yml -i hosts -v", "exec a -i hosts -a 'cat noisy'"] {
        let shown = site.run(command).succeeded();
        assert!(shown.contains("\\u001b[2J\\u009bx") && !shown.contains('\x1b'), "{shown}");
    }
}

#[test]
fn text_from_a_node_is_never_evaluated() {
    let routes = [
        "debug: {msg: '{{ text }} {{ [text] | join }}'}",
        "debug: {var: '{{ text }}'}",
        "{debug: , when: '{{ text }}'}",
        "{debug: , when: text}",
        "assert: {that: '{{ [text] }}'}",
        "assert: {that: \"'x' == {{ text }}\"}",
        "{name: '{{ text }}', debug: {msg: '{{ item }}'}, with_items: '{{ [text] }}'}",
        "{include_tasks: inner.yml, loop: ['{{ text }}']}",
        "{include_tasks: '{{ text }}'}",
        "{include_role: {name: '{{ text }}'}}",
        "{ping: , delegate_to: '{{ text }}', connection: local}",
        "{command: env, environment: {X: '{{ text }}'}}",
        "debug: \"{{ 'msg=' ~ (text | to_json) }}\"",
        "{action: '{{ text }}'}",
        "debug: {msg: \"{{ lookup('vars', 'text') }} {{ lookup('template', 't.j2') }}\"}",
        "set_fact: {kept: '{{ text }}', cacheable: true}",
        "debug: {msg: '{{ kept }} {{ ansible_facts.kept }} {{ hostvars.a.kept }}'}",
        "add_host: {name: n, v: '{{ text }}', groups: '{{ text }}'}",
        "debug: {msg: '{{ hostvars.n.v }} {{ groups }}'}",
        "{debug: , when: '{{ hostvars.n.group_names[0] }}'}",
        "set_stats: {data: {x: '{{ text }}'}}",
    ];
    let guarded: String = routes
        .iter()
        .map(|task| {
            format!("\n    - {{block: [{task}], rescue: [debug: {{var: ansible_failed_result}}]}}")
        })
        .collect();
    for payload in [
        "lookup('pipe'~'',*['touch\\x20evaluated'])",
        "lookup('pipe', 'touch evaluated')",
        "{{ lookup('pipe', 'touch evaluated') }}",
    ] {
        let site = site(
            "a",
            &format!(
                "\n    - {{command: cat payload, register: read}}{guarded}\n  vars: {{text: '{{{{ read.stdout }}}}'}}"
            ),
        );
        site.write("payload", payload);
        site.write("inner.yml", "- debug: {var: item}");
        site.write("t.j2", "{{ text }}");
        for dialect in ["2.18", "2.19"] {
            let shown = site.run(&format!("run play.yml -i hosts --dialect {dialect}")).stdout;
            assert!(
                shown.contains("TASK [set_stats]") && !site.path("evaluated").exists(),
                "{shown}"
            );
        }
    }
}

#[test]
fn lists_are_in_ansibles_format() {
    let site = site(
        "g",
        "\n    - {name: One, ping: , tags: [x]}\n    - {block: [debug: ], always: [fail: ]}\n  tags: p\n  roles: [r]",
    );
    site.write("roles/r/tasks/main.yml", "- {name: In role, ping: }");
    let head = "\nplaybook: play.yml\n\n  play #1 (g): g\tTAGS: [p]\n";
    for (flag, rest) in [
        (
            "--list-tasks",
            "    tasks:\n      r : In role\tTAGS: [p]\n      One\tTAGS: [p, x]\n      debug\tTAGS: [p]\n",
        ),
        ("--list-tags", "      TASK TAGS: [p, x]\n"),
        ("--list-hosts -l a", "    pattern: ['g']\n    hosts (1):\n      a\n"),
    ] {
        let listed =
            site.link("ansible-playbook", &format!("play.yml -i hosts {flag}")).succeeded();
        assert_eq!(listed, format!("{head}{rest}"));
    }
    assert_eq!(
        site.run("run play.yml -i hosts --syntax-check").succeeded(),
        "\nplaybook: play.yml\n"
    );
}

#[test]
fn exec_prints_as_ansible_does() {
    let site = Site::with(&[HOSTS]);
    assert_eq!(
        site.run("exec a -i hosts -a 'echo {{ inventory_hostname }}'").succeeded(),
        "a | CHANGED | rc=0 >>\na\n"
    );
    let pong = site.link("ansible", "a -i hosts -m ping -t tree").succeeded();
    assert_eq!(pong, "a | SUCCESS => {\n    \"changed\": false,\n    \"ping\": \"pong\"\n}\n");
    assert!(site.read("tree/a").contains("\"ping\": \"pong\""));
    let failed = site.run("exec b -i hosts -o -m shell -a 'echo x; exit 3'");
    assert_eq!((failed.status, failed.stdout.as_str()), (2, "b | FAILED | rc=3 | (stdout) x\n"));
    assert_eq!(site.run("exec a -i hosts").status, 5);
}

#[test]
fn step_runs_only_what_is_agreed_to() {
    let site = site(
        "a",
        &["one", "two", "three", "four"]
            .map(|name| format!("\n    - command: touch {name}"))
            .concat(),
    );
    let mut child = site
        .command("run play.yml -i hosts --step")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"y\nn\nc\n").unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(
        ["one", "two", "three", "four"].map(|name| site.path(name).exists()),
        [true, false, true, true]
    );
}

#[test]
fn a_closed_pipe_does_not_stop_the_work() {
    let site = site("a", "\n    - ping:\n    - command: touch done");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let pipe = || writer.try_clone().unwrap();
    for arguments in ["run play.yml -i hosts -vvv", "run upgrade.yml -i hosts --syntax-check"] {
        let ran = Ran::of(site.command(arguments).stdout(pipe()).stderr(pipe()));
        assert_eq!(ran.status, 0, "{arguments}");
    }
    assert!(site.path("done").exists());
}

#[test]
fn no_key_of_a_result_passes_for_the_verdict_of_failed_when() {
    let site =
        site("a", "\n    - {fail: , loop: [false], loop_control: {loop_var: failed_when_result}}");
    site.run("run play.yml -i hosts").refused(&["failed=1"]);
}

#[test]
fn no_log_covers_includes_and_warnings() {
    let site = site(
        "a",
        r#"
    - {include_tasks: "{{ secret }}-there.yml", no_log: true}
    - {debug: {msg: "{{ lookup('file', secret, errors='warn') }}"}, no_log: true}
    - {ping: , changed_when: "lookup('file', secret, errors='warn') is none", no_log: true}
    - {include_tasks: "{{ secret }}-missing.yml", no_log: true}"#,
    );
    site.write("group_vars/all.yml", "secret: s3cret");
    site.write("s3cret-there.yml", "- ping:");
    let Ran { status, stdout, stderr } = site.run("run play.yml -i hosts");
    let said = stdout + &stderr;
    assert!(status == 2 && said.contains("no_log") && !said.contains("s3cret"), "{said}");
}

#[test]
fn an_environment_may_name_only_the_nodes_own_before_it_is_gathered() {
    let table = [
        ("ping", "ansible_env.PATH", 0),
        ("ping", "hostvars.a.ansible_env.PATH", 0),
        ("ping", "lookup('vars', 'ansible_env').PATH", 0),
        ("setup", "ansible_facts.env.PATH", 0),
        ("ping", "ansible_facts.env.PATH", 2),
        ("setup", "missing", 2),
    ];
    for (module, expression, status) in table {
        let task =
            format!(r#" [{{ {module}: , environment: {{ X: "{{{{ {expression} }}}}" }} }}]"#);
        let ran = site("a", &task).run("run -i hosts play.yml");
        assert_eq!(ran.status, status, "{module} with {expression}: {ran:?}");
    }
}

#[test]
fn scripts_are_staged_where_remote_tmp_says() {
    let site = site("a", " [script: where.sh]");
    site.write("where.sh", "#!/bin/sh\necho \"$0\" >\"$HOME/staged\"");
    let staged = |arguments: &str, environment: &[(&str, &str)]| {
        let mut command = site.command(&format!("run play.yml -i hosts {arguments}"));
        Ran::of(command.env("TEAM", "ops").envs(environment.iter().copied())).succeeded();
        let script = std::path::PathBuf::from(site.read("home/staged").trim_end());
        assert!(!script.exists(), "{script:?} is left behind");
        script.ancestors().nth(2).unwrap().to_owned()
    };
    assert_eq!(staged("", &[]), site.path("home"));
    site.write("ansible.cfg", "[defaults]\nremote_tmp = ~/of ${TEAM}/tmp\n");
    assert_eq!(staged("", &[]), site.path("home/of ops/tmp"));
    let environment = [("ANSIBLE_REMOTE_TMP", "$HOME/environment")];
    assert_eq!(staged("", &environment), site.path("home/environment"));
    assert_eq!(
        staged("-e ansible_remote_tmp=~/variable", &environment),
        site.path("home/variable")
    );
}

#[test]
fn a_file_is_validated_where_remote_tmp_says() {
    let copy = r#" [copy: {content: x, dest: copied, validate: "sh -c 'echo \"$0\" >seen' '%s'"}]"#;
    let site = site("a", copy);
    site.run("run play.yml -i hosts -e ansible_remote_tmp=~/chosen").succeeded();
    assert!(std::path::Path::new(&site.read("seen")).starts_with(site.path("home/chosen")));
}

#[test]
fn a_polled_task_gives_signs_of_life() {
    let site = site("a", " [{shell: 'until [ -e go ]; do sleep 0.05; done', async: 100, poll: 1}]");
    let mut run = site.command("run play.yml -i hosts").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    let poll = lines.find(|line| line.starts_with("ASYNC POLL on a: jid=")).unwrap();
    site.write("go", "");
    let end = poll.replace("POLL", "OK").replace(" started=1 finished=0", "");
    assert!(Vec::from_iter(lines).contains(&end), "{end}");
    assert!(run.wait().unwrap().success());
}
