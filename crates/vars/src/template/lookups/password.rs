//! The `password` lookup: makes a password once, and keeps it in a file.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::{Lookup, Request, Table, inline_options, overridden, whole_number};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::files::base_folder;
use crate::template::filters::Scheme;
use crate::template::python::{Args, Data, Random, check_size, path};

pub const LOOKUPS: Table = &[("password", Lookup::External(password))];

const WHITESPACE: &str = " \t\n\r\x0b\x0c";

fn password(request: Request<'_>) -> Outcome<Vec<Data>> {
    let one = |term: &Data| {
        let term = term.text()?;
        let (first, rest) = term.split_once(' ').unwrap_or((term, ""));
        let (more, options) = inline_options(&rest.into())?;
        let name = more.map_or_else(|| first.to_owned(), |more| format!("{first} {more}"));
        if !term.starts_with(&name) {
            fail!("Unrecognized value after key=value parameters given to password lookup");
        }
        let file = base_folder(request.context)?.join(crate::sys::path::expand(&name, &[]));
        let file = path::normalize(&file.to_string_lossy());
        Ok(obtain(request.context, Path::new(&file), overridden(&request.options, options))?.into())
    };
    request.terms.iter().map(one).collect()
}

/// The file's one line.
#[derive(Clone, PartialEq)]
struct Stored {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Stored {
    fn parse(line: &str) -> Self {
        let (password, rest) = line.rsplit_once(" salt=").unwrap_or((line, ""));
        let (salt, ident) = rest.rsplit_once(" ident=").unwrap_or((rest, ""));
        let [salt, ident] =
            [salt, ident].map(|field| (!field.is_empty()).then(|| field.to_owned()));
        Self { password: password.to_owned(), salt, ident }
    }

    fn save(&self, file: &Path, folder: &Path) -> std::io::Result<()> {
        let salt = self.salt.iter().map(|salt| format!(" salt={salt}"));
        let ident = self.salt.iter().zip(&self.ident).map(|(_, ident)| format!(" ident={ident}"));
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(temporary, "{}{}", self.password, salt.chain(ident).collect::<String>())?;
        temporary.as_file().sync_all()?;
        temporary.persist(fs::canonicalize(file).as_deref().unwrap_or(file))?;
        Ok(())
    }
}

fn obtain(context: &Context, file: &Path, options: Args) -> Outcome<String> {
    let [length, encrypt, characters, ident, seed] =
        options.bind(["length", "encrypt", "chars", "ident", "seed"])?;
    let scheme = encrypt.optional_text()?.filter(|name| !name.is_empty());
    let scheme = scheme.map(|name| Scheme::named(&name)).transpose()?;
    let failed = |error: std::io::Error| Fault::new(format!("{}: {error}", file.display()));
    let folder = if file == Path::new("/dev/null") { None } else { file.parent() };
    // Hosts that run at once, and other runs, must all get the one password.
    let _lock = folder.map(lock).transpose().map_err(failed)?;
    let before = match fs::read_to_string(file) {
        Ok(text) if folder.is_some() => Some(Stored::parse(text.trim_end())),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
        _ => None,
    };
    let mut stored = match before.clone() {
        Some(stored) => stored,
        None => {
            let alphabet =
                alphabet(characters.or(Data::from_iter(["ascii_letters", "digits", ".,:-_"])))?;
            let seed = seed.get().map(|seed| seed.show().map(Data::from)).transpose()?;
            let mut random = Random::new(context, seed.as_ref())?;
            let length = check_size(whole_number(length)?.unwrap_or(20).max(0).unsigned_abs())?;
            let password =
                (0..length).map(|_| random.choose(&alphabet).copied()).collect::<Outcome<_>>()?;
            Stored { password, salt: None, ident: None }
        }
    };
    let wanted = ident.optional_text()?.map(|ident| ident.to_string());
    if let Some((kept, wanted)) =
        stored.ident.as_ref().zip(wanted.as_ref()).filter(|(kept, wanted)| kept != wanted)
    {
        fail!("The ident parameter provided ({wanted}) does not match the stored one ({kept}).");
    }
    if let Some(scheme) = scheme {
        stored.salt = Some(stored.salt.map_or_else(|| scheme.random_salt(context, None), Ok)?);
        stored.ident =
            stored.ident.or(wanted).or_else(|| (scheme == Scheme::Bcrypt).then(|| "2b".into()));
    }
    if let Some(folder) = folder
        && before.as_ref() != Some(&stored)
    {
        stored.save(file, folder).map_err(failed)?;
    }
    match scheme.zip(stored.salt) {
        Some((scheme, salt)) => scheme.hash(
            &stored.password,
            &scheme.salt_from(context, &salt)?,
            None,
            stored.ident.as_deref(),
        ),
        None => Ok(stored.password),
    }
}

fn lock(folder: &Path) -> std::io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let handle = File::open(folder)?;
    handle.lock()?;
    Ok(handle)
}

/// Each entry names one of the sets of Python's `string` module, or lists characters.
fn alphabet(entries: Data) -> Outcome<Vec<char>> {
    let entries = match entries.as_str() {
        Some(text) => text
            .contains(",,")
            .then_some(",")
            .into_iter()
            .chain(text.split(','))
            .map(Data::from)
            .collect(),
        None => entries.to_vec()?,
    };
    let [lower, upper, digits] = ['a'..='z', 'A'..='Z', '0'..='9'].map(String::from_iter);
    let punctuation: String = ('!'..='~').filter(char::is_ascii_punctuation).collect();
    let mut alphabet = String::new();
    for entry in entries {
        let entry = entry.show()?;
        alphabet += &match entry.as_str() {
            "ascii_letters" => format!("{lower}{upper}"),
            "ascii_lowercase" => lower.clone(),
            "ascii_uppercase" => upper.clone(),
            "digits" => digits.clone(),
            "hexdigits" => format!("{digits}abcdefABCDEF"),
            "octdigits" => digits[..8].to_owned(),
            "punctuation" => punctuation.clone(),
            "whitespace" => WHITESPACE.to_owned(),
            "printable" => format!("{digits}{lower}{upper}{punctuation}{WHITESPACE}"),
            listed => listed.to_owned(),
        };
    }
    Ok(alphabet.chars().filter(|character| !"\"'".contains(*character)).collect())
}
