//! What runs on the node, one file per module. A module is its parameter struct: it plans from what
//! it observes, and the runner applies the plan unless the task is in check mode.

pub mod async_status;
pub mod commands;
pub mod facts;
pub mod files;
mod foreign;
mod framework;
pub mod http;
mod kube;
pub mod network;
mod package;
mod ping;
mod system;

#[cfg(feature = "controller")]
pub use foreign::{FOREIGN, INLINE_ARGUMENTS};
pub use framework::*;
#[cfg(feature = "controller")]
pub use kube::steps::{images as kube_images, load_images::Loadable};

const BUILTIN: &str = "ansible.builtin";
const GENERAL: &str = "community.general";
pub const KUBE: &str = "muster.kube";
const POSIX: &str = "ansible.posix";

/// Every native module, in alphabetical order within its collection.
static REGISTRY: &[Entry] = &[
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
    Entry::of::<system::Modprobe>(GENERAL, "modprobe"),
    Entry::of::<system::Timezone>(GENERAL, "timezone"),
    Entry::of::<system::AuthorizedKey>(POSIX, "authorized_key"),
    Entry::of::<system::Mount>(POSIX, "mount"),
    Entry::of::<system::Selinux>(POSIX, "selinux"),
    Entry::of::<network::synchronize::Synchronize>(POSIX, "synchronize"),
    Entry::of::<system::Sysctl>(POSIX, "sysctl"),
    Entry::of::<package::BundledDebs>(KUBE, "bundle_debs"),
    Entry::of::<kube::steps::load_images::LoadImages>(KUBE, "bundle_images"),
    Entry::of::<kube::steps::activate::Activate>(KUBE, "kube_activate"),
    Entry::of::<kube::steps::addon::ApplyAddon>(KUBE, "kube_addon"),
    Entry::of::<kube::steps::backup::Backup>(KUBE, "kube_backup"),
    Entry::of::<kube::steps::cluster_info::ClusterInfo>(KUBE, "kube_cluster_info"),
    Entry::of::<kube::steps::diagnose::Diagnose>(KUBE, "kube_diagnose"),
    Entry::of::<kube::steps::dns_guard::DnsGuard>(KUBE, "kube_dns_guard"),
    Entry::of::<kube::steps::dns_service::DnsService>(KUBE, "kube_dns_service"),
    Entry::of::<kube::steps::drain::Drain>(KUBE, "kube_drain"),
    Entry::of::<kube::steps::examine::Examine>(KUBE, "kube_examine"),
    Entry::of::<kube::system::firewall::Firewall>(KUBE, "kube_firewall"),
    Entry::of::<kube::steps::images::Images>(KUBE, "kube_images"),
    Entry::of::<kube::steps::install_plan::InstallPlan>(KUBE, "kube_install_plan"),
    Entry::of::<kube::steps::judge_newcomer::JudgeNewcomer>(KUBE, "kube_judge_newcomer"),
    Entry::of::<kube::system::kernel_modules::KernelModules>(KUBE, "kube_kernel_modules"),
    Entry::of::<kube::steps::kubelet_flags::KubeletFlags>(KUBE, "kube_kubelet_flags"),
    Entry::of::<kube::steps::match_peer::MatchPeer>(KUBE, "kube_match_peer"),
    Entry::of::<kube::steps::mend_etcd::MendEtcd>(KUBE, "kube_mend_etcd"),
    Entry::of::<kube::steps::node_info::NodeInfo>(KUBE, "kube_node_info"),
    Entry::of::<kube::steps::node_layout::NodeLayout>(KUBE, "kube_node_layout"),
    Entry::of::<kube::steps::package::KubePackage>(KUBE, "kube_package"),
    Entry::of::<kube::steps::probe::image::PauseImage>(KUBE, "kube_pause_image"),
    Entry::of::<kube::steps::probe::traffic::Traffic>(KUBE, "kube_probe"),
    Entry::of::<kube::steps::probe::pods::ProbePods>(KUBE, "kube_probe_pods"),
    Entry::of::<kube::steps::rehearse::Rehearse>(KUBE, "kube_rehearse"),
    Entry::of::<kube::steps::rehearse_control_plane::RehearseControlPlane>(
        KUBE,
        "kube_rehearse_control_plane",
    ),
    Entry::of::<kube::steps::remove_nodes::RemoveNodes>(KUBE, "kube_remove_nodes"),
    Entry::of::<kube::steps::renew_certificates::RenewCertificates>(
        KUBE,
        "kube_renew_certificates",
    ),
    Entry::of::<kube::steps::renew_certificates::RestartControlPlane>(
        KUBE,
        "kube_restart_control_plane",
    ),
    Entry::of::<kube::steps::restore::Restore>(KUBE, "kube_restore"),
    Entry::of::<kube::steps::restore_etcd::RestoreEtcd>(KUBE, "kube_restore_etcd"),
    Entry::of::<kube::steps::rollback_plan::RollbackPlan>(KUBE, "kube_rollback_plan"),
    Entry::of::<kube::system::swap::SwapOff>(KUBE, "kube_swap_off"),
    Entry::of::<kube::system::sysctl::Sysctl>(KUBE, "kube_sysctl"),
    Entry::of::<kube::steps::uncordon::Uncordon>(KUBE, "kube_uncordon"),
    Entry::of::<kube::steps::upgrade_plan::UpgradePlan>(KUBE, "kube_upgrade_plan"),
    Entry::of::<kube::steps::verify::Verify>(KUBE, "kube_verify"),
    Entry::of::<kube::steps::wait_api::WaitApi>(KUBE, "kube_wait_api"),
    Entry::of::<kube::steps::wait_node::WaitNode>(KUBE, "kube_wait_node"),
    Entry::of::<kube::steps::wait_turn::WaitTurn>(KUBE, "kube_wait_turn"),
    Entry::of::<kube::steps::init::Init>(KUBE, "kubeadm_init"),
    Entry::of::<kube::steps::join::Join>(KUBE, "kubeadm_join"),
    Entry::of::<kube::steps::join_ticket::JoinTicket>(KUBE, "kubeadm_join_ticket"),
    Entry::of::<kube::steps::reset::Reset>(KUBE, "kubeadm_reset"),
    Entry::of::<kube::steps::upgrade::Upgrade>(KUBE, "kubeadm_upgrade"),
];

/// Finds a module by its short name.
pub fn find(name: &str) -> Option<&'static Entry> {
    REGISTRY.iter().find(|entry| entry.name == name)
}

/// As [`find`], with the module that only the bridge sends.
pub fn for_job(name: &str) -> Option<&'static Entry> {
    static BRIDGE: Entry = Entry::of::<foreign::Foreign>(BUILTIN, foreign::FOREIGN);
    if name == BRIDGE.name { Some(&BRIDGE) } else { find(name) }
}

pub fn all() -> &'static [Entry] {
    REGISTRY
}
