//! Tests on a task's registered result.

use crate::diagnostic::{Diagnostic, warn};
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict};

pub const TESTS: Table = &[
    ("failed failure", |_, value, args| flag(&value, args, "failed").map(Data::Bool)),
    ("succeeded success successful", |_, value, args| Ok((!flag(&value, args, "failed")?).into())),
    ("unreachable", |_, value, args| flag(&value, args, "unreachable").map(Data::Bool)),
    ("reachable", |_, value, args| Ok((!flag(&value, args, "unreachable")?).into())),
    ("skipped skip", |_, value, args| flag(&value, args, "skipped").map(Data::Bool)),
    ("changed change", |_, value, args| changed(&value, args).map(Data::Bool)),
    ("timedout", timed_out),
    ("started", |_, value, args| job_flag(&value, args, "started")),
    ("finished", |_, value, args| job_flag(&value, args, "finished")),
];

fn result<'a>(value: &'a Data, args: Args, test: &str) -> Outcome<&'a Dict> {
    args.none()?;
    let Data::Dict(result) = value else { fail!("The '{test}' test expects a dictionary") };
    Ok(result)
}

fn is_set(result: &Dict, field: &str) -> Outcome<bool> {
    result.field(field).map_or(Ok(false), |value| value.truth())
}

fn flag(value: &Data, args: Args, field: &str) -> Outcome<bool> {
    is_set(result(value, args, field)?, field)
}

fn changed(value: &Data, args: Args) -> Outcome<bool> {
    let result = result(value, args, "changed")?;
    let (None, Some(Data::List(items))) = (result.field("changed"), result.field("results")) else {
        return is_set(result, "changed");
    };
    let items = items.items();
    let mut results = items.iter().filter_map(|item| item.dict().ok());
    results.try_fold(false, |any, item| Ok(any || is_set(item, "changed")?))
}

/// 2.18 answers with the time limit itself.
fn timed_out(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    match result(&value, args, "timedout")?.field("timedout") {
        Some(Data::Dict(details)) if context.is_legacy() => {
            Ok(details.field("period").unwrap_or(Data::Bool(false)))
        }
        Some(Data::Dict(details)) => is_set(&details, "period").map(Data::Bool),
        _ => Ok(Data::Bool(false)),
    }
}

fn job_flag(value: &Data, args: Args, field: &str) -> Outcome<Data> {
    let Some(state) = result(value, args, field)?.field(field) else {
        warn(Diagnostic::new(format!(
            "The '{field}' test expects an async task, but a non-async task was tested"
        )));
        return Ok(true.into());
    };
    Ok((state.as_int() == Some(1)).into())
}
