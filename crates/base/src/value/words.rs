//! Words as Python's `shlex` splits them. Unlike a shell, it knows no line continuation.

#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    None,
    /// An unquoted `#` ends the line, even in the middle of a word.
    Anywhere,
}

/// What the line ended in the middle of.
pub enum Unfinished {
    Escape,
    Quote(char),
}

pub fn split(line: &str, comments: Comments) -> Result<Vec<String>, Unfinished> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && " \t\r\n".contains(character) {
            words.extend(word.take());
            continue;
        }
        if quote.is_none() && character == '#' && comments == Comments::Anywhere {
            break;
        }
        let word = word.get_or_insert_default();
        match (character, quote) {
            ('\\', None | Some('"')) => {
                let escaped = characters.next().ok_or(Unfinished::Escape)?;
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            ('\'' | '"', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => word.push(character),
        }
    }
    if let Some(quote) = quote {
        return Err(Unfinished::Quote(quote));
    }
    words.extend(word);
    Ok(words)
}
