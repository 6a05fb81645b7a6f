//! libyaml's event parser behind a safe interface.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use libyaml_rs as sys;

pub enum Event {
    /// The start of the stream or the end of a document.
    Boundary,
    DocumentStart,
    StreamEnd,
    Alias(String),
    Scalar {
        properties: Properties,
        text: String,
        plain: bool,
    },
    SequenceStart(Properties),
    MappingStart(Properties),
    CollectionEnd,
}

pub struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

/// Line and column, from 1.
#[derive(Clone, Copy)]
pub struct Mark {
    pub line: u32,
    pub column: u32,
}

pub struct Problem {
    pub description: String,
    pub mark: Mark,
    /// What the parser was reading, and where that began.
    pub context: Option<(String, Mark)>,
}

pub struct Parser<'input> {
    /// A raw allocation, because libyaml keeps a pointer from the parser to itself.
    raw: *mut sys::yaml_parser_t,
    input: &'input str,
}

impl<'input> Parser<'input> {
    pub fn new(input: &'input str) -> Self {
        let raw = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `raw` is a fresh allocation of the right type, and `input` outlives the parser.
        // Initialising cannot fail: this port of libyaml aborts when it is out of memory.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw);
            sys::yaml_parser_set_encoding(raw, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        Self { raw, input }
    }

    pub fn next_event(&mut self) -> Result<(Event, Mark), Problem> {
        let mut slot = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised. On success libyaml has filled the event, which is
        // copied out and then freed once.
        unsafe {
            if !sys::yaml_parser_parse(self.raw, slot.as_mut_ptr()).ok {
                return Err(self.problem());
            }
            let raw = slot.assume_init_ref();
            let event = (copy_event(raw), raw.start_mark.into());
            sys::yaml_event_delete(slot.as_mut_ptr());
            Ok(event)
        }
    }

    fn problem(&self) -> Problem {
        // SAFETY: the parser is initialised, and its messages are null or static C strings.
        let (state, description, context) = unsafe {
            let state = &*self.raw;
            (state, copy_text(state.problem.cast()), copy_text(state.context.cast()))
        };
        let mark = if state.error == sys::YAML_READER_ERROR {
            self.mark_at(state.problem_offset as usize)
        } else {
            state.problem_mark.into()
        };
        Problem {
            description: description.unwrap_or_else(|| "unreadable text".to_owned()),
            mark,
            context: context.map(|context| (context, state.context_mark.into())),
        }
    }

    fn mark_at(&self, offset: usize) -> Mark {
        let before = self.input.get(..offset).unwrap_or_default();
        let column = before.chars().rev().take_while(|&character| character != '\n').count();
        Mark { line: before.matches('\n').count() as u32 + 1, column: column as u32 + 1 }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from `Box::into_raw`, was initialised, and is not used again.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

impl From<sys::yaml_mark_t> for Mark {
    fn from(mark: sys::yaml_mark_t) -> Self {
        Self { line: mark.line as u32 + 1, column: mark.column as u32 + 1 }
    }
}

/// # Safety
/// `event` was filled by `yaml_parser_parse` and has not been deleted.
unsafe fn copy_event(event: &sys::yaml_event_t) -> Event {
    // SAFETY: `type_` says which member of the union is set, and the event owns its strings.
    unsafe {
        let properties =
            |anchor, tag| Properties { anchor: copy_text(anchor), tag: copy_text(tag) };
        match event.type_ {
            sys::YAML_STREAM_START_EVENT | sys::YAML_DOCUMENT_END_EVENT => Event::Boundary,
            sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            sys::YAML_ALIAS_EVENT => {
                Event::Alias(copy_text(event.data.alias.anchor).unwrap_or_default())
            }
            sys::YAML_SCALAR_EVENT => {
                let scalar = event.data.scalar;
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                Event::Scalar {
                    properties: properties(scalar.anchor, scalar.tag),
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    plain: scalar.plain_implicit,
                }
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                let start = event.data.sequence_start;
                Event::SequenceStart(properties(start.anchor, start.tag))
            }
            sys::YAML_MAPPING_START_EVENT => {
                let start = event.data.mapping_start;
                Event::MappingStart(properties(start.anchor, start.tag))
            }
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::CollectionEnd,
            _ => Event::StreamEnd,
        }
    }
}

/// # Safety
/// `text` is null or points to a C string.
unsafe fn copy_text(text: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null())
        .then(|| unsafe { CStr::from_ptr(text.cast::<c_char>()) }.to_string_lossy().into_owned())
}
