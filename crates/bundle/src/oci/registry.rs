//! Requests to registries, by the OCI distribution protocol, with their logins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde_json::Value as Json;

use super::credentials::{self, Login};
use super::documents::{ACCEPTED, LARGEST};
use super::reference::{DOCKER_HUB, Reference};
use crate::Sha256;
use crate::http::{self, Body, Response, Url, form_encode, header_parameter};
use crate::web::{self, Content, Fault, Outcome, Web, WebRequest};

/// For one request: a gateway's, and those of the registries behind it.
const MOST_LOGINS: usize = 3;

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
    logins: Vec<PathBuf>,
    /// The `Authorization` header, by origin and scope.
    granted: Mutex<BTreeMap<(String, String), String>>,
}

/// One repository, for reading or for writing.
pub struct Repository<'a> {
    registries: &'a Registries,
    image: Reference,
    scope: String,
    base: String,
}

/// A host that wants a login.
struct Asker<'a> {
    registry: String,
    is_plain: bool,
    /// With the file that has it.
    login: Option<(Login, &'a Path)>,
}

impl Registries {
    pub fn new(access: Access) -> Self {
        Self { access, logins: credentials::files(), granted: Mutex::default() }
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

    /// The digest of a manifest that it has. Asking so does not count against a quota of pulls.
    pub fn digest(&self, selector: &str) -> Outcome<Option<Sha256>> {
        let url = self.url(&format!("manifests/{selector}"));
        let ask = WebRequest::new("HEAD", &url).with("accept", ACCEPTED.join(", "));
        let response = web::with_retries(|| self.send(&ask))?;
        let digest = response.header("docker-content-digest").filter(|_| response.is_success());
        Ok(digest.and_then(|digest| digest.try_into().ok()))
    }

    pub fn blob(&self, digest: &Sha256, offset: u64) -> Outcome<Content> {
        let url = self.url(&format!("blobs/{digest}"));
        Content::of(self.send(&WebRequest::new("GET", &url).starting_at(offset))?)
    }

    /// Logs in when it is asked to, and so again when a token has expired. A host that the registry
    /// redirects to may ask too, and gets only the login that is filed under its own name.
    pub fn send(&self, ask: &WebRequest<'_>) -> Outcome<Response> {
        let Registries { access, granted, .. } = self.registries;
        let key = |url: &Url| (url.origin(), self.scope.clone());
        let mut fresh: BTreeMap<_, (String, Fault)> = BTreeMap::new();
        for _ in 0..=MOST_LOGINS {
            let grant = |url: &Url| match fresh.get(&key(url)) {
                Some((grant, _)) => Some(grant.clone()),
                None => granted.lock().get(&key(url)).cloned(),
            };
            let response = access.web.send_authorized(ask.clone(), &grant)?;
            if response.status == Some(401)
                && let Some((_, refusal)) = fresh.remove(&key(&response.url))
            {
                return Err(refusal);
            }
            let challenges = response.header("www-authenticate");
            let Some(challenges) = challenges.filter(|_| response.status == Some(401)) else {
                granted.lock().extend(fresh.into_iter().map(|(key, (grant, _))| (key, grant)));
                return Ok(response);
            };
            let asker = self.asker(&response.url)?;
            let grant = self.answer(&challenges, &asker)?;
            fresh.insert(key(&response.url), (grant, self.refusal(&asker)));
        }
        Err(Fault::Permanent("it sends us from one login to the next".into()))
    }

    fn asker(&self, url: &Url) -> Outcome<Asker<'_>> {
        let is_home = url.origin() == Url::parse(&self.base)?.origin();
        let (registry, repository) = match is_home {
            true => (&self.image.registry, &*self.image.repository),
            false => (&url.authority, url.path().trim_start_matches("/v2/")),
        };
        let is_plain = url.scheme != "https";
        // The registry itself is without TLS only if the user said so.
        let may_log_in =
            is_home || !is_plain || self.registries.access.plain_http.contains(registry);
        let mut login = None;
        for file in self.registries.logins.iter().filter(|_| may_log_in) {
            if let Some(found) =
                credentials::find(file, registry, repository).map_err(Fault::Permanent)?
            {
                login = Some((found, file.as_path()));
                break;
            }
        }
        Ok(Asker { registry: registry.clone(), is_plain, login })
    }

    fn answer(&self, challenges: &str, asker: &Asker<'_>) -> Outcome<String> {
        let login = asker.login.as_ref().map(|(login, _)| login);
        let basic = match login {
            Some(Login::Password { user, password }) => Some(http::basic(user, password)),
            _ => None,
        };
        let challenge = bearer_challenge(challenges);
        let Some(realm) = header_parameter(challenge, "realm") else {
            return basic.ok_or_else(|| self.refusal(asker));
        };
        if !(realm.starts_with("https://") || realm.starts_with("http://") && asker.is_plain) {
            let realm = web::shown(&realm);
            return Err(Fault::Permanent(format!("it asks for a login without TLS, at {realm}")));
        }
        let service = header_parameter(challenge, "service").unwrap_or_default();
        // Behind a gateway, the repository has another name.
        let own = format!("repository:{}:", self.image.repository);
        let asked = header_parameter(challenge, "scope");
        let scope = asked.as_ref().filter(|scope| !scope.starts_with(&own)).unwrap_or(&self.scope);
        let query = format!("service={}&scope={}", form_encode(&service), form_encode(scope));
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
            return Err(self.refusal(asker));
        }
        let said = Content::of(response)?.bytes(LARGEST)?;
        let said: Json = serde_json::from_slice(&said).unwrap_or_default();
        let mut tokens = ["token", "access_token"].into_iter().filter_map(|key| said[key].as_str());
        match tokens.find(|token| !token.is_empty()) {
            Some(token) => Ok(format!("Bearer {token}")),
            None => Err(Fault::Permanent(format!("{} gave no token", web::shown(&realm)))),
        }
    }

    fn refusal(&self, Asker { registry, login, .. }: &Asker<'_>) -> Fault {
        Fault::Permanent(match login {
            Some((_, file)) => {
                format!("{registry} refuses the login that {} has for it", file.display())
            }
            None => {
                let files = self.registries.logins.iter().map(|file| file.display().to_string());
                let files = Vec::from_iter(files).join(", ");
                format!(
                    "{registry} has no such image, or wants a login and there is none for it in {files}"
                )
            }
        })
    }
}

/// The header from its Bearer challenge on, which need not be the first; or else nothing.
fn bearer_challenge(header: &str) -> &str {
    let mut is_quoted = false;
    let commas = header.match_indices(|letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    });
    let starts = [0].into_iter().chain(commas.map(|(place, _)| place + 1));
    let mut rests = starts.map(|start| header[start..].trim_start());
    let is_bearer =
        |rest: &&str| rest.get(..7).is_some_and(|it| it.eq_ignore_ascii_case("bearer "));
    rests.find(is_bearer).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::web::tests::{answer, server};

    #[test]
    fn a_host_behind_a_gateway_gets_its_own_token_and_not_the_gateways_login() {
        let (realm, logins) = server(vec![answer("200 OK", r#"{"token": "far"}"#)]);
        let challenges = format!(
            "401 No\nWWW-Authenticate: Basic realm=\"a, Bearer b\"\n\
             WWW-Authenticate: Bearer realm=\"http://{realm}/token\",scope=\"repository:real/app:pull\""
        );
        let (far, at_far) = server(vec![answer(&challenges, ""), answer("200 OK", "{}")]);
        let moved =
            answer(&format!("307 Moved\nLocation: http://{far}/v2/real/app/manifests/1"), "");
        let (gateway, at_gateway) = server(vec![
            answer("401 No\nWWW-Authenticate: Basic realm=\"gateway\"", ""),
            moved.clone(),
            moved,
        ]);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!(r#"{{"auths": {{"{gateway}": {{"auth": "bWU6cA=="}}}}}}"#))
            .unwrap();
        let registries = Registries {
            access: Access { plain_http: vec![gateway.clone(), far], ..Access::default() },
            logins: vec![file.path().into()],
            granted: Mutex::default(),
        };
        let image = Reference::parse(&format!("{gateway}/vanity:1")).unwrap();
        assert_eq!(registries.repository(&image, "pull").manifest("1").unwrap(), b"{}");
        assert_eq!(at_gateway.iter().filter(|head| head.contains("Basic bWU6cA==")).count(), 2);
        let (token, at_far) = (logins.recv().unwrap(), String::from_iter(at_far));
        assert!(token.contains("scope=repository%3Areal%2Fapp%3Apull"), "{token}");
        assert!(at_far.contains("Bearer far") && !(token + &at_far).contains("Basic"));
    }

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
                logins: vec![file.path().into()],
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
