//! Installing `.deb` files.

use super::Apt;
use super::database::{Installed, is_at_least};
use super::transaction::{Kind, Transaction};
use crate::facts::field;
use crate::package::download::LocalFile;
use crate::{Failure, Node, Report, Result};

impl Apt {
    /// First what the files depend on, from the repositories, and then the files.
    pub(super) fn plan_archives(
        &self,
        node: &Node,
        sources: &str,
        report: &mut Report,
    ) -> Result<Vec<Transaction>> {
        let installed = Installed::read(node)?;
        let (mut files, mut needs) = (Vec::new(), Vec::new());
        let separator = if sources.contains("://") { '\n' } else { ',' };
        for source in sources.split(separator) {
            let file = LocalFile::of(node, source, ".deb", true)?;
            let fields =
                ["Package", "Architecture", "Version", "Pre-Depends", "Depends", "Recommends"];
            let control =
                node.program("dpkg-deb")?.arg("--field").arg(file.path()).args(fields).output()?;
            if !control.succeeded() {
                return Err(Failure::because("Unable to install package", control.complaint()));
            }
            let [name, architecture, version, pre_depends, depends, recommends] =
                fields.map(|name| field(&control.stdout, name, ':').unwrap_or_default());
            match installed.version(&format!("{name}:{architecture}")) {
                Some(present) if present == version => continue,
                Some(present)
                    if !self.force
                        && !self.allow_downgrade
                        && is_at_least(node, present, version) =>
                {
                    return Err(Failure::new("A later version is already installed"));
                }
                _ => {}
            }
            let recommends = if self.install_recommends == Some(true) { recommends } else { "" };
            needs.extend(
                [pre_depends, depends, recommends]
                    .into_iter()
                    .filter(|list| !list.is_empty())
                    .map(str::to_owned),
            );
            files.push(file);
        }
        report.set("stdout", "");
        report.set("stderr", "");
        let mut transactions = Vec::new();
        if !needs.is_empty() {
            transactions.push(Transaction::new(Kind::Satisfy, needs));
        }
        if !files.is_empty() {
            transactions.push(Transaction::of_files(files));
        }
        Ok(transactions)
    }
}
