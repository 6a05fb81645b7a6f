//! `muster doc`: the reference for a module, a filter, a test, a lookup or a finding, or their list.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use crate::config::{paths, short_name};
use crate::diagnostic::{Diagnostic, Result};
use crate::reference::catalog::TASKS;
use crate::reference::{FAMILIES, Family, SETTINGS, findings, wrap};
use crate::sys::error_text;
use crate::template::{PluginKind, is_native, native_names};

const ANSIBLE_DOC: &str = "ansible-doc";

/// Show a module, a filter, a test or a lookup, explain a finding, or list what is built in
#[derive(clap::Parser)]
#[command(
    after_help = "Examples:\n  muster doc lineinfile\n  muster doc etcd-loopback\n  muster doc findings\n  \
                        muster doc community.general.pacman\n  muster doc -t filter combine"
)]
pub struct Args {
    /// The module or plugin, with or without its collection; a finding; or `findings` or `settings`, to list the cluster playbooks'
    name: Option<String>,

    /// What the name is, or what to list
    #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "module")]
    subject: Subject,

    /// Also look in this folder's library, plugins and collections
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Module,
    Filter,
    Test,
    Lookup,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let kind = match self.subject {
            Subject::Module => None,
            Subject::Filter => Some(PluginKind::Filter),
            Subject::Test => Some(PluginKind::Test),
            Subject::Lookup => Some(PluginKind::Lookup),
        };
        super::print(&match (kind, &self.name) {
            (None, None) => FAMILIES.iter().map(listing).collect::<Vec<_>>().join("\n"),
            (None, Some(name)) => self.module(name)?,
            (Some(kind), None) => {
                let names = wrap(&native_names(kind).join(" "), "  ", width());
                format!("Built-in {}s\n{names}", kind.word())
            }
            (Some(kind), Some(name)) => self.plugin(kind, name)?,
        })?;
        Ok(0)
    }

    fn module(&self, written: &str) -> Result<String> {
        if written == findings::LIST {
            return Ok(findings::listing(width()));
        }
        let sections = || FAMILIES.iter().flat_map(Family::sections).chain([SETTINGS]);
        let name = written.rsplit('.').next().unwrap_or(written);
        let section = sections().find(|section| section.name == name);
        let own = section.map(|it| it.plain_text(width()));
        let own = own.or_else(|| findings::plain_text(name, width()));
        // Another collection's module may end in the name of a native one.
        let is_ours = own.is_some() && (short_name(written) == name || is_full_name(written, name));
        let bridged = if is_ours { None } else { self.ansible_doc("module", written)? };
        let text = bridged.map(|text| through_the_bridge(written, &text)).or(own);
        text.ok_or_else(|| {
            let kinds = [PluginKind::Filter, PluginKind::Test, PluginKind::Lookup];
            let missing = missing("module", written);
            match kinds.into_iter().find(|kind| is_native(*kind, written)).map(PluginKind::word) {
                Some(kind) => {
                    missing.hint(format!("`muster doc -t {kind} {written}` shows the {kind}"))
                }
                None => missing
                    .hint("`muster doc` lists the built-in ones")
                    .suggest(name, sections().map(|it| it.name).chain(findings::names())),
            }
        })
    }

    fn plugin(&self, kind: PluginKind, name: &str) -> Result<String> {
        let word = kind.word();
        match (is_native(kind, name), self.ansible_doc(word, name)?) {
            (true, Some(text)) => {
                Ok(format!("{name} is a built-in {word}. From ansible-doc:\n\n{text}"))
            }
            (true, None) => Ok(format!(
                "{name} is a built-in {word}. No ansible-doc here describes it; the manual of \
                 Ansible or of Jinja does.\n"
            )),
            (false, Some(text)) => Ok(through_the_bridge(name, &text)),
            (false, None) => Err(missing(word, name)
                .hint(format!("`muster doc -t {word}` lists the built-in ones"))
                .suggest(name, native_names(kind))),
        }
    }

    /// The page from the ansible-core that the bridge uses; `None` if it has none, or is not there.
    fn ansible_doc(&self, kind: &str, name: &str) -> Result<Option<String>> {
        let beside_python = paths::controller_python().map(|it| it.with_file_name(ANSIBLE_DOC));
        let program = beside_python.filter(|it| paths::is_executable(it));
        let mut command = Command::new(program.unwrap_or_else(|| ANSIBLE_DOC.into()));
        if let Some(folder) = &self.playbook_dir {
            command.arg("--playbook-dir").arg(folder);
        }
        command
            .args(["--type", kind, "--", name])
            .env("PYTHONUTF8", "1")
            .env("ANSIBLE_NOCOLOR", "1");
        let failed =
            |cause: &str| Diagnostic::new(format!("{ANSIBLE_DOC} failed: {}", cause.trim()));
        match command.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(&error_text(&error))),
            Ok(ran) if !ran.status.success() => Err(failed(&String::from_utf8_lossy(&ran.stderr))),
            Ok(ran) => {
                let page = String::from_utf8_lossy(&ran.stdout).into_owned();
                Ok(Some(page).filter(|page| !page.trim().is_empty()))
            }
        }
    }
}

fn is_full_name(written: &str, module: &str) -> bool {
    let of_action = TASKS.action(module).map(|action| action.collection);
    let collection = of_action.or_else(|| Some(TASKS.modules.find(module)?.collection));
    collection.is_some_and(|collection| written == format!("{collection}.{module}"))
}

fn through_the_bridge(name: &str, page: &str) -> String {
    format!("{name} is not built in, and needs ansible-core. From ansible-doc:\n\n{page}")
}

fn missing(kind: &str, name: &str) -> Diagnostic {
    Diagnostic::new(format!(
        "no built-in {kind} is named '{name}', and no ansible-doc here knows it"
    ))
}

fn width() -> usize {
    let columns = console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns);
    usize::from(columns.min(100))
}

fn listing(family: &Family) -> String {
    let lines =
        family.sections().map(|section| format!("  {:23} {}\n", section.name, section.summary()));
    format!("{}\n{}", family.title, lines.collect::<String>())
}
