//! A static pod's manifest, read and edited by lines so that all else stays as it was written.

use std::path::{Path, PathBuf};

use super::text;

const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub const ETCD: &str = "etcd";

#[derive(Clone, Debug)]
pub struct Manifest {
    pub text: String,
    pub image: String,
}

/// The name and value of the flag that is this line's list item.
pub fn flag_in(line: &str) -> Option<(&str, &str)> {
    let item = line.split(" #").next()?.trim().strip_prefix("- ")?;
    let flag = text::unquote(item).strip_prefix("--")?;
    Some(flag.split_once('=').unwrap_or((flag, "true")))
}

impl Manifest {
    pub fn path(component: &str) -> PathBuf {
        Path::new(MANIFESTS).join(format!("{component}.yaml"))
    }

    pub fn read(component: &str) -> Option<Self> {
        let text = text::read(Self::path(component));
        (!text.is_empty()).then(|| Self::parse(text))
    }

    pub fn parse(text: String) -> Self {
        Self { image: text::yaml_scalar(&text, "image").unwrap_or_default().to_owned(), text }
    }

    pub fn flags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.lines().filter_map(flag_in)
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags().filter(|(found, _)| *found == name).last().map(|(_, value)| value)
    }

    /// A flag's comma-separated values.
    pub fn list(&self, name: &str) -> Vec<String> {
        let values = self.flag(name).into_iter().flat_map(|value| value.split(','));
        values.filter(|value| !value.is_empty()).map(str::to_owned).collect()
    }

    /// Whether the container sees this file of the node.
    pub fn mounts(&self, file: &Path) -> bool {
        let mut folders = self.text.lines().filter_map(|line| text::yaml_scalar(line, "mountPath"));
        folders.any(|folder| file.starts_with(folder))
    }

    /// Of etcd.
    pub fn data_folder(&self) -> PathBuf {
        self.flag("data-dir").unwrap_or("/var/lib/etcd").into()
    }

    /// Replaces the flag, or adds it after the last one.
    pub fn set_flag(&mut self, name: &str, value: &str) {
        let mut lines: Vec<_> = self.text.lines().map(str::to_owned).collect();
        let last = |wanted: &dyn Fn(&str) -> bool| {
            lines.iter().rposition(|line| flag_in(line).is_some_and(|(found, _)| wanted(found)))
        };
        let (present, any) = (last(&|found| found == name), last(&|_| true));
        let Some(model) = present.or(any) else { return };
        let line = format!("{}- --{name}={value}", indentation(&lines[model]));
        match present {
            Some(index) => lines[index] = line,
            None => lines.insert(model + 1, line),
        }
        self.text = lines.join("\n") + "\n";
    }

    /// Replaces the value of an annotation that is there.
    pub fn set_annotation(&mut self, key: &str, value: &str) {
        let lines = self.text.lines().map(|line| match text::yaml_scalar(line, key) {
            Some(_) => format!("{}{key}: {value}\n", indentation(line)),
            None => format!("{line}\n"),
        });
        self.text = lines.collect();
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_the_rest_as_it_was() {
        let written = "  annotations:\r\n    k/urls: old\r\n  - command:\r\n    - etcd\r\n    - \"--a=1,2\" # mine\r\n    \
                       # - --b=0\r\n    - --c\r\n    image: r/etcd:3\r\n    - mountPath: /pki/etcd";
        let mut manifest = Manifest::parse(written.into());
        assert_eq!(manifest.flags().collect::<Vec<_>>(), [("a", "1,2"), ("c", "true")]);
        assert!(
            manifest.mounts("/pki/etcd/ca.crt".as_ref()) && !manifest.mounts("/pki/etcd2".as_ref())
        );
        manifest.set_flag("a", "3");
        manifest.set_flag("b", "4");
        manifest.set_annotation("k/urls", "new");
        let expected = "  annotations:\n    k/urls: new\n  - command:\n    - etcd\n    - --a=3\n    # - --b=0\n    \
                        - --c\n    - --b=4\n    image: r/etcd:3\n    - mountPath: /pki/etcd\n";
        assert_eq!(manifest.text, expected);
    }
}
