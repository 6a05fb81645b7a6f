use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::not_an_option;
use crate::value::Map;
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result};

/// Choose which of several programs a generic name, such as `editor`, stands for.
///
/// ```yaml
/// - community.general.alternatives:
///     name: iptables
///     path: /usr/sbin/iptables-legacy
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alternatives {
    /// The generic name.
    name: String,
    /// The program.
    path: Option<NodePath>,
    /// On Red Hat, the family of programs, which may stand in for `path`.
    family: Option<String>,
    /// Where the generic name's link is. Needed when the name is new, and always on Red Hat.
    link: Option<NodePath>,
    /// The program's priority; 50 for a new one.
    priority: Option<i64>,
    /// `present` offers the program, `selected` also chooses it, and `auto` lets priority choose.
    #[serde(default)]
    state: State,
    /// Links that change along with the main one: each has a `name`, a `link` and a `path`.
    #[serde(alias = "slaves")]
    subcommands: Option<Vec<Follower>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Present,
    #[default]
    Selected,
    Absent,
    Auto,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Follower {
    /// Its generic name.
    name: String,
    /// Where its link is.
    link: NodePath,
    /// What that points to.
    path: NodePath,
}

/// What `update-alternatives --display` shows, on Debian or on Red Hat.
#[derive(Debug, Default)]
struct Shown<'a> {
    is_manual: bool,
    chosen: Option<&'a str>,
    link: Option<&'a str>,
    follower_links: HashMap<&'a str, &'a str>,
    offered: Vec<Offered<'a>>,
}

#[derive(Debug)]
struct Offered<'a> {
    path: &'a str,
    family: Option<&'a str>,
    priority: i64,
    followers: BTreeMap<&'a str, &'a str>,
}

impl<'a> Shown<'a> {
    fn parse(text: &'a str) -> Self {
        let mut shown = Self {
            is_manual: text.lines().next().is_some_and(|line| line.contains(" manual")),
            ..Self::default()
        };
        for line in text.lines().map(str::trim) {
            let follower = line.strip_prefix("slave ").or(line.strip_prefix("follower "));
            if let Some(path) = line.strip_prefix("link currently points to ") {
                shown.chosen = Some(path);
            } else if let Some((_, link)) =
                line.strip_prefix("link ").and_then(|rest| rest.split_once(" is "))
            {
                if !line.starts_with("link best version") {
                    shown.link = Some(link);
                }
            } else if let (Some(follower), Some(offered)) = (follower, shown.offered.last_mut()) {
                offered
                    .followers
                    .extend(follower.split_once(": ").filter(|(_, path)| *path != "(null)"));
            } else if let Some(follower) = follower {
                shown.follower_links.extend(follower.split_once(" is "));
            } else if line.starts_with('/')
                && let Some((path, details)) = line.rsplit_once(" - ")
            {
                shown.offered.push(Offered {
                    path,
                    family: details.strip_prefix("family ").and_then(|rest| rest.split(' ').next()),
                    priority: details
                        .rsplit(' ')
                        .next()
                        .and_then(|number| number.parse().ok())
                        .unwrap_or_default(),
                    followers: BTreeMap::new(),
                });
            }
        }
        shown
    }

    fn find(&self, path: Option<&str>) -> Option<&Offered<'a>> {
        self.offered.iter().find(|offered| Some(offered.path) == path)
    }
}

impl Module for Alternatives {
    /// The arguments of `update-alternatives`.
    type Step = Vec<String>;

    fn plan(&self, node: &Node) -> Result<Plan<Vec<String>>> {
        not_an_option("name", &self.name)?;
        let output =
            node.program("update-alternatives")?.args(["--display", &self.name]).output()?;
        // Red Hat's program fails without a word for a name that it does not know.
        let is_unknown = output.rc == 2
            && (output.complaint().is_empty()
                || ["no alternatives for", "No such file"]
                    .iter()
                    .any(|it| output.stderr.contains(it)));
        if !is_unknown {
            output.require_success()?;
        }
        let shown = Shown::parse(&output.stdout);
        let (name, path) = (self.name.as_str(), self.path.as_ref().map(NodePath::as_str));
        let target = path
            .or(self.family.as_deref())
            .ok_or(Failure::new("one of the following is required: path, family"))?;
        let (mut steps, mut messages) = (Vec::new(), Vec::new());
        let mut add = |arguments: &[&str], message: String| {
            steps.push(arguments.iter().copied().map(str::to_owned).collect());
            messages.push(message);
        };
        let is_chosen_family = self.family.is_some()
            && shown
                .find(shown.chosen)
                .is_some_and(|chosen| chosen.family == self.family.as_deref());

        if let Some(path) = path
            && self.state != State::Absent
            && !self.is_offered_as_wanted(&shown)
        {
            let installation = self.installation(path, &shown)?;
            add(
                &installation.iter().map(String::as_str).collect::<Vec<_>>(),
                format!("Install alternative '{path}' for '{name}'."),
            );
        }
        match self.state {
            State::Absent if shown.find(path).is_some() => add(
                &["--remove", name, target],
                format!("Remove alternative '{target}' from '{name}'."),
            ),
            State::Selected if !is_chosen_family && (path.is_none() || shown.chosen != path) => {
                add(&["--set", name, target], format!("Set alternative '{target}' for '{name}'."));
            }
            State::Auto if shown.is_manual => {
                add(&["--auto", name], format!("Set alternative to auto for '{name}'."))
            }
            _ => {}
        }
        let mut report = Report::new().with("msg", messages.join(" "));
        if !steps.is_empty() {
            let before = Map::new()
                .with("chosen", shown.chosen)
                .with("priority", shown.find(path).map(|offered| offered.priority));
            report.diff(name, before.clone(), before.with("steps", messages));
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, arguments: Vec<String>, node: &Node, _report: &mut Report) -> Result<()> {
        node.program("update-alternatives")?.args(arguments).run().map(drop)
    }
}

impl Alternatives {
    fn is_offered_as_wanted(&self, shown: &Shown) -> bool {
        let Some(offered) = shown.find(self.path.as_ref().map(NodePath::as_str)) else {
            return false;
        };
        let are_followers_right = |wanted: &Vec<Follower>| {
            let is_right = |each: &Follower| {
                offered.followers.get(each.name.as_str()) == Some(&each.path.as_str())
                    && shown
                        .follower_links
                        .get(each.name.as_str())
                        .is_none_or(|link| *link == each.link.as_str())
            };
            wanted.len() == offered.followers.len() && wanted.iter().all(is_right)
        };
        self.priority.is_none_or(|priority| priority == offered.priority)
            && self.subcommands.as_ref().is_none_or(are_followers_right)
    }

    fn installation(&self, path: &str, shown: &Shown) -> Result<Vec<String>> {
        if !std::path::Path::new(path).exists() {
            return Err(Failure::new(format!("Specified path {path} does not exist")));
        }
        let link = self.link.as_ref().map(NodePath::as_str).or(shown.link);
        let link = link.ok_or(Failure::new(
            "Needed to install the alternative, but unable to do so as we are missing the link",
        ))?;
        let priority = self
            .priority
            .or(shown.find(Some(path)).map(|offered| offered.priority))
            .unwrap_or(50)
            .to_string();
        let mut arguments = vec!["--install", link, &self.name, path, &priority];
        arguments.extend(self.family.iter().flat_map(|family| ["--family", family]));
        for follower in self.subcommands.iter().flatten() {
            arguments.extend([
                "--slave",
                follower.link.as_str(),
                &follower.name,
                follower.path.as_str(),
            ]);
        }
        Ok(arguments.into_iter().map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_families_displays_are_read() {
        let debian = Shown::parse(
            "vi - manual mode\n  link best version is /bin/b\n  link currently points to /bin/a\n  link vi is /bin/vi\n  \
             slave vi.1 is /man/vi.1\n/bin/a - priority -5\n  slave vi.1: /man/a.1\n/bin/b - priority 30\n",
        );
        assert_eq!(
            (debian.is_manual, debian.chosen, debian.link),
            (true, Some("/bin/a"), Some("/bin/vi"))
        );
        assert_eq!(debian.follower_links["vi.1"], "/man/vi.1");
        assert_eq!(
            (debian.offered[0].priority, debian.offered[0].followers["vi.1"]),
            (-5, "/man/a.1")
        );

        let red_hat = Shown::parse(
            "java - status is auto.\n link currently points to /jdk/java\n/jdk/java - family jdk.x86_64 priority 17\n \
             follower jjs: (null)\nCurrent `best' version is /jdk/java.\n",
        );
        assert!(!red_hat.is_manual && red_hat.offered[0].followers.is_empty());
        assert_eq!(
            (red_hat.offered[0].family, red_hat.offered[0].priority),
            (Some("jdk.x86_64"), 17)
        );
    }
}
