//! The cookies of one request and its redirects, kept and sent by the rules of RFC 6265.

use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::Url;

#[derive(Default)]
pub struct Jar(Vec<Cookie>);

pub struct Cookie {
    pub name: String,
    pub value: String,
    domain: String,
    /// The cookie named its `Domain`.
    is_for_subdomains: bool,
    path: String,
    is_secure: bool,
}

impl Jar {
    /// Takes in a `Set-Cookie` header that came from `url`.
    pub fn receive(&mut self, url: &Url, header: &str) {
        let Some((cookie, has_expired)) = Cookie::parse(url, header) else { return };
        self.0.retain(|old| {
            (&old.name, &old.domain, &old.path) != (&cookie.name, &cookie.domain, &cookie.path)
        });
        if !has_expired {
            self.0.push(cookie);
        }
    }

    /// The `Cookie` header for a request to `url`.
    pub fn header_for(&self, url: &Url) -> Option<String> {
        let mut cookies: Vec<_> = self.0.iter().filter(|cookie| cookie.belongs_at(url)).collect();
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let pairs = cookies.into_iter().map(ToString::to_string);
        pairs.reduce(|all, pair| format!("{all}; {pair}"))
    }

    pub fn into_cookies(self) -> Vec<Cookie> {
        self.0
    }
}

impl Cookie {
    /// With whether it has expired. `None` for one that `url` may not set.
    fn parse(url: &Url, header: &str) -> Option<(Self, bool)> {
        let mut parts = header.split(';');
        let (name, value) = parts.next()?.split_once('=')?;
        let attributes: Vec<_> =
            parts.map(|part| part.split_once('=').unwrap_or((part, ""))).collect();
        let attribute = |wanted: &str| {
            let found =
                attributes.iter().rfind(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.trim())
        };
        let host = url.host().to_ascii_lowercase();
        let domain = attribute("domain").map(|it| it.trim_start_matches('.').to_ascii_lowercase());
        let domain = domain.filter(|domain| !domain.is_empty());
        if domain.as_ref().is_some_and(|domain| !is_in_domain(&host, domain)) {
            return None;
        }
        let folder = url.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        let has_expired = match attribute("max-age").and_then(|age| age.parse::<i64>().ok()) {
            Some(seconds) => seconds <= 0,
            None => attribute("expires").and_then(date).is_some_and(|end| end < Timestamp::now()),
        };
        let cookie = Self {
            name: name.trim().into(),
            value: value.trim().into(),
            is_for_subdomains: domain.is_some(),
            domain: domain.unwrap_or(host),
            path: match attribute("path") {
                Some(path) if path.starts_with('/') => path.into(),
                _ if folder.is_empty() => "/".into(),
                _ => folder.into(),
            },
            is_secure: attribute("secure").is_some(),
        };
        Some((cookie, has_expired))
    }

    fn belongs_at(&self, url: &Url) -> bool {
        let host = url.host().to_ascii_lowercase();
        let is_below =
            |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        (host == self.domain || self.is_for_subdomains && is_in_domain(&host, &self.domain))
            && (self.path == "/" || url.path().strip_prefix(&self.path).is_some_and(is_below))
            && (!self.is_secure || url.scheme == "https")
    }
}

impl fmt::Display for Cookie {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.name, self.value)
    }
}

/// An address has no domain above it, and a top-level domain is nobody's.
fn is_in_domain(host: &str, domain: &str) -> bool {
    let is_below = host.strip_suffix(domain).is_some_and(|start| start.ends_with('.'));
    host == domain || is_below && domain.contains('.') && host.parse::<IpAddr>().is_err()
}

/// Many servers write the day as `01-Jan-1970`.
fn date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text.replace('-', " ")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(received: &[(&str, &str)], to: &str) -> String {
        let mut jar = Jar::default();
        for (url, header) in received {
            jar.receive(&Url::parse(url).unwrap(), header);
        }
        jar.header_for(&Url::parse(to).unwrap()).unwrap_or_default()
    }

    #[test]
    fn a_cookie_goes_only_where_it_belongs() {
        for (attributes, to, is_sent) in [
            ("", "http://A.site.test:81/app/x", true),
            ("", "https://a.site.test/app", true),
            ("", "https://a.site.test/application", false),
            ("", "https://a.site.test/", false),
            ("", "https://b.a.site.test/app/", false),
            ("Path=/", "https://a.site.test", true),
            ("Secure", "https://a.site.test/app/", true),
            ("Secure", "http://a.site.test/app/", false),
            ("Domain=.site.test", "https://b.site.test/app/", true),
            ("Domain=site.test", "https://othersite.test/app/", false),
            ("Domain=other.test", "https://other.test/app/", false),
            ("Domain=test", "https://other.test/app/", false),
            ("Max-Age=0", "https://a.site.test/app/", false),
            ("Expires=Thu, 01-Jan-1970 00:00:01 GMT", "https://a.site.test/app/", false),
            ("Expires=Fri, 01 Jan 2999 00:00:00 GMT", "https://a.site.test/app/", true),
            ("Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:01 GMT", "https://a.site.test/app/", true),
        ] {
            let header = format!("id=7; {attributes}");
            let found = sent(&[("https://a.site.test/app/login", &header)], to);
            assert_eq!(found, if is_sent { "id=7" } else { "" }, "{attributes} to {to}");
        }
        assert_eq!(sent(&[("http://10.0.0.1/", "id=7; Domain=0.0.1")], "http://11.0.0.1/"), "");
    }

    #[test]
    fn only_its_own_host_replaces_or_deletes_a_cookie() {
        let (ours, theirs) = ("http://a.test/", "http://b.test/");
        assert_eq!(sent(&[(ours, "id=1"), (theirs, "id=2")], ours), "id=1");
        assert_eq!(sent(&[(ours, "id=1"), (ours, "b=3"), (ours, "id=2")], ours), "b=3; id=2");
        assert_eq!(sent(&[(ours, "id=1"), (ours, "id=; Max-Age=0")], ours), "");
    }
}
