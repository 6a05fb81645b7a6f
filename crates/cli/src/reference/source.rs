//! Reads parameter structs from the source, so that their doc comments cost the agent nothing.

use std::fs;
use std::path::Path;

use syn::{Attribute, Expr, Field, GenericArgument, Item, Lit, Meta, PathArguments, Type, UseTree};

pub struct Sources(Vec<Module>);

struct Module {
    /// As `modules::files::copy`.
    path: String,
    items: Vec<Item>,
}

pub struct Description {
    pub text: String,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    /// The name, then its aliases.
    pub names: Vec<String>,
    pub kind: String,
    pub is_required: bool,
    pub default: Option<String>,
    pub meaning: String,
}

impl Sources {
    /// `crates` is the folder of that name.
    pub fn read(crates: &Path) -> Self {
        let mut modules = Vec::new();
        for name in ["base", "bundle", "kube", "modules", "playbook"] {
            let root = crates.join(name).join("src");
            let pattern = format!("{}/**/*.rs", glob::Pattern::escape(&root.to_string_lossy()));
            for file in glob::glob(&pattern).unwrap().map(Result::unwrap) {
                let within = file.strip_prefix(&root).unwrap().with_extension("");
                let within = within.to_string_lossy().trim_end_matches("/mod").replace('/', "::");
                let items = syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap().items;
                modules.push(Module { path: format!("{name}::{within}"), items });
            }
        }
        Self(modules)
    }

    /// `path` is a struct's, as `modules::files::copy::Copy`.
    pub fn describe(&self, path: &str) -> Description {
        let (module, name) = path.rsplit_once("::").unwrap();
        let module = self.0.iter().find(|found| found.path == module).unwrap();
        self.description(module, name)
    }

    fn description(&self, within: &Module, name: &str) -> Description {
        let Some((module, Item::Struct(item))) = self.find(within, name) else {
            panic!("{} names no struct {name}", within.path)
        };
        let fields = item.fields.iter().filter(|field| field.ident.is_some());
        let parameters = fields.flat_map(|field| self.parameters(module, &item.attrs, field));
        Description { text: doc_comment(&item.attrs), parameters: parameters.collect() }
    }

    /// The type that a name means in a module: its own, or else the nearest that it may import.
    fn find(&self, within: &Module, name: &str) -> Option<(&Module, &Item)> {
        let origin = within.items.iter().find_map(|item| match item {
            Item::Use(import) => imported_from(&import.tree, "", name),
            _ => None,
        });
        let nearness = |module: &Module| {
            let shared =
                module.path.split("::").zip(within.path.split("::")).take_while(|(a, b)| a == b);
            // The framework's types are imported from the root of their crate.
            let origin = origin
                .as_deref()
                .map(|name| if matches!(name, "crate" | "module") { "framework" } else { name });
            let is_origin = module.path.split("::").any(|part| Some(part) == origin);
            let is_shared = module.path.contains("framework");
            (
                module.path == within.path,
                is_origin,
                shared.count(),
                is_shared,
                -(module.path.len() as isize),
            )
        };
        let items =
            self.0.iter().flat_map(|module| module.items.iter().map(move |item| (module, item)));
        let named = items.filter(|(_, item)| match item {
            Item::Struct(item) => item.ident == name,
            Item::Enum(item) => item.ident == name,
            _ => false,
        });
        named.max_by_key(|(module, _)| nearness(module))
    }

    fn parameters(
        &self,
        module: &Module,
        container: &[Attribute],
        field: &Field,
    ) -> Vec<Parameter> {
        let mut names =
            spellings(&field.ident.as_ref().unwrap().to_string(), &field.attrs, container);
        let (outer, inner) = type_name(&field.ty);
        match names[0].as_str() {
            group if group.starts_with('*') => return self.description(module, &outer).parameters,
            crate::loader::key_value::FREE_FORM => names.rotate_left(1),
            hidden if hidden.starts_with('_') => return Vec::new(),
            _ if !settings(&field.attrs, "skip").is_empty() => return Vec::new(),
            _ => {}
        }
        let default =
            settings(&field.attrs, "default").pop().or(settings(container, "default").pop());
        let (kind, usual_choice) =
            self.kind(module, inner.filter(|_| outer == "Option").unwrap_or(&field.ty));
        vec![Parameter {
            names,
            kind,
            is_required: outer != "Option" && default.is_none(),
            default: match default.as_deref() {
                Some("yes") => Some("true".into()),
                Some("") if outer != "Option" => usual_choice,
                _ => None,
            },
            meaning: doc_comment(&field.attrs).replace('\n', " "),
        }]
    }

    /// A type in the user's words, and its default if it is a list of choices.
    fn kind(&self, module: &Module, written: &Type) -> (String, Option<String>) {
        let (name, inner) = type_name(written);
        let kind = match (name.as_str(), self.find(module, &name)) {
            ("bool", _) => "boolean",
            ("u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64", _) => "integer",
            ("f64", _) => "number",
            ("NodePath" | "PathBuf", _) => "path",
            ("Value", _) => "any",
            ("Mode", Some((home, _))) if home.path.contains("framework") => "mode",
            ("Map" | "BTreeMap" | "IndexMap", _) => "mapping",
            ("Vec", _) => {
                let (item, _) = self.kind(module, inner.unwrap());
                return (
                    if item.starts_with('`') { format!("list of {item}") } else { "list".into() },
                    None,
                );
            }
            (_, Some((_, Item::Enum(choices))))
                if choices.variants.iter().all(|choice| choice.fields.is_empty()) =>
            {
                let spelt = |choice: &syn::Variant| {
                    spellings(&choice.ident.to_string(), &choice.attrs, &choices.attrs)
                };
                let is_default = |choice: &&syn::Variant| {
                    choice.attrs.iter().any(|mark| mark.path().is_ident("default"))
                };
                let all: Vec<_> = choices
                    .variants
                    .iter()
                    .flat_map(spelt)
                    .map(|name| format!("`{name}`"))
                    .collect();
                return (
                    all.join(", "),
                    choices.variants.iter().find(is_default).map(|choice| spelt(choice).remove(0)),
                );
            }
            (_, Some((_, Item::Struct(item))))
                if matches!(item.fields, syn::Fields::Named(_))
                    && !settings(&item.attrs, "deny_unknown_fields").is_empty() =>
            {
                "mapping"
            }
            _ => "text",
        };
        (kind.to_owned(), None)
    }
}

/// The module from which a `use` takes this name.
fn imported_from(tree: &UseTree, parent: &str, name: &str) -> Option<String> {
    match tree {
        UseTree::Path(path) => imported_from(&path.tree, &path.ident.to_string(), name),
        UseTree::Group(group) => {
            group.items.iter().find_map(|tree| imported_from(tree, parent, name))
        }
        UseTree::Name(last) if last.ident == name => Some(parent.to_owned()),
        _ => None,
    }
}

/// A type's name, and its first type argument.
fn type_name(written: &Type) -> (String, Option<&Type>) {
    let Type::Path(path) = written else { return (String::new(), None) };
    let last = path.path.segments.last().unwrap();
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return (last.ident.to_string(), None);
    };
    let inner = arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    });
    (last.ident.to_string(), inner)
}

/// The name that serde gives a field or a variant, then its aliases.
fn spellings(identifier: &str, own: &[Attribute], container: &[Attribute]) -> Vec<String> {
    let identifier = identifier.trim_start_matches("r#");
    let marked = identifier.char_indices().flat_map(|(at, letter)| {
        (at > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    });
    let snake: String = marked.collect();
    let usual = match settings(container, "rename_all").pop().as_deref() {
        None => identifier.to_owned(),
        Some("snake_case") => snake,
        Some("kebab-case") => snake.replace('_', "-"),
        Some("lowercase") => identifier.to_lowercase(),
        Some("UPPERCASE") => identifier.to_uppercase(),
        Some(style) => panic!("the reference does not know rename_all = {style}"),
    };
    std::iter::once(settings(own, "rename").pop().filter(|name| !name.is_empty()).unwrap_or(usual))
        .chain(settings(own, "alias"))
        .collect()
}

/// The values of one `#[serde(...)]` setting; empty text for one that has no value.
fn settings(attributes: &[Attribute], wanted: &str) -> Vec<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let parser = syn::punctuated::Punctuated::<Meta, syn::Token![,]>::parse_terminated;
    let all = lists.flat_map(|list| list.parse_args_with(parser).unwrap());
    all.filter(|setting| setting.path().is_ident(wanted)).map(|setting| text_of(&setting)).collect()
}

fn text_of(setting: &Meta) -> String {
    match setting.require_name_value().map(|pair| &pair.value) {
        Ok(Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. })) => text.value(),
        _ => String::new(),
    }
}

fn doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"))
        .map(|line| text_of(&line.meta));
    lines
        .map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}
