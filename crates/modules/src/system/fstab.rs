//! The table of file systems to mount, and the kernel's table of those that are.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::facts::unescape_mount_field as unescape;
use crate::sys::path;

fn escape(field: &str) -> String {
    let escaped = field.chars().map(|character| match character {
        '\\' | ' ' | '&' | '\t' | '\n' => format!("\\{:03o}", u32::from(character)),
        other => other.to_string(),
    });
    escaped.collect()
}

/// The six fields of a line for this mount point. Swap areas all have the point `none`, so they are
/// told apart by their source.
fn fields_of<'a>(line: &'a str, point: &str, source: Option<&str>) -> Option<Vec<&'a str>> {
    let mut fields: Vec<&str> = line.split_whitespace().collect();
    if !(4..=6).contains(&fields.len()) || fields[0].starts_with('#') || fields[1] != escape(point)
    {
        return None;
    }
    fields.resize(6, "0");
    let is_other_swap = point == "none"
        && fields[2] == "swap"
        && source.is_some_and(|source| escape(source) != fields[0]);
    if is_other_swap { None } else { Some(fields) }
}

/// The table with this entry: source, mount point, type, options, dump and pass.
pub fn with_entry(table: &str, entry: [&str; 6]) -> String {
    let wanted = entry.map(escape);
    let matching = |line| fields_of(line, entry[1], Some(entry[0]));
    let mut present = table.lines().filter_map(matching).peekable();
    let is_listed = present.peek().is_some();
    if is_listed && present.all(|fields| fields == wanted) {
        return table.to_owned();
    }
    let new_line = wanted.join(" ");
    let mut lines: Vec<&str> =
        table.lines().map(|line| if matching(line).is_some() { &new_line } else { line }).collect();
    if !is_listed {
        lines.push(&new_line);
    }
    lines.join("\n") + "\n"
}

pub fn without_entry(table: &str, point: &str, source: Option<&str>) -> String {
    table.split_inclusive('\n').filter(|line| fields_of(line, point, source).is_none()).collect()
}

/// The source of what is mounted on top at this path.
fn mounted_source(point: &Path) -> Option<String> {
    let table = std::fs::read("/proc/self/mounts").unwrap_or_default();
    String::from_utf8_lossy(&table).lines().rev().find_map(|line| {
        let mut fields = line.split(' ').map(unescape);
        let (source, mounted_at) = (fields.next()?, fields.next()?);
        if Path::new(&mounted_at) == point { Some(source) } else { None }
    })
}

pub fn is_mount_point(point: &Path) -> bool {
    mounted_source(&path::resolve(point)).is_some()
}

/// Whether the mount at `point` is of this device or share, or a bind of this path.
pub fn is_mounted_from(point: &Path, source: &str) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let is_source =
        |path: &Path| identity(path).is_some_and(|file| Some(file) == identity(source.as_ref()));
    mounted_source(&path::resolve(point)).is_some_and(|mounted| {
        mounted == source
            || source.starts_with("/dev/") && is_source(mounted.as_ref())
            || is_source(point)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_added_corrected_or_left_alone() {
        let entry = ["/dev/b", "/my data", "xfs", "ro", "0", "0"];
        let line = "/dev/b /my\\040data xfs ro 0 0\n";
        for (table, expected) in [
            ("", line.to_owned()),
            ("# /dev/a /my\\040data xfs ro", format!("# /dev/a /my\\040data xfs ro\n{line}")),
            ("/dev/a\t/my\\040data ext4 rw 0 2\n\n", format!("{line}\n")),
            ("/dev/b\t/my\\040data  xfs ro", "/dev/b\t/my\\040data  xfs ro".to_owned()),
        ] {
            assert_eq!(with_entry(table, entry), expected);
        }
    }

    #[test]
    fn a_missing_device_is_not_the_source_of_a_mount_that_has_none() {
        let point = Path::new("/proc");
        assert!(is_mounted_from(point, &mounted_source(point).unwrap()));
        assert!(!is_mounted_from(point, "/dev/no-such-disk"));
    }

    #[test]
    fn swap_areas_are_told_apart_by_source() {
        let table = "/a none swap sw 0 0\n/b none swap sw\n";
        assert_eq!(without_entry(table, "none", Some("/b")), "/a none swap sw 0 0\n");
        assert_eq!(without_entry(table, "none", None), "");
        assert_eq!(with_entry(table, ["/c", "none", "swap", "sw", "0", "0"]).lines().count(), 3);
    }
}
