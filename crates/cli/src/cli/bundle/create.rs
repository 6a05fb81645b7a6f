//! `muster bundle create`.

use std::path::PathBuf;

use super::bars::Bars;
use super::{AccessFlags, list};
use crate::bundle::{self, Access, Bundle, Downloads, Recipe, SigningKey};
use crate::cli::sources::SourceArgs;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::kube::artifacts::{Site, State, Workload};
use crate::loader;
use crate::playbook::{self, Project};
use crate::reference::catalog;
use crate::sys::path::folder_of;
use crate::value::Text;

/// Download all that the site's installation and upgrade need, into one file. Touches no node
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    muster bundle create -i inventory -o site.tar --sign release.key\n  \
    muster bundle create -i inventory -o next.tar --base site.tar --state state.json")]
pub struct Args {
    /// The bundle to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    sources: SourceArgs,

    /// What preflight.yml saw of the cluster: its version, images and architectures
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    /// Leave out what this earlier bundle has brought to the site
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,

    /// Also take what this playbook and its roles download; may be repeated
    #[arg(long, value_name = "FILE")]
    playbook: Vec<PathBuf>,

    /// Sign with this SSH private key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,

    #[command(flatten)]
    access: AccessFlags,

    /// Try MIRROR, which may have a path, before REGISTRY; may be repeated
    #[arg(long, value_name = "REGISTRY=MIRROR", value_parser = mirror)]
    mirror: Vec<(String, String)>,
}

fn mirror(text: &str) -> std::result::Result<(String, String), String> {
    let pair = if text.contains("://") { None } else { text.split_once('=') };
    let (registry, mirror) = pair.ok_or("write it as in docker.io=mirror.example/hub")?;
    Ok((registry.into(), mirror.into()))
}

impl Args {
    pub fn run(self) -> Result<String> {
        let base = self.base.as_deref().map(Bundle::open_alone).transpose()?;
        self.check_output(base.as_ref())?;
        let key = self.sign.as_deref().map(SigningKey::read).transpose()?;
        let recipe = Recipe { base, key, ..self.recipe()? };
        let access = Access { mirrors: self.mirror, ..self.access.access()? };
        bundle::create(&self.output, recipe, Downloads::new(access, Bars::new().watch())?)?;
        let summary = list::summary(&Bundle::open(&self.output, self.base.as_slice())?);
        Ok(format!("Wrote {}\n{summary}", self.output.display()))
    }

    /// Before gigabytes are downloaded.
    fn check_output(&self, base: Option<&Bundle>) -> Result<()> {
        let name = self.output.file_name().unwrap_or_default();
        let is_a_base = base.is_some_and(|base| {
            base.path.file_name() == Some(name)
                || base.manifest.bases.iter().any(|it| *name == *it.name)
        });
        if is_a_base || self.output.is_dir() {
            let message =
                format!("{} is a folder, or has the name of a base", self.output.display());
            return Err(Diagnostic::new(message).hint("give the new bundle a name of its own"));
        }
        let trial = tempfile::tempfile_in(folder_of(&self.output));
        trial.map(drop).map_err(|error| loader::cannot("write", &self.output, &error))
    }

    fn recipe(&self) -> Result<Recipe<Workload>> {
        let state = self.state.as_deref().map(State::read).transpose()?;
        let sources = self.sources.open(Config::load()?)?;
        let hosts = sources.inventory.select("all")?;
        let hosts = Vec::from_iter(hosts.iter().map(Text::as_str));
        let variables = sources.into_variables()?;
        let site = Site::with_its_roles(&catalog::TASKS, &variables, &hosts)?;
        let (mut needs, kubernetes) = site.everything(&hosts, state.as_ref())?;
        for path in &self.playbook {
            for play in playbook::load(&Project::new(&catalog::TASKS, variables.clone()), path)? {
                super::run::add_needs(&variables, &play, true, &mut needs)?;
            }
        }
        if needs.is_empty() {
            return Err(Diagnostic::new("there is nothing to put in a bundle").hint(
                "the inventory needs hosts, and either kube_control_plane and kube_version, or bundle_artifacts",
            ));
        }
        Ok(Recipe { needs, kubernetes, base: None, key: None })
    }
}
