//! The counts at the end of a playbook.

use indexmap::IndexMap;

use super::gather::{CROWD, some_of};
use super::lines::Options;
use super::style::{Palette, Tone, padded};
use crate::event::{Counts, Stats};
use crate::value::{JsonStyle, Value};

const TONES: [Tone; 7] =
    [Tone::Ok, Tone::Changed, Tone::Failed, Tone::Failed, Tone::Skipped, Tone::Ok, Tone::Warning];
/// Columns after these are left out for people while they hold only zeros.
const ALWAYS_SHOWN: usize = 4;

/// A count without a width is left out.
struct Widths {
    host: usize,
    counts: [Option<usize>; 7],
}

const ANSIBLE_WIDTHS: Widths = Widths { host: 26, counts: [Some(4); 7] };

pub fn render(stats: &Stats, options: &Options, out: &mut String) {
    options.banner(out, "PLAY RECAP");
    let rows = rows(stats, options.for_people && stats.hosts.len() > CROWD);
    let widths = if options.for_people { Widths::fitting(&rows) } else { ANSIBLE_WIDTHS };
    for (hosts, counts) in &rows {
        let row = row(hosts, counts, &widths, options.palette);
        out.push_str(if options.for_people { row.trim_end() } else { &row });
        out.push('\n');
    }
    out.push('\n');
    if options.show_custom_stats && !stats.custom.is_empty() {
        custom(stats, options, out);
    }
}

fn rows(stats: &Stats, gathers: bool) -> Vec<(String, Counts)> {
    if !gathers {
        return stats.hosts.clone().into_iter().collect();
    }
    let mut alike: IndexMap<Counts, Vec<&String>> = IndexMap::new();
    stats.hosts.iter().for_each(|(host, counts)| alike.entry(*counts).or_default().push(host));
    alike.sort_by_key(|counts, _| counts.has_failure());
    let mut rows = Vec::new();
    for (counts, hosts) in alike {
        match counts.has_failure() && hosts.len() <= CROWD {
            true => rows.extend(hosts.into_iter().map(|host| (host.clone(), counts))),
            false => rows.push((some_of(&hosts, 1), counts)),
        }
    }
    rows
}

impl Widths {
    fn fitting(rows: &[(String, Counts)]) -> Self {
        let width = |column: usize| {
            let highest = rows.iter().map(|(_, counts)| counts.named()[column].1).max()?;
            (highest > 0 || column < ALWAYS_SHOWN).then(|| highest.to_string().len())
        };
        let host = rows.iter().map(|(hosts, _)| hosts.chars().count()).max().unwrap_or(0);
        Self { host, counts: std::array::from_fn(width) }
    }
}

fn row(hosts: &str, counts: &Counts, widths: &Widths, palette: Palette) -> String {
    let tone = match counts {
        _ if counts.has_failure() => Tone::Failed,
        Counts { changed: 1.., .. } => Tone::Changed,
        _ => Tone::Ok,
    };
    let mut row = palette.paint(tone, &padded(hosts, widths.host)) + " :";
    for (((name, count), tone), width) in counts.named().into_iter().zip(TONES).zip(widths.counts) {
        let Some(width) = width else { continue };
        row.push(' ');
        let tone = if count > 0 { tone } else { Tone::Plain };
        row += &palette.paint(tone, &format!("{name}={count:<width$}"));
    }
    row
}

fn custom(stats: &Stats, options: &Options, out: &mut String) {
    options.banner(out, "CUSTOM STATS: ");
    let (for_hosts, for_run): (Vec<_>, Vec<_>) =
        stats.custom.iter().partition(|(host, _)| host.is_some());
    for (host, figures) in for_hosts.into_iter().chain(for_run) {
        let style = JsonStyle { indent: Some(" ".into()), ..JsonStyle::pretty() };
        let figures = Value::from(figures.clone()).to_json(&style).replace('\n', "");
        let host = host.as_deref().unwrap_or("RUN");
        options.line(out, Tone::Plain, &format!("\t{host}: {figures}"));
    }
    out.push('\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_line_up_under_a_name_of_any_length() {
        let rows = ["é".to_owned(), "x".repeat(70_000)].map(|host| (host, Counts::default()));
        let short = row("é", &Counts::default(), &Widths::fitting(&rows), Palette::default());
        assert_eq!(short.chars().position(|it| it == ':'), Some(70_001));
    }
}
