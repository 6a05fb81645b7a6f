use serde::Deserialize;

use super::answer::document;
use crate::package::download;
use crate::system::{Presence, not_an_option, switches};
use crate::value::{Map, ini};
use crate::{Edit, Failure, Module, Node, Plan, Program, Report, Result};

const NO_REPOSITORIES: i32 = 6;

/// Add, change or remove one of zypper's repositories.
///
/// ```yaml
/// - community.general.zypper_repository:
///     name: mirror
///     repo: https://mirror.example/suse/$releasever
///     auto_import_keys: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ZypperRepository {
    /// The repository's alias. A `.repo` file has its own.
    name: Option<String>,
    /// Its URL, or the path or URL of a `.repo` file. `*` with `runrefresh` refreshes them all.
    repo: Option<String>,
    /// Whether it should be there.
    #[serde(default)]
    state: Presence,
    /// Its title.
    description: Option<String>,
    /// A lower number wins; 99 unless given.
    priority: Option<u32>,
    /// Whether zypper uses it; true unless this or the file says otherwise.
    enabled: Option<bool>,
    /// Whether zypper refreshes it by itself; likewise.
    #[serde(alias = "refresh")]
    autorefresh: Option<bool>,
    /// Check no signatures.
    disable_gpg_check: Option<bool>,
    /// Check the packages' signatures, but not the index's.
    allow_unsigned_metadata: Option<bool>,
    /// Trust the repository's key, when it is added or changed and at a refresh.
    #[serde(default)]
    auto_import_keys: bool,
    /// Refresh it now.
    #[serde(default)]
    runrefresh: bool,
    /// Replace both, if one repository has the alias and another the URL.
    #[serde(default)]
    overwrite_multiple: bool,
}

/// In a wanted one, `None` stands for any value.
#[derive(Clone, Default)]
pub struct Repository {
    alias: Option<String>,
    url: Option<String>,
    title: Option<String>,
    priority: Option<u32>,
    is_enabled: bool,
    refreshes_itself: bool,
    checks_signatures: bool,
    allows_unsigned_index: Option<bool>,
    has_key: bool,
}

pub enum Step {
    /// With the aliases of those that it replaces.
    Add(Repository, Vec<String>),
    Remove(String),
    /// Of one alias, or of all.
    Refresh {
        alias: Option<String>,
        imports_keys: bool,
    },
}

impl Module for ZypperRepository {
    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        if [&self.repo, &self.name].iter().any(|it| it.as_deref() == Some("*")) {
            if !self.runrefresh {
                return Err(Failure::new("repo=* can only be used with the runrefresh option."));
            }
            let refresh = Step::Refresh { alias: None, imports_keys: self.auto_import_keys };
            return Ok(Plan::new(
                vec![refresh],
                Report::new().with("changed", false).with("runrefresh", true),
            ));
        }
        let mut report = Report::new().with("state", self.state.name());
        let wanted = self.wanted(node, &mut report)?;
        let mut found = Vec::new();
        for known in configured(node)? {
            if known.alias == wanted.alias || wanted.has_url_of(&known, node)? {
                found.push(known);
            }
        }
        let aliases: Vec<_> = found.iter().filter_map(|known| known.alias.clone()).collect();
        if found.len() > 1 && !self.overwrite_multiple {
            return Err(Failure::new(format!(
                "More than one repo matched: {}. Set overwrite_multiple to replace them all",
                aliases.join(", ")
            )));
        }
        report.set("repodata", wanted.describe());
        if !self.state.is_present() {
            return Ok(Plan::new(aliases.into_iter().map(Step::Remove).collect(), report));
        }
        let is_due = match &found[..] {
            [known] => !wanted.is_met_by(known) || !wanted.has_url_of(known, node)?,
            _ => true,
        };
        let imports_keys = self.auto_import_keys || wanted.has_key;
        let refresh = Step::Refresh { alias: wanted.alias.clone(), imports_keys };
        let refreshes = self.runrefresh || is_due && imports_keys && wanted.is_enabled;
        let steps = is_due
            .then_some(Step::Add(wanted, aliases))
            .into_iter()
            .chain(refreshes.then_some(refresh));
        Ok(Plan::new(steps.collect(), report.with("changed", is_due)))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let remove =
            |alias: &String| zypper(node)?.args(["removerepo", "--", alias]).run().map(drop);
        match step {
            Step::Remove(alias) => remove(&alias),
            Step::Add(repository, replaced) => {
                replaced.iter().try_for_each(remove)?;
                zypper(node)?.args(repository.addition()).run().map(drop)
            }
            Step::Refresh { alias, imports_keys } => {
                let program = zypper(node)?.args(imports_keys.then_some("--gpg-auto-import-keys"));
                program.args(["refresh", "--force"]).args(alias).run().map(drop)
            }
        }
    }
}

impl ZypperRepository {
    fn wanted(&self, node: &Node, report: &mut Report) -> Result<Repository> {
        let [alias, url] =
            [&self.name, &self.repo].map(|it| it.clone().filter(|it| !it.is_empty()));
        let is_file = url.as_ref().is_some_and(|url| url.ends_with(".repo"));
        let problem = match (&alias, &url, self.state) {
            (_, None, Presence::Present) => Some("Module option state=present requires repo"),
            (None, None, _) => Some("Alias or repo parameter required when state=absent"),
            (Some(_), ..) if is_file => Some("a .repo file has its own alias: leave out name"),
            (None, _, Presence::Present) if !is_file => {
                Some("Name required when adding non-repo files.")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Failure::new(problem));
        }
        let usual = Repository {
            is_enabled: true,
            refreshes_itself: true,
            checks_signatures: true,
            ..Repository::default()
        };
        let base =
            match url.as_deref().filter(|_| is_file).map(|file| (file, read_file(node, file))) {
                None => Repository { alias, url, ..usual },
                Some((file, Ok(text))) => {
                    usual.with_file(&text).map_err(|cause| Failure::because(file, cause))?
                }
                // The file of a repository that is no longer wanted has often gone.
                Some((file, Err(failure))) if !self.state.is_present() => {
                    report.warn(format!("{}; going by the file's name", failure.message));
                    Repository {
                        alias: file.trim_end_matches(".repo").rsplit('/').next().map(String::from),
                        ..usual
                    }
                }
                Some((_, Err(failure))) => return Err(failure),
            };
        base.alias.iter().chain(&base.url).try_for_each(|it| not_an_option("name or repo", it))?;
        let checks_signatures = self.disable_gpg_check.map_or(base.checks_signatures, |it| !it);
        if self.allow_unsigned_metadata == Some(true) && !checks_signatures {
            return Err(Failure::new(
                "allow_unsigned_metadata needs the check of signatures to be on",
            ));
        }
        Ok(Repository {
            title: self.description.clone().filter(|it| !it.is_empty()).or(base.title),
            priority: self.priority.filter(|it| *it > 0).or(base.priority),
            is_enabled: self.enabled.unwrap_or(base.is_enabled),
            refreshes_itself: self.autorefresh.unwrap_or(base.refreshes_itself),
            allows_unsigned_index: self
                .allow_unsigned_metadata
                .or(base.allows_unsigned_index)
                .filter(|_| checks_signatures),
            checks_signatures,
            ..base
        })
    }
}

impl Repository {
    fn with_file(self, text: &str) -> std::result::Result<Self, String> {
        let file = ini::Ini::parse(text, ini::Options::default())
            .map_err(|error| format!("line {}: {}", error.line, error.message))?;
        let [alias] = file.section_names().collect::<Vec<_>>()[..] else {
            return Err("a .repo file must hold exactly one repository".into());
        };
        let value = |key| Some(file.get(alias, key)?.value.as_deref()?.trim().to_owned());
        let flag = |key, default| value(key).map_or(default, |it| it == "1");
        Ok(Self {
            alias: Some(alias.to_owned()),
            url: Some(value("baseurl").ok_or("No baseurl found in .repo file")?),
            title: value("name"),
            priority: None,
            is_enabled: flag("enabled", self.is_enabled),
            refreshes_itself: flag("autorefresh", self.refreshes_itself),
            checks_signatures: flag("gpgcheck", self.checks_signatures),
            allows_unsigned_index: (!flag("repo_gpgcheck", true)).then_some(true),
            has_key: value("gpgkey").is_some(),
        })
    }

    /// zypper lists a URL with its variables filled in.
    fn has_url_of(&self, known: &Self, node: &Node) -> Result<bool> {
        let (Some(ours), Some(theirs)) = (&self.url, &known.url) else { return Ok(false) };
        let [ours, theirs] = [ours, theirs].map(|url| url.trim_end_matches('/'));
        if ours == theirs || !ours.contains('$') {
            return Ok(ours == theirs);
        }
        let alias = known.alias.as_deref().unwrap_or_default();
        let stored = zypper(node)?.args(["repos", "--export", "-", "--", alias]).stdout()?;
        let mut written = stored.lines().filter_map(|line| line.strip_prefix("baseurl="));
        Ok(written.any(|url| url.trim_end_matches('/') == ours))
    }

    fn is_met_by(&self, known: &Self) -> bool {
        let switches = |it: &Self| (it.is_enabled, it.refreshes_itself, it.checks_signatures);
        self.alias == known.alias
            && switches(self) == switches(known)
            && (self.title.is_none() || self.title == known.title)
            && (self.priority.is_none() || self.priority == known.priority)
            && (self.allows_unsigned_index.is_none()
                || self.allows_unsigned_index == known.allows_unsigned_index)
    }

    fn addition(&self) -> Vec<String> {
        let signatures = match (self.checks_signatures, self.allows_unsigned_index) {
            (false, _) => "--no-gpgcheck",
            (true, Some(true)) => "--gpgcheck-allow-unsigned-repo",
            (true, _) => "--gpgcheck",
        };
        let mut words = vec!["addrepo", "--check", signatures];
        words.extend(switches(&[
            (!self.is_enabled, "--disable"),
            (self.refreshes_itself, "--refresh"),
        ]));
        let mut words: Vec<_> = words.into_iter().map(String::from).collect();
        words.extend(self.title.iter().map(|title| format!("--name={title}")));
        words.extend(self.priority.iter().map(|priority| format!("--priority={priority}")));
        words.extend(self.url.iter().chain(&self.alias).cloned());
        words
    }

    fn describe(&self) -> Map {
        let digit = |is_on: bool| if is_on { "1" } else { "0" };
        Map::new()
            .with("url", self.url.clone())
            .with("alias", self.alias.clone())
            .with("name", self.title.clone())
            .with("priority", self.priority)
            .with("enabled", digit(self.is_enabled))
            .with("gpgcheck", digit(self.checks_signatures))
            .with("autorefresh", digit(self.refreshes_itself))
    }
}

fn zypper<'a>(node: &'a Node) -> Result<Program<'a>> {
    Ok(node.program("zypper")?.args(["--quiet", "--non-interactive"]))
}

fn read_file(node: &Node, source: &str) -> Result<String> {
    if source.contains("://") {
        return Ok(String::from_utf8_lossy(&download::bytes(node, source, true)?)
            .trim_start_matches('\u{feff}')
            .to_owned());
    }
    let file = Edit::open(source)?;
    file.before
        .as_ref()
        .map(|_| file.text().to_owned())
        .ok_or_else(|| Failure::at("read", source, "there is no such file"))
}

fn configured(node: &Node) -> Result<Vec<Repository>> {
    let output = zypper(node)?.args(["--xmlout", "repos"]).output()?;
    if output.rc == NO_REPOSITORIES {
        return Ok(Vec::new());
    }
    output.require_success()?;
    let read = |element: roxmltree::Node| {
        let text = |name| element.attribute(name).map(str::to_owned);
        let flag = |name| element.attribute(name) == Some("1");
        let url =
            element.children().find(|child| child.has_tag_name("url")).and_then(|it| it.text());
        Repository {
            alias: text("alias"),
            url: url.map(str::to_owned).or(text("metalink")),
            title: text("name"),
            priority: text("priority").and_then(|it| it.parse().ok()),
            is_enabled: flag("enabled"),
            refreshes_itself: flag("autorefresh"),
            checks_signatures: flag("gpgcheck"),
            allows_unsigned_index: Some(element.attribute("raw_repo_gpgcheck") == Some("0")),
            has_key: false,
        }
    };
    Ok(document(&output)?.descendants().filter(|it| it.has_tag_name("repo")).map(read).collect())
}
