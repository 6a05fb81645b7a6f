//! `muster inventory`. The expected output is what ansible-inventory 2.18 prints.

use serde_json::{Value, json};

use crate::site::{Ran, Site};

const HOSTS: &str = "\
loose
[web]
web[1:2] port=80
[db]
web1
[prod:children]
web
[prod:vars]
tier=gold
";

fn site() -> Site {
    Site::with(&[("hosts", HOSTS), ("host_vars/web2.yml", "note: !unsafe '{{ é }}'")])
}

fn json_of(site: &Site, arguments: &str) -> Value {
    serde_json::from_str(&site.run(&format!("inventory {arguments}")).succeeded()).unwrap()
}

#[test]
fn lists_what_a_script_would() {
    let second = json!({"note": {"__ansible_unsafe": "{{ é }}"}, "port": 80, "tier": "gold"});
    let expected = json!({
        "_meta": {"hostvars": {"web1": {"port": 80, "tier": "gold"}, "web2": second}},
        "all": {"children": ["ungrouped", "db", "prod"]},
        "db": {"hosts": ["web1"]},
        "prod": {"children": ["web"]},
        "ungrouped": {"hosts": ["loose"]},
        "web": {"hosts": ["web1", "web2"]},
    });
    assert_eq!(json_of(&site(), "-i hosts --list"), expected);
    assert_eq!(
        json_of(&site(), "-i hosts --list --export")["prod"]["vars"],
        json!({"tier": "gold"})
    );
}

#[test]
fn draws_a_graph() {
    let expected = "\
@prod:
  |--@web:
  |  |--web1
  |  |--web2
";
    assert_eq!(site().run("inventory -i hosts --graph prod").succeeded(), expected);
    site().run("inventory -i hosts --graph prdo").refused(&["did you mean 'prod'?"]);
}

#[test]
fn its_yaml_reads_back_as_the_same_inventory() {
    let site = site();
    site.write("secret.yml", "word: \"{{ kept }}\"\nnumber: '010'");
    site.write(
        "copy/hosts.yml",
        site.run("inventory -i hosts -e @secret.yml --list -y").succeeded(),
    );
    assert_eq!(json_of(&site, "-i copy --list"), json_of(&site, "-i hosts -e @secret.yml --list"));
}

#[test]
fn later_sources_and_extra_variables_win() {
    let site = site();
    site.write("more/hosts.yml", "web:\n  hosts:\n    web1: {port: 81, a: 1, b: 1}");
    let arguments = r#"-i hosts -i more -i 'x:2222,' -e 'a=2 c="x y"' -e '{"b": 2}' --host"#;
    let expected = json!({"a": "2", "b": 2, "c": "x y", "port": 81, "tier": "gold"});
    assert_eq!(json_of(&site, &format!("{arguments} web1")), expected);
    assert_eq!(json_of(&site, &format!("{arguments} x"))["ansible_port"], 2222);
}

#[test]
fn a_limit_can_be_a_file_but_not_an_empty_one() {
    let site = site();
    site.write("to retry", "\u{feff}prod\r\n\r\n!web1");
    assert_eq!(json_of(&site, "-i hosts --list -l '@to retry'")["web"]["hosts"], json!(["web2"]));
    site.write("to retry", "\n");
    site.run("inventory -i hosts --list -l '@to retry'").refused(&["is empty"]);
}

#[test]
fn files_from_windows_read_as_clean_ones() {
    let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let windows = site();
    windows.write("hosts", saved(HOSTS));
    windows.write("ansible.cfg", saved("[defaults]\ninventory = hosts"));
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(windows.path("hosts"), executable).unwrap();
    assert_eq!(json_of(&windows, "--list"), json_of(&site(), "-i hosts --list"));
}

#[test]
fn a_broken_source_stops_the_command_at_its_line() {
    for (name, content, expected) in [
        ("hosts", "[web]\na\n[web:var]", "hosts:3"),
        ("hosts", "all:\n  hosts:\n   a:\n  b", "invalid YAML"),
        ("hosts.yml", "web:\n  hosts:\n    - a", "hosts.yml:3:5"),
        ("hosts.toml", "[web]\nhosts = ", "hosts.toml:2"),
        ("script", "#!/bin/sh\necho no token >&2; exit 1", "no token"),
        ("script", "#!/bin/sh\necho hello", "did not print JSON"),
        ("built.yml", "plugin: constructed\nstrict: true\ncompose: {a: absent}", "built.yml:3"),
    ] {
        let site = Site::with(&[(&format!("inventory/{name}"), content)]);
        for source in ["inventory".to_owned(), format!("inventory/{name}")] {
            site.run(&format!("inventory -i h, -i {source} --list")).refused(&[expected]);
        }
    }
}

#[test]
fn a_stray_file_or_a_missing_source_only_warns() {
    let site = Site::with(&[("inventory/hosts", "a"), ("inventory/NOTES", "Ask before editing.")]);
    let arguments = "inventory -i inventory -i absent --graph";
    let ran = site.run(arguments);
    assert!(ran.stderr.contains("NOTES:1") && ran.stderr.contains("absent"), "{ran:?}");
    assert_eq!(ran.succeeded(), "@all:\n  |--@ungrouped:\n  |  |--a\n");
    let strict = "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED";
    Ran::of(site.command(arguments).env(strict, "true")).refused(&["NOTES:1"]);
}

#[test]
fn a_folder_that_links_to_itself_is_refused() {
    let site = Site::with(&[("hosts", "a"), ("group_vars/all/main.yml", "a: 1")]);
    std::os::unix::fs::symlink(".", site.path("group_vars/all/again")).unwrap();
    site.run("inventory -i hosts --list").refused(&["more than 32 folders deep"]);
}

#[test]
fn a_configuration_that_anyone_could_have_written_is_ignored() {
    let site = Site::with(&[("ansible.cfg", "[defaults]\ninventory = hosts"), ("hosts", "a")]);
    let open = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(site.path(""), open).unwrap();
    site.write("home/.ansible.cfg", "[defaults]\ninventory = ../other");
    site.write("other", "b");
    let ran = site.run("inventory --graph");
    assert!(ran.stderr.contains("world writable") && ran.stdout.ends_with("--b\n"), "{ran:?}");
    let named = Ran::of(site.command("inventory --graph").env("ANSIBLE_CONFIG", "."));
    assert!(named.succeeded().ends_with("--a\n"));
}
