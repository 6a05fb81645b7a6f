//! From a role's name to its folder.

use std::path::{Path, PathBuf};

use super::Request;
use super::folder::entries;
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::collection::split_qualified;
use crate::playbook::copies;
use crate::playbook::paths::normalized;
use crate::playbook::{Context, Reader, embedded};
use crate::value::Text;

impl Reader<'_> {
    /// The role's short name, its collection and its folder.
    pub(super) fn find_role(
        &self,
        request: &Request,
        context: &Context,
        dependent: Option<&Path>,
    ) -> Result<(Text, Option<Text>, PathBuf)> {
        let name = request.name.as_str();
        let listed = request.keywords.collections.iter().chain(&context.keywords.collections);
        let in_collections =
            split_qualified(name).into_iter().chain(listed.map(|home| (home.as_str(), name)));
        for (collection, short) in in_collections {
            let folder = self.project.collection_folder(collection);
            let path = folder.map(|folder| folder.join("roles").join(short.replace('.', "/")));
            if let Some(path) = path.filter(|path| path.is_dir()) {
                return Ok((Text::trusted(short), Some(Text::trusted(collection)), path));
            }
        }

        let mut folders = vec![self.folder.join("roles")];
        folders.extend_from_slice(&self.project.variables.config.roles_path);
        folders.extend(dependent.and_then(Path::parent).map(Path::to_owned));
        folders.push(self.folder.to_owned());
        if name.starts_with(embedded::ROLE_PREFIX) {
            // A site's own role comes first, even beside an embedded playbook or role.
            let embedded = embedded::folder()?;
            folders.retain(|folder| !folder.starts_with(embedded));
            folders.extend([normalized(Path::new("roles")), embedded.join("roles")]);
            copies::warn_of_outdated(&folders);
        }
        let existing = |path: PathBuf| path.canonicalize().ok().filter(|path| path.is_dir());
        if let Some(path) = folders.iter().find_map(|folder| existing(folder.join(name)))
            && !name.is_empty()
        {
            return Ok((Text::trusted(name), None, path));
        }
        if let Some((path, last)) =
            existing(normalized(Path::new(name))).zip(Path::new(name).file_name())
        {
            return Ok((Text::trusted(last.to_string_lossy()), None, path));
        }

        let searched: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let present =
            folders.iter().flat_map(|folder| entries(folder)).filter(|path| path.is_dir());
        let present = present.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let message = format!("the role '{name}' was not found in {}", searched.join(":"));
        let error = Diagnostic::new(message).at(&request.position);
        Err(match self.project.how_to_install(name) {
            Some(command) => error.hint(command),
            None => error.suggest(name, present),
        })
    }
}
