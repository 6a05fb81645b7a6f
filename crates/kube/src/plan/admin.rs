//! The control plane that speaks for the cluster. The roles know it as `kube_admin`, and delegate to
//! it whatever needs the API.

use crate::observe::{Host, Membership};

/// The first control plane that stays and whose API server was seen to answer; failing that, the
/// first that stays. `hosts` has those of the run first.
pub fn choose<'a>(hosts: &[&'a Host], leaving: &[String]) -> Option<&'a Host> {
    let mut candidates = hosts.to_vec();
    candidates.retain(|host| is_candidate(host) && !leaving.contains(&host.name));
    let answering = candidates.iter().find(|host| api_answers(host));
    answering.or(candidates.first()).copied()
}

/// Only an upgrade and a rollback examine the `plane`, and they go on with one that is broken.
fn is_candidate(host: &Host) -> bool {
    host.control_plane && (host.membership == Membership::Joined || host.plane.is_some())
}

fn api_answers(host: &Host) -> bool {
    host.plane.as_ref().is_some_and(|plane| plane.api_trouble.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::ControlPlane;

    /// `up` and `down` are examined control planes; the other kinds were only looked at.
    fn host(kind: &str, name: usize) -> Host {
        let plane = match kind {
            "up" => Some(ControlPlane::default()),
            "down" | "broken" => Some(ControlPlane {
                api_trouble: Some("refused".into()),
                ..ControlPlane::default()
            }),
            _ => None,
        };
        let membership = match kind {
            "empty" => Membership::Empty,
            "partial" | "broken" => Membership::Partial,
            _ => Membership::Joined,
        };
        let control_plane = !["worker", "empty"].contains(&kind);
        Host { name: name.to_string(), control_plane, membership, plane, ..Host::default() }
    }

    #[test]
    fn the_first_control_plane_that_can_speak_is_chosen() {
        for (kinds, leaving, expected) in [
            ("up up", "", Some("0")),
            ("down up up", "", Some("1")),
            ("worker down up", "", Some("2")),
            ("worker down down", "", Some("1")),
            ("broken down", "", Some("0")),
            ("empty partial joined joined", "", Some("2")),
            ("joined joined joined", "0", Some("1")),
            ("up down", "0", Some("1")),
            ("joined worker", "0", None),
            ("empty partial worker", "", None),
            ("", "", None),
        ] {
            let hosts: Vec<_> =
                kinds.split_whitespace().zip(0..).map(|(kind, name)| host(kind, name)).collect();
            let chosen = choose(&Vec::from_iter(&hosts), &[leaving.to_owned()]);
            assert_eq!(chosen.map(|host| &*host.name), expected, "{kinds} without {leaving:?}");
        }
    }
}
