//! A file's access and modification times.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use jiff::fmt::strtime;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::Deserialize;

use crate::files::stat::seconds;
use crate::sys::os_error;
use crate::value::zone;
use crate::{Differences, Failure, Result};

#[derive(Deserialize)]
pub struct Times {
    /// `now`, `preserve`, or a local time. By default `now` for `touch`, and otherwise `preserve`.
    modification_time: Option<String>,
    /// How `modification_time` is written; by default `%Y%m%d%H%M.%S`.
    modification_time_format: Option<String>,
    /// As `modification_time`, for the time of the last access.
    access_time: Option<String>,
    /// How `access_time` is written; by default `%Y%m%d%H%M.%S`.
    access_time_format: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Time {
    Preserve,
    Now,
    At(i64),
}

#[derive(Clone, Copy)]
pub struct Wanted {
    modification: Time,
    access: Time,
}

impl Times {
    pub fn wanted(&self, default: Time) -> Result<Wanted> {
        let read = |text: &Option<String>, format: &Option<String>| match text.as_deref() {
            None => Ok(default),
            Some("preserve") => Ok(Time::Preserve),
            Some("now") => Ok(Time::Now),
            Some(text) => {
                let format = format.as_deref().unwrap_or("%Y%m%d%H%M.%S");
                let what = || {
                    format!("Error while obtaining timestamp for time {text} using format {format}")
                };
                local_time(text, format)
                    .map(Time::At)
                    .map_err(|error| Failure::because(what(), error))
            }
        };
        Ok(Wanted {
            modification: read(&self.modification_time, &self.modification_time_format)?,
            access: read(&self.access_time, &self.access_time_format)?,
        })
    }
}

/// Seconds since 1970 of a time on the node's clock. Parts that the format lacks are the lowest.
pub fn local_time(text: &str, format: &str) -> std::result::Result<i64, jiff::Error> {
    let parts = strtime::parse(format, text)?;
    let lowest = || {
        let (year, month) = (parts.year().unwrap_or(1900), parts.month().unwrap_or(1));
        jiff::civil::Date::new(year, month, parts.day().unwrap_or(1))
    };
    let time = parts.to_date().or_else(|_| lowest())?.to_datetime(parts.to_time()?);
    Ok(zone::local().to_timestamp(time)?.as_second())
}

impl Wanted {
    /// Notes the times that differ, and sets them if it may.
    pub fn settle(self, path: &Path, may_change: bool, found: &mut Differences) -> Result<()> {
        if (self.modification, self.access) == (Time::Preserve, Time::Preserve) {
            return Ok(());
        }
        let failed = |error| {
            let what = "Error while updating modification or access time";
            Failure::because(what, os_error(&error, path)).with("path", path)
        };
        let file = path.metadata().map_err(failed)?;
        let mut setting = |name, wanted, current: f64| {
            let (after, setting) = match wanted {
                Time::At(time) if time as f64 != current => (time as f64, TimeSpec::new(time, 0)),
                Time::Now => (Timestamp::now().as_microsecond() as f64 / 1e6, TimeSpec::UTIME_NOW),
                _ => return TimeSpec::UTIME_OMIT,
            };
            found.note(name, current, after);
            setting
        };
        let modification =
            setting("mtime", self.modification, seconds(file.mtime(), file.mtime_nsec()));
        let access = setting("atime", self.access, seconds(file.atime(), file.atime_nsec()));
        if may_change {
            utimensat(AT_FDCWD, path, &access, &modification, UtimensatFlags::FollowSymlink)
                .map_err(|error| failed(error.into()))?;
        }
        Ok(())
    }
}
