//! Everything that muster knows of Kubernetes: the `muster.kube` modules, from which the roles in
//! `roles/` build the cluster playbooks. A role says in which order things happen, and the code here
//! decides what each step must do. It runs on the nodes, except for `actions`,
//! `artifacts` and `misspellings`.
//!
//! # Terms
//!
//! | Term | What it is |
//! | --- | --- |
//! | `Host` | A machine of the inventory, as its own files and programs describe it (`observe`). |
//! | `ClusterNode` | A Node object, as the API server describes it. Its name may differ from the host's. |
//! | `etcd::Member` | A member of etcd. A *stacked* one is a static pod on a control plane. |
//! | Rule | A pure function from what was observed to findings, or to the work that is left (`rules`). |
//! | Finding | Something that the operator must know before a run. `rules::catalogue` lists them all. |
//! | Plan | What a playbook will do to each host, made from the same observations (`plan`). |
//! | Version step | The upgrade to one version. kubeadm moves one minor version at a time. |
//! | Turn | The hosts that are disrupted together while all the others wait. |
//! | Transaction | A change to a node's files that is undone if the node then fails (`transaction`). |
//! | Step | One module in `steps`, such as `kube_drain`. `system` has those that prepare a machine. |
//!
//! # Invariants
//!
//! - `observe` changes nothing and judges nothing. `rules` and `plan` ask neither a node nor the API,
//!   so they are tested from tables. Steps are tested against the cluster in `fake`.
//! - A step decides from the present state of the node and the cluster, and not from an earlier
//!   run's plan. After a failure, the same playbook can therefore be run again.
//! - What must work while the API server is down reads the node itself: its files, the container
//!   runtime over CRI, and etcd over gRPC. The API is reached through the node's own kubectl (`api`).
//! - Only one kubeadm runs on a node at a time (`lock`). It leaves a mark until it has succeeded
//!   (`kubeadm`), by which the next run knows that it was interrupted.
//! - No kubelet is upgraded while any API server is older than the version that it would get.
//! - muster uncordons only a node that it cordoned, which it tells from the Node's managed fields.
//! - Names of findings, parameters and result fields never change, because sites' inventories and
//!   their copies of the roles use them.
//!
//! # Example
//!
//! `upgrade.yml` takes `cp1` and `w1` from 1.33.4 to 1.34.3. First `kube_examine` observes each host.
//! On `cp1`, `kube_upgrade_plan` adds what the API says, and runs the rules. Suppose that the clock
//! of `w1` is a minute off: `rules::machine` then reports the risk `clock-skew`, and the run stops
//! with nothing changed. Once the clock is right, the plan gives `cp1` `kubeadm upgrade apply`, `w1`
//! `kubeadm upgrade node`, and each a new kubelet, which `kube_drain` precedes. If the run dies while
//! `w1` is drained, the next one finds `cp1` done, upgrades the kubelet of `w1`, and uncordons it.

#[cfg(feature = "controller")]
pub mod actions;
mod api;
#[cfg(feature = "controller")]
pub mod artifacts;
mod backup;
mod briefing;
mod cluster_record;
mod diagnosis;
mod etcd;
#[cfg(test)]
mod fake;
mod grpc;
mod kubeadm;
mod lock;
#[cfg(feature = "controller")]
pub mod misspellings;
mod network;
mod observe;
mod overview;
mod packages;
mod patches;
mod plan;
mod program;
pub mod registry;
mod releases;
mod renewal;
pub mod rules;
mod runtime;
mod service;
mod settings;
mod site_edits;
mod static_pods;
pub mod steps;
pub mod system;
mod transaction;
mod version;
mod waiting;

#[cfg(feature = "controller")]
use muster_base::diagnostic;
use muster_base::{http, protocol, sys, value, yaml};
#[cfg(feature = "controller")]
use muster_bundle as bundle;
use muster_modules as module;
#[cfg(feature = "controller")]
use muster_playbook::{action, playbook};
#[cfg(feature = "controller")]
use muster_transport::transport;
#[cfg(feature = "controller")]
use muster_vars::{inventory, loader, template, vars};
