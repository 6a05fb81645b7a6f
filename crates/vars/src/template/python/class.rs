//! The names of classes. ansible-core 2.18 has several of its own for text.

use std::rc::Rc;

use super::Data;
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, nested};
use crate::value::{Form, Text};

/// Each module with its classes. A class that is not here is built in.
const MODULES: [(&str, &str); 7] = [
    ("ansible.parsing.yaml.objects", "AnsibleUnicode AnsibleVaultEncryptedUnicode"),
    ("ansible.utils.unsafe_proxy", "AnsibleUnsafeText NativeJinjaUnsafeText"),
    ("ansible.utils.native_jinja", "NativeJinjaText"),
    ("ansible.vars.hostvars", "HostVars HostVarsVars"),
    ("datetime", "date datetime time timedelta timezone"),
    ("jinja2.utils", "Namespace Cycler Joiner"),
    ("markupsafe", "Markup"),
];

impl Data {
    /// What `type_debug` says.
    pub fn class_name(&self, context: &Context) -> &'static str {
        match self {
            Self::Dict(dict) => dict.special_class().unwrap_or("dict"),
            Self::Undefined(fault) => undefined_class(fault, context),
            Self::Str(text) if context.is_legacy() => match text.form() {
                Form::Yaml => "AnsibleUnicode",
                Form::Plain if !text.is_trusted() => "AnsibleUnsafeText",
                Form::Verbatim => "NativeJinjaText",
                Form::Decrypted => "AnsibleVaultEncryptedUnicode",
                _ => self.type_name(),
            },
            other => other.type_name(),
        }
    }

    /// The first of these classes that it has or holds. None may be a plain `str`, `list` or `dict`.
    pub fn find_class(&self, classes: &[&str]) -> Outcome<Option<&'static str>> {
        let members = match (self, self.unchanged().map(|value| value.contents())) {
            (_, Some(contents)) if !contents.collection && !contents.changed_by_printing => {
                return Ok(None);
            }
            _ if classes.contains(&self.type_name()) => return Ok(Some(self.type_name())),
            (Self::List(_), _) if let Some((_, added)) = self.settled_start() => added,
            (Self::Dict(_), _) if let Some((_, added)) = self.settled_start() => {
                Rc::new(added.iter().skip(1).step_by(2).cloned().collect())
            }
            (Self::List(_) | Self::Tuple(_), _) => self.items()?,
            (Self::Dict(dict), _) => dict.values().into(),
            _ => return Ok(None),
        };
        nested(|| members.iter().find_map(|it| it.find_class(classes).transpose()).transpose())
    }

    /// What was made from `source` by a method, or by a filter that calls one, has its class.
    #[must_use]
    pub fn in_class_of(self, source: &Text) -> Self {
        let members =
            |items: &[Self]| items.iter().map(|it| it.clone().in_class_of(source)).collect();
        match (self, source.form()) {
            (Self::Str(text), Form::Markup) => Self::markup(text),
            (Self::Str(text), Form::Plain) if !source.is_trusted() => {
                text.in_form(Form::Plain).into()
            }
            (Self::List(list), Form::Markup) => Vec::into(members(&list.items())),
            (Self::Tuple(items), Form::Markup) => Self::tuple(members(&items)),
            (other, _) => other,
        }
    }
}

fn undefined_class(fault: &Fault, context: &Context) -> &'static str {
    match (context.is_legacy(), fault.sealed_vault()) {
        (true, Some(_)) => "AnsibleVaultEncryptedUnicode",
        (true, None) => "AnsibleUndefined",
        (false, Some(_)) => "VaultExceptionMarker",
        (false, None) if fault.is_undefined() => "UndefinedMarker",
        (false, None) => "CapturedExceptionMarker",
    }
}

/// With its module, as Python prints a class.
pub fn qualified(class: &str) -> String {
    let home = MODULES.iter().find(|(_, classes)| classes.split(' ').any(|known| known == class));
    home.map_or_else(|| class.to_owned(), |(module, _)| format!("{module}.{class}"))
}
