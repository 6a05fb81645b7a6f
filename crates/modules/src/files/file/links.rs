//! Whether a symbolic or a hard link must be made, and whether it may be.

use std::path::Path;

use super::{File, State, Step};
use crate::files::tree;
use crate::{Differences, Failure, Result};

impl File {
    pub(super) fn plan_symlink(
        &self,
        path: &Path,
        current: State,
        diff: &mut Differences,
    ) -> Result<Option<Step>> {
        let refuse = |message: String| Err(Failure::new(message).with("path", path));
        let shown = path.display();
        if let (Some(src), false) = (&self.src, self.force) {
            let base = if current == State::Directory { Some(path) } else { path.parent() };
            let target = base.unwrap_or(path).join(src);
            if !target.exists() {
                let advice = "use \"force=yes\" if you really want to create the link";
                return refuse(format!("src file does not exist, {advice}: {}", target.display()))
                    .map_err(|failure| failure.with("src", src));
            }
        }
        match (current, &self.src) {
            (State::Directory | State::File | State::Hard, _) if !self.force => refuse(format!(
                "refusing to convert from {} to symlink for {shown}",
                current.name()
            )),
            (State::Directory, _) if !tree::entries(path).is_ok_and(|all| all.is_empty()) => {
                refuse(format!("the directory {shown} is not empty, refusing to convert it"))
            }
            (State::Link, None) => Ok(None),
            (State::Link, Some(src)) => {
                Ok(points_elsewhere(path, src, diff).then(|| Step::Symlink(src.to_path_buf())))
            }
            (_, Some(src)) => Ok(Some(Step::Symlink(src.to_path_buf()))),
            (_, None) => Err(Failure::new("src is required for creating new symlinks")),
        }
    }

    pub(super) fn plan_hard_link(
        &self,
        path: &Path,
        current: State,
        diff: &mut Differences,
    ) -> Result<Option<Step>> {
        let src = match (&self.src, current) {
            (Some(src), _) => src,
            (None, State::Hard) => return Ok(None),
            (None, _) => return Err(Failure::new("src is required for creating new hardlinks")),
        };
        let refuse = |message| Err(Failure::new(message).with("dest", path).with("src", src));
        let Ok(source) = src.metadata() else { return refuse("src does not exist") };
        let is_source =
            path.metadata().is_ok_and(|file| tree::identity(&file) == tree::identity(&source));
        match current {
            State::Link if !points_elsewhere(path, src, diff) => Ok(None),
            State::Hard | State::Directory if is_source => Ok(None),
            State::File if !self.force => refuse("Cannot link, file exists at destination"),
            State::Hard | State::Directory if !self.force => {
                refuse("Cannot link, different hard link exists at destination")
            }
            _ if self.follow && current == State::Absent => {
                Ok(Some(Step::HardLink(self.subject(src))))
            }
            _ => Ok(Some(Step::HardLink(src.to_path_buf()))),
        }
    }
}

fn points_elsewhere(link: &Path, wanted: &Path, diff: &mut Differences) -> bool {
    let target = link.read_link().unwrap_or_default();
    let differs = target.as_os_str() != wanted.as_os_str();
    if differs {
        diff.note("src", target, wanted);
    }
    differs
}
