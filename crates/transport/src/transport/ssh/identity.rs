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
        Ok(Identity { label: LABEL.into(), signer: Signer::File(file), certificate: None })
    }

    /// The identities in the order to try them. Files that cannot be read are added to `notes`.
    ///
    /// A server allows few tries, so keys that the user named come before the agent's.
    pub fn identities(
        &self,
        profile: &Profile,
        held: Vec<AgentIdentity>,
        notes: &mut Vec<String>,
    ) -> Vec<Identity> {
        let mut in_agent: Vec<_> = held.into_iter().map(agent_identity).collect();
        let mut certificates = Vec::new();
        for path in &profile.certificate_files {
            match keys::load_openssh_certificate(path) {
                Ok(certificate) => certificates.push((path.clone(), certificate)),
                Err(error) => notes.push(format!("{} ({error})", path.display())),
            }
        }
        let mut from_files = Vec::new();
        for path in indexmap::IndexSet::<&PathBuf>::from_iter(&profile.identity_files) {
            let file = match self.load(path) {
                Ok(file) => file,
                Err(error)
                    if profile.default_identities && error.kind() == io::ErrorKind::NotFound =>
                {
                    continue;
                }
                Err(error) => {
                    notes.push(format!("{} ({})", path.display(), error_text(&error)));
                    continue;
                }
            };
            let beside = with_suffix(path, "-cert.pub");
            if let (true, Ok(certificate)) =
                (profile.certificate_files.is_empty(), keys::load_openssh_certificate(&beside))
            {
                certificates.push((beside, certificate));
            }
            let is_same = |it: &mut Identity| {
                file.public.as_ref().is_some_and(|key| it.signer.has(key.key_data()))
            };
            let same: Vec<_> = in_agent.extract_if(.., is_same).collect();
            let (plain, certified): (Vec<_>, Vec<_>) =
                same.into_iter().partition(|it| it.certificate.is_none());
            let is_ready = matches!(file.private.get(), Some(Ok(_)));
            let by_agent = plain.into_iter().next().filter(|_| !is_ready).map(|it| it.signer);
            from_files.extend(certified);
            let signer = by_agent.unwrap_or(Signer::File(file));
            from_files.push(Identity {
                label: path.display().to_string(),
                signer,
                certificate: None,
            });
        }
        let certify = |(path, certificate): (PathBuf, Certificate)| {
            let mut plain =
                from_files.iter().chain(&in_agent).filter(|it| it.certificate.is_none());
            let signer = plain.find(|it| it.signer.has(certificate.public_key()))?.signer.clone();
            Some(Identity {
                label: path.display().to_string(),
                signer,
                certificate: Some(certificate),
            })
        };
        let certified: Vec<_> = certificates.into_iter().filter_map(certify).collect();
        in_agent.retain(|_| !profile.identities_only);
        let mut identities: Vec<_> =
            [certified, from_files, in_agent].into_iter().flatten().collect();
        // Nobody is asked to unlock a key that they did not name while another may do.
        identities.sort_by_key(|identity| match &identity.signer {
            Signer::File(file) => profile.default_identities && file.is_locked(),
            Signer::Agent(_) => false,
        });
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
    Identity { label: label.trim_end().to_owned(), signer: Signer::Agent(key), certificate }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
