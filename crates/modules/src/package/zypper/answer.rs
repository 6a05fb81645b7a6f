//! What `zypper --xmlout` prints.

use roxmltree::Document;

use crate::{Output, Result};

#[derive(Default)]
pub struct Answer {
    pub packages: Vec<Solvable>,
    pub messages: Vec<String>,
    pub errors: Vec<String>,
}

/// A package that a search found, or that a transaction changes.
pub struct Solvable {
    pub name: String,
    /// The element that lists it, such as `to-install`.
    group: String,
    version: String,
    old_version: String,
}

pub fn document(output: &Output) -> Result<Document<'_>> {
    Document::parse(&output.stdout).map_err(|error| {
        output.failure(format!(
            "Failed to parse zypper xml output: {error}. {}",
            output.stderr.trim()
        ))
    })
}

impl Answer {
    pub fn read(output: &Output) -> Result<Self> {
        let mut answer = Self::default();
        for element in document(output)?.descendants() {
            let attribute = |name| element.attribute(name).unwrap_or_default().to_owned();
            if element.has_tag_name("solvable") {
                answer.packages.push(Solvable {
                    name: attribute("name"),
                    group: element.parent().map_or("", |it| it.tag_name().name()).to_owned(),
                    version: attribute("edition"),
                    old_version: attribute("edition-old"),
                });
            } else if let Some(text) = element.text().filter(|_| element.has_tag_name("message")) {
                answer.messages.push(text.to_owned());
                answer.errors.extend((attribute("type") == "error").then(|| text.to_owned()));
            }
        }
        Ok(answer)
    }

    /// What `--diff` shows.
    pub fn summary(&self) -> String {
        let headings = [
            ("to-install", "installed"),
            ("to-remove", "removed"),
            ("to-upgrade", "upgraded"),
            ("to-downgrade", "downgraded"),
        ];
        let line = |(group, heading): (&str, &str)| {
            let members = self.packages.iter().filter(|package| package.group == group);
            let names: Vec<_> = members.map(Solvable::describe).collect();
            (!names.is_empty()).then(|| format!("{heading}: {}\n", names.join(", ")))
        };
        headings.into_iter().filter_map(line).collect()
    }
}

impl Solvable {
    fn describe(&self) -> String {
        match self.old_version.as_str() {
            "" => self.name.clone(),
            old => format!("{} ({old} => {})", self.name, self.version),
        }
    }
}
