//! Basic and Digest logins.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Client, Environment, Response, Url, header_parameter};
use crate::sys::{Algorithm, path, split_words};

pub struct Credentials {
    user: String,
    password: String,
    pub is_sent_unasked: bool,
}

impl Credentials {
    /// From the task, or else from the URL, or else from `.netrc`.
    pub fn find(client: &Client, url: &Url, environment: Environment<'_>) -> Option<Self> {
        let named = client.url_username.clone().filter(|user| !user.is_empty());
        let named = named.map(|user| (user, client.url_password.clone().unwrap_or_default()));
        if let Some((user, password)) = named.or(url.login.clone()) {
            return Some(Self { user, password, is_sent_unasked: client.force_basic_auth });
        }
        let file = path::variable("NETRC", environment)
            .unwrap_or_else(|| path::expand_home("~/.netrc", environment));
        let text = client.use_netrc.then(|| std::fs::read_to_string(file))?.ok()?;
        let (user, password) = netrc_login(&text, url.host())?;
        Some(Self { user, password, is_sent_unasked: true })
    }

    pub fn basic(&self) -> String {
        basic(&self.user, &self.password)
    }

    /// The `Authorization` header that meets the response's challenge, if it has one.
    pub fn answer(&self, response: &Response, method: &str) -> Option<String> {
        let challenge =
            response.header("www-authenticate").filter(|_| response.status == Some(401))?;
        let schemes = challenge.to_ascii_lowercase();
        match schemes.find("digest ") {
            Some(start) => self.digest(&challenge[start..], method, &response.url.target),
            None => schemes.contains("basic").then(|| self.basic()),
        }
    }

    fn digest(&self, challenge: &str, method: &str, target: &str) -> Option<String> {
        let field = |name| header_parameter(challenge, name);
        let (user, realm, nonce) = (&self.user, field("realm")?, field("nonce")?);
        let name = field("algorithm").unwrap_or("MD5".into());
        let algorithm = match &*name.to_uppercase() {
            "MD5" => Algorithm::Md5,
            "SHA" => Algorithm::Sha1,
            "SHA-256" => Algorithm::Sha256,
            _ => return None,
        };
        let hash = |parts: &[&str]| algorithm.of_bytes(parts.join(":").as_bytes());
        let (secret, action) = (hash(&[user, &realm, &self.password]), hash(&[method, target]));
        let mut header = format!(
            r#"Digest username="{user}", realm="{realm}", nonce="{nonce}", uri="{target}", algorithm={name}"#
        );
        header.extend(field("opaque").map(|opaque| format!(r#", opaque="{opaque}""#)));
        let proof = if field("qop").is_some() {
            let ours = format!("{:016x}", getrandom::u64().ok()?);
            header += &format!(r#", qop=auth, nc=00000001, cnonce="{ours}""#);
            hash(&[&secret, &nonce, "00000001", &ours, "auth", &action])
        } else {
            hash(&[&secret, &nonce, &action])
        };
        Some(format!(r#"{header}, response="{proof}""#))
    }
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn netrc_login(text: &str, host: &str) -> Option<(String, String)> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let plain = |line: &str| line.split_whitespace().map(str::to_owned).collect();
    let mut words = lines.flat_map(|line| {
        if line.contains('"') { split_words(line).unwrap_or_default() } else { plain(line) }
    });
    let mut entries: Vec<(Option<String>, String, String)> = Vec::new();
    while let Some(word) = words.next() {
        match (&*word, entries.last_mut()) {
            ("machine", _) => entries.push((words.next(), String::new(), String::new())),
            ("default", _) => entries.push(Default::default()),
            ("login" | "user", Some(entry)) => entry.1 = words.next()?,
            ("password", Some(entry)) => entry.2 = words.next()?,
            _ => _ = words.next(),
        }
    }
    let entry = |machine| entries.iter().rfind(|entry| entry.0.as_deref() == machine);
    let (_, user, password) = entry(Some(host)).or(entry(None))?.clone();
    (!user.is_empty() && !password.is_empty()).then_some((user, password))
}

#[cfg(test)]
mod tests {
    #[test]
    fn netrc_gives_a_hosts_login_or_the_default() {
        let text = "# mine\nmachine a login x password \"p q\"\ndefault\n login y\n password z\n";
        assert_eq!(super::netrc_login(text, "a"), Some(("x".into(), "p q".into())));
        assert_eq!(super::netrc_login(text, "b"), Some(("y".into(), "z".into())));
    }
}
