//! Where packages come from, and the keys that they must be signed with.

mod apt_key;
mod apt_repository;
mod deb822_repository;
mod gpg;
mod rpm_key;
mod yum_options;
mod yum_repository;

pub use apt_key::AptKey;
pub use apt_repository::AptRepository;
pub use deb822_repository::Deb822Repository;
pub use rpm_key::RpmKey;
pub use yum_repository::YumRepository;

use crate::value::Value;
use crate::{Failure, Result};

/// The parameters of a struct that the task gave, sorted by name.
fn given(options: &impl serde::Serialize) -> Result<Vec<(String, Value)>> {
    let all = Value::from_serialize(options)
        .map_err(|error| Failure::because("cannot read the options", error))?;
    let given = all.as_map().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let mut given: Vec<_> = given.map(|(name, value)| (name.to_string(), value.clone())).collect();
    given.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(given)
}

fn joined(items: &[Value], separator: &str) -> String {
    items.iter().map(Value::to_string).collect::<Vec<_>>().join(separator)
}
