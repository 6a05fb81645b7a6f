//! The site's own facts: `*.fact` files and scripts, Facter and Ohai.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::probe::Probe;
use crate::value::ini::{Ini, Options};
use crate::value::{Map, Value};

pub fn facts(probe: &Probe) -> Map {
    let mut facts = Map::new();
    let folder = std::path::absolute(&probe.fact_path).unwrap_or_default();
    for name in probe.tree.names(&folder.to_string_lossy()) {
        if name.ends_with(".fact") && !name.starts_with('.') {
            let fact = load(probe, &folder.join(&name)).unwrap_or_else(|problem| {
                probe.warn(&problem);
                problem.into()
            });
            facts.insert(name.replace(".fact", ""), fact);
        }
    }
    Map::new().with("local", facts)
}

fn load(probe: &Probe, path: &Path) -> Result<Value, String> {
    let shown = path.display();
    let metadata =
        path.metadata().map_err(|error| format!("Could not stat fact ({shown}): {error}"))?;
    let text = if metadata.permissions().mode() & 0o100 == 0 {
        probe.tree.text_or_empty(&path.to_string_lossy())
    } else {
        let output = probe.node.command(path).output();
        let output =
            output.map_err(|error| format!("Could not execute fact script ({shown}): {error}"))?;
        if !output.status.success() {
            let (code, errors) =
                (output.status.code().unwrap_or(-1), String::from_utf8_lossy(&output.stderr));
            return Err(format!(
                "Failure executing fact script ({shown}), rc: {code}, err: {errors}"
            ));
        }
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    serde_json::from_str(&text).ok().or_else(|| parse_ini(&text).map(Value::from)).ok_or_else(
        || format!("error loading facts as JSON or ini - please check content: {shown}"),
    )
}

/// As in Python, the sections inherit from `DEFAULT`, and values may hold `%(key)s` references.
fn parse_ini(text: &str) -> Option<Map> {
    let ini = Ini::parse(text, Options::default()).ok()?;
    let sections = ini.section_names().map(|name| {
        let values = ini
            .section(name)?
            .into_iter()
            .map(|(key, entry)| Some((key, ini.expand(name, entry.value.as_ref()?).ok()?)));
        Some((name, values.collect::<Option<Map>>()?))
    });
    sections.collect()
}

pub fn facter(probe: &Probe) -> Map {
    let program = probe.node.find_program("facter");
    let program = program.or_else(|| probe.node.find_program("/opt/puppetlabs/bin/facter"));
    let facts = program.and_then(|program| {
        let facts = json_from(probe, &program, &["--puppet", "--json"]);
        or_warning(probe, &program, facts.or_else(|_| json_from(probe, &program, &["--json"])))
    });
    facts.unwrap_or_default()
}

pub fn ohai(probe: &Probe) -> Map {
    let program = probe.node.find_program("ohai");
    let facts = program.and_then(|it| or_warning(probe, &it, json_from(probe, &it, &[])));
    facts.unwrap_or_default()
}

fn json_from(probe: &Probe, program: &Path, arguments: &[&str]) -> Result<Map, String> {
    let output = probe.node.command(program).args(arguments).output();
    let output = output.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(format!(
            "{} {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    serde_json::from_slice(&output.stdout).map_err(|error| error.to_string())
}

fn or_warning(probe: &Probe, program: &Path, facts: Result<Map, String>) -> Option<Map> {
    facts
        .map_err(|cause| probe.warn(format!("{} printed no facts: {cause}", program.display())))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    #[test]
    fn ini_facts_read_as_in_python() {
        let text =
            "[DEFAULT]\nbase=/srv\n; note\n[App]\nHome : %(base)s/app\nload = 5%%\nlist = a\n  b\n";
        assert_eq!(
            json(parse_ini(text)),
            serde_json::json!({"App": {"base": "/srv", "home": "/srv/app", "load": "5%", "list": "a\nb"}})
        );
        for broken in
            ["key=1", "[a]\nword", "[a]\n[a]", "[a]\nk=1\nk=2", "[a]\nk=%(k)s", "[a]\nk=5%"]
        {
            assert!(parse_ini(broken).is_none(), "{broken}");
        }
    }
}
