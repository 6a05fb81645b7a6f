//! `ssh_config` files. They are read here, in microseconds, unless they run a command or ask the
//! network. Those go to `ssh -G`, which is exact but costs a process for each host.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::options::{Options, Setting};
use super::pattern;
use super::profile::{DEFAULT_PORT, fold_case};
use super::route::Destination;
use super::tokens::{LOCAL_USER, Tokens, expand_home, expand_tokens, home};
use crate::diagnostic::{self, Diagnostic};
use crate::sys::{accounts, error_text};

const SYSTEM_FOLDER: &str = "/etc/ssh";
const MAX_INCLUDE_DEPTH: usize = 16;

/// All the settings for a destination, with `HostName` and `User` expanded. `given` are those of its
/// arguments, and `config_file` is their `-F`.
pub async fn options_for(
    destination: &Destination,
    given: Options,
    config_file: Option<&Path>,
) -> Result<Options, String> {
    let has_given_user = given.first("user").is_some();
    let mut reader = Reader {
        alias: &destination.host,
        options: given,
        final_host: None,
        wants_final_pass: false,
        needs_ssh: None,
    };
    reader.read_all(config_file)?;
    let hostname = fold_case(&reader.hostname()?);
    if reader.wants_final_pass {
        reader.final_host = Some(hostname.clone());
        reader.read_all(config_file)?;
    }
    let canonical = reader.options.first("canonicalizehostname").filter(|it| *it != "no");
    let reason = reader.needs_ssh.clone().or(canonical.map(|_| "CanonicalizeHostname".into()));
    let Some(reason) = reason else {
        let written = reader.options.first("user").filter(|_| !has_given_user);
        // Before OpenSSH 10 a user's name had no tokens, so one that does not expand is as written.
        let user = written.and_then(|user| reader.tokens(&hostname).expand_all(user).ok());
        let user = user.map(|user| Setting::new("User", vec![user]));
        let expanded = user.into_iter().chain([Setting::new("HostName", vec![hostname])]);
        return Ok(Options(expanded.chain(reader.options.0).collect()));
    };
    let user_folder = home().join(".ssh");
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
    /// The host as the inventory names it.
    alias: &'a str,
    options: Options,
    /// After `Match final` the files are read a second time, for the host's real name.
    final_host: Option<String>,
    wants_final_pass: bool,
    /// The first thing found that only ssh can judge.
    needs_ssh: Option<String>,
}

/// How a file came to be read.
#[derive(Clone, Copy)]
struct Inclusion<'a> {
    /// Where the relative paths of `Include` start.
    folder: &'a Path,
    depth: usize,
    /// A file that is included for other hosts sets nothing, but may ask for the final pass.
    applies: bool,
}

impl Reader<'_> {
    fn read_all(&mut self, config_file: Option<&Path>) -> Result<(), String> {
        let (user_folder, system_folder) = (home().join(".ssh"), Path::new(SYSTEM_FOLDER));
        let from = |folder| Inclusion { folder, depth: 0, applies: true };
        match config_file {
            Some(file) if file == Path::new("none") => Ok(()),
            Some(file) if !file.exists() => Err(format!("{} does not exist", file.display())),
            Some(file) => self.read(file, from(&user_folder)),
            None => {
                self.read(&user_folder.join("config"), from(&user_folder))?;
                self.read(&system_folder.join("ssh_config"), from(system_folder))
            }
        }
    }

    fn read(&mut self, file: &Path, inclusion: Inclusion<'_>) -> Result<(), String> {
        use io::ErrorKind::{IsADirectory, NotFound};
        let text = match fs::read(file) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) if matches!(error.kind(), NotFound | IsADirectory) => return Ok(()),
            Err(error) => {
                return Err(format!("cannot read {}: {}", file.display(), error_text(&error)));
            }
        };
        let mut applies = inclusion.applies;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let place = || format!("{}:{}", file.display(), index + 1);
            let placed = |fault| format!("{}: {fault}", place());
            let Some(setting) = Setting::parse(line).map_err(placed)? else { continue };
            let words = setting.words.iter().map(String::as_str);
            match setting.keyword.as_str() {
                "host" => {
                    let host = self.final_host.as_deref().unwrap_or(self.alias);
                    applies = inclusion.applies && pattern::list_matches(words, host);
                }
                "match" => {
                    let matches = self.matches(&setting.words).map_err(placed)?;
                    if matches.is_none() {
                        self.needs_ssh.get_or_insert_with(|| format!("Match at {}", place()));
                    }
                    applies = inclusion.applies && matches == Some(true);
                }
                "include" if inclusion.depth == MAX_INCLUDE_DEPTH => {
                    return Err(placed("Include is nested too deeply".into()));
                }
                "include" => {
                    let inner = Inclusion { depth: inclusion.depth + 1, applies, ..inclusion };
                    for word in words {
                        match self.expand_include(word).map_err(placed) {
                            Ok(pattern) => {
                                for included in files_matching(&pattern, inclusion.folder) {
                                    self.read(&included, inner)?;
                                }
                            }
                            Err(fault) => diagnostic::warn(Diagnostic::new(fault)),
                        }
                    }
                }
                _ if applies => self.options.0.push(setting),
                _ => {}
            }
        }
        Ok(())
    }

    /// The host's real name, as far as the settings read until now say.
    fn hostname(&self) -> Result<String, String> {
        match (&self.final_host, self.options.first("hostname")) {
            (Some(host), _) => Ok(host.clone()),
            (None, Some(name)) => expand_tokens(name, &|it| (it == 'h').then(|| self.alias.into())),
            (None, None) => Ok(self.alias.to_owned()),
        }
    }

    fn tokens<'a>(&'a self, hostname: &'a str) -> Tokens<'a> {
        Tokens {
            alias: self.alias,
            hostname,
            port: self.options.first("port").and_then(|it| it.parse().ok()).unwrap_or(DEFAULT_PORT),
            user: self.options.first("user").unwrap_or(&LOCAL_USER),
            key_alias: self.options.first("hostkeyalias"),
            jumps: self.options.jumps(),
        }
    }

    fn expand_include(&self, word: &str) -> Result<String, String> {
        let hostname = self.hostname()?;
        let tokens = self.tokens(&hostname);
        Tokens { key_alias: tokens.key_alias.or(Some(&hostname)), ..tokens }.expand_all(word)
    }

    /// Whether all the criteria of a `Match` hold. `None` if only ssh can tell.
    fn matches(&mut self, words: &[String]) -> Result<Option<bool>, String> {
        let (mut all_hold, mut words) = (true, words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            let is_negated = word.starts_with('!');
            let word = word.trim_start_matches('!');
            let (criterion, attached) =
                word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let criterion = criterion.to_lowercase();
            let mut lists = |name: &str, folds_case: bool| {
                let patterns = attached.or_else(|| words.next());
                let patterns = patterns.ok_or_else(|| format!("Match {criterion} has no value"))?;
                let fold = |text: &str| if folds_case { text.to_lowercase() } else { text.into() };
                Ok::<_, String>(pattern::list_matches(fold(patterns).split(','), &fold(name)))
            };
            let holds = match criterion.as_str() {
                "all" => true,
                "final" | "canonical" => {
                    self.wants_final_pass |= criterion == "final" && !is_negated;
                    self.final_host.is_some()
                }
                "host" => lists(&self.hostname()?, true)?,
                "originalhost" => lists(self.alias, true)?,
                "user" => lists(self.options.first("user").unwrap_or(&LOCAL_USER), false)?,
                "localuser" => lists(&LOCAL_USER, false)?,
                "tagged" => lists(self.options.first("tag").unwrap_or_default(), false)?,
                _ => return Ok(None),
            };
            all_hold &= holds != is_negated;
        }
        Ok(Some(all_hold))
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
    let mut chosen: Vec<_> = found.0.iter().filter(is_chosen).cloned().collect();
    // It prints one `SetEnv` as a line for each variable.
    let variables: Vec<_> =
        chosen.extract_if(.., |it| it.keyword == "setenv").flat_map(|it| it.words).collect();
    chosen.extend((!variables.is_empty()).then(|| Setting::new("SetEnv", variables)));
    Ok(Options(chosen))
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
