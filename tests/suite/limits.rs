//! Past a limit there is a clear refusal, also where memory is short.

use std::os::unix::process::CommandExt;

use nix::sys::resource::{Resource, setrlimit};

use crate::site::{Ran, Site};

const ADDRESS_SPACE: u64 = 2_000_000_000;

fn run_capped(site: &Site, arguments: &str) -> Ran {
    let mut command = site.command(arguments);
    // Each thread reserves address space, so its use would otherwise depend on the machine.
    command.env("TOKIO_WORKER_THREADS", "2");
    // SAFETY: `setrlimit` is safe to call between a fork and an exec.
    unsafe {
        command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_AS, ADDRESS_SPACE, ADDRESS_SPACE)?));
    }
    Ran::of(&mut command)
}

fn site_with(variables: &str, tasks: &str) -> Site {
    let play = format!(
        "- hosts: localhost\n  gather_facts: false\n  vars_files: [vars.yml]\n  tasks: [{tasks}]\n"
    );
    Site::with(&[("play.yml", &play), ("vars.yml", &format!("unused: 0\n{variables}"))])
}

fn site_rendering(template: &str) -> Site {
    let doubled = |name: &str, both: &str| -> String {
        let line = |level| {
            format!("{name}{}: \"{}\"\n", level + 1, both.replace('@', &format!("{name}{level}")))
        };
        (0..60).map(line).collect()
    };
    let variables = format!(
        "text0: abcdefgh\nlist0: [abcdefgh]\n{}{}",
        doubled("text", "{{ @ }}{{ @ }}"),
        doubled("list", "{{ [@, @] }}")
    );
    site_with(&variables, &format!("debug: {{msg: {template:?}}}"))
}

#[test]
fn a_template_that_needs_too_much_memory_is_refused() {
    for template in [
        "{{ range(99999999) | list | length }}",
        "{{ range(100000) | join('b' * 100000) | length }}",
        "{{ ('a' * 100000) | regex_replace('a', 'b' * 100000) | length }}",
        "{{ ('a' * 100000) | replace('a', 'b' * 100000) | length }}",
        "{{ ('\n' * 100000) | indent(100000, blank=true) | length }}",
        "{{ (['x' * 10**7] * 10**4) | to_json | length }}",
        "{{ ['x' * 10**7] * 10**4 }}",
        "{{ range(1000) | product(range(1000), range(1000)) | length }}",
        "{% for a in range(100000) %}{{ 'x' * 1000000 }}{% endfor %}",
        "{% set all = [] %}{% for a in range(9999) %}{% set _ = all.append('x' * 10**7 ~ a) %}{% endfor %}",
        "{{ query('sequence', 'end=99999999') | length }}",
        "{{ lookup('pipe', 'yes') | length }}",
        "{{ lookup('file', '/dev/zero') | length }}",
    ] {
        let ran = run_capped(&site_rendering(template), "run play.yml");
        assert_eq!(ran.status, 2, "{template}: {ran:?}");
        ran.refused(&["play.yml:4", " MiB"]);
    }
}

/// With low limits, because a development build takes minutes to reach the usual ones.
#[test]
fn work_that_multiplies_is_refused_at_the_limits_that_are_set() {
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n else '' }}{% endmacro %}{{ f(90) }}",
        "{{ (['x' * 10**5] * 10**5) | to_yaml | length }}",
        "{{ (['x' * 10**5] * 10**5) | string | length }}",
        "{{ text60 | length }}",
        "{{ list60 }}",
        "{{ list60 | flatten | length }}",
        "{% set s = namespace(a=[1]) %}{% for i in range(60) %}{% set s.a = [s.a, s.a] %}{% endfor %}{{ s.a }}",
        "{{ ([range(9999) | list] * 9999) | flatten | length }}",
        "{{ query('sequence', 'end=9999999', errors='ignore') }}",
    ] {
        let site = site_rendering(template);
        site.write(
            "ansible.cfg",
            "[muster]\ntemplate_step_limit = 300000\ntemplate_memory_limit = 8",
        );
        for dialect in ["2.18", "2.19"] {
            let ran = run_capped(&site, &format!("run play.yml --dialect {dialect}"));
            assert_eq!(ran.status, 2, "{template}: {ran:?}");
            ran.refused(&["raise MUSTER_TEMPLATE_"]);
        }
    }
}

#[test]
fn a_range_too_long_for_a_list_can_be_measured_and_drawn_from() {
    let claims = "['range(99999999) | length == 99999999', '0 < range(1, 2**31) | random < 2**31']";
    run_capped(&site_with("", &format!("assert: {{that: {claims}}}")), "run play.yml").succeeded();
}

#[test]
fn binary_output_is_cut_as_text_is() {
    let tasks = "{command: head -c 50000000 /dev/zero, register: it}, \
                 assert: {that: [it.truncated, \"' bytes left out]' in it.stdout\"]}";
    run_capped(&site_with("", tasks), "run play.yml").succeeded();
}

#[test]
fn files_that_each_import_the_next_twice_are_refused() {
    let site = site_with("", "import_tasks: tasks0.yml");
    for level in 0..60 {
        let next = level + 1;
        site.write(
            &format!("tasks{level}.yml"),
            format!("- import_tasks: tasks{next}.yml\n").repeat(2),
        );
        site.write(
            &format!("plays{level}.yml"),
            format!("- import_playbook: plays{next}.yml\n").repeat(2),
        );
    }
    site.write("tasks60.yml", "- ping:\n".repeat(50));
    site.write("plays60.yml", "- hosts: all\n".repeat(50));
    for command in ["run", "check"] {
        run_capped(&site, &format!("{command} play.yml")).refused(&["more than 100000 tasks"]);
        run_capped(&site, &format!("{command} plays0.yml")).refused(&["more than 10000 plays"]);
    }
}

#[test]
fn a_host_range_with_endless_padding_is_refused() {
    let zeros = "0".repeat(70_000);
    let site = Site::with(&[("hosts", &format!("h[{zeros}1:{zeros}2]"))]);
    let said = run_capped(&site, "inventory -i hosts --graph").stderr;
    assert!(said.contains("hosts:1") && said.contains("invalid host range"), "{said}");
}
