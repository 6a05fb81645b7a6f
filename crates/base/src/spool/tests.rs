use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::SystemTime;

use tempfile::TempDir;

use super::*;
use crate::protocol::{Outcome, Stream};
use crate::value::Map;

/// A record as version 1 wrote it, in an earlier boot: header, supervisor, output and outcome.
const VERSION_1: [&[u8]; 4] = [
    b"\0\0\0\x28\0\0\0\0{\"Header\":{\"version\":1,\"boot_id\":\"old\"}}",
    b"\0\0\0\x19\0\0\0\0{\"Supervisor\":{\"pid\":77}}",
    b"\0\0\0\x29\0\0\0\x03{\"Output\":{\"stream\":\"Stdout\",\"offset\":0}}hi\n",
    b"\0\0\0\x06\0\0\0\x15\"Done\"{\"Finished\":{\"rc\":0}}",
];

fn spool_in(names: &[&str]) -> (TempDir, Spool) {
    let base = TempDir::new().unwrap();
    let folders = names.iter().map(|name| base.path().join(name)).collect();
    (base, Spool { folders })
}

fn start(spool: &Spool, id: &str) -> Record {
    let Claim::New(record) = spool.claim(id).unwrap() else { panic!("{id} is taken") };
    record
}

/// A process that another test forks holds our locks until it calls `exec`.
fn settled_state(spool: &Spool, id: &str) -> io::Result<(State, Vec<u8>)> {
    let Claim::Taken(mut reader) = spool.claim(id)? else { panic!("{id} is new") };
    loop {
        let mut output = Vec::new();
        match reader.look(|_, _, bytes| output.extend(bytes))? {
            State::Running { .. } => std::thread::yield_now(),
            state => return Ok((state, output)),
        }
    }
}

fn state_of_stored(content: &[u8]) -> io::Result<(State, Vec<u8>)> {
    let (_base, spool) = spool_in(&["spool"]);
    fs::write(start(&spool, "a").path(), content)?;
    settled_state(&spool, "a")
}

#[test]
fn a_job_is_claimed_once_and_followed_to_its_end() {
    let (_base, spool) = spool_in(&["spool"]);
    let record = start(&spool, "a");
    assert_eq!(fs::metadata(record.path()).unwrap().mode() & 0o777, 0o600);
    let Claim::Taken(mut reader) = spool.claim("a").unwrap() else { panic!("claimed twice") };
    assert_eq!(reader.look(|_, _, _| {}).unwrap(), State::Running { supervisor: None });
    record.add_output(Stream::Stdout, 0, b"hi");
    record.finish(b"outcome");
    drop(record);
    assert_eq!(settled_state(&spool, "a").unwrap(), (State::Ended("outcome".into()), "hi".into()));
}

#[test]
fn a_job_that_died_is_not_started_again() {
    let (_base, spool) = spool_in(&["spool"]);
    drop(start(&spool, "a"));
    assert_eq!(settled_state(&spool, "a").unwrap().0, State::Ended(Outcome::Vanished.to_body()));
}

#[test]
fn version_1_stays_readable_up_to_its_last_whole_frame() {
    let whole = VERSION_1.concat();
    let finished = Outcome::Finished(Map::new().with("rc", 0)).to_body();
    assert_eq!(state_of_stored(&whole).unwrap(), (State::Ended(finished), "hi\n".into()));
    let torn = state_of_stored(&whole[..whole.len() - 1]).unwrap();
    assert_eq!(torn, (State::Ended(Outcome::Rebooted.to_body()), "hi\n".into()));
}

#[test]
fn a_later_version_is_refused() {
    let header = String::from_utf8_lossy(VERSION_1[0]).replace(":1,", ":2,");
    let error = state_of_stored(header.as_bytes()).unwrap_err().to_string();
    assert!(error.ends_with("has format 2; this muster reads 1"), "{error}");
}

#[test]
fn folders_that_others_control_are_passed_over() {
    let (base, spool) = spool_in(&["link", "open", "missing/parent", "good"]);
    symlink(base.path(), base.path().join("link")).unwrap();
    fs::create_dir(base.path().join("open")).unwrap();
    fs::set_permissions(base.path().join("open"), fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(start(&spool, "a").path(), base.path().join("good/job-a"));
    assert!(spool.claim("../a").is_err());
}

#[test]
fn only_old_and_idle_records_expire() {
    let (base, spool) = spool_in(&["spool"]);
    let running = start(&spool, "running");
    start(&spool, "recent").finish(b"");
    fs::write(base.path().join("spool/job-old"), "x").unwrap();
    for id in ["running", "old"] {
        let file = File::open(spool.find(id).unwrap()).unwrap();
        file.set_modified(SystemTime::now() - 2 * EXPIRY).unwrap();
    }
    spool.remove_expired();
    let kept = ["running", "recent", "old"].map(|id| spool.find(id).is_some());
    assert_eq!(kept, [true, true, false]);
    drop(running);
}
