//! Other people's playbooks under `--bundle`.

use std::fs;

use super::{Server, local_site, pack, sha256};
use crate::site::Site;

const PLAY: &str = r#"
- hosts: all
  roles: [tools]
  tasks:
    - get_url: {url: "{{ www }}/tool?token=secret", dest: ./tool, checksum: "sha256:{{ www }}/SUMS"}
    - unarchive: {src: "{{ www }}/pack.tar", dest: ., remote_src: true, creates: unpacked}
    - get_url: {url: "{{ www }}/never", dest: ./never}
      when: false
"#;

fn site() -> (Site, Server) {
    let site = local_site("");
    site.write("play.yml", PLAY);
    site.write(
        "roles/tools/defaults/main.yml",
        "\ntools_bundle_artifacts: {big: {url: '{{ www }}/big'}}",
    );
    let task = "- get_url: {url: '{{ item.url }}', dest: ./big}\n  loop: ['{{ tools_bundle_artifacts.big }}']";
    site.write("roles/tools/tasks/main.yml", task);
    site.write("www/tool", "tool\n");
    site.write("www/big", "big\n".repeat(200_000));
    site.write("www/SUMS", format!("{}  tool\n", sha256("tool\n")));
    site.write("www/pack.tar", pack(&vec![("unpacked".into(), b"inside".into())]));
    let server = Server::of(&site);
    (site, server)
}

#[test]
fn downloads_come_from_the_bundle_and_never_from_the_network() {
    let (site, server) = site();
    site.run("bundle create -o b.tar --playbook play.yml").succeeded();
    assert!(!String::from_utf8_lossy(&fs::read(site.path("b.tar")).unwrap()).contains("secret"));
    server.take_requests();
    assert!(site.run("run play.yml --bundle b.tar --check").succeeded().contains("changed=2"));
    assert!(!site.path("tool").exists());
    assert!(site.run("run play.yml --bundle b.tar").succeeded().contains("changed=3"));
    assert_eq!([site.read("tool"), site.read("unpacked")], ["tool\n", "inside"]);
    assert_eq!(site.read("big"), site.read("www/big"));
    assert!(site.run("run play.yml --bundle b.tar").succeeded().contains("changed=0"));

    let other = "exec all --bundle b.tar -m get_url -a 'url={{www}}/tool dest=./other'";
    site.run(other).refused(&["/tool is not in the bundle", "bundle_site_urls"]);
    assert_eq!(server.take_requests(), [""; 0]);
    site.run(&format!("{other} -e '{{bundle_site_urls: [\"{}/\"]}}'", server.url)).succeeded();
    assert_eq!(server.take_requests(), ["tool"]);
}

#[test]
fn all_that_is_missing_is_named_before_the_first_task() {
    let (site, _server) = site();
    site.run("bundle create -o b.tar").succeeded();
    let ran = site.run("run play.yml --bundle b.tar");
    assert!(
        !ran.stdout.contains("TASK") && !ran.stderr.contains("never") && !site.path("big").exists()
    );
    ran.refused(&["/tool?(", "/SUMS is not in", "/pack.tar is not in"]);
}

#[test]
fn a_bad_declaration_or_download_leaves_no_bundle() {
    let (site, _server) = site();
    let zeros = "0".repeat(64);
    for (declared, phrases) in [
        (
            "[{url: '{{ www }}/a'}, {url: '{{ www }}/b'}]",
            &["/a: HTTP Error 404", "/b: HTTP Error 404"][..],
        ),
        (&format!("[{{url: '{{{{ www }}}}/tool', checksum: '{zeros}'}}]"), &["wrong checksum"]),
        (
            &format!("[{{url: '{{{{ www }}}}/tool', checksum: 'sha512:{zeros}{zeros}'}}]"),
            &["wrong checksum"],
        ),
        (
            "{t: {url: x, checksum: short}}",
            &["main.yml:2", "tools_bundle_artifacts.t", "ALGORITHM:DIGEST"],
        ),
        ("{t: {url: x, chekcsum: y}}", &["main.yml:2", "chekcsum"]),
        ("[{image: Upper}]", &["main.yml:2", "no image's name"]),
        ("[just text]", &["main.yml:2", "an artifact has"]),
        ("[{url: '{{ ansible_distribution }}'}]", &["main.yml:2", "before any node"]),
        ("[{name: a, chart: b, repo: '{{ www }}'}]", &["exact `version`"]),
        (
            "[{debs: [a], apt: [{url: '{{ www }}', suite: ./}]}]",
            &["`keyring`, or else `trusted: true`"],
        ),
    ] {
        site.write(
            "roles/tools/defaults/main.yml",
            format!("\ntools_bundle_artifacts: {declared}"),
        );
        site.run("bundle create -o b.tar").refused(phrases);
        assert!(!site.path("b.tar").exists());
    }
}
