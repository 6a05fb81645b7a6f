//! Bundles and sites, as far as they go without a cluster. `lab/test airgap` does the rest.

mod archive;
mod cluster;
mod images;
mod packages;
mod parts;
mod running;
mod sites;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::site::{Ran, Site};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/bundle");

/// Serves the site's folder `www`, and notes what is asked for.
struct Server {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn of(site: &Site) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            asked: Arc::default(),
        };
        let (folder, asked): (PathBuf, _) = (site.path("www"), server.asked.clone());
        std::thread::spawn(move || {
            for mut link in listener.incoming().flatten() {
                let lines = BufReader::new(&link).lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let name = head[0].split([' ', '?']).nth(1).unwrap()[1..].to_owned();
                let body = std::fs::read(folder.join(&name));
                asked.lock().unwrap().push(name);
                let status = if body.is_ok() { "200 OK" } else { "404 Not Found" };
                let body = body.unwrap_or_default();
                let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
                let _ = link.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        site.write("inventory/group_vars/all/server.yml", format!("www: {}", server.url));
        server
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

/// With this machine as its only host.
fn local_site(variables: &str) -> Site {
    Site::with(&[
        ("ansible.cfg", "[defaults]\ninventory = inventory\ngathering = explicit\n"),
        ("inventory/hosts", "here ansible_connection=local\n"),
        ("inventory/group_vars/all/site.yml", variables),
    ])
}

fn shell(site: &Site, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(site.path("")).env("HOME", site.path("home"));
    Ran::of(&mut command).succeeded()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

type Entries = Vec<(String, Vec<u8>)>;

/// Names are written as they are, however unsafe. Content that starts with `->` makes a link.
fn pack(entries: &Entries) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in entries {
        let (mut header, mut content) = (tar::Header::new_gnu(), &content[..]);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if let Some(target) = content.strip_prefix(b"->") {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name_literal(target).unwrap();
            content = b"";
        }
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        header.set_cksum();
        archive.append(&header, content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn unpack(archive: &[u8]) -> Entries {
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        std::io::copy(&mut entry, &mut content).unwrap();
        (entry.path().unwrap().display().to_string(), content)
    };
    tar::Archive::new(archive).entries().unwrap().map(read).collect()
}

fn manifest_of(site: &Site, bundle: &str) -> serde_json::Value {
    serde_json::from_str(&site.run(&format!("bundle list --json {bundle}")).succeeded()).unwrap()
}
