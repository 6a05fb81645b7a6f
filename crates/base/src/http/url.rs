//! URLs, kept as they were written.

use std::fmt;

use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode,
};

use super::Error;

/// Its `Display` leaves out the login and the fragment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub scheme: String,
    /// The host, and the port if one is written.
    pub authority: String,
    /// The path and the query.
    pub target: String,
    pub login: Option<(String, String)>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim().split('#').next().unwrap_or_default();
        let (scheme, rest) = split_scheme(text)
            .ok_or_else(|| Error::Invalid(format!("unknown url type: '{text}'")))?;
        let (location, target) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())),
            None => ("", rest),
        };
        let (login, authority) =
            location.rsplit_once('@').map_or((None, location), |(login, host)| (Some(login), host));
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        let login = login.map(|(user, password)| (percent_decode(user), percent_decode(password)));
        Ok(Self {
            scheme: scheme.to_lowercase(),
            authority: authority.into(),
            target: target.into(),
            login,
        })
    }

    /// Without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        self.split_port().0.trim_matches(['[', ']'])
    }

    pub fn port(&self) -> Result<u16, Error> {
        match self.split_port().1 {
            "" => Ok(if self.scheme == "https" { 443 } else { 80 }),
            port => port.parse().map_err(|_| Error::Invalid(format!("nonnumeric port in {self}"))),
        }
    }

    fn split_port(&self) -> (&str, &str) {
        self.authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .unwrap_or((&self.authority, ""))
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// The last part of the path, or `index.html` if that is no file's name.
    pub fn file_name(&self) -> &str {
        self.path()
            .rsplit('/')
            .next()
            .filter(|name| !matches!(*name, "" | "." | ".."))
            .unwrap_or("index.html")
    }

    /// The scheme, host and port, spelt alike whether or not a default port is written.
    pub fn origin(&self) -> String {
        let host = self.split_port().0.to_lowercase();
        format!("{}://{host}:{}", self.scheme, self.port().unwrap_or_default())
    }

    /// Whether a login or a cookie that was meant for `first` may follow a redirect to here.
    pub fn may_share_secrets_of(&self, first: &Self) -> bool {
        self.host().eq_ignore_ascii_case(first.host())
            && (self.scheme == "https" || first.scheme != "https")
    }

    /// Where a reference on this page leads.
    pub fn join(&self, reference: &str) -> Result<Self, Error> {
        let reference = utf8_percent_encode(reference, UNSAFE).to_string();
        let origin = format!("{}://{}", self.scheme, self.authority);
        let folder = self.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        Self::parse(&match reference.chars().next() {
            _ if split_scheme(&reference).is_some() => reference,
            _ if reference.starts_with("//") => format!("{}:{reference}", self.scheme),
            None | Some('#') => self.to_string(),
            Some('?') => format!("{origin}{}{reference}", self.path()),
            Some('/') => origin + &without_dots(&reference),
            Some(_) => origin + &without_dots(&format!("{folder}/{reference}")),
        })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}{}", self.scheme, self.authority, self.target)
    }
}

/// What may not stand in a request line.
pub(super) const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'<').add(b'>').add(b'`').add(b'"');

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let is_scheme = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    text.split_once(':').filter(|(scheme, _)| is_scheme(scheme))
}

fn without_dots(target: &str) -> String {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    kept.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    format!("/{}{query}", kept.join("/"))
}

pub fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// One name or value of an HTML form.
pub fn form_encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~').remove(b' ');
    utf8_percent_encode(text, RESERVED).to_string().replace(' ', "+")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_follow_a_redirect_only_on_their_host_and_never_out_of_tls() {
        for (first, next, expected) in [
            ("http://a.test", "https://A.test:8443", true),
            ("https://a.test", "http://a.test", false),
            ("https://a.test", "https://b.a.test", false),
        ] {
            let [first, next] = [first, next].map(|url| Url::parse(url).unwrap());
            assert_eq!(next.may_share_secrets_of(&first), expected, "{next}");
        }
    }

    #[test]
    fn a_default_port_makes_no_other_origin() {
        let origin = |url| Url::parse(url).unwrap().origin();
        assert_eq!(origin("https://A.test:443/x"), origin("https://a.test/y"));
        assert_ne!(origin("http://a.test:443"), origin("https://a.test"));
        assert_ne!(origin("https://a.test:5000"), origin("https://a.test"));
    }

    #[test]
    fn references_resolve_against_the_page() {
        let page = Url::parse("http://me:p%40ss@[::1]:81/a/b/c?q#top").unwrap();
        assert_eq!((page.host(), page.port().unwrap()), ("::1", 81));
        assert_eq!(page.login, Some(("me".into(), "p@ss".into())));
        for (reference, expected) in [
            ("d e", "http://[::1]:81/a/b/d%20e"),
            ("../d?x=../y", "http://[::1]:81/a/d?x=../y"),
            ("/../d/.", "http://[::1]:81/d/"),
            ("?r", "http://[::1]:81/a/b/c?r"),
            ("//other/x", "http://other/x"),
            ("https://other", "https://other"),
        ] {
            assert_eq!(page.join(reference).unwrap().to_string(), expected);
        }
    }
}
