//! Logging in: keys, passwords and keyboard-interactive, alone or one after another.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::OnceLock;

use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Interaction};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{AgentAuthError, MethodKind, MethodSet};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::client::{Handle, Handshake};
use super::host_key::Trust;
use super::identity::{Identity, KeyFile, Keyring, Signer};
use super::profile::{Method, Profile, TIMEOUTS_PER_STEP};
use super::prompt::Prompter;
use crate::transport::SshSettings;
use crate::transport::{AttemptError, Secret};

const MAX_INTERACTIONS: usize = 8;

pub struct Credentials<'a> {
    pub keyring: &'a Keyring,
    pub own: Option<&'a SshSettings>,
    pub prompter: Option<&'a Prompter>,
}

/// Which identities a login offers.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    All,
    /// Those that come after ssh-agent's.
    CrowdedOut,
}

pub enum LoginError {
    /// ssh-agent's keys used up the server's `MaxAuthTries` before the key files had their turn.
    CrowdedOut,
    Other(AttemptError),
}

impl From<AttemptError> for LoginError {
    fn from(error: AttemptError) -> Self {
        Self::Other(error)
    }
}

pub async fn authenticate(
    Handshake { handle, farewell, .. }: &mut Handshake,
    profile: &Profile,
    Credentials { keyring, own, prompter }: Credentials<'_>,
    trust: Trust,
    keys: Keys,
) -> Result<(), LoginError> {
    let mut login = Login { handle, farewell, profile, prompter, agent: None, tried: Vec::new() };
    let held = login.connect_agent().await;
    let mut identities = VecDeque::from(keyring.identities(profile, held, &mut login.tried));
    if let Some(SshSettings { private_key: Some(key), private_key_passphrase, .. }) = own {
        match keyring.given(key, private_key_passphrase.as_ref()) {
            Ok(identity) => identities.push_front(identity),
            Err(why) => login.tried.push(format!("ansible_private_key ({why})")),
        }
    }
    if keys == Keys::CrowdedOut {
        identities.retain(|identity| identity.waits_for_agent);
        login.tried.push("ssh-agent's keys (until the server hung up)".into());
    }
    let password = own.and_then(|settings| settings.password.as_ref());
    if password.is_some() && trust == Trust::Doubtful {
        login.tried.push("not the password (the host key has changed)".into());
    }
    let password = if trust == Trust::Full { password } else { None };
    let mut methods = profile.methods.clone();
    methods.retain(|method| *method == Method::PublicKey || password.is_some());

    // Asking what the server accepts costs a round trip, which a first try with a key saves.
    let mut result = None;
    if methods.first() != Some(&Method::PublicKey) || identities.is_empty() {
        result = Some(within(profile, login.handle.authenticate_none(&profile.user)).await?);
    }
    loop {
        let accepted = match &result {
            Some(AuthResult::Success) => return Ok(()),
            Some(AuthResult::Failure { remaining_methods, .. }) => Some(remaining_methods),
            None => None,
        };
        methods.retain(|method| *method != Method::PublicKey || !identities.is_empty());
        let next =
            methods.iter().position(|it| accepted.is_none_or(|set| set.contains(&kind(*it))));
        let Some(next) = next else {
            let has_hung_up = accepted.is_some_and(|set| set.is_empty());
            if has_hung_up && keys == Keys::All && identities.iter().any(|it| it.waits_for_agent) {
                return Err(LoginError::CrowdedOut);
            }
            return Err(login.refusal(accepted).into());
        };
        let answer = match (methods[next], password) {
            (Method::Password, Some(password)) => Some(login.give_password(password).await?),
            (Method::KeyboardInteractive, Some(password)) => Some(login.interact(password).await?),
            _ => match identities.pop_front() {
                Some(identity) => login.offer(identity).await?,
                None => None,
            },
        };
        if methods[next] != Method::PublicKey {
            methods.remove(next);
        }
        if let Some(AuthResult::Failure { partial_success: true, .. }) = answer {
            login.annotate("accepted, but not enough");
        }
        result = answer.or(result);
    }
}

fn kind(method: Method) -> MethodKind {
    match method {
        Method::PublicKey => MethodKind::PublicKey,
        Method::KeyboardInteractive => MethodKind::KeyboardInteractive,
        Method::Password => MethodKind::Password,
    }
}

async fn within<T, E: Display>(
    profile: &Profile,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, AttemptError> {
    let limit = profile.timeout * TIMEOUTS_PER_STEP;
    match timeout(limit, step).await {
        Ok(done) => {
            done.map_err(|error| AttemptError::Transient(format!("logging in failed: {error}")))
        }
        Err(_) => Err(AttemptError::Transient(format!(
            "logging in got no answer within {} s",
            limit.as_secs()
        ))),
    }
}

struct Login<'a> {
    handle: &'a mut Handle,
    farewell: &'a OnceLock<String>,
    profile: &'a Profile,
    prompter: Option<&'a Prompter>,
    agent: Option<AgentClient<UnixStream>>,
    tried: Vec<String>,
}

impl Login<'_> {
    async fn connect_agent(&mut self) -> Vec<AgentIdentity> {
        let Some(socket) = &self.profile.agent_socket else { return Vec::new() };
        let binding = self.handle.agent_session_binding().cloned();
        let asking = async {
            let mut agent = AgentClient::connect_uds(socket).await?;
            if let Some(binding) = &binding {
                // Keys that are limited to certain hosts need this; older agents refuse it.
                let _ = agent.bind_session(binding, false).await;
            }
            agent.request_identities().await.map(|held| (agent, held))
        };
        let Ok((agent, held)) = within(self.profile, asking).await else {
            self.tried.push(format!("ssh-agent at {} (no answer)", socket.display()));
            return Vec::new();
        };
        self.agent = Some(agent);
        held
    }

    /// Adds a remark to what was tried last.
    fn annotate(&mut self, remark: impl Display) {
        if let Some(last) = self.tried.last_mut() {
            *last += &format!(" ({remark})");
        }
    }

    /// The strongest hash that the server takes for an RSA signature.
    async fn hash_for(&self, key: &PublicKey) -> Result<Option<HashAlg>, AttemptError> {
        if key.algorithm().is_rsa() {
            Ok(within(self.profile, self.handle.best_supported_rsa_hash()).await?.flatten())
        } else {
            Ok(None)
        }
    }

    /// `None` if the identity could not be used.
    async fn offer(&mut self, identity: Identity) -> Result<Option<AuthResult>, AttemptError> {
        self.tried.push(identity.label.clone());
        match &identity.signer {
            Signer::File(file) => self.offer_file(&identity, file).await,
            Signer::Agent(key) => {
                let hash = self.hash_for(key).await?;
                let Some(agent) = &mut self.agent else { return Ok(None) };
                let signing =
                    sign_with(self.handle, &self.profile.user, &identity, key, hash, agent);
                let result =
                    within(self.profile, async { Ok::<_, russh::Error>(signing.await) }).await?;
                Ok(result.inspect_err(|error| self.annotate(error)).ok())
            }
        }
    }

    async fn offer_file(
        &mut self,
        identity: &Identity,
        file: &KeyFile,
    ) -> Result<Option<AuthResult>, AttemptError> {
        let user = &self.profile.user;
        // Nobody is asked for the passphrase of a key that the server does not want.
        if let (true, Some(public)) = (file.is_locked(), identity.signer.public_key()) {
            let hash = self.hash_for(public).await?;
            let probing = async {
                Ok::<_, russh::Error>(
                    sign_with(self.handle, user, identity, public, hash, &mut Probe).await,
                )
            };
            if let Ok(rejection) = within(self.profile, probing).await? {
                return Ok(Some(rejection));
            }
        }
        let unlocked = file.unlock(self.prompter).await;
        let Ok(key) = unlocked.inspect_err(|why| self.annotate(why)) else { return Ok(None) };
        let hash = self.hash_for(key.public_key()).await?;
        let key = PrivateKeyWithHashAlg::new(key, hash);
        let result = match identity.certificate.clone() {
            Some(it) => {
                within(self.profile, self.handle.authenticate_openssh_cert(user, key, it)).await
            }
            None => {
                within(self.profile, self.handle.authenticate_publickey_direct(user, key)).await
            }
        };
        result.map(Some)
    }

    async fn give_password(&mut self, password: &Secret) -> Result<AuthResult, AttemptError> {
        self.tried.push("the password".into());
        within(self.profile, self.handle.authenticate_password(&self.profile.user, &password.0))
            .await
    }

    /// The password answers the first hidden question, and no other.
    async fn interact(&mut self, password: &Secret) -> Result<AuthResult, AttemptError> {
        self.tried.push("the password by keyboard-interactive".into());
        let starting =
            self.handle.authenticate_keyboard_interactive_start(&self.profile.user, None);
        let mut interaction = within(self.profile, starting).await?;
        let mut password = Some(password.0.clone());
        for _ in 0..MAX_INTERACTIONS {
            let prompts = match interaction {
                Interaction::Success => return Ok(AuthResult::Success),
                Interaction::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                Interaction::InfoRequest { prompts, .. } => prompts,
            };
            let mut answers = Vec::new();
            for question in prompts {
                let Some(answer) = password.take_if(|_| !question.echo) else {
                    self.annotate(format_args!("the server also asks {:?}", question.prompt));
                    return Err(self.refusal(None));
                };
                answers.push(answer);
            }
            let answering = self.handle.authenticate_keyboard_interactive_respond(answers);
            interaction = within(self.profile, answering).await?;
        }
        Err(self.refusal(None))
    }

    fn refusal(&self, accepted: Option<&MethodSet>) -> AttemptError {
        let tried = match self.tried.as_slice() {
            [] => "There was nothing to try: no key file, no key in ssh-agent and no password fits"
                .to_owned(),
            tried => format!("Tried {}", tried.join(", ")),
        };
        let Some(accepted) = accepted else {
            return AttemptError::refused(format!("Permission denied. {tried}"));
        };
        if let Some(reason) = self.farewell.get() {
            let problem = format!(
                "the server closed the connection during login: {}. {tried}",
                reason.escape_debug()
            );
            return if reason.contains("Too many authentication failures") {
                AttemptError::refused(problem)
            } else {
                AttemptError::Transient(problem)
            };
        }
        // A node that is starting or stopping does this too, so it is worth another try.
        if accepted.is_empty() {
            return AttemptError::Transient(format!(
                "the server closed the connection during login. {tried}"
            ));
        }
        let names = accepted.iter().map(String::from).collect::<Vec<_>>().join(",");
        let advice = if accepted.contains(&MethodKind::GssapiWithMic) {
            ". Kerberos needs `ansible_connection: openssh`"
        } else {
            ""
        };
        AttemptError::refused(format!("Permission denied ({names}). {tried}{advice}"))
    }
}

async fn sign_with<S: russh::Signer>(
    handle: &mut Handle,
    user: &str,
    identity: &Identity,
    key: &PublicKey,
    hash: Option<HashAlg>,
    signer: &mut S,
) -> Result<AuthResult, S::Error> {
    match identity.certificate.clone() {
        Some(certificate) => {
            handle.authenticate_certificate_with(user, certificate, hash, signer).await
        }
        None => handle.authenticate_publickey_with(user, key.clone(), hash, signer).await,
    }
}

/// Signs nothing. That it is asked to shows that the server would accept the key.
struct Probe;

impl russh::Signer for Probe {
    type Error = AgentAuthError;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        _: Option<HashAlg>,
        _: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Err(russh::keys::Error::KeyIsEncrypted.into())
    }
}
