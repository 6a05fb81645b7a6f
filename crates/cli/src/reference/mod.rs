//! The reference for modules, settings and findings: pages in `docs/` that a test writes from the
//! source, and that `muster doc` shows.

pub mod catalog;
pub mod findings;
#[cfg(test)]
mod findings_page;
#[cfg(test)]
mod pages;
#[cfg(test)]
mod settings;
#[cfg(test)]
mod source;

pub struct Family {
    pub title: &'static str,
    text: &'static str,
    #[cfg(test)]
    file: &'static str,
    /// The Rust modules whose parameter structs the page describes. The first page that fits wins.
    #[cfg(test)]
    sources: &'static [&'static str],
}

macro_rules! family {
    ($title:literal, $file:literal, $sources:expr) => {
        Family {
            title: $title,
            text: include_str!(concat!("../../docs/modules/", $file)),
            #[cfg(test)]
            file: $file,
            #[cfg(test)]
            sources: &$sources,
        }
    };
}

pub static FAMILIES: [Family; 7] = [
    family!("Commands", "commands.md", ["modules::commands", "playbook::action::connection::raw"]),
    family!("Files", "files.md", ["modules::files", "playbook::action::files"]),
    family!("Network", "network.md", ["modules::network"]),
    family!(
        "System",
        "system.md",
        ["modules::system", "modules::facts", "playbook::action::control::gather_facts"]
    ),
    family!("Packages", "packages.md", ["modules::package"]),
    family!("Kubernetes", "kubernetes.md", ["kube"]),
    family!("Control", "control.md", ["playbook::action", "modules"]),
];

/// The settings of the cluster playbooks.
pub const SETTINGS: Section =
    Section { name: "settings", body: include_str!("../../docs/settings.md") };

/// One module's part of a page.
pub struct Section {
    pub name: &'static str,
    /// Markdown, starting with the summary.
    body: &'static str,
}

impl Family {
    pub fn sections(&self) -> impl Iterator<Item = Section> {
        let sections = self.text.split("\n## ").skip(1).filter_map(|text| text.split_once("\n\n"));
        sections.map(|(name, body)| Section { name, body })
    }
}

impl Section {
    pub fn summary(&self) -> String {
        self.body.split("\n\n").next().unwrap_or_default().trim().replace('\n', " ")
    }

    /// For a terminal: no fences, and the table of parameters as a list.
    pub fn plain_text(&self, width: usize) -> String {
        let mut text = format!("{}\n\n", self.name);
        let mut is_example = false;
        for line in self.body.trim_end().lines() {
            let cells: Vec<_> = line.trim_matches('|').split(" | ").map(str::trim).collect();
            match cells[..] {
                _ if line.starts_with("```") => is_example = !is_example,
                _ if is_example => text += &format!("    {line}\n"),
                ["Parameter", ..] => text += "Parameters:\n",
                ["---" | "Setting", ..] => {}
                _ if line.starts_with("<!--") => {}
                [names, kind, meaning] if line.starts_with('|') => {
                    text += &wrap(&format!("{names}: {kind}").replace('`', ""), "  ", width);
                    text += &wrap(&meaning.replace("\\|", "|"), "      ", width);
                }
                _ => text += &wrap(line, "", width),
            }
        }
        text
    }
}

pub fn wrap(text: &str, indent: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + 1 + word.len() <= width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}
