//! Debs from a signed repository. `lab/test airgap` installs some.

use super::{Server, local_site, manifest_of, sha256, shell};

#[test]
#[ignore = "needs gpg, gpgv and xz"]
fn debs_are_trusted_only_through_the_keyring() {
    let site = local_site(
        "bundle_artifacts:
           - debs: [socat]
             apt: [{url: '{{ www }}', suite: stable, components: [main], keyring: '{{ key }}.gpg'}]",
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
    shell(
        &site,
        r#"export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
           for key in ours other; do
               gpg -q --batch --passphrase '' --quick-gen-key $key ed25519; gpg --export $key >$key.gpg
           done
           cd www/dists/stable; xz main/*/Packages
           sha256sum main/*/* | awk 'BEGIN { print "SHA256:" } { print " " $1, 1, $2 }' |
               gpg -u ours --clearsign >InRelease"#,
    );
    let create = |key: &str| site.run(&format!("bundle create -o b.tar -e key={key}"));
    create("other").refused(&["no key in other.gpg has signed"]);
    site.write("www/pool/socat.deb", "SOCAT");
    create("ours").refused(&["wrong checksum", "socat.deb"]);
    site.write("www/pool/socat.deb", "socat");
    create("ours").succeeded();
    let mut expected = ["socat", "libwrap0"].map(|name| format!("sha256:{}", sha256(name)));
    expected.sort();
    assert_eq!(manifest_of(&site, "b.tar")["debs"][0]["files"], serde_json::json!(expected));

    shell(&site, &format!("echo | xz >{packages}.xz"));
    create("ours").refused(&["Packages.xz is not the one that InRelease lists"]);
}
