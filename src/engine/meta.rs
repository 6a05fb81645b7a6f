//! The `meta` actions, which steer the run itself.

use std::sync::Arc;

use super::batch::{Batch, Failure, HostIndex};
use super::connection;
use super::iteration::Iteration;
use super::steps::ExecutionPath;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Event, TaskInfo};
use crate::journal::identity::Key;
use crate::playbook::{Meta, Task};

impl Batch {
    pub(super) async fn meta(
        self: &Arc<Self>,
        meta: Meta,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        host_indices: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        let operator = &self.run.operator;
        operator.tell(&Event::TaskStarted { task: info, hosts: 0 });
        let is_per_host = matches!(
            meta,
            Meta::EndHost | Meta::EndRole | Meta::FlushHandlers | Meta::ResetConnection
        );
        let is_unconditional =
            matches!(meta, Meta::Noop | Meta::RefreshInventory | Meta::ResetConnection);
        if is_unconditional && !task.context.keywords.when.is_empty() {
            diagnostic::warn(
                Diagnostic::new("this meta action runs whatever 'when' says").at(&task.position),
            );
        }

        let mut chosen = Vec::new();
        for &host_index in if is_per_host { host_indices } else { &host_indices[..1] } {
            let execution = self.execution(task, info, host_index, path, !is_per_host);
            let iteration = Iteration::new(&execution, execution.stack()?, Key::default());
            if meta == Meta::ResetConnection {
                let target = connection::target(&iteration)?;
                self.run.reset_connection(&target.endpoint).await;
            }
            match if is_unconditional { None } else { iteration.skipped()? } {
                Some(mut skipped) => {
                    let (action, host) = (meta.name(), &execution.host);
                    let reason = format!(
                        "{action} conditional evaluated to False, continuing execution for {host}"
                    );
                    operator.tell(&Event::Aside(&format!("META: {reason}")));
                    skipped.result.insert("skip_reason", reason);
                    execution
                        .report(&skipped, |report| operator.tell(&Event::HostFinished(report)));
                }
                None => {
                    operator
                        .tell(&Event::Aside(&format!("META: {}", effect(meta, &execution.host))));
                    chosen.push(host_index);
                }
            }
        }
        if chosen.is_empty() {
            return Ok(());
        }

        match meta {
            Meta::Noop | Meta::ResetConnection => {}
            Meta::FlushHandlers => {
                self.flush_handlers(&chosen, &path.within(task.identity)).await?;
            }
            Meta::EndHost => chosen.iter().for_each(|&host_index| self.state().end(host_index)),
            Meta::EndRole => chosen
                .iter()
                .for_each(|&host_index| self.state().host_states[host_index].leaving_role = true),
            Meta::EndBatch | Meta::EndPlay => {
                let mut state = self.state();
                state.play_ended = meta == Meta::EndPlay;
                self.host_indices().into_iter().for_each(|host_index| state.end(host_index));
            }
            Meta::ClearFacts => {
                self.hosts.iter().for_each(|host| self.run.variables().clear_facts(host))
            }
            Meta::ClearHostErrors => self.clear_host_errors(),
            Meta::RefreshInventory => self.run.variables().inventory_mut().refresh()?,
        }
        Ok(())
    }

    /// A host that was unreachable goes on at once; one that failed, with the next play.
    fn clear_host_errors(&self) {
        let mut state = self.state();
        state.errors_cleared += 1;
        for (host, host_state) in self.hosts.iter().zip(&mut state.host_states) {
            self.run.failed.lock().remove(host);
            self.run.unreachable.lock().remove(host);
            host_state.ended |= host_state.failure != Failure::None;
            (host_state.failure, host_state.unreachable, host_state.lost) =
                (Failure::None, false, false);
        }
    }
}

fn effect(meta: Meta, host: &str) -> String {
    match meta {
        Meta::EndBatch => "ending batch".into(),
        Meta::EndHost => format!("ending play for {host}"),
        Meta::EndPlay => "ending play".into(),
        Meta::FlushHandlers => format!("triggered running handlers for {host}"),
        other => other.name().into(),
    }
}
