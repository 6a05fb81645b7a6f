//! The playbooks in `tests/cases`, against what ansible-core did with them.

use std::path::PathBuf;
use std::process::{Command, Output};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

/// The programs of an installation of the whole `ansible` package, which `scripts/test` makes.
pub fn ansible_package() -> PathBuf {
    std::env::var_os("MUSTER_TEST_ANSIBLE_PACKAGE").expect("scripts/test sets it").into()
}

fn check(runner: &str, folders: &[&str]) -> Output {
    Command::new("python3")
        .args(["check", "--jobs", "4", "--timeout", "600", "--runner", runner])
        .args(folders)
        .current_dir(CASES)
        .output()
        .expect("the cases need python3")
}

fn passes_in(dialect: &str, folders: &[&str]) {
    let muster = shlex::try_quote(env!("CARGO_BIN_EXE_muster")).unwrap();
    let output = check(&format!("{muster} run --dialect {dialect}"), folders);
    let report = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&report));
}

#[test]
fn the_older_dialect_does_what_ansible_core_2_18_did() {
    passes_in("2.18", &["both", "2.18"]);
}

#[test]
fn the_newer_dialect_does_what_ansible_core_2_19_did() {
    passes_in("2.19", &["both", "2.19"]);
}

#[test]
fn the_newest_dialect_does_what_ansible_core_2_22_did() {
    passes_in("2.22", &["2.22"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn python_modules_and_plugins_do_what_they_did_under_ansible() {
    passes_in("2.18", &["python"]);
    passes_in("2.19", &["python"]);
}

#[test]
#[ignore = "needs the ansible package"]
fn the_plugins_of_collections_do_what_they_did_under_ansible() {
    let python = format!("MUSTER_PYTHON={}", ansible_package().join("python").display());
    let runner = shlex::try_join(["env", &python, env!("CARGO_BIN_EXE_muster"), "run"]).unwrap();
    let output = check(&runner, &["package"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_runner_that_does_nothing_passes_no_case() {
    let output = check("true", &["both", "2.18", "2.19", "2.22", "python", "package"]);
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.lines().last().unwrap().starts_with("0 passed"), "{report}");
    assert!(!output.status.success());
}
