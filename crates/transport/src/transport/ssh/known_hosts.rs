//! `known_hosts` files, read as OpenSSH reads them.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::PublicKey;
use russh::keys::ssh_key::public::KeyData;
use sha1::Sha1;

use super::pattern;

const HASHED: &str = "|1|";
const SALT_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Plain,
    Authority,
    Revoked,
}

pub struct Entry {
    pub marker: Marker,
    pub key: KeyData,
    /// `FILE:LINE`.
    pub place: String,
}

/// The entries for one name. Files that cannot be read, and lines that make no sense, have none.
pub fn entries_for<'a>(name: &str, files: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Entry> {
    let read = |file: &PathBuf| parse(name, &fs::read(file).unwrap_or_default(), file);
    files.into_iter().flat_map(read).collect()
}

pub fn parse(name: &str, content: &[u8], file: &Path) -> Vec<Entry> {
    let entry = |(index, line): (usize, &str)| {
        let mut fields = line.split_ascii_whitespace();
        let (marker, hosts) = match fields.next()? {
            "@cert-authority" => (Marker::Authority, fields.next()?),
            "@revoked" => (Marker::Revoked, fields.next()?),
            first if first.starts_with(['#', '@']) => return None,
            hosts => (Marker::Plain, hosts),
        };
        if !names(hosts, name) {
            return None;
        }
        let key =
            PublicKey::from_openssh(&format!("{} {}", fields.next()?, fields.next()?)).ok()?;
        let place = format!("{}:{}", file.display(), index + 1);
        Some(Entry { marker, key: key.key_data().clone(), place })
    };
    let text = String::from_utf8_lossy(content);
    text.trim_start_matches('\u{feff}').lines().enumerate().filter_map(entry).collect()
}

fn names(hosts: &str, name: &str) -> bool {
    match hosts.strip_prefix(HASHED).and_then(|rest| rest.split_once('|')) {
        Some((salt, _)) => {
            BASE64_STANDARD.decode(salt).is_ok_and(|salt| hashed(name, &salt) == hosts)
        }
        // Every login goes through the whole file, and most of its lines spell out another name.
        None if !hosts.bytes().any(|byte| b"*?!".contains(&byte)) => hosts
            .split(',')
            .any(|host| host.bytes().map(|it| it.to_ascii_lowercase()).eq(name.bytes())),
        None => pattern::list_matches(hosts.to_ascii_lowercase().split(','), name),
    }
}

fn hashed(name: &str, salt: &[u8]) -> String {
    let mac = Hmac::<Sha1>::new_from_slice(salt).map(|mac| mac.chain_update(name).finalize());
    let digest = mac.map(|mac| BASE64_STANDARD.encode(mac.into_bytes())).unwrap_or_default();
    format!("{HASHED}{}|{digest}", BASE64_STANDARD.encode(salt))
}

pub fn new_line(name: &str, key: &KeyData, hash: bool) -> Result<String, String> {
    let mut salt = [0; SALT_BYTES];
    getrandom::fill(&mut salt).map_err(|error| error.to_string())?;
    let key = PublicKey::from(key.clone()).to_openssh().map_err(|error| error.to_string())?;
    Ok(format!("{} {key}\n", if hash { hashed(name, &salt) } else { name.to_owned() }))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use russh::keys::ssh_key::private::Ed25519Keypair;

    use super::*;

    fn key(seed: u8) -> KeyData {
        Ed25519Keypair::from_seed(&[seed; 32]).public.into()
    }

    fn found(name: &str, content: &[u8]) -> Vec<(Marker, KeyData)> {
        parse(name, content, Path::new("f")).into_iter().map(|it| (it.marker, it.key)).collect()
    }

    /// A line in any of the ways that people write one, and what it says about `web1.test`.
    fn random_line(random: &mut Rng, keys: &[KeyData]) -> (String, Option<(Marker, KeyData)>) {
        let (hosts, hash, applies) = *random
            .choice(&[
                ("web1.test", false, true),
                ("web1.test", true, true),
                ("web2.test", true, false),
                ("db,WEB?.test", false, true),
                ("*.test,!web1.*", false, false),
                ("!web2.test", false, false),
                ("[web1.test]:2222", false, false),
                ("web1", false, false),
                ("db,WEB1.test", false, true),
                ("web1.test,!web1.test", false, false),
            ])
            .unwrap();
        let (prefix, marker) = *random
            .choice(&[
                ("", Some(Marker::Plain)),
                ("  ", Some(Marker::Plain)),
                ("@revoked ", Some(Marker::Revoked)),
                ("@cert-authority ", Some(Marker::Authority)),
                ("@unknown ", None),
                ("# ", None),
            ])
            .unwrap();
        let key = random.choice(keys).unwrap().clone();
        let line = format!("{prefix}{}", new_line(hosts, &key, hash).unwrap().trim_end());
        let line = line.replace(' ', random.choice([" ", "\t", "  "]).unwrap());
        let ending = random.choice(["\n", "\r\n", " a comment, é\n", "\n\n"]).unwrap();
        (line + ending, marker.filter(|_| applies).map(|marker| (marker, key)))
    }

    #[test]
    fn a_file_says_what_its_lines_say_and_damage_stays_in_its_line() {
        let keys = [key(1), key(2)];
        for mut random in crate::sys::fuzz::rounds(200) {
            let (lines, expected): (String, Vec<_>) =
                (0..8).map(|_| random_line(&mut random, &keys)).unzip();
            let expected: Vec<_> = expected.into_iter().flatten().collect();
            let saved = format!("\u{feff}{}", lines.trim_end());
            assert_eq!(found("web1.test", saved.as_bytes()), expected);

            let mut damaged = random_line(&mut random, &keys).0.into_bytes();
            for _ in 0..3 {
                let at = random.usize(..damaged.len());
                damaged[at] = random.u8(..);
            }
            damaged.extend(format!("\n{lines}").bytes());
            assert!(found("web1.test", &damaged).ends_with(&expected));
        }
    }
}
