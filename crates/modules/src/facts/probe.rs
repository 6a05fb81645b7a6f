//! What every collector of facts is given.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use super::distribution::{self, Distribution};
use super::lsb::{self, Lsb};
use super::platform::{self, Python};
use super::tree::Tree;
use crate::Node;
use crate::patience::within;

pub struct Probe<'a> {
    pub node: &'a Node<'a>,
    pub tree: Tree,
    pub fact_path: PathBuf,
    /// How long to wait for something that may never answer.
    pub patience: Duration,
    lsb: OnceLock<Option<Lsb>>,
    distribution: OnceLock<Distribution>,
    python: OnceLock<Option<Python>>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Probe<'a> {
    pub fn new(node: &'a Node<'a>) -> Self {
        Self {
            node,
            tree: Tree::of_node(),
            fact_path: PathBuf::from("/etc/ansible/facts.d"),
            patience: Duration::from_secs(10),
            lsb: OnceLock::new(),
            distribution: OnceLock::new(),
            python: OnceLock::new(),
            warnings: Mutex::default(),
        }
    }

    /// What `lsb_release` says, where it is installed.
    pub fn lsb_release(&self) -> Option<&Lsb> {
        self.lsb.get_or_init(|| lsb::from_program(self)).as_ref()
    }

    pub fn distribution(&self) -> &Distribution {
        self.distribution.get_or_init(|| distribution::identify(&self.tree, self.lsb_release()))
    }

    pub fn python(&self) -> Option<&Python> {
        self.python.get_or_init(|| platform::find_python(self)).as_ref()
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.lock().push(warning.into());
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }

    /// The output of a program, if it is installed and succeeds in time.
    pub fn output(&self, program: &str, arguments: &[&str]) -> Option<String> {
        self.output_of(&self.node.find_program(program)?, arguments)
    }

    pub fn output_of(&self, program: &Path, arguments: &[&str]) -> Option<String> {
        let mut command = self.node.command(program);
        command.args(arguments).env("LC_ALL", "C");
        let Some(output) = within(self.patience, move || command.output()) else {
            self.warn(format!(
                "{} did not answer in time; its facts are missing",
                program.display()
            ));
            return None;
        };
        let output = output.ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
