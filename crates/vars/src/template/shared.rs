//! Results that are kept with all that they read, for use wherever that is the same.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::Outcome;
use super::lookups::FileLookup;
use super::python::Frozen;
use super::{Binding, Scope, Stamp};
use crate::value::{Text, Value};

const VARIANTS_KEPT: usize = 6;
const SOURCES_KEPT: usize = 20_000;

/// One thing that a render took from outside.
#[derive(Clone)]
pub enum Read {
    /// A variable's value before rendering, or that there is no such variable.
    Variable(Text, Option<Value>),
    Hosts(Arc<HostReads>),
    /// With its answer.
    File(Arc<FileLookup>, Value),
    /// All that another render took.
    Through(Arc<Rendered>),
}

/// What a render took from `hostvars`.
pub struct HostReads {
    /// The name that `hostvars` has in its scope.
    pub variable: Text,
    pub stamp: Stamp,
    /// `None` if it listed a host's variables.
    pub names: Option<HashSet<Text>>,
}

/// A result, and what it depended on.
pub struct Rendered {
    pub result: Outcome<Value>,
    /// In place of the value, for a result that stays inside a template.
    pub data: Option<KeptData>,
    pub reads: Vec<Read>,
    pub file_lookups: usize,
    /// In templates, of which a long one counts as several.
    pub cost: usize,
}

pub struct KeptData {
    pub data: Frozen,
    /// Whether the template was tainted before it was worked out, and after.
    pub was_tainted: bool,
    pub is_tainted: bool,
}

/// The latest results of one thing, each for other variables.
#[derive(Default)]
pub struct Variants(RwLock<VecDeque<Arc<Rendered>>>);

impl Variants {
    pub fn latest_first(&self) -> VecDeque<Arc<Rendered>> {
        self.0.read().clone()
    }

    pub fn add(&self, rendered: &Rendered, data: Option<KeptData>) {
        let variant = Rendered {
            result: rendered.result.clone(),
            data,
            reads: rendered.all_reads(),
            ..*rendered
        };
        let mut variants = self.0.write();
        variants.truncate(VARIANTS_KEPT - 1);
        variants.push_front(Arc::new(variant));
    }
}

/// By the address of what was rendered. Holding that keeps the address from being used again.
#[derive(Default)]
pub struct SharedResults(RwLock<HashMap<usize, (Value, Arc<Variants>)>>);

impl SharedResults {
    pub fn get(&self, address: usize) -> Option<Arc<Variants>> {
        Some(self.0.read().get(&address)?.1.clone())
    }

    pub fn get_or_add(&self, source: &Value) -> Arc<Variants> {
        let Some(address) = source.address() else { return Arc::default() };
        let mut table = self.0.write();
        if table.len() >= SOURCES_KEPT {
            table.clear();
        }
        table.entry(address).or_insert_with(|| (source.clone(), Arc::default())).1.clone()
    }
}

impl Rendered {
    /// With those of other renders in place of each [`Read::Through`].
    pub fn all_reads(&self) -> Vec<Read> {
        let (mut names, mut visited) = (HashSet::new(), HashSet::new());
        let (mut pending, mut all) = (vec![self.reads.iter()], Vec::new());
        while let Some(reads) = pending.last_mut() {
            match reads.next() {
                None => drop(pending.pop()),
                Some(Read::Through(inner)) if visited.insert(Arc::as_ptr(inner)) => {
                    pending.push(inner.reads.iter());
                }
                Some(Read::Through(_)) => {}
                Some(Read::Variable(name, _)) if !names.insert(name) => {}
                Some(read) => all.push(read.clone()),
            }
        }
        all
    }

    /// Whether the scope has the variables that a variant read. Its file may still differ.
    pub fn holds_in(&self, scope: &dyn Scope) -> bool {
        self.reads.iter().all(|read| match read {
            Read::Variable(name, then) => match (then, scope.get(name)) {
                (None, None) => true,
                (Some(then), Some(Binding::Value(now))) => is_same(then, &now),
                _ => false,
            },
            Read::Hosts(reads) => matches!(
                scope.get(&reads.variable),
                Some(Binding::Scopes(hosts)) if hosts.is_unchanged(reads.stamp, reads.names.as_ref())
            ),
            Read::File(..) => true,
            Read::Through(_) => false,
        })
    }
}

/// Collections that are made anew for each host or task, such as `group_names`, are compared if
/// they are small.
fn is_same(left: &Value, right: &Value) -> bool {
    const SMALL: usize = 16 << 10;
    match left.address() {
        Some(place) if Some(place) == right.address() => true,
        Some(_) if left.contents().size > SMALL => false,
        _ => left.is_identical(right),
    }
}
