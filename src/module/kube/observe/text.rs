//! Single settings out of the files that kubeadm writes, which operators may have edited since.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The file's text, or nothing if it cannot be read.
pub fn read(path: impl AsRef<Path>) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

pub fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

fn yaml_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The first value of `key` in block-style YAML, at any depth.
pub fn yaml_scalar<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    yaml_lines(text)
        .find_map(|line| line.trim_start_matches(['-', ' ']).strip_prefix(key)?.strip_prefix(':'))
        .map(unquote)
        .filter(|value| !value.is_empty())
}

/// The list of scalars under `key`, in block or flow style.
pub fn yaml_list(text: &str, key: &str) -> Vec<String> {
    let mut lines = yaml_lines(text);
    let items: Vec<_> = match lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':')) {
        None => Vec::new(),
        Some("") => lines.map_while(|line| line.strip_prefix("- ")).collect(),
        Some(flow) => flow.trim().trim_matches(['[', ']']).split(',').collect(),
    };
    items.into_iter().map(unquote).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// The last value given to `--name`, which is the one that counts.
pub fn flag<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(name)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

/// Every scalar of block-style YAML by its path, as in `logging/verbosity`. A list's items are
/// joined by commas.
pub fn yaml_settings(text: &str) -> BTreeMap<String, String> {
    let (mut settings, mut path) = (BTreeMap::<String, String>::new(), Vec::new());
    let joined =
        |path: &[(usize, &str)]| path.iter().map(|(_, key)| *key).collect::<Vec<_>>().join("/");
    let mut list_depth = None;
    for raw in text.lines() {
        let Some(line) = yaml_lines(raw).next() else { continue };
        let depth = raw.len() - raw.trim_start().len();
        if line.starts_with("- ") || list_depth.is_some_and(|list| depth > list) {
            list_depth = list_depth.or(Some(depth));
            let items = settings.entry(joined(&path)).or_default();
            items.extend((!items.is_empty()).then_some(','));
            items.push_str(unquote(line.strip_prefix("- ").unwrap_or(line)));
        } else if let Some((key, value)) = line.split_once(':') {
            list_depth = None;
            path.retain(|(outer, _)| *outer < depth);
            path.push((depth, unquote(key)));
            if !value.is_empty() {
                settings.insert(joined(&path), unquote(value).to_owned());
            }
        }
    }
    settings
}

/// As PEM, whether the kubeconfig holds it or names its file.
pub fn client_certificate(kubeconfig: &str) -> Option<String> {
    let embedded = yaml_scalar(kubeconfig, "client-certificate-data");
    embedded
        .and_then(|encoded| String::from_utf8(STANDARD.decode(encoded).ok()?).ok())
        .or_else(|| yaml_scalar(kubeconfig, "client-certificate").map(read))
}

pub fn first_certificate(pem: &str) -> Option<Vec<u8>> {
    let body = pem.split("-----BEGIN CERTIFICATE-----").nth(1)?.split("-----").next()?;
    STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
}

/// All the files of a folder, as one text.
pub fn read_folder(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| read(entry.path())).collect()
}

/// The node that a kubelet's client certificate is for.
pub fn certified_node(pem: &str) -> Option<String> {
    const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
    let der = first_certificate(pem)?;
    (0..der.len()).find_map(|start| {
        let (length, rest) = match der[start..].strip_prefix(&COMMON_NAME)? {
            [_, 0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
            [_, 0x81, length, rest @ ..] | [_, length, rest @ ..] => (u16::from(*length), rest),
            _ => return None,
        };
        let name = str::from_utf8(rest.get(..length.into())?).ok()?;
        name.strip_prefix("system:node:").map(str::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_survive_hand_editing() {
        for text in [
            "spec:\n  containers:\n  - command: []\n    image: r/x:v1\n    imagePullPolicy: Never\n",
            "    imagePullPolicy: Never\r\n    # image: old\r\n  - image: \"r/x:v1\" # pinned",
        ] {
            assert_eq!(yaml_scalar(text, "image"), Some("r/x:v1"), "{text}");
        }
        assert_eq!(yaml_scalar("endpoint: \"\"\n", "endpoint"), None);
    }

    #[test]
    fn lists_come_in_both_styles() {
        for text in ["dns:\n- a\n  # c\n- 'b'\nnext:\n- z\n", "dns: [a, \"b\"]\r\n"] {
            assert_eq!(yaml_list(text, "dns"), ["a", "b"], "{text}");
        }
        assert!(yaml_list("dns: []\n", "dns").is_empty());
    }

    #[test]
    fn settings_are_found_by_their_paths() {
        let text =
            "a:\r\n  b: 1 # c\r\n  l:\r\n  - x\r\n  - k: v\r\n    m: w\r\n\r\n  d: \"0s\"\r\ne: {}";
        let settings: Vec<_> =
            yaml_settings(text).iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(settings, ["a/b=1", "a/d=0s", "a/l=x,k: v,m: w", "e={}"]);
    }

    #[test]
    fn the_last_flag_wins() {
        let arguments =
            ["kubelet", "--config=a", "--config", "b", "--config-dir=c"].map(String::from);
        assert_eq!(flag(&arguments, "config"), Some("b"));
        assert_eq!(flag(&arguments, "root-dir"), None);
    }

    #[test]
    fn the_node_name_is_the_subject_not_the_issuer() {
        assert_eq!(certified_node(include_str!("kubelet-client.crt")).as_deref(), Some("site-w1"));
        assert_eq!(certified_node("-----BEGIN CERTIFICATE-----\nBgNVBAMM\n"), None);
    }
}
