//! `muster report` and `--junit`.

use crate::site::Site;
use crate::snapshots;

/// As version 1 was first written. Never regenerate it: stored runs must stay readable.
const VERSION_1: &str = include_str!("../formats/events-1.jsonl");

fn report(events: impl AsRef<[u8]>, format: &str) -> crate::site::Ran {
    let site = Site::with(&[]);
    site.write("events", events);
    site.run(&format!("report --events events --format {format} -o -"))
}

#[test]
fn the_page_of_the_latest_run_keeps_text_as_text_and_needs_no_network() {
    let site = snapshots::site("events");
    assert_eq!(site.run("run play.yml -i hosts").status, 2);
    site.run("report -o page.html").succeeded();
    let page = site.read("page.html");
    for part in [
        "<title>Failed: play.yml</title>",
        "<h3>&lt;Nodes&gt; &amp; more</h3>",
        "<ins>+&lt;b&gt;new&lt;/b&gt;</ins>",
        "&lt;/script&gt;\\u001b\\u009b",
        "&#39;kpet&#39; is undefined",
        "1 rescued",
    ] {
        assert!(page.contains(part), "no {part} in: {page}");
    }
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!["hunter2", "http:", "https:", " src="].iter().any(|it| page.contains(it)), "{page}");
}

#[test]
fn a_result_that_the_console_hides_reaches_only_the_program_that_asks() {
    let play = "- {hosts: localhost, gather_facts: false, tasks: [command: echo hunter2]}";
    let site = Site::with(&[("play.yml", play)]);
    let events = site.run("run play.yml --output json --junit junit.xml -v").succeeded();
    assert!(events.contains(r#""stdout":"hunter2""#), "{events}");
    site.write("events", events);
    let stored = glob::glob(&format!("{}/**/events.jsonl", site.path("home").display())).unwrap();
    let stored: Vec<_> =
        stored.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect();
    assert_eq!(stored.len(), 1);
    for text in
        [&stored[0], &site.read("junit.xml"), &site.run("report --events events -o -").stdout]
    {
        assert!(text.contains("command") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn version_1_reads_the_same_however_it_was_saved() {
    let clean = report(VERSION_1, "junit").succeeded();
    assert!(clean.contains(r#"tests="11" failures="1" errors="0" skipped="3""#), "{clean}");
    let later = VERSION_1.replacen('\n', "\n{\"time\":1,\"event\":\"from_the_future\"}\n\n", 1);
    for saved in [format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n").trim_end()), later] {
        assert_eq!(report(saved, "junit").succeeded(), clean);
    }
}

#[test]
fn a_killed_run_is_no_success() {
    let cut = &VERSION_1[..VERSION_1.find("Hidden").unwrap()];
    assert!(report(cut, "html").succeeded().contains("<title>Unfinished: play.yml"));
    let junit = report(cut, "junit").succeeded();
    assert!(junit.contains(r#"errors="1""#) && junit.contains("to start was: Loop"), "{junit}");
}

#[test]
fn what_is_no_stream_of_events_is_refused_by_line() {
    let newer = VERSION_1.replacen("\"version\":1", "\"version\":2", 1);
    report(newer, "html").refused(&["events:1: these are events of version 2"]);
    report(VERSION_1.replacen('\n', "\nPLAY\n", 1), "html")
        .refused(&["events:2: this is no event"]);
    report(VERSION_1.repeat(2), "html").refused(&["a second run starts here"]);
    report(VERSION_1.split_once('\n').unwrap().1, "html").refused(&["events:1: no run starts"]);
    report("", "html").refused(&["holds no events"]);
}

#[test]
fn junit_has_the_error_of_a_run_that_never_began() {
    let site = Site::with(&[("play.yml", "- {hosts: localhost, tasks: [command: touch ran]}")]);
    site.run("run play.yml --junit no/such/folder").refused(&["cannot write to no/such/folder"]);
    assert!(!site.path("ran").exists());
    site.run("run other.yml --junit junit.xml").refused(&["could not be found"]);
    assert!(
        site.read("junit.xml").contains(r#"<error message="the playbook: other.yml could not"#)
    );
}
