//! What the controller must know of a task beyond its parameters. Each module or action states its
//! own, so that no other code keeps a list of names.

use crate::value::{Map, Value};

/// Written as `Traits { downloads: &["url"], ..Traits::NONE }`.
pub struct Traits {
    pub free_form: FreeForm,
    /// Of the names that are not its parameters, those that Ansible passes over.
    pub ignores: fn(&str) -> bool,
    /// The parameters that may hold a URL to download. Under `--bundle` it comes from the bundle.
    pub downloads: &'static [&'static str],
    /// One of those parameters is certain to be a URL, even while its value is unknown.
    pub always_downloads: bool,
    /// It is one quick job, whose check mode finds exactly what a real run would change. The items
    /// of a loop can then be checked ahead of their turn.
    pub exact_check_mode: bool,
    /// What it does to the file that it names, given these arguments; for resuming.
    pub file_effect: fn(&Map) -> Option<FileEffect>,
    /// It may write files on the controller.
    pub reaches_controller: bool,
    /// It makes an SSH connection of its own to a host that is not the controller.
    pub needs_ssh: bool,
    /// The file that it reads on the controller: the folder of a role to look in, and the name.
    pub source_file: fn(&Map) -> Option<(&'static str, &Value)>,
    /// A parameter that holds conditions, of which the first is always evaluated.
    pub conditions: Option<&'static str>,
    /// A parameter that holds an expression, which may be undefined.
    pub expression: Option<&'static str>,
    /// Another task whose `module_defaults` it takes too.
    pub defaults_of: Option<&'static str>,
    /// It gathers the facts on which a play's `environment` may build.
    pub gathers_facts: bool,
    /// It reads and removes the results of background jobs.
    pub collects_jobs: bool,
    /// It only waits, for time or for the operator, so no host's state bears on it.
    pub only_waits: bool,
    /// Its result is a message to show, whose keys the user chose.
    pub is_message: bool,
    /// It says what a bundle lacks, so a playbook that has it is not checked before it runs.
    pub checks_bundle: bool,
    /// It acts on the node's Python, so its job says which one the user named.
    pub uses_python: bool,
}

impl Traits {
    pub const NONE: Self = Self {
        free_form: FreeForm::Refused,
        ignores: |_| false,
        downloads: &[],
        always_downloads: false,
        exact_check_mode: false,
        file_effect: |_| None,
        reaches_controller: false,
        needs_ssh: false,
        source_file: |_| None,
        conditions: None,
        expression: None,
        defaults_of: None,
        gathers_facts: false,
        collects_jobs: false,
        only_waits: false,
        is_message: false,
        checks_bundle: false,
        uses_python: false,
    };

    /// Of a task whose text is a command line.
    pub const COMMAND: Self = Self { free_form: FreeForm::Command, ..Self::NONE };

    /// Of a quick module that changes part of one file.
    pub const EDITOR: Self =
        Self { exact_check_mode: true, file_effect: |_| Some(FileEffect::Edits), ..Self::NONE };
}

/// What becomes of text in a task's arguments that is not `name=value`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FreeForm {
    /// The playbook does not load.
    Refused,
    /// The task fails when it is reached, as in Ansible.
    RefusedWhenRun,
    /// It is a word beside the options, such as a file name.
    Word,
    /// All of it is a command, apart from a few options.
    Command,
}

#[derive(Clone, Copy)]
pub enum FileEffect {
    /// The file's content afterwards depends on the task alone.
    Writes,
    Edits,
    /// It sets what kind of file is there, and its attributes.
    SetsState,
}

impl FileEffect {
    /// Of a task that sends content from the controller, unless `force: false` lets a file stay.
    pub fn of_sending(args: &Map, remote_src_by_default: bool) -> Option<Self> {
        let flag = |name| args.get(name).and_then(Value::to_bool);
        if flag("force") == Some(false) || flag("remote_src").unwrap_or(remote_src_by_default) {
            return None;
        }
        Some(Self::Writes)
    }
}
