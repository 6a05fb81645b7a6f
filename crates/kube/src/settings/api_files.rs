//! The files that muster gives every API server: the audit policy, and the key that encrypts Secrets.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use crate::module::{Failure, Result};
use crate::observe::{document, text};
use crate::transaction::FileEdit;

pub const FOLDER: &str = "/etc/kubernetes/muster";
pub const AUDIT_POLICY: &str = "audit-policy.yaml";
pub const ENCRYPTION: &str = "encryption.yaml";
const PROVIDERS: &str = "/resources/0/providers";

/// Texts by their names in [`FOLDER`].
pub type Files = BTreeMap<String, String>;

pub fn present() -> Files {
    let read = |name: &str| (name.to_owned(), text::read(Path::new(FOLDER).join(name)));
    [AUDIT_POLICY, ENCRYPTION].map(read).into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

/// With a new key. An API server writes with the first provider, and reads with any.
pub fn new_encryption(is_in_use: bool) -> Result<String> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| Failure::because("cannot make a key", error))?;
    let key = json!({"secretbox": {"keys": [{"name": "key1", "secret": STANDARD.encode(key)}]}});
    let plain = json!({"identity": {}});
    let providers = if is_in_use { [key, plain] } else { [plain, key] };
    document::to_yaml(&json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": providers}],
    }))
}

/// The same configuration, with its key first if that only reads so far.
fn in_use(encryption: &str) -> Json {
    let mut config = document::parse(encryption);
    if let Some(Json::Array(providers)) = config.pointer_mut(PROVIDERS)
        && providers.len() == 2
        && providers[0].get("identity").is_some()
    {
        providers.swap(0, 1);
    }
    config
}

/// What must be written to get from `present` to `wanted`. A key is never replaced, and with `encrypts`
/// it is put to use.
pub fn edits(present: &Files, wanted: &Files, encrypts: bool) -> Result<Vec<FileEdit>> {
    let edit = |name: &str, text: &str| FileEdit::text(Path::new(FOLDER).join(name), 0o600, text);
    let mut edits = Vec::new();
    if let Some(policy) = wanted.get(AUDIT_POLICY)
        && present.get(AUDIT_POLICY).map(|own| document::parse(own))
            != Some(document::parse(policy))
    {
        edits.push(edit(AUDIT_POLICY, policy));
    }
    match (present.get(ENCRYPTION), wanted.get(ENCRYPTION)) {
        (Some(own), Some(shared)) if in_use(own) != in_use(shared) => {
            return Err(Failure::new(format!(
                "{FOLDER}/{ENCRYPTION} differs between the control planes, so one could not read \
                 what another writes. Give them all the same file"
            )));
        }
        (Some(own), Some(_)) if encrypts && in_use(own) != document::parse(own) => {
            edits.push(edit(ENCRYPTION, &document::to_yaml(&in_use(own))?));
        }
        (None, Some(shared)) => edits.push(edit(ENCRYPTION, shared)),
        _ => {}
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_key(text: &str) -> Files {
        [(ENCRYPTION.to_owned(), text.to_owned())].into()
    }

    fn writer(edits: &[FileEdit]) -> Json {
        let text = String::from_utf8(edits[0].content.clone().unwrap()).unwrap();
        document::parse(&text).pointer(PROVIDERS).unwrap()[0].clone()
    }

    #[test]
    fn a_key_first_reads_then_writes_and_never_goes_back() {
        let reading = with_key(&new_encryption(false).unwrap());
        assert!(writer(&edits(&Files::new(), &reading, false).unwrap()).get("identity").is_some());
        assert!(edits(&reading, &reading, false).unwrap().is_empty());

        let second = edits(&reading, &reading, true).unwrap();
        assert!(writer(&second).get("secretbox").is_some());
        let writing = with_key(&String::from_utf8(second[0].content.clone().unwrap()).unwrap());
        for encrypts in [false, true] {
            assert!(edits(&writing, &reading, encrypts).unwrap().is_empty());
        }
    }

    #[test]
    fn another_key_is_refused() {
        let [own, other] = [(); 2].map(|()| with_key(&new_encryption(true).unwrap()));
        assert!(
            edits(&own, &other, true).is_err_and(|failure| failure.message.contains("differs"))
        );
    }
}
