//! The built-in SSH client.

mod admission;
#[cfg(test)]
mod against_openssh;
mod algorithms;
mod arguments;
mod backlog;
mod client;
mod config_file;
mod host_key;
mod identity;
mod key_policy;
mod known_hosts;
mod known_hosts_command;
mod login;
mod options;
mod pattern;
mod profile;
mod prompt;
mod route;
mod tokens;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::time::timeout;

use admission::{Admission, AdmissionError};
pub use arguments::command_line;
pub use backlog::Backlog;
pub use client::Client;
use identity::Keyring;
use login::{Keys, LoginError};
use profile::Profile;
use prompt::Prompter;
use route::{Destination, Route};

use super::slot::Slot;
use super::{AttemptError, SshSettings};
use crate::event::Operator;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_JUMPS: usize = 16;
const MAX_OPEN_FILES: u64 = 65536;

/// What a run's SSH connections share.
pub struct Dialer {
    prompter: Prompter,
    keyring: Keyring,
    jump_hosts: Mutex<HashMap<Destination, Arc<Slot<Client>>>>,
    admission: Admission,
}

/// What holds for every hop on the way to a host.
#[derive(Clone, Copy)]
struct Timeouts {
    timeout: Duration,
    heartbeat_timeout: Duration,
}

impl Dialer {
    pub fn new(operator: Arc<Operator>) -> Self {
        let (keyring, jump_hosts) = Default::default();
        Self { prompter: Prompter::new(operator), keyring, jump_hosts, admission: Admission::new() }
    }

    pub async fn connect(
        &self,
        settings: &SshSettings,
        heartbeat_timeout: Duration,
    ) -> Result<Client, AttemptError> {
        raise_open_file_limit();
        let destination = Destination {
            host: settings.host.clone(),
            arguments: command_line(settings)?,
            executable: settings.executable.clone(),
        };
        let timeouts = Timeouts { timeout: settings.timeout, heartbeat_timeout };
        self.reach(&destination, Some(settings), timeouts).await
    }

    /// `own` has the host's password and key, which a jump host does not get.
    fn reach<'a>(
        &'a self,
        destination: &'a Destination,
        own: Option<&'a SshSettings>,
        timeouts: Timeouts,
    ) -> BoxFuture<'a, Result<Client, AttemptError>> {
        async move {
            let profile = Profile::resolve(destination, timeouts.timeout)
                .await
                .map_err(AttemptError::refused)?;
            let jump_host = match &profile.route {
                Route::Jump(hop) => Some(self.jump_host(hop, timeouts).await?),
                Route::Direct | Route::Command(_) => None,
            };
            let login =
                || self.log_in(&profile, jump_host.clone(), own, timeouts.heartbeat_timeout);
            let client = self.admission.admit(&profile, login).await;
            client.map_err(|error| error.during(format_args!("ssh to {profile}")))
        }
        .boxed()
    }

    /// All hosts behind a jump host share one connection to it.
    async fn jump_host(
        &self,
        hop: &Destination,
        timeouts: Timeouts,
    ) -> Result<Arc<Client>, AttemptError> {
        let slot = self.jump_hosts.lock().entry(hop.clone()).or_default().clone();
        let open = || async {
            check_for_circle(hop, timeouts).await.map_err(AttemptError::refused)?;
            self.reach(hop, None, timeouts).await
        };
        let client = slot.get(|client| !client.is_closed(), open).await;
        client.map_err(|error| error.during("the jump host failed"))
    }

    async fn log_in(
        &self,
        profile: &Profile,
        jump_host: Option<Arc<Client>>,
        own: Option<&SshSettings>,
        heartbeat_timeout: Duration,
    ) -> Result<Client, AdmissionError> {
        let prompter = if profile.may_prompt { Some(&self.prompter) } else { None };
        let mut keys = Keys::All;
        loop {
            let records =
                host_key::Records::of(profile, None).await.map_err(AttemptError::refused)?;
            let wire = wire::open(profile, jump_host.as_deref()).await?;
            let mut handshake =
                client::shake_hands(wire, profile, &records, heartbeat_timeout).await?;
            let trust = host_key::verify(profile, records, &handshake.host_key, prompter)
                .await
                .map_err(AttemptError::refused)?;
            let credentials = login::Credentials { keyring: &self.keyring, own, prompter };
            match login::authenticate(&mut handshake, profile, credentials, trust, keys).await {
                Ok(()) => return Ok(Client::new(handshake, profile, trust, jump_host)),
                Err(LoginError::CrowdedOut) => keys = Keys::CrowdedOut,
                Err(LoginError::Other(error)) => return Err(error.into()),
            }
        }
    }

    pub async fn close(&self) {
        let slots = std::mem::take(&mut *self.jump_hosts.lock());
        for client in slots.values().filter_map(|slot| slot.take()).collect::<Vec<_>>() {
            let _ = timeout(CLOSE_TIMEOUT, client.close()).await;
        }
    }
}

/// In a circle, each jump host would wait for ever for the next.
async fn check_for_circle(first: &Destination, timeouts: Timeouts) -> Result<(), String> {
    let mut hop = first.clone();
    for _ in 0..MAX_JUMPS {
        let Route::Jump(next) = Profile::resolve(&hop, timeouts.timeout).await?.route else {
            return Ok(());
        };
        hop = next;
    }
    Err(format!("ProxyJump leads in a circle through {}", hop.host))
}

/// The usual soft limit, 1,024, is less than a large fleet needs.
fn raise_open_file_limit() {
    static RAISED: Once = Once::new();
    RAISED.call_once(|| {
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(MAX_OPEN_FILES).max(soft), hard);
        }
    });
}
