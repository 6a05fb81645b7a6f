//! The node's half of the bridge: runs a module that the controller sends, and reads its answer.

mod warm;

use std::convert::Infallible;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use self::warm::Warm;
use super::{Failure, Module, Node, Output, Plan, Program, Report, Result, work_folder};
use crate::sys::shell_quote;
use crate::value::bytes;
use crate::value::{JsonStyle, Map, Value};

/// Its name in a job. No task can use it.
pub const FOREIGN: &str = "_foreign";
/// What a script writes where it wants its arguments pasted.
pub const INLINE_ARGUMENTS: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// Run a module that is not native, whose content is the job's first offer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Foreign {
    /// The module's name, for messages.
    name: String,
    /// How it takes its arguments.
    style: Style,
    /// Command lines, of which the first that the node has runs it; none for a binary.
    interpreters: Vec<Vec<String>>,
    /// The task's arguments.
    arguments: Map,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum Style {
    Python,
    JsonFile,
    JsonInline,
    KeyValueFile,
}

impl Module for Foreign {
    const ISOLATED: bool = true;

    type Step = Infallible;

    fn plan(&self, _node: &Node) -> Result<Plan<Infallible>> {
        Ok(Plan::unchanged(Report::new()))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }

    /// The module runs in check mode too: it is told of the mode, and answers for itself.
    fn finish(&self, node: &Node, report: &mut Report) -> Result<()> {
        let failure =
            |error| Failure::because(format!("cannot run the module '{}'", self.name), error);
        let folder = work_folder(node).map_err(failure)?;
        let file =
            folder.path().join(if self.style == Style::Python { "module.zip" } else { "module" });
        let arguments = self.arguments.clone().with("_ansible_tmpdir", folder.path());
        let fetch = || {
            if !file.exists() {
                node.channel().receive(0, &mut fs::File::create(&file)?)?;
                fs::set_permissions(&file, fs::Permissions::from_mode(0o700))?;
            }
            Ok(())
        };
        let warm = match self.style {
            Style::Python => Warm::for_job(node, self.interpreter(node)?, folder.path()),
            _ => None,
        };
        let output = warm.map(|warm| warm.run(&bytes::from_text(&for_python(&arguments)), &fetch));
        let output = match output.transpose().map_err(failure)?.flatten() {
            Some(output) => output,
            None => {
                let program = Program::new(node, self.command(node, &file)?);
                let program = fetch().and_then(|()| self.hand_over(program, arguments, &file));
                program.and_then(Program::bounded_output).map_err(failure)?
            }
        };
        let mut answer = self.answer(&output)?;
        if conceal(&mut answer, &self.arguments) {
            report.set("_ansible_no_log", true);
        }
        for (field, value) in answer.named() {
            match field {
                "warnings" | "deprecations" => {
                    report.set(field, messages(value, field == "warnings"))
                }
                "exception" if value.as_str().is_none() => {}
                _ if field.starts_with("_ansible_") => {}
                _ => report.set(field, value),
            }
        }
        Ok(())
    }
}

impl Foreign {
    fn command(&self, node: &Node, file: &Path) -> Result<Command> {
        if self.interpreters.is_empty() {
            return Ok(node.command(file));
        }
        let mut command = self.interpreter(node)?;
        command.arg(file);
        Ok(command)
    }

    fn interpreter(&self, node: &Node) -> Result<Command> {
        let mut lines = self.interpreters.iter().filter_map(|line| line.split_first());
        let found = lines
            .clone()
            .find_map(|(name, rest)| Some((node.find_program(&node.expand(name))?, rest)));
        let Some((program, arguments)) = found else {
            // Of a list of Pythons, the plain name says most.
            let wanted = lines.clone().find(|(name, _)| *name == "python3").or(lines.next_back());
            let wanted = wanted.map_or("an interpreter", |(name, _)| name);
            let remedy =
                if wanted.contains("python") { ", or set ansible_python_interpreter" } else { "" };
            let name = &self.name;
            let message = format!(
                "the module '{name}' needs {wanted} on this host; install it there{remedy}"
            );
            return Err(Failure::new(message).with("rc", 127));
        };
        let mut command = node.command(program);
        command.args(arguments);
        Ok(command)
    }

    /// Gives the module its arguments by any way but the command line.
    fn hand_over<'a>(
        &self,
        program: Program<'a>,
        arguments: Map,
        file: &Path,
    ) -> io::Result<Program<'a>> {
        let in_file = |program: Program<'a>, text: String| {
            let path = file.with_file_name("args");
            fs::write(&path, bytes::from_text(&text)).map(|()| program.arg(path))
        };
        match self.style {
            Style::Python => Ok(program.input(for_python(&arguments))),
            Style::JsonFile => in_file(program, json(arguments)),
            Style::KeyValueFile => {
                let word = |(name, value): (Value, Value)| {
                    format!("{name}={} ", shell_quote(&value.to_string()))
                };
                in_file(program, arguments.into_iter().map(word).collect())
            }
            Style::JsonInline => {
                let source =
                    bytes::to_text(fs::read(file)?).replace(INLINE_ARGUMENTS, &json(arguments));
                fs::write(file, bytes::from_text(&source)).map(|()| program)
            }
        }
    }

    /// The first JSON object that starts a line. Modules and their libraries print other things too.
    fn answer(&self, output: &Output) -> Result<Map> {
        let stdout = bytes::from_json_escapes(&output.stdout);
        let mut rest = stdout.trim_start();
        while !rest.is_empty() {
            let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<Map>();
            if let Some(Ok(mut answer)) = objects.next().filter(|_| rest.starts_with('{')) {
                let junk = rest[objects.byte_offset()..].trim();
                if !junk.is_empty() {
                    let mut warnings =
                        answer.get("warnings").map_or(Vec::new(), |it| it.one_or_many().to_vec());
                    warnings.push(
                        format!("Module invocation had junk after the JSON data: {junk}").into(),
                    );
                    answer.insert("warnings", warnings);
                }
                return Ok(answer);
            }
            rest = rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        let cause = output.complaint().lines().last().unwrap_or("it printed nothing");
        Err(Failure::new(format!("MODULE FAILURE: '{}' gave no result: {cause}", self.name))
            .with("rc", output.rc)
            .with("module_stdout", &output.stdout)
            .with("module_stderr", &output.stderr))
    }
}

fn json(map: Map) -> String {
    Value::from(map).to_json(&JsonStyle::default())
}

fn for_python(arguments: &Map) -> String {
    json(Map::new().with("ANSIBLE_MODULE_ARGS", arguments.clone()))
}

/// From ansible-core 2.22 on, a module lists its secrets instead of taking them out of its answer.
/// Those that it was given are taken out here, as earlier versions do. True if any other is in the
/// answer: later tasks may need its value, so the whole result must be hidden instead.
fn conceal(answer: &mut Map, arguments: &Map) -> bool {
    let Some(listed) = answer.remove("_ansible_new_secrets") else { return false };
    let mut secrets: Vec<_> = listed.one_or_many().iter().map(Value::to_string).collect();
    secrets.retain(|secret| !secret.is_empty());
    // One may be a part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let is_in = |map: &Map, secret: &str| map.iter().any(|(_, value)| mentions(value, secret));
    for secret in secrets.iter().filter(|secret| is_in(arguments, secret)) {
        *answer = answer.iter().map(|(field, value)| (field, masked(value, secret))).collect();
    }
    secrets.iter().any(|secret| is_in(answer, secret))
}

fn mentions(value: &Value, secret: &str) -> bool {
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::List(items) => items.iter().any(|item| mentions(item, secret)),
        Value::Map(map) => {
            map.iter().any(|(key, it)| mentions(key, secret) || mentions(it, secret))
        }
        scalar => scalar.to_string().contains(secret),
    }
}

/// The value as Ansible shows it when a `no_log` parameter has that secret.
pub fn masked(value: &Value, secret: &str) -> Value {
    match value.as_str() {
        Some(text) if text == secret => "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER".into(),
        Some(text) => text.replace(secret, "********").into(),
        None if value.as_int().is_some() && value.to_string().contains(secret) => {
            "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER".into()
        }
        None => value.map_members(|member| masked(member, secret)),
    }
}

/// ansible-core 2.19 wraps each message in a record of where it came from.
fn messages(list: &Value, as_text: bool) -> Value {
    let plain = |item: &Value| match item.get("event").and_then(|event| event.get("msg")) {
        Some(text) if as_text => text.clone(),
        Some(text) => Map::new().with("msg", text).into(),
        None => item.clone(),
    };
    list.as_list().unwrap_or(std::slice::from_ref(list)).iter().map(plain).collect()
}
