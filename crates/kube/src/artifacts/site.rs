//! What a site declares: every variable whose name ends in `bundle_artifacts`.

use std::path::Path;
use std::sync::Arc;

use super::listing::Tool;
use super::{Addon, Need};
use super::{Artifact, Workload};
use crate::action::Catalog;
use crate::bundle::File;
use crate::diagnostic::{Diagnostic, Result};
use crate::module;
use crate::playbook::{Project, Role};
use crate::template::{Renderer, Scope};
use crate::value::{Map, Position, Value};
use crate::vars::{self, Layer, PlayLayers, Stack, TaskLayers, Variables};

const DECLARES: &str = "bundle_artifacts";
const SETTINGS_ROLES: [&str; 2] = ["muster_defaults", "muster_features"];

pub struct Site {
    pub(super) variables: Arc<Variables>,
    /// The cluster playbooks' own variables.
    settings: PlayLayers,
    /// Those, with each role's on top.
    roles: Vec<PlayLayers>,
}

/// A host, as what is downloaded for it depends on it.
#[derive(Clone, Copy)]
pub struct Viewpoint<'a> {
    pub host: &'a str,
    pub architecture: &'a str,
    pub release: Option<&'a str>,
}

impl Site {
    /// With no roles but those that are added.
    pub fn new(catalog: &'static Catalog, variables: &Arc<Variables>) -> Result<Self> {
        let mut settings = PlayLayers::default();
        for name in SETTINGS_ROLES {
            let role = Project::new(catalog, variables.clone()).role(name)?;
            role.export(&mut settings.role_defaults, &mut settings.role_vars);
        }
        Ok(Self { variables: variables.clone(), settings, roles: Vec::new() })
    }

    /// With each role in `./roles`, and those of the hooks.
    pub fn with_its_roles(
        catalog: &'static Catalog,
        variables: &Arc<Variables>,
        hosts: &[&str],
    ) -> Result<Self> {
        let mut site = Self::new(catalog, variables)?;
        let folders = Path::new("roles").read_dir().into_iter().flatten().flatten();
        let folders = folders.filter(|entry| entry.path().is_dir());
        let mut names =
            Vec::from_iter(folders.filter_map(|entry| entry.file_name().into_string().ok()));
        for host in hosts {
            let hooks = site.setting(host, "kube_hooks")?;
            let hooks =
                hooks.as_map().into_iter().flatten().flat_map(|(_, list)| list.one_or_many());
            names.extend(hooks.filter_map(|hook| hook.get("role")).map(Value::to_string));
        }
        names.sort();
        names.dedup();
        for name in names.iter().filter(|name| !name.starts_with('.')) {
            site.add_role(&*Project::new(catalog, variables.clone()).role(name)?);
        }
        Ok(site)
    }

    pub fn add_role(&mut self, role: &Role) {
        let mut layers = self.settings.clone();
        role.export(&mut layers.role_defaults, &mut layers.role_vars);
        layers.role_vars.extend([role.entry_vars.clone(), role.params.clone()]);
        self.roles.push(layers);
    }

    /// Null if it is not set.
    pub(super) fn setting(&self, host: &str, name: &str) -> Result<Value> {
        let stack = self.variables.stack(&self.settings, &TaskLayers::default(), Some(host))?;
        Ok(stack.into_renderer().variable(name)?.unwrap_or_default())
    }

    pub(super) fn renderer(&self, view: Viewpoint<'_>) -> Result<Renderer> {
        Ok(self.stack(&self.settings, &TaskLayers::default(), view)?.into_renderer())
    }

    /// The host's variables, with those that a run would have learned from it.
    pub(super) fn stack(
        &self,
        play: &PlayLayers,
        task: &TaskLayers,
        view: Viewpoint<'_>,
    ) -> Result<Stack> {
        let stack = self.variables.stack(play, task, Some(view.host))?;
        let machine = match view.architecture {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "arm" => "armv7l",
            other => other,
        };
        let facts = Map::new().with("architecture", machine).into();
        let mut known = Map::new()
            .with("kube_architecture", view.architecture)
            .with("ansible_architecture", machine)
            .with(
                "ansible_facts",
                vars::merged(&stack.raw("ansible_facts").unwrap_or_default(), &facts),
            );
        known.extend(view.release.map(|release| ("kube_release", release)));
        Ok(stack.with(&Arc::new(Layer::from_map(&known, None))))
    }

    /// What the inventory and the roles declare for one host.
    pub(super) fn declared(&self, view: Viewpoint<'_>, into: &mut Vec<Need>) -> Result<()> {
        for layers in self.roles.iter().chain([&self.settings]) {
            let stack = self.stack(layers, &TaskLayers::default(), view)?;
            let renderer = stack.renderer();
            for name in stack.names().iter().filter(|name| name.ends_with(DECLARES)) {
                let placed = |error: Diagnostic| match self.position(layers, view.host, name) {
                    Some(position) => error.at(&position),
                    None => error,
                };
                let declared = renderer.variable(name).map_err(|error| placed(match error.undefined {
                    true => error.diagnostic.hint(format!("{name} is read before any node is, so it cannot use facts other than the architecture")),
                    false => error.diagnostic,
                }))?;
                self.add_each(name, &declared.unwrap_or_default(), &renderer, view, into)
                    .map_err(placed)?;
            }
        }
        Ok(())
    }

    fn position(&self, layers: &PlayLayers, host: &str, name: &str) -> Option<Position> {
        let of_host = self.variables.inventory().host_layers(host).ok()??;
        let all = layers.role_defaults.iter().chain(of_host.iter()).chain(&layers.role_vars);
        all.filter_map(|layer| layer.get(name)).next_back()?.position.clone()
    }

    /// `entries` is a list of declarations, or a mapping of them by name.
    pub(super) fn add_each(
        &self,
        variable: &str,
        entries: &Value,
        renderer: &Renderer,
        view: Viewpoint<'_>,
        into: &mut Vec<Need>,
    ) -> Result<()> {
        let entries: Vec<_> = match entries {
            Value::Null => Vec::new(),
            Value::Map(named) => {
                named.iter().map(|(key, entry)| (key.to_string(), entry)).collect()
            }
            other => (0..).map(|place: u32| place.to_string()).zip(other.one_or_many()).collect(),
        };
        for (key, entry) in entries {
            let what = format!("{variable}.{key}");
            let artifact = self.artifact(&what, entry, renderer, view);
            let artifact = artifact.map_err(|error| Diagnostic {
                message: format!("{what}: {}", error.message),
                ..error
            })?;
            add(into, artifact, view.architecture);
        }
        Ok(())
    }

    /// `None` if the entry is for other architectures.
    fn artifact(
        &self,
        what: &str,
        entry: &Value,
        renderer: &Renderer,
        view: Viewpoint<'_>,
    ) -> Result<Option<Artifact>> {
        let mut fields = entry.as_map().cloned().unwrap_or_default();
        let only = fields.remove("architectures").unwrap_or_default();
        if only.is_truthy() && !only.one_or_many().contains(&view.architecture.into()) {
            return Ok(None);
        }
        let has = |key| fields.contains(key);
        Ok(Some(if has("url") {
            let file: File = module::parameters(what, &fields)?;
            file.expected()?;
            Artifact::File(file)
        } else if has("image") {
            Artifact::Image(module::parameters(what, &fields)?)
        } else if has("debs") {
            Artifact::Debs(module::parameters(what, &fields)?)
        } else if has("rpms") {
            Artifact::Rpms(module::parameters(what, &fields)?)
        } else if has("chart") || has("manifest") {
            let addon: Addon = module::parameters(what, &fields)?;
            let source = addon.source(renderer, &self.variables.loader)?;
            let helm = addon.is_chart().then(|| self.tool("helm", view)).transpose()?;
            Artifact::Workload(Workload::Addon(Box::new(addon), source, helm))
        } else {
            return Err(Diagnostic::new(
                "an artifact has `url`, `image`, `debs`, `rpms`, `chart` or `manifest`",
            ));
        }))
    }

    /// An entry of `kube_artifacts`.
    pub(super) fn program(&self, name: &str, view: Viewpoint<'_>) -> Result<File> {
        let view = Viewpoint { release: view.release.or(Some("v0")), ..view };
        let wanted = Map::new().with("kube_wanted", Value::from_iter([Value::from(name)]));
        let stack = self.stack(&self.settings, &TaskLayers::default(), view)?;
        let renderer = stack.with(&Arc::new(Layer::from_map(&wanted, None))).into_renderer();
        let all = renderer.variable("kube_artifacts")?.unwrap_or_default();
        let entry =
            all.get(name).ok_or_else(|| Diagnostic::new(format!("kube_artifacts lacks {name}")))?;
        Ok(File::pinned(entry, &renderer.variable("kube_checksums")?.unwrap_or_default())?)
    }

    pub(super) fn tool(&self, name: &str, view: Viewpoint<'_>) -> Result<Tool> {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        };
        let file = self.program(name, Viewpoint { architecture, ..view })?;
        Ok(Tool { file, release: view.release.map(str::to_owned) })
    }
}

pub(super) fn add(
    needs: &mut Vec<Need>,
    artifact: impl Into<Option<Artifact>>,
    architecture: &str,
) {
    let need = artifact.into().map(|artifact| Need { artifact, architecture: architecture.into() });
    needs.extend(need.filter(|need| !needs.contains(need)));
}
