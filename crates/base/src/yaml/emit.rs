//! YAML with the bytes of PyYAML's `dump`, through the emitter that it uses.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;

use base64::prelude::{BASE64_STANDARD, Engine};
use libyaml_rs as sys;

use super::scalar;
use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Collection, Form, Text, Value, bytes};

/// libyaml escapes a character above U+FFFF, and this port of it does not. So it is given these two
/// in its place, which are as long both before and after it has escaped them.
const STAND_IN: &str = "\u{fffe}\x01";
const ESCAPED_STAND_IN: &str = r"\uFFFE\x01";

/// The options of `yaml.dump`.
#[derive(Clone, Debug)]
pub struct YamlStyle {
    /// `None` writes a collection in brackets if it holds only scalars.
    pub flow: Option<bool>,
    pub indent: i32,
    pub width: i32,
    pub sort_keys: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    /// `'`, `"`, `|` or `>` for every scalar.
    pub scalar_style: Option<char>,
    /// A collection that appears twice, as the same allocation, gets an anchor.
    pub aliases: bool,
    /// Tags untrusted text `!unsafe` where reading it back would make it a template.
    pub tag_unsafe: bool,
}

/// Block style, indented by two.
impl Default for YamlStyle {
    fn default() -> Self {
        Self {
            flow: Some(false),
            indent: 2,
            width: 80,
            sort_keys: true,
            explicit_start: false,
            explicit_end: false,
            scalar_style: None,
            aliases: false,
            tag_unsafe: false,
        }
    }
}

pub fn emit(value: &Value, style: &YamlStyle) -> Result<String> {
    let mut out: Vec<u8> = Vec::new();
    let mut emitter = Emitter::new(&mut out, style);
    if style.aliases {
        emitter.find_repeats(value, &mut HashSet::new());
    }
    // SAFETY: `event` is writable.
    emitter.send(|event| unsafe {
        sys::yaml_stream_start_event_initialize(event, sys::YAML_UTF8_ENCODING).ok
    })?;
    let none = std::ptr::null_mut();
    // SAFETY: null stands for no version and no tag directives.
    emitter.send(|event| unsafe {
        sys::yaml_document_start_event_initialize(
            event,
            std::ptr::null_mut(),
            none,
            none,
            !style.explicit_start,
        )
        .ok
    })?;
    emitter.node(value)?;
    // SAFETY: `event` is writable.
    emitter.send(|event| unsafe {
        sys::yaml_document_end_event_initialize(event, !style.explicit_end).ok
    })?;
    // SAFETY: `event` is writable.
    emitter.send(|event| unsafe { sys::yaml_stream_end_event_initialize(event).ok })?;
    let stood_for = std::mem::take(&mut emitter.stood_for);
    drop(emitter);
    let mut text = String::from_utf8(out).map_err(|error| Diagnostic::new(error.to_string()))?;
    if !stood_for.is_empty() {
        let pieces: Vec<_> = text.split(ESCAPED_STAND_IN).collect();
        if pieces.len() != stood_for.len() + 1 {
            return Err(unwritable());
        }
        let escapes = stood_for.into_iter().map(|it| format!("\\U{:08X}", u32::from(it)));
        let escapes = escapes.chain([String::new()]);
        text = pieces.into_iter().zip(escapes).map(|(piece, it)| format!("{piece}{it}")).collect();
    }
    Ok(text)
}

fn unwritable() -> Diagnostic {
    Diagnostic::new("this value cannot be written as YAML")
}

struct Emitter<'a> {
    raw: *mut sys::yaml_emitter_t,
    style: &'a YamlStyle,
    /// By a collection's address: its anchor, and whether that has been written.
    anchors: HashMap<usize, (CString, bool)>,
    /// What each [`STAND_IN`] stands for.
    stood_for: Vec<char>,
    _out: std::marker::PhantomData<&'a mut Vec<u8>>,
}

unsafe fn append(out: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
    // SAFETY: `out` is the vector that the emitter borrows, and libyaml passes `length` valid bytes.
    unsafe {
        (*out.cast::<Vec<u8>>())
            .extend_from_slice(std::slice::from_raw_parts(bytes, length as usize))
    };
    1
}

impl<'a> Emitter<'a> {
    fn new(out: &'a mut Vec<u8>, style: &'a YamlStyle) -> Self {
        let raw = Box::into_raw(Box::<sys::yaml_emitter_t>::new_uninit()).cast();
        // SAFETY: `raw` is a fresh allocation of the right type, and `out` outlives the emitter.
        unsafe {
            let _ = sys::yaml_emitter_initialize(raw);
            sys::yaml_emitter_set_output(raw, append, std::ptr::from_mut(out).cast());
            sys::yaml_emitter_set_unicode(raw, true);
            sys::yaml_emitter_set_indent(raw, style.indent);
            sys::yaml_emitter_set_width(raw, style.width);
        }
        let (anchors, stood_for) = Default::default();
        Self { raw, style, anchors, stood_for, _out: std::marker::PhantomData }
    }

    /// `initialize` fills in the event, and says whether it could.
    fn send(&mut self, initialize: impl FnOnce(*mut sys::yaml_event_t) -> bool) -> Result<()> {
        let mut event = MaybeUninit::uninit();
        // SAFETY: the event is initialised before the emitter takes it over.
        let sent = initialize(event.as_mut_ptr())
            && unsafe { sys::yaml_emitter_emit(self.raw, event.as_mut_ptr()).ok };
        if sent { Ok(()) } else { Err(unwritable()) }
    }

    /// A list's items, or a mapping's keys and values in turn.
    fn members<'v>(&self, value: &'v Value) -> Vec<&'v Value> {
        let mut entries: Vec<_> = match value {
            Value::Map(map) => map.iter().collect(),
            Value::Collection(Collection::Set, items) => {
                items.iter().map(|item| (item, &Value::Null)).collect()
            }
            _ => return value.as_list().unwrap_or_default().iter().collect(),
        };
        // PyYAML leaves keys as they are if it cannot compare them.
        let texts = entries.iter().filter(|(key, _)| key.as_str().is_some()).count();
        if self.style.sort_keys && [0, entries.len()].contains(&texts) {
            entries.sort_by(|(left, _), (right, _)| left.key_order(right));
        }
        entries.into_iter().flat_map(|(key, value)| [key, value]).collect()
    }

    /// Anchors are numbered in the order of their collections' second appearances.
    fn find_repeats(&mut self, value: &Value, seen: &mut HashSet<usize>) {
        let Some(address) = value.address() else { return };
        if seen.insert(address) {
            self.members(value).into_iter().for_each(|member| self.find_repeats(member, seen));
        } else {
            let name = CString::new(format!("id{:03}", self.anchors.len() + 1)).unwrap_or_default();
            self.anchors.entry(address).or_insert((name, false));
        }
    }

    fn node(&mut self, value: &Value) -> Result<()> {
        if !matches!(value, Value::List(_) | Value::Collection(..) | Value::Map(_)) {
            return self.scalar(value);
        }
        let (anchor, written) = match value.address().and_then(|it| self.anchors.get_mut(&it)) {
            Some((name, written)) => (name.as_ptr().cast(), std::mem::replace(written, true)),
            None => (null(), false),
        };
        if written {
            // SAFETY: the anchor ends in a NUL and lives as long as the emitter.
            return self
                .send(|event| unsafe { sys::yaml_alias_event_initialize(event, anchor).ok });
        }
        let is_set = matches!(value, Value::Collection(Collection::Set, _));
        let (members, is_list) = (self.members(value), value.as_list().is_some() && !is_set);
        let flow = self.is_flow(members.iter().copied());
        // SAFETY: the anchor is null or as above, and null stands for no tag.
        self.send(|event| unsafe {
            if is_list {
                let style = if flow {
                    sys::YAML_FLOW_SEQUENCE_STYLE
                } else {
                    sys::YAML_BLOCK_SEQUENCE_STYLE
                };
                sys::yaml_sequence_start_event_initialize(event, anchor, null(), true, style).ok
            } else {
                let style =
                    if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                let tag = if is_set { c"tag:yaml.org,2002:set".as_ptr().cast() } else { null() };
                sys::yaml_mapping_start_event_initialize(event, anchor, tag, !is_set, style).ok
            }
        })?;
        members.into_iter().try_for_each(|member| self.node(member))?;
        let end = if is_list {
            sys::yaml_sequence_end_event_initialize
        } else {
            sys::yaml_mapping_end_event_initialize
        };
        // SAFETY: `event` is writable.
        self.send(|event| unsafe { end(event).ok })
    }

    fn is_flow<'v>(&self, mut members: impl Iterator<Item = &'v Value>) -> bool {
        let is_plain = |member: &Value| {
            let is_collection = member.as_list().is_some() || member.as_map().is_some();
            self.style.scalar_style.is_none() && !is_collection && !is_block(member)
        };
        self.style.flow.unwrap_or_else(|| members.all(is_plain))
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        let (tag, mut text) = spelling(value);
        if bytes::has_strays(&text) {
            return Err(Diagnostic::new("text that is not UTF-8 cannot be written as YAML"));
        }
        let is_astral = |character: char| character > '\u{ffff}';
        if text.contains(is_astral) {
            self.stood_for.extend(text.chars().filter(|character| is_astral(*character)));
            text = text.replace(is_astral, STAND_IN);
        }
        let is_unsafe = self.style.tag_unsafe
            && matches!(value, Value::Str(text) if !text.is_trusted() && text.contains('{'));
        let tag = if is_unsafe { c"!unsafe" } else { tag };
        let is_string =
            |text: &Text| !matches!(text.form(), Form::Timestamp | Form::Bytes | Form::LargeInt);
        let is_text = !is_unsafe && value.as_text().is_some_and(is_string);
        let plain = if is_text { reads_as_text(&text) } else { !is_block(value) && !is_unsafe };
        let style = match self.style.scalar_style {
            _ if is_block(value) => sys::YAML_LITERAL_SCALAR_STYLE,
            Some('\'') => sys::YAML_SINGLE_QUOTED_SCALAR_STYLE,
            Some('"') => sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
            Some('|') => sys::YAML_LITERAL_SCALAR_STYLE,
            Some('>') => sys::YAML_FOLDED_SCALAR_STYLE,
            _ => sys::YAML_PLAIN_SCALAR_STYLE,
        };
        let length = i32::try_from(text.len())
            .map_err(|_| Diagnostic::new("this text is too long for YAML"))?;
        // SAFETY: the tag ends in a NUL, the text has `length` bytes, and libyaml copies both.
        self.send(|event| unsafe {
            let tag = tag.as_ptr().cast();
            sys::yaml_scalar_event_initialize(
                event,
                null(),
                tag,
                text.as_ptr(),
                length,
                plain,
                is_text,
                style,
            )
            .ok
        })
    }
}

impl Drop for Emitter<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` was allocated as a box and initialised in `new`, and is not used again.
        unsafe {
            sys::yaml_emitter_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<sys::yaml_emitter_t>>()));
        }
    }
}

/// Whether it is always written with its tag, on lines of its own.
fn is_block(value: &Value) -> bool {
    matches!(value, Value::Vault(_)) || value.as_text().is_some_and(|it| it.form() == Form::Bytes)
}

fn spelling(value: &Value) -> (&'static CStr, String) {
    match value {
        Value::Null => (c"tag:yaml.org,2002:null", "null".into()),
        Value::Bool(flag) => (c"tag:yaml.org,2002:bool", flag.to_string()),
        Value::Int(number) => (c"tag:yaml.org,2002:int", number.to_string()),
        Value::Float(_) => {
            let text = value.to_string().replace("nan", ".nan").replace("inf", ".inf");
            (
                c"tag:yaml.org,2002:float",
                if text.contains('.') { text } else { text.replacen('e', ".0e", 1) },
            )
        }
        Value::Str(text) if text.form() == Form::Timestamp => {
            (c"tag:yaml.org,2002:timestamp", text.to_string())
        }
        Value::Str(text) if text.form() == Form::Bytes => {
            const BYTES_A_LINE: usize = 57;
            let line = |chunk| BASE64_STANDARD.encode(chunk) + "\n";
            let lines = bytes::from_text(text).chunks(BYTES_A_LINE).map(line).collect();
            (c"tag:yaml.org,2002:binary", lines)
        }
        Value::Str(digits) if digits.form() == Form::LargeInt => {
            (c"tag:yaml.org,2002:int", digits.to_string())
        }
        Value::Vault(_) => (c"!vault", value.to_string()),
        _ => (c"tag:yaml.org,2002:str", value.to_string()),
    }
}

/// Whether PyYAML would read it back as text if it had no quotes.
fn reads_as_text(text: &str) -> bool {
    !(["<<", "="].contains(&text)
        || scalar::resolve(text).is_some()
        || scalar::timestamp(text).is_some())
}
