//! The local time zone, found as the C library finds it. jiff's own way lists the whole zone
//! database first, in every process, and then keeps its answer after a task has changed the zone.

use std::path::PathBuf;
use std::{env, fs};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

pub fn now() -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(local())
}

pub fn local() -> TimeZone {
    named(env::var("TZ").ok().as_deref())
}

/// The zone for a value of `TZ`: a file, a name in the database, or a POSIX rule.
pub fn named(variable: Option<&str>) -> TimeZone {
    let name = variable.map_or("/etc/localtime", |name| name.trim_start_matches(':'));
    let database = env::var_os("TZDIR").map_or("/usr/share/zoneinfo".into(), PathBuf::from);
    let file = Some(database.join(name)).filter(|file| file.is_file());
    let from_file = file.and_then(|file| TimeZone::tzif(name, &fs::read(file).ok()?).ok());
    from_file.or_else(|| TimeZone::posix(name).ok()).unwrap_or(TimeZone::UTC)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_zone_gives_its_offset() {
        let folder = tempfile::tempdir().unwrap();
        // The smallest zone file: version 1, no transitions, and one type that is an hour ahead.
        let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
        let data = [b"TZif", &[0; 16][..], &counts, &3600i32.to_be_bytes(), b"\0\0ONE\0"].concat();
        let file = folder.path().join("zone").display().to_string();
        fs::write(&file, data).unwrap();
        let july: Timestamp = "2024-07-01T00:00:00Z".parse().unwrap();
        for (variable, hours) in [
            (file.as_str(), 1),
            (&format!(":{file}"), 1),
            ("CET-1CEST,M3.5.0,M10.5.0/3", 2),
            ("", 0),
            ("No/Where", 0),
            ("/dev/zero", 0),
        ] {
            assert_eq!(named(Some(variable)).to_offset(july).seconds(), hours * 3600, "{variable}");
        }
    }
}
