//! Whether one file is what the task looks for.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Deserialize;

use crate::files::stat::seconds;
use crate::sys::{Encoding, wildcard};
use crate::value::Value;
use crate::value::pattern::Pattern;
use crate::{Failure, Mode, PERMISSION_BITS, Result, yes};

#[derive(Deserialize)]
pub struct Criteria {
    /// Wildcards, of which a name must match one.
    #[serde(default, alias = "pattern")]
    patterns: Vec<String>,
    /// Wildcards, of which a name must match none.
    #[serde(default, alias = "exclude")]
    excludes: Vec<String>,
    /// `patterns` and `excludes` are regular expressions, matched from the start of the name.
    #[serde(default)]
    use_regex: bool,
    /// The kind of file to find.
    #[serde(default)]
    file_type: FileType,
    /// A regular expression that the start of some line of a regular file must match.
    contains: Option<String>,
    /// Search the whole file for `contains`, not the start of each line.
    #[serde(default)]
    read_whole_file: bool,
    /// The encoding of the files that `contains` reads; by default `utf-8`.
    encoding: Option<Encoding>,
    /// At least this old, or if negative at most: seconds, or with `m`, `h`, `d` or `w`.
    age: Option<String>,
    /// The time that `age` counts from.
    #[serde(default)]
    age_stamp: Stamp,
    /// At least this large, or if negative at most: bytes, or with `k`, `m`, `g` or `t`.
    size: Option<String>,
    /// Permissions, as quoted octal or as `chmod` clauses.
    mode: Option<Value>,
    /// A file must have exactly `mode`. Otherwise any of its bits will do.
    #[serde(default = "yes")]
    exact_mode: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileType {
    Any,
    Directory,
    #[default]
    File,
    Link,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stamp {
    Atime,
    Ctime,
    #[default]
    Mtime,
}

/// The criteria, parsed.
pub struct Filter<'a> {
    criteria: &'a Criteria,
    /// Of `patterns` and of `excludes`, with `use_regex`. As in Ansible, a wrong one only ends the
    /// search of the folder in which it is first used.
    expressions: [Vec<Result<Pattern>>; 2],
    contains: Option<Result<Pattern>>,
    age: Option<f64>,
    size: Option<f64>,
    mode: Option<u32>,
    now: f64,
}

impl Criteria {
    pub fn filter(&self) -> Result<Filter<'_>> {
        let compile = |source: &String| Ok(Pattern::new(source)?);
        let expressions =
            |sources: &[String]| sources.iter().filter(|_| self.use_regex).map(compile).collect();
        let mode = self.mode.as_ref().filter(|mode| mode.is_truthy()).map(|mode| {
            let text = mode.as_str().ok_or_else(|| Failure::new(format!(
 "argument 'mode' is not a string and conversion is not allowed, value is of type {}", mode.python_type()
 )))?;
            Mode::parse(text)
                .and_then(|mode| mode.resolve(0, false))
                .ok_or(Failure::new(format!("bad symbolic permission for mode: {text}")))
        });
        Ok(Filter {
            criteria: self,
            expressions: [expressions(&self.patterns), expressions(&self.excludes)],
            contains: self.contains.as_ref().map(compile),
            age: quantity(
                "age",
                &self.age,
                &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)],
            )?,
            size: quantity(
                "size",
                &self.size,
                &[('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)],
            )?,
            mode: mode.transpose()?,
            now: jiff::Timestamp::now().as_microsecond() as f64 / 1e6,
        })
    }
}

fn quantity(name: &str, text: &Option<String>, units: &[(char, u64)]) -> Result<Option<f64>> {
    let Some(text) = text else { return Ok(None) };
    let lower = text.to_lowercase();
    let with_unit =
        units.iter().find_map(|(unit, factor)| Some((lower.strip_suffix(*unit)?, *factor)));
    let (digits, factor) = with_unit.unwrap_or((&lower, 1));
    let number: i64 = digits
        .parse()
        .map_err(|_| Failure::new(format!("failed to process {name}")).with(name, text))?;
    Ok(Some(number as f64 * factor as f64))
}

fn is_within(bound: Option<f64>, value: f64) -> bool {
    bound.is_none_or(|bound| if bound < 0.0 { value <= -bound } else { value >= bound })
}

impl Filter<'_> {
    pub fn accepts(&self, path: &Path, file: &Metadata) -> Result<bool> {
        let Criteria { file_type, age_stamp, exact_mode, patterns, excludes, .. } = self.criteria;
        let is_of_type = match file_type {
            FileType::Any => true,
            FileType::Directory => file.is_dir(),
            FileType::File => file.is_file(),
            FileType::Link => file.is_symlink(),
        };
        let time = match age_stamp {
            Stamp::Atime => seconds(file.atime(), file.atime_nsec()),
            Stamp::Ctime => seconds(file.ctime(), file.ctime_nsec()),
            Stamp::Mtime => seconds(file.mtime(), file.mtime_nsec()),
        };
        let bits = file.mode() & PERMISSION_BITS;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(is_of_type
            && (patterns.is_empty() || self.matches_any(patterns, &self.expressions[0], &name)?)
            && !self.matches_any(excludes, &self.expressions[1], &name)?
            && is_within(self.age, self.now - time)
            && (!file.is_file() || is_within(self.size, file.len() as f64))
            && (*file_type != FileType::File || self.has_content(path)?)
            && self
                .mode
                .is_none_or(|mode| if *exact_mode { bits == mode } else { bits & mode != 0 }))
    }

    fn matches_any(
        &self,
        wildcards: &[String],
        expressions: &[Result<Pattern>],
        name: &str,
    ) -> Result<bool> {
        for expression in expressions {
            if expression.as_ref().map_err(Failure::clone)?.match_start(name)?.is_some() {
                return Ok(true);
            }
        }
        Ok(!self.criteria.use_regex
            && wildcards.iter().any(|pattern| wildcard::matches(pattern, name)))
    }

    fn has_content(&self, path: &Path) -> Result<bool> {
        let Some(pattern) = &self.contains else { return Ok(true) };
        let pattern = pattern.as_ref().map_err(Failure::clone)?;
        let Ok(bytes) = std::fs::read(path) else { return Ok(false) };
        let encoding = self.criteria.encoding.unwrap_or_default();
        let is_valid = encoding != Encoding::Utf8 || std::str::from_utf8(&bytes).is_ok();
        let text = encoding.decode(&bytes).filter(|_| is_valid).ok_or_else(|| {
            let unnamed = r#"None (default determined by the Python built-in function "open")"#;
            let encoding = self.criteria.encoding.map_or(unnamed.into(), |it| it.to_string());
            Failure::new(format!(
                "Failed to read the file {} due to an encoding error. current encoding: {encoding}",
                path.display()
            ))
        })?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if self.criteria.read_whole_file {
            return Ok(pattern.is_found(&text)?);
        }
        for line in text.split_inclusive('\n') {
            if pattern.match_start(line)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
