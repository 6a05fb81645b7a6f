//! The facts that a playbook gives for the end of its run, such as versions and a backup's place.

use indexmap::IndexMap;

use super::style::padded;
use crate::event::SummaryEntry;

#[derive(Default)]
pub struct Summary(IndexMap<String, Vec<String>>);

impl Summary {
    /// A fact that is given again moves to the end.
    pub fn add(&mut self, entries: &[SummaryEntry]) {
        for SummaryEntry { label, lines } in entries {
            self.0.shift_remove(label);
            if !lines.is_empty() {
                self.0.insert(label.clone(), lines.clone());
            }
        }
    }

    /// As a table of two columns.
    pub fn lines(&self) -> Vec<String> {
        let width = self.0.keys().map(|label| label.chars().count() + 1).max().unwrap_or(0);
        let mut table = Vec::new();
        for (label, lines) in &self.0 {
            let mut margin = format!("{label}:");
            for line in lines {
                table.push(format!("{} {line}", padded(&std::mem::take(&mut margin), width)));
            }
        }
        table
    }
}
