//! What the file and command modules promise beyond Ansible's behaviour, which the cases record.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::site::{Ran, Site};

fn site_with_tasks(tasks: &str) -> Site {
    let play = format!("- hosts: localhost\n  gather_facts: false\n  tasks: [{tasks}]\n");
    Site::with(&[("play.yml", &play), ("etc/conf", "old\n")])
}

#[track_caller]
fn assert_untouched(site: &Site) {
    assert_eq!(site.read("etc/conf"), "old\n");
    assert_eq!(fs::read_dir(site.path("etc")).unwrap().count(), 1, "something was left behind");
}

#[test]
fn a_download_that_is_cut_short_leaves_the_old_file() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/conf", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        BufReader::new(&client).lines().map(Result::unwrap).find(String::is_empty);
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart").unwrap();
    });
    let site =
        site_with_tasks(&format!("get_url: {{url: '{url}', dest: etc/conf, use_proxy: false}}"));
    site.run("run play.yml").refused(&["cut short"]);
    assert_untouched(&site);
}

#[test]
fn a_refused_or_unownable_file_leaves_the_old_one() {
    for (parameters, message) in [
        ("validate: 'false %s', backup: true", "failed to validate"),
        ("validate: 'true'", "validate must contain %s"),
        ("owner: no-such-user", "failed to look up user no-such-user"),
        ("mode: rw", "mode must be in octal or symbolic form"),
    ] {
        for task in ["copy: {content: new", "lineinfile: {line: new"] {
            let site = site_with_tasks(&format!("{task}, dest: etc/conf, {parameters}}}"));
            site.run("run play.yml").refused(&[message]);
            assert_untouched(&site);
        }
    }
}

#[test]
fn a_job_that_is_killed_before_its_rename_leaves_the_old_file() {
    let copy = r#"copy: {content: new, dest: etc/conf, validate: "sh -c 'sleep 600' %s"}"#;
    let site = site_with_tasks(&format!("{{{copy}, timeout: 2}}"));
    Ran::of(site.command("run play.yml").env("TMPDIR", site.path("home"))).refused(&["time"]);
    assert_eq!(site.read("etc/conf"), "old\n");
}

#[test]
fn two_backups_in_one_second_both_survive() {
    let site = site_with_tasks(
        "{copy: {content: '{{ item }}', dest: etc/conf, backup: true}, loop: [a, b, c]}",
    );
    site.run("run play.yml").succeeded();
    let files = fs::read_dir(site.path("etc")).unwrap();
    let mut contents: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    contents.sort();
    assert_eq!(contents, ["a", "b", "c", "old\n"]);
}

#[test]
fn a_command_may_ignore_a_large_input_or_echo_it() {
    let tasks = r#"
        {command: {cmd: "true", stdin: "{{ 'x' * 300000 }}"}},
        {command: {cmd: cat, stdin: "{{ 'x' * 300000 }}"}, register: echoed},
        {assert: {that: "echoed.stdout | length == 300000"}}"#;
    site_with_tasks(tasks).run("run play.yml").succeeded();
}

#[test]
fn fetch_writes_nothing_outside_its_destination() {
    let site =
        site_with_tasks("fetch: {src: '../../{{ playbook_dir }}/etc/conf', dest: kept/here}");
    site.run("run play.yml").refused(&["directory traversal"]);
    assert!(!site.path("kept").exists());
}

#[test]
fn doc_shows_a_module_or_suggests_one() {
    let site = Site::with(&[]);
    let page = site.run("doc ansible.builtin.lineinfile").succeeded();
    assert!(
        page.contains("  path, dest, destfile, name: path; required\n      The file to edit.\n"),
        "{page}"
    );
    assert!(site.run("doc").succeeded().contains("\n  slurp "));
    site.run("doc lineinfle").refused(&["did you mean 'lineinfile'?"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn doc_asks_ansible_doc_for_what_it_has_no_page_of() {
    let own = "DOCUMENTATION = '''\nmodule: own\nshort_description: x\nauthor: x\ndescription: Waters the plants\n'''\n";
    let elsewhere = "collections/ansible_collections/site/garden/plugins/modules/user.py";
    let site = Site::with(&[("library/own.py", own), (elsewhere, own)]);
    for name in ["own", "site.garden.user"] {
        let page = site.run(&format!("doc {name} --playbook-dir .")).succeeded();
        assert!(
            page.contains("needs ansible-core") && page.contains("Waters the plants"),
            "{page}"
        );
    }
    let page = site.run("doc -t filter combine").succeeded();
    assert!(page.contains("a built-in filter") && page.contains("list_merge"), "{page}");
    site.run("doc -t lookup first_fonud").refused(&["did you mean 'first_found'?"]);

    let alone =
        |arguments| Ran::of(site.command(arguments).env("PATH", "").env_remove("MUSTER_PYTHON"));
    assert!(alone("doc -t test").succeeded().contains(" subset "));
    assert!(alone("doc -t filter combine").succeeded().contains("a built-in filter"));
    alone("doc combine").refused(&["muster doc -t filter combine"]);
}

/// The calls that touch the folder `etc` while the tasks run, each with the files that it names.
fn system_calls(tasks: &str) -> Vec<String> {
    let site = site_with_tasks(tasks);
    let muster = site.command("run play.yml");
    let calls = "trace=/^(f?chmod|[fl]?chown|link|rename|f(data)?sync|open)";
    let mut strace = std::process::Command::new("strace");
    strace
        .args(["-fy", "-o", "calls", "-e", calls])
        .arg(muster.get_program())
        .args(muster.get_args());
    Ran::of(strace.current_dir(site.path("")).env_clear().env("HOME", site.path("home")))
        .succeeded();
    let calls = site.read("calls");
    let calls = calls.lines().filter_map(|line| Some(line.split_once(' ')?.1.trim_start()));
    let is_ours =
        |call: &&str| !call.contains("\"/etc") && !call.contains("</etc") && call.contains("/etc");
    calls.filter(is_ours).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs root and strace"]
fn a_new_file_has_its_owner_and_mode_before_it_has_a_name() {
    for task in [
        "copy: {content: secret",
        "lineinfile: {line: secret, create: true",
        "ini_file: {option: a, value: secret",
        "file: {state: touch",
    ] {
        let calls =
            system_calls(&format!("{task}, dest: ./etc/new, owner: 1, group: 2, mode: '0640'}}"));
        let named = calls.iter().position(|call| call.starts_with("linkat(")).expect(task);
        let (before, after) = (calls[..named].join("\n"), calls[named..].join("\n"));
        assert!(before.contains(", 1, -1") && before.contains(", -1, 2"), "{before}");
        assert!(before.contains(", 0640") && !before.contains("O_CREAT"), "{before}");
        assert!(!after.contains("chmod") && !after.contains("chown"), "{after}");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_backup_is_on_disk_before_the_file_is_replaced() {
    let calls = system_calls("copy: {content: new, dest: ./etc/conf, backup: true}");
    let replaced = calls.iter().position(|call| call.starts_with("rename")).unwrap();
    for synced in ["~>", "/etc>"] {
        let is_it = |call: &String| call.starts_with("fsync(") && call.contains(synced);
        assert!(calls[..replaced].iter().any(is_it), "{synced} in {calls:#?}");
    }
}
