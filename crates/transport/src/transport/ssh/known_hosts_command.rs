//! `KnownHostsCommand`: a program that prints more `known_hosts` lines, as FreeIPA's does.

use std::process::Stdio;
use std::time::Duration;

use russh::keys::{HashAlg, PublicKeyOrCertificate};
use tokio::process::Command;
use tokio::time::timeout;

use super::options::{Comments, Options, split};
use super::tokens::{Tokens, expand_tokens, expand_with_variables};
use crate::sys::error_text;

/// The tokens that have their values only once the server has shown its key.
const ABOUT_THE_KEY: &str = "IKft";

#[derive(Debug, PartialEq)]
pub struct KnownHostsCommand {
    program: String,
    /// With `%H` and the tokens about the key still to be expanded.
    arguments: Vec<String>,
}

impl KnownHostsCommand {
    pub fn read(options: &Options, tokens: &Tokens<'_>) -> Result<Option<Self>, String> {
        let line = options.first("knownhostscommand").filter(|it| !it.eq_ignore_ascii_case("none"));
        let Some(line) = line else { return Ok(None) };
        let words = split(line, Comments::AreWords).unwrap_or_default();
        let (program, arguments) =
            words.split_first().ok_or("KnownHostsCommand has a quote that is not closed")?;
        if !program.starts_with('/') {
            return Err(format!("the KnownHostsCommand {program} must be an absolute path"));
        }
        let meaning = |token| match token {
            '%' => Some("%%".to_owned()),
            _ if token == 'H' || ABOUT_THE_KEY.contains(token) => Some(format!("%{token}")),
            _ => Some(tokens.meaning(token)?.replace('%', "%%")),
        };
        let arguments = arguments.iter().map(|word| expand_with_variables(word, &meaning));
        Ok(Some(Self { program: program.clone(), arguments: arguments.collect::<Result<_, _>>()? }))
    }

    /// If not, one run serves both to choose the kind of key and to check it.
    pub fn depends_on_the_key(&self) -> bool {
        let has = |token| self.arguments.iter().any(|word| word.contains(&format!("%{token}")));
        ABOUT_THE_KEY.chars().any(has)
    }

    /// What it prints for the host of this name in `known_hosts`.
    pub async fn run(
        &self,
        name: &str,
        presented: Option<&PublicKeyOrCertificate>,
        limit: Duration,
    ) -> Result<Vec<u8>, String> {
        let meaning = |token| match (token, presented) {
            ('%', _) => None,
            ('H', _) => Some(name.to_owned()),
            ('I', None) => Some("ORDER".to_owned()),
            ('I', Some(_)) => Some("HOSTNAME".to_owned()),
            (_, None) => Some("NONE".to_owned()),
            ('f', Some(it)) => Some(it.public_key().fingerprint(HashAlg::Sha256).to_string()),
            (_, Some(it)) => {
                let line = it
                    .certificate()
                    .map_or_else(|| it.public_key().to_openssh(), |it| it.to_openssh());
                line.ok()?.split(' ').nth(usize::from(token == 'K')).map(String::from)
            }
        };
        let mut command = Command::new(&self.program);
        for word in &self.arguments {
            command.arg(expand_tokens(word, &meaning)?);
        }
        let failed =
            |cause: String| format!("the KnownHostsCommand {} failed: {cause}", self.program);
        let output = timeout(limit, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
        let output =
            output.map_err(|_| failed(format!("no answer within {} s", limit.as_secs())))?;
        let output = output.map_err(|error| failed(error_text(&error)))?;
        // What it did not print may have been a revocation.
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(failed(format!("{} {}", output.status, said.trim()).trim().to_owned()));
        }
        Ok(output.stdout)
    }
}
