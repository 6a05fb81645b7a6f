//! `ssh_config` files. Plain `Host` blocks are read here, in microseconds. Anything more goes to
//! `ssh -G`, which is exact but costs a process for each host.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::arguments::Arguments;
use super::options::{Options, Setting};
use super::pattern;
use super::route::Destination;
use super::tokens::{expand_home, home};
use crate::sys::{accounts, error_text};

const SYSTEM_FOLDER: &str = "/etc/ssh";
const MAX_INCLUDE_DEPTH: usize = 16;

/// All the settings for a destination, those from its arguments first.
pub async fn options_for(
    destination: &Destination,
    arguments: Arguments,
) -> Result<Options, String> {
    let Arguments { options, config_file } = arguments;
    let mut reader = Reader { host: &destination.host, options, needs_ssh: None };
    let user_folder = home().join(".ssh");
    match &config_file {
        Some(file) if file == Path::new("none") => {}
        Some(file) if !file.exists() => return Err(format!("{} does not exist", file.display())),
        Some(file) => reader.read(file, &user_folder, 0)?,
        None => {
            reader.read(&user_folder.join("config"), &user_folder, 0)?;
            reader.read(&Path::new(SYSTEM_FOLDER).join("ssh_config"), SYSTEM_FOLDER.as_ref(), 0)?;
        }
    }
    let canonical = reader.options.first("canonicalizehostname").filter(|it| *it != "no");
    let Some(reason) = reader.needs_ssh.or(canonical.map(|_| "CanonicalizeHostname".into())) else {
        return Ok(reader.options);
    };
    let mut destination = destination.clone();
    // ssh looks in the account's home, and we in $HOME.
    if config_file.is_none()
        && accounts::current_user().is_some_and(|user| Path::new(&user.home) != home())
    {
        let file = Some(user_folder.join("config")).filter(|file| file.exists());
        let file = file.unwrap_or_else(|| Path::new(SYSTEM_FOLDER).join("ssh_config"));
        destination.arguments.extend(["-F".to_owned(), file.to_string_lossy().into_owned()]);
    }
    let asked = ask_ssh(&destination).await;
    asked.map_err(|cause| {
        format!("{reason} needs `{} -G`, which failed: {cause}", destination.executable)
    })
}

struct Reader<'a> {
    host: &'a str,
    options: Options,
    /// The first thing found that only ssh can judge.
    needs_ssh: Option<String>,
}

impl Reader<'_> {
    fn read(&mut self, file: &Path, folder: &Path, depth: usize) -> Result<(), String> {
        let text = match fs::read(file) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => {
                return Err(format!("cannot read {}: {}", file.display(), error_text(&error)));
            }
        };
        let mut applies = true;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let place = || format!("{}:{}", file.display(), index + 1);
            let parsed = Setting::parse(line).map_err(|fault| format!("{}: {fault}", place()))?;
            let Some(setting) = parsed else { continue };
            match setting.keyword.as_str() {
                "host" => {
                    applies =
                        pattern::list_matches(setting.words.iter().map(String::as_str), self.host);
                }
                "match" => {
                    applies = setting.words == ["all"];
                    if !applies {
                        self.needs_ssh.get_or_insert_with(|| format!("Match at {}", place()));
                    }
                }
                _ if !applies => {}
                "include" if depth == MAX_INCLUDE_DEPTH => {
                    return Err(format!("{}: Include is nested too deeply", place()));
                }
                "include" => {
                    for included in
                        setting.words.iter().flat_map(|word| files_matching(word, folder))
                    {
                        self.read(&included, folder, depth + 1)?;
                    }
                }
                _ => self.options.0.push(setting),
            }
        }
        Ok(())
    }
}

fn files_matching(pattern: &str, folder: &Path) -> Vec<PathBuf> {
    let pattern = folder.join(expand_home(pattern));
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(&pattern.to_string_lossy(), options).into_iter().flatten().flatten().collect()
}

/// What `ssh -G` says, less its defaults: they are not the user's wishes, and ours may differ.
async fn ask_ssh(destination: &Destination) -> Result<Options, String> {
    static DEFAULTS: OnceCell<Options> = OnceCell::const_new();
    let Destination { executable, arguments, host } = destination;
    let unconfigured = ["-F".to_owned(), "/dev/null".to_owned()];
    let defaults =
        DEFAULTS.get_or_try_init(|| dump(executable, &unconfigured, "default.invalid")).await?;
    let found = dump(executable, arguments, host).await?;
    let is_chosen =
        |it: &&Setting| it.keyword != "host" && found.all(&it.keyword) != defaults.all(&it.keyword);
    Ok(Options(found.0.iter().filter(is_chosen).cloned().collect()))
}

async fn dump(executable: &str, arguments: &[String], host: &str) -> Result<Options, String> {
    let mut command = Command::new(executable);
    command.args(["-T", "-G"]).args(arguments).args(["--", host]).stdin(Stdio::null());
    let output = command.output().await.map_err(|error| error_text(&error))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    }
    // Values come unquoted, so only those known to be lists are split.
    let setting = |(name, value): (&str, &str)| {
        if name.ends_with("knownhostsfile") {
            Setting::new(name, value.split(' ').map(String::from).collect())
        } else {
            Setting::new(name, vec![value.to_owned()])
        }
    };
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(Options(text.lines().filter_map(|line| line.split_once(' ')).map(setting).collect()))
}
