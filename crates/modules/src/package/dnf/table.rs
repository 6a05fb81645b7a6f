//! The table in which dnf 4 and dnf 5 show a transaction before they run it.

use crate::package::rpm::Rpm;

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub added: Vec<Rpm>,
    pub removed: Vec<Rpm>,
}

impl Changes {
    pub fn between(before: &[Rpm], after: &[Rpm]) -> Self {
        let only_in = |one: &[Rpm], other: &[Rpm]| {
            one.iter().filter(|each| !other.contains(each)).cloned().collect()
        };
        Self { added: only_in(after, before), removed: only_in(before, after) }
    }

    /// What the table says will happen to the `installed` packages.
    pub fn foreseen(stdout: &str, installed: &[Rpm]) -> Self {
        let mut changes = Self::default();
        for (heading, row) in rows(stdout) {
            let words: Vec<&str> = row.split_whitespace().collect();
            let verb = heading.split([' ', ':']).next().unwrap_or_default();
            if let ["replacing", name, ..] = words[..] {
                let is_named =
                    |each: &&Rpm| each.spellings()[..2].iter().any(|spelling| spelling == name);
                changes.removed.extend(installed.iter().filter(is_named).cloned());
            }
            let Some(package) = package_in(&words) else { continue };
            if matches!(verb, "Upgrading" | "Downgrading") {
                changes
                    .removed
                    .extend(installed.iter().filter(|each| each.name == package.name).cloned());
            }
            match verb {
                "Installing" | "Upgrading" | "Downgrading" | "Reinstalling" => {
                    changes.added.push(package)
                }
                "Removing" => changes.removed.push(package),
                _ => {}
            }
        }
        changes.removed.sort();
        changes.removed.dedup();
        changes
    }
}

/// Each row with its heading. dnf 4 wraps a row that is too wide onto more deeply indented lines.
fn rows(stdout: &str) -> Vec<(&str, String)> {
    let mut rows: Vec<(&str, String)> = Vec::new();
    let mut heading = "";
    for line in stdout.lines().take_while(|line| !line.starts_with("Transaction Summary")) {
        let is_continuation = line.starts_with("  ") && !line.trim_start().starts_with("replacing");
        match rows.last_mut() {
            _ if !line.starts_with(' ') => heading = line,
            Some((_, row)) if is_continuation => row.push_str(line),
            _ => rows.push((heading, line.to_owned())),
        }
    }
    rows
}

fn package_in(words: &[&str]) -> Option<Rpm> {
    let [name, arch, full_version, _, ..] = *words else { return None };
    let (epoch, rest) = full_version.split_once(':').unwrap_or(("0", full_version));
    let (version, release) = rest.rsplit_once('-').filter(|_| name != "replacing")?;
    Rpm::parse(&[name, epoch, version, release, arch].join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_generations_of_the_table_are_read() {
        let four = "Dependencies resolved.\n=====\n Package Arch Version Repository Size\n=====\nInstalling:\n \
            a-very-long-name\n                noarch 2:1.0-1 base 6 k\n     replacing  older.noarch 1-1\nUpgrading:\n \
            b x86_64 2-1 base 1 M\nSkipping packages with conflicts:\n c noarch 1-1 base 1 k\n\nTransaction Summary\n";
        let five = "Package Arch Version Repository Size\nUpgrading:\n b x86_64 2-1 base 1.0 MiB\n   \
            replacing b x86_64 1-1 base 1.0 MiB\nInstalling dependencies:\n a-very-long-name noarch 2:1.0-1 base 6.0 KiB\n\
            Removing unused dependencies:\n older noarch 1-1 base 1.0 KiB\n\nTransaction Summary:\n Installing: 1 package\n";
        let installed = ["b 0 1 1 x86_64", "older 0 1 1 noarch", "z 0 1 1 noarch"]
            .map(|line| Rpm::parse(line).unwrap());
        for table in [four, five] {
            let mut changes = Changes::foreseen(table, &installed);
            changes.added.sort();
            let added: Vec<String> = changes.added.iter().map(Rpm::to_string).collect();
            assert_eq!(added, ["a-very-long-name-2:1.0-1.noarch", "b-2-1.x86_64"]);
            assert_eq!(changes.removed, installed[..2]);
        }
        assert_eq!(Changes::foreseen("Nothing to do.\n", &installed), Changes::default());
    }
}
