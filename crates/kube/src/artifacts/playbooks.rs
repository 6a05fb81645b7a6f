//! The downloads that can be seen in a playbook without running it.

use super::Artifact;
use super::Need;
use super::site::{Site, Viewpoint, add};
use crate::action::urls_of;
use crate::bundle::File;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::playbook::{Kind, Play};
use crate::value::Value;

impl Site {
    /// Adds what the play's tasks download on one host. With `generous`, a task counts unless its
    /// condition is known to be false; without, only if it is known to be true.
    pub fn needs_in_play(
        &self,
        play: &Play,
        host: &str,
        architecture: &str,
        generous: bool,
        needs: &mut Vec<Need>,
    ) -> Result<()> {
        let mut layers = play.layers.clone();
        for (role, _) in play.found.roles.iter().filter(|(_, is_public)| *is_public) {
            role.export(&mut layers.role_defaults, &mut layers.role_vars);
        }
        for task in play.tasks() {
            let Kind::Run(module) = &task.kind else { continue };
            let mut written = task.arguments.written.clone();
            written.retain(|key, _| {
                module.traits.downloads.iter().any(|name| key.as_str() == Some(name))
            });
            if written.is_empty() {
                continue;
            }
            let view = Viewpoint { host, architecture, release: None };
            let renderer = self.stack(&layers, &task.context.layers, view)?.into_renderer();
            let mut conditions = task.context.keywords.when.iter();
            if !conditions.all(|when| renderer.condition(&when.value).unwrap_or(generous)) {
                continue;
            }
            let Ok(Value::Map(args)) = renderer.render(&written.into()) else {
                if generous && module.traits.always_downloads {
                    let message =
                        "this task's URL is known only while it runs, so it is not in the bundle";
                    let hint = "list it in bundle_artifacts";
                    diagnostic::warn(Diagnostic::new(message).at(&task.position).hint(hint));
                }
                continue;
            };
            let own = args.get("url").map(|url| url.to_string().trim().to_owned());
            for url in urls_of(module.traits, &args, &renderer)? {
                let checksum = args
                    .get("checksum")
                    .filter(|it| Some(&url) == own.as_ref() && it.is_truthy() && !it.is_omit());
                let file =
                    File { url, checksum: checksum.map(Value::to_string), checksum_url: None };
                add(needs, Artifact::File(file), "");
            }
        }
        Ok(())
    }
}
