//! Reading and changing the cluster's objects, with retries while the API server is away.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::backend::KubectlProgram;
use super::objects::List;
use super::{Backend, Error, Reason, Request};
use crate::module::{Failure, Node};
use crate::waiting::Watched;

/// Long enough for an API server and its etcd to restart.
const RETRY_PERIOD: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Kubectl<'a> {
    backend: Rc<dyn Backend + 'a>,
    server: Option<String>,
    retry_period: Duration,
}

impl<'a> Kubectl<'a> {
    /// This control plane's own.
    pub fn find(node: &'a Node<'a>) -> Result<Self, Failure> {
        Ok(Self::new(Rc::new(KubectlProgram::find(node)?)))
    }

    pub fn new(backend: Rc<dyn Backend + 'a>) -> Self {
        Self { backend, server: None, retry_period: RETRY_PERIOD }
    }

    /// Talks to one API server instead of the cluster's endpoint.
    pub fn at(self, address: &str) -> Self {
        Self { server: Some(format!("https://{address}")), ..self }
    }

    /// Talks to this control plane's own API server, for when the endpoint may be what is broken.
    pub fn at_own_server(self) -> Self {
        match crate::observe::local_api_address() {
            Some(address) => self.at(&address),
            None => self,
        }
    }

    /// For callers that poll by themselves.
    pub fn without_retries(self) -> Self {
        Self { retry_period: Duration::ZERO, ..self }
    }

    fn send(&self, request: Request) -> Result<String, Error> {
        let start = Instant::now();
        loop {
            match self.backend.send(request, self.server.as_deref()) {
                Err(error) if error.is_transient() && start.elapsed() < self.retry_period => {
                    thread::sleep(Duration::from_secs(1));
                }
                outcome => return outcome,
            }
        }
    }

    pub fn run(&self, arguments: &[&str], input: Option<&str>) -> Result<String, Error> {
        self.send(Request::Command { arguments, input })
    }

    /// Tries once, and lets the command take as long as it needs.
    pub fn run_long(&self, arguments: &[&str], input: Option<&str>) -> Result<String, Error> {
        self.backend.send(Request::LongCommand { arguments, input }, self.server.as_deref())
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        parse(path, self.send(Request::Get { path }))
    }

    pub fn get_optional<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        match self.send(Request::Get { path }) {
            Err(error) if error.is(Reason::NotFound) => Ok(None),
            answer => parse(path, answer).map(Some),
        }
    }

    /// Every item of a collection, fetched a page at a time.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Failure> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let page: List<T> =
                self.get(&format!("{path}{separator}limit=500&continue={token}"))?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata.next;
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    pub fn create(&self, collection: &str, body: &Json) -> Result<(), Error> {
        self.send(Request::Create { collection, body }).map(drop)
    }

    /// An object that is gone already is no failure.
    pub fn delete(&self, path: &str) -> Result<(), Failure> {
        match self.send(Request::Delete { path }) {
            Err(error) if !error.is(Reason::NotFound) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// `object` is `KIND/NAME`, in kube-system if it has a namespace.
    pub fn patch(&self, object: &str, patch: &Json) -> Result<(), Failure> {
        self.send(Request::Patch { object, patch })?;
        Ok(())
    }

    /// Replaces one part of an object whole.
    pub fn set(&self, object: &str, pointer: &str, value: &Json) -> Result<(), Failure> {
        self.send(Request::Set { object, pointer, value })?;
        Ok(())
    }
}

impl Watched for Kubectl<'_> {
    fn show_obstacles(&self, obstacles: &[String]) {
        self.backend.node().into_iter().for_each(|node| node.show_obstacles(obstacles));
    }
}

fn parse<T: DeserializeOwned>(path: &str, answer: Result<String, Error>) -> Result<T, Failure> {
    let text = answer.map_err(|error| Failure::because(format!("GET {path}"), error.message))?;
    serde_json::from_str(&text)
        .map_err(|error| Failure::because(format!("cannot read {path}"), error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{FakeCluster, REFUSED, UNAUTHORISED};

    #[test]
    fn only_a_transient_error_is_retried() {
        for (complaint, retries, succeeds) in
            [(REFUSED, true, true), (REFUSED, false, false), (UNAUTHORISED, true, false)]
        {
            let cluster = FakeCluster::healthy();
            cluster.fail_once("get /api/v1/nodes/w1", complaint);
            let mut kubectl = cluster.kubectl();
            if !retries {
                kubectl = kubectl.without_retries();
            }
            match kubectl.get::<Json>("/api/v1/nodes/w1") {
                Ok(_) => assert!(succeeds, "{complaint}"),
                Err(failure) => {
                    assert!(!succeeds, "{complaint}");
                    assert_eq!(failure.message, format!("GET /api/v1/nodes/w1: {complaint}"));
                }
            }
        }
    }

    #[test]
    fn only_not_found_means_that_an_object_is_absent() {
        let (cluster, path) = (FakeCluster::healthy(), "/api/v1/nodes/w9");
        let kubectl = cluster.kubectl();
        assert_eq!(kubectl.get_optional::<Json>(path).unwrap(), None);
        kubectl.delete(path).unwrap();

        cluster.fail("get", UNAUTHORISED);
        cluster.fail("delete", UNAUTHORISED);
        assert!(kubectl.get_optional::<Json>(path).is_err());
        assert!(kubectl.delete(path).is_err());
    }
}
