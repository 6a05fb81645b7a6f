//! Host names as inventories write them: with a port, and with ranges such as `web[01:20]`.

use std::net::Ipv6Addr;

use crate::diagnostic::{Diagnostic, Result};

const MAX_RANGE_HOSTS: usize = 100_000;
/// With its ranges as they are written. Each of its hosts takes about as much.
const MAX_RANGED_ENTRY_BYTES: usize = 1000;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Splits `host:port` or `[address]:port`. `None` unless the host is a name or an IP address,
/// perhaps with ranges.
pub fn parse(text: &str) -> Option<(&str, Option<u64>)> {
    let with_port = || {
        let (host, port) = text.rsplit_once(':')?;
        let port = is_number(port).then(|| port.parse().ok())??;
        let bracketed = host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']'));
        let is_bare = || without_ranges(host).is_some_and(|plain| !plain.contains(':'));
        Some((bracketed.or_else(|| is_bare().then_some(host))?, Some(port)))
    };
    let (host, port) = with_port().unwrap_or((text, None));
    let plain = without_ranges(host)?;
    let without_zone = plain.split('%').next().unwrap_or_default();
    (is_host_name(&plain) || without_zone.parse::<Ipv6Addr>().is_ok()).then_some((host, port))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_host_name(text: &str) -> bool {
    text.split('.').all(|label| {
        label.chars().all(|it| it.is_alphanumeric() || it == '_' || it == '-')
            && !label.starts_with('-')
            && label.ends_with(char::is_alphanumeric)
    })
}

/// The text with a digit for each range; `None` if a bracket holds something else.
fn without_ranges(text: &str) -> Option<String> {
    let is_bound = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let mut pieces = text.split('[');
    let mut plain = pieces.next()?.to_owned();
    for piece in pieces {
        let (range, rest) = piece.split_once(']')?;
        if !(2..=3).contains(&range.split(':').count()) || !range.split(':').all(is_bound) {
            return None;
        }
        plain.extend(["0", rest]);
    }
    Some(plain)
}

/// The hosts that an inventory entry stands for, and their port.
pub fn expand(entry: &str) -> Result<(Vec<String>, Option<u64>)> {
    let (mut rest, port) = parse(entry).unwrap_or((entry, None));
    if rest.len() > MAX_RANGED_ENTRY_BYTES && rest.contains('[') {
        let cause = format!("it is longer than {MAX_RANGED_ENTRY_BYTES} bytes");
        return Err(Diagnostic::new(format!("invalid host range: {cause}")));
    }
    let refuse = |cause: &str| Diagnostic::new(format!("invalid host range in '{entry}': {cause}"));
    let too_many = || refuse(&format!("it stands for more than {MAX_RANGE_HOSTS} hosts"));
    let mut names = vec![String::new()];
    while let Some((head, after)) = rest.split_once('[') {
        let (range, tail) = after.split_once(']').ok_or_else(|| refuse("a ']' is missing"))?;
        let steps = steps(range).map_err(refuse)?;
        if steps.len() * names.len() > MAX_RANGE_HOSTS {
            return Err(too_many());
        }
        names = names
            .iter()
            .flat_map(|name| steps.iter().map(move |step| format!("{name}{head}{step}")))
            .collect();
        rest = tail;
    }
    Ok((names.into_iter().map(|name| name + rest).collect(), port))
}

/// The values of `begin:end` or `begin:end:step`, stopping just past the limit.
fn steps(range: &str) -> std::result::Result<Vec<String>, &'static str> {
    let (begin, end, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [begin, end] => (begin, end, "1"),
        [begin, end, step] => (begin, end, step),
        _ => return Err("it must be begin:end or begin:end:step"),
    };
    let step =
        step.parse().ok().filter(|&step: &usize| step > 0).ok_or("the step must be 1 or more")?;
    let begin = if begin.is_empty() { "0" } else { begin };
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    if let (Some(first), Some(last)) = (letter(begin), letter(end)) {
        let letters =
            LETTERS.get(first..=last).filter(|_| first <= last).ok_or("it runs backwards")?;
        return Ok(letters.chars().step_by(step).map(String::from).collect());
    }
    let (Ok(first), Ok(last)) = (begin.parse::<u64>(), end.parse::<u64>()) else {
        return Err("its ends must be two numbers or two letters");
    };
    let width = if begin.len() > 1 && begin.starts_with('0') { begin.len() } else { 0 };
    if width > 0 && end.len() != width {
        return Err("with leading zeros, its ends must be of equal length");
    }
    let numbers = (first..=last).step_by(step).take(MAX_RANGE_HOSTS + 1);
    Ok(numbers.map(|number| format!("{number:0width$}")).collect())
}
