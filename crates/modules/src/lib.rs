//! What runs on the node, one file per module. A module is its parameter struct: it plans from what
//! it observes, and the runner applies the plan unless the task is in check mode.

pub mod async_status;
pub mod commands;
mod edit;
pub mod facts;
pub mod files;
mod foreign;
mod framework;
pub mod network;
pub mod package;
mod ping;
mod registry;
mod system;

use muster_base::{http, protocol, spool, sys, value};

use edit::{Edit, narrow, widen};
pub use foreign::{FOREIGN, INLINE_ARGUMENTS, masked};
pub use framework::{
    Attributes, BUNDLED, Channel, Differences, Entry, Failure, FileEffect, FreeForm, Mode, Module,
    Node, NodePath, OUTPUT_LIMIT, Output, PERMISSION_BITS, Plan, Program, Replacement, Report,
    Result, Signature, Traits, VALIDATION_FAILED, back_up, choice_name, crash, download,
    file_flags, from_bundle, mutually_exclusive, offer_of, parameters, parse_umask, patience,
    scratch_folder, selinux, umask, work_folder, yes,
};
pub use registry::Registry;

const BUILTIN: &str = "ansible.builtin";
const GENERAL: &str = "community.general";
pub const KUBE: &str = "muster.kube";
const POSIX: &str = "ansible.posix";

/// Ansible's modules, and those that install packages from a bundle; in alphabetical order within its collection.
pub static MODULES: &[Entry] = &[
    Entry::of::<package::Apt>(BUILTIN, "apt"),
    Entry::of::<package::AptKey>(BUILTIN, "apt_key"),
    Entry::of::<package::AptRepository>(BUILTIN, "apt_repository"),
    Entry::of::<files::assemble::Assemble>(BUILTIN, "assemble"),
    Entry::of::<async_status::AsyncStatus>(BUILTIN, "async_status"),
    Entry::of::<files::blockinfile::Blockinfile>(BUILTIN, "blockinfile"),
    Entry::of::<commands::command::Command>(BUILTIN, "command"),
    Entry::of::<files::copy::Copy>(BUILTIN, "copy"),
    Entry::of::<system::Cron>(BUILTIN, "cron"),
    Entry::of::<package::Deb822Repository>(BUILTIN, "deb822_repository"),
    Entry::of::<package::Debconf>(BUILTIN, "debconf"),
    Entry::of::<package::Dnf>(BUILTIN, "dnf"),
    Entry::of::<package::Dnf>(BUILTIN, "dnf5"),
    Entry::of::<package::DpkgSelections>(BUILTIN, "dpkg_selections"),
    Entry::of::<files::fetch::Fetch>(BUILTIN, "fetch"),
    Entry::of::<files::file::File>(BUILTIN, "file"),
    Entry::of::<files::find::Find>(BUILTIN, "find"),
    Entry::of::<network::get_url::GetUrl>(BUILTIN, "get_url"),
    Entry::of::<system::Getent>(BUILTIN, "getent"),
    Entry::of::<network::git::Git>(BUILTIN, "git"),
    Entry::of::<system::Group>(BUILTIN, "group"),
    Entry::of::<system::Hostname>(BUILTIN, "hostname"),
    Entry::of::<system::Iptables>(BUILTIN, "iptables"),
    Entry::of::<network::known_hosts::KnownHosts>(BUILTIN, "known_hosts"),
    Entry::of::<files::lineinfile::Lineinfile>(BUILTIN, "lineinfile"),
    Entry::of::<package::Package>(BUILTIN, "package"),
    Entry::of::<package::PackageFacts>(BUILTIN, "package_facts"),
    Entry::of::<ping::Ping>(BUILTIN, "ping"),
    Entry::of::<package::Pip>(BUILTIN, "pip"),
    Entry::of::<files::replace::Replace>(BUILTIN, "replace"),
    Entry::of::<package::RpmKey>(BUILTIN, "rpm_key"),
    Entry::of::<commands::script::Script>(BUILTIN, "script"),
    Entry::of::<system::Service>(BUILTIN, "service"),
    Entry::of::<system::ServiceFacts>(BUILTIN, "service_facts"),
    Entry::of::<facts::Setup>(BUILTIN, "setup"),
    Entry::of::<commands::shell::Shell>(BUILTIN, "shell"),
    Entry::of::<files::slurp::Slurp>(BUILTIN, "slurp"),
    Entry::of::<files::stat::Stat>(BUILTIN, "stat"),
    Entry::of::<system::SystemdService>(BUILTIN, "systemd"),
    Entry::of::<system::SystemdService>(BUILTIN, "systemd_service"),
    Entry::of::<files::tempfile::Tempfile>(BUILTIN, "tempfile"),
    Entry::of::<files::unarchive::Unarchive>(BUILTIN, "unarchive"),
    Entry::of::<network::uri::Uri>(BUILTIN, "uri"),
    Entry::of::<system::User>(BUILTIN, "user"),
    Entry::of::<network::wait_for::WaitFor>(BUILTIN, "wait_for"),
    Entry::of::<package::Dnf>(BUILTIN, "yum"),
    Entry::of::<package::YumRepository>(BUILTIN, "yum_repository"),
    Entry::of::<system::Alternatives>(GENERAL, "alternatives"),
    Entry::of::<files::ini_file::IniFile>(GENERAL, "ini_file"),
    Entry::of::<system::LocaleGen>(GENERAL, "locale_gen"),
    Entry::of::<system::Modprobe>(GENERAL, "modprobe"),
    Entry::of::<system::Seport>(GENERAL, "seport"),
    Entry::of::<system::Timezone>(GENERAL, "timezone"),
    Entry::of::<system::Ufw>(GENERAL, "ufw"),
    Entry::of::<package::Zypper>(GENERAL, "zypper"),
    Entry::of::<package::ZypperRepository>(GENERAL, "zypper_repository"),
    Entry::of::<files::acl::Acl>(POSIX, "acl"),
    Entry::of::<system::AuthorizedKey>(POSIX, "authorized_key"),
    Entry::of::<system::Firewalld>(POSIX, "firewalld"),
    Entry::of::<system::Mount>(POSIX, "mount"),
    Entry::of::<system::Seboolean>(POSIX, "seboolean"),
    Entry::of::<system::Selinux>(POSIX, "selinux"),
    Entry::of::<network::synchronize::Synchronize>(POSIX, "synchronize"),
    Entry::of::<system::Sysctl>(POSIX, "sysctl"),
    Entry::of::<package::BundledDebs>(KUBE, "bundle_debs"),
    Entry::of::<package::BundledRpms>(KUBE, "bundle_rpms"),
];
