//! What runs on the node, one file per module. A module is its parameter struct: it plans from what
//! it observes, and the runner applies the plan unless the task is in check mode.

pub mod commands;
mod facts;
pub mod files;
mod framework;
mod package;
mod ping;
mod system;

pub use framework::*;

const BUILTIN: &str = "ansible.builtin";
const GENERAL: &str = "community.general";
const POSIX: &str = "ansible.posix";

/// Every native module, in alphabetical order within its collection.
static REGISTRY: &[Entry] = &[
    Entry::of::<package::Apt>(BUILTIN, "apt"),
    Entry::of::<package::Dnf>(BUILTIN, "dnf"),
    Entry::of::<package::Dnf>(BUILTIN, "dnf5"),
    Entry::of::<package::Package>(BUILTIN, "package"),
    Entry::of::<ping::Ping>(BUILTIN, "ping"),
    Entry::of::<system::Service>(BUILTIN, "service"),
    Entry::of::<facts::Setup>(BUILTIN, "setup"),
    Entry::of::<system::SystemdService>(BUILTIN, "systemd"),
    Entry::of::<system::SystemdService>(BUILTIN, "systemd_service"),
    Entry::of::<package::Dnf>(BUILTIN, "yum"),
    Entry::of::<system::Modprobe>(GENERAL, "modprobe"),
    Entry::of::<system::Mount>(POSIX, "mount"),
    Entry::of::<system::Sysctl>(POSIX, "sysctl"),
    Entry::of::<files::blockinfile::Blockinfile>(BUILTIN, "blockinfile"),
    Entry::of::<commands::command::Command>(BUILTIN, "command"),
    Entry::of::<files::copy::Copy>(BUILTIN, "copy"),
    Entry::of::<files::file::File>(BUILTIN, "file"),
    Entry::of::<files::lineinfile::Lineinfile>(BUILTIN, "lineinfile"),
    Entry::of::<ping::Ping>(BUILTIN, "ping"),
    Entry::of::<files::replace::Replace>(BUILTIN, "replace"),
    Entry::of::<facts::Setup>(BUILTIN, "setup"),
    Entry::of::<commands::shell::Shell>(BUILTIN, "shell"),
    Entry::of::<files::slurp::Slurp>(BUILTIN, "slurp"),
    Entry::of::<files::stat::Stat>(BUILTIN, "stat"),
    Entry::of::<files::unarchive::Unarchive>(BUILTIN, "unarchive"),
];

/// Finds a module by its short name.
pub fn find(name: &str) -> Option<&'static Entry> {
    REGISTRY.iter().find(|entry| entry.name == name)
}

pub fn all() -> &'static [Entry] {
    REGISTRY
}
