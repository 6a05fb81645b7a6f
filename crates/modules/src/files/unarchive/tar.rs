//! Tar archives, through GNU tar, whose options playbooks pass in `extra_opts`.

use std::path::Path;

use super::{Survey, Unarchive, tool};
use crate::sys::unescape;
use crate::{Failure, Node, Result};

/// Endings of the lines of `tar --diff` that always call for unpacking.
const DIFFERENCES: [&str; 5] = [
    ": Mod time differs",
    ": Cannot stat: No such file or directory",
    ": Symlink differs",
    ": Contents differ",
    ": Size differs",
];

pub fn survey(task: &Unarchive, node: &Node, archive: &Path, dest: &Path) -> Result<Survey> {
    let tar = node.find_program("gtar").or_else(|| node.find_program("tar"));
    let tar =
        tar.ok_or(Failure::new("Unable to find required 'gtar' or 'tar' binary in the path"))?;
    let tar = tar.to_string_lossy().into_owned();
    if !node.program(&tar)?.arg("--version").output()?.stdout.contains("GNU") {
        return Err(Failure::new(format!("Command \"{tar}\" is another tar. GNU tar required.")));
    }
    let command = |mode: &str| command(task, [&tar, mode], archive, dest);

    let listing = tool(node, &command("--list"), dest)?.output()?;
    if !listing.succeeded() {
        return Err(Failure::because(
            format!(
                "Command \"{tar}\" could not handle archive: Unable to list files in the archive"
            ),
            listing.stderr,
        ));
    }
    let members = listing
        .stdout
        .lines()
        .map(|line| String::from_utf8_lossy(&unescape(line.trim_start_matches('/'))).into_owned());
    // A folder that `--strip-components` leaves nameless stands for the destination.
    let members: Vec<_> = members.filter(|member| !task.is_excluded(member)).collect();
    if members.is_empty() {
        return Err(Failure::new(format!("Command \"{tar}\" found no files in archive.")));
    }

    let comparison = tool(node, &command("--diff"), dest)?.output()?;
    let lines = comparison.stdout.lines().chain(comparison.stderr.lines());
    let mut differences: String =
        lines.filter(|line| counts(task, line)).flat_map(|line| [line, "\n"]).collect();
    // What tar could not compare is not known to be the same.
    if differences.is_empty() && !matches!(comparison.rc, 0 | 1) {
        differences = format!("tar could not compare: {}\n", comparison.complaint());
    }
    Ok(Survey { members, differences, command: command("--extract") })
}

fn command(task: &Unarchive, [tar, mode]: [&str; 2], archive: &Path, dest: &Path) -> Vec<String> {
    let mut words =
        vec![tar.to_owned(), mode.to_owned(), "-C".to_owned(), dest.display().to_string()];
    if !task.extra_opts.is_empty() {
        words.push("--show-transformed-names".to_owned());
        words.extend(task.extra_opts.iter().cloned());
    }
    if mode != "--list" {
        words.extend(task.attributes.owner.iter().map(|owner| format!("--owner={owner}")));
        words.extend(task.attributes.group.iter().map(|group| format!("--group={group}")));
        if task.keep_newer {
            words.push("--keep-newer-files".to_owned());
        }
    }
    words.extend(
        task.exclude.iter().map(|pattern| format!("--exclude={}", pattern.trim_end_matches('/'))),
    );
    words.extend(["-f".to_owned(), archive.display().to_string()]);
    words.extend(task.include.iter().cloned());
    words
}

/// Owner and mode count only where unpacking would set them and the task does not.
fn counts(task: &Unarchive, line: &str) -> bool {
    let is_root = nix::unistd::geteuid().is_root();
    let conditional = [
        (": Uid differs", is_root && task.attributes.owner.is_none()),
        (": Gid differs", is_root && task.attributes.group.is_none()),
        (": Mode differs", task.attributes.mode.is_none()),
    ];
    // `--strip-components` leaves some members with no name.
    let is_nameless = line.contains(": : Warning: Cannot stat");
    !is_nameless && DIFFERENCES.iter().any(|ending| line.ends_with(ending))
        || conditional.iter().any(|(ending, applies)| *applies && line.ends_with(ending))
}
