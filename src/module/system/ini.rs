//! INI text in the dialect of Python's configparser, which local facts and yum's files are written in.

use indexmap::IndexMap;

pub type Entries = IndexMap<String, String>;

/// The section that this line opens.
pub fn heading(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix('[')?.rsplit_once(']')?.0)
}

/// Keys are in lower case, and an indented line continues a value. `None` if the text is not INI,
/// or repeats a section or a key.
pub fn sections(text: &str) -> Option<IndexMap<&str, Entries>> {
    let mut sections: IndexMap<&str, Entries> = IndexMap::new();
    let mut key_indent = usize::MAX;
    for line in text.lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if indent > key_indent {
            let value = sections.last_mut()?.1.last_mut()?.1;
            *value = format!("{value}\n{content}");
        } else if let Some(name) = heading(content) {
            key_indent = usize::MAX;
            sections.insert(name, Entries::new()).is_none().then_some(())?;
        } else {
            key_indent = indent;
            let (key, value) = content.split_once(['=', ':'])?;
            let earlier =
                sections.last_mut()?.1.insert(key.trim().to_lowercase(), value.trim().to_owned());
            earlier.is_none().then_some(())?;
        }
    }
    Some(sections)
}
