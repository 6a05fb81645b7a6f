use std::collections::BTreeSet;

use super::*;
use crate::hosts::graph::Naming;
use crate::sys::fuzz;

const SITE: &str = "\
loose
[web]
web[01:04].example.test:2222 role='front end' weight=2
[db]
db-[a:b] tags=\"['x', 1]\" # a comment
web01.example.test
[prod:children]
web
late
[late]
[2001:db8::1]:22
[prod:vars]
tier = {{ level }}
";

fn read(text: &str) -> Result<Graph> {
    let mut graph = Graph::new(Naming::default(), false);
    source::ini::read(text, Path::new("/hosts"), &mut graph)?;
    graph.settle(&graph.hosts.keys().cloned().collect::<Vec<_>>());
    Ok(graph)
}

fn select(graph: &Graph, text: &str) -> Result<Vec<String>> {
    let hosts = pattern::select(graph, &pattern::split(text), Mismatch::Ignore)?;
    Ok(hosts.iter().map(|host| host.replace(".example.test", "")).collect())
}

#[test]
fn patterns_choose_hosts_in_ansibles_order() {
    let graph = read(SITE).unwrap();
    for (text, expected) in [
        ("all", "loose db-a db-b web01 web02 web03 web04 2001:db8::1"),
        ("ungrouped", "loose"),
        ("!prod", "loose db-a db-b"),
        ("&db:web", "web01"),
        ("web[1:2], db[-1]", "web02 web03 web01"),
        ("web[2:] db-?", "web03 web04 db-a db-b"),
        ("web0[!1-3]*", "web04"),
        ("~(db|web)-?0?[a2]", "web02 db-a"),
        ("2001:db8::1", "2001:db8::1"),
        ("localhost,nobody", "localhost"),
    ] {
        assert_eq!(select(&graph, text).unwrap().join(" "), expected, "{text}");
    }
    assert!(select(&graph, "web[4]").unwrap_err().message.contains("No hosts matched"));
    assert!(select(&graph, "all:!").unwrap_err().message.contains("a name must follow"));
    assert!(select(&graph, "~(").unwrap_err().message.contains("Invalid host list pattern"));
}

#[test]
fn a_listed_localhost_answers_to_every_spelling() {
    assert_eq!(select(&read("127.0.0.1").unwrap(), "localhost").unwrap(), ["127.0.0.1"]);
}

#[test]
fn ini_values_are_python_literals() {
    for (written, expected) in [
        ("7", "7"),
        ("\"7\"", "7"),
        ("\"'7'\"", "'7'"),
        ("07", "'07'"),
        ("1_0.5e1", "105.0"),
        ("10.0.0.1", "'10.0.0.1'"),
        ("True", "True"),
        ("true", "'true'"),
        ("1,-0x10", "[1, -16]"),
        ("\"{'a': (None,)}\"", "{'a': [None]}"),
        ("a#b", "'a'"),
        (r#""\$a\"""#, r#"'\\$a"'"#),
    ] {
        let graph = read(&format!("h v={written}")).unwrap();
        let value = &graph.hosts[0].variables.get("v").unwrap().value;
        assert_eq!(crate::value::Repr(value).to_string(), expected, "{written}");
    }
}

#[test]
fn ini_errors_name_the_line_and_the_cause() {
    for (text, expected) in [
        (
            "[web]\n[wbe:vars]",
            "2: section [wbe:vars] not valid for undefined group: wbe (did you mean 'web'?)",
        ),
        ("[a:children]\nb", "2: section [a:children] includes undefined group: b"),
        (
            "[a:children]\nb\n[b:children]\na",
            "4: adding group 'a' as child to 'b' creates a recursive",
        ),
        ("[a:var]", "1: section [a:var] has unknown type: var (did you mean 'vars'?)"),
        ("[a b]", "1: invalid section entry"),
        ("h password=two words", "1: expected name=value as word 3"),
        ("h a='b", "1: a ' on this line is never closed"),
        ("h[01:9]", "1: invalid host range in 'h[01:9]': with leading zeros"),
        (
            "h[0:99999999999]",
            "1: invalid host range in 'h[0:99999999999]': it stands for more than",
        ),
        ("h[0:999][0:999]", "1: invalid host range in 'h[0:999][0:999]': it stands for more than"),
    ] {
        let said = read(text).err().unwrap().to_string();
        assert!(said.starts_with(&format!("/hosts:{expected}")), "{said}");
    }
}

#[test]
fn a_range_gives_each_step_once() {
    for mut rng in fuzz::rounds(500) {
        let (first, last, step) = (rng.u32(..90), rng.u32(..120), rng.usize(1..9));
        let width = if rng.bool() { 3 } else { 0 };
        let (names, port) =
            address::expand(&format!("n[{first:0width$}:{last:0width$}:{step}].x:22")).unwrap();
        let expected: Vec<_> =
            (first..=last).step_by(step).map(|n| format!("n{n:0width$}.x")).collect();
        assert_eq!((names, port), (expected, Some(22)));
    }
}

#[test]
fn patterns_obey_set_algebra_in_any_order() {
    for mut rng in fuzz::rounds(300) {
        let sets =
            [0; 4].map(|_| (0..8).map(|_| format!("h{}", rng.u8(..12))).collect::<BTreeSet<_>>());
        let section = |(n, set): (usize, &BTreeSet<String>)| {
            format!("[g{n}]\n{}\n", Vec::from_iter(set.clone()).join("\n"))
        };
        let graph = read(&sets.iter().enumerate().map(section).collect::<String>()).unwrap();
        let mut terms = ["g0", "g1", "&g2", "!g3"];
        rng.shuffle(&mut terms);
        let mut chosen = select(&graph, &terms.join([":", ",", " , "][rng.usize(..3)])).unwrap();
        chosen.sort();
        assert_eq!(chosen, Vec::from_iter(&(&(&sets[0] | &sets[1]) & &sets[2]) - &sets[3]));
    }
}

#[test]
fn a_mutated_inventory_is_whole_or_refused_with_its_line() {
    for mut rng in fuzz::rounds(2000) {
        let text = fuzz::mutant(&mut rng, &[SITE]);
        match read(&text) {
            Ok(graph) => assert_eq!(graph.members(ALL).len(), graph.hosts.len(), "{text:?}"),
            Err(error) => assert!(error.position.is_some_and(|it| it.line > 0), "{text:?}"),
        }
    }
}

#[test]
fn a_mutated_pattern_chooses_only_known_hosts() {
    let graph = read(SITE).unwrap();
    let samples =
        ["web[1:2]:&prod:!db[-1]", "~web0[12].*,db-[a-b]", "[2001:db8::1]:22", "*.test web[0:]"];
    for mut rng in fuzz::rounds(2000) {
        let terms = pattern::split(&fuzz::mutant(&mut rng, &samples));
        let hosts = pattern::select(&graph, &terms, Mismatch::Ignore).unwrap_or_default();
        assert!(hosts.iter().all(|host| graph.resolve(host).is_some()), "{terms:?}");
    }
}
