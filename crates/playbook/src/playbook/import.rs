//! A playbook file: its plays, and the playbooks that it imports.

use std::path::Path;

use super::fields::{Field, Fields, Located, items};
use super::keywords::{Keywords, Level};
use super::paths::normalized;
use super::resolve::core_name;
use super::task::implied;
use super::{Context, MAX_IMPORT_DEPTH, MAX_IMPORTED_PLAYS, Play, Project, Reader};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::playbook::embedded;
use crate::value::{Map, Position, Value};
use crate::vars::{Layers, PlayLayers};

const CIRCLE: &str = "does a playbook import itself?";

/// What the `import_playbook` entries above a play give it.
#[derive(Clone, Default)]
pub(super) struct Importer {
    pub when: Vec<Located>,
    pub tags: Vec<Value>,
    /// The outermost import's come last, and win.
    pub vars: Layers,
    depth: usize,
}

/// Reads a playbook with all that it imports. Only `include_*` is left for later.
pub fn load(project: &Project, file: &Path) -> Result<Vec<Play>> {
    let mut plays = Vec::new();
    read_file(project, &normalized(file), &Importer::default(), &mut plays)?;
    Ok(plays)
}

impl Play {
    /// A play that no file holds, as `muster exec` makes.
    pub fn from_map(project: &Project, play: &Map, folder: &Path) -> Result<Self> {
        let folder = normalized(folder);
        project.bridge().add_folder(&folder);
        project.variables.enter_playbook_folder(&folder);
        let node = implied(play, &Position::of_file("<command line>"));
        Self::read(&node, project, &folder, &Importer::default())
    }
}

fn read_file(
    project: &Project,
    file: &Path,
    importer: &Importer,
    plays: &mut Vec<Play>,
) -> Result<()> {
    let document = project.variables.loader.yaml(file)?;
    let entries = items(&document, "a playbook")?;
    if entries.is_empty() {
        return Err(Diagnostic::syntax(
            "the playbook is empty: it needs at least one play",
            &Position::of_file(file),
        ));
    }
    // An embedded playbook acts as if it lay in the site, whose files and variables it uses.
    let folder = if embedded::holds(file) {
        normalized(Path::new("."))
    } else {
        file.parent().unwrap_or(file).to_owned()
    };
    project.bridge().add_folder(&folder);
    for entry in entries {
        project.variables.enter_playbook_folder(&folder);
        let mut fields = Fields::of(entry, "'import_playbook'")
            .map_err(|_| super::fields::mismatch(entry, "a play", "a mapping"))?;
        let read = match fields.take_where(|name| core_name(name) == "import_playbook").pop() {
            Some(import) => read_import(project, file, &import, fields, importer, plays),
            None => Play::read(entry, project, &folder, importer).map(|play| plays.push(play)),
        };
        match read {
            // Going on inside a circle of imports would take every way round it.
            Err(error) if importer.depth > 0 && error.hint.as_deref() == Some(CIRCLE) => {
                return Err(error);
            }
            read => project.tolerate_file(read)?,
        }
    }
    Ok(())
}

fn read_import(
    project: &Project,
    from: &Path,
    import: &Field,
    mut fields: Fields,
    outer: &Importer,
    plays: &mut Vec<Play>,
) -> Result<()> {
    let position = &import.value.position;
    fields.take("name");
    let keywords = Keywords::read(&mut fields, Level::Role)?;
    let mut importer = outer.clone();
    importer.when.extend(keywords.when);
    importer.tags.extend(keywords.tags);
    importer.vars.insert(0, fields.vars()?);
    importer.depth += 1;
    fields.finish()?;
    if importer.depth > MAX_IMPORT_DEPTH {
        let message = format!("imports nest more than {MAX_IMPORT_DEPTH} deep");
        return Err(Diagnostic::syntax(message, position).hint(CIRCLE));
    }
    if plays.len() > MAX_IMPORTED_PLAYS {
        let message = format!("imports add up to more than {MAX_IMPORTED_PLAYS} plays");
        return Err(Diagnostic::syntax(message, position)
            .hint("does each playbook import the next more than once?"));
    }

    let folder = from.parent().unwrap_or(from);
    let layers = PlayLayers { vars: importer.vars.clone(), ..PlayLayers::default() };
    let name = Reader::new(project, folder, layers)
        .render_now(&Located::of(import.value), &Context::default())?;
    let Some(name) = name.as_str().map(str::trim).filter(|name| !name.is_empty()) else {
        return Err(Diagnostic::syntax("'import_playbook' needs the name of a file", position));
    };
    let find =
        |name| project.collection_playbook(name).unwrap_or_else(|| normalized(&folder.join(name)));
    let mut file = find(name);
    if let Some((first, rest)) =
        name.split_once(' ').filter(|(_, rest)| rest.contains('=') && !file.is_file())
    {
        let warning = Diagnostic::new(format!("'import_playbook' ignores '{rest}'"));
        diagnostic::warn(warning.at(position).hint("variables go under 'vars'"));
        file = find(first);
    }
    if !file.is_file() {
        let message = format!("Could not find or access the playbook '{}'", file.display());
        return Err(Diagnostic::new(message).at(position));
    }
    read_file(project, &file, &importer, plays)
}
