use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{find_source, payload};
use crate::action::{Call, Result};
use crate::module::Signature;
use crate::module::files::copy::{Copy, Item, Kind, Placement, Sent, Shape};
use crate::sys::{Algorithm, Failure};
use crate::transport::{Attachments, Payload};
use crate::value::{JsonStyle, Map, Value, bytes};

pub async fn run(call: &Call<'_>) -> Result<Map> {
    check_sources(call)?;
    let task: Copy = call.parameters()?;
    if let Some(content) = task.content {
        let text = match content {
            Value::List(_) | Value::Map(_) => content.to_json(&JsonStyle::default()),
            scalar => scalar.to_string(),
        };
        let item =
            Item { kind: Kind::File, name: PathBuf::new(), origin: "content".into(), mode: 0o600 };
        return send_bytes(call, Shape::Text, item, bytes::from_text(&text).into()).await;
    }
    if task.remote_src {
        return call.run_module("copy", call.args.clone()).await;
    }
    let source: PathBuf = find_source(call, "files")?.components().collect();
    let sent = if source.is_dir() {
        let contents_only =
            task.src.is_some_and(|src| src.as_str().ends_with('/') || src.as_str().ends_with("/."));
        let prefix =
            if contents_only { "".as_ref() } else { source.file_name().unwrap_or_default() };
        let items = Item::contents(&source, Path::new(prefix), task.local_follow != Some(false))?;
        Sent {
            shape: Shape::Folder,
            source: if contents_only { source.join("") } else { source },
            items,
        }
    } else {
        Sent { shape: Shape::File, items: vec![Item::file(&source)?], source }
    };
    let files = sent.items.iter().filter(|item| item.kind == Kind::File);
    let payloads =
        files.map(|item| payload(call, &item.origin, task.decrypt)).collect::<Result<_>>()?;
    send(call, &sent, payloads).await
}

fn check_sources(call: &Call<'_>) -> Result<()> {
    let has_content = call.args.get("content").is_some_and(|content| !content.is_null());
    let into_folder =
        call.args.get("dest").and_then(Value::as_str).is_some_and(|dest| dest.ends_with('/'));
    let complaint = match (call.has("src"), has_content) {
        (false, false) => "src (or content) is required",
        _ if !call.has("dest") => "dest is required",
        (true, true) => "src and content are mutually exclusive",
        (_, true) if into_folder => "can not use content with a dir as dest",
        _ => return Ok(()),
    };
    Err(Failure::new(complaint).into())
}

/// Has the `copy` module write one file with this content.
pub(super) async fn send_bytes(
    call: &Call<'_>,
    shape: Shape,
    item: Item,
    bytes: Vec<u8>,
) -> Result<Map> {
    let sent = Sent { shape, source: item.origin.clone(), items: vec![item] };
    send(call, &sent, vec![Payload::Bytes(bytes.into())]).await
}

async fn send(call: &Call<'_>, sent: &Sent, payloads: Vec<Payload>) -> Result<Map> {
    let description =
        Value::from_serialize(sent).map_err(|error| Failure::at("send", &sent.source, error))?;
    let (mut args, placing) = (call.args.clone(), Signature::of::<Placement>());
    args.retain(|name, _| name.as_str().is_some_and(|name| placing.accepts(name)));
    let first = payloads.first().cloned();
    let attachments = Attachments { payloads, listing: listing(call, sent), ..Default::default() };
    let mut result = call.remote.run("copy", args.with("_sent", description), attachments).await?;
    if result.flag("failed") && !matches!(sent.shape, Shape::Folder) && !result.contains("checksum")
    {
        result.extend(sha1(first.clone()).await.map(|digest| ("checksum", digest)));
    }
    if let (Some(Value::Null), Some(sha1), Some(payload)) =
        (result.get("md5sum"), result.get("checksum"), first)
    {
        let md5 = md5(sha1.to_string(), payload).await;
        result.insert("md5sum", md5);
    }
    Ok(result)
}

/// The names, link targets and modes that the node gets. A resume compares these, so the files'
/// paths on the controller are left out.
fn listing(call: &Call<'_>, sent: &Sent) -> Value {
    let keeps_modes = call.args.get("mode").and_then(Value::as_str) == Some("preserve");
    let entry = |item: &Item| {
        let link_target = if item.kind == Kind::Link { Some(&item.origin) } else { None };
        let mode = if keeps_modes { Some(item.mode) } else { None };
        Value::from(vec![Value::from(&item.name), link_target.into(), mode.into()])
    };
    sent.items.iter().map(entry).collect()
}

async fn sha1(payload: Option<Payload>) -> Option<String> {
    match payload? {
        Payload::Bytes(bytes) => Some(Algorithm::Sha1.of_bytes(&bytes)),
        Payload::Part(_) => None,
        Payload::File(path) => {
            tokio::task::spawn_blocking(|| Algorithm::Sha1.of_file(path).ok()).await.ok()?
        }
    }
}

/// A file's MD5 is computed once, however many hosts take it.
async fn md5(sha1: String, payload: Payload) -> Option<String> {
    static BY_SHA1: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    match payload {
        Payload::Bytes(bytes) => Some(Algorithm::Md5.of_bytes(&bytes)),
        Payload::Part(_) => None,
        Payload::File(path) => {
            let compute = move || {
                BY_SHA1
                    .lock()
                    .entry(sha1)
                    .or_insert_with(|| Algorithm::Md5.of_file(path).ok())
                    .clone()
            };
            tokio::task::spawn_blocking(compute).await.ok()?
        }
    }
}
