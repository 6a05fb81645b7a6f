//! The file itself: what is refused, and what a base saves.

use std::fs;

use super::{Entries, SAMPLES, local_site, manifest_of, pack, sha256, shell, unpack};
use crate::site::{Ran, Site};

fn sample() -> Vec<u8> {
    fs::read(format!("{SAMPLES}/format-1.tar")).unwrap()
}

fn verify(bundle: &[u8]) -> Ran {
    let site = Site::with(&[]);
    site.write("b.tar", bundle);
    site.run(&format!("bundle verify b.tar --signer '{SAMPLES}/signer.pub'"))
}

/// As someone would who knows the format, and so mends the checksum.
fn edit_manifest(entries: &mut Entries, from: &str, to: &str) {
    let text = String::from_utf8(entries[0].1.clone()).unwrap();
    assert!(text.contains(from), "{text}");
    entries[0].1 = text.replacen(from, to, 1).into();
    entries[1].1 = sha256(&entries[0].1).into();
}

#[test]
fn a_bundle_of_format_1_is_still_read() {
    assert!(verify(&sample()).succeeded().contains("Signed by      SHA256:"));
    let listed = Site::with(&[]).run(&format!("bundle list '{SAMPLES}/format-1.tar'")).succeeded();
    for entry in ["file http://127.0.0.1", "image registry.test/app:1 (amd64)"] {
        assert!(listed.contains(entry), "{listed}");
    }
}

#[test]
fn a_listing_has_none_of_a_bundles_control_characters() {
    let (site, mut entries) = (Site::with(&[]), unpack(&sample()));
    edit_manifest(&mut entries, "/tool", "/\u{9b}2J");
    entries.retain(|(name, _)| !name.ends_with(".sig"));
    site.write("b.tar", pack(&entries));
    assert!(site.run("bundle list b.tar").succeeded().contains("/?2J"));
    assert!(site.run("bundle list --json b.tar").succeeded().contains("/\\u009b2J"));
}

#[test]
fn damage_is_refused_by_name() {
    let tool = |entries: &Entries| entries.iter().position(|entry| entry.1 == b"tool\n").unwrap();
    type Edit<'a> = &'a dyn Fn(&mut Entries);
    let edits: [(Edit, &str); 14] = [
        (
            &|it| {
                let at = tool(it);
                it[at].1[0] ^= 1
            },
            "/tool was altered",
        ),
        (
            &|it| {
                let at = tool(it);
                it.remove(at);
            },
            "it lacks file http",
        ),
        (&|it| it[0].1[40] ^= 1, "muster-bundle.json was altered"),
        (&|it| it[4].1.push(b' '), "index.json was altered"),
        (&|it| edit_manifest(it, "/tool", "/evil"), "signature does not fit"),
        (&|it| drop(it.remove(2)), "it is not signed"),
        (&|it| edit_manifest(it, "\"format\": 1", "\"format\": 2"), "it has format 2"),
        (&|it| edit_manifest(it, &sha256("tool\n"), &sha256("")), "/tool points outside it"),
        (
            &|it| {
                edit_manifest(
                    it,
                    "\"bases\": []",
                    &format!(r#""bases": [{{"name": "../b", "id": "{}"}}]"#, sha256("")),
                )
            },
            "\"../b\", points outside",
        ),
        (&|it| it.push(("../up".into(), vec![])), "\"../up\" points outside it"),
        (&|it| it.push(("/etc/x".into(), vec![])), "\"/etc/x\" points outside it"),
        (
            &|it| {
                let at = tool(it);
                it[at].1 = b"->/etc/passwd".into()
            },
            "points outside it",
        ),
        (&|it| it.push(("extra".into(), vec![])), "does not list its entry \"extra\""),
        (&|it| it.push(it[4].clone()), "two entries \"index.json\""),
    ];
    verify(&pack(&unpack(&sample()))).succeeded();
    for (edit, phrase) in edits {
        let mut entries = unpack(&sample());
        edit(&mut entries);
        verify(&pack(&entries)).refused(&["the bundle b.tar is refused", phrase]);
    }
    verify(b"\x1f\x8b and so on").refused(&["not a tar archive"]);
}

#[test]
fn no_cut_and_no_changed_byte_of_content_goes_unnoticed() {
    let (whole, mut random) = (sample(), fastrand::Rng::with_seed(6));
    for length in (0..20).map(|_| random.usize(512..whole.len())).chain([0, 512, whole.len() - 1]) {
        verify(&whole[..length]).refused(&["truncated"]);
    }
    for _ in 0..40 {
        let (mut changed, at) = (whole.clone(), random.usize(..whole.len()));
        changed[at] ^= 1 << random.u8(..8);
        let ran = verify(&changed);
        // Only the padding between entries means nothing.
        if ran.status == 0 {
            assert_eq!(unpack(&changed), unpack(&whole), "byte {at}");
        } else {
            ran.refused(&["is refused"]);
        }
    }
}

#[test]
fn a_differential_bundle_leaves_out_what_its_bases_have() {
    let site = local_site("");
    let url = |name: &str| format!("file://{}", site.path(name).display());
    let create = |names: &[&str], arguments: &str| {
        let entries =
            Vec::from_iter(names.iter().map(|name| serde_json::json!({"url": url(name)})));
        site.write(
            "inventory/group_vars/all/site.yml",
            serde_json::json!({"bundle_artifacts": entries}).to_string(),
        );
        site.run(&format!("bundle create {arguments}"))
    };
    ["a", "b", "c"].iter().for_each(|name| site.write(name, name.repeat(100_000)));
    create(&["a"], "-o 1.tar").succeeded();
    create(&["a", "b"], "-o 2.tar --base 1.tar").succeeded();
    create(&["a", "b", "c"], "-o 3.tar --base 2.tar").succeeded();
    create(&["a"], "-o 1.tar --base 2.tar").refused(&["the name of a base"]);
    let manifest = manifest_of(&site, "3.tar");
    assert_eq!(
        manifest["blobs"],
        serde_json::json!({format!("sha256:{}", sha256("c".repeat(100_000))): 100_000})
    );
    assert!(fs::metadata(site.path("3.tar")).unwrap().len() < 110_000);

    site.write(
        "play.yml",
        "- hosts: all\n  tasks: [{cached_download: {files: '{{ bundle_artifacts }}'}}]",
    );
    ["a", "b", "c"].iter().for_each(|name| fs::remove_file(site.path(name)).unwrap());
    fs::remove_dir_all(site.path("home/.cache")).unwrap();
    site.run("run play.yml --bundle 3.tar").succeeded();
    fs::rename(site.path("1.tar"), site.path("moved.tar")).unwrap();
    site.run("run play.yml --bundle 3.tar").refused(&["/a is in the base 1.tar"]);
    site.run("run play.yml --bundle 3.tar --bundle moved.tar").succeeded();
    site.run("run play.yml --bundle moved.tar --bundle 3.tar")
        .refused(&["the newest bundle first"]);

    let mut base = fs::read(site.path("2.tar")).unwrap();
    base[50_000] ^= 1;
    site.write("2.tar", base);
    site.run("bundle verify 3.tar").refused(&["2.tar is refused", "/b was altered"]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_and_tar_agree_with_us() {
    let site = local_site("bundle_artifacts: [{url: 'file://{{ inventory_file }}'}]");
    for kind in ["ed25519", "ecdsa", "rsa"] {
        shell(&site, &format!("ssh-keygen -q -N '' -t {kind} -f {kind}"));
        site.run(&format!("bundle create -o b.tar --sign {kind}")).succeeded();
        site.run(&format!("bundle verify b.tar --signer {kind}.pub")).succeeded();
        let script = format!(
            "rm -rf x; mkdir x; cd x; tar -xf ../b.tar; sha256sum -c *.sha256
             echo me $(cat ../{kind}.pub) >../allowed
             ssh-keygen -Y verify -f ../allowed -I me -n muster-bundle -s *.sig <muster-bundle.json
             rm *.sig; ssh-keygen -Y sign -f ../ed25519 -n muster-bundle muster-bundle.json
             tar --format=pax -cf ../again.tar ."
        );
        shell(&site, &script);
        site.run("bundle verify again.tar --signer ed25519.pub").succeeded();
    }
    site.run("bundle verify b.tar --signer ed25519.pub")
        .refused(&["signed by an unknown key, SHA256:"]);
    site.run("bundle verify b.tar --signer ed25519").refused(&["ed25519:1", "no public key"]);
    assert!(site.run("bundle verify b.tar").stderr.contains("anyone can sign"));
}
