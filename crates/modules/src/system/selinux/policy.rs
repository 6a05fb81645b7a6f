//! The booleans and port labels of the compiled policy, local changes included. The programs that
//! list them are written in Python. The format is the one that the kernel loads.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::system::files_in;
use crate::{Failure, Result};

const MAGIC: u32 = 0xf97c_ff8c;
/// Red Hat 7 has 31.
const VERSIONS: RangeInclusive<u32> = 29..=35;
const COMPRESSED_FILE_NAMES_SINCE: u32 = 33;
const NEVERAUDIT_SINCE: u32 = 35;
/// A constraint's term that lists users, roles or types.
const NAMES_TERM: u32 = 5;
/// The kinds of rule that carry a map of extended permissions.
const EXTENDED_PERMISSIONS: u32 = 0x0700;
const PRIMARY_NAME: u32 = 1;

#[derive(Default)]
pub struct Policy {
    pub booleans: HashMap<String, bool>,
    pub ports: Vec<PortLabel>,
    /// Each type and alias, with the type's own name.
    pub types: HashMap<String, String>,
    /// Whether its labels end in a level, such as `s0`.
    pub has_levels: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortLabel {
    /// As IP numbers it: 6 for TCP.
    pub protocol: u32,
    pub ports: RangeInclusive<u32>,
    pub setype: String,
}

impl Policy {
    pub fn installed() -> Result<Self> {
        let folder = super::policy_folder()?.join("policy");
        let version = |file: &std::path::Path| file.extension()?.to_str()?.parse::<u32>().ok();
        let files = files_in(&folder).into_iter().filter(|file| version(file).is_some());
        let file = files.max_by_key(|file| version(file));
        let file = file.ok_or_else(|| Failure::at("find a policy in", &folder, "there is none"))?;
        let bytes = std::fs::read(&file).map_err(|error| Failure::at("read", &file, error))?;
        Reader(&bytes).policy().ok_or_else(|| {
            let (oldest, newest) = VERSIONS.into_inner();
            Failure::at("read", &file, format!("it is no policy of version {oldest} to {newest}"))
        })
    }
}

/// Each method takes one part off the front, or gives `None` if the file ends too soon. Numbers
/// are little-endian words of four bytes.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn policy(&mut self) -> Option<Policy> {
        let [magic, label_length] = self.words()?;
        self.name(label_length)?;
        let [version, options, _symbol_tables, _context_tables] = self.words()?;
        if magic != MAGIC || !VERSIONS.contains(&version) {
            return None;
        }
        // Capabilities, permissive types, and types that are never audited.
        self.bitmaps(if version >= NEVERAUDIT_SINCE { 3 } else { 2 })?;
        let mut policy = Policy { has_levels: options & 1 != 0, ..Policy::default() };
        let type_names = self.symbols(&mut policy)?;
        self.rules(version)?;

        // The labels of initial identifiers and of file systems come before those of ports.
        self.list(|reader| reader.word().and(reader.context_type()))?;
        self.list(|reader| {
            reader.counted_name()?;
            reader.context_type().and(reader.context_type())
        })?;
        policy.ports = self.list(|reader| {
            let [protocol, low, high] = reader.words()?;
            let setype = type_names.get(&reader.context_type()?)?.clone();
            Some(PortLabel { protocol, ports: low..=high, setype })
        })?;
        Some(policy)
    }

    /// Gives the types' names by their numbers.
    fn symbols(&mut self, policy: &mut Policy) -> Option<HashMap<u32, String>> {
        self.table(Self::common_permissions)?;
        self.table(Self::class)?;
        self.table(Self::role)?;
        let types = self.table(|reader| {
            let [length, number, properties, _bound] = reader.words()?;
            Some((number, reader.name(length)?, properties & PRIMARY_NAME != 0))
        })?;
        self.table(Self::user)?;
        let booleans = self.table(|reader| {
            let [_number, state, length] = reader.words()?;
            Some((reader.name(length)?, state != 0))
        })?;
        self.table(Self::sensitivity)?;
        self.table(|reader| reader.named::<3>())?;

        let primary = types.iter().filter(|(_, _, is_primary)| *is_primary);
        let names: HashMap<_, _> =
            primary.map(|(number, name, _)| (*number, name.clone())).collect();
        let with_own_name = |(number, name, _)| Some((name, names.get(&number)?.clone()));
        policy.types = types.into_iter().filter_map(with_own_name).collect();
        policy.booleans = booleans.into_iter().collect();
        Some(names)
    }

    fn rules(&mut self, version: u32) -> Option<()> {
        self.list(Self::access_rule)?;
        // Conditionals: a state, an expression, and the rules for true and for false.
        self.list(|reader| {
            reader.word()?;
            reader.list(Self::words::<2>)?;
            reader.list(Self::access_rule).and(reader.list(Self::access_rule)).map(drop)
        })?;
        // Transitions of roles, the changes of role that are allowed, and transitions by file name.
        self.list(Self::words::<4>)?;
        self.list(Self::words::<2>)?;
        self.list(|reader| {
            reader.counted_name()?;
            if version < COMPRESSED_FILE_NAMES_SINCE {
                return reader.words::<4>().map(drop);
            }
            reader.words::<2>()?;
            reader.list(|reader| reader.bitmaps(1).and(reader.word())).map(drop)
        })?;
        Some(())
    }

    fn access_rule(&mut self) -> Option<()> {
        let [_source_and_target, class_and_kind] = self.words()?;
        let is_extended = (class_and_kind >> 16) & EXTENDED_PERMISSIONS != 0;
        self.bytes(if is_extended { 34 } else { 4 }).map(drop)
    }

    fn common_permissions(&mut self) -> Option<()> {
        let [length, _number, _highest, permissions] = self.words()?;
        self.name(length)?;
        self.repeat(permissions, Self::named::<2>).map(drop)
    }

    fn class(&mut self) -> Option<()> {
        let [length, common_length, _number, _highest, permissions, constraints] = self.words()?;
        self.name(length).and(self.name(common_length))?;
        self.repeat(permissions, Self::named::<2>)?;
        self.repeat(constraints, Self::constraint)?;
        self.list(Self::constraint)?;
        // Where a new object takes its user, role, range and type from.
        self.words::<4>().map(drop)
    }

    fn constraint(&mut self) -> Option<()> {
        self.word()?;
        let term = |reader: &mut Self| match reader.words()? {
            [NAMES_TERM, _, _] => reader.bitmaps(3).and(reader.word()).map(drop),
            _ => Some(()),
        };
        self.list(term).map(drop)
    }

    fn role(&mut self) -> Option<()> {
        self.named::<3>().and(self.bitmaps(2))
    }

    fn user(&mut self) -> Option<()> {
        self.named::<3>().and(self.bitmaps(1)).and(self.range()).and(self.level())
    }

    fn sensitivity(&mut self) -> Option<()> {
        self.named::<2>().and(self.level())
    }

    fn context_type(&mut self) -> Option<u32> {
        let [_user, _role, setype] = self.words()?;
        self.range().map(|()| setype)
    }

    fn range(&mut self) -> Option<()> {
        let levels = self.list(Self::word)?;
        self.bitmaps(levels.len())
    }

    fn level(&mut self) -> Option<()> {
        self.word().and(self.bitmaps(1))
    }

    fn bitmaps(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            let [_unit, _highest, nodes] = self.words()?;
            self.bytes((nodes as usize).checked_mul(12)?).map(drop)
        })
    }

    fn table<T>(&mut self, item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let _highest_number = self.word()?;
        self.list(item)
    }

    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = self.word()?;
        self.repeat(count, item)
    }

    fn repeat<T>(
        &mut self,
        count: u32,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// Some words, of which the first is the length of the name that follows them.
    fn named<const N: usize>(&mut self) -> Option<()> {
        let length = self.words::<N>()?[0];
        self.bytes(length as usize).map(drop)
    }

    fn counted_name(&mut self) -> Option<()> {
        self.named::<1>()
    }

    fn name(&mut self, length: u32) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(length as usize)?).into_owned())
    }

    fn word(&mut self) -> Option<u32> {
        self.words().map(|[word]| word)
    }

    fn words<const N: usize>(&mut self) -> Option<[u32; N]> {
        let (words, _) = self.bytes(4 * N)?.as_chunks();
        Some(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
    }

    fn bytes(&mut self, count: usize) -> Option<&[u8]> {
        self.0.split_off(..count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_is_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let header = [MAGIC, 0, 33, 1, 8, 9].map(u32::to_le_bytes).concat();
        for _ in 0..2000 {
            let noise =
                (0..random.usize(..12)).map(|_| random.choice([0, 1, 5, u32::MAX]).unwrap());
            let file = [header.clone(), noise.flat_map(u32::to_le_bytes).collect()].concat();
            assert!(Reader(&file).policy().is_none());
        }
    }
}
