use serde::Deserialize;
use serde_json::json;

use super::*;
use crate::NodePath;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Yes,
    Never,
}

#[derive(Debug, Deserialize)]
struct Shared {
    #[serde(default, alias = "noisy")]
    loud: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    #[serde(alias = "dest")]
    path: NodePath,
    port: Option<u16>,
    label: Option<String>,
    #[serde(default)]
    names: Vec<String>,
    headers: Option<Map>,
    answer: Option<Answer>,
    #[serde(rename = "*shared")]
    shared: Shared,
}

fn sample(args: serde_json::Value) -> Result<Sample> {
    let environment = [("HOME".into(), "/home/a".into()), ("APP".into(), "web".into())];
    parameters_within("sample", &serde_json::from_value(args).unwrap(), &environment)
}

#[test]
fn arguments_take_ansibles_spellings() {
    let read = sample(json!({
        "dest": "~/${APP}/$APP/$MUSTER_UNSET", "port": "80", "label": true, "names": "a, b",
        "headers": "a=1, b='x y'", "answer": true, "noisy": "on",
    }))
    .unwrap();
    assert_eq!(read.path.as_str(), "/home/a/web/web/$MUSTER_UNSET");
    assert_eq!((read.port, read.label.as_deref()), (Some(80), Some("True")));
    assert_eq!(read.names, ["a", " b"]);
    assert_eq!(read.headers, Some(Map::new().with("a", "1").with("b", "x y")));
    assert_eq!((read.answer, read.shared.loud), (Some(Answer::Yes), true));
}

#[test]
fn null_is_absent_and_an_alias_wins() {
    for args in [json!({"path": "a", "dest": "b"}), json!({"dest": "b", "path": "a"})] {
        assert_eq!(sample(args).unwrap().path.as_str(), "b");
    }
    assert!(sample(json!({"path": "a", "noisy": true, "loud": false})).unwrap().shared.loud);
    assert!(sample(json!({"path": "a", "names": null, "loud": null})).unwrap().names.is_empty());
}

#[test]
fn bad_arguments_are_named() {
    for (args, expected) in [
        (json!({}), "missing required arguments: path"),
        (json!({"path": "a", "answer": 3}), "value of answer must be one of: yes, never, got: 3"),
        (json!({"path": "a", "port": 70000}), "value of port is out of range: 70000"),
        (json!({"path": "a", "port": "1.5"}), "argument 'port' is of type <class 'str'> and"),
        (json!({"path": "a", "lod": null}), "Did you mean 'loud'?"),
        (json!({"zz": 1, "aa": 1}), "Unsupported parameters for (sample) module: aa, zz. "),
    ] {
        let message = sample(args).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_signature_lists_aliases_and_groups() {
    let names = Signature::of::<Sample>().names().unwrap().join(" ");
    assert_eq!(names, "answer dest headers label loud names noisy path port");
    assert_eq!(Signature::of::<Shared>().names(), None);
}

#[test]
fn a_signature_reaches_groups_within_groups() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Outer {
        #[serde(rename = "*sample")]
        _sample: Sample,
        #[serde(rename = "own")]
        _own: String,
    }
    let names = Signature::of::<Outer>().names().unwrap().join(" ");
    assert_eq!(names, "answer dest headers label loud names noisy own path port");
}
