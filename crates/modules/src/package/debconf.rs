use serde::Deserialize;

use crate::system::{not_an_option, single_line};
use crate::value::{Map, Value};
use crate::{Failure, Module, Node, Plan, Report, Result, choice_name};

/// Answer a Debian package's question ahead of its installation, or read its answers into `current`.
///
/// The package is not reconfigured. The result holds the answer, so give a password's task `no_log`.
///
/// ```yaml
/// - debconf:
///     name: iptables-persistent
///     question: iptables-persistent/autosave_v4
///     vtype: boolean
///     value: false
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Debconf {
    /// The package.
    #[serde(alias = "pkg")]
    name: String,
    /// The question. It needs `vtype` and `value`.
    #[serde(alias = "selection", alias = "setting")]
    question: Option<String>,
    /// The question's type. Comparing a `password` needs the package debconf-utils.
    vtype: Option<Kind>,
    /// The answer; for `multiselect` it may be a list.
    #[serde(alias = "answer")]
    value: Option<Value>,
    /// Leave the question unseen, so that the package still asks it.
    #[serde(default)]
    unseen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Boolean,
    Error,
    Multiselect,
    Note,
    Password,
    Seen,
    Select,
    String,
    Text,
    Title,
}

impl Module for Debconf {
    const ISOLATED: bool = true;

    /// The line for `debconf-set-selections`.
    type Step = String;

    fn plan(&self, node: &Node) -> Result<Plan<String>> {
        not_an_option("name", &self.name).and(single_line("name", &self.name))?;
        let (answers, report) = (self.answers(node)?, Report::new().with("msg", ""));
        let (question, kind, value) = match (&self.question, self.vtype, &self.value) {
            (None, None, None) => return Ok(Plan::unchanged(report.with("current", answers))),
            (Some(question), Some(kind), Some(value)) => (question.as_str(), kind, value),
            _ => {
                return Err(Failure::new(
                    "parameters are required together: question, vtype, value",
                ));
            }
        };
        let stored = answers.get(question).map(Value::to_string);
        let mut list = value.as_list().filter(|_| kind == Kind::Multiselect).map(<[_]>::to_vec);
        // As in Ansible, only a first answer keeps its order.
        if let Some(list) = list.as_mut().filter(|_| stored.is_some()) {
            list.sort_by_key(Value::to_string);
        }
        let wanted = match (&list, kind) {
            (Some(list), _) => list.iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
            (None, Kind::Boolean) => value.to_string().to_lowercase(),
            (None, _) => value.to_string(),
        };
        single_line("question", question).and(single_line("value", &wanted.replace("\\\n", "")))?;
        let is_answered = match (&stored, kind) {
            (None, _) => false,
            (Some(_), Kind::Password) => self.password(node, question)?.as_ref() == Some(&wanted),
            (Some(stored), Kind::Boolean) => stored.to_lowercase() == wanted,
            (Some(stored), _) if list.is_some() => choices(stored) == choices(&wanted),
            (Some(stored), _) => *stored == wanted,
        };
        if is_answered {
            return Ok(Plan::unchanged(report.with("current", answers)));
        }

        let previous = match stored {
            Some(stored) => Map::new().with(question, stored),
            None => answers.with(question, ""),
        };
        let current = match list {
            Some(list) if node.job().check_mode => Value::from(list),
            _ => Value::from(&wanted),
        };
        let mut report = report.with("current", Map::new().with(question, current.clone()));
        if kind != Kind::Password {
            report.diff(&self.name, previous.clone(), previous.clone().with(question, current));
        }
        let line = format!("{} {question} {} {wanted}\n", self.name, choice_name(kind));
        Ok(Plan::new(vec![line], report.with("previous", previous)))
    }

    fn apply(&self, line: String, node: &Node, _report: &mut Report) -> Result<()> {
        let program = node.program("debconf-set-selections")?.args(self.unseen.then_some("-u"));
        program.input(line).output()?.require_success()
    }
}

impl Debconf {
    fn answers(&self, node: &Node) -> Result<Map> {
        let shown = node.program("debconf-show")?.arg(&self.name).stdout()?;
        let pairs = shown.lines().filter_map(|line| line.split_once(':'));
        Ok(pairs
            .map(|(question, answer)| (question.trim_matches(['*', ' ']), answer.trim()))
            .collect())
    }

    /// `debconf-show` hides it.
    fn password(&self, node: &Node, question: &str) -> Result<Option<String>> {
        let all = node.program("debconf-get-selections")?.stdout()?;
        let start = format!("{}\t{question}\tpassword\t", self.name);
        Ok(all.lines().find_map(|line| line.strip_prefix(&start)).map(str::to_owned))
    }
}

fn choices(answer: &str) -> Vec<&str> {
    let mut choices: Vec<_> = answer.split(',').map(str::trim).collect();
    choices.sort_unstable();
    choices
}
