use std::path::Path;

use super::*;
use crate::diagnostic::Result;
use crate::sys::fuzz;
use crate::value::{Repr, Value};

fn read(text: &str) -> Result<Value> {
    parse_with(text, Path::new("f.yml"), DuplicateKeys::Error).map(|node| node.to_value())
}

fn shown(text: &str) -> String {
    Repr(&read(text).unwrap()).to_string()
}

fn refusal(text: &str) -> String {
    read(text).unwrap_err().to_string()
}

#[test]
fn scalars_have_the_types_of_yaml_1_1() {
    for (text, expected) in [
        ("[yes, 'yes', No, y, ~, null, '']", "[True, 'yes', False, 'y', None, None, '']"),
        (
            "[0644, '0644', 08, 0x1F, 0b11, 1_000, -0, 1:30, 1:60]",
            "[420, '0644', '08', 31, 3, 1000, 0, 90, '1:60']",
        ),
        (
            "[1.10, 1., .5, -.5, 1e3, 1.0e+3, 1:30.5, 1.2.3]",
            "[1.1, 1.0, 0.5, '-.5', '1e3', 1000.0, 90.5, '1.2.3']",
        ),
        ("[!!str 1, !!int '1', !!float 1, !!binary aGk=]", "['1', 1, 1.0, 'hi']"),
        ("a: |\n  no final newline", "{'a': 'no final newline'}"),
        ("# nothing", "None"),
    ] {
        assert_eq!(shown(text), expected, "{text}");
    }
}

#[test]
fn a_json_document_is_read_as_json() {
    assert_eq!(shown("{\n\t\"n\": 1e3, \"s\": \"\\ud83d\\ude00\"}"), "{'n': 1000.0, 's': '😀'}");
    let wrapped =
        read(r#"[{"__ansible_unsafe": "{{ a }}"}, {"__ansible_vault": "x"}, "{{ a }}"]"#).unwrap();
    assert!(matches!(
        wrapped.as_list().unwrap(),
        [Value::Str(_), Value::Vault(_), Value::Template(_)]
    ));
}

#[test]
fn own_keys_beat_merged_ones_and_the_first_merged_beats_the_next() {
    let text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b], '<<': 4}";
    assert!(shown(text).ends_with("{'y': 1, 'z': 2, 'x': 3, '<<': 4}]"));
}

#[test]
fn the_last_duplicate_wins_unless_duplicates_are_errors() {
    assert_eq!(parse_data("a: 1\nb: 2\na: 3").unwrap()[0].to_string(), "{'a': 3, 'b': 2}");
    assert_eq!(refusal("a: 1\na: 3"), "f.yml:2:1: found a duplicate dict key (a)");
}

#[test]
fn only_the_users_own_safe_text_is_a_template() {
    let value = read("- &t '{{ a }}'\n- !unsafe [*t]").unwrap();
    let [Value::Template(own), Value::List(marked)] = value.as_list().unwrap() else { panic!() };
    assert_eq!(own.position.to_string(), "f.yml:1:3");
    for value in [&marked[0], &parse_data("'{{ a }}'").unwrap()[0]] {
        assert!(matches!(value, Value::Str(text) if !text.is_trusted()));
    }
    assert!(parse_data("!vault x").is_err());
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, place, cause) in [
        ("a:\n\tb: 1", "2:1", "not tabs"),
        ("a: {{ b }}", "1:5", "quote a value that starts with a template"),
        ("a: b: c", "1:5", "quote a value that holds ': '"),
        ("a: 1\n---\nb: 2", "3:1", "second YAML document"),
        ("a: !valut x", "1:4", "did you mean '!vault'"),
        ("a: &a [*a]", "1:8", "no anchor that ends before it"),
        ("a: 1\nb: \u{1}", "2:4", "control characters"),
        ("<<: 1", "1:5", "merges a mapping"),
    ] {
        let said = refusal(text);
        assert!(said.starts_with(&format!("f.yml:{place}: ")) && said.contains(cause), "{said}");
    }
}

#[test]
fn nesting_and_aliases_have_limits() {
    assert!(refusal(&"[".repeat(100_000)).contains("nested more than 200 deep"));
    let chain = |count, links: &str| {
        let level =
            |n: usize| format!("- &a{n} [{}]\n", links.replace('*', &format!("*a{}", n - 1)));
        format!("- &a0 x\n{}", (1..count).map(level).collect::<String>())
    };
    assert!(refusal(&chain(300, "*")).contains("nested more than 200 deep"));
    assert!(refusal(&chain(30, "*, *, *, *")).contains("aliases expand to more than"));
    assert!(read(&chain(8, "*, *, *, *")).is_ok());
}

#[test]
fn a_mutated_document_is_read_or_refused_with_its_line() {
    let samples = [
        "- hosts: all\n  vars: &v {a: 0644, b: [1.5, 1:30]}\n  x:\n    <<: *v\n    t: |\n      text\n",
        "a: !unsafe '{{ b }}'\nc: !!int \"0x1F\"\nd: 2024-01-05T10:20:30.5-05:00\n? e\n: >-\n  f\n",
    ];
    for mut rng in fuzz::rounds(2000) {
        let text = fuzz::mutant(&mut rng, &samples);
        if let Err(error) = read(&text) {
            assert!(error.position.is_some_and(|position| position.line > 0), "{text:?}");
        }
    }
}
