//! `json_query`. The jmespath crate parses; its own evaluator would sort every mapping's keys, and
//! would need all of `hostvars` rendered first.

use jmespath::ast::{Ast, Comparator};

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail, nested};
use crate::template::plugins::Table;
use crate::template::python::{
    Args, Comparison, Data, Dict, Operator, float_to_int, parse_float, parse_int, sort_by_keys,
    string,
};
use crate::value::{JsonStyle, Value};

pub const FILTERS: Table = &[("community.general.json_query", json_query)];

const LENGTH_LIMIT: usize = 20_000;

fn json_query(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let source = quote_bare_literals(args.single("expr")?.text()?);
    if source.len() > LENGTH_LIMIT {
        fail!("a query may have at most {LENGTH_LIMIT} characters");
    }
    // The parser recurses without a limit.
    let stack = (256 << 10) + source.len() * (16 << 10);
    stacker::maybe_grow(stack, stack, || {
        let tree = jmespath::parse(&source)
            .map_err(|error| Fault::new(format!("JMESPathError: {error}")))?;
        Query { context }.search(&tree, &value)
    })
}

/// Python's jmespath reads `` `word` `` as a string if it is not JSON.
fn quote_bare_literals(source: &str) -> String {
    let (mut out, mut characters) = (String::new(), source.chars());
    while let Some(mark) = characters.next() {
        out.push(mark);
        if !"`'\"".contains(mark) {
            continue;
        }
        let (mut inside, mut closed) = (String::new(), false);
        while !closed && let Some(character) = characters.next() {
            closed = character == mark;
            if !closed {
                inside.push(character);
            }
            if character == '\\' {
                inside.extend(characters.next());
            }
        }
        let is_bare =
            mark == '`' && serde_json::from_str::<Value>(&inside.replace("\\`", "`")).is_err();
        out += &if is_bare { format!("\"{}\"", inside.trim_start()) } else { inside };
        if closed {
            out.push(mark);
        }
    }
    out
}

struct Query<'a> {
    context: &'a Context,
}

fn is_true(value: &Data) -> Outcome<bool> {
    Ok(matches!(value, Data::Int(_) | Data::Float(_)) || value.truth()?)
}

fn kind(value: &Data) -> &'static str {
    match value {
        Data::Str(_) => "string",
        Data::Bool(_) => "boolean",
        Data::Int(_) | Data::Float(_) => "number",
        Data::List(_) | Data::Tuple(_) => "array",
        Data::Dict(_) => "object",
        _ => "null",
    }
}

impl Query<'_> {
    fn search(&self, tree: &Ast, value: &Data) -> Outcome<Data> {
        nested(|| self.step(tree, value)?.defined())
    }

    fn step(&self, tree: &Ast, value: &Data) -> Outcome<Data> {
        let of = |tree: &Ast| self.search(tree, value);
        Ok(match tree {
            Ast::Identity { .. } => value.clone(),
            Ast::Literal { value, .. } => {
                (&Value::from_serialize(value).map_err(Fault::new)?).into()
            }
            Ast::Field { name, .. } => value.dict().ok().and_then(|dict| dict.field(name)).into(),
            Ast::Subexpr { lhs, rhs, .. } => self.search(rhs, &of(lhs)?)?,
            Ast::Index { .. } | Ast::Slice { .. } if !value.is_sequence() => Data::None,
            Ast::Index { idx, .. } => {
                value.item(&(*idx).into(), self.context)?.defined().ok().into()
            }
            Ast::Slice { start, stop, step, .. } => {
                value.slice([(*start).into(), (*stop).into(), (*step).into()])?
            }
            Ast::ObjectValues { node, .. } => of(node)?.dict().ok().map(Dict::values).into(),
            Ast::Flatten { node, .. } => match of(node)? {
                list if list.is_sequence() => super::flatten(&list.items()?, 1, false)?.into(),
                _ => Data::None,
            },
            Ast::Projection { lhs, rhs, .. } => match of(lhs)? {
                list if list.is_sequence() => {
                    self.each(rhs, &list)?.into_iter().filter(|it| !it.is_none()).collect()
                }
                _ => Data::None,
            },
            Ast::Condition { predicate, then, .. } if is_true(&of(predicate)?)? => of(then)?,
            Ast::Condition { .. } => Data::None,
            Ast::MultiList { .. } | Ast::MultiHash { .. } if value.is_none() => Data::None,
            Ast::MultiList { elements, .. } => elements.iter().map(of).collect::<Outcome<_>>()?,
            Ast::MultiHash { elements, .. } => elements
                .iter()
                .map(|pair| Ok((pair.key.as_str(), of(&pair.value)?)))
                .collect::<Outcome<Dict>>()?
                .into(),
            Ast::Not { node, .. } => (!is_true(&of(node)?)?).into(),
            Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => match of(lhs)? {
                left if is_true(&left)? == matches!(tree, Ast::Or { .. }) => left,
                _ => of(rhs)?,
            },
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                compare(comparator, &of(lhs)?, &of(rhs)?)?
            }
            Ast::Function { name, args, .. } => match args.as_slice() {
                [Ast::Expref { ast, .. }, list] if name == "map" => {
                    self.each(ast, &of(list)?)?.into()
                }
                [list, Ast::Expref { ast, .. }] if name.ends_with("_by") => {
                    let list = of(list)?;
                    ordered(name, self.each(ast, &list)?, list.to_vec()?)?
                }
                _ => function(name, &args.iter().map(of).collect::<Outcome<Vec<_>>>()?)?,
            },
            Ast::Expref { .. } => {
                fail!("'&' can only stand in a call of map, sort_by, min_by or max_by")
            }
        })
    }

    fn each(&self, tree: &Ast, list: &Data) -> Outcome<Vec<Data>> {
        if !list.is_sequence() {
            return Err(list.unexpected("an array"));
        }
        list.to_vec()?.into_iter().map(|item| self.search(tree, &item.defined()?)).collect()
    }
}

fn compare(comparator: &Comparator, left: &Data, right: &Data) -> Outcome<Data> {
    let equal = || Ok::<_, Fault>(kind(left) == kind(right) && left.equals(right)?);
    let comparison = match comparator {
        Comparator::Equal => return Ok(equal()?.into()),
        Comparator::NotEqual => return Ok((!equal()?).into()),
        _ if ![left, right].iter().all(|side| ["number", "string"].contains(&kind(side))) => {
            return Ok(Data::None);
        }
        Comparator::LessThan => Comparison::Less,
        Comparator::LessThanEqual => Comparison::AtMost,
        Comparator::GreaterThan => Comparison::Greater,
        Comparator::GreaterThanEqual => Comparison::AtLeast,
    };
    comparison.holds(left, right).map(Data::Bool)
}

/// `sort`, `min` and `max`, and their `_by` forms.
fn ordered(name: &str, keys: Vec<Data>, items: Vec<Data>) -> Outcome<Data> {
    if let Some(key) = keys.iter().find(|key| !["number", "string"].contains(&kind(key))) {
        fail!(
            "In function {name}(), invalid type for value: {}, expected numbers or strings",
            key.repr()?
        );
    }
    let sorted = sort_by_keys(keys.into_iter().zip(items).collect(), name.starts_with("max"))?;
    let mut items = sorted.into_iter().map(|(_, item)| item);
    match name.trim_end_matches("_by") {
        "sort" => Ok(items.collect()),
        "min" | "max" => Ok(items.next().into()),
        _ => fail!("Unknown function: {name}()"),
    }
}

fn function(name: &str, args: &[Data]) -> Outcome<Data> {
    let kinds: Vec<&str> = args.iter().map(kind).collect();
    let sum = || {
        args[0]
            .items()?
            .iter()
            .try_fold(Data::Int(0), |total, item| Operator::Add.apply(&total, item))
    };
    Ok(match (name, kinds.as_slice()) {
        ("abs", ["number"]) => {
            if args[0].float()? < 0.0 {
                args[0].negative()?
            } else {
                args[0].clone()
            }
        }
        ("ceil", ["number"]) => float_to_int(args[0].float()?.ceil())?.into(),
        ("floor", ["number"]) => float_to_int(args[0].float()?.floor())?.into(),
        ("sum", ["array"]) => sum()?,
        ("avg", ["array"]) if !args[0].truth()? => Data::None,
        ("avg", ["array"]) => Operator::Divide.apply(&sum()?, &args[0].length()?.into())?,
        ("contains", ["array" | "string", _]) => args[0].contains(&args[1])?.into(),
        ("starts_with", ["string", "string"]) => {
            args[0].text()?.starts_with(args[1].text()?.as_str()).into()
        }
        ("ends_with", ["string", "string"]) => {
            args[0].text()?.ends_with(args[1].text()?.as_str()).into()
        }
        ("join", ["string", "array"]) => {
            let items = args[1].items()?;
            string::join(items.iter().map(|it| Ok(it.text()?.as_str())), args[0].text()?)?.into()
        }
        ("keys", ["object"]) => args[0].dict()?.keys().into(),
        ("values", ["object"]) => args[0].dict()?.values().into(),
        ("length", ["string" | "array" | "object"]) => args[0].length()?.into(),
        ("sort" | "min" | "max", ["array"]) => ordered(name, args[0].to_vec()?, args[0].to_vec()?)?,
        ("merge", ["object", ..]) => {
            let merged = Dict::default();
            args.iter().try_for_each(|it| {
                merged.update(Args { positional: vec![it.clone()], keyword: Vec::new() })
            })?;
            merged.into()
        }
        ("not_null", [_, ..]) => args.iter().find(|it| !it.is_none()).cloned().into(),
        ("reverse", ["array" | "string"]) => {
            args[0].slice([Data::None, Data::None, Data::Int(-1)])?
        }
        ("to_array", ["array"]) | ("to_string", ["string"]) | ("to_number", ["number"]) => {
            args[0].clone()
        }
        ("to_array", [_]) => args.to_vec().into(),
        ("to_string", [_]) => {
            let style =
                JsonStyle { separators: Some((",".into(), ":".into())), ..JsonStyle::default() };
            super::serial::json(&args[0].to_value()?, &style)?.into()
        }
        ("to_number", [_]) => {
            let text = args[0].as_str().unwrap_or_default();
            parse_int(text, 10).map_or_else(|| parse_float(text).into(), Data::Int)
        }
        ("type", [kind]) => (*kind).into(),
        _ => fail!("there is no function {name}({})", kinds.join(", ")),
    })
}
