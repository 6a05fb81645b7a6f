//! Writes docs/findings.md from the catalogue of findings.

use super::pages::UPDATE;
use crate::kube::rules::catalogue::{self, Description, GROUPS, Group};
use crate::kube::rules::{FindingId, Weight};

const INTRODUCTION: &str = "\
# Findings

```sh
muster run preflight.yml -i inventory
muster doc dns-address-taken            # explains one finding
```

Preflight changes nothing, and is also the first step of `upgrade.yml` and of each of its version
steps. It shows the nodes, the health of the cluster and of etcd, the plan, and every finding at once:

```text
BLOCKER [dns-address-taken] The Service default/shop holds 10.96.0.10, which kubeadm needs for kube-dns.
    So:  kubeadm would upgrade the control plane, then fail with `unable to create/update the DNS service`.
    Fix: Recreate that Service at another address, or ... Or add dns-address-taken to kube_repair, and ...
```

| Kind | What happens |
| --- | --- |
| blocker | The run would fail, so it stops before any change, with exit code 2. `kube_waive` lifts it all the same, since a rule can be wrong about a site. |
| firm blocker | No safe plan is left, so the run stops before any change, with exit code 2. `kube_waive` does not lift it. |
| risk | The run may do harm, so it stops before any change, with exit code 2. To accept the risk, add its name to `kube_waive`. |
| repair | It is a blocker, unless `kube_repair` lists its name or `all`; then muster repairs it. |
| harmless | muster repairs it without asking. |
| warning | It is shown, and the run goes on. |

Preflight reads the machines themselves, so it works with the API server down. It always judges the whole
cluster: control planes outside `--limit` are examined too, and other nodes outside the run, shown in
brackets, by what the API says of them. A control plane that is not healthy gets
`kube_settle_seconds` to recover, unless a finding already explains it.

Every rule has table tests. *Lab* names the [scenario or fault](lab.md) that stages it on a real
cluster. Where that is empty it has never met one.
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

fn row(&Description { id, meaning, repair, lab }: &Description, has_repairs: bool) -> String {
    let kinds: Vec<_> = id.weights().iter().map(|weight| kind(id, *weight)).collect();
    let mut row = format!("| `{id}` | {} | {} |", kinds.join(" or "), meaning.concat().trim());
    if has_repairs {
        row += &format!(" {} |", repair.unwrap_or_default());
    }
    match lab {
        Some(scenario) => format!("{row} `{scenario}` |\n"),
        None => format!("{row} |\n"),
    }
}

fn table(group: &Group) -> String {
    let mut text = format!("\n## {}\n\n", group.title);
    if !group.introduction.is_empty() {
        text.extend(group.introduction.iter().map(|line| format!("{}\n", line.trim())));
        text += "\n";
    }
    let has_repairs = group.findings.iter().any(|finding| finding.repair.is_some());
    if has_repairs {
        text +=
            "| Name | Kind | Meaning | What muster does | Lab |\n| --- | --- | --- | --- | --- |\n";
    } else {
        text += "| Name | Kind | Meaning | Lab |\n| --- | --- | --- | --- |\n";
    }
    text.extend(group.findings.iter().map(|finding| row(finding, has_repairs)));
    text
}

pub fn page() -> String {
    let notice = format!("<!-- Written from crates/kube/src/rules/catalogue.rs by `{UPDATE}`. -->");
    format!("{INTRODUCTION}\n{notice}\n{}", String::from_iter(GROUPS.iter().map(table)))
}

#[test]
fn kube_repair_takes_exactly_the_disruptive_repairs() {
    let expected = [vec!["all"], catalogue::disruptive_repairs()].concat();
    assert_eq!(super::settings::choices("kube_repair"), expected);
}

/// It reads the page as it was compiled in, so it has nothing to say while that is being replaced.
#[test]
fn muster_doc_explains_every_finding() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return;
    }
    for finding in GROUPS.iter().flat_map(|group| group.findings) {
        let text = super::findings::plain_text(finding.id.name(), usize::MAX).unwrap_or_default();
        assert!(text.contains(finding.meaning.concat().trim()), "{}: {text}", finding.id);
        assert_eq!(text.contains("What muster does"), finding.repair.is_some(), "{text}");
        assert!(finding.repair.is_none_or(|repair| text.contains(repair)), "{text}");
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
    let all = || GROUPS.iter().flat_map(|group| group.findings);
    named.retain(|(_, name)| all().all(|finding| finding.id.name() != name));
    assert_eq!(named, []);
}
