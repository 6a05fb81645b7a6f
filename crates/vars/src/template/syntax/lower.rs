//! minijinja's syntax tree, as ours.

use std::collections::HashSet;
use std::sync::Arc;

use minijinja::machinery::{Span, ast};
use minijinja::value::ValueKind;

use super::tree::*;
use crate::template::error::{Fault, Outcome, fail, nested};
use crate::template::plugins::{Kind, Plugin};
use crate::template::python::{Comparison, Operator};
use crate::value::{Form, Position, Text, Value};

pub struct Lowering<'a> {
    source: &'a str,
    newline: &'a str,
    first_line: u32,
    blocks: Vec<Arc<Block>>,
    /// String constants with markers are templates here.
    embeds: bool,
    uses: Uses,
    /// The body that a chain of filters with no subject applies to.
    captured: Option<Vec<Statement>>,
}

/// Names whose use changes how the enclosing loop or macro works.
#[derive(Default)]
struct Uses {
    later_items: bool,
    varargs: bool,
    kwargs: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(source: &'a str, newline: &'a str, first_line: u32) -> Self {
        let (blocks, embeds, uses, captured) = Default::default();
        Self { source, newline, first_line, blocks, embeds, uses, captured }
    }

    pub fn template(mut self, tree: &ast::Stmt<'_>) -> Outcome<(Vec<Statement>, Vec<Arc<Block>>)> {
        let ast::Stmt::Template(template) = tree else { fail!("this is not a whole template") };
        Ok((self.body(&template.children)?, self.blocks))
    }

    pub fn bare(mut self, tree: &ast::Expr<'_>, embeds: bool) -> Outcome<Expr> {
        self.embeds = embeds;
        self.expr(tree)
    }

    fn line(&self, span: Span) -> u32 {
        u32::from(span.start_line) + self.first_line - 1
    }

    fn body(&mut self, statements: &[ast::Stmt<'_>]) -> Outcome<Vec<Statement>> {
        nested(|| statements.iter().map(|statement| self.statement(statement)).collect())
    }

    fn statement(&mut self, statement: &ast::Stmt<'_>) -> Outcome<Statement> {
        use ast::Stmt as S;
        let (span, kind) = match statement {
            S::EmitRaw(it) => {
                let text = Text::from(it.raw.replace('\n', self.newline));
                (it.span(), Stmt::Text(text.in_form(Form::Computed)))
            }
            S::EmitExpr(it) => (it.span(), Stmt::Print(self.expr(&it.expr)?)),
            S::IfCond(it) => (it.span(), self.branches(it)?),
            S::ForLoop(it) => (it.span(), Stmt::For(Arc::new(self.repetition(it)?))),
            S::Set(it) => (it.span(), Stmt::Set(self.target(&it.target)?, self.expr(&it.expr)?)),
            S::SetBlock(it) => {
                let value = self.capture(&it.body, it.filter.as_ref())?;
                (it.span(), Stmt::Set(self.target(&it.target)?, value))
            }
            S::FilterBlock(it) => {
                (it.span(), Stmt::Print(self.capture(&it.body, Some(&it.filter))?))
            }
            S::WithBlock(it) => {
                let assignments = (it.assignments.iter())
                    .map(|(target, value)| Ok((self.target(target)?, self.expr(value)?)))
                    .collect::<Outcome<_>>()?;
                (it.span(), Stmt::With(assignments, self.body(&it.body)?))
            }
            S::Macro(it) => (it.span(), Stmt::Macro(self.definition(it)?)),
            S::CallBlock(it) => {
                let (callee, arguments) =
                    (self.expr(&it.call.expr)?, self.arguments(&it.call.args)?);
                (it.span(), Stmt::Call(callee, arguments, self.definition(&it.macro_decl)?))
            }
            S::Do(it) => (it.span(), Stmt::Set(Target::Name("_do".into()), self.call(&it.call)?)),
            S::Block(it) => {
                let block = Arc::new(Block { name: it.name.into(), body: self.body(&it.body)? });
                self.blocks.push(block.clone());
                (it.span(), Stmt::Block(block))
            }
            S::Extends(it) => (it.span(), Stmt::Extends(self.expr(&it.name)?)),
            S::Include(it) => {
                let (name, ignore_missing) = (self.expr(&it.name)?, it.ignore_missing);
                let with_context = !self.ends_with_context(it.span(), "without");
                (it.span(), Stmt::Include { name, ignore_missing, with_context })
            }
            S::Import(it) => {
                let what = Imported::Module(self.target(&it.name)?);
                (it.span(), self.import(&it.expr, what, it.span())?)
            }
            S::FromImport(it) => {
                let names = it.names.iter().map(|(name, alias)| {
                    Ok((name_of(name)?, self.target(alias.as_ref().unwrap_or(name))?))
                });
                let what = Imported::Names(names.collect::<Outcome<_>>()?);
                (it.span(), self.import(&it.expr, what, it.span())?)
            }
            S::Break(it) => (it.span(), Stmt::Break),
            S::Continue(it) => (it.span(), Stmt::Continue),
            // Ansible's environment is Jinja's native one, which never escapes what it prints.
            S::AutoEscape(it) => (it.span(), Stmt::With(Vec::new(), self.body(&it.body)?)),
            S::Template(_) => fail!("a template cannot hold another"),
        };
        Ok(Statement { line: self.line(span), kind })
    }

    /// The parser drops `with context` and `without context`.
    fn ends_with_context(&self, span: Span, word: &str) -> bool {
        let tag = self.source.get(span.start_offset as usize..span.end_offset as usize);
        tag.unwrap_or_default().split_whitespace().rev().take(2).eq(["context", word])
    }

    fn import(&mut self, name: &ast::Expr<'_>, what: Imported, span: Span) -> Outcome<Stmt> {
        let with_context = self.ends_with_context(span, "with");
        Ok(Stmt::Import { name: self.expr(name)?, what, with_context })
    }

    fn branches(&mut self, first: &ast::Spanned<ast::IfCond<'_>>) -> Outcome<Stmt> {
        let (mut branch, mut branches) = (first, Vec::new());
        loop {
            let line = self.line(branch.span());
            branches.push((line, self.expr(&branch.expr)?, self.body(&branch.true_body)?));
            match branch.false_body.as_slice() {
                [ast::Stmt::IfCond(next)] => branch = next,
                otherwise => return Ok(Stmt::If(branches, self.body(otherwise)?)),
            }
        }
    }

    fn repetition(&mut self, it: &ast::ForLoop<'_>) -> Outcome<For> {
        let (source, condition) = (self.expr(&it.iter)?, self.optional(it.filter_expr.as_ref())?);
        let outer = std::mem::take(&mut self.uses.later_items);
        let body = self.body(&it.body)?;
        let looks_ahead = std::mem::replace(&mut self.uses.later_items, outer);
        let (target, otherwise) = (self.target(&it.target)?, self.body(&it.else_body)?);
        Ok(For { target, source, condition, recursive: it.recursive, looks_ahead, body, otherwise })
    }

    fn definition(&mut self, it: &ast::Macro<'_>) -> Outcome<Arc<Macro>> {
        let without_default = it.args.len() - it.defaults.len();
        let mut parameters = Vec::new();
        for (index, name) in it.args.iter().enumerate() {
            let default = index.checked_sub(without_default).map(|index| &it.defaults[index]);
            parameters.push((name_of(name)?, self.optional(default)?));
        }
        let outer = std::mem::take(&mut self.uses);
        let body = self.body(&it.body)?;
        let Uses { varargs, kwargs, later_items } = std::mem::replace(&mut self.uses, outer);
        self.uses.later_items |= later_items;
        let name = it.name.into();
        Ok(Arc::new(Macro { name, parameters, takes_varargs: varargs, takes_kwargs: kwargs, body }))
    }

    fn capture(
        &mut self,
        body: &[ast::Stmt<'_>],
        filters: Option<&ast::Expr<'_>>,
    ) -> Outcome<Expr> {
        let body = self.body(body)?;
        let Some(filters) = filters else { return Ok(Expr::Capture(body)) };
        self.captured = Some(body);
        self.expr(filters)
    }

    fn target(&mut self, target: &ast::Expr<'_>) -> Outcome<Target> {
        Ok(match target {
            ast::Expr::GetAttr(it) => Target::Attribute(self.expr(&it.expr)?, it.name.into()),
            ast::Expr::List(it) => {
                let items = nested(|| it.items.iter().map(|item| self.target(item)).collect());
                Target::Tuple(items?)
            }
            name => Target::Name(name_of(name)?),
        })
    }

    fn optional(&mut self, expr: Option<&ast::Expr<'_>>) -> Outcome<Option<Expr>> {
        expr.map(|expr| self.expr(expr)).transpose()
    }

    fn all(&mut self, items: &[ast::Expr<'_>]) -> Outcome<Vec<Expr>> {
        items.iter().map(|item| self.expr(item)).collect()
    }

    fn boxed(&mut self, expr: &ast::Expr<'_>) -> Outcome<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn expr(&mut self, expr: &ast::Expr<'_>) -> Outcome<Expr> {
        nested(|| self.any_expr(expr))
    }

    fn any_expr(&mut self, expr: &ast::Expr<'_>) -> Outcome<Expr> {
        use ast::Expr as E;
        Ok(match expr {
            E::Const(it) => self.constant(&it.value)?,
            E::Var(it) => {
                self.uses.varargs |= it.id == "varargs";
                self.uses.kwargs |= it.id == "kwargs";
                Expr::Variable(it.id.into())
            }
            E::List(it) => Expr::List(self.all(&it.items)?),
            E::Tuple(it) => Expr::Tuple(self.all(&it.items)?),
            E::Map(it) => {
                Expr::Dict(self.all(&it.keys)?.into_iter().zip(self.all(&it.values)?).collect())
            }
            E::GetAttr(it) => {
                self.uses.later_items |= ["last", "length", "revindex", "revindex0", "nextitem"]
                    .contains(&it.name)
                    && matches!(&it.expr, E::Var(subject) if subject.id == "loop");
                Expr::Attribute(self.boxed(&it.expr)?, it.name.into())
            }
            E::GetItem(it) => {
                Expr::Item([self.expr(&it.expr)?, self.expr(&it.subscript_expr)?].into())
            }
            E::Slice(it) => {
                let subject = self.expr(&it.expr)?;
                let [start, stop, step] = [&it.start, &it.stop, &it.step].map(|bound| {
                    bound.as_ref().map_or(Ok(Expr::Constant(Value::Null)), |it| self.expr(it))
                });
                Expr::Slice([subject, start?, stop?, step?].into())
            }
            E::UnaryOp(it) => match it.op {
                ast::UnaryOpKind::Not => Expr::Not(self.boxed(&it.expr)?),
                ast::UnaryOpKind::Neg => Expr::Negative(self.boxed(&it.expr)?),
            },
            E::BinOp(it) => binary(it.op, [self.expr(&it.left)?, self.expr(&it.right)?]),
            E::Compare(it) => {
                let links =
                    it.ops.iter().map(|link| Ok((comparison(link.op), self.expr(&link.expr)?)));
                let links = links.collect::<Outcome<_>>()?;
                Expr::Compare(self.boxed(&it.expr)?, links)
            }
            E::IfExpr(it) => {
                let otherwise = self.optional(it.false_expr.as_ref())?.unwrap_or(Expr::Absent);
                Expr::Choice(
                    [self.expr(&it.test_expr)?, self.expr(&it.true_expr)?, otherwise].into(),
                )
            }
            E::Filter(it) => {
                let subject = self.optional(it.expr.as_ref())?;
                let subject = subject
                    .unwrap_or_else(|| Expr::Capture(self.captured.take().unwrap_or_default()));
                let plugin = Plugin::named(Kind::Filter, it.name);
                Expr::Apply(plugin, subject.into(), self.arguments(&it.args)?)
            }
            E::Test(it) => {
                let plugin = Plugin::named(Kind::Test, it.name);
                Expr::Apply(plugin, self.boxed(&it.expr)?, self.arguments(&it.args)?)
            }
            E::Call(it) => self.call(it)?,
        })
    }

    fn constant(&self, value: &minijinja::Value) -> Outcome<Expr> {
        Ok(Expr::Constant(match (value.kind(), value.as_str()) {
            (_, Some(text)) => match Value::authored(text, &Position::of_file("<string constant>"))
            {
                template @ Value::Template(_) if self.embeds => {
                    return Ok(Expr::Embedded(template));
                }
                _ => Text::from(text).in_form(Form::Computed).into(),
            },
            (ValueKind::Bool, _) => value.is_true().into(),
            (ValueKind::Number, _) if value.is_integer() => i128::try_from(value.clone())
                .map_err(|_| Fault::new("this integer is too large"))?
                .into(),
            (ValueKind::Number, _) => f64::try_from(value.clone()).map_err(Fault::new)?.into(),
            _ => Value::Null,
        }))
    }

    /// Ansible renders a lookup's terms again, so `lookup('env', '{{ name }}')` works.
    fn call(&mut self, call: &ast::Call<'_>) -> Outcome<Expr> {
        refuse_repeated_keywords(&call.args)?;
        let callee = self.boxed(&call.expr)?;
        let is_lookup =
            matches!(&*callee, Expr::Variable(name) if ["lookup", "query", "q"].contains(&&**name));
        let outer = self.embeds;
        let mut arguments = Vec::new();
        for argument in &call.args {
            self.embeds = outer || is_lookup && matches!(argument, ast::CallArg::Pos(_));
            arguments.push(self.argument(argument)?);
        }
        self.embeds = outer;
        Ok(Expr::Call(callee, arguments))
    }

    fn arguments(&mut self, arguments: &[ast::CallArg<'_>]) -> Outcome<Vec<Argument>> {
        refuse_repeated_keywords(arguments)?;
        arguments.iter().map(|argument| self.argument(argument)).collect()
    }

    fn argument(&mut self, argument: &ast::CallArg<'_>) -> Outcome<Argument> {
        Ok(match argument {
            ast::CallArg::Pos(value) => Argument::Positional(self.expr(value)?),
            ast::CallArg::Kwarg(name, value) => {
                Argument::Keyword((*name).into(), self.expr(value)?)
            }
            ast::CallArg::PosSplat(value) => Argument::Spread(self.expr(value)?),
            ast::CallArg::KwargSplat(value) => Argument::SpreadKeywords(self.expr(value)?),
        })
    }
}

fn refuse_repeated_keywords(arguments: &[ast::CallArg<'_>]) -> Outcome<()> {
    let mut named = HashSet::new();
    for argument in arguments {
        if let ast::CallArg::Kwarg(name, _) = argument
            && !named.insert(name)
        {
            fail!("keyword argument repeated: {name}");
        }
    }
    Ok(())
}

fn name_of(expr: &ast::Expr<'_>) -> Outcome<Text> {
    match expr {
        ast::Expr::Var(variable) => Ok(variable.id.into()),
        other => fail!("cannot assign to a {}", other.description()),
    }
}

fn binary(kind: ast::BinOpKind, operands: [Expr; 2]) -> Expr {
    use ast::BinOpKind as B;
    let compare = |how, [left, right]: [Expr; 2]| Expr::Compare(left.into(), vec![(how, right)]);
    let operator = match kind {
        B::ScAnd => return Expr::And(operands.into()),
        B::ScOr => return Expr::Or(operands.into()),
        B::Eq => return compare(Comparison::Equal, operands),
        B::Ne => return compare(Comparison::NotEqual, operands),
        B::Lt => return compare(Comparison::Less, operands),
        B::Lte => return compare(Comparison::AtMost, operands),
        B::Gt => return compare(Comparison::Greater, operands),
        B::Gte => return compare(Comparison::AtLeast, operands),
        B::In => return compare(Comparison::In, operands),
        B::Add => Operator::Add,
        B::Sub => Operator::Subtract,
        B::Mul => Operator::Multiply,
        B::Div => Operator::Divide,
        B::FloorDiv => Operator::FloorDivide,
        B::Rem => Operator::Remainder,
        B::Pow => Operator::Power,
        B::Concat => Operator::Concatenate,
    };
    Expr::Binary(operator, operands.into())
}

fn comparison(kind: ast::CompareOpKind) -> Comparison {
    use ast::CompareOpKind as C;
    match kind {
        C::Eq => Comparison::Equal,
        C::Ne => Comparison::NotEqual,
        C::Lt => Comparison::Less,
        C::Lte => Comparison::AtMost,
        C::Gt => Comparison::Greater,
        C::Gte => Comparison::AtLeast,
        C::In => Comparison::In,
        C::NotIn => Comparison::NotIn,
    }
}
