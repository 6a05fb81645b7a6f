//! `loop`, `with_*` and `loop_control`.

use super::implied;
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::fields::{Fields, Located, is_null, mismatch};
use crate::playbook::keywords::{Shape, shaped};
use crate::value::Map;

pub struct Loop {
    /// The lookup of a `with_*` keyword; `None` for `loop`.
    pub lookup: Option<String>,
    pub items: Located,
    pub variable: Option<Located>,
    pub index_variable: Option<Located>,
    pub label: Option<Located>,
    pub pause: Option<Located>,
    pub extended: Option<Located>,
    pub extended_all_items: Option<Located>,
    pub break_when: Vec<Located>,
}

impl Loop {
    pub(super) fn read(fields: &mut Fields) -> Result<Option<Self>> {
        let mut source = fields.located("loop").map(|items| (None, items));
        for field in fields.take_where(|name| name.starts_with("with_")) {
            if source.is_some() {
                return Err(Diagnostic::syntax("duplicate loop in task", &field.key.position));
            }
            if is_null(field.value) {
                return Err(mismatch(field.value, &format!("'{}'", field.name), "given a value"));
            }
            source = Some((Some(field.name["with_".len()..].to_owned()), Located::of(field.value)));
        }
        let nothing = implied(&Map::new(), fields.position);
        let mut control =
            Fields::of(fields.take("loop_control").unwrap_or(&nothing), "'loop_control'")?;
        let Some((lookup, items)) = source else {
            return Ok(None);
        };
        let looping = Self {
            lookup,
            items,
            variable: control.located("loop_var"),
            index_variable: control.located("index_var"),
            label: control.located("label"),
            pause: shaped(&mut control, "pause", Shape::Number),
            extended: shaped(&mut control, "extended", Shape::Flag),
            extended_all_items: shaped(&mut control, "extended_allitems", Shape::Flag),
            break_when: control.each("break_when"),
        };
        control.finish()?;
        Ok(Some(looping))
    }
}
