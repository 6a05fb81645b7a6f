//! The stream of frames to one agent: shares it between jobs, and notices when it is lost.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;

use super::bootstrap::Agent;
use super::process::{Event, Process};
use super::session::Session;
use crate::protocol::frame::{self, Decoder, Frame};
use crate::protocol::launch::AgentIdentity;
use crate::protocol::{Reply, Request};

/// Silence is counted in steps, so that a pause of the controller's own is not taken for one.
const SILENT_STEPS: u32 = 4;
const QUEUED_FRAMES: usize = 2;
const QUEUED_REPLIES: usize = 64;

/// Why a link ended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Loss {
    #[error("the agent left")]
    Left,
    #[error("the connection closed")]
    Closed,
    #[error("the node was silent for {} s", .0.as_secs_f32())]
    Silent(Duration),
    #[error("the node sent something other than the agent's protocol ({0})")]
    Garbled(String),
}

pub struct Link {
    pub identity: AgentIdentity,
    outbox: mpsc::Sender<Vec<u8>>,
    shared: Arc<Shared>,
}

struct Shared {
    jobs: Mutex<HashMap<String, mpsc::Sender<Frame<Reply>>>>,
    loss: watch::Sender<Option<Loss>>,
    cancelled: Notify,
}

impl Link {
    pub fn open(
        Agent { process, identity }: Agent,
        session: Arc<Session>,
        heartbeat_timeout: Duration,
    ) -> Self {
        let Process { input, events, .. } = process;
        let (outbox, queue) = mpsc::channel(QUEUED_FRAMES);
        let open = Request::Open { heartbeat_timeout_ms: heartbeat_timeout.as_millis() as u64 };
        let _ = outbox.try_send(frame::encode(&open, &[]).unwrap_or_default());
        let (jobs, loss, cancelled) = Default::default();
        let shared = Arc::new(Shared { jobs, loss, cancelled });
        let state = shared.clone();
        tokio::spawn(async move {
            let writer = tokio::spawn(write(input, queue, heartbeat_timeout / SILENT_STEPS));
            let loss = state.read(events, heartbeat_timeout).await;
            writer.abort();
            if matches!(loss, Loss::Silent(_)) {
                session.abandon();
            }
            state.loss.send_replace(Some(loss));
            state.jobs.lock().clear();
        });
        Self { identity, outbox, shared }
    }

    pub fn loss(&self) -> Option<Loss> {
        self.shared.loss.borrow().clone()
    }

    pub async fn lost(&self) -> Loss {
        let mut loss = self.shared.loss.subscribe();
        let loss = loss.wait_for(Option::is_some).await;
        loss.ok().and_then(|loss| loss.clone()).unwrap_or(Loss::Closed)
    }

    pub fn is_idle(&self) -> bool {
        self.shared.jobs.lock().is_empty()
    }

    /// The replies for a job. They end when the link is lost.
    pub fn subscribe(&self, id: &str) -> mpsc::Receiver<Frame<Reply>> {
        let (sender, replies) = mpsc::channel(QUEUED_REPLIES);
        let mut jobs = self.shared.jobs.lock();
        if self.loss().is_none() {
            jobs.insert(id.to_owned(), sender);
        }
        replies
    }

    /// Fails only for a frame that is too large. A lost link shows in the replies.
    pub async fn send(&self, request: &Request, body: &[u8]) -> io::Result<()> {
        self.send_after(&[], request, body).await
    }

    /// The agent has handled `frames` by the time that it answers the request.
    pub async fn send_after(
        &self,
        frames: &[u8],
        request: &Request,
        body: &[u8],
    ) -> io::Result<()> {
        let mut all = frame::encode(request, body)?;
        all.splice(..0, frames.iter().copied());
        let _ = self.outbox.send(all).await;
        Ok(())
    }

    /// Whether the node confirmed it.
    pub async fn cancel_jobs(&self) -> bool {
        let confirmed = self.shared.cancelled.notified();
        let _ = self.send(&Request::Cancel, &[]).await;
        tokio::select! {
            () = confirmed => true,
            _ = self.lost() => false,
        }
    }

    /// Waits until the agent has left. True if it did so in good order, having handled `frames`.
    pub async fn close(&self, frames: &[u8]) -> bool {
        let was_open = self.loss().is_none();
        let _ = self.send_after(frames, &Request::Close, &[]).await;
        matches!(self.lost().await, Loss::Left) && was_open
    }
}

async fn write(
    mut input: Pin<Box<dyn AsyncWrite + Send>>,
    mut queue: mpsc::Receiver<Vec<u8>>,
    heartbeat_interval: Duration,
) -> io::Result<()> {
    loop {
        let frames = match timeout(heartbeat_interval, queue.recv()).await {
            Ok(Some(frames)) => frames,
            Ok(None) => return input.shutdown().await,
            Err(_) => frame::encode(&Request::Heartbeat, &[])?,
        };
        input.write_all(&frames).await?;
        input.flush().await?;
    }
}

impl Shared {
    async fn read(
        &self,
        mut events: BoxStream<'static, Event>,
        heartbeat_timeout: Duration,
    ) -> Loss {
        let mut decoder = Decoder::default();
        let mut silent_steps = 0;
        while silent_steps < SILENT_STEPS {
            match timeout(heartbeat_timeout / SILENT_STEPS, events.next()).await {
                Err(_) => silent_steps += 1,
                Ok(Some(Event::Exit(0))) => return Loss::Left,
                Ok(None | Some(Event::Exit(_))) => return Loss::Closed,
                Ok(Some(Event::Stderr(_))) => {}
                Ok(Some(Event::Stdout(bytes))) => {
                    silent_steps = 0;
                    decoder.push(&bytes);
                    if let Err(error) = self.dispatch(&mut decoder).await {
                        return Loss::Garbled(error.to_string());
                    }
                }
            }
        }
        Loss::Silent(heartbeat_timeout)
    }

    /// Replies for jobs that nobody waits for are dropped.
    async fn dispatch(&self, decoder: &mut Decoder) -> io::Result<()> {
        while let Some(frame) = decoder.pop()? {
            let job = match &frame.message {
                Reply::Want { id, .. }
                | Reply::Credit { id }
                | Reply::Data { id }
                | Reply::Output { id, .. } => self.jobs.lock().get(id).cloned(),
                Reply::Done { id } => self.jobs.lock().remove(id),
                Reply::Cancelled => {
                    self.cancelled.notify_waiters();
                    None
                }
                Reply::Heartbeat => None,
            };
            if let Some(job) = job {
                let _ = job.send(frame).await;
            }
        }
        Ok(())
    }
}
