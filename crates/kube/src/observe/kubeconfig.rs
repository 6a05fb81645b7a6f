//! The server and the user of a kubeconfig's current context.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;

use super::{document, text};

pub struct Kubeconfig(Json);

impl Kubeconfig {
    pub fn parse(text: &str) -> Self {
        Self(document::parse(text))
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self(document::read(path))
    }

    /// `kind` is `context`, `cluster` or `user`. Without that name, the first one serves.
    fn entry(&self, kind: &str, name: &Json) -> &Json {
        let entries = document::items(&self.0[format!("{kind}s")]);
        let named = entries.iter().find(|entry| entry["name"] == *name).or(entries.first());
        named.map_or(&Json::Null, |entry| &entry[kind])
    }

    fn current(&self, kind: &str) -> &Json {
        self.entry(kind, &self.entry("context", &self.0["current-context"])[kind])
    }

    pub fn server(&self) -> Option<&str> {
        document::string(&self.current("cluster")["server"])
    }

    /// The cluster's authority, in Base64.
    pub fn authority(&self) -> Option<&str> {
        document::string(&self.current("cluster")["certificate-authority-data"])
    }

    /// As PEM, whether the kubeconfig holds it or names its file.
    pub fn authority_certificate(&self) -> Option<String> {
        match self.authority() {
            Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
            None => {
                document::string(&self.current("cluster")["certificate-authority"]).map(text::read)
            }
        }
    }

    #[cfg(feature = "controller")]
    pub fn cluster_count(&self) -> usize {
        document::items(&self.0["clusters"]).len()
    }

    pub fn authority_fingerprint(&self) -> Option<String> {
        super::certificates::fingerprint(&self.authority_certificate()?)
    }

    /// Its text, with this for the server of every cluster.
    pub fn with_server(
        &self,
        server: &str,
        certified_name: Option<&str>,
    ) -> crate::module::Result<String> {
        let mut config = self.0.clone();
        for entry in config["clusters"].as_array_mut().into_iter().flatten() {
            let Some(Json::Object(cluster)) = entry.get_mut("cluster") else { continue };
            cluster.insert("server".into(), server.into());
            cluster.extend(certified_name.map(|name| ("tls-server-name".into(), name.into())));
        }
        document::to_yaml(&config)
    }

    /// A field of the user, such as `client-key-data`.
    pub fn credential(&self, field: &str) -> Option<&str> {
        document::string(&self.current("user")[field])
    }

    /// As PEM, whether the kubeconfig holds it or names its file.
    pub fn client_certificate(&self) -> Option<String> {
        match self.credential("client-certificate-data") {
            Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
            None => self.credential("client-certificate").map(text::read),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_context_counts() {
        let config = Kubeconfig::parse(
            "clusters: [{name: a, cluster: {server: old}}, {name: b, cluster: {server: new}}]\n\
             contexts: [{name: x, context: {cluster: a}}, {name: y, context: {cluster: b, user: u}}]\n\
             users: [{name: t}, {name: u, user: {client-certificate-data: cGVt}}]\n\
             current-context: y",
        );
        assert_eq!(config.server(), Some("new"));
        assert_eq!(config.client_certificate().as_deref(), Some("pem"));
        assert_eq!(Kubeconfig::parse("[").server(), None);
    }
}
