//! Writes docs/findings.md from the catalogue of findings and the steps that clear them.

use super::pages::UPDATE;
use super::wrap;
use crate::kube::rules::catalogue::{self, Description, GROUPS, Group};
use crate::kube::rules::{FindingId, Weight};

const STEPS: &str = include_str!("finding_steps.md");
const WIDTH: usize = 110;
const INTRODUCTION: &str = "\
# Findings

A finding is a problem that muster sees in a cluster before it changes anything. To see all of them, run
the preflight checks, which change nothing:

```sh
muster run preflight.yml -i inventory
muster doc dns-address-taken            # explains one finding, with the steps that clear it
muster doc findings                     # lists them all
```

Preflight shows the nodes, the health of the cluster and of etcd, the plan, and every finding at once.
Each finding says what was seen, what would happen, and what to do:

```text
BLOCKER [dns-address-taken] The Service default/shop holds 10.96.0.10, which kubeadm needs for kube-dns.
    So:  kubeadm would upgrade the control plane, then fail with `unable to create/update the DNS service`.
    Fix: Recreate that Service at another address, or ... Or add dns-address-taken to kube_repair, and ...
```

You can remove the cause, let muster repair it, or waive the finding, which means that you accept it. The
last two are settings in the inventory:

```yaml
kube_repair: [dns-address-taken]
kube_waive: [empty-dir-data]
```

What is possible depends on the kind of the finding:

| Kind | What happens |
| --- | --- |
| blocker | The run would fail, so it stops before any change, with exit code 2. If muster is wrong about your cluster, add the name to `kube_waive`. |
| firm blocker | There is no safe way to go on, so the run stops before any change, with exit code 2. `kube_waive` has no effect on it. |
| risk | The run may do harm, so it stops before any change, with exit code 2. To accept the risk, add the name to `kube_waive`. |
| repair | It stops the run as a blocker does, unless `kube_repair` lists its name or `all`. Then muster repairs it. |
| harmless | muster repairs it without asking. |
| warning | It is shown, and the run goes on. |

`upgrade.yml` runs the same checks at its start, and again before each minor version on the way. They read
the machines themselves, so they work while the API server is down. They always cover the whole cluster,
even under `--limit`: muster still logs in to every control plane, and judges the other nodes outside the
run, which it shows in brackets, by what the API says of them. A control plane that is not healthy gets
`kube_settle_seconds` to recover, unless a finding already explains why it is down.

In the steps below, words in capitals stand for your own names: `HOST` is a name in the inventory, and
`NODE` a name in `kubectl get nodes`. Run `muster` on the controller, and commands for a node as root.
";

fn kind(id: FindingId, weight: Weight) -> &'static str {
    match weight {
        Weight::Warning => "warning",
        Weight::Harmless => "harmless",
        Weight::Risk => "risk",
        Weight::Blocker if id.has_disruptive_repair() => "repair",
        Weight::Blocker => "blocker",
        Weight::FirmBlocker => "firm blocker",
    }
}

/// Each finding's name and its numbered list.
fn steps() -> impl Iterator<Item = (&'static str, &'static str)> {
    STEPS.split("\n## ").skip(1).filter_map(|section| section.split_once("\n\n"))
}

fn findings() -> impl Iterator<Item = &'static Description> {
    GROUPS.iter().flat_map(|group| group.findings)
}

fn entry(&Description { id, meaning, repair }: &Description) -> String {
    let kinds: Vec<_> = id.weights().iter().map(|weight| kind(id, *weight)).collect();
    let mut text = format!("\n### {id}\n\nKind: {}\n\n", kinds.join(" or "));
    text += &wrap(&meaning.concat(), "", WIDTH);
    if let Some(repair) = repair {
        text += &format!("\n{}", wrap(&format!("What muster does: {repair}"), "", WIDTH));
    }
    let (_, steps) = steps().find(|(name, _)| *name == id.name()).unwrap_or_default();
    format!("{text}\nWhat to do:\n\n{steps}")
}

fn section(group: &Group) -> String {
    let mut text = format!("\n## {}\n\n", group.title);
    if !group.introduction.is_empty() {
        text += &(wrap(&group.introduction.concat(), "", WIDTH) + "\n");
    }
    let links = group.findings.iter().map(|Description { id, .. }| format!("[{id}](#{id})"));
    text += &wrap(&Vec::from_iter(links).join(", "), "", WIDTH);
    text.extend(group.findings.iter().map(entry));
    text
}

pub fn page() -> String {
    let sources =
        "crates/kube/src/rules/catalogue.rs and crates/cli/src/reference/finding_steps.md";
    let notice = format!("<!-- Written from {sources} by `{UPDATE}`. -->");
    format!("{INTRODUCTION}\n{notice}\n{}", String::from_iter(GROUPS.iter().map(section)))
}

#[test]
fn kube_repair_takes_exactly_the_disruptive_repairs() {
    let expected = [vec!["all"], catalogue::disruptive_repairs()].concat();
    assert_eq!(super::settings::choices("kube_repair"), expected);
}

#[test]
fn every_finding_has_steps() {
    let with_steps = steps().filter(|(_, list)| list.starts_with("1. ")).map(|(name, _)| name);
    assert_eq!(Vec::from_iter(with_steps), Vec::from_iter(findings().map(|it| it.id.name())));
}

#[test]
fn the_steps_name_only_what_exists() {
    let settings = super::settings::page();
    let exists = |word: &str| match word.strip_prefix("muster doc ") {
        Some(name) => findings().any(|finding| finding.id.name() == name),
        None if word.ends_with(".yml") => {
            super::pages::project().join("playbooks").join(word).is_file()
        }
        None => {
            ["kube_control_plane", "kube_node"].contains(&word)
                || settings.contains(&format!("| `{word}` |"))
        }
    };
    let named = regex::Regex::new(r"muster doc [a-z-]+|[a-z-]+\.yml|\bkube(adm)?_[a-z_]+").unwrap();
    let named = Vec::from_iter(named.find_iter(STEPS).map(|found| found.as_str()));
    assert!(named.len() > findings().count());
    assert_eq!(Vec::from_iter(named.into_iter().filter(|word| !exists(word))), [""; 0]);
}

/// It reads the page as it was compiled in, so it has nothing to say while that is being replaced.
#[test]
fn muster_doc_explains_every_finding() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return;
    }
    let list = super::findings::listing(usize::MAX);
    for finding in findings() {
        let text = super::findings::plain_text(finding.id.name(), usize::MAX).unwrap_or_default();
        assert!(text.contains(finding.meaning.concat().trim()), "{}: {text}", finding.id);
        assert_eq!(text.contains("What muster does"), finding.repair.is_some(), "{text}");
        assert!(text.contains("\n1. ") && !text.contains("```") && !text.contains("]("), "{text}");
        assert!(list.contains(&format!("\n  {}\n", finding.id)), "{list}");
    }
}

/// Sites keep copies of the released roles, so those count too.
#[test]
fn every_finding_that_a_role_names_exists() {
    let quoted = regex::Regex::new(r"'([a-z]+(?:-[a-z0-9]+)+)'").unwrap();
    let mut named = Vec::new();
    let project = glob::Pattern::escape(&super::pages::project().to_string_lossy());
    let files = |folder| glob::glob(&format!("{project}/{folder}/**/*.yml")).unwrap();
    for path in ["playbooks", "released-roles", "roles"].into_iter().flat_map(files) {
        let path = path.unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        for line in text.lines().filter(|line| line.contains("repair") || line.contains("waive")) {
            named.extend(
                quoted.captures_iter(line).map(|found| (path.clone(), found[1].to_owned())),
            );
        }
    }
    assert!(!named.is_empty());
    named.retain(|(_, name)| findings().all(|finding| finding.id.name() != name));
    assert_eq!(named, []);
}
