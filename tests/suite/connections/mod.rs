//! Connections and jobs, against the real sshd, sudo, su, chroot and Podman.

mod containers;
mod escalation;
mod host_keys;
mod jobs;
mod login;
mod loops;
mod node;
mod recovery;
mod resuming;
mod routes;
mod shells;
mod transfers;
