//! Deciding whether a server is the host that was asked for.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::key_policy::KeyPolicy;
use super::known_hosts::{self, Entry, Marker};
use super::pattern;
use super::profile::{Checking, DEFAULT_PORT, Profile, TIMEOUTS_PER_STEP};
use super::prompt::Prompter;
use crate::diagnostic::{self, Diagnostic};

#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Full,
    /// The key has changed and checking is off. As with OpenSSH, the server gets no password and
    /// no forwarded agent.
    Doubtful,
}

/// What the `known_hosts` files say about one host.
pub struct Records {
    /// The name without its port, which a certificate must carry.
    principal: String,
    name: String,
    entries: Vec<Entry>,
    /// The entries for the name without its port, which count if there are none with it.
    portless: Vec<Entry>,
}

impl Records {
    /// `presented` is the server's key, once that is known.
    pub async fn of(
        profile: &Profile,
        presented: Option<&PublicKeyOrCertificate>,
    ) -> Result<Self, String> {
        let principal = profile.host_key_alias.clone().unwrap_or_else(|| profile.hostname.clone());
        let name = if profile.host_key_alias.is_some() || profile.port == DEFAULT_PORT {
            principal.clone()
        } else {
            format!("[{principal}]:{}", profile.port)
        };
        let files = || profile.user_known_hosts.iter().chain(&profile.system_known_hosts);
        let mut entries = known_hosts::entries_for(&name, files());
        if let Some(command) = &profile.known_hosts_command {
            let lines = command.run(&name, presented, profile.timeout * TIMEOUTS_PER_STEP).await?;
            entries.extend(known_hosts::parse(&name, &lines, Path::new("KnownHostsCommand")));
        }
        let is_listed = name == principal || entries.iter().any(|it| it.marker == Marker::Plain);
        let portless =
            if is_listed { Vec::new() } else { known_hosts::entries_for(&principal, files()) };
        Ok(Self { principal, name, entries, portless })
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.portless).filter(move |entry| entry.marker == marker)
    }

    pub fn algorithms(&self) -> Vec<Algorithm> {
        self.marked(Marker::Plain).map(|entry| entry.key.algorithm()).collect()
    }

    pub fn has_authority(&self) -> bool {
        self.marked(Marker::Authority).next().is_some()
    }

    fn check_certificate(
        &self,
        certificate: &Certificate,
        policy: &KeyPolicy,
    ) -> Result<(), &'static str> {
        let signer = certificate.signature_key();
        let principals = certificate.valid_principals();
        if !self.marked(Marker::Authority).any(|entry| entry.key == *signer) {
            Err("is signed by an unknown authority")
        } else if !policy.accepts_signature_of(certificate) {
            Err("has a signature that is not in CASignatureAlgorithms")
        } else if certificate.validate([&signer.fingerprint(HashAlg::Sha256)]).is_err() {
            Err("has expired, is not yet valid, or has a bad signature")
        } else if !certificate.cert_type().is_host() || !certificate.critical_options().is_empty() {
            Err("is not a plain host certificate")
        } else if !principals.is_empty()
            && !principals.iter().any(|it| pattern::matches(it, &self.principal))
        {
            Err("is for another host")
        } else {
            Ok(())
        }
    }
}

pub async fn verify(
    profile: &Profile,
    mut records: Records,
    presented: &PublicKeyOrCertificate,
    prompter: Option<&Prompter>,
) -> Result<Trust, String> {
    if profile.known_hosts_command.as_ref().is_some_and(|it| it.depends_on_the_key()) {
        records = Records::of(profile, Some(presented)).await?;
    }
    let key = presented.public_key().key_data().clone();
    let signer = presented.certificate().map(Certificate::signature_key);
    let mut subject =
        format!("the host key ({} {})", key.algorithm(), key.fingerprint(HashAlg::Sha256));
    let size = profile.key_policy.check_size(&key);
    size.map_err(|fault| format!("Host key verification failed: {subject} {fault}"))?;
    if let Some(entry) =
        records.marked(Marker::Revoked).find(|it| it.key == key || Some(&it.key) == signer)
    {
        return Err(format!(
            "Host key verification failed: {subject} is revoked at {}",
            entry.place
        ));
    }
    match presented
        .certificate()
        .map(|certificate| records.check_certificate(certificate, &profile.key_policy))
    {
        Some(Ok(())) => return Ok(Trust::Full),
        Some(Err(fault)) => subject += &format!(", whose certificate {fault},"),
        None => {}
    }
    if records.marked(Marker::Plain).any(|entry| entry.key == key) {
        return Ok(Trust::Full);
    }
    let name = &records.name;
    if let Some(Entry { place, .. }) = records.entries.iter().find(|it| it.marker == Marker::Plain)
    {
        let problem = format!("{subject} is not the one that {place} has for {name}");
        if profile.checking == Checking::Off {
            diagnostic::warn(Diagnostic::new(format!(
                "{problem}; going on, because checking is off"
            )));
            return Ok(Trust::Doubtful);
        }
        return Err(format!(
            "Host key verification failed: {problem}. Someone may be intercepting the connection; \
             if the host was reinstalled, remove that line"
        ));
    }
    let accepted = match (profile.checking, prompter) {
        (Checking::AcceptNew | Checking::Off, _) => true,
        (Checking::Ask, Some(prompter)) => {
            prompter.confirm(&format!("For {name}, {subject} is not known. Trust it?")).await
        }
        (Checking::Ask | Checking::Strict, _) => false,
    };
    if !accepted {
        return Err(format!(
            "Host key verification failed: {subject} is not known for {name}. Log in once with \
             ssh, or add `-o StrictHostKeyChecking=accept-new` to the SSH arguments"
        ));
    }
    remember(profile, name, &key);
    Ok(Trust::Full)
}

fn remember(profile: &Profile, name: &str, key: &KeyData) {
    let Some(file) = profile.user_known_hosts.first() else { return };
    let line = known_hosts::new_line(name, key, profile.hash_known_hosts);
    if let Err(cause) = line.and_then(|line| append(file, &line).map_err(|it| it.to_string())) {
        diagnostic::warn(Diagnostic::new(format!(
            "cannot add host keys to {}: {cause}",
            file.display()
        )));
    }
}

/// One write, so that lines from several connections do not mix.
fn append(file: &Path, line: &str) -> io::Result<()> {
    if let Some(folder) = file.parent().filter(|folder| folder.ends_with(".ssh")) {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let unfinished = fs::read(file).is_ok_and(|old| old.last().is_some_and(|it| *it != b'\n'));
    let line = if unfinished { format!("\n{line}") } else { line.to_owned() };
    File::options().append(true).create(true).open(file)?.write_all(line.as_bytes())
}
