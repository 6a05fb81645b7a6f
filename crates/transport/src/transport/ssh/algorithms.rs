//! Which algorithms are offered, and the user's changes to those lists.

use russh::keys::Algorithm;
use russh::{Preferred, kex};

use super::options::Options;
use super::pattern;

/// A list's defaults in order of preference, and the weak ones that a user may add.
struct AlgorithmList {
    keyword: &'static str,
    defaults: &'static str,
    on_request: &'static str,
}

/// OpenSSH's sntrup761 is left out: it costs a tenth of a second on each side of every login.
const KEY_EXCHANGES: AlgorithmList = AlgorithmList {
    keyword: "KexAlgorithms",
    defaults: "mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org \
        ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521 diffie-hellman-group16-sha512 \
        diffie-hellman-group18-sha512 diffie-hellman-group14-sha256 \
        diffie-hellman-group-exchange-sha256",
    on_request: "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1",
};
/// AES-GCM comes first because processors do it in hardware, several times faster than ChaCha20.
const CIPHERS: AlgorithmList = AlgorithmList {
    keyword: "Ciphers",
    defaults: "aes128-gcm@openssh.com aes256-gcm@openssh.com chacha20-poly1305@openssh.com \
        aes128-ctr aes192-ctr aes256-ctr",
    on_request: "",
};
const MACS: AlgorithmList = AlgorithmList {
    keyword: "MACs",
    defaults: "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha2-256 hmac-sha2-512",
    on_request: "hmac-sha1-etm@openssh.com hmac-sha1",
};
const HOST_KEYS: AlgorithmList = AlgorithmList {
    keyword: "HostKeyAlgorithms",
    defaults: "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 \
        rsa-sha2-512 rsa-sha2-256",
    on_request: "ssh-rsa",
};
const CERTIFICATE_SUFFIX: &str = "-cert-v01@openssh.com";

#[derive(Debug, PartialEq)]
pub struct Algorithms {
    key_exchanges: Vec<&'static str>,
    ciphers: Vec<&'static str>,
    macs: Vec<&'static str>,
    host_keys: Vec<&'static str>,
}

impl Algorithms {
    pub fn read(options: &Options) -> Result<Self, String> {
        let choose = |menu: AlgorithmList| menu.choose(options.first(&menu.keyword.to_lowercase()));
        Ok(Self {
            key_exchanges: choose(KEY_EXCHANGES)?,
            ciphers: choose(CIPHERS)?,
            macs: choose(MACS)?,
            host_keys: choose(HOST_KEYS)?,
        })
    }

    /// Asks first for a kind of host key that is on record, and for a certificate if one could
    /// be checked.
    pub fn preferred(&self, known: &[Algorithm], certificates: bool) -> Preferred {
        let mut keys: Vec<_> = self.host_keys.iter().flat_map(|it| Algorithm::new(it)).collect();
        let same_kind =
            |a: &Algorithm, b: &Algorithm| a == b || (a.clone().is_rsa() && b.clone().is_rsa());
        keys.sort_by_key(|key| !known.iter().any(|known| same_kind(known, key)));
        let mut kex = named(&self.key_exchanges);
        kex.extend([kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT]);
        Preferred {
            kex: kex.into(),
            host_key_certificates: if certificates { keys.clone() } else { Vec::new() }.into(),
            key: keys.into(),
            cipher: named(&self.ciphers).into(),
            mac: named(&self.macs).into(),
            ..Preferred::DEFAULT
        }
    }
}

fn named<Name: for<'a> TryFrom<&'a str>>(names: &[&str]) -> Vec<Name> {
    names.iter().filter_map(|name| Name::try_from(name).ok()).collect()
}

impl AlgorithmList {
    /// A list replaces the defaults; with `+`, `^` or `-` it adds to their end or start, or removes.
    fn choose(&self, setting: Option<&str>) -> Result<Vec<&'static str>, String> {
        let defaults = self.defaults.split_whitespace();
        let Some(setting) = setting else { return Ok(defaults.collect()) };
        let patterns = setting.trim_start_matches(['+', '^', '-']).split(',');
        let known = defaults.clone().chain(self.on_request.split_whitespace());
        let listed = patterns.clone().flat_map(|listed| {
            let plain = listed.trim_end_matches(CERTIFICATE_SUFFIX);
            known.clone().filter(move |name| pattern::matches(plain, name))
        });
        let chosen: indexmap::IndexSet<_> = match setting.chars().next() {
            Some('+') => defaults.chain(listed).collect(),
            Some('^') => listed.chain(defaults).collect(),
            Some('-') => {
                defaults.filter(|name| !pattern::list_matches(patterns.clone(), name)).collect()
            }
            _ => listed.collect(),
        };
        if chosen.is_empty() {
            let known = known.collect::<Vec<_>>().join(", ");
            return Err(format!(
                "{} `{setting}` leaves none of those supported: {known}",
                self.keyword
            ));
        }
        Ok(chosen.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_changed_as_in_openssh() {
        let menu = AlgorithmList { keyword: "Ciphers", defaults: "a1 a2 b", on_request: "weak" };
        for (setting, expected) in [
            ("b,unknown,a*", "b a1 a2"),
            ("+weak,b", "a1 a2 b weak"),
            ("^b", "b a1 a2"),
            ("-a?", "b"),
        ] {
            assert_eq!(menu.choose(Some(setting)).unwrap().join(" "), expected);
        }
        assert!(menu.choose(Some("none")).unwrap_err().starts_with("Ciphers `none` leaves none"));
    }

    #[test]
    fn the_library_has_every_listed_algorithm() {
        let all = |menu: AlgorithmList| menu.choose(Some("*")).unwrap();
        let (key_exchanges, ciphers) = (all(KEY_EXCHANGES), all(CIPHERS));
        let listed =
            Algorithms { key_exchanges, ciphers, macs: all(MACS), host_keys: all(HOST_KEYS) };
        let offered = listed.preferred(&[], false);
        assert_eq!(
            [offered.kex.len() - 2, offered.cipher.len(), offered.mac.len(), offered.key.len()],
            [&listed.key_exchanges, &listed.ciphers, &listed.macs, &listed.host_keys].map(Vec::len)
        );
    }
}
