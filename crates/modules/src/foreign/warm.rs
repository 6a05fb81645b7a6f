//! Runs a Python module in a fork of an interpreter that stays on the node between tasks, with
//! Ansible's library imported and the module's code at hand. `warm.py` is that interpreter's program.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::framework::read_captured;
use crate::spool::Spool;
use crate::{Node, Output};

const SERVER: &str = include_str!("warm.py");
/// The most interpreters that one agent keeps. Each `environment` needs its own.
const SLOTS: u64 = 8;

pub struct Warm<'a> {
    node: &'a Node<'a>,
    agent: &'a str,
    /// The job's own. It has the module's zip, once that has been asked for.
    folder: &'a Path,
    interpreter: Command,
    /// A digest of all that the interpreter was started with.
    setting: u64,
}

enum Answer {
    Ready(BufReader<UnixStream>),
    /// It lacks the module's code.
    Unknown,
    /// It was started in another way, or its installation has changed since.
    Stale,
}

impl<'a> Warm<'a> {
    /// `None` for a job with a time limit, whose every process must descend from its supervisor.
    pub fn for_job(node: &'a Node<'a>, interpreter: Command, folder: &'a Path) -> Option<Self> {
        let job = node.job();
        let agent = node.channel().agent().filter(|_| job.timeout.is_none() && !job.background)?;
        let program = fs::metadata(interpreter.get_program()).ok()?;
        let mut digest = DefaultHasher::new();
        (interpreter.get_program(), program.ino(), program.ctime()).hash(&mut digest);
        interpreter.get_args().for_each(|argument| argument.hash(&mut digest));
        interpreter.get_envs().for_each(|variable| variable.hash(&mut digest));
        Some(Self { node, agent, folder, interpreter, setting: digest.finish() })
    }

    /// `None` if no such interpreter can be had, and the module has not been started. `fetch` puts
    /// the module's zip in the folder.
    pub fn run(
        mut self,
        arguments: &[u8],
        fetch: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<Option<Output>> {
        let Ok(address) = Spool::of_this_user().socket_of(self.agent, self.setting % SLOTS) else {
            return Ok(None);
        };
        let outputs = ["stdout", "stderr"].map(|name| self.folder.join(name));
        outputs.iter().try_for_each(|path| File::create(path).map(drop))?;
        let mut answer = self.ask(&address, arguments.len());
        if !matches!(answer, Ok(Answer::Ready(_))) {
            fetch()?;
        }
        if let Ok(Answer::Unknown) = answer {
            answer = self.ask(&address, arguments.len());
        }
        if !matches!(answer, Ok(Answer::Ready(_))) {
            answer = self.start(&address).and_then(|()| self.ask(&address, arguments.len()));
        }
        let Ok(Answer::Ready(mut connection)) = answer else { return Ok(None) };
        connection.get_mut().write_all(arguments)?;
        let rc = read_line(&mut connection)?.parse();
        let rc = rc.map_err(|_| io::Error::other("its process was killed"))?;
        let [stdout, stderr] = outputs.map(|path| read_captured(&path));
        let ((stdout, dropped), (stderr, also_dropped)) = (stdout?, stderr?);
        Ok(Some(Output { rc, stdout, stderr, dropped: dropped + also_dropped }))
    }

    fn ask(&self, address: &Path, size: usize) -> io::Result<Answer> {
        let digest = self.node.job().offers.first().map(|offer| &offer.sha1);
        let (setting, folder) = (self.setting.to_string(), self.folder.to_string_lossy());
        let request =
            json!({ "setting": setting, "digest": digest, "folder": folder, "size": size });
        let mut connection = BufReader::new(UnixStream::connect(address)?);
        connection.get_mut().write_all(format!("{request}\n").as_bytes())?;
        Ok(match read_line(&mut connection)?.as_str() {
            "ready" => Answer::Ready(connection),
            "unknown" => Answer::Unknown,
            _ => Answer::Stale,
        })
    }

    /// The socket listens before Python starts, so there is nothing to wait for. An interpreter that
    /// had the address leaves when it sees that it is taken.
    fn start(&mut self, address: &Path) -> io::Result<()> {
        let (program, fresh) = (self.folder.join("warm.py"), fresh_name(address));
        fs::write(&program, SERVER)?;
        let listener = UnixListener::bind(&fresh)?;
        fs::rename(&fresh, address)?;
        let (pid, _) = self.agent.split_once('-').unwrap_or_default();
        self.interpreter.arg(program).arg(address).arg(pid);
        self.interpreter.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
        let started = self.interpreter.spawn();
        // Our copy of the socket would keep a request waiting for an interpreter that has died.
        self.interpreter.stdin(Stdio::null());
        started.map(drop)
    }
}

fn fresh_name(address: &Path) -> PathBuf {
    address.with_added_extension(std::process::id().to_string())
}

fn read_line(connection: &mut BufReader<UnixStream>) -> io::Result<String> {
    let mut line = String::new();
    connection.read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}
