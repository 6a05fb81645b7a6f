//! `register`: one name for the result, or from 2.21 on a mapping of names to expressions.

use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::Located;
use crate::playbook::fields::check_variable_name;
use crate::template::Dialect;
use crate::value::{Text, Value};
use crate::yaml::{Kind, Node};

#[derive(Default)]
pub struct Register {
    pub name: Option<Text>,
    /// Each expression as a template, which may use `_task` and the other names.
    pub projections: Vec<(Text, Located)>,
    /// The task may look at `_task.loop_result`, which costs a list for each item.
    pub reads_loop: bool,
}

impl Register {
    pub(super) fn read(keyword: Option<&Node>, task: &Node, dialect: Dialect) -> Result<Self> {
        let has_projections = dialect >= Dialect::V221;
        let mentions_itself = || {
            let text = task.to_value().to_string();
            text.contains("_task.") || text.contains("_task[")
        };
        let mut register =
            Self { reads_loop: has_projections && mentions_itself(), ..Self::default() };
        let Some(keyword) = keyword else { return Ok(register) };
        match &keyword.kind {
            Kind::Mapping(entries) if has_projections => {
                register.reads_loop = true;
                for (key, Node { position, .. }, expression) in
                    entries.iter().map(|(key, node)| (key, node, node.to_value()))
                {
                    let value = Value::authored(&format!("{{{{ {expression} }}}}"), position);
                    register
                        .projections
                        .push((name_in(key)?, Located { value, position: position.clone() }));
                }
            }
            Kind::Mapping(_) => {
                let error = Diagnostic::syntax(
                    "'register' must be a name, not a mapping",
                    &keyword.position,
                );
                return Err(error.hint(Dialect::V221.advice()));
            }
            _ if keyword.to_value().is_truthy() => register.name = Some(name_in(keyword)?),
            _ => {}
        }
        Ok(register)
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.name.iter().chain(self.projections.iter().map(|(name, _)| name))
    }

    /// Whether any template can come to see the task's results.
    pub fn keeps_results(&self) -> bool {
        self.name.is_some() || self.reads_loop
    }
}

fn name_in(node: &Node) -> Result<Text> {
    let name = node.to_value().to_string();
    check_variable_name(&name, &node.position).map_err(|error| Diagnostic {
        message: format!("Invalid variable name in 'register' specified: '{name}'"),
        ..error
    })?;
    Ok(Text::trusted(name))
}
