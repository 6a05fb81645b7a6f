//! The `mode` parameter: a number, octal text, or clauses as `chmod` takes them.

use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, de};

use crate::value::Value;

pub const PERMISSION_BITS: u32 = 0o7777;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Bits(u32),
    /// Known to parse.
    Symbolic(String),
    /// That of the source file. A module that has a source replaces this; any other refuses it.
    Preserve,
}

pub(super) const BAD_MODE: &str = "mode must be in octal or symbolic form";

impl Mode {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().trim_start_matches("0o");
        match u32::from_str_radix(digits, 8) {
            Ok(bits) => Some(Self::Bits(bits & PERMISSION_BITS)),
            Err(_) if text == "preserve" => Some(Self::Preserve),
            Err(_) => apply_clauses(text, 0, false, 0).map(|_| Self::Symbolic(text.to_owned())),
        }
    }

    /// The permission bits that a file with the `current` ones must have.
    pub fn resolve(&self, current: u32, is_folder: bool) -> Option<u32> {
        match self {
            Self::Bits(bits) => Some(*bits),
            Self::Symbolic(text) => {
                apply_clauses(text, current & PERMISSION_BITS, is_folder, umask())
            }
            Self::Preserve => None,
        }
    }
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let mode = match value.as_int().map(u32::try_from) {
            Some(bits) => bits.ok().map(|bits| Self::Bits(bits & PERMISSION_BITS)),
            None => value.as_str().and_then(Self::parse),
        };
        mode.ok_or_else(|| de::Error::custom(BAD_MODE))
    }
}

/// Permission bits as results show them: `0644`, `04755`.
pub fn octal(mode: u32) -> String {
    format!("0{:03o}", mode & PERMISSION_BITS)
}

/// Read rather than set and restored, since other jobs are creating files meanwhile.
pub fn umask() -> u32 {
    static UMASK: LazyLock<Option<u32>> = LazyLock::new(|| {
        use std::os::unix::fs::PermissionsExt;
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        if let Some(digits) = status.lines().find_map(|line| line.strip_prefix("Umask:")) {
            return u32::from_str_radix(digits.trim(), 8).ok();
        }
        let everything = PermissionsExt::from_mode(0o777);
        let probe = tempfile::Builder::new().permissions(everything).tempfile().ok()?;
        Some(!probe.as_file().metadata().ok()?.permissions().mode() & 0o777)
    });
    UMASK.unwrap_or(0o077)
}

fn apply_clauses(text: &str, mut mode: u32, is_folder: bool, umask: u32) -> Option<u32> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    for clause in text.split(',') {
        let mut parts = clause.split(OPERATORS);
        let (classes, allowed) = match parts.next()? {
            "" => ("ugo", !umask),
            "a" => ("ugo", !0),
            classes if classes.chars().all(|class| "ugo".contains(class)) => (classes, !0),
            _ => return None,
        };
        for (operator, letters) in clause.matches(OPERATORS).zip(parts) {
            for class in classes.chars() {
                let (shift, special_letter, special) = match class {
                    'u' => (6, 's', 0o4000),
                    'g' => (3, 's', 0o2000),
                    _ => (0, 't', 0o1000),
                };
                let mut bits = 0;
                for letter in letters.chars() {
                    bits |= match letter {
                        'r' => 4 << shift & allowed,
                        'w' => 2 << shift & allowed,
                        'x' => 1 << shift & allowed,
                        'X' => u32::from(is_folder || mode & 0o111 != 0) << shift,
                        'u' => (mode >> 6 & 7) << shift,
                        'g' => (mode >> 3 & 7) << shift,
                        'o' => (mode & 7) << shift,
                        _ if letter == special_letter => special,
                        's' | 't' => 0,
                        _ => return None,
                    };
                }
                mode = match operator {
                    "+" => mode | bits,
                    "-" => mode & !bits,
                    _ => mode & !(7 << shift | special) | bits,
                };
            }
        }
    }
    Some(mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbolic_modes_apply_clause_by_clause() {
        for (text, before, is_folder, after) in [
            ("u=rw,g=r,o=", 0o4777, false, 0o640),
            ("a+X", 0o644, false, 0o644),
            ("a+X", 0o644, true, 0o755),
            ("u+x,go+X", 0o600, false, 0o711),
            ("g=u-w", 0o700, false, 0o750),
            ("+rw", 0, false, 0o644),
            ("ug+s,+t", 0o755, true, 0o7755),
        ] {
            assert_eq!(apply_clauses(text, before, is_folder, 0o022), Some(after), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_mode() {
        for text in ["0999", "u=q", "z+r", "rw-r--r--"] {
            assert_eq!(Mode::parse(text), None, "{text}");
        }
    }
}
