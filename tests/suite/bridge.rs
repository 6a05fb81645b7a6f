//! What the bridge refuses, and how. `tests/cases/python` has what it runs.

use crate::site::{Ran, Site};

const MODULE: &str = "\
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({'word': {}})
module.exit_json(argv=open('/proc/self/cmdline').read(), word=module.params['word'])
";

fn site(tasks: &str, files: &[(&str, &str)]) -> Site {
    let site = Site::with(files);
    site.write(
        "play.yml",
        format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n  - {tasks}"),
    );
    site.write("bare-python", "#!/bin/sh\nexec python3 -I -S \"$@\"");
    site
}

fn without_ansible(site: &Site) -> Ran {
    Ran::of(site.command("run play.yml").env("MUSTER_PYTHON", site.path("bare-python")))
}

#[test]
fn without_ansible_core_each_kind_says_what_it_needs() {
    let files = [
        ("library/own.py", MODULE),
        ("filter_plugins/own.py", "FILTERS = ['own']"),
        ("lookup_plugins/own.py", ""),
    ];
    for (task, needer) in [
        ("own:", "the Python module 'own'"),
        ("subversion: repo=x", "the module 'subversion'"),
        ("debug: msg={{ 1 | own }}", "the filter 'own'"),
        ("debug: msg={{ lookup('own') }}", "the lookup 'own'"),
    ] {
        let needs = format!("{needer} needs ansible-core");
        without_ansible(&site(task, &files)).refused(&[
            "play.yml:4",
            &needs,
            "pipx install ansible-core",
        ]);
    }
}

#[test]
fn without_ansible_core_what_a_native_plugin_lacks_says_who_has_it() {
    for (expression, lack) in [
        ("'x' | hash('blake2s')", "unsupported hash type blake2s"),
        ("'x' | password_hash('des_crypt')", "des_crypt is not in the list"),
        ("lookup('config', 'COLOR_OK')", "Unable to find setting COLOR_OK"),
        (
            "lookup('config', 'port', plugin_type='connection', plugin_name='ssh')",
            "a plugin's port",
        ),
    ] {
        let site = site(&format!("debug: {{msg: \"{{{{ {expression} }}}}\"}}"), &[]);
        without_ansible(&site).refused(&[lack, "with ansible-core on this machine"]);
    }
}

#[test]
fn without_python_the_message_names_the_program() {
    let site = site("own:", &[("library/own.py", MODULE)]);
    Ran::of(site.command("run play.yml").env("MUSTER_PYTHON", "/no/python"))
        .refused(&["cannot run /no/python"]);
}

#[test]
fn a_python_module_that_is_never_reached_only_warns() {
    let ran = without_ansible(&site("{own: {}, when: false}", &[("library/own.py", MODULE)]));
    assert!(ran.stderr.contains("needs ansible-core"), "{ran:?}");
    ran.succeeded();
}

#[test]
fn a_misspelt_name_gets_a_suggestion_not_an_installation() {
    without_ansible(&site("debug: msg={{ 1 | defualt }}", &[]))
        .refused(&["did you mean 'default'?"]);
    without_ansible(&site("pnig:", &[])).refused(&["did you mean 'ping'?"]);
}

#[test]
fn without_ansible_core_plugins_that_cannot_run_are_named() {
    let collection = "collections/ansible_collections/acme/tools/plugins";
    for (name, file) in [
        ("own", "action_plugins/own.py"),
        ("debug", "action_plugins/debug.py"),
        ("acme.tools.own", &format!("{collection}/action/own.py")),
    ] {
        let needs = format!("the action plugin '{name}' needs ansible-core");
        without_ansible(&site(&format!("{name}:"), &[(file, "")])).refused(&[&needs, "play.yml:4"]);
    }
    without_ansible(&site("debug:", &[("vars_plugins/own.py", "")]))
        .refused(&["vars_plugins/own.py needs ansible-core", "ignore_unsupported"]);
    let ran = without_ansible(&site("debug:", &[("callback_plugins/own.py", "")]));
    assert!(ran.stderr.contains("callback_plugins/own.py is not run"), "{ran:?}");
    assert!(ran.succeeded().contains("PLAY RECAP"));
}

#[test]
fn a_missing_interpreter_is_named() {
    let site = site("own:", &[("library/own.rb", "#!/no/such/ruby\n")]);
    without_ansible(&site).refused(&["the module 'own' needs /no/such/ruby on this host"]);
    site.write("library/own.rb", "puts 1");
    without_ansible(&site).refused(&["missing interpreter line"]);
}

#[test]
fn a_binary_module_is_given_a_file_of_json() {
    let task = "{echo: {word: é}, register: it, failed_when: it.word != 'é'}";
    let site = site(task, &[("library/.keep", "")]);
    let source = "fn main() { print!(\"{}\", std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap()) }";
    site.write("echo.rs", source);
    let mut rustc = std::process::Command::new("rustc");
    Ran::of(rustc.arg(site.path("echo.rs")).arg("-o").arg(site.path("library/echo"))).succeeded();
    without_ansible(&site).succeeded();
}

#[test]
#[ignore = "needs ansible-core"]
fn arguments_stay_off_the_command_line_and_nothing_is_left() {
    let task = "{own: {word: hunter2}, register: it, failed_when: it.word in it.argv}";
    let site = site(task, &[("library/own.py", MODULE)]);
    site.run("run play.yml").succeeded();
    let names = std::fs::read_dir(site.path("home")).unwrap().map(|it| it.unwrap().file_name());
    assert!(!names.into_iter().any(|name| name.to_string_lossy().starts_with(".muster-")));
    site.run("run play.yml -e ansible_python_interpreter=/no/python")
        .refused(&["needs /no/python on this host"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn a_plugin_that_ends_python_fails_its_task() {
    let plugin = "import os\nclass FilterModule:\n def filters(self): return {'leave': os._exit}";
    let site = site("debug: msg={{ 7 | leave }}", &[("filter_plugins/own.py", plugin)]);
    site.run("run play.yml").refused(&["its process ended"]);
}

/// The script stands in for a module of ansible-core 2.22, which lists its secrets.
#[test]
fn secrets_that_a_module_lists_are_masked_or_their_result_is_hidden() {
    let module = |secret: &str| {
        let answer =
            format!(r#"{{"cmd": ["in as {secret}"], "_ansible_new_secrets": ["{secret}"]}}"#);
        format!("#!/bin/sh\necho '{answer}'")
    };
    let tasks =
        "{given: {password: hunter2}, register: it, failed_when: \"it.cmd != ['in as ********']\"}
  - {made: {}, register: it, failed_when: \"it.cmd[0] != 'in as hunter' ~ 3\"}";
    let files =
        [("library/given.sh", &*module("hunter2")), ("library/made.sh", &module("hunter3"))];
    let said = site(tasks, &files).run("run play.yml -v").succeeded();
    assert!(said.contains("in as ********") && !said.contains("hunter"), "{said}");
}

#[test]
#[ignore = "needs ansible-core"]
fn a_parameter_that_a_module_marks_no_log_is_masked() {
    let module = "from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({'word': {'no_log': True}})
module.fail_json(msg='cannot log in with ' + module.params['word'])";
    site("own: {word: hunter2}", &[("library/own.py", module)])
        .run("run play.yml")
        .refused(&["cannot log in with ********"]);
    site("debug: msg={{ 'a' | register_secret }}", &[])
        .run("run play.yml")
        .refused(&["muster does not mask registered secrets"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn a_nodes_python_is_looked_for_where_the_installed_ansible_core_looks() {
    let module = "import os
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json(python=os.environ.get('WHICH', 'usual'))";
    let task =
        "{own: , environment: {PATH: \"{{ playbook_dir }}/bin:{{ lookup('env', 'PATH') }}\"}}";
    let python = |name| format!("#!/bin/sh\nWHICH={name} exec python3 \"$@\"");
    let files = [
        ("library/own.py", module),
        ("bin/python3.14", &python("newest")),
        ("bin/python3.13", &python("older")),
    ];
    let site = site(task, &files);
    let version = site
        .run("exec localhost -m debug -a \"msg={{ lookup('pipe', 'ansible-doc --version') }}\"");
    let knows_newest = version.succeeded().contains("[core 2.2");
    let said = site.run("run play.yml -v -i localhost, -c local").succeeded();
    assert!(said.contains(if knows_newest { "newest" } else { "older" }), "{said}");
}

/// The package stands in for an ansible-core that is yet to be released.
#[test]
fn an_ansible_core_newer_than_any_tested_is_warned_of() {
    for (version, is_warned_of) in [("2.22.9", false), ("2.23.0rc1", true), ("3.0.0", true)] {
        let files = [
            ("library/own.py", MODULE),
            ("python/ansible/__init__.py", ""),
            ("python/ansible/release.py", &format!("__version__ = '{version}'")),
            ("python/ansible/parsing/vault.py", "class VaultLib: pass"),
            (
                "python/ansible/plugins/loader.py",
                "from unittest.mock import Mock\ninit_plugin_loader = module_loader = Mock()",
            ),
        ];
        let site = site("{own: {}, when: false}", &files);
        let mut run = site.command("run play.yml");
        let ran =
            Ran::of(run.env("MUSTER_PYTHON", "python3").env("PYTHONPATH", site.path("python")));
        assert_eq!(
            ran.stderr.contains(&format!("{version} is newer than")),
            is_warned_of,
            "{ran:?}"
        );
    }
}
