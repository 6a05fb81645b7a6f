//! `ansible.cfg`, as Python's configparser reads it.

use std::collections::HashMap;
use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::Position;

/// Its keys stand in every other section that lacks them.
const FALLBACK_SECTION: &str = "DEFAULT";

pub struct Entry {
    pub value: String,
    pub position: Position,
}

#[derive(Default)]
pub struct Ini(HashMap<String, HashMap<String, Entry>>);

impl Ini {
    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let file = Position::of_file(file);
        let mut ini = Self::default();
        let mut section = None;
        // The key that a line indented further would continue, and its indent.
        let mut open: Option<(String, usize)> = None;
        for (number, raw) in (1..).zip(text.lines()) {
            let position = file.at(number, 0);
            let refuse = |message: String| Diagnostic::options(message).at(&position);
            let line = without_comment(raw).trim();
            let indent = raw.len() - raw.trim_start().len();
            if line.is_empty() {
                continue;
            }
            let entries = section.and_then(|name| ini.0.get_mut(name));
            let continued = open.as_ref().filter(|(_, key_indent)| indent > *key_indent);
            match (continued, header(line), entries) {
                (Some((key, _)), _, Some(entries)) => {
                    if let Some(entry) = entries.get_mut(key) {
                        entry.value = format!("{}\n{line}", entry.value).trim_start().to_owned();
                    }
                }
                (_, Some(name), _) => {
                    if ini.0.contains_key(name) && name != FALLBACK_SECTION {
                        return Err(refuse(format!("the section [{name}] appears twice")));
                    }
                    ini.0.entry(name.to_owned()).or_default();
                    (section, open) = (Some(name), None);
                }
                (_, None, None) => {
                    let error = refuse("this setting is in no section".to_owned());
                    return Err(error.hint("put [defaults] on a line before it"));
                }
                (_, None, Some(entries)) => {
                    let (key, value) = line
                        .split_once(['=', ':'])
                        .ok_or_else(|| refuse("expected 'name = value'".to_owned()))?;
                    let key = key.trim().to_lowercase();
                    let entry =
                        Entry { value: value.trim().to_owned(), position: position.clone() };
                    if entries.insert(key.clone(), entry).is_some() {
                        return Err(refuse(format!("'{key}' is set twice in this section")));
                    }
                    open = Some((key, indent));
                }
            }
        }
        Ok(ini)
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&Entry> {
        self.0.get(section)?.get(key).or_else(|| self.0.get(FALLBACK_SECTION)?.get(key))
    }
}

fn header(line: &str) -> Option<&str> {
    Some(line.strip_prefix('[')?.rsplit_once(']')?.0)
}

/// `#` starts a comment only at the start of a line; `;` also after a space.
fn without_comment(line: &str) -> &str {
    if line.trim_start().starts_with(['#', ';']) {
        return "";
    }
    let mut marks = line.match_indices(';').map(|(at, _)| &line[..at]);
    marks.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}
