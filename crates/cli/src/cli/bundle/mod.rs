//! `muster bundle`.

mod bars;
mod create;
mod forgotten;
mod list;
mod run;

use std::path::{Path, PathBuf};

pub use forgotten::FailedDownloads;
pub use run::{BundleFlags, check};

use self::bars::Bars;
use crate::bundle::{self, Access, Bundle, Signers, Web};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader;
use crate::sys::printable;

/// Make, inspect and publish the file that carries a site's downloads across an air gap
#[derive(clap::Args)]
#[command(after_help = "Example:\n  muster bundle create -i inventory -o site.tar")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Create(Box<create::Args>),
    /// Check every byte of a bundle, and who signed it
    #[command(after_help = "Example:\n  muster bundle verify site.tar --signer release.pub")]
    Verify(Opening),
    /// Show what a bundle holds
    #[command(after_help = "Example:\n  muster bundle list site.tar")]
    List {
        bundle: PathBuf,
        /// Print its manifest instead
        #[arg(long)]
        json: bool,
    },
    /// Load a bundle's images into a registry
    #[command(after_help = "Example:\n  muster bundle push site.tar registry.example/kubernetes")]
    Push {
        #[command(flatten)]
        opening: Opening,
        /// HOST[:PORT][/PATH]. Each image keeps its own path below it
        registry: String,
        #[command(flatten)]
        access: AccessFlags,
    },
}

#[derive(clap::Args)]
struct Opening {
    bundle: PathBuf,

    /// A bundle that this one builds on, if it does not lie beside it; may be repeated
    #[arg(long, value_name = "FILE")]
    base: Vec<PathBuf>,

    /// Public keys, one a line, of which one must have signed the bundle
    #[arg(long, value_name = "FILE", env = "MUSTER_BUNDLE_SIGNER")]
    signer: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Registries")]
struct AccessFlags {
    /// Certificate authorities to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// A registry that has no TLS; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    plain_http: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let text = match self.command {
            Command::Create(args) => args.run()?,
            Command::Verify(opening) => {
                let bundle = opening.open()?;
                format!("{} is intact\n{}", bundle.path.display(), list::summary(&bundle))
            }
            Command::List { bundle, json: false } => list::contents(&Bundle::open(&bundle, &[])?),
            Command::List { bundle, json: true } => {
                let manifest = serde_json::json!(Bundle::open_alone(&bundle)?.manifest);
                printable(&format!("{manifest:#}\n")).into_owned()
            }
            Command::Push { opening, registry, access } => {
                let (bundle, bars) = (opening.open()?, Bars::new());
                let pushed = bundle::push(&bundle, &registry, access.access()?, &bars.watch())?;
                pushed.iter().map(|(name, target)| format!("{name} -> {target}\n")).collect()
            }
        };
        super::print(&text).map(|()| 0)
    }
}

impl Opening {
    fn open(&self) -> Result<Bundle> {
        verified(&self.bundle, &self.base, self.signer.as_deref())
    }
}

fn verified(path: &Path, bases: &[PathBuf], signer: Option<&Path>) -> Result<Bundle> {
    let (signers, bundle) = (signer.map(Signers::read).transpose()?, Bundle::open(path, bases)?);
    bundle.verify(signers.as_ref(), &Bars::quiet().watch())?;
    if let Some(key) = bundle.signer()
        && signers.is_none()
    {
        let message = format!("{} is signed by {key}, but anyone can sign a file", path.display());
        let hint = "name the keys that you trust in MUSTER_BUNDLE_SIGNER";
        diagnostic::warn(Diagnostic::new(message).hint(hint));
    }
    Ok(bundle)
}

impl AccessFlags {
    fn access(self) -> Result<Access> {
        self.ca_file.as_deref().map(loader::read).transpose()?;
        let web = Web { ca_file: self.ca_file };
        Ok(Access { web, plain_http: self.plain_http, mirrors: Vec::new() })
    }
}
