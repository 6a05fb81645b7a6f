//! A compiled template. It owns its parts, and its filters and tests are already looked up.

use std::sync::Arc;

use crate::template::plugins::Plugin;
use crate::template::python::{Comparison, Operator};
use crate::value::{Text, Value};

pub struct Statement {
    pub line: u32,
    pub kind: Stmt,
}

pub enum Stmt {
    Text(Text),
    Print(Expr),
    /// Each condition with its line, then the `else`.
    If(Vec<(u32, Expr, Vec<Statement>)>, Vec<Statement>),
    For(Arc<For>),
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Vec<Statement>),
    Macro(Arc<Macro>),
    /// `{% call %}`: what is called, and the body that it gets as `caller`.
    Call(Expr, Vec<Argument>, Arc<Macro>),
    Block(Arc<Block>),
    Extends(Expr),
    Include {
        name: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        what: Imported,
        with_context: bool,
    },
    Break,
    Continue,
}

pub struct For {
    pub target: Target,
    pub source: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    /// The body asks about items still to come, so `condition` cannot wait for their turn.
    pub looks_ahead: bool,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

pub struct Macro {
    pub name: Text,
    pub parameters: Vec<(Text, Option<Expr>)>,
    pub takes_varargs: bool,
    pub takes_kwargs: bool,
    pub body: Vec<Statement>,
}

pub struct Block {
    pub name: Text,
    pub body: Vec<Statement>,
}

pub enum Imported {
    Module(Target),
    Names(Vec<(Text, Target)>),
}

pub enum Target {
    Name(Text),
    Attribute(Expr, Text),
    Tuple(Vec<Target>),
}

pub enum Expr {
    Constant(Value),
    /// A string constant with markers of its own, where Ansible renders those.
    Embedded(Value),
    Variable(Text),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attribute(Box<Expr>, Text),
    Item(Box<[Expr; 2]>),
    /// The subject, then start, stop and step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    Negative(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Binary(Operator, Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    /// The condition, then the two choices.
    Choice(Box<[Expr; 3]>),
    /// The missing `else` of a choice.
    Absent,
    /// A filter or a test.
    Apply(Plugin, Box<Expr>, Vec<Argument>),
    Call(Box<Expr>, Vec<Argument>),
    /// What the statements print, as in `{% set x %}` and `{% filter %}`.
    Capture(Vec<Statement>),
}

pub enum Argument {
    Positional(Expr),
    Keyword(Text, Expr),
    Spread(Expr),
    SpreadKeywords(Expr),
}
