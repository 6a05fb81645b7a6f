//! The `ipaddr` family.

use super::address::Net;
use super::hardware;
use super::queries::{Subject, or_false};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail, nested};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Param, parse_int};

pub const FILTERS: Table = &[
    ("ansible.utils.ipaddr ansible.netcommon.ipaddr", ipaddr),
    ("ansible.utils.ipv4 ansible.netcommon.ipv4", |_, value, args| of_version(&value, args, 4)),
    ("ansible.utils.ipv6 ansible.netcommon.ipv6", |_, value, args| of_version(&value, args, 6)),
    ("ansible.utils.ipwrap ansible.netcommon.ipwrap", ipwrap),
    ("ansible.utils.ipmath ansible.netcommon.ipmath", ipmath),
    ("ansible.utils.ipsubnet ansible.netcommon.ipsubnet", ipsubnet),
    ("ansible.utils.nthhost ansible.netcommon.nthhost", nthhost),
    ("ansible.utils.next_nth_usable", |_, value, args| nth_usable(&value, args, 1)),
    ("ansible.utils.previous_nth_usable", |_, value, args| nth_usable(&value, args, -1)),
    ("ansible.utils.network_in_network", network_in_network),
    ("ansible.utils.network_in_usable", network_in_usable),
    ("ansible.utils.reduce_on_network", reduce_on_network),
    ("ansible.utils.cidr_merge", cidr_merge),
    ("ansible.utils.ip4_hex", ip4_hex),
    ("ansible.utils.hwaddr ansible.utils.macaddr", hardware::hwaddr),
    ("ansible.utils.slaac", hardware::slaac),
];

fn query_text(query: Param) -> Outcome<String> {
    Ok(query.get().map(|query| query.show()).transpose()?.unwrap_or_default().to_string())
}

/// A list keeps the answers that are not false.
fn ask(value: &Data, query: &str, version: Option<i32>) -> Outcome<Data> {
    if value.is_sequence() {
        let mut kept = Vec::new();
        for item in value.to_vec()? {
            let answer = nested(|| ask(&item.defined()?, query, version))?;
            if answer.truth()? {
                kept.push(answer);
            }
        }
        return Ok(kept.into());
    }
    let subject = Subject::read(value, version)
        .filter(|it| version.is_none_or(|version| it.net.version() == version));
    subject.map_or(Ok(false.into()), |subject| subject.answer(query))
}

fn check_type(value: &Data) -> Outcome<()> {
    if !matches!(value, Data::Str(_) | Data::List(_) | Data::Int(_) | Data::Bool(_)) {
        fail!("Unrecognized type <{}> for ipaddr filter <value>", value.type_name());
    }
    Ok(())
}

fn ipaddr(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [query, version, _] = args.bind(["query", "version", "alias"])?;
    check_type(&value)?;
    let version =
        version.optional_int()?.filter(|version| *version != 0).map(|version| version as i32);
    ask(&value, &query_text(query)?, version)
}

fn of_version(value: &Data, args: Args, version: i32) -> Outcome<Data> {
    let [query] = args.bind(["query"])?;
    check_type(value)?;
    ask(value, &query_text(query)?, Some(version))
}

fn ipwrap(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [query] = args.bind(["query"])?;
    let query = query_text(query)?;
    check_type(&value)?;
    let answer =
        |item: &Data| ask(item, &query, None).ok().filter(|answer| answer.truth().unwrap_or(false));
    if !value.is_sequence() {
        return answer(&value).map_or(Ok(value), |answer| ask(&answer, "wrap", None));
    }
    value
        .to_vec()?
        .into_iter()
        .map(|item| answer(&item).map_or(Ok(item.clone()), |_| ask(&item, "wrap", None)))
        .collect()
}

fn net_of(value: &Data) -> Option<Net> {
    Subject::read(value, None).map(|subject| subject.net)
}

fn valid_net(value: &Data) -> Outcome<Net> {
    let Some(net) = net_of(value) else {
        fail!("You must pass a valid IP address; {} is invalid", value.show()?)
    };
    Ok(net)
}

fn ipmath(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let (net, amount) = (valid_net(&value)?, args.single("amount")?);
    let Some(amount) = amount.read_int() else {
        fail!("You must pass an integer for arithmetic; {} is not a valid integer", amount.show()?);
    };
    let moved =
        net.address.checked_add_signed(amount).and_then(|address| Net::new(net.bits, address, 0));
    Ok(moved.ok_or_else(|| Fault::new("result outside valid IP address boundary!"))?.ip().into())
}

fn ipsubnet(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [query, index] = args.bind(["query", "index"])?;
    let query = query_text(query)?;
    let Some(net) = net_of(&value).map(Net::network) else { return Ok(false.into()) };
    if query.is_empty() {
        return Ok(net.to_string().into());
    }
    let Ok(prefix) = query.parse::<u32>() else {
        let outer = valid_net(&query.into())?;
        if !outer.holds(net) {
            fail!("{net} is not in the subnet {}", outer.network());
        }
        let place = (net.address - outer.first()).checked_shr(net.bits - net.prefix).unwrap_or(0);
        return Ok(place.saturating_add(1).to_string().into());
    };
    let index = index
        .get()
        .map(|index| index.read_int().ok_or_else(|| index.unexpected("an integer")))
        .transpose()?;
    Ok(or_false(match index {
        _ if prefix > net.bits => None,
        // For one address, the candidates are the ever smaller networks that hold it.
        _ if net.is_single() => {
            let index = index.unwrap_or(0);
            let length =
                if index < 0 { i128::from(net.bits) } else { prefix.into() }.saturating_add(index);
            let length =
                u32::try_from(length).ok().filter(|length| (prefix..net.bits).contains(length));
            length.map(|length| net.widened(length).to_string())
        }
        _ if prefix < net.prefix => fail!("Requested subnet size of {prefix} is invalid"),
        None => 1_u128.checked_shl(prefix - net.prefix).map(|count| count.to_string()),
        Some(index) => {
            let size = 1_i128.checked_shl(net.bits - prefix);
            let address =
                size.and_then(|size| index.checked_mul(size)).and_then(|offset| net.nth(offset));
            address.map(|address| Net { address, prefix, ..net }.to_string())
        }
    }))
}

fn nthhost(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [query] = args.bind(["query"])?;
    let place = net_of(&value).zip(parse_int(&query_text(query)?, 10));
    Ok(or_false(place.and_then(|(net, index)| Some(net.spell(net.nth(index)?)))))
}

fn nth_usable(value: &Data, args: Args, direction: i128) -> Outcome<Data> {
    let offset =
        args.single("offset")?.read_int().ok_or_else(|| Fault::new("Must pass in an integer"))?;
    Ok(net_of(value)
        .map_or(false.into(), |net| net.usable_at(offset.saturating_mul(direction)).into()))
}

fn network_in_network(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let pair = net_of(&value).zip(net_of(&args.single("test")?));
    Ok(pair.is_some_and(|(outer, inner)| outer.holds(inner)).into())
}

fn network_in_usable(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let fits = |(outer, inner): (Net, Net)| {
        let (first, last) = outer.usable().unwrap_or((outer.address, outer.address));
        outer.holds(inner) && first <= inner.first() && inner.last() <= last
    };
    Ok(net_of(&value).zip(net_of(&args.single("test")?)).is_some_and(fits).into())
}

fn reduce_on_network(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let outer = valid_net(&args.single("network")?)?;
    Ok(value
        .to_vec()?
        .into_iter()
        .filter(|item| net_of(item).is_some_and(|inner| outer.holds(inner)))
        .collect())
}

fn cidr_merge(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [action] = args.bind(["action"])?;
    let mut nets = value.items()?.iter().map(valid_net).collect::<Outcome<Vec<_>>>()?;
    nets.sort_by_key(|net| net.network());
    match (action.text_or("merge")?.as_str(), nets.as_slice()) {
        ("merge", _) => Ok(merged(&nets).iter().map(Net::to_string).collect()),
        ("span", []) => Ok(Data::None),
        ("span", [only]) => Ok(only.to_string().into()),
        ("span", [first, ..]) => {
            let mut wider = (0..=first.prefix).rev().map(|prefix| first.widened(prefix));
            let span = wider.find(|span| nets.iter().all(|net| span.holds(*net)));
            Ok(span
                .ok_or_else(|| Fault::new("IP sequence cannot contain both IPv4 and IPv6!"))?
                .to_string()
                .into())
        }
        (other, _) => fail!("invalid action '{other}'"),
    }
}

/// The fewest networks that cover the same addresses as these sorted ones.
fn merged(sorted: &[Net]) -> Vec<Net> {
    let mut kept: Vec<Net> = Vec::new();
    for mut net in sorted.iter().map(|net| net.network()) {
        if kept.last().is_some_and(|last| last.holds(net)) {
            continue;
        }
        while kept
            .pop_if(|last| {
                net.prefix > 0
                    && last.prefix == net.prefix
                    && net.widened(net.prefix - 1).holds(*last)
            })
            .is_some()
        {
            net = net.widened(net.prefix - 1);
        }
        kept.push(net);
    }
    kept
}

fn ip4_hex(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [delimiter] = args.bind(["delimiter"])?;
    let Ok(address) = value.show()?.parse::<std::net::Ipv4Addr>() else {
        fail!("You must pass a valid IP address; {} is invalid", value.show()?);
    };
    Ok(address.octets().map(|octet| format!("{octet:02x}")).join(&delimiter.text_or("")?).into())
}
