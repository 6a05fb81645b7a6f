//! The warning about a site's outdated copy of an embedded role, and `muster diff-role`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::site::{Ran, Site};

const RELEASE: &str = "0.1.0-a783f25";
/// Since that release, it has gained a file, lost one, and had another edited.
const CHANGED: &str = "muster_runtime";
const COPY: &str = "roles/muster_runtime";
const OWN_TASK: &str = "- name: Our own step\n  ping:\n";

type Files = BTreeMap<String, String>;

fn files_in(folder: &Path) -> Files {
    let pattern = format!("{}/*/*", glob::Pattern::escape(folder.to_str().unwrap()));
    let files = glob::glob(&pattern).unwrap().map(|path| {
        let path = path.unwrap();
        let name = path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
        (name, fs::read_to_string(path).unwrap())
    });
    files.collect()
}

fn project() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

fn released(role: &str) -> Files {
    files_in(&project().join("released-roles").join(RELEASE).join(role))
}

fn current(role: &str) -> Files {
    files_in(&project().join("roles").join(role))
}

fn released_roles() -> Vec<String> {
    let folders = fs::read_dir(project().join("released-roles").join(RELEASE)).unwrap();
    folders.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Its playbook loads an embedded role several times, and runs none of its tasks.
fn site() -> Site {
    let play = "- hosts: localhost\n  gather_facts: false\n  roles: [{role: muster_runtime, when: false}]\n";
    Site::with(&[("play.yml", &play.repeat(2))])
}

fn put(site: &Site, role: &str, files: &Files, edit: fn(&str, &str) -> String) {
    for (name, text) in files {
        site.write(&format!("roles/{role}/{name}"), edit(name, text));
    }
}

fn unedited(_: &str, text: &str) -> String {
    text.to_owned()
}

fn with_own_task(name: &str, text: &str) -> String {
    if name == "tasks/main.yml" { format!("{OWN_TASK}{text}") } else { text.to_owned() }
}

fn as_on_windows(name: &str, text: &str) -> String {
    format!("\u{feff}{}", with_own_task(name, text).trim_end_matches('\n').replace('\n', "\r\n"))
}

fn warnings(site: &Site, arguments: &str) -> Vec<String> {
    let ran = site.run(arguments);
    assert_eq!(ran.status, 0, "{ran:?}");
    let said = ran.stdout + &ran.stderr;
    said.lines().filter(|line| line.contains(" the role muster_")).map(String::from).collect()
}

/// Runs the command at the end of a warning, as a shell would split it.
fn paste(site: &Site, warning: &str) -> String {
    site.run(warning.split_once("run: muster ").unwrap().1).succeeded()
}

#[test]
fn an_old_copy_is_warned_of_once_with_a_command_that_shows_only_our_changes() {
    let mut diffs = Vec::new();
    for edit in [unedited, with_own_task, as_on_windows] {
        let site = site();
        put(&site, CHANGED, &released(CHANGED), edit);
        for command in ["run play.yml", "check play.yml"] {
            let [warning] = &warnings(&site, command)[..] else {
                panic!("not one warning: {:?}", site.run(command));
            };
            let folder = site.path(COPY).canonicalize().unwrap();
            let subject = format!("{CHANGED} in {} looks like a copy", folder.display());
            assert!(warning.contains(&subject) && warning.contains(RELEASE), "{warning}");
            diffs.push(paste(&site, warning));
        }
    }
    assert!(diffs.iter().all(|diff| *diff == diffs[0]), "{diffs:#?}");

    let site = site();
    put(&site, CHANGED, &released(CHANGED), unedited);
    site.write("changes.diff", &diffs[0]);
    let mut patch = Command::new("patch");
    patch.args(["-p1", "-i", "../../changes.diff"]).current_dir(site.path(COPY));
    Ran::of(&mut patch).succeeded();
    assert_eq!(files_in(&site.path(COPY)), current(CHANGED));
}

#[test]
fn exactly_the_roles_that_have_changed_are_warned_of() {
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        released_roles().into_iter().partition(|role| released(role) != current(role));
    assert!(!changed.is_empty() && !unchanged.is_empty());
    for edit in [unedited, with_own_task, as_on_windows] {
        let (old, new) = (site(), site());
        for role in released_roles() {
            put(&old, &role, &released(&role), edit);
            put(&new, &role, &current(&role), edit);
        }
        let warned = warnings(&old, "run play.yml");
        for role in released_roles() {
            let count = warned.iter().filter(|it| it.contains(&format!("role {role} in"))).count();
            assert_eq!(count, usize::from(changed.contains(&role)), "{role}: {warned:#?}");
        }
        assert_eq!(warnings(&new, "run play.yml"), [""; 0]);
    }
}

#[test]
fn the_sites_own_edits_are_shown_apart() {
    for edit in [with_own_task, as_on_windows] {
        let site = site();
        put(&site, CHANGED, &released(CHANGED), edit);
        site.write(&format!("{COPY}/files/runc"), b"\x7fELF\0");
        let diff = site.run(&format!("diff-role {COPY}/ --site")).succeeded();
        let changes = Vec::from_iter(diff.lines().filter(|line| !line.starts_with([' ', '@'])));
        let expected = [
            "Binary files /dev/null and b/files/runc differ",
            "--- a/tasks/main.yml",
            "+++ b/tasks/main.yml",
            "+- name: Our own step",
            "+  ping:",
        ];
        assert_eq!(changes, expected);
    }
}

#[test]
fn a_copy_made_today_is_never_warned_of_however_it_is_edited() {
    let site = site();
    site.run(&format!("init . --role {CHANGED}")).succeeded();
    assert_eq!(site.run(&format!("diff-role {COPY} --site")).succeeded(), "");
    put(&site, CHANGED, &released(CHANGED), as_on_windows);
    fs::remove_file(site.path(&format!("{COPY}/tasks/configure.yml"))).unwrap();
    let mark = format!("{COPY}/.muster-origin");
    site.write(&mark, as_on_windows("", &site.read(&mark)));
    assert_eq!(warnings(&site, "run play.yml"), [""; 0]);
    assert_eq!(site.run(&format!("diff-role {COPY}")).succeeded(), "");
}

#[test]
fn marking_a_copy_as_current_ends_the_warning() {
    let site = site();
    put(&site, CHANGED, &released(CHANGED), with_own_task);
    let before = files_in(&site.path(COPY));
    assert_eq!(warnings(&site, "run play.yml").len(), 1);
    site.run(&format!("diff-role {COPY} --mark-current")).succeeded();
    assert_eq!(warnings(&site, "run play.yml"), [""; 0]);
    assert_eq!(files_in(&site.path(COPY)), before);
}

/// The mark is a stored format: later versions must find the release by this digest.
#[test]
fn a_mark_names_the_release_even_of_a_copy_that_was_rewritten() {
    let mut digest = Sha256::new();
    for (name, text) in released(CHANGED) {
        digest.update(format!("{name}\0{}\0{text}", text.len()));
    }
    let site = site();
    site.write(&format!("{COPY}/tasks/main.yml"), OWN_TASK);
    let warning_for = |mark: &str| {
        site.write(&format!("{COPY}/.muster-origin"), mark);
        warnings(&site, "run play.yml").concat()
    };

    let known = warning_for(&format!("format: 1\nsha256: \"{}\"", hex::encode(digest.finalize())));
    assert!(known.contains(&format!("is a copy from the older release {RELEASE}")), "{known}");
    assert!(paste(&site, &known).contains("+++ b/tasks/configure.yml"));

    let unknown = warning_for("format: 1\nsha256: \"00\"");
    assert!(unknown.contains("that this one does not know"), "{unknown}");
    assert!(paste(&site, &unknown).contains("+- name: Our own step"));

    for broken in ["", "format: 2\nsha256: \"00\"", "format: [1\n"] {
        let warning = warning_for(broken);
        assert!(warning.contains("cannot tell") && warning.contains(".muster-origin"), "{warning}");
        site.run(&format!("diff-role {COPY}")).refused(&[".muster-origin"]);
    }
}

#[test]
fn a_sites_own_role_of_that_name_is_not_called_a_copy() {
    let own = "- name: Install CRI-O\n  ansible.builtin.package:\n    name: cri-o\n\n\
               - name: Start it\n  ansible.builtin.systemd_service:\n    name: crio\n    \
               state: started\n    enabled: true\n";
    let site = site();
    for role in released_roles() {
        site.write(&format!("roles/{role}/tasks/main.yml"), own);
    }
    assert_eq!(warnings(&site, "run play.yml"), [""; 0]);
    site.run(&format!("diff-role {COPY}")).refused(&["comes from no version", "--site"]);
}

#[test]
fn a_folder_that_is_no_copy_is_refused() {
    let site = Site::with(&[("roles/muster_oss/tasks/main.yml", "")]);
    site.run("diff-role roles/muster_os").refused(&["cannot list roles/muster_os"]);
    site.run("diff-role roles/muster_oss --mark-current").refused(&["did you mean 'muster_os'"]);
}
