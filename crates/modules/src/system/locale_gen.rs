use std::path::PathBuf;

use serde::Deserialize;

use super::Presence;
use crate::{Edit, Failure, Module, Node, Plan, Report, Result};

const CHOSEN: &str = "/etc/locale.gen";
const SUPPORTED: [&str; 2] = ["/usr/share/i18n/SUPPORTED", "/usr/local/share/i18n/SUPPORTED"];

/// Generate or remove locales, through `/etc/locale.gen` and `locale-gen`.
///
/// ```yaml
/// - community.general.locale_gen:
///     name: [en_US.UTF-8, de_CH.UTF-8]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocaleGen {
    /// The locales, as `/usr/share/i18n/SUPPORTED` names them.
    name: Vec<String>,
    /// Whether they should exist.
    #[serde(default)]
    state: Presence,
}

impl Module for LocaleGen {
    const ISOLATED: bool = true;

    type Step = Edit;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![CHOSEN.into()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Edit>> {
        let file = Edit::open(CHOSEN)?;
        if file.before.is_none() {
            let problem = format!("{CHOSEN} is missing. Is the package \"locales\" installed?");
            return Err(Failure::new(problem));
        }
        let supported = SUPPORTED.map(|list| Edit::open(list).map(|it| it.text().to_owned()));
        let supported = supported.into_iter().collect::<Result<Vec<_>>>()?.join("\n");
        let generated = self.generated(node)?;
        let is_unknown = |name: &&str| {
            !generated.contains(name) && supported.lines().all(|line| charset(line, name).is_none())
        };
        let unknown: Vec<_> = self.name.iter().map(String::as_str).filter(is_unknown).collect();
        if !unknown.is_empty() {
            let failure = Failure::new(format!(
                "The following locales you have entered are not available on your system: {}",
                unknown.join(", ")
            ));
            let failure = failure.with("name", self.name.clone());
            return Err(failure.with("mechanism", "glibc").with("ubuntu_mode", false));
        }
        let report = Report::new().with("name", self.name.clone());
        let mut report = report.with("mechanism", "glibc").with("ubuntu_mode", false);
        let wanted_count = if self.state.is_present() { self.name.len() } else { 0 };
        if generated.len() == wanted_count {
            return Ok(Plan::unchanged(report));
        }
        let text = self.chosen_in(file.text(), &supported);
        let edit = file.to(text);
        // A locale that is chosen but was never generated needs the step too.
        edit.clone().planned(&mut report);
        Ok(Plan::new(vec![edit], report))
    }

    fn apply(&self, edit: Edit, node: &Node, report: &mut Report) -> Result<()> {
        let (program, before) = (node.program("locale-gen")?, self.generated(node)?);
        if edit.is_change() {
            edit.apply(node)?;
        }
        let output = program.live().run()?;
        let after = self.generated(node)?;
        if self.state.is_present() && after.len() < self.name.len() {
            return Err(output.failure("locale-gen did not generate every locale"));
        }
        // Those that came with a package, such as C.UTF-8, stay.
        report.set("changed", edit.is_change() || before != after);
        Ok(())
    }
}

impl LocaleGen {
    /// Those of the task's locales that the system has.
    fn generated(&self, node: &Node) -> Result<Vec<&str>> {
        let listed = node.program("locale")?.arg("-a").stdout()?;
        let is_listed = |name: &&str| listed.lines().any(|it| normalised(it) == normalised(name));
        Ok(self.name.iter().map(String::as_str).filter(is_listed).collect())
    }

    fn chosen_in(&self, text: &str, supported: &str) -> String {
        let mark = if self.state.is_present() { "" } else { "# " };
        let rewritten = |line: &str| {
            self.name.iter().find_map(|name| Some(format!("{mark}{name} {}", charset(line, name)?)))
        };
        let mut lines: Vec<_> =
            text.lines().map(|line| rewritten(line).unwrap_or(line.into())).collect();
        for name in self.name.iter().filter(|_| self.state.is_present()) {
            if lines.iter().all(|line| charset(line, name).is_none()) {
                let known = supported.lines().find_map(|line| charset(line, name));
                lines.extend(known.map(|charset| format!("{name} {charset}")));
            }
        }
        lines.join("\n") + "\n"
    }
}

/// The rest of a line that names this locale, whether or not it is commented out.
fn charset<'a>(line: &'a str, locale: &str) -> Option<&'a str> {
    let (name, charset) = line.trim_start_matches(['#', ' ', '\t']).split_once(' ')?;
    (name == locale).then_some(charset)
}

/// As glibc spells it: `ca_ES.UTF-8@valencia` is `ca_ES.utf8@valencia`.
fn normalised(locale: &str) -> String {
    let Some((language, rest)) = locale.split_once('.') else { return locale.into() };
    let (codeset, modifier) = rest.split_at(rest.find('@').unwrap_or(rest.len()));
    format!("{language}.{}{modifier}", codeset.replace(['-', '_'], "").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locale_is_uncommented_or_added_and_no_other_is_touched() {
        let name = vec!["de_DE".into(), "fr_FR.UTF-8".into()];
        let task = LocaleGen { name, state: Presence::Present };
        assert_eq!(
            task.chosen_in("# de_DE ISO-8859-1\r\n# de_DE.UTF-8 UTF-8", "fr_FR.UTF-8 UTF-8\n"),
            "de_DE ISO-8859-1\n# de_DE.UTF-8 UTF-8\nfr_FR.UTF-8 UTF-8\n"
        );
        assert_eq!(normalised("ca_ES.UTF-8@valencia"), "ca_ES.utf8@valencia");
    }
}
