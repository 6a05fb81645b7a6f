use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{given, joined};
use crate::package::download;
use crate::sys::read_if_present;
use crate::system::Presence;
use crate::value::Value;
use crate::{
    Attributes, Edit, Failure, Mode, Module, Node, Plan, Replacement, Report, Result, Traits,
    mutually_exclusive,
};

const SOURCES: &str = "/etc/apt/sources.list.d";
const KEYRINGS: &str = "/etc/apt/keyrings";

/// Add or remove an apt repository, as a `.sources` file. The package lists are not updated.
///
/// ```yaml
/// - deb822_repository:
///     name: site
///     uris: https://packages.example.com
///     suites: stable
///     components: main
///     signed_by: https://packages.example.com/key.asc
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deb822Repository {
    #[serde(rename = "*fields")]
    fields: Fields,
    /// Whether the file, and a key that was downloaded for it, should exist.
    #[serde(default)]
    state: Presence,
    /// The file's permissions; 0644 by default.
    mode: Option<Mode>,
    /// Whether Ansible may install its Python library. None is needed here, so none is installed.
    #[serde(rename = "install_python_debian")]
    _install_python_debian: Option<bool>,
}

/// Each is the field of that name in sources.list(5).
#[derive(Deserialize, Serialize)]
struct Fields {
    /// The repository's name, which its file is named after.
    name: String,
    /// `deb`, which is the default, `deb-src` or both.
    #[serde(default = "binary_packages")]
    types: Vec<Kind>,
    /// Its addresses.
    uris: Option<Vec<String>>,
    /// Its suites, or a path that ends in `/`.
    suites: Option<Vec<String>>,
    /// Its components.
    components: Option<Vec<String>>,
    /// Its key: a path, a fingerprint, the armoured key, or a URL to keep a copy of.
    signed_by: Option<String>,
    /// Whether apt uses it.
    enabled: Option<bool>,
    /// The architectures to fetch lists for.
    architectures: Option<Vec<String>>,
    /// The languages to fetch descriptions in.
    languages: Option<Vec<String>>,
    /// The kinds of index to fetch.
    targets: Option<Vec<String>>,
    /// The only packages to use from it; for apt 3.1 and later.
    include: Option<Vec<String>>,
    /// Packages not to use from it; for apt 3.1 and later.
    exclude: Option<Vec<String>>,
    /// Whether to update lists by differences.
    pdiffs: Option<bool>,
    /// Whether to fetch lists by their hash.
    by_hash: Option<bool>,
    /// Trust it whatever its signature.
    trusted: Option<bool>,
    /// Allow it to be unsigned.
    allow_insecure: Option<bool>,
    /// Allow a weak signature.
    allow_weak: Option<bool>,
    /// Allow it to stop being signed.
    allow_downgrade_to_insecure: Option<bool>,
    /// Whether to refuse a release file that is dated in the future.
    check_date: Option<bool>,
    /// How many seconds ahead it may be dated.
    date_max_future: Option<i64>,
    /// Whether to refuse a release file that has expired.
    check_valid_until: Option<bool>,
    /// Another path for the `InRelease` file.
    inrelease_path: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Deb,
    DebSrc,
}

fn binary_packages() -> Vec<Kind> {
    vec![Kind::Deb]
}

pub enum Step {
    Store(Edit),
    SetMode(PathBuf),
    StoreKey(PathBuf, Vec<u8>),
    RemoveKey(PathBuf),
}

impl Module for Deb822Repository {
    const TRAITS: Traits = Traits { downloads: &["signed_by"], ..Traits::NONE };

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let Fields { name, include, exclude, .. } = &self.fields;
        mutually_exclusive(&[("exclude", exclude.is_some()), ("include", include.is_some())])?;
        let sources = |slug: &str| Path::new(SOURCES).join(format!("{slug}.sources"));
        let slug = file_stem(name, node.follows(21), |slug| sources(slug).exists());
        let file = Edit::open(sources(&slug))?;
        let key_file = |kind: &str| Path::new(KEYRINGS).join(format!("{slug}.{kind}"));
        let mut report = Report::new().with("dest", &file.path).with("repo", Value::Null);
        if !self.state.is_present() {
            let keys = ["asc", "gpg"]
                .map(key_file)
                .into_iter()
                .filter(|key| key.exists())
                .map(Step::RemoveKey);
            let steps = file
                .removed()
                .planned(&mut report)
                .map(Step::Store)
                .into_iter()
                .chain(keys)
                .collect();
            return Ok(Plan::new(steps, report.with("key_filename", key_file("gpg"))));
        }
        let mut steps = Vec::new();
        let mut key =
            self.fields.signed_by.as_deref().map(PathBuf::from).filter(|path| path.is_file());
        if let Some(url) = self
            .fields
            .signed_by
            .as_deref()
            .filter(|text| text.contains("://") && !text.contains('\n'))
        {
            let data = download::bytes(node, url, true).map_err(|cause| {
                Failure::because("Could not fetch signed_by key", cause.message)
            })?;
            let is_armoured =
                String::from_utf8_lossy(&data).contains("-----BEGIN PGP PUBLIC KEY BLOCK-----");
            let path = key.insert(key_file(if is_armoured { "asc" } else { "gpg" }));
            if read_if_present(&path)?.as_ref() != Some(&data) {
                steps.push(Step::StoreKey(path.clone(), data));
            }
        }
        let text = paragraph(&self.fields, key.as_deref())?;
        report.set("repo", &text);
        report.set("key_filename", key);
        let path = file.path.clone();
        match file.to(text).planned(&mut report) {
            Some(edit) => steps.push(Step::Store(edit)),
            None if self.attributes().differences(node, &path)?.is_empty() => {}
            None => steps.push(Step::SetMode(path)),
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Store(edit) => edit.apply_with(node, &self.attributes()),
            Step::SetMode(path) => self.attributes().enforce(node, &path).map(drop),
            Step::RemoveKey(path) => {
                fs::remove_file(&path).map_err(|error| Failure::at("remove", &path, error))
            }
            Step::StoreKey(path, data) => {
                fs::create_dir_all(KEYRINGS)
                    .map_err(|error| Failure::at("create", KEYRINGS, error))?;
                Attributes::with_mode(0o755).enforce(node, Path::new(KEYRINGS))?;
                Replacement::new(&path)
                    .attributes(&Attributes::with_mode(0o644))
                    .write(node, data)
                    .map(drop)
            }
        }
    }
}

impl Deb822Repository {
    fn attributes(&self) -> Attributes {
        Attributes { mode: self.mode.clone().or(Some(Mode::Bits(0o644))), ..Attributes::default() }
    }
}

/// ansible-core 2.21 keeps more of a name than earlier releases did. A second file for the same
/// repository can stop apt, so one that exists is used, whichever release wrote it.
fn file_stem(name: &str, prefers_newer: bool, exists: impl Fn(&str) -> bool) -> String {
    let (older, newer) = (slug(name), name.replace(' ', "-"));
    let is_newer = !newer.contains('/') && !exists(&older) && (prefers_newer || exists(&newer));
    if is_newer { newer } else { older }
}

fn slug(name: &str) -> String {
    let mut letters: Vec<char> = name
        .to_lowercase()
        .chars()
        .map(|letter| if letter.is_whitespace() { '_' } else { letter })
        .collect();
    letters.dedup_by(|next, last| (*next, *last) == ('_', '_'));
    let kept = letters
        .into_iter()
        .filter(|letter| letter.is_ascii_alphanumeric() || "_-".contains(*letter));
    kept.collect::<String>().replace('_', "-")
}

fn paragraph(fields: &Fields, key_file: Option<&Path>) -> Result<String> {
    let mut paragraph = String::new();
    for (name, value) in given(fields)? {
        let value = match (value, key_file) {
            (_, Some(file)) if name == "signed_by" => file.display().to_string(),
            (Value::Bool(flag), _) => (if flag { "yes" } else { "no" }).to_owned(),
            (Value::List(items), _) => joined(&items, " "),
            (other, _) => other.to_string(),
        };
        paragraph += &match name.as_str() {
            "name" => "X-Repolib-Name".to_owned(),
            "uris" => "URIs".to_owned(),
            other => other
                .split('_')
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect::<Vec<_>>()
                .join("-"),
        };
        paragraph.push(':');
        if value.contains('\n') {
            let lines = value
                .trim()
                .lines()
                .map(str::trim)
                .map(|line| if line.is_empty() { "." } else { line });
            paragraph.extend(lines.flat_map(|line| ["\n    ", line]));
        } else if !value.is_empty() {
            paragraph.extend([" ", &value]);
        }
        paragraph.push('\n');
    }
    Ok(paragraph)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameters;

    #[test]
    fn a_file_that_exists_keeps_its_name() {
        for (prefers_newer, existing, expected) in [
            (false, "", "my-repo"),
            (true, "", "My_Repo"),
            (false, "My_Repo", "My_Repo"),
            (true, "my-repo", "my-repo"),
        ] {
            assert_eq!(file_stem("My_Repo", prefers_newer, |stem| stem == existing), expected);
        }
        assert_eq!(file_stem("../x", true, |_| false), "x");
    }

    #[test]
    fn fields_are_sorted_and_long_values_folded() {
        let arguments = r#"{"name": "My  Site_v1.0", "uris": "a,b", "by_hash": "no", "signed_by": "KEY\n\n data\n"}"#;
        let fields: Fields =
            parameters("deb822_repository", &serde_json::from_str(arguments).unwrap()).unwrap();
        assert_eq!(slug(&fields.name), "my-site-v10");
        assert_eq!(
            paragraph(&fields, None).unwrap(),
            "By-Hash: no\nX-Repolib-Name: My  Site_v1.0\nSigned-By:\n    KEY\n    .\n    data\nTypes: deb\nURIs: a b\n"
        );
    }
}
