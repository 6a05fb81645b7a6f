//! From a template's source to the tree that is evaluated.

mod lower;
mod rewrite;
mod tree;

use minijinja::machinery;
use minijinja::syntax::SyntaxConfig;

use super::error::{Fault, Outcome, fail};
use super::python::Data;
use crate::diagnostic::{Diagnostic, warn};
use crate::value::{Position, Text, Value};
use lower::Lowering;
use rewrite::Rewritten;
pub use tree::*;

/// The settings that decide how source is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block: [String; 2],
    pub variable: [String; 2],
    pub comment: [String; 2],
    pub line_statement_prefix: Option<String>,
    pub line_comment_prefix: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub newline: String,
    /// Backslashes in strings between `{{` and `}}` are not escapes: YAML has had its turn.
    pub literal_backslashes: bool,
    /// The file, if the source is one.
    pub file: Option<Position>,
}

/// What a bare expression is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Value,
    Condition,
    /// What 2.18 made of a condition with markers. Any that are left in it are text.
    RenderedCondition,
}

const HEADER: &str = "#jinja2:";

impl Syntax {
    pub fn inline() -> Self {
        let pair = |start: &str, end: &str| [start.to_owned(), end.to_owned()];
        Self {
            block: pair("{%", "%}"),
            variable: pair("{{", "}}"),
            comment: pair("{#", "#}"),
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: true,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n".into(),
            literal_backslashes: true,
            file: None,
        }
    }

    /// Applies a `#jinja2:` line, without its first word.
    fn apply_header(&mut self, header: &str) -> Outcome<()> {
        for setting in header.split(',') {
            let parsed = setting.split_once(':').and_then(|(name, value)| {
                Some((name.trim(), Data::from(&Value::from_literal(value.trim())?)))
            });
            let Some((name, value)) = parsed else {
                fail!("failed to parse jinja2 override '{}': expected name:value", setting.trim());
            };
            let text = || value.text().map(Text::to_string);
            match name {
                "block_start_string" => self.block[0] = text()?,
                "block_end_string" => self.block[1] = text()?,
                "variable_start_string" => self.variable[0] = text()?,
                "variable_end_string" => self.variable[1] = text()?,
                "comment_start_string" => self.comment[0] = text()?,
                "comment_end_string" => self.comment[1] = text()?,
                "line_statement_prefix" => self.line_statement_prefix = text().ok(),
                "line_comment_prefix" => self.line_comment_prefix = text().ok(),
                "trim_blocks" => self.trim_blocks = value.truth()?,
                "lstrip_blocks" => self.lstrip_blocks = value.truth()?,
                "keep_trailing_newline" => self.keep_trailing_newline = value.truth()?,
                "newline_sequence" => self.newline = text()?,
                "autoescape" => {}
                _ => warn(Diagnostic::new(format!(
                    "Could not find Jinja2 environment setting to override: '{name}'"
                ))),
            }
        }
        Ok(())
    }

    fn for_parser(&self) -> Outcome<SyntaxConfig> {
        if [&self.block, &self.variable, &self.comment].into_iter().flatten().any(String::is_empty)
        {
            fail!("a template's delimiters cannot be empty");
        }
        let mut builder = SyntaxConfig::builder();
        builder
            .block_delimiters(self.block[0].clone(), self.block[1].clone())
            .variable_delimiters(self.variable[0].clone(), self.variable[1].clone())
            .comment_delimiters(self.comment[0].clone(), self.comment[1].clone())
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline);
        if let Some(prefix) = &self.line_statement_prefix {
            builder.line_statement_prefix(prefix.clone());
        }
        if let Some(prefix) = &self.line_comment_prefix {
            builder.line_comment_prefix(prefix.clone());
        }
        builder.build().map_err(Fault::new)
    }
}

pub struct Program {
    pub body: Vec<Statement>,
    /// Every `{% block %}`, at any depth.
    pub blocks: Vec<std::sync::Arc<Block>>,
    /// With the source's own header applied. Included files inherit it.
    pub syntax: Syntax,
    /// The name, if the source is just `{{ name }}`.
    pub lone_variable: Option<Text>,
    /// Reading the clock has a cost, so it is left to the templates that may want it.
    pub mentions_run_date: bool,
    trailing_newlines: usize,
}

impl Program {
    pub fn is_plain_text(&self) -> bool {
        matches!(self.body.as_slice(), [] | [Statement { kind: Stmt::Text(_), .. }])
    }

    /// What `rendered` needs to end in as many newlines as the source does.
    pub fn missing_newlines(&self, rendered: &str) -> String {
        self.syntax.newline.repeat(self.trailing_newlines.saturating_sub(final_newlines(rendered)))
    }
}

fn final_newlines(text: &str) -> usize {
    text.bytes().rev().take_while(|&byte| byte == b'\n').count()
}

pub fn compile(whole: &str, syntax: &Syntax) -> Outcome<Program> {
    let mut syntax = syntax.clone();
    let (mut source, mut first_line) = (whole, 1);
    if let Some(header) = whole.strip_prefix(HEADER) {
        let Some((header, rest)) = header.split_once('\n') else {
            fail!("Missing newline after '{HEADER}' override.");
        };
        syntax.apply_header(header)?;
        source = rest;
        first_line = 2;
    }
    let config = syntax.for_parser()?;
    let unified = source.replace("\r\n", "\n").replace('\r', "\n");
    let rewritten = rewrite::template(&unified, &syntax)?;
    let (body, blocks) = with_parser_stack(&rewritten, || {
        let tree = machinery::parse(&rewritten.source, "", config)
            .map_err(|error| syntax_fault(&error, whole, syntax.file.as_ref(), first_line))?;
        Lowering::new(&rewritten.source, &syntax.newline, first_line).template(&tree)
    })?;
    let (lone_variable, trailing_newlines) = (lone_variable(whole), final_newlines(whole));
    let mentions_run_date = ["template_run_date", "include", "import", "extends"]
        .iter()
        .any(|word| source.contains(word));
    Ok(Program { body, blocks, syntax, lone_variable, mentions_run_date, trailing_newlines })
}

pub fn compile_expression(source: &str, purpose: Purpose) -> Outcome<Expr> {
    let rewritten = rewrite::expression(source, purpose == Purpose::Value)?;
    with_parser_stack(&rewritten, || {
        let tree = machinery::parse_expr(&rewritten.source)
            .map_err(|error| syntax_fault(&error, source, None, 1))?;
        Lowering::new(&rewritten.source, "\n", 1).bare(&tree, purpose == Purpose::Condition)
    })
}

/// The parser recurses for each bracket, up to a limit, and its tree nests for each operator.
fn with_parser_stack<T>(source: &Rewritten, parse: impl FnOnce() -> T) -> T {
    let needed = (256 << 10) + source.depth.min(200) * (128 << 10) + source.tokens * (4 << 10);
    stacker::maybe_grow(needed, needed, parse)
}

fn syntax_fault(
    error: &minijinja::Error,
    source: &str,
    file: Option<&Position>,
    first_line: u32,
) -> Fault {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let message = format!("template error while templating string: {cause}");
    match (file, error.line()) {
        (Some(file), line) => {
            let line = line.map_or(0, |line| line as u32 + first_line - 1);
            Fault::new(message).at(&file.at(line, 0))
        }
        (None, _) => Fault::new(format!("{message}. String: {}", source.trim_end())),
    }
}

fn lone_variable(source: &str) -> Option<Text> {
    let source = source.strip_suffix('\n').unwrap_or(source);
    let name = source.strip_prefix("{{")?.strip_suffix("}}")?.trim();
    name.chars().all(|letter| letter.is_alphanumeric() || letter == '_').then(|| name.into())
}
