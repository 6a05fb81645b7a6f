//! A temporary folder of the user's files, and the binary run in it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Site(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// Files that start with `#!` are made executable.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let site = Self(tempfile::Builder::new().prefix("a sité ").tempdir().unwrap());
        site.write("ansible.cfg", "");
        files.iter().for_each(|(name, content)| site.write(name, content));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (path, content) = (self.path(name), content.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if !content.starts_with(b"#!") {
            return fs::write(path, content).unwrap();
        }
        // Written by a child: a descriptor that another test's fork inherits would make the
        // script fail with "Text file busy".
        let mut tee = Command::new("tee");
        let mut tee = tee.arg(&path).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        tee.stdin.take().unwrap().write_all(content).unwrap();
        assert!(tee.wait().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `muster` with these shell-quoted arguments, and none of the caller's Ansible settings.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_muster").into(), arguments)
    }

    /// Runs muster through a link with the name of one of Ansible's commands.
    pub fn link(&self, name: &str, arguments: &str) -> Ran {
        if !self.path(name).exists() {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_muster"), self.path(name)).unwrap();
        }
        Ran::of(&mut self.command_of(self.path(name), arguments))
    }

    pub fn command_of(&self, program: PathBuf, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        for (name, _) in std::env::vars_os() {
            if ["ANSIBLE_", "XDG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command.env("HOME", self.path("home")).stdin(Stdio::null());
        fs::create_dir_all(self.path("home")).unwrap();
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().expect("muster was killed");
        Self { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that the command failed, and said each of these things.
    #[track_caller]
    pub fn refused(self, phrases: &[&str]) {
        let said = self.stdout + &self.stderr;
        assert!(self.status != 0 && !said.contains("panicked"), "{said}");
        for phrase in phrases {
            assert!(said.contains(phrase), "no {phrase:?} in: {said}");
        }
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}
