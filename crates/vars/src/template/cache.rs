//! What is worked out once a run: compiled templates and patterns, and opened vaults.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::Outcome;

use super::syntax::{self, Expr, Program, Purpose, Syntax};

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
