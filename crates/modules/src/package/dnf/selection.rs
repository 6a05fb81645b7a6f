//! Which of dnf's verbs each requested package needs, if any.

use super::session::{Session, failure};
use crate::Result;
use crate::package::download::LocalFile;
use crate::package::is_pattern;
use crate::package::rpm::Rpm;

/// The operands for each verb.
#[derive(Default)]
pub struct Work {
    pub install: Vec<String>,
    pub upgrade: Vec<String>,
    pub remove: Vec<String>,
    /// Remarks for the task's `results`.
    pub notes: Vec<String>,
    /// Downloads that the operands name.
    pub files: Vec<LocalFile>,
}

#[derive(Debug, PartialEq)]
enum PackageState {
    Missing,
    Installed,
    /// Only a newer version than the one named is installed.
    NewerInstalled,
}

pub fn is_file(name: &str) -> bool {
    name.contains("://") || name.ends_with(".rpm")
}

fn is_newer_installed(wanted: &[Rpm], installed: &[Rpm]) -> bool {
    installed.iter().any(|present| {
        let mut alike = wanted
            .iter()
            .filter(|each| (&each.name, &each.arch) == (&present.name, &present.arch))
            .peekable();
        alike.peek().is_some() && alike.all(|each| present.is_newer_than(each))
    })
}

/// Asks dnf only about what the installed names cannot settle, since each question takes seconds.
fn package_state(session: &Session, name: &str, installed: &[Rpm]) -> Result<PackageState> {
    let starts_alike = |package: &&Rpm| name.starts_with(&package.name);
    let relatives: Vec<&Rpm> = installed.iter().filter(starts_alike).collect();
    if relatives.iter().any(|package| package.spellings().iter().any(|spelling| spelling == name)) {
        return Ok(PackageState::Installed);
    }
    let search = |selection: &[&str]| -> Result<Vec<Rpm>> {
        Ok(session.search(selection)?.into_iter().map(|(package, _)| package).collect())
    };
    let is_comparison = name.contains(['<', '>', '=']);
    let is_provided = match is_comparison {
        true => !search(&["--installed", "--whatprovides", name])?.is_empty(),
        false => !session.installed(&["--whatprovides", name])?.is_empty(),
    };
    if is_provided && (is_comparison || name.starts_with('/')) {
        return Ok(PackageState::Installed);
    }
    if !is_provided && !is_pattern(name) && relatives.is_empty() {
        return Ok(PackageState::Missing);
    }
    let available =
        if is_comparison { search(&["--whatprovides", name])? } else { search(&[name])? };
    let is_all_there = || {
        let matching = search(&["--installed", name])?;
        Result::Ok(
            !matching.is_empty()
                && available
                    .iter()
                    .all(|each| matching.iter().any(|present| present.name == each.name)),
        )
    };
    Ok(match available.is_empty() {
        true if is_provided => PackageState::Installed,
        _ if is_pattern(name) && is_all_there()? => PackageState::Installed,
        _ if is_newer_installed(&available, installed) => PackageState::NewerInstalled,
        _ => PackageState::Missing,
    })
}

pub fn to_install(session: &Session, names: &[&str], latest: bool) -> Result<Work> {
    let (task, installed) = (session.task, session.installed(&["--all"])?);
    let mut work = Work::default();
    for &name in names {
        if name.starts_with('@') {
            if !task.update_only {
                work.install.push(name.to_owned());
            }
            if latest {
                work.upgrade.push(name.to_owned());
            }
        } else if is_file(name) {
            let file = LocalFile::of(session.node, name, ".rpm", task.validate_certs)?;
            let package =
                [Rpm::of_file(session.node, file.path())
                    .map_err(|cause| failure(cause.message))?];
            let is_barred = !task.allow_downgrade && is_newer_installed(&package, &installed)
                || task.update_only && !installed.iter().any(|each| each.name == package[0].name);
            if !is_barred && !installed.contains(&package[0]) {
                work.install.push(file.path().to_string_lossy().into_owned());
            }
            if !session.is_fifth() {
                work.notes.push(format!("Installed {}", file.path().display()));
            }
            work.files.push(file);
        } else {
            match package_state(session, name, &installed)? {
                PackageState::Installed if latest || task.update_only => {
                    work.upgrade.push(name.to_owned())
                }
                _ if task.update_only => {
                    work.notes.push(format!(
                        "Packages providing {name} not installed due to update_only specified"
                    ));
                }
                PackageState::Missing => work.install.push(name.to_owned()),
                PackageState::NewerInstalled if task.allow_downgrade => {
                    work.install.push(name.to_owned())
                }
                PackageState::NewerInstalled | PackageState::Installed => {}
            }
        }
    }
    Ok(work)
}

pub fn to_remove(session: &Session, names: &[&str]) -> Result<Work> {
    if names.iter().any(|name| is_file(name)) {
        return Err(failure("Cannot remove paths -- please specify package name."));
    }
    let spellings: Vec<String> =
        session.installed(&["--all"])?.iter().flat_map(Rpm::spellings).collect();
    let mut work = Work::default();
    for &name in names {
        let may_match = is_pattern(name)
            || name.contains(['@', '<', '>', '='])
            || spellings.iter().any(|each| each == name);
        if may_match || !session.installed(&["--whatprovides", name])?.is_empty() {
            work.remove.push(name.to_owned());
        } else if !session.is_fifth() {
            work.notes.push(format!("No match for argument: {name}"));
        }
    }
    Ok(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_surpassed_when_all_it_allows_is_older() {
        let packages =
            |lines: &[&str]| lines.iter().map(|line| Rpm::parse(line).unwrap()).collect::<Vec<_>>();
        let installed = packages(&["a 0 2 1 x86_64"]);
        for (wanted, expected) in [
            (&["a 0 1 1 x86_64", "a 0 3 1 i686"][..], true),
            (&["a 0 1 1 x86_64", "a 0 3 1 x86_64"], false),
            (&["b 0 1 1 x86_64"], false),
        ] {
            assert_eq!(is_newer_installed(&packages(wanted), &installed), expected, "{wanted:?}");
        }
    }
}
