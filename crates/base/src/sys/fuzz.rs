//! Seeded inputs for the tests of our own parsers. `MUSTER_FUZZ_ROUNDS` makes a run longer.

use fastrand::Rng;

const AWKWARD: [&str; 36] = [
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    "\\",
    "'",
    "\"",
    "=",
    ":",
    ",",
    ";",
    "#",
    "[",
    "]",
    "{",
    "}",
    "(",
    "{{",
    "}}",
    "{%",
    "!",
    "&",
    "*",
    "~",
    "-",
    ".",
    "_",
    "0",
    "9",
    "é",
    "\u{a0}",
    "😀",
    "\\x",
    "<<",
    "99999999999999999999",
];

/// One generator for each round, so that a failure can be repeated from its round alone.
pub fn rounds(default: u64) -> impl Iterator<Item = Rng> {
    let chosen = std::env::var("MUSTER_FUZZ_ROUNDS").ok().and_then(|rounds| rounds.parse().ok());
    (0..chosen.unwrap_or(default)).map(Rng::with_seed)
}

/// Up to `longest` characters of the alphabet.
pub fn text(rng: &mut Rng, alphabet: &str, longest: usize) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

/// One of the samples, with a few stretches deleted, repeated or replaced.
pub fn mutant(rng: &mut Rng, samples: &[&str]) -> String {
    let mut characters: Vec<char> = samples[rng.usize(..samples.len())].chars().collect();
    for _ in 0..rng.usize(1..=4) {
        let start = rng.usize(..=characters.len());
        let end = characters.len().min(start + rng.usize(..4));
        let replacement = match rng.u8(..4) {
            0 => Vec::new(),
            1 => characters[start..end].repeat(2),
            _ => AWKWARD[rng.usize(..AWKWARD.len())].chars().collect(),
        };
        characters.splice(start..end, replacement);
    }
    characters.into_iter().collect()
}
