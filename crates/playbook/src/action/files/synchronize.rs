use std::path::{Path, PathBuf};

use crate::action::{Call, Result};
use crate::module::network::synchronize::{Direction, Login, Synchronize};
use crate::sys::Failure;
use crate::transport::{Endpoint, Target};
use crate::value::{Map, Value};

/// The inventory host, as rsync must reach it.
struct FarEnd {
    host: String,
    user: Option<String>,
    login: Login,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    if !call.has("src") || !call.has("dest") {
        return Err(
            Failure::new("synchronize requires both src and dest parameters are set").into()
        );
    }
    let task: Synchronize = call.parameters()?;
    let (near_name, far_name) =
        if task.mode == Direction::Push { ("src", "dest") } else { ("dest", "src") };
    let [near, far] = [near_name, far_name]
        .map(|name| call.args.get(name).map(ToString::to_string).unwrap_or_default());
    let mut target = call.remote.target()?;
    let (far, mut login) = match far_end(call, &target)? {
        None => (on_controller(call, far)?, Login::default()),
        Some(FarEnd { host, user, mut login }) => {
            let escalation =
                target.escalation.take().filter(|escalation| escalation.method == "sudo");
            login.far_rsync =
                escalation.map(|escalation| format!("sudo -u {} rsync", escalation.user));
            if call.remote.delegate().is_none() {
                target.endpoint =
                    Endpoint::Local { folder: folder(call, "playbook_dir")?.unwrap_or_default() };
            }
            (address(&host, user.filter(|_| task.set_remote_user), far), login)
        }
    };
    login.near_rsync = text(call, &["ansible_rsync_path"])?;
    let login = Value::from_serialize(&login).map_err(|error| Failure::new(error.to_string()))?;
    let args = call
        .args
        .clone()
        .with(near_name, on_controller(call, near)?)
        .with(far_name, far)
        .with("_login", login);
    call.remote.run_on(target, "synchronize", args).await
}

/// `None` when rsync runs on the inventory host itself.
fn far_end(call: &Call<'_>, target: &Target) -> Result<Option<FarEnd>> {
    let ssh = match &target.endpoint {
        Endpoint::Ssh(settings) | Endpoint::OpenSsh(settings) => Some(settings),
        Endpoint::Local { .. } => None,
    };
    let mut login = Login {
        key: ssh.and_then(|ssh| Some(ssh.private_key_file.as_ref()?.display().to_string())),
        ssh_arguments: ssh.map(|ssh| ssh.arguments.join(" ")),
        ..Login::default()
    };
    let Some(delegate) = call.remote.delegate() else {
        return Ok(ssh.map(|ssh| {
            let password = ssh.password.as_ref().map(|password| password.0.clone());
            FarEnd {
                host: ssh.host.clone(),
                user: ssh.user.clone(),
                login: Login { port: ssh.port, password, ..login },
            }
        }));
    };
    let host = text(call, &["ansible_host"])?.unwrap_or(call.host.to_owned());
    login.port = text(call, &["ansible_port"])?
        .and_then(|port| port.parse().ok())
        .or(call.config.remote_port);
    let is_this_machine = ssh.is_none()
        && login.port.is_none()
        && ["localhost", "127.0.0.1", "::1"].contains(&&*host);
    if delegate == call.host || delegate == host || is_this_machine {
        return Ok(None);
    }
    login.password = text(call, &["ansible_ssh_pass", "ansible_password"])?;
    if ssh.is_none() {
        let configured = call.config.private_key_file.as_ref().map(|key| key.display().to_string());
        login.key = text(call, &["ansible_ssh_private_key_file", "ansible_private_key_file"])?
            .or(configured);
    }
    let user = text(call, &["ansible_user"])?
        .or(ssh.and_then(|ssh| ssh.user.clone()))
        .or(call.config.remote_user.clone());
    Ok(Some(FarEnd { host, user, login }))
}

fn address(host: &str, user: Option<String>, path: String) -> String {
    let user = user.map(|user| user + "@").unwrap_or_default();
    match (host.contains(':'), path.contains(':')) {
        _ if path.starts_with("rsync://") => path,
        (true, _) => format!("[{user}{host}]:{path}"),
        (_, false) => format!("{user}{host}:{path}"),
        _ if path.contains('@') => path,
        _ => user + &path,
    }
}

/// A relative path starts in the role or beside the playbook: under `files/` if it is there.
fn on_controller(call: &Call<'_>, path: String) -> Result<String> {
    if path.contains(':') || path.starts_with(['/', '~']) {
        return Ok(path);
    }
    let bases = [folder(call, "role_path")?, folder(call, "playbook_dir")?];
    let places: Vec<_> = bases
        .iter()
        .flatten()
        .flat_map(|base| [base.join("files").join(&path), base.join(&path)])
        .collect();
    let place = places.iter().find(|place| place.exists()).or(places.last());
    Ok(place.map_or(Path::new(&path), PathBuf::as_path).display().to_string())
}

fn folder(call: &Call<'_>, variable: &str) -> Result<Option<PathBuf>> {
    Ok(text(call, &[variable])?.map(PathBuf::from))
}

/// The first of these variables that is set.
fn text(call: &Call<'_>, names: &[&str]) -> Result<Option<String>> {
    for name in names {
        if let Some(value) = call.renderer.variable(name)?.filter(Value::is_truthy) {
            return Ok(Some(value.to_string()));
        }
    }
    Ok(None)
}
