//! INI text as Python's `configparser` reads it: `ansible.cfg`, the `ini` lookup, local facts and
//! yum's repositories.

use indexmap::IndexMap;

/// Its keys stand in every other section that lacks them.
const FALLBACK_SECTION: &str = "DEFAULT";
const MAX_REFERENCE_DEPTH: u8 = 10;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// A `;` after a space starts a comment.
    pub trailing_comments: bool,
    /// Otherwise keys are in lower case.
    pub case_sensitive: bool,
    /// A key may stand without a value.
    pub bare_keys: bool,
}

#[derive(Default)]
pub struct Ini {
    options: Options,
    sections: IndexMap<String, Entries>,
}

type Entries = IndexMap<String, Entry>;

pub struct Entry {
    pub value: Option<String>,
    pub line: u32,
}

#[derive(Debug)]
pub struct Error {
    pub line: u32,
    pub message: String,
    pub is_repeated_key: bool,
}

impl Error {
    fn at(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), is_repeated_key: false }
    }
}

/// The section that this line opens.
pub fn heading(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix('[')?.rsplit_once(']')?.0)
}

impl Ini {
    pub fn parse(text: &str, options: Options) -> Result<Self, Error> {
        let mut ini = Self { options, sections: IndexMap::new() };
        let (mut section, mut key_indent, mut blank_lines) = (None, usize::MAX, 0);
        for (line, raw) in (1..).zip(text.lines()) {
            let refuse = |message: String| Error::at(line, message);
            let (content, indent) = (ini.content(raw), raw.len() - raw.trim_start().len());
            if content.is_empty() {
                blank_lines += usize::from(raw.trim().is_empty());
                continue;
            }
            let gap = "\n".repeat(std::mem::take(&mut blank_lines) + 1);
            if indent > key_indent {
                let last = section.and_then(|index: usize| ini.sections[index].last_mut());
                let open = last.and_then(|(_, entry)| entry.value.as_mut());
                open.into_iter().for_each(|value| value.extend([&*gap, content]));
            } else if let Some(name) = heading(content) {
                (section, key_indent) = (Some(ini.open(name).map_err(refuse)?), usize::MAX);
            } else {
                ini.add(section, content, line)?;
                key_indent = indent;
            }
        }
        Ok(ini)
    }

    fn content<'a>(&self, line: &'a str) -> &'a str {
        if line.trim_start().starts_with(['#', ';']) {
            return "";
        }
        let mut marks = line.match_indices(';').map(|(at, _)| &line[..at]);
        let before_comment = marks.find(|before| before.ends_with(char::is_whitespace));
        before_comment.filter(|_| self.options.trailing_comments).unwrap_or(line).trim()
    }

    fn open(&mut self, name: &str) -> Result<usize, String> {
        match self.sections.get_index_of(name) {
            Some(index) if name == FALLBACK_SECTION => Ok(index),
            Some(_) => Err(format!("the section [{name}] appears twice")),
            None => Ok(self.sections.insert_full(name.into(), Entries::new()).0),
        }
    }

    fn add(&mut self, section: Option<usize>, content: &str, line: u32) -> Result<(), Error> {
        let section = section.ok_or_else(|| Error::at(line, "this setting is in no section"))?;
        let (key, value) = match content.split_once(['=', ':']) {
            Some((key, value)) => (self.key(key.trim()), Some(value.trim().to_owned())),
            None if self.options.bare_keys => (self.key(content), None),
            None => return Err(Error::at(line, "expected 'name = value'")),
        };
        match self.sections[section].insert(key.clone(), Entry { value, line }) {
            Some(_) => {
                let message = format!("'{key}' is set twice in this section");
                Err(Error { line, message, is_repeated_key: true })
            }
            None => Ok(()),
        }
    }

    fn key(&self, name: &str) -> String {
        if self.options.case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }

    /// Without `DEFAULT`.
    pub fn section_names(&self) -> impl Iterator<Item = &str> {
        self.sections.keys().map(String::as_str).filter(|name| *name != FALLBACK_SECTION)
    }

    /// The section's entries over those of `DEFAULT`.
    pub fn section(&self, name: &str) -> Option<IndexMap<&str, &Entry>> {
        let own = self.sections.get(name);
        let all = self.sections.get(FALLBACK_SECTION).into_iter().chain(own).flatten();
        let all = all.map(|(key, entry)| (key.as_str(), entry));
        (own.is_some() || name == FALLBACK_SECTION).then(|| all.collect())
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&Entry> {
        let key = self.key(key);
        self.sections
            .get(section)?
            .get(&key)
            .or_else(|| self.sections.get(FALLBACK_SECTION)?.get(&key))
    }

    /// Replaces `%(key)s` and `%%` in a value of the section.
    pub fn expand(&self, section: &str, value: &str) -> Result<String, String> {
        self.expand_within(section, value, MAX_REFERENCE_DEPTH)
    }

    fn expand_within(&self, section: &str, value: &str, depth: u8) -> Result<String, String> {
        let (mut out, mut rest) = (String::new(), value);
        while let Some((before, after)) = rest.split_once('%') {
            out.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                out.push('%');
                rest = after;
                continue;
            }
            let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(")s"));
            let (key, after) = reference.ok_or("'%' must be followed by '%' or '('")?;
            let value = self.get(section, key).and_then(|entry| entry.value.as_ref());
            let value =
                value.ok_or_else(|| format!("Bad value substitution: no option '{key}'"))?;
            let depth = depth.checked_sub(1).ok_or_else(|| format!("'{key}' refers to itself"))?;
            out += &self.expand_within(section, value, depth)?;
            rest = after;
        }
        Ok(out + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_continue_over_blank_lines_and_comments() {
        let text = "[a]\nKey = one ; two\n\n  # note\n  three\n\nnext: x;y\nbare\n";
        let value = |options, key| Ini::parse(text, options).unwrap().get("a", key)?.value.clone();
        let plain = Options { bare_keys: true, ..Options::default() };
        let other = Options { trailing_comments: true, case_sensitive: true, ..plain };
        assert_eq!(value(plain, "KEY").unwrap(), "one ; two\n\nthree");
        assert_eq!(value(other, "Key").unwrap(), "one\n\nthree");
        assert_eq!((value(other, "key"), value(other, "next")), (None, Some("x;y".into())));
        assert_eq!(Ini::parse(text, Options::default()).err().unwrap().line, 8);
    }
}
