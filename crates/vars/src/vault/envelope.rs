//! The vault format: a header line, then the hex of three hex lines (salt, HMAC, ciphertext).

use aes::Aes256;
use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::diagnostic::{Diagnostic, Result};

const MAGIC: &str = "$ANSIBLE_VAULT";
const CIPHER: &str = "AES256";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const KEY_ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE_WIDTH: usize = 80;

pub fn is_encrypted(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    bytes.strip_prefix(MAGIC.as_bytes()).is_some_and(|rest| rest.starts_with(b";"))
}

pub struct Envelope {
    /// The vault id of format 1.2.
    pub label: Option<String>,
    salt: Vec<u8>,
    signature: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause: &str| Diagnostic::new(format!("the vault is damaged: {cause}"));
        let bytes = bytes.trim_ascii_start();
        if !is_encrypted(bytes) {
            return Err(Diagnostic::new("input is not vault encrypted data"));
        }
        let text = str::from_utf8(bytes).map_err(|_| damaged("it is not text"))?;
        let (header, body) = text.split_once(['\n', '\r']).ok_or_else(|| {
            damaged("nothing follows its first line")
                .hint("in YAML, write '!vault |' so that the lines stay apart")
        })?;
        let label = match header.split(';').map(str::trim).collect::<Vec<_>>()[1..] {
            ["1.1" | "1.2", CIPHER] => None,
            ["1.1" | "1.2", CIPHER, label, ..] => Some(label.to_owned()),
            _ => {
                let message = format!("only vault formats 1.1 and 1.2 with {CIPHER} are supported");
                return Err(Diagnostic::new(message));
            }
        };
        let unhex = |digits: &[u8]| {
            hex::decode(digits).map_err(|_| damaged("its body is not pairs of hexadecimal digits"))
        };
        let fields = unhex(body.split_whitespace().collect::<String>().as_bytes())?;
        let [salt, signature, ciphertext] =
            fields.splitn(3, |&byte| byte == b'\n').collect::<Vec<_>>()[..]
        else {
            return Err(damaged("its body is cut short"));
        };
        Ok(Self {
            label,
            salt: unhex(salt)?,
            signature: unhex(signature)?,
            ciphertext: unhex(ciphertext)?,
        })
    }

    pub fn seal(plaintext: &[u8], password: &[u8], label: Option<&str>, salt: Vec<u8>) -> Self {
        let (mut cipher, signer) = keys(password, &salt);
        let padding = BLOCK - plaintext.len() % BLOCK;
        let mut ciphertext = [plaintext, &[padding as u8; BLOCK][..padding]].concat();
        cipher.apply_keystream(&mut ciphertext);
        let signature = signer.chain_update(&ciphertext).finalize().into_bytes().to_vec();
        Self { label: label.map(str::to_owned), salt, signature, ciphertext }
    }

    /// `None` if the password is wrong or the content was altered.
    pub fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let (mut cipher, signer) = keys(password, &self.salt);
        signer.chain_update(&self.ciphertext).verify_slice(&self.signature).ok()?;
        let mut plaintext = self.ciphertext.clone();
        cipher.apply_keystream(&mut plaintext);
        let padding = usize::from(*plaintext.last()?);
        plaintext.truncate(plaintext.len().checked_sub(padding)?);
        Some(plaintext)
    }

    pub fn to_text(&self) -> String {
        let mut text = match &self.label {
            Some(label) => format!("{MAGIC};1.2;{CIPHER};{label}\n"),
            None => format!("{MAGIC};1.1;{CIPHER}\n"),
        };
        let fields = [&self.salt, &self.signature, &self.ciphertext].map(hex::encode).join("\n");
        for line in fields.as_bytes().chunks(LINE_WIDTH / 2) {
            text.push_str(&hex::encode(line));
            text.push('\n');
        }
        text
    }
}

fn keys(password: &[u8], salt: &[u8]) -> (ctr::Ctr128BE<Aes256>, Hmac<Sha256>) {
    let mut material = [0; 80];
    pbkdf2::pbkdf2_hmac::<Sha256>(password, salt, KEY_ROUNDS, &mut material);
    let (cipher_key, signing_key, counter) = (&material[..32], &material[32..64], &material[64..]);
    (
        KeyIvInit::new_from_slices(cipher_key, counter).expect("the lengths are fixed"),
        KeyInit::new_from_slice(signing_key).expect("HMAC takes a key of any length"),
    )
}
