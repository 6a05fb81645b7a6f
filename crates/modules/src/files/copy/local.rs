//! Plans a copy from one place on the node to another.

use nix::unistd::{getegid, geteuid};

use super::placement::{Placement, Step, Write, content_diff, linking, settling};
use super::source::{Content, Item, Kind, not_a_file};
use crate::files::tree;
use crate::sys::{Algorithm, path};
use crate::{Attributes, Failure, Mode, Node, NodePath, Plan, Report, Result};

pub fn plan(
    node: &Node,
    placement: &Placement,
    src: &NodePath,
    follow_links: bool,
) -> Result<Plan<Step>> {
    let source = src.metadata().map_err(|_| Failure::new(format!("Source {src} not found")))?;
    let content = match source.file_type() {
        kind if kind.is_dir() => None,
        kind if kind.is_file() => Some(Content::on_node(src)?),
        _ => return Err(not_a_file(src)),
    };
    content.iter().try_for_each(|content| placement.verify(content))?;

    let mut steps = Vec::new();
    let name = if src.as_str().ends_with('/') { None } else { src.file_name() }.unwrap_or_default();
    let creates_folder = placement.dest.as_str().ends_with('/') && !placement.dest.exists();
    let mut dest = placement.dest.to_path_buf();
    if creates_folder {
        steps.push(Step::MakeFolders(dest.clone(), placement.folder_attributes()));
    }
    if creates_folder || dest.is_dir() {
        dest.push(name);
    }
    if placement.follow && dest.is_symlink() && dest.exists() {
        dest = path::resolve(&dest);
    }
    let mut report = Report::new().with("dest", &dest).with("src", src);
    if !placement.force && dest.exists() {
        return Ok(Plan::unchanged(report.with("msg", "file already exists")));
    }
    if !creates_folder && !dest.exists() {
        placement.require_folder(&dest)?;
    }

    report.set("checksum", content.as_ref().map(|content| &content.sha1));
    report.set("md5sum", content.as_ref().and_then(|_| Algorithm::Md5.of_file(src).ok()));
    let source_mode = Item::file(src)?.mode;
    let attributes = placement.attributes_for(source_mode);
    match content {
        Some(content) if !dest.is_symlink() && content.is_at(&dest) => {
            steps.extend(settling(node, &dest, &attributes)?)
        }
        Some(content) => {
            if node.job().diff {
                report.set("diff", vec![content_diff(node, &dest, &content, src)?]);
            }
            let attributes =
                if dest.exists() { as_the_source(attributes, source_mode) } else { attributes };
            steps.push(Step::Write(Write {
                content,
                path: dest,
                attributes,
                modified: source.modified().ok(),
            }));
        }
        None => {
            let root = placement.dest.join(name);
            steps.extend(plan_folder(
                node,
                placement,
                Item { name: root, ..Item::file(src)? },
                follow_links,
            )?);
            steps.extend(match dest.exists() {
                true => settling(node, &dest, &attributes)?,
                false => Some(Step::Settle(dest, attributes)),
            });
        }
    }
    Ok(Plan::new(steps, report))
}

/// As under Ansible, a file that such a copy replaces passes on neither its owner nor its mode.
fn as_the_source(mut attributes: Attributes, source_mode: u32) -> Attributes {
    let bits = attributes.mode.and_then(|mode| mode.resolve(source_mode, false));
    attributes.mode = Some(Mode::Bits(bits.unwrap_or(source_mode)));
    attributes.owner.get_or_insert_with(|| geteuid().to_string());
    attributes.group.get_or_insert_with(|| getegid().to_string());
    attributes
}

/// Each copy has its source's mode. The owner and group go to all that the destination holds.
fn plan_folder(
    node: &Node,
    placement: &Placement,
    root: Item,
    follow_links: bool,
) -> Result<Vec<Step>> {
    let Attributes { owner, group, .. } = placement.attributes.with_numeric_ids();
    let ownership = Attributes { owner, group, ..Attributes::default() };
    let with_mode =
        |item: &Item| Attributes { mode: Some(Mode::Bits(item.mode)), ..ownership.clone() };
    let mut steps = Vec::new();
    if ownership.are_given() && root.name.exists() {
        for path in tree::descendants(&root.name).iter().chain([&root.name]) {
            steps.extend(settling(node, path, &ownership)?);
        }
    }
    // Modes of folders come last, since they may forbid writing.
    let mut closing = Vec::new();
    let contents = Item::contents(&root.origin, &root.name, follow_links)?;
    for item in [Item { kind: Kind::Folder, ..root }].into_iter().chain(contents) {
        let path = item.name.clone();
        match item.kind {
            Kind::Folder if path.is_dir() => {}
            Kind::Folder => {
                steps.push(Step::MakeFolders(path.clone(), ownership.clone()));
                closing.push(Step::Settle(path, with_mode(&item)));
            }
            Kind::Link => {
                if let Some(step) = linking(&path, &item.origin) {
                    steps.extend([step, Step::Settle(path, ownership.clone())]);
                }
            }
            Kind::File => {
                let content = Content::on_node(&item.origin)?;
                if !content.is_at(&path) {
                    let modified = item.origin.metadata().and_then(|file| file.modified()).ok();
                    let path = path::resolve(&path);
                    steps.push(Step::Write(Write {
                        content,
                        path,
                        attributes: with_mode(&item),
                        modified,
                    }));
                }
            }
        }
    }
    steps.extend(closing.into_iter().rev());
    Ok(steps)
}
