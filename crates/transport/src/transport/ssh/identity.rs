//! The keys to log in with, from files and from ssh-agent.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use russh::keys::agent::AgentIdentity;
use russh::keys::{self, Certificate, PrivateKey, PublicKey};
use tokio::sync::OnceCell;

use super::profile::Profile;
use super::prompt::Prompter;
use crate::protocol::Secret;
use crate::sys::error_text;

const PASSPHRASE_TRIES: usize = 3;

pub struct Identity {
    /// How messages name it.
    pub label: String,
    pub signer: Signer,
    pub certificate: Option<Certificate>,
    /// A file, which ssh-agent's keys may have kept from its turn.
    pub waits_for_agent: bool,
}

impl Identity {
    fn new(label: String, signer: Signer, certificate: Option<Certificate>) -> Self {
        Self { label, signer, certificate, waits_for_agent: false }
    }

    fn is_same(&self, other: &Self) -> bool {
        let has_key = other.signer.public_key().is_some_and(|key| self.signer.has(key.key_data()));
        has_key && self.certificate == other.certificate
    }
}

#[derive(Clone)]
pub enum Signer {
    File(Arc<KeyFile>),
    Agent(PublicKey),
}

impl Signer {
    pub fn public_key(&self) -> Option<&PublicKey> {
        match self {
            Self::File(file) => file.public.as_ref(),
            Self::Agent(key) => Some(key),
        }
    }

    fn is_ready(&self) -> bool {
        matches!(self, Self::File(file) if matches!(file.private.get(), Some(Ok(_))))
    }

    fn has(&self, key: &keys::ssh_key::public::KeyData) -> bool {
        self.public_key().is_some_and(|own| own.key_data() == key)
    }
}

pub struct KeyFile {
    path: PathBuf,
    text: String,
    /// Unknown only for an encrypted PEM file with no `.pub` beside it.
    public: Option<PublicKey>,
    private: OnceCell<Result<Arc<PrivateKey>, String>>,
}

impl KeyFile {
    fn parse(path: &Path, text: String) -> Self {
        let beside = || keys::load_public_key(with_suffix(path, ".pub")).ok();
        let unusable = |public, why: &str| (public, Some(Err(why.to_owned())));
        let (public, private) = match keys::decode_secret_key(&text, None) {
            Ok(key) if key.algorithm().as_str().starts_with("sk-") => unusable(
                Some(key.public_key().clone()),
                "a hardware key needs ssh-agent or the `openssh` connection",
            ),
            Ok(key) => (Some(key.public_key().clone()), Some(Ok(Arc::new(key)))),
            Err(_) if text.contains("ENCRYPTED") => (beside(), None),
            Err(error) => {
                match (PrivateKey::from_openssh(&text), PublicKey::from_openssh(text.trim())) {
                    (Ok(locked), _) if locked.is_encrypted() => {
                        (Some(locked.public_key().clone()), None)
                    }
                    (_, Ok(public)) => {
                        unusable(Some(public), "a public key that ssh-agent does not hold")
                    }
                    _ => unusable(None, &format!("not a private key: {error}")),
                }
            }
        };
        Self { path: path.to_owned(), text, public, private: OnceCell::new_with(private) }
    }

    pub fn is_locked(&self) -> bool {
        !self.private.initialized()
    }

    /// Asks for the passphrase once a run, however many hosts take the key.
    pub async fn unlock(&self, prompter: Option<&Prompter>) -> Result<Arc<PrivateKey>, String> {
        const LOCKED: &str =
            "it needs a passphrase, and there is nobody to ask; add it to ssh-agent";
        let Some(prompter) = prompter else {
            return self.private.get().cloned().unwrap_or_else(|| Err(LOCKED.to_owned()));
        };
        let ask = || async {
            for _ in 0..PASSPHRASE_TRIES {
                let question = format!("Enter passphrase for key '{}': ", self.path.display());
                let passphrase = prompter.passphrase(&question).await.ok_or(LOCKED)?;
                if let Ok(key) = keys::decode_secret_key(&self.text, Some(&passphrase.0)) {
                    return Ok(Arc::new(key));
                }
            }
            Err("the passphrase is wrong".to_owned())
        };
        self.private.get_or_init(ask).await.clone()
    }
}

/// Key files by their content, since a playbook may write one and then use it.
#[derive(Default)]
pub struct Keyring(Mutex<HashMap<String, Arc<KeyFile>>>);

impl Keyring {
    fn load(&self, path: &Path) -> io::Result<Arc<KeyFile>> {
        let text = fs::read_to_string(path)
            .or_else(|error| fs::read_to_string(with_suffix(path, ".pub")).map_err(|_| error))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut files = self.0.lock();
        Ok(files
            .entry(text.clone())
            .or_insert_with(|| Arc::new(KeyFile::parse(path, text)))
            .clone())
    }

    /// A key that a variable holds. It is never written to a file.
    pub fn given(&self, text: &Secret, passphrase: Option<&Secret>) -> Result<Identity, String> {
        const LABEL: &str = "ansible_private_key";
        let text = text.0.trim().replace("\r\n", "\n") + "\n";
        let file = match self.0.lock().entry(text.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => {
                let key = keys::decode_secret_key(&text, None)
                    .or_else(|_| keys::decode_secret_key(&text, passphrase.map(|it| &*it.0)))
                    .map_err(|_| "not a private key, or its passphrase is missing or wrong")?;
                let public = Some(key.public_key().clone());
                let private = OnceCell::new_with(Some(Ok(Arc::new(key))));
                entry
                    .insert(Arc::new(KeyFile { path: LABEL.into(), text, public, private }))
                    .clone()
            }
        };
        Ok(Identity::new(LABEL.into(), Signer::File(file), None))
    }

    /// The identities in OpenSSH's order: the certificates that are named, ssh-agent's keys that
    /// are also files, its other keys, and the other files. What cannot be used is added to `notes`.
    pub fn identities(
        &self,
        profile: &Profile,
        held: Vec<AgentIdentity>,
        notes: &mut Vec<String>,
    ) -> Vec<Identity> {
        let mut in_files = self.in_files(profile, notes);
        let (mut in_both, mut in_agent) = (Vec::new(), Vec::new());
        for held in held.into_iter().map(agent_identity) {
            match in_files.iter().position(|file| file.is_same(&held)).map(|at| in_files.remove(at))
            {
                // A key that is at hand saves the agent's round trip, and its question.
                Some(file) if file.signer.is_ready() => in_both.push(file),
                Some(file) => in_both.push(Identity { signer: held.signer, ..file }),
                None => in_agent.push(held),
            }
        }
        let signer_of = |certificate: &Certificate| {
            let all = in_both.iter().chain(&in_agent).chain(&in_files);
            let mut plain = all.filter(|it| it.certificate.is_none());
            Some(plain.find(|it| it.signer.has(certificate.public_key()))?.signer.clone())
        };
        let mut certified = Vec::new();
        for path in &profile.certificate_files {
            match keys::load_openssh_certificate(path) {
                Ok(certificate) => certified.extend(signer_of(&certificate).map(|signer| {
                    Identity::new(path.display().to_string(), signer, Some(certificate))
                })),
                Err(error) => notes.push(format!("{} ({error})", path.display())),
            }
        }
        // The certificate beside a locked file is signed for by the agent, if that has the key.
        let signers: Vec<_> =
            in_files.iter().map(|it| signer_of(it.certificate.as_ref()?)).collect();
        in_agent.retain(|_| !profile.identities_only);
        for (file, signer) in in_files.iter_mut().zip(signers) {
            file.signer = signer.unwrap_or_else(|| file.signer.clone());
            file.waits_for_agent = !in_agent.is_empty();
        }
        let mut identities: Vec<_> =
            [certified, in_both, in_agent, in_files].into_iter().flatten().collect();
        identities.retain(|Identity { label, signer, certificate, .. }| {
            let Some(key) = signer.public_key() else { return true };
            let allowed = profile.key_policy.check_for_login(key.key_data(), certificate.is_some());
            allowed.inspect_err(|why| notes.push(format!("{label} ({why})"))).is_ok()
        });
        identities
    }

    /// Each key file, followed by the certificate beside it.
    fn in_files(&self, profile: &Profile, notes: &mut Vec<String>) -> Vec<Identity> {
        let missing = profile.missing_identities.iter();
        notes.extend(missing.map(|file| format!("{file} (No such file or directory)")));
        let mut identities = Vec::new();
        for path in indexmap::IndexSet::<&PathBuf>::from_iter(&profile.identity_files) {
            let signer = match self.load(path) {
                Ok(file) => Signer::File(file),
                Err(error) => {
                    if !profile.default_identities || error.kind() != io::ErrorKind::NotFound {
                        notes.push(format!("{} ({})", path.display(), error_text(&error)));
                    }
                    continue;
                }
            };
            identities.push(Identity::new(path.display().to_string(), signer.clone(), None));
            let beside = with_suffix(path, "-cert.pub");
            if profile.certificate_files.is_empty()
                && let Ok(certificate) = keys::load_openssh_certificate(&beside)
                && signer.has(certificate.public_key())
            {
                identities.push(Identity::new(
                    beside.display().to_string(),
                    signer,
                    Some(certificate),
                ));
            }
        }
        identities
    }
}

fn agent_identity(held: AgentIdentity) -> Identity {
    let key = held.public_key().into_owned();
    let label =
        format!("ssh-agent's key {} {}", key.fingerprint(keys::HashAlg::Sha256), held.comment());
    let certificate = match held {
        AgentIdentity::Certificate { certificate, .. } => Some(certificate),
        AgentIdentity::PublicKey { .. } => None,
    };
    Identity::new(label.trim_end().to_owned(), Signer::Agent(key), certificate)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
