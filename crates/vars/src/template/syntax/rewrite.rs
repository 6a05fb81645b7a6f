//! Respells the few things that Jinja accepts and minijinja's parser reads otherwise: escapes in
//! strings, tuples without brackets, a unary plus, a colon that ends a tag, the newline after
//! `{% raw %}`, and spaces outside ASCII. Lines keep their numbers.

use super::Syntax;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::python::string::is_space;
use crate::value::unescape;

const TOKEN_LIMIT: usize = 500_000;

#[derive(Default)]
pub struct Rewritten {
    pub source: String,
    /// Together these bound how deep the parser can go.
    pub tokens: usize,
    pub depth: usize,
}

pub fn template(source: &str, syntax: &Syntax) -> Outcome<Rewritten> {
    let mut out = Rewritten::default();
    let mut rest = source;
    let mut statements = 0;
    while let Some((offset, delimiters)) = next_tag(rest, syntax) {
        let [start, end] = delimiters;
        let mut inside = offset + start.len();
        inside += usize::from(rest[inside..].starts_with(['-', '+']));
        out.source.push_str(&rest[..inside]);
        rest = &rest[inside..];
        rest = if delimiters == &syntax.comment {
            out.copy_through(rest, rest.find(end.as_str()).map(|at| at + end.len()))
        } else if delimiters == &syntax.variable {
            out.code(rest, Some(end), false, syntax.literal_backslashes)?
        } else if let Some(after) = after_keyword(rest, "raw", end) {
            let tag = &rest[..rest.len() - after.len() - end.len()];
            let mark = if tag.ends_with(['-', '+']) { "" } else { "+" };
            out.source.extend([&plain_spaces(tag), mark, end]);
            out.copy_through(after, end_of_raw(after, &syntax.block))
        } else {
            statements += 1;
            out.code(rest, Some(end), true, false)?
        };
    }
    out.depth += statements;
    if syntax.line_statement_prefix.is_some() {
        // Line statements pass unread, so any byte may be a bracket.
        out.tokens = source.len().min(TOKEN_LIMIT);
        out.depth = source.len();
    }
    out.source.push_str(rest);
    Ok(out)
}

pub fn expression(source: &str, literal_backslashes: bool) -> Outcome<Rewritten> {
    let mut out = Rewritten::default();
    out.code(source, None, false, literal_backslashes)?;
    Ok(out)
}

/// The longest delimiter wins where one begins another.
fn next_tag<'s>(text: &str, syntax: &'s Syntax) -> Option<(usize, &'s [String; 2])> {
    (0..text.len()).find_map(|offset| {
        [&syntax.block, &syntax.variable, &syntax.comment]
            .into_iter()
            .filter(|[start, _]| text.as_bytes()[offset..].starts_with(start.as_bytes()))
            .max_by_key(|[start, _]| start.len())
            .map(|delimiters| (offset, delimiters))
    })
}

/// What follows a tag that holds only `keyword`.
fn after_keyword<'a>(inside: &'a str, keyword: &str, end: &str) -> Option<&'a str> {
    let rest = inside.trim_start().strip_prefix(keyword)?.trim_start();
    rest.strip_prefix(['-', '+']).unwrap_or(rest).strip_prefix(end)
}

fn end_of_raw(text: &str, [start, end]: &[String; 2]) -> Option<usize> {
    text.match_indices(start.as_str()).find_map(|(offset, _)| {
        let inside = &text[offset + start.len()..];
        let after = after_keyword(inside.strip_prefix(['-', '+']).unwrap_or(inside), "endraw", end);
        Some(text.len() - after?.len())
    })
}

struct Token<'a> {
    /// With the white space before it.
    spelling: String,
    text: &'a str,
    depth: usize,
}

impl Rewritten {
    fn copy_through<'a>(&mut self, text: &'a str, end: Option<usize>) -> &'a str {
        let (copied, rest) = text.split_at(end.unwrap_or(text.len()));
        self.source.push_str(copied);
        rest
    }

    /// Rewrites the inside of one tag, and returns what follows it.
    fn code<'a>(
        &mut self,
        text: &'a str,
        end: Option<&str>,
        is_statement: bool,
        literal_backslashes: bool,
    ) -> Outcome<&'a str> {
        let (mut tokens, mut rest, mut depth) = (Vec::<Token<'_>>::new(), text, 0_usize);
        let mut prefixes = 0;
        let closing = loop {
            let code = rest.trim_start_matches(is_space);
            let space = plain_spaces(&rest[..rest.len() - code.len()]);
            let unmarked = code.strip_prefix(['-', '+']).unwrap_or(code);
            let after = end.filter(|_| depth == 0).and_then(|end| unmarked.strip_prefix(end));
            let Some(text) = first_token(code).filter(|_| after.is_none()) else {
                break after.map(|after| rest.len() - after.len());
            };
            rest = &code[text.len()..];
            let spelling = match text {
                "+" if tokens.last().is_none_or(|last| expects_operand(last.text)) => String::new(),
                _ if text.starts_with(['\'', '"']) => respell_string(text, literal_backslashes)?,
                _ => text.to_owned(),
            };
            match text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                "else" => prefixes += 1,
                _ => {}
            }
            self.depth = self.depth.max(depth + prefixes + 1);
            tokens.push(Token { spelling: format!("{space}{spelling}"), text, depth });
            self.tokens += 1;
            if self.tokens > TOKEN_LIMIT {
                fail!("a template may hold at most {TOKEN_LIMIT} words and operators");
            }
        };
        if is_statement {
            adjust_statement(&mut tokens);
        } else {
            bracket_tuple(&mut tokens);
        }
        self.source.extend(tokens.into_iter().map(|token| token.spelling));
        let (closing, after) = rest.split_at(closing.unwrap_or(rest.len()));
        self.source.push_str(&plain_spaces(closing));
        Ok(after)
    }
}

fn plain_spaces(text: &str) -> String {
    text.replace(|character| character != '\n' && is_space(character), " ")
}

/// A word, a whole string or one other character.
fn first_token(code: &str) -> Option<&str> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut characters = code.char_indices();
    let length = match characters.next()?.1 {
        quote @ ('\'' | '"') => loop {
            match characters.next() {
                Some((_, '\\')) => _ = characters.next(),
                Some((offset, character)) if character == quote => break offset + 1,
                Some(_) => {}
                None => return None,
            }
        },
        first if is_word(first) => code.find(|next| !is_word(next)).unwrap_or(code.len()),
        other => other.len_utf8(),
    };
    Some(&code[..length])
}

fn expects_operand(previous: &str) -> bool {
    ["and", "or", "not", "in", "if", "else"].contains(&previous)
        || previous.len() == 1 && "([{,:=<>+-*/%~".contains(previous)
}

fn respell_string(quoted: &str, literal_backslashes: bool) -> Outcome<String> {
    if !quoted.contains('\\') {
        return Ok(quoted.to_owned());
    }
    let body = &quoted[1..quoted.len() - 1];
    let text =
        if literal_backslashes { body.to_owned() } else { unescape(body).map_err(Fault::new)? };
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    Ok(format!("\"{escaped}\"{}", "\n".repeat(body.matches('\n').count())))
}

fn adjust_statement(tokens: &mut [Token<'_>]) {
    let mut end = tokens.len();
    if let Some(last) = tokens.last_mut().filter(|last| last.text == ":") {
        last.spelling.pop();
        end -= 1;
    }
    let position = |tokens: &[Token<'_>], words: &[&str]| {
        tokens.iter().position(|token| token.depth == 0 && words.contains(&token.text))
    };
    match tokens[..end].split_first_mut() {
        Some((first, rest)) if first.text == "for" => {
            let start = position(rest, &["in"]).map_or(rest.len(), |index| index + 1);
            let source = &mut rest[start..];
            let stop = position(source, &["if", "recursive"]).unwrap_or(source.len());
            bracket_tuple(&mut source[..stop]);
        }
        Some((first, rest)) if ["if", "elif"].contains(&first.text) => bracket_tuple(rest),
        Some((first, _)) if first.text == "do" => {
            first.spelling = first.spelling.replace("do", "set _do =");
        }
        _ => {}
    }
}

fn bracket_tuple(tokens: &mut [Token<'_>]) {
    if tokens.iter().any(|token| token.depth == 0 && token.text == ",") {
        tokens[0].spelling.insert_str(0, " (");
        tokens[tokens.len() - 1].spelling.push(')');
    }
}
