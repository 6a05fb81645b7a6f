use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;

use crate::files::editing::State;
use crate::sys::{read_text_if_present, wildcard};
use crate::value::Map;
use crate::{Attributes, Failure, Module, Node, NodePath, Plan, Replacement, Report, Result};

/// Add a host's key to an OpenSSH `known_hosts` file, or remove it.
///
/// ```yaml
/// - known_hosts: { name: git.example, key: "git.example {{ git_host_key }}" }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownHosts {
    /// The host as the file names it: `[host]:port` for a port other than 22.
    #[serde(alias = "host")]
    name: String,
    /// The whole line: host, key type and key. It replaces the host's key of that type.
    key: Option<String>,
    /// The file; by default `~/.ssh/known_hosts`.
    path: Option<NodePath>,
    /// Write the host's name hashed.
    #[serde(default)]
    hash_host: bool,
    /// `absent` removes the given key, or without one all the host's keys, keeping the old file as `.old`.
    #[serde(default)]
    state: State,
}

/// A line of the file, without its comment.
#[derive(Clone, Copy, PartialEq)]
struct Entry<'a> {
    marker: Option<&'a str>,
    hosts: &'a str,
    kind: &'a str,
    key: &'a str,
}

impl Module for KnownHosts {
    /// The file before and after.
    type Step = [String; 2];

    fn edited_files(&self, node: &Node) -> Vec<PathBuf> {
        vec![self.file(node)]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let (path, host) = (self.file(node), self.name.to_lowercase());
        let old = read_text_if_present(&path)?;
        let before = old.clone().unwrap_or_default();
        let mut lines: Vec<_> = before.split_inclusive('\n').map(str::to_owned).collect();
        match (self.key(), self.state) {
            (Some(key), _) => self.edit(&mut lines, &host, key)?,
            (None, State::Present) => {
                return Err(Failure::new("No key specified when adding a host"));
            }
            (None, State::Absent) => {
                lines.retain(|line| {
                    !Entry::parse(line)
                        .is_some_and(|entry| entry.marker.is_none() && entry.is_for(&host))
                });
            }
        }
        let after = lines.concat();
        let diff = Map::new().with(
            "before_header",
            if old.is_some() { &path } else { std::path::Path::new("/dev/null") },
        );
        let diff = diff.with("after_header", &path).with("before", &before).with("after", &after);
        let report = Report::new()
            .with("name", &self.name)
            .with("key", self.key.as_ref())
            .with("path", path);
        let state = if self.state == State::Present { "present" } else { "absent" };
        let report =
            report.with("hash_host", self.hash_host).with("state", state).with("diff", diff);
        Ok(Plan::new((before != after).then_some([before, after]).into_iter().collect(), report))
    }

    fn apply(&self, [before, after]: Self::Step, node: &Node, _report: &mut Report) -> Result<()> {
        let path = self.file(node);
        if self.key().is_none() {
            Replacement::new(&path.with_added_extension("old"))
                .attributes(&Attributes::with_mode(0o600))
                .durable()
                .write(node, before)?;
        }
        Replacement::new(&path).write(node, after).map(drop)
    }
}

impl KnownHosts {
    fn file(&self, node: &Node) -> PathBuf {
        self.path
            .as_ref()
            .map_or_else(|| node.expand("~/.ssh/known_hosts").into(), |path| path.to_path_buf())
    }

    fn key(&self) -> Option<&str> {
        self.key.as_deref().filter(|key| !key.is_empty())
    }

    fn edit(&self, lines: &mut Vec<String>, host: &str, key: &str) -> Result<()> {
        if host.contains(',') {
            return Err(Failure::new(
                "Comma separated list of names is not supported. Please pass a single name to lookup in the known_hosts file.",
            ));
        }
        let mismatch =
            || Failure::new("Host parameter does not match hashed host field in supplied key");
        let mut text = key.to_owned();
        if self.hash_host {
            let hosts = key.lines().find_map(Entry::parse).ok_or_else(mismatch)?.hosts;
            text = key.trim().replacen(hosts, &hashed(host)?, 1);
        }
        let entries: Vec<_> = text.lines().filter_map(Entry::parse).collect();
        if !entries.iter().any(|entry| entry.is_for(host)) {
            return Err(mismatch());
        }
        let wanted = entries[0];
        let is_same = |entry: Entry<'_>| {
            let both_hashed = entry.hosts.starts_with("|1|") && wanted.hosts.starts_with("|1|");
            entry == Entry { hosts: if both_hashed { entry.hosts } else { wanted.hosts }, ..wanted }
        };
        let found = lines.iter().enumerate().find_map(|(index, line)| {
            let entry = Entry::parse(line).filter(|entry| entry.is_for(host))?;
            let is_replaced = entry.marker.is_none() && entry.kind == wanted.kind;
            if is_same(entry) || is_replaced { Some((index, is_same(entry))) } else { None }
        });
        match (found, self.state) {
            (Some((_, true)), State::Present) => return Ok(()),
            (Some((index, _)), _) => _ = lines.remove(index),
            (None, _) => {}
        }
        if self.state == State::Present {
            lines.push(text);
            lines.iter_mut().filter(|line| !line.ends_with('\n')).for_each(|line| line.push('\n'));
        }
        Ok(())
    }
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        let hosts = words.next().filter(|word| !word.starts_with('#'))?;
        Some(Self { marker, hosts, kind: words.next()?, key: words.next()? })
    }

    fn is_for(&self, host: &str) -> bool {
        if let Some((salt, _)) =
            self.hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|'))
        {
            return BASE64_STANDARD
                .decode(salt)
                .is_ok_and(|salt| hash(host, &salt).as_deref() == Some(self.hosts));
        }
        // Brackets enclose a host with a port; they are not wildcards here.
        let matches =
            |pattern: &str| wildcard::matches(&pattern.to_lowercase().replace('[', "[[]"), host);
        let is_refused =
            self.hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
        !is_refused && self.hosts.split(',').any(matches)
    }
}

fn hash(host: &str, salt: &[u8]) -> Option<String> {
    let digest =
        Hmac::<sha1::Sha1>::new_from_slice(salt).ok()?.chain_update(host).finalize().into_bytes();
    Some(format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(digest)))
}

fn hashed(host: &str) -> Result<String> {
    let mut salt = [0; 20];
    getrandom::fill(&mut salt)
        .ok()
        .and_then(|()| hash(host, &salt))
        .ok_or(Failure::new("the node has no source of randomness"))
}
