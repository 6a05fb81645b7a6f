//! Images from archives, and through a real registry.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Entries, Server, local_site, manifest_of, pack, sha256, shell, unpack};
use crate::site::{Ran, Site};

const OCI: &str = "application/vnd.oci.image";

fn layer(text: &str) -> Vec<u8> {
    pack(&vec![("file".into(), text.repeat(30_000).into())])
}

fn config(architecture: &str, layers: &[Vec<u8>]) -> Vec<u8> {
    let digests = Vec::from_iter(layers.iter().map(|layer| format!("sha256:{}", sha256(layer))));
    let rootfs = json!({"type": "layers", "diff_ids": digests});
    json!({"architecture": architecture, "os": "linux", "rootfs": rootfs}).to_string().into()
}

/// As older versions of `docker save` write it: a repeated layer is a link.
fn docker_archive() -> Vec<u8> {
    let saved = json!([{"Config": "c.json", "RepoTags": ["app:1"], "Layers": ["1/layer.tar", "2/layer.tar"]}]);
    pack(&vec![
        ("1/layer.tar".into(), layer("base")),
        ("2/layer.tar".into(), b"->../1/layer.tar".into()),
        ("c.json".into(), config("amd64", &[layer("base"), layer("base")])),
        ("manifest.json".into(), saved.to_string().into()),
    ])
}

/// An image for amd64 and arm64 that share a layer, and the digest of its index.
fn oci_archive() -> (Vec<u8>, String) {
    oci_archive_with(|_| {})
}

/// `alter` is given each build's own layer, which is left out if it then has `urls`.
fn oci_archive_with(alter: impl Fn(&mut Json)) -> (Vec<u8>, String) {
    let (mut entries, mut foreign) = (Entries::new(), Vec::new());
    let mut store = |kind: &str, content: Vec<u8>| {
        let (digest, size) = (sha256(&content), content.len());
        entries.push((format!("blobs/sha256/{digest}"), content));
        json!({"mediaType": format!("{OCI}.{kind}"), "digest": format!("sha256:{digest}"), "size": size})
    };
    let builds = ["amd64", "arm64"].map(|architecture| {
        let layers = [layer("base"), layer(architecture)];
        let config = store("config.v1+json", config(architecture, &layers));
        let mut layers = layers.map(|layer| store("layer.v1.tar", layer));
        alter(&mut layers[1]);
        foreign.extend(layers[1].get("urls").map(|_| layer(architecture)));
        let kind = format!("{OCI}.manifest.v1+json");
        let manifest =
            json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": layers});
        let mut build = store("manifest.v1+json", manifest.to_string().into());
        build["platform"] = json!({"os": "linux", "architecture": architecture});
        build
    });
    let index = |manifests: Json| json!({"schemaVersion": 2, "mediaType": format!("{OCI}.index.v1+json"), "manifests": manifests});
    let root = store("index.v1+json", index(json!(builds)).to_string().into());
    entries.retain(|(_, content)| !foreign.contains(content));
    entries.push(("index.json".into(), index(json!([root])).to_string().into()));
    entries.push(("oci-layout".into(), br#"{"imageLayoutVersion":"1.0.0"}"#.into()));
    (pack(&entries), root["digest"].as_str().unwrap().into())
}

/// Which of the three layers a bundle holds, once each.
fn layers_in(site: &Site, bundle: &str) -> Vec<&'static str> {
    let entries = unpack(&fs::read(site.path(bundle)).unwrap());
    let copies = |name: &'static str| {
        entries.iter().filter(move |entry| entry.1 == layer(name)).map(move |_| name)
    };
    ["base", "amd64", "arm64"].into_iter().flat_map(copies).collect()
}

#[test]
fn archives_give_the_wanted_architectures_and_shared_layers_once() {
    let site = local_site(
        "bundle_artifacts:
           - {image: 'r.test/saved:1', archive: docker.tar, architectures: '{{ only | default([]) }}'}
           - {image: 'r.test/multi:1', archive: oci.tar}",
    );
    site.write("docker.tar", docker_archive());
    site.write("oci.tar", oci_archive().0);
    site.run("bundle create -o b.tar").succeeded();
    assert_eq!(layers_in(&site, "b.tar"), ["base", "amd64"]);
    let both = "bundle create -o b.tar -e kube_architectures=amd64,arm64";
    site.run(both).refused(&["r.test/saved:1: it has no build for linux/arm64"]);
    site.run(&format!("{both} -e only=amd64")).succeeded();
    assert_eq!(layers_in(&site, "b.tar"), ["base", "amd64", "arm64"]);
    site.write("oci.tar", &oci_archive().0[..2000]);
    site.run("bundle create -o b.tar").refused(&["r.test/multi:1"]);
}

struct Registry(Child, String);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Debian's docker-registry with this `auth` section; over TLS if the site has `tls.crt`.
fn registry(site: &Site, auth: Json) -> Registry {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    registry_at(site, auth, json!({"addr": address}))
}

fn registry_at(site: &Site, auth: Json, http: Json) -> Registry {
    let address = http["addr"].as_str().unwrap().to_owned();
    let mut settings = json!({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": site.path("registry")}},
        "http": http, "auth": auth, "validation": {"manifests": {"urls": {"allow": ["^http"]}}},
    });
    if site.path("tls.crt").exists() {
        settings["http"]["tls"] = json!({"certificate": "tls.crt", "key": "tls.key"});
    }
    site.write("registry.yml", settings.to_string());
    let mut command = Command::new("docker-registry");
    command.args(["serve", "registry.yml"]).current_dir(site.path(""));
    let requests = fs::File::create(site.path("requests.log")).unwrap();
    let registry =
        Registry(command.stdout(requests).stderr(Stdio::null()).spawn().unwrap(), address);
    let is_up = |_| {
        std::thread::sleep(Duration::from_millis(50));
        TcpStream::connect(&registry.1).is_ok()
    };
    assert!((0..600).any(is_up), "docker-registry did not start");
    registry
}

/// Lets in `me`, with the password `secret`.
fn password_auth(site: &Site) -> Json {
    let hash = site
        .run("exec here -m debug -a \"msg={{ 'secret' | password_hash('bcrypt', rounds=4) }}\"")
        .succeeded();
    site.write("htpasswd", format!("me:{}\n", hash.split('"').nth(3).unwrap()));
    json!({"htpasswd": {"realm": "test", "path": "htpasswd"}})
}

#[test]
#[ignore = "needs docker-registry, skopeo and openssl"]
fn images_pass_through_a_real_registry_with_their_digests() {
    let (site, (archive, digest)) = (local_site(""), oci_archive());
    let declare = |entries: Json| {
        site.write(
            "inventory/group_vars/all/site.yml",
            json!({"bundle_artifacts": entries}).to_string(),
        )
    };
    let auth = password_auth(&site);
    site.write("oci.tar", archive);
    shell(
        &site,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=r \
                  -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt",
    );
    let registry = registry(&site, auth);
    let host = &registry.1;
    let log_in = |password: &str| {
        let logins = json!({"auths": {host: {"username": "me", "password": password}}});
        site.write("home/.docker/config.json", logins.to_string());
    };
    let remote = "--tls-verify=false --creds me:secret";
    shell(
        &site,
        &format!(
            "skopeo copy --insecure-policy --all --preserve-digests --dest-tls-verify=false \
                           --dest-creds me:secret oci-archive:oci.tar docker://{host}/hub/app:1"
        ),
    );

    // Nothing listens at the image's own registry.
    declare(
        json!([{"image": "127.0.0.1:1/app:1"}, {"image": format!("127.0.0.1:1/app@{digest}")}]),
    );
    let create = format!("bundle create -o b.tar --mirror 127.0.0.1:1={host}/hub");
    site.run(&create).refused(&["CERTIFICATE_VERIFY_FAILED", "--ca-file"]);
    let create = format!("{create} --ca-file tls.crt");
    log_in("wrong");
    site.run(&create).refused(&["refuses the login"]);
    log_in("secret");
    site.run(&create).succeeded();
    let images = &manifest_of(&site, "b.tar")["images"];
    assert_eq!(images[format!("127.0.0.1:1/app@{digest}")]["root"]["digest"], digest);
    assert_eq!(layers_in(&site, "b.tar"), ["base", "amd64", "arm64"]);

    let pulls = || site.read("requests.log").matches("\"GET /v2/hub/app/manifests/").count();
    let before = pulls();
    site.run(&create).succeeded();
    assert!(before > 0 && pulls() == before, "cached manifests were pulled again");

    site.run(&format!("bundle push b.tar {host}/site --ca-file tls.crt")).succeeded();
    let pushed = |selector: &str| {
        shell(&site, &format!("skopeo inspect --raw {remote} docker://{host}/site/app{selector}"))
    };
    assert_eq!(format!("sha256:{}", sha256(pushed(&format!("@{digest}")))), digest);
    assert_eq!(
        pushed(":1"),
        shell(&site, "skopeo inspect --raw oci-archive:b.tar:127.0.0.1:1/app:1")
    );
    assert!(pushed(":1").contains("amd64") && !pushed(":1").contains("arm64"));
    shell(
        &site,
        &format!(
            "skopeo copy --insecure-policy --all --src-tls-verify=false --src-creds me:secret \
                           docker://{host}/site/app:1 dir:back"
        ),
    );
    assert_eq!(
        fs::read(site.path(&format!("back/{}", sha256(layer("amd64"))))).unwrap(),
        layer("amd64")
    );

    declare(json!([{"image": format!("{host}/hub/app:2")}]));
    site.run(&create).refused(&["hub/app:2: HTTP Error 404", "manifest unknown"]);
}

#[test]
#[ignore = "needs docker-registry and openssl"]
fn a_real_registry_takes_the_token_of_its_realm() {
    let site = local_site("bundle_artifacts: [{image: 'r.test/app:1', archive: docker.tar}]");
    site.write("docker.tar", docker_archive());
    let access = json!([{"type": "repository", "name": "app", "actions": ["pull", "push"]}]);
    let claims = json!({"iss": "i", "aud": "s", "nbf": 0, "exp": 1_u64 << 33, "access": access});
    site.write("claims", claims.to_string());
    let token = shell(
        &site,
        r#"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=i -keyout i.key -out i.crt
           encode() { basenc --base64url -w0 | tr -d =; }
           head=$(printf '{"alg": "RS256", "x5c": ["%s"]}' "$(grep -v ^- i.crt | tr -d '\n')" | encode)
           text=$head.$(encode <claims)
           printf %s "$text.$(printf %s "$text" | openssl dgst -sha256 -sign i.key | encode)""#,
    );
    site.write("www/token", json!({"token": token}).to_string());
    let realm = Server::of(&site);
    let auth = json!({"realm": format!("{}/token", realm.url), "issuer": "i", "service": "s", "rootcertbundle": "i.crt"});
    let registry = registry(&site, json!({"token": auth}));
    let host = &registry.1;

    site.run("bundle create -o out.tar").succeeded();
    site.run(&format!("bundle push out.tar {host} --plain-http {host}")).succeeded();
    fs::remove_dir_all(site.path("home/.cache")).unwrap();
    let source =
        format!("{{bundle_artifacts: [{{image: 'r.test/app:1', source: '{host}/app:1'}}]}}");
    site.run(&format!("bundle create -o back.tar --plain-http {host} -e \"{source}\"")).succeeded();
    assert_eq!(manifest_of(&site, "back.tar")["images"], manifest_of(&site, "out.tar")["images"]);
    assert_eq!(realm.take_requests(), ["token", "token"]);
}

#[test]
#[ignore = "needs root, docker-registry and skopeo"]
fn podmans_login_reaches_a_registry_that_drops_its_default_port_and_no_proxy_is_asked() {
    let site = local_site("bundle_artifacts: [{image: 'r.test/app:1', archive: docker.tar}]");
    site.write("docker.tar", docker_archive());
    let host = format!("127.{}.{}.1", fastrand::u8(1..), fastrand::u8(..));
    let http = json!({"addr": format!("{host}:80"), "host": format!("http://{host}")});
    let _registry = registry_at(&site, password_auth(&site), http);
    site.run("bundle create -o b.tar").succeeded();
    let push = || {
        let mut command =
            site.command(&format!("bundle push b.tar {host}:80/team --plain-http {host}:80"));
        Ran::of(
            command
                .env("XDG_RUNTIME_DIR", site.path("run"))
                .env("http_proxy", "http://127.0.0.1:1")
                .env("no_proxy", ""),
        )
    };
    push().refused(&["wants a login", "run/containers/auth.json"]);
    let log_in = format!("skopeo login --tls-verify=false -u me -p secret {host}:80/team");
    shell(&site, &format!("mkdir run; XDG_RUNTIME_DIR=$PWD/run {log_in}"));
    push().succeeded();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_foreign_layer_is_taken_only_for_the_nodes_own_builds() {
    let site = local_site("");
    let server = Server::of(&site);
    let (archive, digest) = oci_archive_with(|layer| {
        layer["mediaType"] = format!("{OCI}.layer.nondistributable.v1.tar").into();
        layer["urls"] = json!([format!("{}/{}", server.url, layer["digest"].as_str().unwrap())]);
    });
    site.write("oci.tar", archive);
    site.write(&format!("www/sha256:{}", sha256(layer("amd64"))), layer("amd64"));
    let declare = |entry: Json| {
        site.write(
            "inventory/group_vars/all/site.yml",
            json!({"bundle_artifacts": [entry]}).to_string(),
        );
    };
    declare(json!({"image": format!("r.test/app@{digest}"), "archive": "oci.tar"}));
    site.run("bundle create -o b.tar").succeeded();
    assert_eq!(layers_in(&site, "b.tar"), ["base", "amd64"]);

    let registry = registry(&site, json!({}));
    let host = &registry.1;
    site.run(&format!("bundle push b.tar {host} --plain-http {host}")).succeeded();
    fs::remove_dir_all(site.path("home/.cache")).unwrap();
    declare(json!({"image": format!("{host}/app@{digest}")}));
    site.run(&format!("bundle create -o back.tar --plain-http {host}")).succeeded();
    assert_eq!(layers_in(&site, "back.tar"), ["base", "amd64"]);
    assert_eq!(server.take_requests().len(), 1);
}
