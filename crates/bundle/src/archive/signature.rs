//! Signatures of the manifest, in the format of `ssh-keygen -Y sign`.

use std::path::Path;

use russh::keys::ssh_key::{LineEnding, SshSig};
use russh::keys::{self, HashAlg, PrivateKey, PublicKey};

use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::value::Position;

/// Keeps a signature that was made for another purpose from passing as ours.
const NAMESPACE: &str = "muster-bundle";

pub struct SigningKey(PrivateKey);

impl SigningKey {
    /// Asks for the passphrase, if it has one.
    pub fn read(path: &Path) -> Result<Self> {
        let text = loader::read_text(path)?;
        let unusable = |cause: String| {
            Diagnostic::new(format!("cannot sign with {}: {cause}", path.display()))
                .hint("it takes a private key, as `ssh-keygen -t ed25519` makes")
        };
        let key = match keys::decode_secret_key(&text, None) {
            Err(keys::Error::KeyIsEncrypted) => {
                let prompt = format!("Passphrase of {}: ", path.display());
                let passphrase = rpassword::prompt_password(prompt)
                    .map_err(|error| unusable(format!("cannot ask for its passphrase: {error}")))?;
                keys::decode_secret_key(&text, Some(&passphrase))
            }
            other => other,
        };
        let key = Self(key.map_err(|error| unusable(error.to_string()))?);
        key.sign(b"a trial, before anything is downloaded").map_err(unusable)?;
        Ok(key)
    }

    pub(super) fn sign(&self, manifest: &[u8]) -> std::result::Result<String, String> {
        let signature = self.0.sign(NAMESPACE, HashAlg::Sha512, manifest);
        signature.and_then(|it| it.to_pem(LineEnding::LF)).map_err(|error| error.to_string())
    }
}

/// The keys whose signature the operator accepts.
pub struct Signers(Vec<PublicKey>);

impl Signers {
    /// Public keys, one a line, as in a `.pub` file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = loader::read_text(path)?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let keys = lines.map(|(number, line)| {
            let words = Vec::from_iter(line.split_whitespace().take(2));
            PublicKey::from_openssh(&words.join(" ")).map_err(|_| {
                Diagnostic::new("this is no public key")
                    .at(&Position::of_file(path).at(number, 1))
                    .hint("each line is one key, as in id_ed25519.pub")
            })
        });
        match keys.collect::<Result<Vec<_>>>()? {
            keys if keys.is_empty() => {
                Err(Diagnostic::new(format!("{} holds no key", path.display())))
            }
            keys => Ok(Self(keys)),
        }
    }

    pub(super) fn accept(&self, signer: &PublicKey) -> bool {
        self.0.iter().any(|key| key.key_data() == signer.key_data())
    }
}

/// The key that made the signature, if that is a signature of this manifest.
pub fn signer(manifest: &[u8], signature: &[u8]) -> Option<PublicKey> {
    let signature = SshSig::from_pem(signature).ok()?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAMESPACE, manifest, &signature).ok()?;
    Some(key)
}
