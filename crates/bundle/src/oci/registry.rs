//! Requests to registries, by the OCI distribution protocol, with their logins.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::Value as Json;

use super::credentials::{self, Login};
use super::documents::{ACCEPTED, LARGEST};
use super::reference::{DOCKER_HUB, Reference};
use crate::Sha256;
use crate::http::{self, Body, Response, Url, form_encode, header_parameter};
use crate::web::{self, Content, Fault, Outcome, Web, WebRequest};

/// How to reach registries.
#[derive(Clone, Default)]
pub struct Access {
    pub web: Web,
    /// The registries that have no TLS.
    pub plain_http: Vec<String>,
    /// A registry, and a place that is tried before it.
    pub mirrors: Vec<(String, String)>,
}

pub struct Registries {
    pub access: Access,
    logins: Option<PathBuf>,
    /// The `Authorization` header, by registry and scope.
    granted: Mutex<BTreeMap<(String, String), String>>,
}

/// One repository, for reading or for writing.
pub struct Repository<'a> {
    registries: &'a Registries,
    image: Reference,
    scope: String,
    base: String,
}

impl Registries {
    pub fn new(access: Access) -> Self {
        Self { access, logins: credentials::file(), granted: Mutex::default() }
    }

    /// `actions` is `pull`, or `pull,push`.
    pub fn repository(&self, image: &Reference, actions: &str) -> Repository<'_> {
        let Reference { registry, repository, .. } = image;
        let scheme = if self.access.plain_http.contains(registry) { "http" } else { "https" };
        let host = if registry == DOCKER_HUB { "registry-1.docker.io" } else { registry };
        Repository {
            registries: self,
            image: image.clone(),
            scope: format!("repository:{repository}:{actions}"),
            base: format!("{scheme}://{host}/v2/{repository}"),
        }
    }

    /// The image at each of its registry's mirrors, and then at home.
    pub fn places(&self, image: &Reference) -> Result<Vec<Reference>, String> {
        let mirrors = self.access.mirrors.iter().filter(|(of, _)| *of == image.registry);
        mirrors.map(|(_, place)| image.below(place)).chain([Ok(image.clone())]).collect()
    }
}

impl Repository<'_> {
    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.base)
    }

    /// How progress bars and messages name one of its blobs.
    pub fn label(&self, digest: &Sha256) -> String {
        format!("{} ({})", self.image, &digest.as_str()[..12])
    }

    pub fn manifest(&self, selector: &str) -> Outcome<Vec<u8>> {
        let url = self.url(&format!("manifests/{selector}"));
        let ask = WebRequest::new("GET", &url).with("accept", ACCEPTED.join(", "));
        web::with_retries(|| Content::of(self.send(&ask)?)?.bytes(LARGEST))
    }

    pub fn blob(&self, digest: &Sha256, offset: u64) -> Outcome<Content> {
        let url = self.url(&format!("blobs/{digest}"));
        Content::of(self.send(&WebRequest::new("GET", &url).starting_at(offset))?)
    }

    /// Logs in when it is asked to, and so again when a token has expired.
    pub fn send(&self, ask: &WebRequest<'_>) -> Outcome<Response> {
        let (Registries { access, granted, .. }, home) = (self.registries, Url::parse(&self.base)?);
        let is_home = |url: &Url| url.authority == home.authority && url.scheme == home.scheme;
        let goes_home = is_home(&Url::parse(ask.url)?);
        let attempt = |grant: Option<String>| {
            let mut ask = ask.clone();
            if goes_home && let Some(grant) = grant {
                ask.headers.push(("authorization", grant));
            }
            access.web.send(ask)
        };
        let key = (self.image.registry.clone(), self.scope.clone());
        let known = granted.lock().get(&key).cloned();
        let response = attempt(known)?;
        let challenge = response.header("www-authenticate");
        let challenge = match challenge {
            Some(challenge) if response.status == Some(401) && is_home(&response.url) => challenge,
            _ => return Ok(response),
        };
        let file = self.registries.logins.as_deref();
        let login = file.map(|file| credentials::find(file, &self.image.registry));
        let login = login.transpose().map_err(Fault::Permanent)?.flatten();
        let grant = self.answer(&challenge, login.as_ref())?;
        let response = attempt(Some(grant.clone()))?;
        if response.status == Some(401) {
            return Err(self.refusal(login.as_ref()));
        }
        granted.lock().insert(key, grant);
        Ok(response)
    }

    fn answer(&self, challenge: &str, login: Option<&Login>) -> Outcome<String> {
        let basic = match login {
            Some(Login::Password { user, password }) => Some(http::basic(user, password)),
            _ => None,
        };
        let is_bearer = challenge.to_ascii_lowercase().starts_with("bearer");
        let realm = match header_parameter(challenge, "realm") {
            Some(realm) if is_bearer => realm,
            _ => return basic.ok_or_else(|| self.refusal(login)),
        };
        let is_plain = |url: &str| url.starts_with("http://");
        if !(realm.starts_with("https://") || is_plain(&realm) && is_plain(&self.base)) {
            let realm = web::shown(&realm);
            return Err(Fault::Permanent(format!("it asks for a login without TLS, at {realm}")));
        }
        let service = header_parameter(challenge, "service").unwrap_or_default();
        let query = format!("service={}&scope={}", form_encode(&service), form_encode(&self.scope));
        let web = &self.registries.access.web;
        let response = if let Some(Login::IdentityToken(token)) = login {
            let grant = "grant_type=refresh_token&client_id=muster&refresh_token";
            let form = format!("{query}&{grant}={}", form_encode(token));
            let kind = "application/x-www-form-urlencoded";
            web.send(WebRequest::new("POST", &realm).sending(kind, Body::Bytes(form.as_bytes())))?
        } else {
            let url = format!("{realm}{}{query}", if realm.contains('?') { '&' } else { '?' });
            let headers = Vec::from_iter(basic.map(|basic| ("authorization", basic)));
            web.send(WebRequest { headers, ..WebRequest::new("GET", &url) })?
        };
        if matches!(response.status, Some(401 | 403)) {
            return Err(self.refusal(login));
        }
        let said = Content::of(response)?.bytes(LARGEST)?;
        let said: Json = serde_json::from_slice(&said).unwrap_or_default();
        let mut tokens = ["token", "access_token"].into_iter().filter_map(|key| said[key].as_str());
        match tokens.find(|token| !token.is_empty()) {
            Some(token) => Ok(format!("Bearer {token}")),
            None => Err(Fault::Permanent(format!("{} gave no token", web::shown(&realm)))),
        }
    }

    fn refusal(&self, login: Option<&Login>) -> Fault {
        let (registry, file) = (&self.image.registry, self.registries.logins.clone());
        let file = file.unwrap_or_else(|| "DOCKER_CONFIG".into());
        Fault::Permanent(match login {
            Some(_) => format!("{registry} refuses the login that {} has for it", file.display()),
            None => format!(
                "{registry} has no such image, or wants a login and {} has none for it",
                file.display()
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::web::tests::{answer, server};

    #[test]
    fn a_token_is_fetched_with_the_login_and_renewed_when_it_expires() {
        for (entry, sent) in [
            (r#"{"auth": "bWU6cA=="}"#, "authorization: Basic bWU6cA=="),
            (r#"{"identitytoken": "a b"}"#, "refresh_token=a+b"),
        ] {
            let tokens = [r#"{"token": "one"}"#, r#"{"token": "", "access_token": "two"}"#];
            let (realm, logins) = server(tokens.map(|body| answer("200 OK", body)).into());
            let challenge = format!(r#"Bearer realm="http://{realm}/token",service="a,b""#);
            let refusal = answer(&format!("401 No\nWWW-Authenticate: {challenge}"), "");
            let found = answer("200 OK", "{}");
            let (registry, requests) =
                server(vec![refusal.clone(), found.clone(), found.clone(), refusal, found]);
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!(r#"{{"auths": {{"{registry}": {entry}}}}}"#)).unwrap();
            let registries = Registries {
                access: Access { plain_http: vec![registry.clone()], ..Access::default() },
                logins: Some(file.path().into()),
                granted: Mutex::default(),
            };
            let image = Reference::parse(&format!("{registry}/team/app:1")).unwrap();
            for _ in 0..3 {
                assert_eq!(registries.repository(&image, "pull").manifest("1").unwrap(), b"{}");
            }
            let used = Vec::from_iter(requests.iter().map(|head| {
                let token = head.lines().find_map(|line| line.strip_prefix("authorization: "));
                token.unwrap_or("none").to_owned()
            }));
            assert_eq!(used, ["none", "Bearer one", "Bearer one", "Bearer one", "Bearer two"]);
            let login = logins.recv().unwrap();
            assert!(
                login.contains("service=a%2Cb&scope=repository%3Ateam%2Fapp%3Apull"),
                "{login}"
            );
            assert!(login.contains(sent), "{login}");
        }
    }
}
