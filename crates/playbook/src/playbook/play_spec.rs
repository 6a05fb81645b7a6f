//! A play's `validate_argspec`: its variables against a specification beside the playbook.

use std::path::PathBuf;

use super::task::implied;
use super::{Context, Located, Reader};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::Dialect;
use crate::value::{Map, Value, trusted_path};
use crate::yaml::Node;

impl Reader<'_> {
    /// The task that does the check, unless the keyword turns it off.
    pub(super) fn play_validation(
        &self,
        keyword: &Located,
        play_name: Option<&Located>,
        context: &Context,
    ) -> Result<Option<Node>> {
        let position = &keyword.position;
        let refuse = |message: String| Diagnostic::syntax(message, position);
        if self.project.dialect() < Dialect::V220 {
            let message = "'validate_argspec' is not a valid attribute for a Play";
            return Err(refuse(message.into()).hint(Dialect::V220.advice()));
        }
        let name = match (self.render_now(keyword, context)?, play_name) {
            (off, _) if off.is_omit() || !off.is_truthy() => return Ok(None),
            (Value::Str(name), _) => name.to_string(),
            (Value::Bool(_), Some(name)) => self.render_now(name, context)?.to_string(),
            (Value::Bool(_), None) => {
                return Err(refuse("A play name is required when validate_argspec is True".into()));
            }
            (other, _) => {
                let message =
                    format!("validate_argspec must be a boolean or string, not {}", other.kind());
                return Err(refuse(message));
            }
        };
        let candidates = self.metadata_files(keyword);
        let file = candidates.iter().find(|file| file.is_file()).ok_or_else(|| {
            refuse("A playbook meta file is required".into())
                .hint(format!("write {}", candidates[0].display()))
        })?;
        let document = self.yaml(file)?;
        let options =
            ["argument_specs", &name, "options"].into_iter().try_fold(&document, Node::get);
        let options =
            options.map(Node::to_value).filter(|it| it.as_map().is_some()).ok_or_else(|| {
                refuse(format!("No argument spec named '{name}' in {}", file.display()))
            })?;
        let about = Map::new()
            .with("type", "play")
            .with("name", &name)
            .with("argument_spec_name", &name)
            .with("path", trusted_path(file));
        let arguments =
            Map::new().with("argument_spec", options).with("validate_args_context", about);
        let mut task = Map::new()
            .with("name", format!("Validating arguments against arg spec {name}"))
            .with("ansible.builtin.validate_argument_spec", arguments);
        if context.keywords.tags.is_empty() {
            task.insert("tags", "always");
        }
        Ok(Some(implied(&task, position)))
    }

    /// For `site.yml`: `site.meta.yml` and its like.
    fn metadata_files(&self, keyword: &Located) -> Vec<PathBuf> {
        let settings = &self.project.variables.config.settings;
        let endings = || settings.list("YAML_FILENAME_EXTENSIONS");
        let playbook = keyword.position.file.to_string_lossy();
        let stem = endings().find_map(|ending| playbook.strip_suffix(ending)).unwrap_or(&playbook);
        endings().chain([""]).map(|ending| format!("{stem}.meta{ending}").into()).collect()
    }
}
