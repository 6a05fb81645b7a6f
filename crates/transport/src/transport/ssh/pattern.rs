//! OpenSSH's patterns: `*` and `?`, in lists whose entries `!` negates.

pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text) = (0, 0);
    let mut last_star = None;
    while in_text < text.len() {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            Some(&wanted) if wanted == b'?' || wanted == text[in_text] => {
                in_pattern += 1;
                in_text += 1;
            }
            _ => {
                let Some((after_star, swallowed)) = last_star else { return false };
                in_pattern = after_star;
                in_text = swallowed + 1;
                last_star = Some((in_pattern, in_text));
            }
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}

/// Some pattern matches, and no negated one does.
pub fn list_matches<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut found = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if matches(negated, text) => return false,
            Some(_) => {}
            None => found |= matches(pattern, text),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_regular_expression() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut word = |letters: &[u8]| -> String {
            (0..random.usize(..7)).map(|_| char::from(*random.choice(letters).unwrap())).collect()
        };
        for _ in 0..100 {
            let pattern = word(b"ab*?");
            let expression = format!("^{}$", pattern.replace('*', "[ab]*").replace('?', "[ab]"));
            let expression = regex::Regex::new(&expression).unwrap();
            for text in (0..30).map(|_| word(b"ab")) {
                assert_eq!(
                    matches(&pattern, &text),
                    expression.is_match(&text),
                    "{pattern} {text}"
                );
            }
        }
    }
}
