//! What muster notes in the cluster itself, in the ConfigMap kube-system/muster.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Kubectl;
use crate::module::{Failure, Result};
use crate::network::Installed;
use crate::settings::stored_text;

const NAME: &str = "muster";
const KEY: &str = "record.json";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterRecord {
    format: u32,
    /// The pod network that muster installed. It touches no other.
    pub network: Option<Installed>,
    /// Every Secret has been written since encryption was turned on.
    pub secrets_encrypted: bool,
}

impl ClusterRecord {
    pub fn observe(kubectl: &Kubectl) -> Result<Self> {
        stored_text(kubectl, NAME, KEY)?
            .map_or_else(|| Ok(Self::default()), |text| Self::parse(&text))
    }

    fn parse(text: &str) -> Result<Self> {
        let what = format!("cannot read the ConfigMap kube-system/{NAME}");
        match serde_json::from_str::<Self>(text).map_err(|error| Failure::because(&what, error))? {
            record if record.format == FORMAT => Ok(record),
            _ => Err(Failure::because(what, "a newer muster wrote it")),
        }
    }

    pub fn update(kubectl: &Kubectl, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut record = Self { format: FORMAT, ..Self::observe(kubectl)? };
        change(&mut record);
        let metadata = json!({"name": NAME, "namespace": "kube-system"});
        let data = json!({KEY: json!(record).to_string()});
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let apply = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
        Ok(kubectl.run(&apply, Some(&map.to_string())).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_opens_and_a_later_one_is_refused() {
        let sample = crate::rules::fixtures::sample("cluster-record-1.json");
        let record = ClusterRecord::parse(&sample).unwrap();
        assert!(record.secrets_encrypted);
        assert_eq!(record.network.unwrap().version, "1.19.6");
        assert!(ClusterRecord::parse(&sample.replace(":1,", ":2,")).is_err());
    }
}
