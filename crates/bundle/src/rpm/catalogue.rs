//! The packages that repositories list, and which of them a node needs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, VecDeque};

use super::dependency::{Capability, Requirement, Version};
use crate::sys::{Failure, Result};

pub struct Package {
    pub name: String,
    /// `EPOCH:VERSION-RELEASE`.
    pub version: String,
    /// Its repository's place among the sources, and its own in that repository's index.
    pub place: (usize, usize),
    /// A capability a line: a distribution has millions.
    pub provides: String,
    pub requires: String,
}

#[derive(Default)]
pub struct Catalogue {
    packages: Vec<Package>,
    providing: HashMap<Box<str>, Vec<usize>>,
}

#[derive(Default)]
struct Closure {
    chosen: BTreeSet<usize>,
    pending: VecDeque<usize>,
    unknown: BTreeSet<String>,
}

impl Catalogue {
    pub fn add(&mut self, package: Package) {
        for capability in package.provides.lines().map(Capability::parse) {
            self.providing.entry(capability.name.into()).or_default().push(self.packages.len());
        }
        self.packages.push(package);
    }

    /// The packages and all that they need; and what nothing here provides. Each is the newest that
    /// will do, since Red Hat's repositories keep every version that they ever had.
    pub fn closure(&self, names: &[String]) -> Result<(Vec<&Package>, BTreeSet<String>)> {
        let mut closure = Closure::default();
        for name in names {
            self.meet(&Requirement::One(Capability::parse(name)), true, &mut closure);
        }
        while let Some(place) = closure.pending.pop_front() {
            let Package { name, requires, .. } = &self.packages[place];
            // Those are features of rpm itself.
            for text in requires.lines().filter(|text| !text.starts_with("rpmlib(")) {
                let requirement = Requirement::parse(text).ok_or_else(|| {
                    Failure::new(format!("{name} requires {text:?}, which cannot be read"))
                })?;
                self.meet(&requirement, true, &mut closure);
            }
        }
        Ok((closure.chosen.iter().map(|&place| &self.packages[place]).collect(), closure.unknown))
    }

    fn meet(&self, requirement: &Requirement, is_certain: bool, closure: &mut Closure) {
        match requirement {
            Requirement::One(_) if self.is_met(requirement, &|it| closure.chosen.contains(&it)) => {
            }
            Requirement::One(capability) => match self.best(capability) {
                Some(place) => {
                    closure.chosen.insert(place);
                    closure.pending.push_back(place);
                }
                None => closure.unknown.extend(is_certain.then(|| capability.name.to_owned())),
            },
            Requirement::All(parts) => {
                parts.iter().for_each(|it| self.meet(it, is_certain, closure))
            }
            Requirement::Conditional(parts) => {
                parts.iter().for_each(|part| self.meet(part, false, closure));
            }
            Requirement::Any(choices) => {
                let held =
                    choices.iter().find(|it| self.is_met(it, &|at| closure.chosen.contains(&at)));
                let offered = || choices.iter().find(|choice| self.is_met(choice, &|_| true));
                if let Some(choice) = held.or_else(offered).or(choices.first()) {
                    self.meet(choice, is_certain, closure);
                }
            }
        }
    }

    fn is_met(&self, requirement: &Requirement, counts: &dyn Fn(usize) -> bool) -> bool {
        match requirement {
            Requirement::One(capability) => self.providers(capability).any(counts),
            Requirement::All(parts) => parts.iter().all(|part| self.is_met(part, counts)),
            Requirement::Any(choices) => choices.iter().any(|choice| self.is_met(choice, counts)),
            Requirement::Conditional(_) => true,
        }
    }

    fn providers(&self, wanted: &Capability) -> impl Iterator<Item = usize> {
        let named = self.providing.get(wanted.name).into_iter().flatten().copied();
        named.filter(|&place| {
            let lines = self.packages[place].provides.lines();
            let mut alike = lines.filter(|line| line.starts_with(wanted.name));
            alike.any(|line| Capability::parse(line).overlaps(wanted))
        })
    }

    /// Of several names: the capability's own, else the first repository's, else the plainest.
    fn best(&self, wanted: &Capability) -> Option<usize> {
        let providers = Vec::from_iter(self.providers(wanted).map(|it| (it, &self.packages[it])));
        let (_, Package { name, .. }) = providers
            .iter()
            .min_by_key(|(_, it)| (it.name != wanted.name, it.place.0, it.name.len(), &it.name))?;
        let versions = providers.iter().filter(|(_, package)| package.name == *name);
        let newest = versions.max_by(|(a, one), (b, other)| {
            Version(&one.version).compare(Version(&other.version)).then(Reverse(a).cmp(&Reverse(b)))
        });
        newest.map(|(place, _)| *place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_brings_the_newest_of_all_that_it_may_need() {
        let needs = "lib.so()(64bit);old < 2;/bin/sh;rpmlib(X);absent;(gone or (awk() >= 1 and sed));\
                     (policy if selinux);(nowhere if selinux);(never or old)";
        let mut catalogue = Catalogue::default();
        for (name, version, provides, requires) in [
            ("app", "1-1", "", "never"),
            ("app", "1-10", "", needs),
            ("lib", "1:1-1", "lib.so()(64bit)", "app"),
            ("lib", "9-1", "lib.so()(64bit)", ""),
            ("old", "1-1", "", ""),
            ("old", "2-1", "", ""),
            ("busybox", "1-1", "/bin/sh", ""),
            ("bash", "1-1", "/bin/sh", ""),
            ("gawk", "1-1", "awk() = 5", ""),
            ("sed", "1-1", "", ""),
            ("policy", "1-1", "", ""),
            ("selinux", "1-1", "", ""),
            ("never", "1-1", "", ""),
        ] {
            catalogue.add(Package {
                provides: format!("{name} = {version}\n{provides}"),
                requires: requires.replace(';', "\n"),
                name: name.into(),
                version: version.into(),
                place: (0, 0),
            });
        }
        let (chosen, unknown) = catalogue.closure(&["app".into()]).unwrap();
        let chosen = Vec::from_iter(chosen.iter().map(|it| format!("{}-{}", it.name, it.version)));
        assert_eq!(
            chosen.join(" "),
            "app-1-10 lib-1:1-1 old-1-1 bash-1-1 gawk-1-1 sed-1-1 policy-1-1"
        );
        assert_eq!(Vec::from_iter(unknown), ["absent"]);
    }
}
