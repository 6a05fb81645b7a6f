//! `muster vault`, and vaults among the files that muster reads.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::site::{Ran, Site};

const KEY: &str = "--vault-password-file key";

fn site() -> Site {
    Site::with(&[("key", "first\r\n"), ("other", "second"), ("a.yml", "a: é\n"), ("b.yml", "b: 2")])
}

fn mode(site: &Site, name: &str) -> u32 {
    fs::metadata(site.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_file_goes_there_and_back_through_its_link() {
    let site = site();
    symlink("a.yml", site.path("link.yml")).unwrap();
    site.run(&format!("vault encrypt {KEY} link.yml")).succeeded();
    assert!(site.read("a.yml").starts_with("$ANSIBLE_VAULT;1.1;AES256\n"));
    assert_eq!(site.run(&format!("vault view {KEY} a.yml")).succeeded(), "a: é\n");
    site.run(&format!("vault decrypt {KEY} link.yml")).succeeded();
    assert_eq!((site.read("a.yml"), mode(&site, "a.yml")), ("a: é\n".into(), 0o600));
    assert!(site.path("link.yml").is_symlink());
}

#[test]
fn one_bad_file_leaves_all_as_they_were() {
    let site = site();
    site.run(&format!("vault encrypt {KEY} b.yml")).succeeded();
    let before = [site.read("a.yml"), site.read("b.yml")];
    site.run(&format!("vault encrypt {KEY} a.yml b.yml")).refused(&["b.yml", "already encrypted"]);
    site.run(&format!("vault decrypt {KEY} b.yml a.yml"))
        .refused(&["a.yml", "not vault encrypted"]);
    site.run("vault decrypt --vault-id other b.yml").refused(&["Decryption failed"]);
    site.run("vault decrypt --vault-id absent b.yml").refused(&["cannot read", "absent"]);
    assert_eq!([site.read("a.yml"), site.read("b.yml")], before);
}

#[test]
fn rekey_changes_the_password_and_keeps_the_mode() {
    let site = site();
    site.run(&format!("vault encrypt {KEY} a.yml")).succeeded();
    fs::set_permissions(site.path("a.yml"), fs::Permissions::from_mode(0o640)).unwrap();
    site.run(&format!("vault rekey {KEY} --new-vault-id prod@other a.yml")).succeeded();
    site.run(&format!("vault view {KEY} a.yml")).refused(&["vault id 'prod'"]);
    assert_eq!(site.run(&format!("vault view {KEY} --vault-id other a.yml")).succeeded(), "a: é\n");
    assert_eq!(mode(&site, "a.yml"), 0o640);
}

#[test]
fn editing_keeps_the_label_and_leaves_no_plaintext() {
    let site = site();
    site.write("editor", "#!/bin/sh\necho \"$2\" > edited\necho more >> \"$2\"\nexit \"$1\"");
    let edit = |verb: &str, status: u8| {
        let arguments = format!("vault {verb} --vault-id prod@key new.yml");
        Ran::of(site.command(&arguments).env("EDITOR", format!("./editor {status}")))
    };
    edit("create --skip-tty-check", 0).succeeded();
    edit("create --skip-tty-check", 0).refused(&["exists"]);
    edit("edit", 0).succeeded();
    edit("edit", 1).refused(&["unchanged"]);
    assert!(site.read("new.yml").starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));
    assert_eq!(site.run(&format!("vault view {KEY} new.yml")).succeeded(), "more\nmore\n");
    assert!(!std::path::Path::new(site.read("edited").trim()).parent().unwrap().exists());
}

#[test]
fn a_client_script_is_asked_for_each_id() {
    let site = site();
    site.write(
        "keys-client.sh",
        "#!/bin/sh\n[ \"$1 $2\" = '--vault-id prod' ] || exit 2\necho second",
    );
    site.run("vault encrypt --vault-id dev@key --vault-id prod@other a.yml").refused(&["dev,prod"]);
    site.run(
        "vault encrypt --vault-id dev@key --vault-id prod@other --encrypt-vault-id prod a.yml",
    )
    .succeeded();
    site.run("vault view --vault-id dev@keys-client.sh a.yml")
        .refused(&["no password for vault id 'dev'"]);
    site.write("ansible.cfg", "[defaults]\nvault_identity_list = prod@keys-client.sh");
    assert_eq!(site.run("vault view a.yml").succeeded(), "a: é\n");
}

#[test]
fn without_a_terminal_the_prompt_reads_standard_input() {
    let site = site();
    site.run(&format!("vault encrypt {KEY} a.yml")).succeeded();
    let mut detached = Command::new("setsid");
    detached.args(["-w", env!("CARGO_BIN_EXE_muster"), "vault", "view", "-J", "a.yml"]);
    detached.current_dir(site.path("")).stdin(fs::File::open(site.path("key")).unwrap());
    assert_eq!(Ran::of(&mut detached).succeeded(), "a: é\n");
}

#[test]
fn an_encrypted_value_stays_encrypted_in_a_listing() {
    let site = site();
    let value = site.run(&format!("vault encrypt_string {KEY} --name word hunter2")).succeeded();
    site.write("hosts", "a");
    site.write("group_vars/all.yml", value);
    for format in ["--list", "--list -y", "--graph --vars"] {
        let listing = site.run(&format!("inventory -i hosts {KEY} {format}")).succeeded();
        assert!(listing.contains("$ANSIBLE_VAULT") && !listing.contains("hunter2"), "{listing}");
    }
    site.write(
        "play.yml",
        "- {hosts: a, gather_facts: no, tasks: [assert: {that: word == 'hunter2'}]}",
    );
    site.run(&format!("run play.yml -i hosts {KEY}")).succeeded();
    site.run("run play.yml -i hosts").refused(&["all.yml:1", "no vault secrets"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn ansible_vault_opens_what_muster_wrote() {
    let site = site();
    site.run(&format!("vault encrypt {KEY} a.yml")).succeeded();
    site.run("vault encrypt --vault-id prod@other b.yml").succeeded();
    let mut ansible = Command::new("ansible-vault");
    ansible.args(["decrypt", "--vault-id", "key", "--vault-id", "prod@other", "a.yml", "b.yml"]);
    Ran::of(ansible.current_dir(site.path(""))).succeeded();
    assert_eq!([site.read("a.yml"), site.read("b.yml")], ["a: é\n", "b: 2"]);
}
