//! Filters and tests by name.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use super::context::Context;
use super::error::{Fault, Outcome};
use super::python::{Args, Data};
use super::shared::Variants;
use super::{filters, foreign, limits, lookups, predicates};
pub use crate::bridge::Kind;
use crate::config::short_name;
use crate::diagnostic::redaction;
use crate::value::Text;

/// Filters whose result gives away a secret that they are given.
const ENCODERS: &str =
    "b64decode b64encode hash lower password_hash quote regex_escape upper urldecode urlencode";

/// Filters that call a method of their text, and so give text of the same class.
const CLASS_KEEPERS: &str = "capitalize center indent last lower reverse trim truncate upper";

/// The filter whose native result lacks fields that the installed one has.
const WITH_FEWER_FIELDS: &str = "x509_certificate_info";

/// A filter or a test: the subject, then the arguments.
pub type Function = fn(&Context, Data, Args) -> Outcome<Data>;

/// Names, separated by spaces, and their function. A name outside ansible.builtin is qualified.
pub type Table = &'static [(&'static str, Function)];

pub struct Registry<F>(HashMap<&'static str, F>);

impl<F: Copy> Registry<F> {
    /// A qualified name also answers to its last part, as Ansible's redirects have it.
    pub fn new(tables: &[&'static [(&'static str, F)]]) -> Self {
        let mut functions = HashMap::new();
        for (names, function) in tables.iter().copied().flatten() {
            for name in names.split(' ') {
                functions.insert(name, *function);
                functions.entry(name.rsplit('.').next().unwrap_or(name)).or_insert(*function);
            }
        }
        Self(functions)
    }

    pub fn get(&self, name: &str) -> Option<F> {
        self.0.get(short_name(name)).copied()
    }

    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.0.keys().copied().collect();
        names.sort_unstable();
        names
    }
}

static FILTERS: LazyLock<Registry<Function>> = LazyLock::new(|| Registry::new(filters::TABLES));
static TESTS: LazyLock<Registry<Function>> = LazyLock::new(|| Registry::new(predicates::TABLES));

pub struct Plugin {
    pub kind: Kind,
    pub name: Text,
    function: Option<Function>,
    tolerance: Tolerance,
    is_encoder: bool,
    keeps_class: bool,
    /// The results of this use of it in a template, once that has proved costly.
    pub results: OnceLock<Box<Variants>>,
}

/// Whether a function may be given something undefined.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Never,
    Always,
    In218,
}

impl Plugin {
    pub fn named(kind: Kind, name: &str) -> Self {
        let tolerance = match (kind, short_name(name)) {
            (
                Kind::Filter,
                "default" | "d" | "mandatory" | "ternary" | "type_debug" | "extract",
            )
            | (Kind::Test, "defined" | "undefined" | "vault_encrypted") => Tolerance::Always,
            (
                Kind::Test,
                "none" | "boolean" | "true" | "false" | "integer" | "float" | "number" | "string"
                | "mapping" | "sequence" | "sameas" | "callable",
            ) => Tolerance::In218,
            (Kind::Filter, "items") => Tolerance::In218,
            _ => Tolerance::Never,
        };
        let function = if kind == Kind::Test { TESTS.get(name) } else { FILTERS.get(name) };
        let [is_encoder, keeps_class] = [ENCODERS, CLASS_KEEPERS]
            .map(|names| names.split(' ').any(|listed| listed == short_name(name)));
        Self {
            kind,
            name: name.into(),
            function,
            tolerance,
            is_encoder,
            keeps_class,
            results: OnceLock::new(),
        }
    }

    pub fn takes_undefined(&self) -> bool {
        self.tolerance != Tolerance::Never
    }

    pub fn exists(&self, context: &Context) -> bool {
        self.function.is_some() || foreign::exists(context, self.kind, &self.name)
    }

    /// Whether a Python plugin of this name is used although there is a native one.
    fn gives_way(&self, context: &Context) -> bool {
        foreign::is_sites_own(context, self.kind, &self.name)
            || self.name.ends_with(WITH_FEWER_FIELDS)
                && foreign::exists(context, self.kind, &self.name)
    }

    fn keeping_secrets(
        &self,
        function: Function,
        context: &Context,
        subject: Data,
        args: Args,
    ) -> Outcome<Data> {
        let is_secret = self.is_encoder && subject.as_str().is_some_and(redaction::is_in);
        function(context, subject, args).inspect(|encoded| {
            if let Some(text) = encoded.as_str().filter(|_| is_secret) {
                redaction::remember_value(&text.into());
            }
        })
    }

    pub fn apply(&self, context: &Context, subject: Data, mut args: Args) -> Outcome<Data> {
        limits::scan(subject.as_str().map_or(0, str::len))?;
        let legacy = context.is_legacy();
        let tolerant =
            self.tolerance == Tolerance::Always || self.tolerance == Tolerance::In218 && legacy;
        let subject = match subject.fault().and_then(Fault::sealed_vault) {
            // It brings a password of its own.
            Some(vault) if short_name(&self.name) == "unvault" => vault.into(),
            _ => subject,
        };
        let undefined = std::iter::once(&subject).chain(&args.positional).find_map(Data::fault);
        let undefined = undefined.or_else(|| args.first_fault().filter(|_| !legacy));
        let native = self.function.filter(|_| !self.gives_way(context));
        let model = if let (true, Data::Str(text)) = (self.keeps_class, &subject) {
            Some(text.clone())
        } else {
            None
        };
        let result = match (undefined, native) {
            // An unknown name is an error even where a `default` would forgive the undefined value.
            (Some(_), None) if !self.exists(context) => {
                return foreign::call(context, self.kind, &self.name, &Args::default());
            }
            // Whether it takes something undefined is for the plugin to say.
            (Some(fault), None) if !fault.is_undefined() => Err(fault.clone()),
            (Some(fault), Some(_)) if !tolerant => Err(fault.clone()),
            (_, Some(function)) => self.keeping_secrets(function, context, subject, args),
            (_, None) => {
                args.positional.insert(0, subject);
                return foreign::call(context, self.kind, &self.name, &args);
            }
        };
        let result = result.and_then(Data::unrolled);
        let dialect = context.templar().dialect();
        match (result.map_err(|fault| fault.within(self.kind, &self.name, dialect)), model) {
            (Ok(made), Some(model)) => Ok(made.in_class_of(&model)),
            // Since 2.19 a fault passes along a chain of filters, as far as a `default` at its end.
            (Err(fault), _) if !legacy => Ok(Data::Undefined(fault.raised())),
            (result, _) => result,
        }
    }
}

pub fn is_native(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Filter => FILTERS.get(name).is_some(),
        Kind::Test => TESTS.get(name).is_some(),
        Kind::Lookup => lookups::LOOKUPS.get(name).is_some(),
    }
}

pub fn native_names(kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::Filter => FILTERS.names(),
        Kind::Test => TESTS.names(),
        Kind::Lookup => lookups::LOOKUPS.names(),
    }
}
