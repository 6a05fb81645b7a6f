use serde::Deserialize;

use crate::system::switches;
use crate::{Failure, Module, Node, NodePath, Plan, Program, Report, Result, choice_name, yes};

/// Set, remove or read an entry of a file's access control list. `acl` in the result is the list.
///
/// ```yaml
/// - ansible.posix.acl:
///     path: /var/log/audit
///     entity: prometheus
///     etype: user
///     permissions: rx
///     state: present
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acl {
    /// The file or folder.
    #[serde(alias = "name")]
    path: NodePath,
    /// `query` only reads the list.
    #[serde(default)]
    state: State,
    /// The user or group that the entry is for.
    #[serde(default)]
    entity: String,
    /// The kind of entry.
    etype: Option<Kind>,
    /// What it allows, such as `rwX`.
    permissions: Option<String>,
    /// The three in one, as `setfacl` takes them: `[default:]user:NAME:rw`.
    entry: Option<String>,
    /// Work on a folder's default list, which new files in it inherit.
    #[serde(default)]
    default: bool,
    /// Follow links.
    #[serde(default = "yes")]
    follow: bool,
    /// Also change everything below the folder.
    #[serde(default, alias = "recurse")]
    recursive: bool,
    /// Whether the mask is worked out anew. By `default` it is, unless the entry is the mask.
    #[serde(default)]
    recalculate_mask: Mask,
    /// Use `nfs4_setfacl` and `nfs4_getfacl`.
    #[serde(default)]
    use_nfsv4_acls: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    Present,
    #[default]
    Query,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Group,
    Mask,
    Other,
    User,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum Mask {
    #[default]
    #[serde(rename = "default")]
    UnlessGiven,
    #[serde(rename = "mask")]
    Always,
    #[serde(rename = "no_mask")]
    Never,
}

impl Module for Acl {
    const ISOLATED: bool = true;

    /// The entry, as the program takes it.
    type Step = String;

    fn plan(&self, node: &Node) -> Result<Plan<String>> {
        if !self.path.exists() {
            return Err(Failure::new("Path not found or not accessible."));
        }
        if let Some(problem) = self.contradiction() {
            return Err(Failure::new(problem));
        }
        if self.state == State::Query {
            return Ok(Plan::unchanged(Report::new().with("msg", "current acl")));
        }
        let entry = self.wanted_entry()?;
        let outcome = self.setfacl(node, &entry, true)?.run()?.stdout;
        let is_due = if self.use_nfsv4_acls {
            // The trial lists what would be left, with an added entry there a second time.
            let copies = outcome.lines().filter(|line| line.trim() == entry).count();
            if self.state == State::Present { copies < 2 } else { self.lists(node, &entry)? }
        } else {
            // `*` stands for a list that stays as it is.
            outcome.lines().any(|line| !line.is_empty() && !line.ends_with("*,*"))
        };
        let report = Report::new().with("msg", format!("{entry} is {}", choice_name(self.state)));
        Ok(Plan::new(Vec::from_iter(is_due.then_some(entry)), report))
    }

    fn apply(&self, entry: String, node: &Node, _report: &mut Report) -> Result<()> {
        self.setfacl(node, &entry, false)?.run().map(drop)
    }

    fn finish(&self, node: &Node, report: &mut Report) -> Result<()> {
        report.set("acl", self.list(node)?);
        Ok(())
    }
}

impl Acl {
    fn whole_entry(&self) -> Option<&str> {
        self.entry.as_deref().filter(|entry| !entry.is_empty())
    }

    fn is_for_defaults(&self) -> bool {
        self.default || self.whole_entry().is_some_and(|entry| entry.starts_with(['d', 'D']))
    }

    fn contradiction(&self) -> Option<&'static str> {
        let has_permissions = self.permissions.as_deref().is_some_and(|it| !it.is_empty());
        let has_parts = self.etype.is_some() || !self.entity.is_empty() || has_permissions;
        let sections = self.whole_entry().map(|entry| entry.split(':').count());
        Some(match (self.state, sections) {
            (State::Query, _) if self.recursive => {
                "'recursive' MUST NOT be set when 'state=query'."
            }
            (State::Query, _) if self.recalculate_mask != Mask::UnlessGiven => {
                "'recalculate_mask' MUST NOT be set to 'mask' or 'no_mask' when 'state=query'."
            }
            (_, Some(_)) if has_parts => {
                "'entry' MUST NOT be set when 'entity', 'etype' or 'permissions' are set."
            }
            (State::Query, Some(_)) => "'entry' MUST NOT be set when 'state=query'.",
            (State::Present, Some(..3 | 5..)) => {
                "'entry' MUST have 3 or 4 sections divided by ':' when 'state=present'."
            }
            (State::Absent, Some(..2 | 4..)) => {
                "'entry' MUST have 2 or 3 sections divided by ':' when 'state=absent'."
            }
            (State::Absent, None) if has_permissions && !self.use_nfsv4_acls => {
                "'permissions' MUST NOT be set when 'state=absent'."
            }
            (State::Absent, None) if self.entity.is_empty() => {
                "'entity' MUST be set when 'state=absent'."
            }
            (State::Absent, None) if self.etype.is_none() => {
                "'etype' MUST be set when 'state=absent'."
            }
            (State::Present, None) if self.etype.is_none() => {
                "'etype' MUST be set when 'state=present'."
            }
            _ => return None,
        })
    }

    fn wanted_entry(&self) -> Result<String> {
        let (kind, entity, permissions) = match self.whole_entry() {
            None => (self.etype, self.entity.as_str(), self.permissions.as_deref()),
            Some(entry) => {
                let mut sections =
                    entry.split(':').skip(usize::from(entry.starts_with(['d', 'D'])));
                let initial = sections.next().and_then(|kind| kind.chars().next());
                let kind =
                    [Kind::Group, Kind::Mask, Kind::Other, Kind::User].into_iter().find(|it| {
                        initial.is_some_and(|first| {
                            choice_name(it).starts_with(first.to_ascii_lowercase())
                        })
                    });
                (kind, sections.next().unwrap_or_default(), sections.next())
            }
        };
        let kind =
            kind.ok_or(Failure::new("'entry' must start with user, group, mask or other"))?;
        let permissions = permissions.unwrap_or_default();
        Ok(if self.use_nfsv4_acls {
            format!("A:{}:{entity}:{permissions}tcy", if kind == Kind::Group { "g" } else { "" })
        } else if self.state == State::Absent || permissions.is_empty() {
            format!("{}:{entity}", choice_name(kind))
        } else {
            format!("{}:{entity}:{permissions}", choice_name(kind))
        })
    }

    fn setfacl<'a>(&self, node: &'a Node, entry: &str, is_trial: bool) -> Result<Program<'a>> {
        let (name, add) =
            if self.use_nfsv4_acls { ("nfs4_setfacl", "-a") } else { ("setfacl", "-m") };
        let options = switches(&[
            (is_trial, "--test"),
            (self.recalculate_mask == Mask::Always, "--mask"),
            (self.recalculate_mask == Mask::Never, "--no-mask"),
        ]);
        let verb = if self.state == State::Present { add } else { "-x" };
        let program = node.program(name)?.args(options).args(self.scope());
        Ok(program.args([verb, entry, "--"]).arg(self.path.as_str()))
    }

    fn scope(&self) -> Vec<&'static str> {
        let is_posix = !self.use_nfsv4_acls;
        switches(&[
            (self.is_for_defaults(), "-d"),
            (is_posix && self.recursive, "--recursive"),
            (is_posix && !self.follow, "--physical"),
        ])
    }

    fn lists(&self, node: &Node, entry: &str) -> Result<bool> {
        Ok(self.list(node)?.iter().any(|listed| listed == entry))
    }

    fn list(&self, node: &Node) -> Result<Vec<String>> {
        let program = if self.use_nfsv4_acls {
            node.program("nfs4_getfacl")?
        } else {
            node.program("getfacl")?.arg("--absolute-names")
        };
        let text = program
            .args(self.scope())
            .args(["--omit-header", "--", self.path.as_str()])
            .stdout()?;
        let mut lines: Vec<_> =
            text.lines().filter(|line| !line.starts_with('#')).map(str::trim).collect();
        lines.pop_if(|last| last.is_empty());
        Ok(lines.into_iter().map(str::to_owned).collect())
    }
}
