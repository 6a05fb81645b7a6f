//! `--list-tasks` and includes.

use crate::site::Site;

const PLAY: &str = "
- hosts: localhost
  tasks:
    - {name: File, include_tasks: file.yml, loop: '{{ unknown }}', tags: [a, b]}
    - {name: Role, include_role: {name: web, apply: {tags: [c]}}}
    - {name: Templated, include_tasks: '{{ \"file\" }}.yml'}
    - {name: Closed, include_tasks: file.yml, vars: {muster_list_includes: false}}
";

fn site(variables: &str) -> Site {
    Site::with(&[
        ("play.yml", &format!("{PLAY}  vars: {{{variables}}}\n")),
        ("file.yml", "- {name: First, debug: , tags: [a]}\n- {name: Second, debug: , tags: [b]}"),
        ("roles/web/tasks/main.yml", "- {name: Again, include_tasks: main.yml}"),
    ])
}

fn tasks(site: &Site, arguments: &str) -> String {
    let listed = site.run(&format!("run play.yml --list-tasks {arguments}")).succeeded();
    let lines = listed.lines().filter_map(|line| line.strip_prefix("      "));
    lines.map(|line| line.replace("\tTAGS:", "")).collect::<Vec<_>>().join("|")
}

#[test]
fn includes_stay_closed_as_in_ansible() {
    assert_eq!(tasks(&site(""), ""), "File [a, b]|Role []|Templated []|Closed []");
}

#[test]
fn a_play_can_ask_for_the_includes_that_it_names_outright() {
    let site = site("muster_list_includes: true");
    let expected = "File [a, b]|  First [a]|  Second [b]|Role []|  web : Again [c]|    web : Again [c]|\
                    Templated []|Closed []";
    assert_eq!(tasks(&site, ""), expected);
    assert_eq!(tasks(&site, "--tags b"), "File [a, b]|  Second [b]");
    assert!(site.run("run play.yml --list-tags").succeeded().contains("TASK TAGS: [a, b, c]"));
}

#[test]
fn what_cannot_be_listed_is_named() {
    let list = "run play.yml --list-tasks";
    site("muster_list_includes: [x]").run(list).refused(&["true or false", "play.yml:4"]);
    let site = site("muster_list_includes: true");
    std::fs::remove_file(site.path("file.yml")).unwrap();
    site.run(list).refused(&["file.yml", "play.yml:4"]);

    site.write("file.yml", "- include_tasks: 0.yml");
    for depth in 0..30 {
        let twice = format!("- include_tasks: {}.yml\n", (depth + 1) % 30).repeat(2);
        site.write(&format!("{depth}.yml"), twice);
    }
    site.run(list).refused(&["more than 2000 includes"]);
}
