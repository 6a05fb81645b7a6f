//! A cluster in memory, for testing what a step decides and which changes it sends.
//!
//! It stores objects and serves them as an API server would, but runs no controllers: a test says
//! what follows a request with [`FakeCluster::after`]. Requests are matched by how their line starts,
//! as in `patch node/w1` or `drain`.

mod objects;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

pub use self::objects::*;
use super::api::{Backend, Error, Kubectl, MANAGER, Request};
use crate::module::{Channel, Node, Report, Result};
use crate::protocol::{Job, Stream};

pub const REFUSED: &str = "The connection to the server 10.0.0.1:6443 was refused";
pub const UNAUTHORISED: &str = "error: You must be logged in to the server (Unauthorized)";

/// Changes a healthy cluster into a test's case.
pub type Setup = fn(&FakeCluster);

#[derive(Default)]
pub struct FakeCluster {
    /// By their paths in the API.
    objects: RefCell<BTreeMap<String, Json>>,
    answers: RefCell<Vec<Answer>>,
    reactions: RefCell<Vec<(&'static str, Setup)>>,
    /// The line of every request but those for an object or a list.
    sent: RefCell<Vec<String>>,
}

/// Stands in for the usual answer to a request.
struct Answer {
    request: &'static str,
    outcome: std::result::Result<&'static str, &'static str>,
    is_once: bool,
}

impl FakeCluster {
    pub fn kubectl(self: &Rc<Self>) -> Kubectl<'static> {
        Kubectl::new(self.clone())
    }

    pub fn get(&self, path: &str) -> Option<Json> {
        self.objects.borrow().get(path).cloned()
    }

    /// Makes the object, or applies a merge patch to it.
    pub fn put(&self, path: &str, patch: Json) {
        let (collection, name) = path.rsplit_once('/').unwrap();
        let namespace = collection.split("/namespaces/").nth(1).and_then(|it| it.split('/').next());
        let mut objects = self.objects.borrow_mut();
        let object = objects.entry(path.to_owned()).or_default();
        merge(object, &json!({"metadata": {"name": name, "namespace": namespace}}));
        merge(object, &patch);
    }

    pub fn remove(&self, path: &str) {
        self.objects.borrow_mut().remove(path).expect(path);
    }

    pub fn answer(&self, request: &'static str, output: &'static str) {
        self.answers.borrow_mut().push(Answer { request, outcome: Ok(output), is_once: false });
    }

    pub fn fail(&self, request: &'static str, complaint: &'static str) {
        self.answers.borrow_mut().push(Answer { request, outcome: Err(complaint), is_once: false });
    }

    pub fn fail_once(&self, request: &'static str, complaint: &'static str) {
        self.answers.borrow_mut().push(Answer { request, outcome: Err(complaint), is_once: true });
    }

    /// What the cluster's controllers do once such a request has succeeded.
    pub fn after(&self, request: &'static str, reaction: Setup) {
        self.reactions.borrow_mut().push((request, reaction));
    }

    pub fn sent(&self) -> Vec<String> {
        self.sent.borrow().clone()
    }

    fn scripted(&self, line: &str) -> Option<std::result::Result<String, Error>> {
        let mut answers = self.answers.borrow_mut();
        let index = answers.iter().position(|answer| line.starts_with(answer.request))?;
        let outcome = answers[index].outcome.map(str::to_owned).map_err(Error::parse);
        if answers[index].is_once {
            answers.remove(index);
        }
        Some(outcome)
    }

    fn serve(&self, request: Request) -> std::result::Result<String, Error> {
        match request {
            Request::Get { path } => return Ok(self.read(path)?.to_string()),
            Request::Create { collection, body } => self.create(collection, body)?,
            Request::Delete { path } => {
                self.existing(path)?;
                self.remove(path);
            }
            Request::Patch { object, patch } => {
                let path = path_of(object);
                self.existing(&path)?;
                self.put(&path, patch.clone());
                if patch["spec"]["unschedulable"] == true {
                    self.cordon(&path, MANAGER);
                }
            }
            Request::Set { object, pointer, value } => {
                let path = path_of(object);
                let mut object = self.existing(&path)?;
                *object.pointer_mut(pointer).expect(pointer) = value.clone();
                self.objects.borrow_mut().insert(path, object);
            }
            Request::Command { .. } | Request::LongCommand { .. } => {}
        }
        Ok(String::new())
    }

    fn existing(&self, path: &str) -> std::result::Result<Json, Error> {
        let complaint = format!("Error from server (NotFound): {path} not found");
        self.get(path).ok_or_else(|| Error::parse(&complaint))
    }

    fn read(&self, address: &str) -> std::result::Result<Json, Error> {
        // Only a request for a list has a query.
        let Some((collection, query)) = address.split_once('?') else {
            return self.existing(address);
        };
        let objects = self.objects.borrow();
        let items = objects.iter().filter(|(path, object)| {
            is_in(collection, path) && query.split('&').all(|term| selects(term, object))
        });
        Ok(json!({"items": items.map(|(_, object)| object).collect::<Vec<_>>()}))
    }

    fn create(&self, collection: &str, body: &Json) -> std::result::Result<(), Error> {
        if let Some(pod) = collection.strip_suffix("/eviction") {
            self.remove(pod);
            return Ok(());
        }
        let path = format!("{collection}/{}", body["metadata"]["name"].as_str().unwrap());
        if self.get(&path).is_some() {
            return Err(Error::parse(&format!("Error from server (AlreadyExists): {path}")));
        }
        self.put(&path, body.clone());
        Ok(())
    }
}

impl Backend for FakeCluster {
    fn send(&self, request: Request, _server: Option<&str>) -> std::result::Result<String, Error> {
        let line = line_of(request);
        if !matches!(request, Request::Get { .. }) {
            self.sent.borrow_mut().push(line.clone());
        }
        let output = self.scripted(&line).unwrap_or_else(|| self.serve(request))?;
        for (start, reaction) in self.reactions.borrow().iter() {
            if line.starts_with(start) {
                reaction(self);
            }
        }
        Ok(output)
    }
}

fn line_of(request: Request) -> String {
    match request {
        Request::Get { path } => format!("get {path}"),
        Request::Create { collection, body } => {
            format!("create {} in {collection}", body["metadata"]["name"].as_str().unwrap())
        }
        Request::Delete { path } => format!("delete {path}"),
        Request::Patch { object, patch } => format!("patch {object} {patch}"),
        Request::Set { object, pointer, .. } => format!("set {object} {pointer}"),
        Request::Command { arguments, .. } | Request::LongCommand { arguments, .. } => {
            arguments.join(" ")
        }
    }
}

/// From kubectl's `KIND/NAME`.
fn path_of(object: &str) -> String {
    let (kind, name) = object.split_once('/').unwrap();
    let kind = kind.trim_end_matches('s');
    match kind {
        "node" => format!("/api/v1/nodes/{name}"),
        "deployment" | "daemonset" => {
            format!("/apis/apps/v1/namespaces/kube-system/{kind}s/{name}")
        }
        _ => format!("/api/v1/namespaces/kube-system/{kind}s/{name}"),
    }
}

/// A collection that names no namespace has the objects of all.
fn is_in(collection: &str, path: &str) -> bool {
    let (own, _) = path.rsplit_once('/').unwrap();
    let Some((api, rest)) = own.split_once("/namespaces/") else { return own == collection };
    let (_, kind) = rest.split_once('/').unwrap();
    own == collection || collection == format!("{api}/{kind}")
}

/// Whether an object passes one term of a query, such as `labelSelector=a%3Db`.
fn selects(term: &str, object: &Json) -> bool {
    let (parameter, selector) = term.split_once('=').unwrap();
    if !parameter.ends_with("Selector") {
        return true;
    }
    percent_decode_str(selector).decode_utf8_lossy().split(',').all(|requirement| {
        let (left, wanted) = requirement.split_once('=').unwrap();
        let key = left.trim_end_matches('!');
        let found = match parameter {
            "labelSelector" => &object["metadata"]["labels"][key],
            _ => key.split('.').fold(object, |inner, field| &inner[field]),
        };
        (found == wanted) != left.ends_with('!')
    })
}

/// A JSON merge patch, in which null removes a field.
fn merge(target: &mut Json, patch: &Json) {
    let Json::Object(fields) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (name, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(name);
        } else {
            merge(&mut target[name], value);
        }
    }
}

/// This machine, with a job that has no parameters and no controller.
pub fn node() -> Node<'static> {
    static JOB: LazyLock<Job> = LazyLock::new(Job::default);
    Node::new(&JOB, &NoController)
}

struct NoController;

impl Channel for NoController {
    fn receive(&self, _offer: usize, _into: &mut dyn Write) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn send(&self, _from: &mut dyn Read) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _stream: Stream, _bytes: &[u8]) {}
}

/// A step with the parameters of `usual`, and over them those of `more`.
pub fn step<Step: DeserializeOwned>(mut usual: Json, more: &Json) -> Step {
    merge(&mut usual, more);
    serde_json::from_value(usual).unwrap()
}

/// One field of the report, which may be its `warnings`; null if it lacks it.
pub fn field(report: Report, name: &str) -> Json {
    serde_json::to_value(report.into_failure("").field(name)).unwrap()
}

/// What a wait of no seconds found wrong.
pub fn problems<T>(outcome: Result<T>) -> Vec<String> {
    let Err(failure) = outcome else { return Vec::new() };
    assert!(failure.message.starts_with("waited 0 s for "), "{}", failure.message);
    failure.message.split("\n- ").skip(1).map(str::to_owned).collect()
}
