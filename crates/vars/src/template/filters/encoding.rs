//! Base64 and digests.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use sha2::Digest;

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::foreign;
use crate::template::plugins::{Kind, Table};
use crate::template::python::{Args, Data, binary};

pub const FILTERS: Table = &[
    ("b64encode", base64_encode),
    ("b64decode", base64_decode),
    ("hash", hash),
    ("md5", |_, value, args| args.none().and_then(|()| hex_digest(&value, "md5"))),
    ("sha1 checksum", |_, value, args| args.none().and_then(|()| hex_digest(&value, "sha1"))),
    ("to_uuid", to_uuid),
];

fn bytes_of(value: &Data, encoding: &str) -> Outcome<Vec<u8>> {
    value.as_bytes().map_or_else(|| binary::encode(&value.show()?, encoding), |it| Ok(it.to_vec()))
}

fn base64_encode(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [encoding, url_safe] = args.bind(["encoding", "urlsafe"])?;
    let text = STANDARD.encode(bytes_of(&value, &encoding.text_or("utf-8")?)?);
    Ok(if url_safe.flag(false)? { text.replace('+', "-").replace('/', "_") } else { text }.into())
}

fn base64_decode(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [encoding, url_safe] = args.bind(["encoding", "urlsafe"])?;
    let mut text = value.to_text()?.to_string();
    if url_safe.flag(false)? {
        text = text.replace('-', "+").replace('_', "/");
    }
    Ok(binary::decode(&lenient_base64(&text)?, &encoding.text_or("utf-8")?)?.into())
}

/// As Python does, this skips foreign characters and stops at the padding.
pub(super) fn lenient_base64(text: &str) -> Outcome<Vec<u8>> {
    let kept: String =
        text.chars().filter(|it| it.is_ascii_alphanumeric() || "+/=".contains(*it)).collect();
    let (digits, rest) = kept.split_at(kept.find('=').unwrap_or(kept.len()));
    if rest.len() < digits.len().next_multiple_of(4) - digits.len() {
        fail!("Incorrect padding");
    }
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let decoded = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(digits);
    decoded.map_err(|_| Fault::new("Invalid base64-encoded string"))
}

pub(super) const DIGESTS: [&str; 10] = [
    "md5", "sha1", "sha224", "sha256", "sha384", "sha3_224", "sha3_256", "sha3_384", "sha3_512",
    "sha512",
];

pub(super) fn digest(bytes: &[u8], algorithm: &str) -> Outcome<Vec<u8>> {
    Ok(match algorithm.to_lowercase().replace("sha-", "sha").as_str() {
        "md5" => md5::Md5::digest(bytes).to_vec(),
        "sha1" => sha1::Sha1::digest(bytes).to_vec(),
        "sha224" => sha2::Sha224::digest(bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(bytes).to_vec(),
        "sha384" => sha2::Sha384::digest(bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(bytes).to_vec(),
        "sha3_224" => sha3::Sha3_224::digest(bytes).to_vec(),
        "sha3_256" => sha3::Sha3_256::digest(bytes).to_vec(),
        "sha3_384" => sha3::Sha3_384::digest(bytes).to_vec(),
        "sha3_512" => sha3::Sha3_512::digest(bytes).to_vec(),
        _ => {
            return Err(Fault::new(format!(
                "unsupported hash type {algorithm}: muster has md5, sha1, and the sha2 and sha3 families"
            )));
        }
    })
}

fn hex_digest(value: &Data, algorithm: &str) -> Outcome<Data> {
    Ok(hex::encode(digest(&bytes_of(value, "utf-8")?, algorithm)?).into())
}

fn hash(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [algorithm] = args.bind(["hashtype"])?;
    let algorithm = algorithm.text_or("sha1")?;
    match digest(&bytes_of(&value, "utf-8")?, &algorithm) {
        Ok(digest) => Ok(hex::encode(digest).into()),
        Err(lack) => {
            let args = Args { positional: vec![value, algorithm.into()], keyword: Vec::new() };
            foreign::fall_back(context, Kind::Filter, "hash", &args, lack)
        }
    }
}

fn to_uuid(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
    let [namespace] = args.bind(["namespace"])?;
    let namespace = namespace.or(ANSIBLE_NAMESPACE).show()?;
    let Ok(parsed) = uuid::Uuid::parse_str(&namespace) else {
        fail!("Invalid value '{namespace}' for 'namespace': badly formed hexadecimal UUID string");
    };
    let hashed = digest(&[parsed.as_bytes(), &bytes_of(&value, "utf-8")?[..]].concat(), "sha1")?;
    let bytes = hashed.first_chunk().copied().unwrap_or_default();
    Ok(uuid::Builder::from_sha1_bytes(bytes).into_uuid().to_string().into())
}
