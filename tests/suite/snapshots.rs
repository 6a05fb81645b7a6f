//! What the real binary prints. Each folder of `tests/snapshots` is a site, and its `session.txt`
//! has commands with their output. `UPDATE_SNAPSHOTS=1` writes the present output there.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::site::Site;

/// What differs from one run to the next.
const MASKS: [(&str, &str); 4] = [
    (r#""(time|duration)":[0-9.]+"#, r#""$1":0"#),
    (r#" time="[0-9.]+""#, r#" time="0""#),
    (r#""muster":"[^"]+""#, r#""muster":"VERSION""#),
    (r"\b[0-9]{8}-[0-9]{6}-[0-9a-z]+\b", "RUN"),
];
const TERMINAL_MASKS: [(&str, &str); 4] = [
    // Of a scripted cluster's modules.
    (r"(?m)^\[WARNING\]: .* cannot replace .*\n", ""),
    (r" \d:\d\d  ", " 0:00  "),
    (r", after \d:\d\d", ""),
    (r"(Finished in|Failed after) [^.]*(\.\d s)?\.", "$1 TIME."),
];

pub fn site(name: &str) -> Site {
    let (site, folder) = (Site::with(&[]), folder(name));
    let copied = Command::new("cp").arg("-R").arg(folder.join(".")).arg(site.path("")).status();
    assert!(copied.unwrap().success());
    site
}

fn folder(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name)
}

/// Standard output and standard error, in the order in which they were written.
fn output_of(site: &Site, line: &str) -> String {
    let Some(arguments) = line.strip_prefix("muster ") else {
        return site.read(line.strip_prefix("cat ").expect("muster or cat"));
    };
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = site.command(arguments);
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    drop(command);
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    format!("{output}[exit code {}]\n", child.wait().unwrap().code().unwrap())
}

#[track_caller]
fn replay(name: &str) -> Site {
    let site = site(name);
    let recorded = site.read("session.txt");
    let mut session = String::new();
    for line in recorded.lines().filter_map(|line| line.strip_prefix("$ ")) {
        session += &format!("$ {line}\n{}\n", output_of(&site, line));
    }
    hold_against_file(&folder(name).join("session.txt"), &site, &session, &MASKS);
    site
}

/// `shown` is what a terminal had on it, and is kept in `tests/snapshots/terminal`.
#[track_caller]
pub fn hold_against_screen(name: &str, site: &Site, shown: &str) {
    let file = folder("terminal").join(name).with_extension("txt");
    hold_against_file(&file, site, shown, &[&MASKS[..], &TERMINAL_MASKS].concat());
}

#[track_caller]
fn hold_against_file(file: &Path, site: &Site, output: &str, masks: &[(&str, &str)]) {
    let mut output = output.replace(site.path("").to_str().unwrap().trim_end_matches('/'), "SITE");
    for (pattern, mask) in masks {
        output = Regex::new(pattern).unwrap().replace_all(&output, *mask).into_owned();
    }
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(file, &output).unwrap();
    } else {
        let recorded = fs::read_to_string(file).unwrap();
        let diff = similar::TextDiff::from_lines(&recorded, &output).unified_diff().to_string();
        assert!(recorded == output, "{diff}\nIf that is right, run this with UPDATE_SNAPSHOTS=1");
    }
}

#[test]
fn failures() {
    replay("failures");
}

#[test]
fn a_thousand_hosts() {
    replay("crowd");
}

#[test]
fn events_and_junit() {
    replay("events");
}

#[test]
fn check() {
    assert!(!replay("check").path("touched").exists());
}

#[test]
fn explain() {
    assert!(!replay("explain").path("touched").exists());
}
