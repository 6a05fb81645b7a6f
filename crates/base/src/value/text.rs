//! Shared text that remembers whether the user wrote it.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// Only trusted text may be evaluated as an expression (`when: "{{ test }}"`, `debug: var=`).
/// Every conversion gives untrusted text, so forgetting the question is safe.
#[derive(Clone, Default)]
pub struct Text {
    text: Arc<str>,
    trusted: bool,
    form: Form,
}

/// The class that Python has for it, where that is more than `str`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Plain,
    /// Made by a template.
    Computed,
    /// Made by `to_json`, `string` and the like: never read again as a list or a mapping.
    Verbatim,
    Decrypted,
    /// A date, or a date and time, that YAML read without quotes. It is as Python prints it.
    Timestamp,
    /// `!!binary`, or what `encode()` gave.
    Bytes,
    /// Safe as HTML, and so not escaped again.
    Markup,
    /// Read from one of the user's YAML files.
    Yaml,
    /// The digits of an integer of more than 128 bits.
    LargeInt,
}

impl Form {
    /// Whether Python prints it as a plain string, and nothing but its class's name tells it from one.
    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Plain | Self::Computed | Self::Yaml)
    }
}

impl Text {
    /// Text that the user wrote, or that was computed from such text alone.
    pub fn trusted(text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), trusted: true, form: Form::Plain }
    }

    /// Text that was made from this alone, and so is trusted as far as this is.
    pub fn derived(&self, text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), trusted: self.trusted, form: Form::Plain }
    }

    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// Whether Jinja would find a tag in it.
    pub fn has_markers(&self) -> bool {
        ["{{", "{%", "{#"].iter().any(|mark| self.contains(mark))
    }

    pub fn form(&self) -> Form {
        self.form
    }

    #[must_use]
    pub fn in_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn shared(&self) -> &Arc<str> {
        &self.text
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self { text, trusted: false, form: Form::Plain }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Arc::<str>::from(text).into()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Arc::<str>::from(text).into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

pub fn trusted_path(path: &std::path::Path) -> Value {
    Text::trusted(path.to_string_lossy()).into()
}

pub fn trusted_list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    texts.into_iter().map(|text| Text::trusted(text.as_ref())).collect()
}
