//! The manual against the product: its commands, its links and the settings that it names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::scripted_cluster::files_below;
use crate::site::{Ran, Site};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
/// A line that starts with any other word installs software or starts the lab, and is left out.
const PROGRAMS: &str = "muster ansible-playbook cd export ln mkdir ssh-keygen";
/// These need the network, a bundle, a person, or one particular run or virtual environment.
const ONLY_PARSED: &str = r"muster bundle|--bundle|@prompt|--ask-|resume \w|MUSTER_PYTHON|inventory/mycluster|inventory\.yml";

/// What the examples take the reader to have.
const FILES: [(&str, &str); 4] = [
    ("site.yml", "- {hosts: all, gather_facts: false, tasks: [debug: ]}"),
    ("failing.yml", "- {hosts: node1, gather_facts: false, tasks: [command: test -e mended]}"),
    ("inventory/hosts", "node[1:2] ansible_connection=local"),
    ("inventory/group_vars/all.yml", "kube_version: 1.34.3"),
];

fn pages() -> Vec<(PathBuf, String)> {
    let docs = files_below(&Path::new(PROJECT).join("docs")).into_iter();
    let readme = ("README.md".into(), include_str!("../../README.md").to_owned());
    docs.map(|(name, text)| (Path::new("docs").join(name), text)).chain([readme]).collect()
}

/// Those of `sh` blocks, without comments and filters. The lab and the snapshots have those of `console` blocks.
fn commands(page: &str) -> Vec<String> {
    let [block, tail] =
        [r"(?s)```sh\n(.*?)```", r#" +(\#.*|\|[^"]*)$"#].map(|it| Regex::new(it).unwrap());
    let mut commands = Vec::new();
    for found in block.captures_iter(page) {
        commands.extend(found[1].lines().map(|line| tail.replace(line, "").into_owned()));
    }
    commands.retain(|command| {
        let program = command.split(' ').find(|word| !word.contains('='));
        PROGRAMS.split(' ').any(|known| Some(known) == program)
    });
    commands
}

/// A command that needs a cluster reads its playbook and stops.
fn as_tested(command: &str) -> String {
    let is_embedded = |word| Path::new(PROJECT).join("playbooks").join(word).is_file();
    if Regex::new(ONLY_PARSED).unwrap().is_match(command) {
        format!("{} --help", command.split(" <").next().unwrap())
    } else if command.starts_with("muster run") && command.split(' ').any(is_embedded) {
        format!("{command} --syntax-check")
    } else if command.starts_with("muster resume") {
        format!("rm -f mended; muster run failing.yml -i inventory || touch mended; {command}")
    } else {
        command.to_owned()
    }
}

#[test]
fn each_pages_commands_work_in_order() {
    let programs = Path::new(env!("CARGO_BIN_EXE_muster")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for (name, page) in pages() {
        let script = Vec::from_iter(commands(&page).iter().map(|command| as_tested(command)));
        count += script.len();
        let site = Site::with(&FILES);
        std::os::unix::fs::symlink(Path::new(PROJECT).join("examples"), site.path("examples"))
            .unwrap();
        site.write("script", script.join("\n"));
        let ran = Ran::of(site.command_of("sh".into(), "-ex script").env("PATH", &path));
        assert_eq!(ran.status, 0, "{}: {}", name.display(), ran.stderr);
    }
    assert!(count > 100, "only {count} commands were found");
}

/// As GitHub makes them.
fn anchors(page: &str) -> BTreeSet<String> {
    let headings = page.lines().filter_map(|line| {
        line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#'))
    });
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
    let anchor = |heading: &str| heading.to_lowercase().chars().filter(is_kept).collect::<String>();
    headings.map(|heading| anchor(heading).replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let mut broken = Vec::new();
    for (name, page) in pages() {
        let own = Path::new(PROJECT).join(&name);
        for found in link.captures_iter(&page) {
            let target =
                if found[1].is_empty() { own.clone() } else { own.with_file_name(&found[1]) };
            let has = |anchor| anchors(&fs::read_to_string(&target).unwrap()).contains(anchor);
            if !target.exists() || !found.get(2).is_none_or(|anchor| has(anchor.as_str())) {
                broken.push(format!("{}: {}", name.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_variable_of_the_cluster_playbooks_that_it_names_exists() {
    let name = Regex::new(r"\bkube(adm)?_\w+").unwrap();
    let mut source = include_str!("../../docs/modules.md").to_owned();
    source.extend(files_below(&Path::new(PROJECT).join("roles")).into_values());
    let known = BTreeSet::from_iter(name.find_iter(&source).map(|found| found.as_str()));
    let mut unknown = Vec::new();
    // These two show other tools' names and mistyped ones.
    let is_exempt = |page: &Path| page.ends_with("taking-over.md") || page.ends_with("checking.md");
    for (page, text) in pages().into_iter().filter(|(page, _)| !is_exempt(page)) {
        let names = name.find_iter(&text).map(|found| found.as_str());
        unknown.extend(
            names.filter(|it| !known.contains(it)).map(|it| format!("{}: {it}", page.display())),
        );
    }
    assert_eq!(unknown, [""; 0]);
}
