//! Every native task. The engine and the rest are handed this, and so know nothing of Kubernetes.

use crate::action::{self, Catalog};
use crate::{agent, kube};

pub static TASKS: Catalog =
    Catalog { actions: &[&action::ACTIONS, &kube::actions::ACTIONS], modules: agent::MODULES };
