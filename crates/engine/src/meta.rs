//! The `meta` actions, which steer the run itself.

use std::sync::Arc;

use super::batch::{Batch, HostIndex};
use super::connection;
use super::host_state::HostState;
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
        hosts: &[HostIndex],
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
        let deciding = if is_per_host { hosts } else { &hosts[..1] };
        for &host in deciding {
            let execution = self.execution(task, info, host, path, !is_per_host);
            let iteration = Iteration::new(&execution, execution.stack()?, Key::default());
            if meta == Meta::ResetConnection {
                let target = connection::target(&iteration)?;
                self.run.reset_connection(&target).await;
            }
            let skipped = if is_unconditional { None } else { iteration.skipped()? };
            match skipped {
                Some(mut skipped) => {
                    let (action, name) = (meta.name(), &execution.host);
                    let reason = format!(
                        "{action} conditional evaluated to False, continuing execution for {name}"
                    );
                    operator.tell(&Event::Aside(&format!("META: {reason}")));
                    skipped.result.insert("skip_reason", reason);
                    execution
                        .report(&skipped, |report| operator.tell(&Event::HostFinished(report)));
                }
                None => {
                    operator
                        .tell(&Event::Aside(&format!("META: {}", effect(meta, &execution.host))));
                    chosen.push(host);
                }
            }
        }
        if chosen.is_empty() {
            return Ok(());
        }

        if let Some(refusal) = task.meta_refusal(meta, path.in_flush) {
            return Err(refusal);
        }
        match meta {
            Meta::Noop | Meta::ResetConnection | Meta::Invalid => {}
            Meta::FlushHandlers => {
                self.flush_handlers(&chosen, &path.within(task.identity)).await?;
            }
            Meta::EndHost => self.state().change_each(&chosen, HostState::end),
            Meta::EndRole => self.state().change_each(&chosen, HostState::skip_rest_of_role),
            Meta::EndBatch | Meta::EndPlay => {
                let mut state = self.state();
                state.play_ended = meta == Meta::EndPlay;
                state.change_each(&self.all_hosts(), HostState::end);
            }
            Meta::ClearFacts => {
                for name in self.host_names.iter() {
                    self.run.variables().clear_facts(name);
                }
            }
            Meta::ClearHostErrors => self.clear_host_errors(),
            Meta::RefreshInventory => self.run.variables().inventory_mut().refresh()?,
        }
        Ok(())
    }

    fn clear_host_errors(&self) {
        let mut state = self.state();
        state.clear_errors();
        for name in self.host_names.iter() {
            self.run.failed.lock().remove(name);
            self.run.unreachable.lock().remove(name);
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
