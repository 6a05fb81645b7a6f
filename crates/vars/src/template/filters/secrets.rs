//! Password hashes and vaults. No message here repeats a secret.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, NO_PAD};

use crate::template::Dialect;
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::external::{entropy, observe};
use crate::template::foreign;
use crate::template::plugins::{Kind, Table};
use crate::template::python::{Args, Data, binary};
use crate::value::bytes;
use crate::vault::{Secret, Secrets, is_encrypted};

pub const FILTERS: Table =
    &[("password_hash", password_hash), ("vault", vault), ("unvault", unvault)];

const CRYPT_ALPHABET: &[u8; 64] =
    b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The schemes of `crypt(3)`, with passlib's defaults.
#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Md5,
    Bcrypt,
    Sha256,
    Sha512,
}

impl Scheme {
    pub fn named(name: &str) -> Outcome<Self> {
        Ok(match name.strip_suffix("_crypt").unwrap_or(name) {
            "md5" => Self::Md5,
            "blowfish" | "bcrypt" => Self::Bcrypt,
            "sha256" => Self::Sha256,
            "sha512" => Self::Sha512,
            _ => {
                return Err(Fault::new(format!(
                    "{name} is not in the list of supported algorithms: md5, blowfish, sha256, sha512"
                )));
            }
        })
    }

    fn salt_size(self) -> usize {
        [8, 22, 16, 16][self as usize]
    }

    pub fn random_salt(self, context: &Context, size: Option<usize>) -> Outcome<String> {
        let bytes = entropy(context, size.unwrap_or(self.salt_size()))?;
        Ok(bytes.iter().map(|byte| char::from(CRYPT_ALPHABET[usize::from(byte % 64)])).collect())
    }

    /// From 2.21 on a salt is not used as it is, but as the random bytes that libxcrypt makes one from.
    pub fn salt_from(self, context: &Context, given: &str) -> Outcome<String> {
        if context.templar().dialect() < Dialect::V221 {
            return Ok(given.into());
        }
        self.check_salt(given)?;
        let seed = given.as_bytes();
        if self == Self::Bcrypt {
            let engine = GeneralPurpose::new(&base64::alphabet::BCRYPT, NO_PAD);
            return Ok(engine.encode(&seed[..16]));
        }
        if seed.len() < 3 {
            fail!("Failed to generate salt: it needs at least 3 characters");
        }
        // It takes three bytes at a time, but never the last one.
        Ok(seed[..seed.len() - 1]
            .chunks_exact(3)
            .take(self.salt_size() / 4)
            .flat_map(letters)
            .collect())
    }

    fn check_salt(self, salt: &str) -> Outcome<()> {
        if salt.len() > self.salt_size() || self == Self::Bcrypt && salt.len() != self.salt_size() {
            fail!("Could not hash the secret: the salt must have {} characters", self.salt_size());
        }
        if !salt.bytes().all(|byte| CRYPT_ALPHABET.contains(&byte)) {
            fail!("Could not hash the secret: a salt may hold only letters, digits, '.' and '/'");
        }
        Ok(())
    }

    pub fn hash(
        self,
        password: &str,
        salt: &str,
        rounds: Option<u32>,
        ident: Option<&str>,
    ) -> Outcome<String> {
        self.check_salt(salt)?;
        let (password, salt_bytes) = (&*bytes::from_text(password), salt.as_bytes());
        let rounds = rounds.unwrap_or([0, 12, 535_000, 656_000][self as usize]);
        let cost = || {
            sha_crypt::Params::new(rounds)
                .map_err(|_| Fault::new("rounds must be from 1000 to 999999999"))
        };
        let (id, digest) = match self {
            Self::Md5 => return binary::decode(&md5crypt::md5crypt(password, salt_bytes), "ascii"),
            Self::Bcrypt => return bcrypt_hash(password, salt, rounds, ident.unwrap_or("2b")),
            Self::Sha256 => {
                (5, sha_crypt_text(&sha_crypt::sha256_crypt(password, salt_bytes, cost()?)))
            }
            Self::Sha512 => {
                (6, sha_crypt_text(&sha_crypt::sha512_crypt(password, salt_bytes, cost()?)))
            }
        };
        let rounds = if rounds == 5000 { String::new() } else { format!("rounds={rounds}$") };
        Ok(format!("${id}${rounds}{salt}${digest}"))
    }
}

fn bcrypt_hash(password: &[u8], salt: &str, cost: u32, ident: &str) -> Outcome<String> {
    let version = match ident {
        "2a" => bcrypt::Version::TwoA,
        "2b" => bcrypt::Version::TwoB,
        "2y" => bcrypt::Version::TwoY,
        _ => fail!("muster supports the bcrypt idents 2a, 2b and 2y, not '{ident}'"),
    };
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone);
    let salt =
        GeneralPurpose::new(&base64::alphabet::BCRYPT, config).decode(salt).map_err(Fault::new)?;
    let salt = salt.first_chunk().copied().unwrap_or_default();
    Ok(bcrypt::hash_with_salt(password, cost, salt)
        .map_err(Fault::new)?
        .format_for_version(version))
}

/// SHA-crypt's own spelling of its digest. The crate's takes the salt for binary, so is of no use.
fn sha_crypt_text(digest: &[u8]) -> String {
    let third = digest.len() / 3;
    let mut bytes = Vec::new();
    for index in 0..third {
        let mut triple = [0, 1, 2].map(|part| digest[index + part * third]);
        if digest.len() == 64 {
            triple.rotate_left(index % 3)
        } else {
            triple.rotate_right(index % 3)
        }
        bytes.extend(triple.into_iter().rev());
    }
    bytes.extend(&digest[3 * third..]);
    bytes.chunks(3).flat_map(letters).collect()
}

/// Up to three bytes in crypt's base64, which starts with the lowest bits.
fn letters(group: &[u8]) -> impl Iterator<Item = char> {
    let bits = group.iter().rev().fold(0, |bits, byte| bits << 8 | usize::from(*byte));
    (0..=group.len()).map(move |place| char::from(CRYPT_ALPHABET[bits >> (6 * place) & 63]))
}

fn password_hash(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let [scheme, salt, salt_size, rounds, ident] =
        args.clone().bind(["hashtype", "salt", "salt_size", "rounds", "ident"])?;
    let scheme = match Scheme::named(&scheme.text_or("sha512")?) {
        Ok(scheme) => scheme,
        Err(lack) => {
            args.positional.insert(0, value);
            return foreign::fall_back(context, Kind::Filter, "password_hash", &args, lack);
        }
    };
    let salt = match salt.get().map(|salt| salt.show()).transpose()?.filter(|salt| !salt.is_empty())
    {
        Some(salt) => scheme.salt_from(context, &salt)?,
        None => scheme.random_salt(context, Some(salt_size.size(0)?).filter(|size| *size > 0))?,
    };
    let rounds =
        rounds.get().map(|rounds| rounds.show()?.parse::<u32>().map_err(Fault::new)).transpose()?;
    Ok(scheme
        .hash(value.text()?, &salt, rounds.filter(|it| *it > 0), ident.optional_text()?.as_deref())?
        .into())
}

fn secret(password: Data, label: Option<Data>) -> Outcome<Secret> {
    let label = label.unwrap_or_else(|| "filter_default".into());
    Ok(Secret::new(label.text()?, password.text()?.as_bytes()))
}

fn vault(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [password, salt, label, wrap, old_label] =
        args.bind(["secret", "salt", "vault_id", "wrap_object", "vaultid"])?;
    let wraps = wrap.flag(false)?;
    if wraps && !context.is_legacy() {
        // There, ansible-core's value is the password.
        fail!("muster supports wrap_object only in the dialect 2.18");
    }
    let secret = secret(password.required()?, label.get().or(old_label.get()))?;
    let salt = salt.get().map(|salt| salt.show()).transpose()?;
    if salt.as_deref() == Some("") {
        fail!("Unable to encrypt: Empty or invalid salt");
    }
    let sealed = observe(context, "vault", std::slice::from_ref(&value), || {
        Ok(secret.encrypt(&bytes::from_text(value.text()?), salt.as_deref())?.into())
    })?;
    Ok(match sealed.as_text().filter(|_| wraps) {
        Some(sealed) => Data::Str(context.templar().vaults.wrap(sealed)),
        None => (&sealed).into(),
    })
}

fn unvault(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [password, label, old_label] = args.bind(["secret", "vault_id", "vaultid"])?;
    let secret = secret(password.required()?, label.get().or(old_label.get()))?;
    if !is_encrypted(value.text()?.as_bytes()) {
        return Ok(value);
    }
    Ok(binary::decode(
        &Secrets::new(vec![secret], false).decrypt(value.text()?.as_bytes())?,
        "utf-8",
    )?
    .into())
}
