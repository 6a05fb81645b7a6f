use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::*;
use crate::value::{JsonStyle, Position};
use crate::vault::{Secret, Secrets};
use crate::yaml;

#[derive(Clone, Default)]
struct Variables {
    values: Map,
    hosts: HashMap<String, Variables>,
}

impl Variables {
    fn of(source: &str) -> Self {
        let values = yaml::parse(source, Path::new("vars.yml")).unwrap().to_value();
        Self { values: values.as_map().cloned().unwrap_or_default(), ..Self::default() }
    }

    fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name, value);
        self
    }
}

impl Scope for Variables {
    fn get(&self, name: &str) -> Option<Binding> {
        match name {
            "hostvars" => Some(Binding::Scopes(Arc::new(self.clone()))),
            _ => self.values.get(name).cloned().map(Binding::Value),
        }
    }

    fn names(&self) -> Vec<Text> {
        self.values.named().map(|(name, _)| Text::trusted(name)).collect()
    }
}

impl Scopes for Variables {
    fn get(&self, key: &str) -> Option<Arc<dyn Scope>> {
        Some(Arc::new(Self { hosts: self.hosts.clone(), ..self.hosts.get(key)?.clone() }))
    }

    fn keys(&self) -> Vec<Text> {
        self.hosts.keys().map(|name| Text::trusted(name.as_str())).collect()
    }
}

const DIALECTS: [Dialect; 2] = [Dialect::V218, Dialect::V219];

fn templar(dialect: Dialect) -> Arc<Templar> {
    Templar::new(dialect, Arc::default(), Arc::default())
}

fn renderer(dialect: Dialect, variables: &Variables) -> Renderer {
    templar(dialect).renderer(Arc::new(variables.clone()))
}

fn authored(source: &str) -> Value {
    Value::authored(source, &Position::of_file("play.yml").at(3, 7))
}

fn corpus() -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).join("tests/expressions")
}

fn corpus_lines(file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(corpus().join(file)).unwrap();
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with("# "))
        .map(str::to_owned)
        .collect()
}

fn corpus_variables() -> Variables {
    let files = corpus().join("files");
    Variables::of(&std::fs::read_to_string(corpus().join("variables.yml")).unwrap())
        .with("playbook_dir", files)
}

/// In the form that `tests/expressions/record` writes.
fn answer(renderer: &Renderer, line: &str) -> Value {
    let source = line.replace('␤', "\n");
    let result = match source.strip_prefix("when: ") {
        Some(condition) => renderer.condition(&authored(condition)).map(Value::Bool),
        None if source.contains("{{") || source.contains("{%") => {
            renderer.render(&authored(&source))
        }
        None => renderer.render(&authored(&format!("{{{{ {source} }}}}"))),
    };
    match result {
        Ok(value) => Map::new().with("value", value).into(),
        Err(error) => if error.undefined { "undefined" } else { "error" }.into(),
    }
}

/// For one of the names that `tests/expressions/record` gives answers under.
fn corpus_renderer(column: &str) -> Renderer {
    let password = std::fs::read(corpus().join("vault-password")).unwrap();
    let secrets = Secrets::new(vec![Secret::new("default", password.trim_ascii())], false);
    let dialect = Dialect::named(column).unwrap_or_default();
    let mut templar = Templar::new(dialect, Arc::default(), Arc::new(Loader::new(secrets)));
    Arc::get_mut(&mut templar).unwrap().is_native = column == "native";
    templar.renderer(Arc::new(corpus_variables()))
}

/// `2.19+` stands for that dialect and the later ones.
fn is_among(column: &str, columns: &str) -> bool {
    let is_later = |first: &str| column != "native" && column >= first;
    columns.split(' ').any(|name| name == column || name.strip_suffix('+').is_some_and(is_later))
}

#[test]
fn answers_as_ansible_does() {
    let rows: Vec<Value> =
        corpus_lines("answers.jsonl").iter().map(|row| Value::from_json(row).unwrap()).collect();
    let files = ["filters.txt", "generated.txt", "language.txt", "network.txt", "values.txt"];
    let asked = files.map(corpus_lines).concat();
    assert_eq!(rows.len(), asked.len(), "run tests/expressions/record");
    let differences = corpus_lines("differences");
    let mut wrong = Vec::new();
    for column in ["native", "2.18", "2.19", "2.20", "2.21", "2.22"] {
        let renderer = corpus_renderer(column);
        for (row, line) in rows.iter().zip(&asked) {
            let [recorded, answers] = row.as_list().unwrap() else { panic!("{row}") };
            assert_eq!(recorded.as_str(), Some(line.as_str()), "run tests/expressions/record");
            let mut answers = answers.as_map().unwrap().named();
            let (_, expected) = answers.find(|(columns, _)| columns.contains(column)).unwrap();
            let [expected, got] =
                [expected, &answer(&renderer, line)].map(|it| it.to_json(&JsonStyle::default()));
            let is_known = (differences.iter().filter_map(|row| row.split_once(": ")))
                .any(|(columns, listed)| listed == line && is_among(column, columns));
            if (expected != got) != is_known {
                wrong.push(format!("{column}: {line}\n  ansible {expected}\n  muster  {got}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn damaged_templates_never_panic() {
    let lines = ["filters.txt", "language.txt", "values.txt"].map(corpus_lines).concat();
    let harmless = |line: &&String| {
        !["lookup(", "q(", "query(", "password", "vault"].iter().any(|it| line.contains(it))
    };
    let lines: Vec<&String> = lines.iter().filter(harmless).collect();
    let pieces: Vec<&str> =
        "{{ }} {% %} {# #} ' \" \\ ( ) [ ] { } , : + - | . 0 -1 é \n raw endraw none '' if for"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(7);
    let renderers = DIALECTS.map(|dialect| renderer(dialect, &corpus_variables()));
    let mut rendered = 0;
    for round in 0..crate::sys::fuzz::rounds(6000).count() {
        let mut parts: Vec<&str> = lines[random.usize(..lines.len())]
            .split_inclusive(|it: char| !it.is_alphabetic())
            .collect();
        for _ in 0..random.usize(1..4) {
            let (at, piece) = (random.usize(..parts.len()), pieces[random.usize(..pieces.len())]);
            if random.bool() { parts.insert(at, piece) } else { parts[at] = piece }
        }
        rendered += usize::from(answer(&renderers[round % 2], &parts.concat()).as_map().is_some());
    }
    assert!(rendered > 300, "only {rendered} of the damaged templates got as far as a result");
}

#[test]
fn the_rewrite_keeps_any_string_and_any_text() {
    let alphabet: Vec<char> = "{}%#\\'\" \n-+,:é0nx".chars().collect();
    let mut random = fastrand::Rng::with_seed(3);
    let renderer = renderer(Dialect::V219, &Variables::default());
    for _ in 0..2000 {
        let text: String =
            (0..random.usize(..10)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let quoted = crate::value::Repr(&text.as_str().into()).to_string();
        for source in [
            format!("{{% set a = {quoted} %}}<{{{{ a }}}}>"),
            format!("<{{% raw %}}{text}{{% endraw %}}>"),
        ] {
            assert_eq!(
                renderer.render(&authored(&source)).unwrap(),
                format!("<{text}>").into(),
                "{source}"
            );
        }
    }
}

#[test]
fn depth_and_size_are_refused_without_overflow() {
    let chain: String =
        (0..5000).map(|index| format!("v{index}: '{{{{ v{} }}}}'\n", index + 1)).collect();
    let mut variables = Variables::of(&chain).with("v5000", 1);
    variables.hosts.insert("a".into(), Variables::of("x: '{{ hostvars.a.x }}'"));
    let sources = [
        "{{ v0 }}".to_owned(),
        "{{ hostvars.a.x }}".to_owned(),
        format!("{{{{ {}1{} }}}}", "(".repeat(5000), ")".repeat(5000)),
        format!("{{{{ {}1 }}}}", "not ".repeat(20_000)),
        format!("{{{{ 1{} }}}}", " + 1".repeat(20_000)),
        format!("{{{{ 1{} }}}}", " if 0 else 1".repeat(5000)),
        "{% if 1 %}".repeat(5000),
        "{% set a = [] %}{% set _ = a.append(a) %}{{ a }}".to_owned(),
        "{% set s = namespace(a=[]) %}{% for i in range(50000) %}{% set s.a = [s.a] %}{% endfor %}{{ s.a }}".to_owned(),
        "{{ 'a' * 10 ** 12 }}".to_owned(),
        "{{ range(10 ** 12) }}".to_owned(),
        "{{ 2 ** 200000 }}".to_owned(),
        format!("{{{{ 1 | json_query('{}') }}}}", "(".repeat(10_000)),
    ];
    let check = move || {
        for (dialect, source) in
            DIALECTS.into_iter().flat_map(|it| sources.iter().map(move |source| (it, source)))
        {
            let error = renderer(dialect, &variables).render(&authored(source)).unwrap_err();
            assert!(!error.undefined, "{}", error.diagnostic);
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn text_from_a_node_is_never_evaluated() {
    let mut variables =
        Variables::of("via: '{{ node }}'\nboxed: {a: ['{{ node }}']}\nown: 7 * 7 == 49")
            .with("node", "7 * 7 == 49")
            .with("markers", "{{ 7 * 7 }}")
            .with("keyed", Map::new().with("7 * 7 == 49", 1));
    variables.hosts.insert("a".into(), variables.clone());
    for dialect in DIALECTS {
        let renderer = renderer(dialect, &variables);
        assert!(renderer.condition(&authored("{{ own | trim }}")).unwrap());
        for route in [
            "node",
            "via",
            "node | trim",
            "boxed.a[0] ~ ''",
            "keyed | first | trim",
            "hostvars.a.via | trim",
            "vars.node | trim",
            "lookup('vars', 'node')",
            "([node] | to_json | from_json)[0]",
            "(boxed | to_yaml | from_yaml).a[0]",
        ] {
            let error = renderer.condition(&authored(&format!("{{{{ {route} }}}}"))).unwrap_err();
            assert!(error.diagnostic.message.contains("unsafe"), "{route}: {}", error.diagnostic);
        }
        for route in [
            "markers",
            "lookup('list', markers)",
            "[markers] | first",
            "markers | from_yaml | d(markers) if 0 else markers",
        ] {
            assert_eq!(
                renderer.render(&authored(&format!("{{{{ {route} }}}}"))).unwrap(),
                "{{ 7 * 7 }}".into()
            );
        }
        let items = renderer.loop_items("items", &authored("{{ boxed.a }}")).unwrap();
        assert!(renderer.expression(items[0].as_text().unwrap()).is_err());
    }
}

#[test]
fn only_braces_that_the_user_wrote_are_rendered_again() {
    let mut variables = Variables::of("via: '{{ node }}'\nboxed: {a: ['{{ node }}']}")
        .with("node", "{{ 7 * 7 }}")
        .with("inside", "7 * 7")
        .with("keyed", Map::new().with("{{ 7 * 7 }}", 1));
    variables.hosts.insert("a".into(), variables.clone());
    let renderer = renderer(Dialect::V218, &variables);
    let twice = |route: &str| {
        let once = renderer.render(&authored(&format!("{{{{ {route} }}}}"))).unwrap();
        renderer.render(&renderer.reread(&once, &Position::of_file("play.yml"))).unwrap()
    };
    assert_eq!(twice("'{{ 7 * 7 }}'"), "49".into());
    for route in [
        "node",
        "via",
        "'{{ ' ~ inside ~ ' }}'",
        "boxed.a | join",
        "keyed | first",
        "keyed.keys() | join",
        "(keyed.keys() - []) | first",
        "hostvars.a.via | trim",
        "vars.node | trim",
        "node.encode().decode()",
        "node | safe",
        "(node, 1) | first",
        "lookup('list', node | trim)",
        "node | b64encode | b64decode",
    ] {
        assert_eq!(twice(route), "{{ 7 * 7 }}".into(), "{route}");
    }
}

#[test]
fn errors_name_the_place_the_chain_and_a_likely_name() {
    let variables =
        Variables::of("outer: '{{ inner }}'\ninner: '{{ kube_verison }}'\nkube_version: 1");
    for dialect in DIALECTS {
        let failure = |source| {
            renderer(dialect, &variables)
                .render(&authored(source))
                .unwrap_err()
                .diagnostic
                .to_string()
        };
        assert_eq!(
            failure("{{ outer }}"),
            "vars.yml:2:8: 'kube_verison' is undefined, in the value of outer -> inner (did you mean 'kube_version'?)"
        );
        assert_eq!(
            failure("{{ 1 | to_jsno }}"),
            "play.yml:3:7: No filter named 'to_jsno' (did you mean 'to_json'?)"
        );
        assert!(failure("{{ 1 is definde }}").ends_with("(did you mean 'defined'?)"));
        assert!(failure("{{ lookup('fiel') }}").ends_with("(did you mean 'file'?)"));
    }
}

#[test]
fn a_file_gives_the_line_of_its_fault_and_its_own_line_ends() {
    let folder = tempfile::tempdir().unwrap();
    let render = |source: &str, newline: Option<&str>| {
        let path = folder.path().join("a.j2");
        std::fs::write(&path, source).unwrap();
        let options =
            FileOptions { newline_sequence: newline.map(str::to_owned), ..FileOptions::default() };
        renderer(Dialect::V218, &Variables::default()).render_file(&path, &options)
    };
    let line = |source| render(source, None).unwrap_err().diagnostic.position.unwrap().line;
    assert_eq!(line("a\n{% if 1 %}\n{{ nope }}\n{% endif %}\n"), 3);
    assert_eq!(line("#jinja2: trim_blocks: False\na\n{% if 0 %}\n{% elif nope %}{% endif %}"), 4);
    assert_eq!(line("{% set a = 'x\\n\ny' %}\n{{ ) }}"), 3);
    assert_eq!(render("a\r\n{% if 1 %}\r\nb\r\n{% endif %}\r\n", None).unwrap(), "a\nb\n");
    assert_eq!(render("a\n{{ [1] }}\n", Some("\\r\\n")).unwrap(), "a\r\n[1]\r\n");
}

#[test]
fn a_rendered_table_is_shared_only_while_its_inputs_are_the_same() {
    let base = Variables::of(
        "table: ['{{ a }}', '{{ b }}', '{{ c | d(0) }}', 'x{{ a }}']\nb: '{{ deep }}'\na: 1\ndeep: one\n\
         dice: ['{{ a }}', '{{ a }}', '{{ a }}', '{{ 9999999999 | random }}']",
    );
    let templar = templar(Dialect::V218);
    let read = |variables: &Variables, name| {
        templar.renderer(Arc::new(variables.clone())).variable(name).unwrap().unwrap()
    };
    let first = read(&base, "table");
    assert_eq!(read(&base.clone().with("unrelated", 1), "table").address(), first.address());
    for (name, value, expected) in [
        ("a", Value::Int(2), "[2, 'one', '0', 'x2']"),
        ("a", Value::Bool(true), "[True, 'one', '0', 'xTrue']"),
        ("deep", "two".into(), "[1, 'two', '0', 'x1']"),
        ("c", Value::Int(3), "[1, 'one', '3', 'x1']"),
    ] {
        assert_eq!(read(&base.clone().with(name, value), "table").to_string(), expected);
    }
    let from_node = read(&base.clone().with("deep", "one"), "table");
    assert!(from_node.contents().untrusted && !first.as_list().unwrap()[1].contents().untrusted);
    assert_ne!(read(&base, "dice"), read(&base, "dice"));
}

#[test]
fn a_large_variable_is_passed_on_without_a_copy() {
    let variables = Variables::of("groups: {all: [a, b]}");
    let all = variables.values.get("groups").unwrap().get("all").unwrap();
    for dialect in DIALECTS {
        let rendered = renderer(dialect, &variables)
            .render(&authored("{{ groups.all | default([]) }}"))
            .unwrap();
        assert_eq!(rendered.address(), all.address());
    }
}

#[test]
fn floats_too_large_for_an_integer_stay_distinct_in_sets() {
    for dialect in DIALECTS {
        let renderer = renderer(dialect, &Variables::default());
        for claim in
            ["[1e300, 1e301, 1e300] | unique | length == 2", "[1e300] is not subset([1e301])"]
        {
            assert!(renderer.condition(&authored(claim)).unwrap(), "{claim}");
        }
    }
}

#[test]
fn a_password_is_made_once_and_kept_private() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let renderer =
        renderer(Dialect::V218, &Variables::default().with("playbook_dir", folder.path()));
    let ask = || {
        renderer
            .render(&authored("{{ lookup('password', 'keys/db length=30 chars=ascii_letters') }}"))
            .unwrap()
    };
    let answers =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap()));
    let file = folder.path().join("keys/db");
    let stored = std::fs::read_to_string(&file).unwrap();
    assert_eq!(stored.len(), 31);
    assert!(answers.iter().all(|answer| format!("{answer}\n") == stored));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
