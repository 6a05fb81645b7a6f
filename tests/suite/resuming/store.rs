//! The journal on disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::{GATE, RUN, edit, fail_and_mend, logged, said, site};
use crate::site::{Ran, Site};

const STATE: &str = "home/.local/state/muster";

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn all_under(path: PathBuf) -> Vec<PathBuf> {
    let inside = if path.is_dir() { entries(&path) } else { Vec::new() };
    inside.into_iter().flat_map(all_under).chain([path]).collect()
}

fn runs(site: &Site) -> Vec<PathBuf> {
    entries(&site.path(STATE).join("runs"))
}

#[test]
fn secrets_are_never_in_clear_and_only_the_owner_reads() {
    let tasks = "- { shell: 'echo {{ vaulted }} {{ given }}', register: hidden, no_log: true }\n";
    let then = "- { shell: 'echo {{ hidden.stdout }} >>log', no_log: true }";
    let site = site("a", &[tasks, GATE, then].concat());
    site.write("key", "s3cret-key");
    site.write("group_vars/all.yml", "vaulted: s3cret-vaulted");
    site.run("vault encrypt --vault-password-file key group_vars/all.yml").succeeded();
    site.run(&format!("{RUN} --vault-password-file key -e given=s3cret-given")).refused(&[]);
    for path in all_under(site.path(STATE)) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        let content = fs::read(&path).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains("s3cret"), "{path:?}");
    }
    site.write("mended", "");
    site.write("key", "another");
    site.run("resume").refused(&["group_vars/all.yml"]);
    site.write("key", "s3cret-key");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "s3cret-vaulted s3cret-given");
    assert_eq!(entries(&site.path(STATE).join("keys")), [] as [PathBuf; 0]);
}

#[test]
fn a_torn_tail_is_dropped_and_other_damage_is_refused() {
    let site = site("a", &format!("- shell: echo first >>log\n{GATE}"));
    fail_and_mend(&site);
    let path = runs(&site)[0].join("journal");
    let whole = fs::read(&path).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&path, damaged).unwrap();
    site.run("resume").refused(&["journal: it is damaged at byte"]);
    fs::write(&path, [&whole[..], &whole[..30]].concat()).unwrap();
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "first");
}

#[test]
fn an_unwritable_state_folder_is_a_warning() {
    let site = site("a", "- shell: echo ran >>log");
    let ran = Ran::of(site.command(RUN).env("XDG_STATE_HOME", site.path("log")));
    assert!(said(ran).contains("this run cannot be resumed"));
    assert_eq!(logged(&site), "ran");
}

/// Runs the playbook, which is to fail, with too little room for its journal. Then resumes it once.
fn fill_the_disk_and_resume(last_tasks: &str) -> (String, String) {
    let tasks = "- { shell: 'echo {{ item }} >>log; seq 2000', with_sequence: count=20 }\n";
    let site = site("a", &[tasks, last_tasks].concat());
    let script =
        "mkdir state && mount -t tmpfs -o size=96k tmpfs state && export XDG_STATE_HOME=$PWD/state
        if \"$0\" run play.yml -i hosts; then exit 1; fi
        mount -o remount,size=9m state && touch mended && \"$0\" resume";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", script, env!("CARGO_BIN_EXE_muster")]);
    let said = said(Ran::of(command.current_dir(site.path("")).env("HOME", site.path(""))));
    assert!(said.contains("journal: No space left on device"));
    let items = (1..=20).map(|item| item.to_string()).collect::<Vec<_>>().join(" ");
    let logged = logged(&site);
    (said, logged.strip_prefix(&items).expect(&logged).into())
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_loses_no_step() {
    assert_eq!(fill_the_disk_and_resume(GATE).1, "");
}

#[test]
#[ignore = "needs root"]
fn a_raw_command_waits_until_the_journal_can_record_it() {
    let (said, logged) = fill_the_disk_and_resume(&format!("- raw: echo raw >>log\n{GATE}"));
    assert!(said.contains("stopped before 'raw'"), "{said}");
    assert_eq!(logged, " raw");
}

#[test]
fn old_runs_are_pruned_unless_they_were_recently_left_unfinished() {
    let site = site("a", GATE);
    (0..2).for_each(|_| site.run(RUN).refused(&[]));
    let unfinished = runs(&site);
    let journal = fs::File::open(unfinished[0].join("journal")).unwrap();
    journal.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    edit(&site, "play.yml", "shell: test -e mended", "meta: noop");
    (0..102).for_each(|_| drop(site.run(RUN).succeeded()));
    assert_eq!((runs(&site).len(), &runs(&site)[0]), (101, &unfinished[1]));
    assert_eq!(entries(&site.path(STATE).join("keys")).len(), 1);
}

#[test]
fn runs_are_found_by_a_part_of_their_id() {
    let site = site("a", GATE);
    site.run("resume").refused(&["no run is on record"]);
    fail_and_mend(&site);
    site.run(RUN).succeeded();
    site.run("exec a -i hosts -c local -m ping").succeeded();
    assert_eq!(runs(&site).len(), 2);
    site.run("resume 2").refused(&["any of 2 runs"]);
    site.run("resume ../x").refused(&["there is no run '../x'"]);
    let id = runs(&site)[0].file_name().unwrap().to_str().unwrap().to_owned();
    site.run(&format!("resume {}", &id[9..])).succeeded();
}

/// The sample's run has failed once. Its keys must still be computed as they were.
fn sample(version: u32) -> Site {
    let site = Site::with(&[("mended", "")]);
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
    let sample = samples.join(format!("journal-{version}"));
    for path in all_under(sample.clone()).iter().filter(|path| path.is_file()) {
        site.write(path.strip_prefix(&sample).unwrap().to_str().unwrap(), fs::read(path).unwrap());
    }
    site
}

fn resume_sample(site: &Site, flags: &str) -> Ran {
    let mut command = site.command(&format!("resume --folder . {flags}"));
    Ran::of(command.env("XDG_STATE_HOME", site.path("state")))
}

#[test]
fn a_journal_of_format_1_resumes() {
    let site = sample(1);
    fs::remove_file(site.path("mended")).unwrap();
    resume_sample(&site, "").refused(&["starts again from its top on a", "muster resume"]);
    site.write("mended", "");
    resume_sample(&site, "").succeeded();
    assert_eq!(logged(&site), format!("block block {} handler", site.read("remembered")));
}

#[test]
fn a_journal_of_format_2_resumes() {
    let site = sample(2);
    let said = said(resume_sample(&site, "--same-machine a"));
    assert!(!said.contains("is applied again"), "{said}");
    let remembered = site.read("remembered");
    assert_eq!(logged(&site), format!("block {remembered} piped inherited handler"));
}

#[test]
fn a_journal_of_a_later_format_is_refused() {
    let site = sample(2);
    let heading = entries(&site.path("state/muster/runs"))[0].join("run.jsonl");
    edit(&site, heading.to_str().unwrap(), r#""version":2"#, r#""version":99"#);
    resume_sample(&site, "").refused(&["has format 99"]);
}
