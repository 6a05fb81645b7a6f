//! A static pod's manifest.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{document, text};

pub const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub const ETCD: &str = "etcd";

#[derive(Clone, Debug)]
pub struct Manifest {
    pub text: String,
    /// Null if the text is not YAML.
    pub pod: Json,
    /// Of the component's own container, which need not be the first.
    pub image: String,
    container_index: usize,
}

/// The name and value of `--name=value`.
pub fn flag_in(word: &str) -> Option<(&str, &str)> {
    let flag = word.strip_prefix("--")?;
    Some(flag.split_once('=').unwrap_or((flag, "true")))
}

impl Manifest {
    pub fn path(component: &str) -> PathBuf {
        Path::new(MANIFESTS).join(format!("{component}.yaml"))
    }

    pub fn read(component: &str) -> Option<Self> {
        let text = text::read(Self::path(component));
        if text.is_empty() { None } else { Some(Self::parse(text)) }
    }

    pub fn parse(text: String) -> Self {
        let pod = document::parse(&text);
        let containers = document::items(&pod["spec"]["containers"]);
        let own = containers.iter().position(|entry| entry["name"] == pod["metadata"]["name"]);
        let container_index = own.unwrap_or(0);
        let image = pod["spec"]["containers"][container_index]["image"].as_str();
        Self { image: image.unwrap_or_default().to_owned(), container_index, pod, text }
    }

    pub fn container_index(&self) -> usize {
        self.container_index
    }

    /// The component's own container.
    pub fn container(&self) -> &Json {
        &self.pod["spec"]["containers"][self.container_index]
    }

    /// The program and its arguments.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let lists = ["command", "args"].map(|list| document::items(&self.container()[list]));
        lists.into_iter().flatten().filter_map(Json::as_str)
    }

    pub fn flags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.words().filter_map(flag_in)
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags().filter(|(found, _)| *found == name).last().map(|(_, value)| value)
    }

    /// A flag's comma-separated values.
    pub fn list(&self, name: &str) -> Vec<String> {
        let values = self.flag(name).into_iter().flat_map(|value| value.split(','));
        values.filter(|value| !value.is_empty()).map(str::to_owned).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        document::string(&self.pod["metadata"]["annotations"][key])
    }

    /// `HOST:PORT`, if it is an API server's.
    pub fn api_address(&self) -> Option<String> {
        let annotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
        self.annotation(annotation).map(str::to_owned)
    }

    /// The node's files and folders that any of its containers may see.
    pub fn host_paths(&self) -> impl Iterator<Item = &Path> {
        let volumes = document::items(&self.pod["spec"]["volumes"]).iter();
        volumes.filter_map(|volume| volume["hostPath"]["path"].as_str()).map(Path::new)
    }

    /// Where on the node the file is that the component sees at this path.
    pub fn on_node(&self, file: &Path) -> Option<PathBuf> {
        let mounts = document::items(&self.container()["volumeMounts"]).iter();
        let holding = mounts.filter_map(|mount| {
            Some((mount, file.strip_prefix(mount["mountPath"].as_str()?).ok()?))
        });
        let (mount, rest) = holding.min_by_key(|(_, rest)| rest.components().count())?;
        let volumes = document::items(&self.pod["spec"]["volumes"]);
        let volume = volumes.iter().find(|volume| volume["name"] == mount["name"])?;
        let folder = Path::new(volume["hostPath"]["path"].as_str()?);
        Some(folder.components().chain(rest.components()).collect())
    }

    /// Where etcd keeps its data, as its container sees it. kubeadm mounts it at the node's own path.
    pub fn data_folder(&self) -> PathBuf {
        self.flag("data-dir").unwrap_or("/var/lib/etcd").into()
    }

    /// Replaces the flag, or adds it after the last one.
    pub fn set_flag(&mut self, name: &str, value: &str) {
        let word = format!("--{name}={value}");
        let is_named = |word: &str| flag_in(word).is_some_and(|(found, _)| found == name);
        let list = if self.container()["args"].is_array() { "args" } else { "command" };
        let mut pod = self.pod.clone();
        let place = format!("/spec/containers/{}/{list}", self.container_index);
        let Some(Json::Array(words)) = pod.pointer_mut(&place) else { return };
        match words.iter().rposition(|word| word.as_str().is_some_and(is_named)) {
            Some(index) => words[index] = word.as_str().into(),
            None => words.push(word.as_str().into()),
        }

        let mut lines: Vec<_> = self.text.lines().map(str::to_owned).collect();
        let last = |wanted: &dyn Fn(&str) -> bool| {
            lines.iter().rposition(|line| document::parse(line)[0].as_str().is_some_and(wanted))
        };
        let (present, any) = (last(&is_named), last(&|word| flag_in(word).is_some()));
        if let Some(index) = present {
            lines[index] = format!("{}- {word}", indentation(&lines[index]));
        } else if let Some(index) = any {
            lines.insert(index + 1, format!("{}- {word}", indentation(&lines[index])));
        }
        self.become_pod(&pod, &lines);
    }

    /// Replaces the value of an annotation that is there.
    pub fn set_annotation(&mut self, key: &str, value: &str) {
        if self.annotation(key).is_none() {
            return;
        }
        let mut pod = self.pod.clone();
        pod["metadata"]["annotations"][key] = value.into();
        let lines = self.text.lines().map(|line| match document::parse(line).get(key) {
            Some(_) => format!("{}{key}: {value}", indentation(line)),
            None => line.to_owned(),
        });
        self.become_pod(&pod, &lines.collect::<Vec<_>>());
    }

    /// Takes the edited lines, which keep the comments, if they parse to `pod`; otherwise `pod` as JSON.
    fn become_pod(&mut self, pod: &Json, edited_lines: &[String]) {
        *self = Self::parse(edited_lines.join("\n") + "\n");
        if self.pod != *pod {
            *self = Self::parse(format!("{pod:#}\n"));
        }
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
impl Manifest {
    pub fn running(image: &str, flags: &[&str]) -> Self {
        let pod = serde_json::json!({"spec": {"containers": [{"image": image, "command": flags}]}});
        Self::parse(pod.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_the_rest_as_it_was() {
        let written = "metadata:\r\n  annotations:\r\n    k/urls: old\r\nspec:\r\n  containers:\r\n  \
                       - command:\r\n    - etcd\r\n    - \"--a=1,2\" # mine\r\n    # - --b=0\r\n    \
                       - --c\r\n    image: r/etcd:3";
        let mut manifest = Manifest::parse(written.into());
        assert_eq!(manifest.flags().collect::<Vec<_>>(), [("a", "1,2"), ("c", "true")]);
        manifest.set_flag("a", "3");
        manifest.set_flag("b", "4");
        manifest.set_annotation("k/urls", "new");
        let expected = "metadata:\n  annotations:\n    k/urls: new\nspec:\n  containers:\n  \
                        - command:\n    - etcd\n    - --a=3\n    # - --b=0\n    - --c\n    - --b=4\n    \
                        image: r/etcd:3\n";
        assert_eq!(manifest.text, expected);
    }

    #[test]
    fn a_sidecar_is_neither_read_nor_edited_for_the_component() {
        let written = "metadata: {name: kube-apiserver}\nspec:\n  containers:\n  \
                       - name: kms\n    image: kms:v1.40.0\n    args:\n    - --v=9\n  \
                       - {name: kube-apiserver, image: 'r/kube-apiserver:v1.33.4', command: [a, '--x=1 #2']}";
        let mut manifest = Manifest::parse(written.into());
        assert_eq!(manifest.image, "r/kube-apiserver:v1.33.4");
        manifest.set_flag("v", "2");
        assert_eq!(manifest.flags().collect::<Vec<_>>(), [("x", "1 #2"), ("v", "2")]);
        assert_eq!(manifest.pod["spec"]["containers"][0]["args"][0], "--v=9");
    }

    #[test]
    fn a_file_is_traced_through_the_nearest_mount() {
        let manifest = Manifest::parse(
            "spec:\n  volumes: [{name: a, hostPath: {path: /x}}, {name: b, hostPath: {path: /y}}]\n  \
             containers: [{volumeMounts: [{name: a, mountPath: /pki}, {name: b, mountPath: /pki/etcd}]}]"
                .into(),
        );
        let on_node = |file: &str| manifest.on_node(file.as_ref());
        assert_eq!(on_node("/pki/etcd/ca.crt"), Some("/y/ca.crt".into()));
        assert_eq!(on_node("/pki/etcd2"), Some("/x/etcd2".into()));
        assert_eq!(on_node("/other"), None);
    }
}
