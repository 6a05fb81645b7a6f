//! Filters that flatten sequences or pair their items.

use crate::template::context::Context;
use crate::template::error::{Outcome, fail, nested};
use crate::template::limits;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, check_items};

pub const FILTERS: Table = &[
    ("flatten", flatten_filter),
    ("zip", zip),
    ("zip_longest", zip_longest),
    ("product", product),
    ("permutations", |_, value, args| arrangements(&value, args, true)),
    ("combinations", |_, value, args| arrangements(&value, args, false)),
    ("subelements", subelements),
];

fn flatten_filter(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [levels, skip_nulls] = args.bind(["levels", "skip_nulls"])?;
    Ok(flatten(&value.items()?, levels.int(i128::MAX)?, skip_nulls.flag(true)?)?.into())
}

pub fn flatten(items: &[Data], levels: i128, skip_nulls: bool) -> Outcome<Vec<Data>> {
    let mut flat = Vec::new();
    for item in items {
        limits::step()?;
        match item {
            Data::Undefined(fault) if skip_nulls => return Err(fault.clone()),
            _ if skip_nulls
                && (item.is_none() || matches!(item.as_str(), Some("None" | "null"))) => {}
            _ if item.is_sequence() && levels >= 1 => {
                flat.extend(nested(|| flatten(&item.items()?, levels - 1, skip_nulls))?);
            }
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}

fn columns(first: Data, args: Args) -> Outcome<Vec<Vec<Data>>> {
    std::iter::once(first).chain(args.only_positional()?).map(|column| column.to_vec()).collect()
}

fn tuples(rows: Vec<Vec<Data>>) -> Data {
    rows.into_iter().map(Data::tuple).collect()
}

/// Asks for room for rows, each of which takes that of a few items besides its own.
fn check_rows(count: u128, width: usize) -> Outcome<()> {
    check_items(count.saturating_mul(width as u128 + 3)).map(drop)
}

fn zipped_tuples(columns: &[Vec<Data>], fill: Option<&Data>) -> Outcome<Data> {
    check_rows(row_count(columns, fill) as u128, columns.len())?;
    Ok(tuples(zipped(columns, fill)))
}

fn row_count(columns: &[Vec<Data>], fill: Option<&Data>) -> usize {
    let lengths = columns.iter().map(Vec::len);
    if fill.is_some() { lengths.max() } else { lengths.min() }.unwrap_or(0)
}

/// As many rows as the shortest column has, or with `fill` the longest.
pub fn zipped(columns: &[Vec<Data>], fill: Option<&Data>) -> Vec<Vec<Data>> {
    let row =
        |index| columns.iter().filter_map(|column| column.get(index).or(fill).cloned()).collect();
    (0..row_count(columns, fill)).map(row).collect()
}

fn zip(_: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let strict = args.option("strict").flag(false)?;
    let columns = columns(value, args)?;
    if strict && columns.iter().any(|column| column.len() != columns[0].len()) {
        fail!("the arguments of zip() differ in length");
    }
    zipped_tuples(&columns, None)
}

fn zip_longest(_: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let fill = args.option("fillvalue").or(Data::None);
    zipped_tuples(&columns(value, args)?, Some(&fill))
}

pub fn product_of<'a>(columns: impl IntoIterator<Item = &'a Vec<Data>>) -> Outcome<Vec<Vec<Data>>> {
    let mut rows = vec![Vec::new()];
    for (index, column) in columns.into_iter().enumerate() {
        check_rows(rows.len() as u128 * column.len() as u128, index + 1)?;
        let longer = |row: &Vec<Data>| {
            column
                .iter()
                .map(|item| [row.as_slice(), std::slice::from_ref(item)].concat())
                .collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(rows)
}

fn product(_: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let repeat = args.option("repeat").size(1)?;
    let columns = columns(value, args)?;
    Ok(tuples(product_of(std::iter::repeat_n(&columns, repeat).flatten())?))
}

fn arrangements(value: &Data, args: Args, ordered: bool) -> Outcome<Data> {
    let [size] = args.bind(["r"])?;
    let items = value.items()?;
    let size = if ordered { size.int(items.len() as i128)? } else { size.required()?.int()? };
    let Ok(size) = usize::try_from(size) else { fail!("r must be non-negative") };
    let mut rows: Vec<Vec<usize>> = if size > items.len() { Vec::new() } else { vec![Vec::new()] };
    for taken in 0..size.min(items.len()) {
        let room = if ordered { items.len() } else { items.len().saturating_sub(size - taken - 1) };
        let choices = |row: &Vec<usize>| match row.last() {
            Some(last) if !ordered => room.saturating_sub(last + 1),
            _ => room - row.len(),
        };
        check_rows(rows.iter().map(|row| choices(row) as u128).sum(), taken + 1)?;
        limits::scan(rows.len().saturating_mul(room) * size_of::<usize>())?;
        let longer = |row: &Vec<usize>| {
            let fits =
                |next: &usize| if ordered { !row.contains(next) } else { row.last() < Some(next) };
            (0..room)
                .filter(fits)
                .map(|next| [row.as_slice(), &[next]].concat())
                .collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(tuples(
        rows.iter().map(|row| row.iter().map(|index| items[*index].clone()).collect()).collect(),
    ))
}

fn subelements(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [path, skip_missing] = args.bind(["subelements", "skip_missing"])?;
    let elements = match &value {
        Data::Dict(dict) => dict.values(),
        Data::List(_) => value.to_vec()?,
        _ => fail!("obj must be a list of dicts or a nested dict"),
    };
    let path = match path.required()? {
        Data::Str(path) => path.split('.').map(Data::from).collect(),
        keys @ Data::List(_) => keys.to_vec()?,
        _ => fail!("subelements must be a list or a string"),
    };
    let (skip_missing, mut pairs) = (skip_missing.flag(false)?, Vec::new());
    'elements: for element in elements {
        let mut inner = element.clone();
        for key in &path {
            let Data::Dict(dict) = &inner else {
                fail!(
                    "the key {} should point to a dictionary, got '{}'",
                    key.show()?,
                    inner.show()?
                );
            };
            inner = match dict.get(key)? {
                Some(found) => found,
                None if skip_missing => continue 'elements,
                None => {
                    fail!("could not find {} key in iterated item {}", key.repr()?, inner.repr()?)
                }
            };
        }
        if !matches!(inner, Data::List(_)) {
            fail!(
                "the key {} should point to a list, got {}",
                Data::from(path.last().cloned()).repr()?,
                inner.repr()?
            );
        }
        check_rows(inner.length()? as u128, 2)?;
        pairs.extend(inner.to_vec()?.into_iter().map(|item| vec![element.clone(), item]));
    }
    Ok(tuples(pairs))
}
