//! MAC addresses.

use super::queries::{Subject, or_false};
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::python::{Args, Data};

/// Twelve hex digits in 1, 2, 3 or 6 groups. Groups of two or four may lack leading zeros.
pub fn parse(text: &str) -> Option<u64> {
    let groups: Vec<&str> = text.split([':', '-', '.']).collect();
    if ![1, 2, 3, 6].contains(&groups.len()) {
        return None;
    }
    let width = 12 / groups.len();
    let shortest = if width > 4 { width - 1 } else { 1 };
    groups.iter().try_fold(0, |address, group| {
        let fits = (shortest..=width).contains(&group.len()) && !group.starts_with('+');
        Some(address << (4 * width) | u64::from_str_radix(group, 16).ok().filter(|_| fits)?)
    })
}

pub fn hwaddr(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [query, _] = args.bind(["query", "alias"])?;
    let (query, text) = (query.text_or("")?, value.show()?);
    let Some(address) = parse(&text) else {
        return match query.as_str() {
            "" | "bool" => Ok(Data::None),
            _ => fail!("not a hardware address: {text}"),
        };
    };
    let digits = format!("{address:012x}");
    let groups =
        |width: usize| (0..12).step_by(width).map(|at| &digits[at..at + width]).collect::<Vec<_>>();
    Ok(match query.as_str() {
        "" => value,
        "bool" => true.into(),
        "int" => Data::Int(address.into()),
        "bare" => digits.to_uppercase().into(),
        "cisco" => groups(4).join(".").into(),
        "eui48" | "win" => groups(2).join("-").to_uppercase().into(),
        "linux" => groups(2).join(":").into(),
        "pgsql" | "postgresql" | "psql" => groups(6).join(":").into(),
        "unix" => groups(2)
            .iter()
            .map(|it| it.strip_prefix('0').unwrap_or(it))
            .collect::<Vec<_>>()
            .join(":")
            .into(),
        other => fail!("unknown filter type: {other}"),
    })
}

/// The IPv6 address that a network card would give itself in a network.
pub fn slaac(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let net = Subject::read(&value, None).map(|subject| subject.net).filter(|net| net.bits == 128);
    let card = parse(&args.single("query")?.show()?).map(u128::from);
    Ok(or_false(net.zip(card).map(|(net, card)| {
        let identifier = (card >> 24 << 40 | 0xfffe << 24 | card & 0xff_ffff) ^ 1 << 57;
        net.spell(net.first().wrapping_add(identifier))
    })))
}
