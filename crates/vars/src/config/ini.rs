//! The settings in `ansible.cfg`, with their places.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Position, ini};

#[derive(Default)]
pub struct Ini(Option<(ini::Ini, Position)>);

impl Ini {
    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let file = Position::of_file(file);
        let options = ini::Options { trailing_comments: true, ..ini::Options::default() };
        let ini =
            ini::Ini::parse(text, options).map_err(|ini::Error { line, message, .. }| {
                let is_headless =
                    text.lines().take(line as usize).all(|it| ini::heading(it).is_none());
                let hint = is_headless.then(|| "put [defaults] on a line before it".into());
                Diagnostic { hint, ..Diagnostic::options(message).at(&file.at(line, 0)) }
            })?;
        Ok(Self(Some((ini, file))))
    }

    pub fn get(&self, section: &str, key: &str) -> Option<(&str, Position)> {
        let (ini, file) = self.0.as_ref()?;
        let entry = ini.get(section, key)?;
        Some((entry.value.as_deref()?.trim_start(), file.at(entry.line, 0)))
    }
}
