use std::convert::Infallible;
use std::fs;
use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::files::editing::Reading;
use crate::http;
use crate::sys::{error_text, hosts};
use crate::value::pattern::{Found, Pattern};
use crate::value::{Map, Value};
use crate::{
    Failure, Module, Node, NodePath, OUTPUT_LIMIT, Plan, Report, Result, choice_name, narrow, widen,
};

/// Wait for a port, a file or some text, or just for a time.
///
/// Returns `elapsed` and, for a search of a file, `match_groups` and `match_groupdict`. Check mode skips it.
///
/// ```yaml
/// - wait_for: { port: 6443, timeout: 180 }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    /// The host whose port to try; by default `127.0.0.1`.
    host: Option<String>,
    /// The TCP port to wait for.
    #[serde(default)]
    port: u16,
    /// The file to wait for.
    path: Option<NodePath>,
    /// `stopped` and `absent` wait for it to go; `drained`, for the port's connections to end.
    #[serde(default)]
    state: State,
    /// Wait until the file, or what the port sends, matches this expression.
    search_regex: Option<String>,
    /// Seconds to wait in all; by default 300. With neither port nor path, the task just sleeps.
    timeout: Option<i64>,
    /// Seconds to wait for each connection; by default 5.
    connect_timeout: Option<u32>,
    /// Seconds to wait before the first look.
    #[serde(default)]
    delay: u32,
    /// Seconds between looks; by default 1.
    sleep: Option<u32>,
    /// The TCP states that count as connections for `drained`; by default all six:
    /// `ESTABLISHED`, `SYN_SENT`, `SYN_RECV`, `FIN_WAIT1`, `FIN_WAIT2` and `TIME_WAIT`.
    active_connection_states: Option<Vec<String>>,
    /// The peers whose connections do not count for `drained`.
    exclude_hosts: Option<Vec<String>>,
    /// The message to fail with.
    msg: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    Drained,
    Present,
    #[default]
    Started,
    Stopped,
}

/// In the order of the kernel's numbers for them, from 1.
const TCP_STATES: [&str; 6] =
    ["ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT"];

impl Module for WaitFor {
    const ISOLATED: bool = true;
    const PREDICTS: bool = false;

    type Step = Infallible;

    fn plan(&self, _node: &Node) -> Result<Plan<Infallible>> {
        let started = Instant::now();
        let state = choice_name(self.state);
        let mut report = Report::new()
            .with("state", &state)
            .with("port", Some(self.port).filter(|port| *port != 0));
        report = report
            .with("search_regex", self.search_regex.as_ref())
            .with("path", self.path.as_ref());
        report =
            report.with("match_groups", Vec::<Value>::new()).with("match_groupdict", Map::new());
        self.check_parameters(&state)
            .and_then(|()| self.wait(started, &mut report))
            .map_err(|failure| failure.with("elapsed", started.elapsed().as_secs()))?;
        Ok(Plan::unchanged(report.with("elapsed", started.elapsed().as_secs())))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

impl WaitFor {
    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("127.0.0.1")
    }

    fn check_parameters(&self, state: &str) -> Result<()> {
        let unknown = self
            .active_connection_states
            .iter()
            .flatten()
            .find(|name| !TCP_STATES.contains(&name.as_str()));
        Err(Failure::new(match (&self.path, self.state, unknown) {
            (Some(_), ..) if self.port != 0 => {
                "port and path parameter can not both be passed to wait_for".into()
            }
            (Some(_), State::Stopped | State::Drained, _) => format!(
                "state={state} should only be used for checking a port in the wait_for module"
            ),
            _ if self.exclude_hosts.is_some() && self.state != State::Drained => {
                "exclude_hosts should only be with state=drained".into()
            }
            (_, State::Drained, _) if self.port == 0 => "state=drained needs a port".into(),
            (.., Some(name)) => format!("unknown active_connection_state ({name}) defined"),
            _ => return Ok(()),
        }))
    }

    fn wait(&self, started: Instant, report: &mut Report) -> Result<()> {
        let pattern = self
            .search_regex
            .as_ref()
            .map(|source| Reading(None).pattern(&format!("(?m){source}")))
            .transpose()?;
        let timeout = Duration::from_secs(
            self.timeout.unwrap_or(300).clamp(0, u32::MAX.into()).unsigned_abs(),
        );
        sleep(Duration::from_secs(self.delay.into()));
        if self.port == 0 && self.path.is_none() {
            sleep(timeout);
            return Ok(());
        }
        while started.elapsed() < timeout {
            let is_done = match (self.state, &self.path) {
                (State::Drained, _) => !self.has_connections()?,
                (State::Absent | State::Stopped, Some(path)) => !path.exists(),
                (State::Absent | State::Stopped, None) => {
                    !self.port_answers(None, started + timeout)?
                }
                (_, Some(path)) => self.file_is_ready(path, pattern.as_ref(), report)?,
                (_, None) => self.port_answers(pattern.as_ref(), started + timeout)?,
            };
            if is_done {
                return Ok(());
            }
            sleep(
                Duration::from_secs(self.sleep.unwrap_or(1).into()).max(Duration::from_millis(10)),
            );
        }
        Err(self.failure(format!("Timeout when waiting for {}", self.awaited())))
    }

    fn failure(&self, message: String) -> Failure {
        Failure::new(self.msg.clone().filter(|text| !text.is_empty()).unwrap_or(message))
    }

    fn awaited(&self) -> String {
        let place = self
            .path
            .as_ref()
            .map_or_else(|| format!("{}:{}", self.host(), self.port), ToString::to_string);
        match (self.state, &self.search_regex, self.path.is_some()) {
            (State::Drained, ..) => format!("{place} to drain"),
            (State::Absent | State::Stopped, _, true) => format!("{place} to be absent."),
            (State::Absent | State::Stopped, _, false) => format!("{place} to stop."),
            (_, Some(source), _) => format!("search string {source} in {place}"),
            (_, None, true) => format!("file {place}"),
            (_, None, false) => place,
        }
    }

    fn file_is_ready(
        &self,
        path: &NodePath,
        pattern: Option<&Pattern>,
        report: &mut Report,
    ) -> Result<bool> {
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) => {
                return Err(self.failure(format!("Failed to stat {path}, {}", error_text(&error))));
            }
            Ok(_) => {}
        }
        let Some(pattern) = pattern else { return Ok(true) };
        let Ok(text) = fs::read(path).map(widen) else { return Ok(false) };
        let Some(found) = pattern.search(&text)? else { return Ok(false) };
        report.set(
            "match_groups",
            (1..=pattern.group_count()).map(|index| group(&found, index)).collect::<Value>(),
        );
        report.set(
            "match_groupdict",
            pattern
                .group_names()
                .iter()
                .map(|(name, index)| (name, group(&found, *index)))
                .collect::<Map>(),
        );
        Ok(true)
    }

    fn port_answers(&self, pattern: Option<&Pattern>, deadline: Instant) -> Result<bool> {
        let time_left =
            || deadline.saturating_duration_since(Instant::now()).max(Duration::from_secs(1));
        let timeout =
            Duration::from_secs(self.connect_timeout.unwrap_or(5).max(1).into()).min(time_left());
        let Ok(mut socket) = http::connect(self.host(), self.port, timeout) else {
            return Ok(false);
        };
        let Some(pattern) = pattern else { return Ok(true) };
        let (mut heard, mut buffer) = (String::new(), vec![0; 64 << 10]);
        while Instant::now() < deadline && heard.len() < OUTPUT_LIMIT {
            match socket.set_read_timeout(Some(time_left())).and_then(|()| socket.read(&mut buffer))
            {
                Ok(length @ 1..) => heard += &widen(&buffer[..length]),
                _ => break,
            }
            if pattern.is_found(&heard)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_connections(&self) -> Result<bool> {
        let ours = addresses(self.host())?;
        let ignored = self
            .exclude_hosts
            .iter()
            .flatten()
            .map(|host| addresses(host))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let is_active = |line: &str| {
            let mut fields = line.split_whitespace().skip(1);
            let ((local, port), (peer, _)) = (endpoint(fields.next()?)?, endpoint(fields.next()?)?);
            let state =
                TCP_STATES.get(usize::from_str_radix(fields.next()?, 16).ok()?.checked_sub(1)?)?;
            let counts = self
                .active_connection_states
                .as_ref()
                .is_none_or(|states| states.iter().any(|name| name == state));
            let is_ours = ours
                .iter()
                .any(|ip| *ip == local || ip.is_unspecified() && (ip.is_ipv6() || local.is_ipv4()));
            Some(counts && is_ours && port == self.port && !ignored.contains(&peer))
        };
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
            .map(|table| fs::read_to_string(table).unwrap_or_default());
        Ok(tables.iter().flat_map(|table| table.lines()).any(|line| is_active(line) == Some(true)))
    }
}

fn group(found: &Found<'_>, index: usize) -> Value {
    found.group(index).map(|text| String::from_utf8_lossy(&narrow(text)).into_owned()).into()
}

fn addresses(host: &str) -> Result<Vec<IpAddr>> {
    hosts::addresses(host)
        .map_err(|error| Failure::because(format!("cannot resolve {host}"), error))
}

/// An address and port of `/proc/net/tcp`, which prints each 32-bit word in the machine's order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let words = hex::decode(address).ok()?;
    let bytes: Vec<u8> = words
        .as_chunks()
        .0
        .iter()
        .flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes())
        .collect();
    let address = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some((address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
