//! The controller's side of one job: sends it, serves its files, and takes its outcome.

use std::collections::VecDeque;
use std::io::{self, Seek, Write};
use std::sync::Arc;
use std::time::Instant;

use super::credits::Credits;
use super::link::Link;
use super::payload::{Described, Sources};
use super::releases::Releases;
use super::{Attachments, AttemptError, Error, Progress, Watcher};
use crate::module::Registry;
use crate::protocol::frame::Frame;
use crate::protocol::{EarlierRequest, Job, Outcome, Reply, Request};
use crate::value::Map;

/// A job, with what must be remembered from one link to the next.
pub struct Exchange<'a> {
    modules: Registry,
    job: Job,
    job_bytes: usize,
    body: Vec<u8>,
    attachments: Attachments,
    watcher: Watcher<'a>,
    earlier: Option<EarlierRequest>,
    output_seen: u64,
    downloaded: bool,
}

struct Upload {
    sources: Sources,
    sent: u64,
    total: u64,
    credits: Credits,
}

impl<'a> Exchange<'a> {
    pub fn new(
        modules: Registry,
        mut job: Job,
        Described { offers, inline }: Described,
        mut attachments: Attachments,
        watcher: Watcher<'a>,
    ) -> Result<Self, Error> {
        job.offers = offers;
        let mut body = serde_json::to_vec(&job).map_err(unsendable)?;
        let job_bytes = body.len();
        body.extend(inline);
        let (earlier, output_seen, downloaded) = (attachments.earlier.take(), 0, false);
        Ok(Self {
            modules,
            job,
            job_bytes,
            body,
            attachments,
            watcher,
            earlier,
            output_seen,
            downloaded,
        })
    }

    pub fn was_sent(&self) -> bool {
        self.earlier.is_some()
    }

    pub async fn run_on(
        &mut self,
        link: &Link,
        releases: &Arc<Releases>,
    ) -> Result<Map, AttemptError> {
        let (was_resent, in_flight) = (self.was_sent(), releases.for_a_job());
        match self.send_and_wait(link, &in_flight.frames).await.map_err(AttemptError::Permanent)? {
            None => Err(AttemptError::Transient(link.lost().await.to_string())),
            Some(outcome) => {
                in_flight.has_arrived();
                if self.is_kept(&outcome) {
                    let receipt = releases.receipt(self.job.id.clone(), was_resent);
                    (self.watcher.progress)(Progress::Collected(receipt));
                }
                interpret(outcome).map_err(AttemptError::Permanent)
            }
        }
    }

    /// Whether the node has a record of the job that is ours to release.
    fn is_kept(&self, outcome: &Outcome) -> bool {
        let changed_nothing = matches!(outcome, Outcome::Finished(result) if !self.modules.is_worth_keeping(&self.job, result));
        !self.job.background
            && self.modules.needs_record(&self.job)
            && (!changed_nothing || self.modules.needs_own_process(&self.job))
    }

    /// `None` if the link is lost.
    async fn send_and_wait(
        &mut self,
        link: &Link,
        releases: &[u8],
    ) -> Result<Option<Outcome>, Error> {
        let id = self.job.id.clone();
        (self.watcher.before_sending)(&link.identity)?;
        let mut replies = link.subscribe(&id);
        let earlier = self.earlier.clone();
        let first =
            || EarlierRequest { boot_id: link.identity.boot_id.clone(), agents: Vec::new() };
        self.earlier.get_or_insert_with(first).agents.push(link.identity.agent.clone());
        let start = Request::Start { id: id.clone(), job_bytes: self.job_bytes, earlier };
        link.send_after(releases, &start, &self.body).await.map_err(unsendable)?;

        let mut upload = None;
        let mut download = Ok(());
        let mut downloading = false;
        while let Some(Frame { message, body }) = replies.recv().await {
            match message {
                Reply::Done { .. } => {
                    download.map_err(|error| {
                        Error::Failed(format!("cannot store the file from the node: {error}"))
                    })?;
                    return Ok(Some(Outcome::from_body(&body)));
                }
                Reply::Output { offset, .. } => self.show(offset, &body),
                Reply::Data { .. } => {
                    download = download.and_then(|()| self.store(&body, downloading));
                    downloading = true;
                    link.send(&Request::Credit { id: id.clone() }, &[])
                        .await
                        .map_err(unsendable)?;
                }
                Reply::Want { offers, .. } => match self.open_upload(&offers) {
                    Ok(opened) => upload = Some(opened),
                    Err(error) => self.end_upload(link, Err(error)).await,
                },
                Reply::Credit { .. } => {
                    if let Some(upload) = &mut upload {
                        upload.credits.regain(Instant::now());
                    }
                }
                _ => {}
            }
            if let Some(open) = &mut upload
                && let Some(ending) = self.send_chunks(link, open).await.transpose()
            {
                self.end_upload(link, ending).await;
                upload = None;
            }
        }
        Ok(None)
    }

    /// After a new link, the node repeats output that has been shown.
    fn show(&mut self, offset: u64, bytes: &[u8]) {
        if offset >= self.output_seen {
            self.output_seen = offset.saturating_add(bytes.len() as u64);
            (self.watcher.progress)(Progress::Output(bytes));
        }
    }

    fn store(&mut self, chunk: &[u8], continues: bool) -> io::Result<()> {
        let unasked = || io::Error::other("the task did not ask for one");
        let file = self.attachments.download.as_mut().ok_or_else(unasked)?;
        if self.downloaded && !continues {
            file.set_len(0)?;
            file.rewind()?;
        }
        self.downloaded = true;
        file.write_all(chunk)
    }

    fn open_upload(&self, wanted: &[usize]) -> io::Result<Upload> {
        let (mut payloads, mut total) = (VecDeque::new(), 0);
        for &index in wanted {
            let offered = self.attachments.payloads.get(index).zip(self.job.offers.get(index));
            let (payload, offer) =
                offered.ok_or_else(|| io::Error::other("no such file is offered"))?;
            payloads.push_back(payload.clone());
            total += offer.size;
        }
        Ok(Upload { sources: Sources::new(payloads), sent: 0, total, credits: Credits::default() })
    }

    /// Spends the upload's credits. `Some` once it is complete.
    async fn send_chunks(&self, link: &Link, upload: &mut Upload) -> io::Result<Option<()>> {
        while upload.credits.remain() {
            let chunk = upload.sources.next_chunk()?;
            if chunk.is_empty() {
                return Ok(Some(()));
            }
            upload.credits.spend(Instant::now());
            link.send(&Request::Data { id: self.job.id.clone() }, &chunk).await?;
            upload.sent += chunk.len() as u64;
            (self.watcher.progress)(Progress::Transfer { sent: upload.sent, total: upload.total });
        }
        Ok(None)
    }

    async fn end_upload(&self, link: &Link, ending: io::Result<()>) {
        let error = ending.err().map(|error| format!("the controller cannot read it: {error}"));
        let _ = link.send(&Request::End { id: self.job.id.clone(), error }, &[]).await;
    }
}

fn unsendable(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the task's arguments cannot be sent to the node: {cause}"))
}

fn interpret(outcome: Outcome) -> Result<Map, Error> {
    match outcome {
        Outcome::TimedOut => Err(Error::TimedOut),
        Outcome::Cancelled => Err(Error::Cancelled),
        Outcome::Rebooted | Outcome::Vanished => {
            // As with Ansible, `ignore_unreachable` covers a command that reboots its node.
            let unreachable = outcome == Outcome::Rebooted;
            outcome.into_result().map_err(|message| Error::Unknown { message, unreachable })
        }
        _ => outcome.into_result().map_err(Error::Failed),
    }
}
