//! What is worked out once a run: compiled templates and patterns, and costly variables.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::Outcome;

use super::syntax::{self, Expr, Program, Purpose, Syntax};
use super::{Binding, Scope};
use crate::value::pattern::{Flags, Pattern};
use crate::value::{Authored, Form, Position, Text, Value, bytes};
use crate::vault::Secrets;

/// A table that is emptied when it is full, because its keys can be computed text.
struct Table<K, V>(RwLock<HashMap<K, Arc<V>>>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Hash + Eq + Clone, V> Table<K, V> {
    fn get(&self, key: &K, room: usize, make: impl FnOnce() -> Outcome<V>) -> Outcome<Arc<V>> {
        if let Some(known) = self.0.read().get(key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        let mut table = self.0.write();
        if table.len() >= room {
            table.clear();
        }
        table.insert(key.clone(), made.clone());
        Ok(made)
    }
}

const TEMPLATE_ROOM: usize = 200_000;
const PATTERN_ROOM: usize = 1000;

#[derive(Default)]
pub struct Compiled {
    inline: Table<Text, Program>,
    files: Table<(Text, Syntax), Program>,
    expressions: Table<(Text, Purpose), Expr>,
    patterns: Table<(Text, Flags), Pattern>,
}

impl Compiled {
    pub fn inline(&self, source: &Text) -> Outcome<Arc<Program>> {
        self.inline.get(source, TEMPLATE_ROOM, || syntax::compile(source, &Syntax::inline()))
    }

    pub fn file(&self, source: Text, syntax: &Syntax) -> Outcome<Arc<Program>> {
        let key = (source, syntax.clone());
        self.files.get(&key, TEMPLATE_ROOM, || syntax::compile(&key.0, syntax))
    }

    pub fn expression(&self, source: &Text, purpose: Purpose) -> Outcome<Arc<Expr>> {
        let compile = || syntax::compile_expression(source, purpose);
        self.expressions.get(&(source.clone(), purpose), TEMPLATE_ROOM, compile)
    }

    pub fn pattern(&self, source: &Text, flags: Flags) -> Outcome<Arc<Pattern>> {
        let compile = || Ok(Pattern::with_flags(source, flags)?);
        self.patterns.get(&(source.clone(), flags), PATTERN_ROOM, compile)
    }
}

/// Each vault value with the text that templates see of it, by its ciphertext.
type VaultTable = RwLock<HashMap<Text, (Arc<Authored>, Text)>>;

#[derive(Default)]
pub struct Vaults {
    opened: VaultTable,
    wrapped: VaultTable,
}

impl Vaults {
    pub fn open(&self, vault: &Arc<Authored>, secrets: &Secrets, trusted: bool) -> Outcome<Text> {
        if let Some((_, text)) = self.opened.read().get(&vault.text) {
            return Ok(text.clone());
        }
        let text = bytes::to_text(secrets.decrypt(vault.text.as_bytes())?);
        let text = if trusted { Text::trusted(text) } else { text.into() }.in_form(Form::Decrypted);
        Ok(self.opened.write().entry(vault.text.clone()).or_insert((vault.clone(), text)).1.clone())
    }

    /// For `vault(wrap_object=true)`: a value that reads as its ciphertext, and is `!vault` in YAML.
    pub fn wrap(&self, ciphertext: &Text) -> Text {
        let position = Position::of_file("<the filter vault>");
        let vault = Arc::new(Authored { text: ciphertext.clone(), position });
        let text = Text::from(ciphertext.as_str()).in_form(Form::Decrypted);
        self.wrapped.write().entry(ciphertext.clone()).or_insert((vault, text)).1.clone()
    }

    /// The vault value that `text` is, untouched, the content of.
    pub fn source_of(&self, text: &Text) -> Option<Value> {
        if text.form() != Form::Decrypted {
            return None;
        }
        let (opened, wrapped) = (self.opened.read(), self.wrapped.read());
        let mut known = opened.values().chain(wrapped.values());
        let (vault, _) = known.find(|(_, known)| Arc::ptr_eq(known.shared(), text.shared()))?;
        Some(Value::Vault(vault.clone()))
    }
}

/// One thing that a render took from its scope.
#[derive(Clone)]
pub enum Read {
    /// A variable's value before rendering, or that there is no such variable.
    Variable(Text, Option<Value>),
    /// All that another variable's render took.
    Through(Arc<Rendered>),
}

/// A rendered variable, and what it depended on.
pub struct Rendered {
    pub result: Outcome<Value>,
    pub reads: Vec<Read>,
    /// The number of templates that it took.
    pub cost: usize,
}

/// Rendered variables that depended on nothing but other variables, for use in any scope where
/// those are the same.
#[derive(Default)]
pub struct SharedVariables(RwLock<HashMap<usize, Variants>>);

struct Variants {
    /// Keeps the address that is the key from being used again.
    _raw: Value,
    latest_first: VecDeque<Arc<Rendered>>,
}

/// Fewer templates than this are rendered about as fast as their reads are checked.
const WORTH_SHARING: usize = 4;
const VARIANTS_KEPT: usize = 6;
const VARIABLES_KEPT: usize = 20_000;

impl SharedVariables {
    pub fn find(&self, raw: &Value, scope: &dyn Scope) -> Option<Arc<Rendered>> {
        let variants = self.0.read().get(&raw.address()?)?.latest_first.clone();
        variants.into_iter().find(|variant| variant.reads.iter().all(|read| holds(read, scope)))
    }

    pub fn offer(&self, raw: &Value, rendered: &Rendered) {
        if rendered.cost < WORTH_SHARING {
            return;
        }
        let Some(key) = raw.address() else { return };
        let mut reads = Vec::new();
        flatten(rendered, &mut HashSet::new(), &mut HashSet::new(), &mut reads);
        let variant = Rendered { result: rendered.result.clone(), reads, cost: rendered.cost };
        let mut table = self.0.write();
        if table.len() >= VARIABLES_KEPT {
            table.clear();
        }
        let fresh = || Variants { _raw: raw.clone(), latest_first: VecDeque::new() };
        let variants = &mut table.entry(key).or_insert_with(fresh).latest_first;
        variants.truncate(VARIANTS_KEPT - 1);
        variants.push_front(Arc::new(variant));
    }
}

fn flatten<'a>(
    rendered: &'a Rendered,
    names: &mut HashSet<&'a str>,
    visited: &mut HashSet<*const Rendered>,
    out: &mut Vec<Read>,
) {
    for read in &rendered.reads {
        match read {
            Read::Variable(name, _) if names.insert(name.borrow()) => out.push(read.clone()),
            Read::Through(inner) if visited.insert(Arc::as_ptr(inner)) => {
                flatten(inner, names, visited, out);
            }
            _ => {}
        }
    }
}

fn holds(read: &Read, scope: &dyn Scope) -> bool {
    let Read::Variable(name, then) = read else { return false };
    match (then, scope.get(name)) {
        (None, None) => true,
        (Some(then), Some(Binding::Value(now))) => is_same(then, &now),
        _ => false,
    }
}

/// Stricter than equality: no template can tell the two apart. Collections that are made anew for
/// each host or task, such as `group_names`, are compared if they are small.
fn is_same(left: &Value, right: &Value) -> bool {
    const SMALL: usize = 32;
    if left.address().is_some_and(|place| Some(place) == right.address()) {
        return true;
    }
    match (left, right) {
        (Value::Str(left), Value::Str(right)) => {
            left == right && left.is_trusted() == right.is_trusted() && left.form() == right.form()
        }
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len()
                && left.len() <= SMALL
                && left.iter().zip(right.iter()).all(|(left, right)| is_same(left, right))
        }
        (Value::Map(left), Value::Map(right)) => {
            left.len() == right.len()
                && left.len() <= SMALL
                && (left.iter().zip(right.iter()))
                    .all(|(left, right)| is_same(left.0, right.0) && is_same(left.1, right.1))
        }
        _ => left.address().is_none() && right.address().is_none() && left == right,
    }
}
