mod body;

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;

use self::body::Format;
use crate::files::copy::Content;
use crate::http::{
    self, Body, Client, Redirects, Request, Response, header_parameter, percent_decode,
};
use crate::sys::{Encoding, without_passwords};
use crate::value::{Map, Value};
use crate::{
    Attributes, Failure, Module, Node, NodePath, OUTPUT_LIMIT, Plan, Replacement, Report, Result,
    mutually_exclusive,
};

/// Make an HTTP or HTTPS request.
///
/// Returns `status`, the response's headers with `_` for `-`, `cookies`, and `json` if the answer
/// is JSON. It reports a change only when it writes `dest`. Check mode skips it.
///
/// ```yaml
/// - uri: { url: "https://127.0.0.1:6443/healthz", ca_path: /etc/kubernetes/pki/ca.crt }
///   register: health
///   until: health.status == 200
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uri {
    /// Where to send the request.
    url: String,
    /// The request's method; by default `GET`.
    method: Option<String>,
    /// What to send: text, or data for `body_format` to encode.
    #[serde(default)]
    body: Value,
    /// How to encode `body`. In `form-multipart` a field is text, or has `filename`, `content`
    /// and `mime_type`.
    #[serde(default)]
    body_format: Format,
    /// A file to send instead of `body`, looked for under `files/`.
    src: Option<NodePath>,
    /// `src` and the files of a form are on the node.
    #[serde(default)]
    remote_src: bool,
    /// The statuses that count as success; by default 200.
    status_code: Option<Vec<i32>>,
    /// Return the answer, of up to 64 MiB, as `content`.
    #[serde(default)]
    return_content: bool,
    /// The file or folder to save the answer in.
    dest: Option<NodePath>,
    /// Ask for the answer even if `dest` is up to date.
    #[serde(default)]
    force: bool,
    /// Which redirects to follow. `safe` follows those of `GET` and `HEAD`.
    #[serde(default)]
    follow_redirects: Redirects,
    /// Seconds that the server may stay silent; by default 30.
    timeout: Option<u64>,
    /// A PEM file with the only authorities to trust.
    ca_path: Option<NodePath>,
    /// Connect to this Unix socket instead of the URL's host.
    unix_socket: Option<NodePath>,
    /// Make no request if this path exists.
    creates: Option<NodePath>,
    /// Make the request only if this path exists.
    removes: Option<NodePath>,
    #[serde(rename = "*client")]
    client: Client,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

/// Fields that a server's headers must not set: muster, a test such as `is finished`, or a task's
/// own conditions judge the outcome by them.
const RESERVED: &str = "attempts censored changed content deprecations dest diff exception failed \
    finished json path rc results results_file skipped started unreachable warnings";

fn is_reserved(field: &str) -> bool {
    RESERVED.split(' ').any(|reserved| reserved == field)
        || field.ends_with("_when_result")
        || field.starts_with("ansible_")
        || field.starts_with('_')
}

impl Module for Uri {
    const ISOLATED: bool = true;
    const PREDICTS: bool = false;

    type Step = ();

    fn plan(&self, _node: &Node) -> Result<Plan<()>> {
        mutually_exclusive(&[("body", !self.body.is_null()), ("src", self.src.is_some())])?;
        if self.method.as_ref().is_some_and(|method| {
            method.is_empty() || !method.chars().all(|c| c.is_ascii_alphabetic())
        }) {
            return Err(Failure::new(
                "Parameter 'method' needs to be a single word in uppercase, like GET or POST.",
            ));
        }
        let reason = match (&self.creates, &self.removes) {
            (Some(path), _) if path.exists() => format!("skipped, since '{path}' exists"),
            (_, Some(path)) if !path.exists() => format!("skipped, since '{path}' does not exist"),
            _ => return Ok(Plan::new(vec![()], Report::new().with("changed", false))),
        };
        Ok(Plan::unchanged(Report::new().with("stdout", reason)))
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        let started = Instant::now();
        let (status, message) = match self.send(node)? {
            Ok(response) => {
                let outcome = (response.status.map_or(-1, i32::from), response.message());
                self.take_in(response, node, report)?;
                outcome
            }
            Err(error @ http::Error::Invalid(_)) => {
                return Err(Failure::from(error)
                    .with("status", -1)
                    .with("url", without_passwords(&self.url)));
            }
            Err(error) => {
                report.set("url", &self.url);
                report.set("redirected", false);
                if self.return_content {
                    report.set("content", "");
                }
                (-1, error.to_string())
            }
        };
        report.set("status", status);
        report.set("elapsed", started.elapsed().as_secs());
        report.set("msg", &message);
        if self.accepted().contains(&status) {
            return Ok(());
        }
        let url = report.take("url").map(|url| without_passwords(&url.to_string()));
        report.set_if_some("url", url);
        Err(std::mem::take(report).into_failure(format!(
            "Status code was {status} and not {:?}: {message}",
            self.accepted()
        )))
    }
}

impl Uri {
    /// The controller's files that the request needs, in the order of the job's offers.
    pub fn files_to_send(&self) -> Result<Vec<String>> {
        match &self.src {
            _ if self.remote_src => Ok(Vec::new()),
            Some(src) => Ok(vec![src.to_string()]),
            None if self.body_format == Format::FormMultipart => body::files_named(&self.body),
            None => Ok(Vec::new()),
        }
    }

    fn accepted(&self) -> &[i32] {
        self.status_code.as_deref().unwrap_or(&[200])
    }

    fn send(&self, node: &Node) -> Result<std::result::Result<Response, http::Error>> {
        let mut offers = 0..;
        let mut read_file = |name: &str| {
            let mut bytes = Vec::new();
            match offers.next().filter(|_| !self.remote_src) {
                Some(offer) => {
                    Content::offered(node, offer)?.write_to(node, &mut bytes).map(|()| bytes)
                }
                None => std::fs::read(name),
            }
            .map_err(|error| Failure::at("read", name, error))
        };
        let encoded = self.body_format.encode(&self.body, &mut read_file)?;
        let mut received = None;
        if self.src.is_some() && !self.remote_src {
            received = Some(Content::offered(node, 0)?.store(node, "source")?);
        }
        let file = received.as_ref().map(|(path, _folder)| &**path).or(self.src.as_deref());
        let method = self.method.as_deref().unwrap_or("GET").to_uppercase();
        let request = Request {
            method: &method,
            headers: encoded
                .content_type
                .map(|kind| ("content-type".to_owned(), kind))
                .into_iter()
                .collect(),
            body: file.map(Body::File).or(encoded.bytes.as_deref().map(Body::Bytes)),
            timeout: Duration::from_secs(self.timeout.unwrap_or(30)),
            redirects: self.follow_redirects,
            ca_path: self.ca_path.as_deref(),
            unix_socket: self.unix_socket.as_deref(),
            ..Request::get(&self.url, &node.job().environment)
        };
        let mut client = self.client.clone();
        if self.body_format == Format::FormMultipart {
            // Only ours has the boundary.
            client.headers.retain(|name, _| !name.to_string().eq_ignore_ascii_case("content-type"));
        }
        Ok(client.send(request.newer_than(&self.dest.clone().unwrap_or_default(), self.force)))
    }

    fn take_in(&self, mut response: Response, node: &Node, report: &mut Report) -> Result<()> {
        self.describe(&response, report);
        let kind = response.header("content-type").unwrap_or_default().to_lowercase();
        let subtype = kind.split(';').next().unwrap_or_default().trim().rsplit(['/', '+']).next();
        let may_be_json = matches!(subtype, Some("json" | "javascript"));
        let mut start = Vec::new();
        if may_be_json || self.return_content {
            let read = response.body.by_ref().take(OUTPUT_LIMIT as u64 + 1).read_to_end(&mut start);
            read.map_err(|error| http::Error::Broken(error.to_string()))?;
            if start.len() > OUTPUT_LIMIT && (self.return_content || self.dest.is_none()) {
                return Err(Failure::new(format!(
                    "the answer is larger than {} MiB; save it with 'dest'",
                    OUTPUT_LIMIT >> 20
                )));
            }
            let encoding =
                header_parameter(&kind, "charset").and_then(|name| Encoding::named(&name));
            let text = encoding
                .filter(|encoding| *encoding != Encoding::Utf8)
                .and_then(|encoding| encoding.decode(&start));
            let text = text.unwrap_or_else(|| String::from_utf8_lossy(&start).into_owned());
            if may_be_json && let Ok(json) = serde_json::from_str::<Value>(&text) {
                report.set("json", json);
            }
            if self.return_content {
                report.set("content", text);
            }
        }
        let Some(dest) = self.destination(&response) else { return Ok(()) };
        report.set("path", &dest);
        if response
            .status
            .is_some_and(|status| status != 304 && self.accepted().contains(&status.into()))
        {
            let mut content = start.chain(response.body);
            Replacement::new(&dest)
                .attributes(&self.attributes)
                .write_with(node, &mut |file| io::copy(&mut content, file).map(drop))?;
            report.set("changed", true);
        }
        Ok(())
    }

    fn describe(&self, response: &Response, report: &mut Report) {
        for (name, _) in &response.headers {
            let field = name.replace('-', "_");
            if !is_reserved(&field) {
                report.set(&field, response.header(name));
            }
        }
        let location =
            response.header("location").and_then(|location| response.url.join(&location).ok());
        report.set_if_some("location", location.map(|url| url.to_string()));
        let url = if response.is_success() { response.url.to_string() } else { self.url.clone() };
        report.set("redirected", url != self.url);
        report.set("url", url);
        if response.is_success() {
            let cookies = response.cookies.iter();
            report.set(
                "cookies",
                cookies.clone().map(|cookie| (&cookie.name, &cookie.value)).collect::<Map>(),
            );
            report.set(
                "cookies_string",
                cookies.map(ToString::to_string).collect::<Vec<_>>().join("; "),
            );
        }
    }

    fn destination(&self, response: &Response) -> Option<PathBuf> {
        let dest = self.dest.as_ref()?;
        let from_url = || {
            Some(
                PathBuf::from(percent_decode(response.url.path()))
                    .file_name()?
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        let name = || response.suggested_name().or_else(from_url).unwrap_or("index.html".into());
        Some(if dest.is_dir() { dest.join(name()) } else { dest.to_path_buf() })
    }
}
