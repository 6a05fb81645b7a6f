//! How many logins go on at once, and how long one tries a server that is busy with the others.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::AttemptError;
use super::profile::Profile;

/// Logins in progress at once. More would only make each slower, until they time out.
const LOGINS: usize = 128;
/// Logins in progress at one server, which by default drops some when it has ten (`MaxStartups`).
const LOGINS_PER_SERVER: usize = 8;
/// A login that takes longer gives up its place, so that silent hosts hold up no others.
const SLOT_TIME: Duration = Duration::from_secs(2);
/// How many more connections are tried while no other login of ours explains the refusals.
const BUSY_RETRIES: u32 = 3;

pub enum AdmissionError {
    /// The server hung up at once, as it does past its `MaxStartups`.
    Busy(String),
    Other(AttemptError),
}

impl From<AttemptError> for AdmissionError {
    fn from(error: AttemptError) -> Self {
        Self::Other(error)
    }
}

pub struct Admission {
    logins: Semaphore,
    servers: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// Each attempt holds a reference while it lasts.
    attempts: Arc<()>,
    successes: AtomicUsize,
}

impl Admission {
    pub fn new() -> Self {
        let (servers, attempts, successes) = Default::default();
        Self { logins: Semaphore::new(LOGINS), servers, attempts, successes }
    }

    /// Makes attempts to log in until the server is not busy. A ProxyCommand does not tell which
    /// bastion it shares with which hosts, so any login that gets on is a reason to try again.
    pub async fn admit<T, Attempt: Future<Output = Result<T, AdmissionError>>>(
        &self,
        profile: &Profile,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, AttemptError> {
        let successes = || self.successes.load(Ordering::Relaxed);
        let (mut refusals, mut seen, mut last_progress) = (0, successes(), Instant::now());
        loop {
            let (result, had_company) =
                self.in_slot(profile, self.attempt(Box::pin(attempt()), refusals)).await;
            let cause = match result {
                Ok(client) => return Ok(client),
                Err(AdmissionError::Other(error)) => return Err(error),
                Err(AdmissionError::Busy(cause)) => cause,
            };
            if successes() != seen {
                (refusals, seen, last_progress) = (0, successes(), Instant::now());
            }
            refusals += 1;
            if refusals > BUSY_RETRIES
                && !(had_company && last_progress.elapsed() < profile.timeout)
            {
                return Err(AttemptError::Transient(cause));
            }
        }
    }

    /// Also says whether other attempts were going on when it ended. After a refusal it pauses in
    /// its slot, so that the server is asked less often.
    async fn attempt<T>(
        &self,
        attempt: impl Future<Output = Result<T, AdmissionError>>,
        refusals: u32,
    ) -> (Result<T, AdmissionError>, bool) {
        let counted = self.attempts.clone();
        let result = attempt.await;
        drop(counted);
        let had_company = Arc::strong_count(&self.attempts) > 1;
        match &result {
            Ok(_) => drop(self.successes.fetch_add(1, Ordering::Relaxed)),
            Err(AdmissionError::Busy(_)) => {
                sleep(Duration::from_millis(fastrand::u64(100..300) << refusals.min(2))).await;
            }
            Err(AdmissionError::Other(_)) => {}
        }
        (result, had_company)
    }

    async fn in_slot<T>(&self, profile: &Profile, login: impl Future<Output = T>) -> T {
        let new_gate = || Arc::new(Semaphore::new(LOGINS_PER_SERVER));
        let gate =
            self.servers.lock().entry(profile.first_server()).or_insert_with(new_gate).clone();
        let slots = (gate.acquire().await, self.logins.acquire().await);
        let mut login = Box::pin(login);
        if let Ok(done) = timeout(SLOT_TIME, &mut login).await {
            return done;
        }
        drop(slots);
        login.await
    }
}
