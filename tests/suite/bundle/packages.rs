//! Debs and rpms from signed repositories. `lab/test airgap` and `lab/test rpm-bundle` install some.

use super::{Server, local_site, manifest_of, sha256, shell};
use crate::site::Site;

/// Runs a script in which gpg has the keys `ours` and `other`, and leaves those as `.gpg` and `.asc`.
fn with_keys(site: &Site, script: &str) {
    let keys = r#"export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
        for key in ours other; do
            gpg -q --batch --passphrase '' --quick-gen-key $key ed25519
            gpg --export $key >$key.gpg; gpg --armor --export $key >$key.asc
        done"#;
    shell(site, &format!("{keys}\n{script}"));
}

#[test]
#[ignore = "needs gpg, gpgv and xz"]
fn debs_are_trusted_only_through_the_keyring() {
    let site = local_site(
        "bundle_artifacts:
           - debs: [socat]
             apt: [\"{{ {'url': www, 'suite': 'stable', 'components': ['main']} | combine(source) }}\"]",
    );
    let _server = Server::of(&site);
    let index = [("socat", "libwrap0"), ("libwrap0", ""), ("unwanted", "")].map(|(name, needs)| {
        site.write(&format!("www/pool/{name}.deb"), name);
        let (size, digest) = (name.len(), sha256(name));
        format!(
            "Package: {name}\nArchitecture: amd64\nDepends: {needs}\nFilename: pool/{name}.deb\n\
             Size: {size}\nSHA256: {digest}\n"
        )
    });
    let packages = "www/dists/stable/main/binary-amd64/Packages";
    site.write(packages, index.join("\n"));
    with_keys(
        &site,
        r#"cd www/dists/stable; xz main/*/Packages
           listing=$(sha256sum main/*/* | awk 'BEGIN { print "SHA256:" } { print " " $1, 1, $2 }')
           echo "Valid-Until: Fri, 01 Jan 2100 00:00:00 UTC
$listing" | gpg -u ours --clearsign >InRelease
           echo "Valid-Until: Mon, 01 Jan 2024 00:00:00 UTC
$listing" >Release; gpg -u ours --detach-sign --armor -o Release.gpg Release"#,
    );
    let with =
        |source: &str| site.run(&format!("bundle create -o b.tar -e '{{source: {{{source}}}}}'"));
    let create = |key: &str| with(&format!("keyring: {key}.gpg"));
    create("other").refused(&["no key in other.gpg has signed"]);
    site.write("www/pool/socat.deb", "SOCAT");
    create("ours").refused(&["wrong checksum", "socat.deb"]);
    site.write("www/pool/socat.deb", "socat");
    create("ours").succeeded();
    let mut expected = ["socat", "libwrap0"].map(|name| format!("sha256:{}", sha256(name)));
    expected.sort();
    assert_eq!(manifest_of(&site, "b.tar")["debs"][0]["files"], serde_json::json!(expected));

    with("keyring: ours.asc").succeeded();

    shell(&site, "mv www/dists/stable/InRelease .");
    for source in ["keyring: ours.asc", "trusted: true"] {
        with(source).refused(&["its Release expired on Mon, 01 Jan 2024"]);
        with(&format!("{source}, check_valid_until: false")).succeeded();
    }
    shell(&site, "sed -i /Valid-Until/d www/dists/stable/Release");
    create("ours").refused(&["its Release has changed since it was signed"]);
    shell(&site, "mv InRelease www/dists/stable");

    shell(&site, &format!("echo | xz >{packages}.xz"));
    create("ours").refused(&["Packages.xz is not the one that InRelease lists"]);
}

#[test]
#[ignore = "needs gpg and gpgv"]
fn rpms_are_trusted_only_through_the_keyring() {
    let site = local_site(
        "bundle_artifacts:
           - rpms: ['{{ wanted | default(\"socat\") }}']
             dnf: [{url: '{{ www }}/$basearch', keyring: '{{ key }}.asc'}]",
    );
    let _server = Server::of(&site);
    let requires = r#"<rpm:requires><rpm:entry name="/usr/bin/sh"/></rpm:requires>"#;
    let packages = [
        ("socat", "x86_64", "1", requires),
        ("socat", "aarch64", "2", ""),
        ("socat", "x86_64", "3.module+el9", ""),
        ("bash", "noarch", "1", "<file>/usr/bin/sh</file>"),
    ];
    let packages = packages.map(|(name, arch, release, format)| {
        let file = format!("{name}-{release}.rpm");
        site.write(&format!("www/x86_64/{file}"), &file);
        format!(
            r#"<package type="rpm"><name>{name}</name><arch>{arch}</arch><packager/>
               <version epoch="0" ver="1" rel="{release}"/><location href="{file}"/>
               <checksum type="sha256">{}</checksum><format>{format}</format></package>"#,
            sha256(&file)
        )
    });
    let primary = format!("<?xml version=\"1.0\"?><metadata>{}</metadata>", packages.concat());
    let checksum = format!(r#"<checksum type="sha256">{}</checksum>"#, sha256(&primary));
    let data = format!(r#"<data type="primary">{checksum}<location href="primary.xml"/></data>"#);
    site.write("www/x86_64/repodata/repomd.xml", format!("<repomd>{data}</repomd>"));
    let create = |key: &str| site.run(&format!("bundle create -o b.tar -e key={key}"));
    create("ours").refused(&["no repomd.xml.asc", "repo_gpgcheck: false"]);
    with_keys(&site, "gpg -u ours --detach-sign --armor www/x86_64/repodata/repomd.xml");
    create("other").refused(&["no key in other.asc has signed its repomd.xml"]);
    site.write("www/x86_64/primary.xml", primary.replace("bash", "dash"));
    create("ours").refused(&["wrong checksum", "primary.xml"]);
    site.write("www/x86_64/primary.xml", primary);
    site.write("www/x86_64/bash-1.rpm", "other");
    create("ours").refused(&["wrong checksum", "bash-1.rpm"]);
    site.write("www/x86_64/bash-1.rpm", "bash-1.rpm");
    create("ours -e wanted=absent").refused(&["has no absent for x86_64"]);
    create("ours").succeeded();
    let taken = &manifest_of(&site, "b.tar")["rpms"][0]["repositories"][0];
    let digest = |file| format!("sha256:{}", sha256(file));
    let expected = serde_json::json!({"bash-1-1.noarch": digest("bash-1.rpm"), "socat-1-1.x86_64": digest("socat-1.rpm")});
    assert_eq!(taken["packages"], expected);
    assert_eq!(taken["key"], site.read("ours.asc"));
}
