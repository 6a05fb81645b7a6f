//! What ufw says of itself, and the rules that it has stored.

use std::net::Ipv6Addr;

use crate::{Edit, Result};

/// Older releases keep their rules in the last two.
const FOLDERS: [&str; 3] = ["/etc/ufw", "/lib/ufw", "/var/lib/ufw"];
/// Starts the comment that stands for one rule, in a file and in a trial's output.
const RULE: &str = "### tuple";

#[derive(PartialEq)]
pub struct Status {
    /// From `ufw status verbose`, which says no more than that ufw is inactive if it is.
    pub text: String,
    ipv4_rules: Vec<String>,
    ipv6_rules: Vec<String>,
}

impl Status {
    pub fn with_stored_rules(text: String) -> Result<Self> {
        let stored = |name: &str| -> Result<Vec<String>> {
            let files = FOLDERS.iter().map(|folder| Edit::open(format!("{folder}/{name}")));
            Ok(files
                .collect::<Result<Vec<_>>>()?
                .iter()
                .flat_map(|it| rules_in(it.text()))
                .collect())
        };
        Ok(Self { text, ipv4_rules: stored("user.rules")?, ipv6_rules: stored("user6.rules")? })
    }

    fn line(&self, heading: &str) -> &str {
        self.text.lines().find_map(|line| line.strip_prefix(heading)).unwrap_or_default().trim()
    }

    pub fn is_active(&self) -> bool {
        self.line("Status:") == "active"
    }

    pub fn logs(&self, level: &str) -> bool {
        let present = self.line("Logging:");
        present == format!("on ({level})") || present.split(' ').next() == Some(level)
    }

    /// The policy for routed packets shows as `disabled` while the kernel forwards none.
    pub fn has_policy(&self, policy: &str, direction: &str) -> bool {
        [policy, "disabled"]
            .iter()
            .any(|it| self.line("Default:").contains(&format!("{it} ({direction})")))
    }

    /// `trial` is the output of `ufw --dry-run`: the new file of each IP version that the rule is for.
    pub fn would_change(&self, trial: &str) -> bool {
        trial.split("*filter\n").skip(1).any(|file| {
            rules_in(file)
                != *if file.starts_with(":ufw6-") { &self.ipv6_rules } else { &self.ipv4_rules }
        })
    }
}

fn rules_in(file: &str) -> Vec<String> {
    file.lines().filter(|line| line.starts_with(RULE)).map(str::to_owned).collect()
}

/// How many rules `ufw status numbered` lists for IPv4, which come first, and for IPv6.
pub fn count_rules(numbered: &str) -> (i64, i64) {
    let is_ipv6 = |word: &str| {
        word == "(v6)" || word.split('/').next().is_some_and(|it| it.parse::<Ipv6Addr>().is_ok())
    };
    let rules = numbered.lines().filter(|line| line.starts_with('['));
    let without_comments = rules.map(|line| line.split(" # ").next().unwrap_or(line));
    let (ipv6, ipv4): (Vec<_>, Vec<_>) =
        without_comments.partition(|rule| rule.split_whitespace().any(is_ipv6));
    (ipv4.len() as i64, ipv6.len() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_last_rule_of_one_ip_version_is_a_change() {
        let rule = "### tuple ### allow tcp 22 0.0.0.0/0 any 10.0.0.1 in";
        let status =
            Status { text: String::new(), ipv4_rules: vec![rule.into()], ipv6_rules: vec![] };
        assert!(status.would_change("*filter\n:ufw-user-input - [0:0]\nCOMMIT\n"));
        assert!(!status.would_change(&format!(
            "*filter\n:ufw-user-input\n{rule}\n*filter\n:ufw6-user-input\n"
        )));
        assert!(!status.would_change("Skipping adding existing rule\n"));
    }

    #[test]
    fn a_rule_with_an_ipv6_address_is_counted_as_ipv6() {
        let numbered = "Status: active\n[ 1] 22 ALLOW IN Anywhere # not ::1\n\
                        [ 2] 22 (v6) ALLOW IN Anywhere (v6)\n[ 3] 80 ALLOW IN 2001:db8::/32\n";
        assert_eq!(count_rules(numbered), (1, 2));
    }
}
