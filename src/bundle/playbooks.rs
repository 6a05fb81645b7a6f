//! The downloads that can be seen in a playbook without running it.

use super::artifact::{Artifact, File, Need};
use super::site::{Site, Viewpoint, add};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::playbook::{Kind, Play};
use crate::template::Renderer;
use crate::value::{Map, Value};

/// The parameters through which a module downloads, by module.
const DOWNLOADING: [(&str, &[&str]); 10] = [
    ("get_url", &["url", "checksum"]),
    ("unarchive", &["src"]),
    ("apt", &["deb"]),
    ("apt_key", &["url"]),
    ("deb822_repository", &["signed_by"]),
    ("dnf", &["name", "pkg"]),
    ("dnf5", &["name", "pkg"]),
    ("yum", &["name", "pkg"]),
    ("package", &["name", "deb"]),
    ("rpm_key", &["key"]),
];

fn downloading(module: &str) -> &'static [&'static str] {
    DOWNLOADING.iter().find(|(name, _)| *name == module).map_or(&[], |(_, parameters)| parameters)
}

/// The URLs that a task would download, but for those that the site serves itself.
pub fn urls_of(module: &str, args: &Map, renderer: &Renderer) -> Result<Vec<String>> {
    let values =
        downloading(module).iter().filter_map(|name| args.get(name)).flat_map(Value::one_or_many);
    let url = |text: &str| {
        let start = ["http://", "https://"].iter().filter_map(|scheme| text.find(scheme)).min()?;
        // After nothing, or after a checksum's `ALGORITHM:`.
        let is_whole =
            text[..start].trim().trim_end_matches(':').chars().all(char::is_alphanumeric);
        is_whole.then(|| text[start..].trim().to_owned())
    };
    let mut urls =
        Vec::from_iter(values.filter_map(Value::as_str).flat_map(str::lines).filter_map(url));
    if !urls.is_empty() {
        let own = renderer.variable("bundle_site_urls")?.unwrap_or_default();
        let own = Vec::from_iter(own.one_or_many().iter().filter_map(Value::as_str));
        urls.retain(|url| !own.iter().any(|start| url.starts_with(start)));
    }
    Ok(urls)
}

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
                downloading(&module.name).iter().any(|name| key.as_str() == Some(name))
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
                if generous && *module.name == *"get_url" {
                    let message =
                        "this task's URL is known only while it runs, so it is not in the bundle";
                    let hint = "list it in bundle_artifacts";
                    diagnostic::warn(Diagnostic::new(message).at(&task.position).hint(hint));
                }
                continue;
            };
            let own = args.get("url").map(|url| url.to_string().trim().to_owned());
            for url in urls_of(&module.name, &args, &renderer)? {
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
