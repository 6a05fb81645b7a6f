//! The lookup that downloads on the controller.

use std::io::Read;
use std::time::Duration;

use serde::Deserialize;

use super::{Lookup, Request, Table};
use crate::http::{self, Client, Redirects, Url};
use crate::sys::{NodePath, yes};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::plugins::Kind;
use crate::template::python::{Args, Data};
use crate::template::{foreign, limits};
use crate::value::{Map, bytes};

pub const LOOKUPS: Table = &[("url", Lookup::External(url))];

const CHUNK_BYTES: u64 = 1 << 20;

/// The options that the site can preset, with how their variable and their setting end.
const PRESETS: [(&str, &str); 11] = [
    ("force", "force"),
    ("timeout", "timeout"),
    ("http_agent", "agent"),
    ("force_basic_auth", "force_basic_auth"),
    ("follow_redirects", "follow_redirects"),
    ("use_gssapi", "use_gssapi"),
    ("use_netrc", "use_netrc"),
    ("unix_socket", "unix_socket"),
    ("ca_path", "ca_path"),
    ("unredirected_headers", "unredir_headers"),
    ("ciphers", "ciphers"),
];

#[derive(Deserialize)]
struct Options {
    #[serde(rename = "*client")]
    client: Client,
    #[serde(default = "yes")]
    split_lines: bool,
    force: bool,
    timeout: f64,
    follow_redirects: Redirects,
    unix_socket: Option<NodePath>,
    ca_path: Option<NodePath>,
}

fn url(request: Request<'_>) -> Outcome<Vec<Data>> {
    let options = read_options(request.context, &request.options)?;
    let mut found = Vec::new();
    for term in &request.terms {
        let url = Url::parse(term.text()?).map_err(Fault::new)?;
        if let Some(lack) = options.beyond_us(&url) {
            let args = Args { positional: vec![term.clone()], ..request.options.clone() };
            let lack = Fault::new(format!("muster's own lookup has no {lack}"));
            found.extend(
                foreign::fall_back(request.context, Kind::Lookup, "url", &args, lack)?.to_vec()?,
            );
            continue;
        }
        let text = options.download(term.text()?, &url)?;
        if options.split_lines {
            found.extend(text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(Data::from));
        } else {
            found.push(text.into());
        }
    }
    Ok(found)
}

fn read_options(context: &Context, given: &Args) -> Outcome<Options> {
    let mut options = Map::new();
    for (option, ending) in PRESETS {
        let setting =
            context.templar().config.settings.get(&format!("url_lookup_{ending}")).cloned();
        let preset = context.setting(&format!("ansible_lookup_url_{ending}"))?.or(setting);
        options.extend(preset.map(|value| (option, value)));
    }
    for (name, data) in &given.keyword {
        let value = context.settle(data)?;
        if !value.is_null() {
            options.insert(&**name, value);
        }
    }
    crate::module::parameters("url", &options).map_err(|failure| Fault::new(failure.message))
}

impl Options {
    fn beyond_us(&self, url: &Url) -> Option<&'static str> {
        if self.client.use_gssapi {
            return Some("Kerberos login");
        }
        (url.scheme == "ftp").then_some("FTP")
    }

    /// `shown` is the same URL, which prints without its password.
    fn download(&self, url: &str, shown: &Url) -> Outcome<String> {
        let Ok(timeout) = Duration::try_from_secs_f64(self.timeout) else {
            fail!("timeout must be a number of seconds, not {}", self.timeout);
        };
        let request = http::Request {
            headers: Vec::from_iter(
                self.force.then(|| ("cache-control".into(), "no-cache".into())),
            ),
            timeout,
            redirects: self.follow_redirects,
            ca_path: self.ca_path.as_deref(),
            unix_socket: self.unix_socket.as_deref(),
            ..http::Request::get(url, &[])
        };
        let failed = |cause: &dyn std::fmt::Display| {
            Fault::new(format!("Failed lookup url for {shown} : {cause}"))
        };
        let mut response = self.client.send(request).map_err(|error| failed(&error))?;
        if !response.is_success() {
            fail!("Received HTTP error for {shown} : {}", response.message());
        }
        let mut body = Vec::new();
        while response
            .body
            .by_ref()
            .take(CHUNK_BYTES)
            .read_to_end(&mut body)
            .map_err(|error| failed(&error))?
            > 0
        {
            limits::check_size(body.len() as u128)?;
        }
        Ok(bytes::to_text(body))
    }
}
