//! The time, and how busy the node is.

use jiff::{Timestamp, ZonedDateTime};

use super::probe::Probe;
use crate::value::{Map, zone};

pub fn date_time(probe: &Probe) -> Map {
    let zone = zone::named(probe.node.variable("TZ").as_deref());
    Map::new().with("date_time", describe(&Timestamp::now().to_zoned_datetime(zone)))
}

fn describe(now: &ZonedDateTime) -> Map {
    const LOCAL: [(&str, &str); 17] = [
        ("year", "%Y"),
        ("month", "%m"),
        ("weekday", "%A"),
        ("weekday_number", "%w"),
        ("weeknumber", "%W"),
        ("day", "%d"),
        ("hour", "%H"),
        ("minute", "%M"),
        ("second", "%S"),
        ("epoch", "%s"),
        ("epoch_int", "%s"),
        ("date", "%Y-%m-%d"),
        ("time", "%H:%M:%S"),
        ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
        ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
        ("tz", "%Z"),
        ("tz_offset", "%z"),
    ];
    let seasons = [1, 7].map(|month| now.with().month(month).day(1).build().ok());
    let summer = seasons.into_iter().flatten().max_by_key(ZonedDateTime::offset);
    let utc = now.timestamp();
    let local = LOCAL.into_iter().map(|(name, format)| (name, now.strftime(format).to_string()));
    local
        .collect::<Map>()
        .with("iso8601", utc.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
        .with("iso8601_micro", utc.strftime("%Y-%m-%dT%H:%M:%S.%6fZ").to_string())
        .with("tz_dst", summer.as_ref().unwrap_or(now).strftime("%Z").to_string())
}

pub fn load_average(_probe: &Probe) -> Map {
    let mut loads = [0.0; 3];
    // SAFETY: `loads` has room for the three values asked for.
    if unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) } != 3 {
        return Map::new();
    }
    Map::new().with("loadavg", ["1m", "5m", "15m"].into_iter().zip(loads).collect::<Map>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_and_universal_times_differ_by_the_zone() {
        let zone = zone::named(Some("CET-1CEST,M3.5.0,M10.5.0/3"));
        let now: Timestamp = "2024-12-31T23:30:05.25Z".parse().unwrap();
        let facts = describe(&now.to_zoned_datetime(zone));
        for (name, expected) in [
            ("date", "2025-01-01"),
            ("weeknumber", "00"),
            ("weekday", "Wednesday"),
            ("epoch", "1735687805"),
            ("iso8601_basic", "20250101T003005250000"),
            ("iso8601_micro", "2024-12-31T23:30:05.250000Z"),
            ("tz", "CET"),
            ("tz_dst", "CEST"),
            ("tz_offset", "+0100"),
        ] {
            assert_eq!(facts.get(name).unwrap().as_str(), Some(expected), "{name}");
        }
    }
}
