//! The controller's half of the `muster.kube` tasks. Most take artifacts from the run's bundle or,
//! without one, from the network.

mod addon;
mod backups;
mod cached_download;
mod check_files;
mod choose_admin;
mod configuration;
mod confirm;
mod containerd_config;
mod debs;
mod differences;
mod images;
mod kubeconfig;
mod missing;
mod network_plan;
mod recovery_plan;
mod rpms;
mod runtime;
mod runtime_settings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::action::{Action, Call, Result, Scheduling, action};
use crate::bundle::{Access, Bundle, Downloads, Supply, Watch};
use crate::module::{self, KUBE};
use crate::steps::to_value;
use crate::sys::Failure;
use crate::value::Map;

/// In alphabetical order.
#[rustfmt::skip]
pub static ACTIONS: &[Action] = &[
    action!(KUBE, "bundle_debs", debs::run, debs::BundleDebs).refusing_async(),
    action!(KUBE, "bundle_images", images::run, images::BundleImages).refusing_async(),
    action!(KUBE, "bundle_missing", missing::run, missing::BundleMissing).with(&missing::TRAITS).refusing_async(),
    action!(KUBE, "bundle_rpms", rpms::run, rpms::BundleRpms).refusing_async(),
    action!(KUBE, "cached_download", cached_download::run, cached_download::CachedDownload),
    action!(KUBE, "kube_addon", addon::run, addon::KubeAddon).refusing_async(),
    action!(KUBE, "kube_backups", backups::run, backups::Backups),
    action!(KUBE, "kube_check_files", check_files::run, check_files::CheckFiles).audited_by(check_files::audits),
    action!(KUBE, "kube_choose_admin", choose_admin::run, choose_admin::ChooseAdmin),
    action!(KUBE, "kube_confirm", confirm::run, confirm::Confirm).scheduled(Scheduling::Once),
    action!(KUBE, "kube_containerd_config", containerd_config::run, containerd_config::ContainerdConfig),
    action!(KUBE, "kube_differences", differences::run, differences::Differences),
    action!(KUBE, "kube_kubeconfig", kubeconfig::run, kubeconfig::WriteKubeconfig).refusing_async(),
    action!(KUBE, "kube_merge_configuration", configuration::run, configuration::MergeConfiguration),
    action!(KUBE, "kube_network_plan", network_plan::run, network_plan::PlanNetwork),
    action!(KUBE, "kube_recovery_plan", recovery_plan::run, recovery_plan::PlanRecovery),
    action!(KUBE, "kube_runtime", runtime::run, runtime::Runtime).refusing_async(),
    action!(KUBE, "kube_runtime_settings", runtime_settings::run, runtime_settings::RuntimeSettings).refusing_async(),
];

/// The result of a task that only works something out: each field of `answer`.
fn result_of(answer: &impl serde::Serialize) -> Result<Map> {
    Ok(to_value(answer)?.as_map().cloned().unwrap_or_default().with("changed", false))
}

fn required<'a>(call: &'a Call<'_>) -> Result<&'a Arc<Bundle>> {
    let absent = || Failure::new(format!("{} needs a run with --bundle", call.name)).into();
    call.bundle.ok_or_else(absent)
}

/// Those of every architecture that has one, since apt and dnf pass over the others' packages.
fn package_sets<Set>(
    bundle: &Bundle,
    kind: &str,
    set_for: impl Fn(&str) -> module::Result<Set>,
) -> Result<Vec<Set>> {
    let found = bundle.manifest.architectures.iter().map(|architecture| set_for(architecture));
    let (sets, failures): (Vec<_>, Vec<_>) = found.partition(|set| set.is_ok());
    if sets.is_empty() {
        let failure = failures.into_iter().find_map(module::Result::err);
        return Err(failure
            .unwrap_or_else(|| Failure::new(format!("the bundle has no {kind}")))
            .into());
    }
    Ok(sets.into_iter().flatten().collect())
}

/// Does blocking work on another thread, and shows how far its transfers are.
async fn watched<T: Send + 'static>(
    call: &Call<'_>,
    work: impl FnOnce(Watch) -> module::Result<T> + Send + 'static,
) -> Result<T> {
    let transfers = Arc::new(Mutex::new(BTreeMap::new()));
    let shared = transfers.clone();
    let watch: Watch = Arc::new(move |what, done, total| {
        shared.lock().insert(what.to_owned(), (done, total));
    });
    let mut work = tokio::task::spawn_blocking(move || work(watch));
    loop {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
            return Ok(outcome.map_err(|error| Failure::because("a download crashed", error))??);
        }
        let (done, total) =
            transfers.lock().values().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        call.remote.show_transfer(done, total);
    }
}

async fn supplied<T: Send + 'static>(
    call: &Call<'_>,
    work: impl FnOnce(&dyn Supply) -> module::Result<T> + Send + 'static,
) -> Result<T> {
    let bundle = call.bundle.cloned();
    watched(call, move |watch| match bundle {
        Some(bundle) => work(&bundle.supply(watch)?),
        None => work(&Downloads::new(Access::default(), watch)?),
    })
    .await
}
