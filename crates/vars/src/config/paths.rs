//! Paths as the user writes them in settings and on the command line.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::{AccessFlags, access};

use crate::sys::path::expand_home;

/// Expands `$NAME` and `~`, makes the path absolute from `base` or the current folder, and drops
/// its `.` and `..`. Links are not followed.
pub fn resolve(path: &str, base: Option<&Path>) -> PathBuf {
    let current = env::current_dir().unwrap_or_default();
    let expanded = expand_variables(&path.replace("{{CWD}}", &current.to_string_lossy()));
    without_dots(&base.unwrap_or(&current).join(expand_home(&expanded, &[])))
}

/// An absolute path without its `.` and `..`. Links are not followed.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// A variable that is not set stays as it is written.
fn expand_variables(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) =
            piece.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or_else(|| {
                let end = piece.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
                piece.split_at(end.unwrap_or(piece.len()))
            });
        match env::var(name) {
            Ok(value) => expanded.extend([&value, rest]),
            Err(_) => expanded.extend(["$", piece]),
        }
    }
    expanded
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// The first bytes of a file: enough for its `#!` line.
pub fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).map_or(vec![], |_| head)
}

/// Whether the kernel can run the file. Some file systems mark every file executable, and the C
/// library would hand such a file to the shell.
pub fn is_program(path: &Path) -> bool {
    is_executable(path) && matches!(head(path)[..], [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F', ..])
}

fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(name)).find(|file| is_executable(file))
}

/// The Python on this machine that is most likely to have ansible-core: `$MUSTER_PYTHON`, that of
/// muster's own virtual environment, the one that runs `ansible-doc`, or `python3`.
pub fn controller_python() -> Option<&'static Path> {
    static PYTHON: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let of_ansible = || {
            let head = String::from_utf8_lossy(&head(&find_program("ansible-doc")?)).into_owned();
            let interpreter = head.strip_prefix("#!")?.split_whitespace().next()?;
            interpreter.contains("/python").then(|| interpreter.into())
        };
        let chosen = env::var_os("MUSTER_PYTHON").filter(|path| !path.is_empty());
        let chosen = chosen.map(PathBuf::from).or_else(python_of_own_environment);
        chosen.or_else(of_ansible).or_else(|| find_program("python3"))
    });
    PYTHON.as_deref()
}

/// pipx and uv put only muster on `PATH`, and not the ansible-core that they installed with it.
fn python_of_own_environment() -> Option<PathBuf> {
    let muster = env::current_exe().ok()?;
    let is_virtual = muster.parent()?.with_file_name("pyvenv.cfg").is_file();
    (is_virtual && muster.with_file_name("ansible-doc").is_file())
        .then(|| muster.with_file_name("python"))
}

/// The collections that were installed with that Python's packages, found without starting it.
pub fn pip_collections() -> Vec<PathBuf> {
    let prefix = controller_python().and_then(|python| python.ancestors().nth(2));
    let prefixes = match prefix {
        Some(system) if system == Path::new("/usr") || system == Path::new("/") => {
            vec![resolve("~/.local", None), "/usr/local".into(), "/usr".into()]
        }
        other => other.map(Path::to_owned).into_iter().collect(),
    };
    let installed = |prefix: PathBuf| {
        let prefix = glob::Pattern::escape(&prefix.to_string_lossy());
        let versions =
            glob::glob(&format!("{prefix}/lib/python3*")).into_iter().flatten().flatten();
        versions.flat_map(|it| {
            ["site", "dist"].map(|kind| it.join(format!("{kind}-packages/ansible_collections")))
        })
    };
    prefixes.into_iter().flat_map(installed).filter(|folder| folder.is_dir()).collect()
}
