//! `repomd.xml` and `primary.xml`, as createrepo writes them.

use std::io::{self, BufRead};

use roxmltree::{Document, Node};

use super::catalogue::Package;
use crate::module::package::rpm::Rpm;
use crate::sys::Algorithm;

const OPENING: &str = r#"<metadata xmlns="http://linux.duke.edu/metadata/common" xmlns:rpm="http://linux.duke.edu/metadata/rpm">"#;
const CLOSING: &str = "</metadata>";

/// A file of the repository.
pub struct Listed {
    pub path: String,
    pub algorithm: Algorithm,
    pub digest: String,
}

/// One `<package>`.
pub struct Entry<'a>(Node<'a, 'a>);

pub fn primary_in(repomd: &str) -> io::Result<Listed> {
    let document = Document::parse(repomd).map_err(io::Error::other)?;
    let mut parts = document.root_element().children();
    let primary = parts.find(|part| part.attribute("type") == Some("primary"));
    Listed::of(primary.ok_or_else(|| io::Error::other("it lists no primary metadata"))?)
}

/// Visits each package with its place. One is parsed at a time, since an index can take a gigabyte.
pub fn read_primary(
    index: &mut dyn BufRead,
    mut visit: impl FnMut(usize, Entry<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut pending, mut place) = (Vec::new(), 0);
    while index.read_until(b'>', &mut pending)? > 0 {
        if !pending.ends_with(b"</package>") {
            continue;
        }
        let text = String::from_utf8_lossy(&pending);
        let text = primary(&text[text.find("<package").unwrap_or_default()..]);
        let document = Document::parse(&text)
            .map_err(|error| io::Error::other(format!("package {}: {error}", place + 1)))?;
        visit(place, Entry(child(document.root_element(), "package")?))?;
        place += 1;
        pending.clear();
    }
    let end = pending.trim_ascii_end();
    let is_whole = end.ends_with(CLOSING.as_bytes()) || place == 0 && end.ends_with(b"/>");
    if is_whole { Ok(()) } else { Err(io::Error::other("it is cut short")) }
}

/// An index of these `<package>` elements.
pub fn primary(packages: &str) -> String {
    format!("{OPENING}\n{packages}\n{CLOSING}\n")
}

fn child<'a>(parent: Node<'a, 'a>, name: &str) -> io::Result<Node<'a, 'a>> {
    let found = parent.children().find(|node| node.tag_name().name() == name);
    found.ok_or_else(|| {
        io::Error::other(format!("a <{}> has no <{name}>", parent.tag_name().name()))
    })
}

fn text<'a>(parent: Node<'a, 'a>, name: &str) -> io::Result<&'a str> {
    Ok(child(parent, name)?.text().unwrap_or_default().trim())
}

fn version_of(node: Node<'_, '_>) -> String {
    let part = |name| node.attribute(name).unwrap_or_default();
    format!("{}:{}-{}", node.attribute("epoch").unwrap_or("0"), part("ver"), part("rel"))
}

impl Listed {
    fn of<'a>(node: Node<'a, 'a>) -> io::Result<Self> {
        let path = child(node, "location")?.attribute("href").unwrap_or_default().to_owned();
        let algorithm = match child(node, "checksum")?.attribute("type").unwrap_or_default() {
            "sha256" => Algorithm::Sha256,
            "sha384" => Algorithm::Sha384,
            "sha512" => Algorithm::Sha512,
            weak => {
                return Err(io::Error::other(format!(
                    "{path} has a checksum of the kind {weak:?}; run createrepo with --checksum sha256"
                )));
            }
        };
        Ok(Self { path, algorithm, digest: text(node, "checksum")?.to_owned() })
    }
}

impl Entry<'_> {
    pub fn rpm(&self) -> io::Result<Rpm> {
        let version = child(self.0, "version")?;
        let part = |name| version.attribute(name).unwrap_or_default().to_owned();
        Ok(Rpm {
            name: text(self.0, "name")?.into(),
            epoch: part("epoch").parse().unwrap_or_default(),
            version: part("ver"),
            release: part("rel"),
            arch: text(self.0, "arch")?.into(),
        })
    }

    pub fn file(&self) -> io::Result<Listed> {
        Listed::of(self.0)
    }

    pub fn size(&self) -> Option<u64> {
        child(self.0, "size").ok()?.attribute("package")?.parse().ok()
    }

    pub fn package(&self, place: (usize, usize)) -> io::Result<Package> {
        let (name, version) = (text(self.0, "name")?, version_of(child(self.0, "version")?));
        let format = child(self.0, "format")?;
        let capabilities = |list: &str| -> String {
            let entries = child(format, list).into_iter().flat_map(|list| list.children());
            let lines = entries.filter_map(|entry| {
                let name = entry.attribute("name")?;
                let sign = match entry.attribute("flags") {
                    Some("EQ") => "=",
                    Some("LT") => "<",
                    Some("LE") => "<=",
                    Some("GT") => ">",
                    Some("GE") => ">=",
                    _ => return Some(format!("{name}\n")),
                };
                Some(format!("{name} {sign} {}\n", version_of(entry)))
            });
            lines.collect()
        };
        let mut provides = format!("{name} = {version}\n{}", capabilities("provides"));
        let files = format.children().filter(|node| node.tag_name().name() == "file");
        provides.extend(files.filter_map(|file| file.text()).flat_map(|path| [path, "\n"]));
        provides.shrink_to_fit();
        Ok(Package {
            name: name.into(),
            version,
            place,
            provides,
            requires: capabilities("requires"),
        })
    }

    /// Its text before and after `<location>`.
    pub fn around_location(&self) -> io::Result<[String; 2]> {
        let (whole, location) = (self.0.range(), child(self.0, "location")?.range());
        let text = self.0.document().input_text();
        Ok([whole.start..location.start, location.end..whole.end].map(|part| text[part].to_owned()))
    }
}
