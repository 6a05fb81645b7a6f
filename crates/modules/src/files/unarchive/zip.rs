//! Zip archives, through `unzip`, which has no comparison of its own.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{getegid, geteuid};

use super::{Survey, Unarchive, tool};
use crate::files::file::times::local_time;
use crate::sys::wildcard;
use crate::{Failure, Node, Result, umask};

/// A line of `unzip -Z -T -s`.
struct Member<'a> {
    name: &'a str,
    /// As `ls -l` shows them, with the kind first; shorter in archives from DOS and Windows.
    permissions: &'a str,
    size: u64,
    modified: i64,
}

pub fn survey(task: &Unarchive, node: &Node, archive: &Path, dest: &Path) -> Result<Survey> {
    let unzip = node
        .find_program("unzip")
        .ok_or(Failure::new("Unable to find required 'unzip' binary in the path."))?;
    let [unzip, archive, dest_text] =
        [&*unzip, archive, dest].map(|path| path.display().to_string());
    let list = |options: &[&str]| {
        let output =
            tool(node, std::slice::from_ref(&unzip), dest)?.args(options).arg(&archive).output()?;
        if !output.succeeded() {
            let what = format!("Command \"{unzip}\" could not handle archive");
            return Err(Failure::because(what, output.complaint()));
        }
        Ok(output.stdout)
    };
    let (details, verbose) = (list(&["-Z", "-T", "-s"])?, list(&["-v"])?);
    let checksums = verbose.lines().filter_map(columns);
    let checksums: HashMap<_, _> = checksums
        .filter_map(|(fields, name)| Some((name, u32::from_str_radix(fields[6], 16).ok()?)))
        .collect();

    let (mut members, mut differences) = (Vec::new(), String::new());
    let mut excluded = task.exclude.clone();
    for member in details.lines().filter_map(Member::parse) {
        let is_included = task.include.is_empty()
            || task.include.iter().any(|pattern| wildcard::matches(pattern, member.name));
        if !is_included || task.is_excluded(member.name) {
            continue;
        }
        let path = dest.join(member.name.trim_start_matches('/'));
        let summary = match path.symlink_metadata() {
            Ok(file) if task.keep_newer && file.is_file() && file.mtime() > member.modified => {
                excluded.push(glob::Pattern::escape(member.name));
                None
            }
            Ok(file) => member.compare(task, &path, &file, checksums.get(member.name).copied()),
            Err(_) => Some(format!(">{}++++++.??", member.kind())),
        };
        differences.extend(summary.map(|summary| format!("{summary} {}\n", member.name)));
        members.push(member.name.to_owned());
    }

    // `unzip` is left to fail on a member that the archive lacks.
    for pattern in
        task.include.iter().filter(|it| !members.iter().any(|name| wildcard::matches(it, name)))
    {
        differences += &format!("{pattern} is not in the archive\n");
    }
    let mut words = vec![unzip, "-o".to_owned()];
    words.extend(
        task.extra_opts.iter().cloned().chain([archive]).chain(task.include.iter().cloned()),
    );
    if !excluded.is_empty() {
        words.push("-x".to_owned());
        words.extend(excluded);
    }
    words.extend(["-d".to_owned(), dest_text]);
    Ok(Survey { members, differences, command: words })
}

/// Seven columns and a name, which may hold spaces.
fn columns(line: &str) -> Option<([&str; 7], &str)> {
    let mut fields = [""; 7];
    let mut rest = line.trim_start();
    for field in &mut fields {
        (*field, rest) = rest.split_once(' ')?;
        rest = rest.trim_start();
    }
    Some((fields, rest))
}

impl<'a> Member<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let ([permissions, _, _, size, _, _, time], name) = columns(line)?;
        let is_member = time.len() == 15 && permissions.starts_with(['d', 'l', '-', '?']);
        let modified = local_time(time, "%Y%m%d.%H%M%S").unwrap_or_default();
        if !is_member {
            return None;
        }
        Some(Self { name, permissions, size: size.parse().ok()?, modified })
    }

    fn kind(&self) -> char {
        match self.permissions.starts_with('l') {
            _ if self.name.ends_with('/') => 'd',
            true => 'L',
            false => 'f',
        }
    }

    /// The permission bits that unzip gives it.
    fn mode(&self) -> u32 {
        let letters = &self.permissions[1..];
        match letters.len() {
            9 => letters
                .chars()
                .fold(0, |bits, letter| bits << 1 | u32::from("rwxst".contains(letter))),
            _ if self.kind() == 'd' || letters.starts_with("rwx") => 0o777 & !umask(),
            _ => 0o666 & !umask(),
        }
    }

    /// How the file differs, in the letters of rsync's itemised changes.
    fn compare(
        &self,
        task: &Unarchive,
        path: &Path,
        file: &Metadata,
        crc: Option<u32>,
    ) -> Option<String> {
        let kind = self.kind();
        if (file.is_dir(), file.is_symlink()) != (kind == 'd', kind == 'L') {
            return Some(format!("c{kind}++++++.??"));
        }
        let wanted = &task.attributes;
        let mode = wanted.mode.as_ref().and_then(|mode| mode.resolve(file.mode(), file.is_dir()));
        let (uid, gid) = wanted.ids(path).unwrap_or_default();
        let buffer = task.io_buffer_size.unwrap_or(64 << 10).clamp(1, 64 << 20);
        let letters = [
            ('c', file.is_file() && crc32(path, buffer).ok() != crc),
            ('s', file.is_file() && file.len() != self.size),
            ('t', file.is_file() && file.mtime() != self.modified),
            ('p', kind != 'L' && file.mode() & 0o7777 != mode.unwrap_or(self.mode())),
            ('o', file.uid() != uid.unwrap_or(geteuid().as_raw())),
            ('g', file.gid() != gid.unwrap_or(getegid().as_raw())),
        ];
        if letters.iter().all(|(_, differs)| !differs) {
            return None;
        }
        let shown: String =
            letters.iter().map(|(letter, differs)| if *differs { *letter } else { '.' }).collect();
        Some(format!(".{kind}{shown}.??"))
    }
}

fn crc32(path: &Path, buffer: usize) -> io::Result<u32> {
    let mut sum = flate2::CrcWriter::new(io::sink());
    io::copy(&mut BufReader::with_capacity(buffer, File::open(path)?), &mut sum)?;
    Ok(sum.crc().sum())
}
