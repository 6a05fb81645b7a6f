//! The node's lists of package repositories, of which Kubernetes has one for each minor version.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Format;
use crate::module::Node;
use crate::observe::text;
use crate::program;
use crate::version::Version;

/// As on pkgs.k8s.io and its mirrors.
static MINOR_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(/core:?/stable:?/v1\.)(\d+)(/(?:deb|rpm))\b").expect("a valid pattern")
});

/// Each file with its text.
pub struct Sources(Vec<(PathBuf, String)>);

/// The rpm packages whose signatures the site wants checked.
#[derive(Debug, PartialEq)]
pub enum Signed {
    Nothing,
    Kubernetes,
    All,
}

fn active_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.starts_with('#'))
}

impl Sources {
    pub fn read(format: Format) -> Self {
        let (mut files, ends) = match format {
            Format::Deb => {
                (text::paths_in("/etc/apt/sources.list.d"), ["list", "sources"].as_slice())
            }
            Format::Rpm => (text::paths_in("/etc/yum.repos.d"), ["repo"].as_slice()),
        };
        files.retain(|file| ends.iter().any(|end| file.extension() == Some(end.as_ref())));
        if format == Format::Deb {
            files.push("/etc/apt/sources.list".into());
        }
        Self(files.into_iter().map(|file| (file.clone(), text::read(file))).collect())
    }

    fn of_kubernetes(&self) -> impl Iterator<Item = &str> {
        let texts = self.0.iter().map(|(_, text)| text.as_str());
        texts.filter(|text| active_lines(text).any(|line| MINOR_IN_URL.is_match(line)))
    }

    /// Each file with its present text and the one that serves `version`. Of several minor versions
    /// only the nearest moves: apt refuses one address that is listed with two keyrings.
    pub fn moved_to(&self, version: Version) -> impl Iterator<Item = (&Path, &str, String)> {
        let urls = self.of_kubernetes().flat_map(active_lines);
        let minors = urls.flat_map(|line| MINOR_IN_URL.captures_iter(line));
        let minors = minors.filter_map(|url| url[2].parse::<u32>().ok());
        let nearest = minors.min_by_key(|minor| (minor.abs_diff(version.minor), *minor));
        self.0.iter().map(move |(path, present)| {
            let moved = MINOR_IN_URL.replace_all(present, |url: &Captures| {
                match url[2].parse().ok() == nearest {
                    true => format!("{}{}{}", &url[1], version.minor, &url[3]),
                    false => url[0].to_owned(),
                }
            });
            (path.as_path(), present.as_str(), moved.into_owned())
        })
    }

    pub fn signed(&self) -> Signed {
        let says = |text: &str, value: &str| {
            active_lines(text).any(|line| line.replace(' ', "") == format!("gpgcheck={value}"))
        };
        if !self.of_kubernetes().any(|text| says(text, "1")) {
            Signed::Nothing
        } else if self.0.iter().any(|(_, text)| says(text, "0")) {
            Signed::Kubernetes
        } else {
            Signed::All
        }
    }

    fn keyrings(&self) -> Vec<&str> {
        let lines = self.of_kubernetes().flat_map(active_lines);
        let named = lines.filter_map(|line| match line.split_once("signed-by=") {
            Some((_, rest)) if MINOR_IN_URL.is_match(line) => rest.split([' ', ']', ',']).next(),
            _ => line.strip_prefix("Signed-By:").map(str::trim),
        });
        named.filter(|path| path.starts_with('/')).collect()
    }
}

/// Those of Kubernetes' apt repositories. Without gpg on the node there is no answer.
pub fn expired_keyrings(node: &Node) -> Vec<String> {
    let is_expired = |keyring: &&str| {
        let Ok(home) = program::scratch_folder() else { return false };
        let gpg = program::command(node, "gpg").arg("--homedir").arg(home.path());
        let listed = gpg.args(["--batch", "--show-keys", "--with-colons", "--", keyring]).stdout();
        listed.is_ok_and(|keys| have_all_expired(&keys))
    };
    let sources = Sources::read(Format::Deb);
    sources.keyrings().into_iter().filter(is_expired).map(str::to_owned).collect()
}

fn have_all_expired(listing: &str) -> bool {
    let mut keys = listing.lines().filter(|line| line.starts_with("pub:")).peekable();
    keys.peek().is_some() && keys.all(|key| key.starts_with("pub:e:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(texts: &[&str]) -> Sources {
        Sources(texts.iter().map(|text| (PathBuf::new(), (*text).to_owned())).collect())
    }

    fn moved(texts: &[&str]) -> Vec<String> {
        sources(texts).moved_to(Version { minor: 34, patch: 3 }).map(|(.., text)| text).collect()
    }

    #[test]
    fn only_a_kubernetes_repository_moves_to_the_next_minor() {
        for (source, moves) in [
            ("deb [signed-by=/k.gpg] https://pkgs.k8s.io/core:/stable:/v1.33/deb/ /", true),
            ("baseurl=https://mirror.example/kubernetes-new/core/stable/v1.33/rpm/", true),
            ("URIs: https://example/v1.33/debian", false),
            ("deb https://download.example/isv:/cri-o:/stable:/v1.33/deb/ /", false),
            ("deb https://pkgs.k8s.io/addons:/cri-o:/stable:/v1.33/deb/ /", false),
        ] {
            let expected = if moves { source.replace("1.33", "1.34") } else { source.to_owned() };
            assert_eq!(moved(&[source]), [expected]);
        }
    }

    #[test]
    fn no_two_repositories_become_one() {
        let [old, present, new] =
            [32, 33, 34].map(|minor| format!("deb https://k/core:/stable:/v1.{minor}/deb/ /"));
        assert_eq!(moved(&[&old, &present]), [&*old, &new]);
        assert_eq!(moved(&[&present, &new]), [&*present, &new]);
        assert_eq!(moved(&[&present, &format!("# {new}")])[0], new);
    }

    #[test]
    fn a_keyring_is_found_in_either_form_and_judged_by_all_its_keys() {
        let url = "https://k/core:/stable:/v1.33/deb/";
        let listed = [
            format!(
                "deb [arch=amd64 signed-by=/a.gpg] {url} /\r\ndeb [signed-by=/b.gpg] https://o /"
            ),
            format!("URIs: {url}\nSigned-By: /c.asc"),
            "URIs: https://o\nSigned-By: /d.asc".into(),
        ];
        assert_eq!(
            sources(&listed.each_ref().map(String::as_str)).keyrings(),
            ["/a.gpg", "/c.asc"]
        );
        let listings = ["", "pub:e:2048\nuid:e:", "pub:e:2048\npub:-:2048"];
        assert_eq!(listings.map(have_all_expired), [false, true, false]);
    }

    #[test]
    fn signatures_are_checked_where_the_site_asks_for_that() {
        let repository =
            |check| format!("baseurl=https://k/core:/stable:/v1.33/rpm/\ngpgcheck = {check}");
        assert_eq!(sources(&[&repository(0), "gpgcheck=1"]).signed(), Signed::Nothing);
        assert_eq!(sources(&[&repository(1), "gpgcheck=0"]).signed(), Signed::Kubernetes);
        assert_eq!(sources(&[&repository(1), "gpgcheck=1"]).signed(), Signed::All);
    }
}
