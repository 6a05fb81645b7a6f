//! The state of one host in its batch. It changes only through the transitions in this file.

use std::collections::HashSet;

use crate::value::Text;

#[derive(Default)]
pub struct HostState {
    failure: Failure,
    unreachable: bool,
    /// It runs nothing more in this play.
    ended: bool,
    /// It is left out of `ansible_play_hosts`.
    unlisted: bool,
    /// It failed where no `rescue` could catch it.
    has_unrescued_failure: bool,
    skips_rest_of_role: bool,
    roles_begun: HashSet<Text>,
    roles_done: HashSet<Text>,
}

/// A failed host skips tasks until it comes to a `rescue` or an `always`.
#[derive(Default, PartialEq)]
enum Failure {
    #[default]
    None,
    Ordinary,
    /// When a `run_once` task fails, Ansible has the other hosts skip one section more: the
    /// `rescue` of the block that holds the task, or else its `always`.
    SkipsNextSection,
}

/// Transitions.
impl HostState {
    /// At the start of a batch, from what happened to the host in earlier plays.
    pub fn new(has_failed: bool, is_unreachable: bool) -> Self {
        let mut state = Self::default();
        if has_failed {
            state.failure = Failure::Ordinary;
            state.end();
        }
        if is_unreachable {
            state.mark_unreachable();
        }
        state
    }

    /// `rescuable` says whether a block with a `rescue` is around the task that failed.
    pub fn fail(&mut self, rescuable: bool) {
        self.failure = Failure::Ordinary;
        self.has_unrescued_failure = !rescuable;
        self.unlisted = true;
    }

    /// A `run_once` task failed on the host that ran it for this one.
    pub fn fail_by_run_once(&mut self, rescuable: bool) {
        self.fail(rescuable);
        self.failure = Failure::SkipsNextSection;
    }

    /// The host has passed the section that [`HostState::fail_by_run_once`] made it skip.
    pub fn pass_section(&mut self) {
        if self.failure == Failure::SkipsNextSection {
            self.failure = Failure::Ordinary;
        }
    }

    pub fn rescue(&mut self) {
        self.failure = Failure::None;
        self.has_unrescued_failure = false;
        self.unlisted = false;
    }

    /// Lets a failed host run an `always` section or forced handlers.
    pub fn suspend_failure(&mut self) {
        self.failure = Failure::None;
    }

    pub fn restore_failure(&mut self) {
        self.failure = Failure::Ordinary;
    }

    pub fn mark_unreachable(&mut self) {
        self.unreachable = true;
        self.unlisted = true;
    }

    /// For `meta: end_host`, `end_batch` and `end_play`.
    pub fn end(&mut self) {
        self.ended = true;
        self.unlisted = true;
    }

    /// For `meta: clear_host_errors`. A host that was unreachable goes on at once, and one that
    /// failed goes on with the next play. Neither returns to this play's `ansible_play_hosts`.
    pub fn clear_errors(&mut self) {
        if self.has_failed() {
            self.ended = true;
        }
        self.failure = Failure::None;
        self.unreachable = false;
        self.has_unrescued_failure = false;
    }

    /// A task of the role has run on the host.
    pub fn begin_role(&mut self, role: &Text) {
        self.roles_begun.insert(role.clone());
    }

    /// For `meta: end_role`.
    pub fn skip_rest_of_role(&mut self) {
        self.skips_rest_of_role = true;
    }

    /// The role counts as done only if some task of it ran, and the host got through.
    pub fn finish_role(&mut self, role: &Text) {
        self.skips_rest_of_role = false;
        if self.is_working() && self.roles_begun.contains(role) {
            self.roles_done.insert(role.clone());
        }
    }
}

/// Questions.
impl HostState {
    /// It has not failed or ended, and can be reached.
    pub fn is_working(&self) -> bool {
        !self.has_failed() && !self.ended && !self.unreachable
    }

    pub fn takes_next_task(&self) -> bool {
        self.is_working() && !self.skips_rest_of_role
    }

    pub fn enters_rescue(&self) -> bool {
        self.failure == Failure::Ordinary && !self.ended && !self.unreachable
    }

    pub fn skips_next_section(&self) -> bool {
        self.failure == Failure::SkipsNextSection
    }

    pub fn has_failed(&self) -> bool {
        self.failure != Failure::None
    }

    /// Such a host is in `ansible_failed_hosts`, and counts towards `max_fail_percentage`.
    pub fn has_unrescued_failure(&self) -> bool {
        self.has_unrescued_failure
    }

    pub fn is_unreachable(&self) -> bool {
        self.unreachable
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether `ansible_play_hosts` has it.
    pub fn is_listed(&self) -> bool {
        !self.unlisted
    }

    pub fn has_done_role(&self, role: &Text) -> bool {
        self.roles_done.contains(role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(state: &mut HostState, transition: &str) {
        let role = Text::from("web");
        match transition {
            "failed_before" => *state = HostState::new(true, false),
            "unreachable_before" => *state = HostState::new(false, true),
            "fail" => state.fail(false),
            "fail_in_block" => state.fail(true),
            "fail_by_run_once" => state.fail_by_run_once(true),
            "pass_section" => state.pass_section(),
            "rescue" => state.rescue(),
            "suspend" => state.suspend_failure(),
            "restore" => state.restore_failure(),
            "unreachable" => state.mark_unreachable(),
            "end" => state.end(),
            "clear" => state.clear_errors(),
            "begin_role" => state.begin_role(&role),
            "skip_role" => state.skip_rest_of_role(),
            "finish_role" => state.finish_role(&role),
            other => panic!("there is no transition '{other}'"),
        }
    }

    /// The questions to which the answer is yes.
    fn answers(state: &HostState) -> String {
        let all = [
            ("working", state.is_working()),
            ("takes_task", state.takes_next_task()),
            ("listed", state.is_listed()),
            ("failed", state.has_failed()),
            ("unrescued", state.has_unrescued_failure()),
            ("enters_rescue", state.enters_rescue()),
            ("skips_section", state.skips_next_section()),
            ("unreachable", state.is_unreachable()),
            ("ended", state.has_ended()),
            ("role_done", state.has_done_role(&"web".into())),
        ];
        let holding: Vec<_> =
            all.iter().filter(|(_, holds)| *holds).map(|(name, _)| *name).collect();
        holding.join(" ")
    }

    #[test]
    fn each_sequence_of_transitions_leads_to_its_state() {
        let table = [
            ("", "working takes_task listed"),
            ("failed_before", "failed ended"),
            ("unreachable_before", "unreachable"),
            ("fail", "failed unrescued enters_rescue"),
            ("fail_in_block", "failed enters_rescue"),
            ("fail_in_block rescue", "working takes_task listed"),
            ("fail_in_block rescue fail", "failed unrescued enters_rescue"),
            ("fail_by_run_once", "failed skips_section"),
            ("fail_by_run_once pass_section", "failed enters_rescue"),
            ("pass_section", "working takes_task listed"),
            ("fail suspend", "working takes_task unrescued"),
            ("fail suspend restore", "failed unrescued enters_rescue"),
            ("fail_in_block suspend unreachable restore", "failed unreachable"),
            ("unreachable", "unreachable"),
            ("end", "ended"),
            ("end fail", "failed unrescued ended"),
            ("clear", "working takes_task listed"),
            ("fail clear", "ended"),
            ("fail suspend clear", "working takes_task"),
            ("unreachable clear", "working takes_task"),
            ("skip_role", "working listed"),
            ("finish_role", "working takes_task listed"),
            ("begin_role skip_role finish_role", "working takes_task listed role_done"),
            ("begin_role fail_in_block finish_role rescue", "working takes_task listed"),
        ];
        for (transitions, expected) in table {
            let mut state = HostState::new(false, false);
            for transition in transitions.split_whitespace() {
                apply(&mut state, transition);
            }
            assert_eq!(answers(&state), expected, "after '{transitions}'");
        }
    }
}
