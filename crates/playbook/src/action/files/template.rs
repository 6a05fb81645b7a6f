use std::path::PathBuf;

use serde::Deserialize;

use super::{copy, require_src_and_dest};
use crate::action::{Call, Result, wording};
use crate::module::files::copy::{Item, Placement, Shape};
use crate::module::{FileEffect, Traits, parameters};
use crate::sys::{Encoding, Failure};
use crate::template::{FileOptions, Renderer};
use crate::value::Map;

pub const TRAITS: Traits = Traits {
    ignores: |name| matches!(name, "remote_src" | "decrypt"),
    exact_check_mode: true,
    file_effect: |args| FileEffect::of_sending(args, false),
    source_file: |args| Some(("templates", args.get("src")?)),
    ..Traits::NONE
};

/// Render a Jinja template and put the result on the node.
///
/// It is written as `copy` writes a file, and returns the same.
///
/// ```yaml
/// - template: { src: kubelet.yaml.j2, dest: /etc/kubernetes/kubelet.yaml, mode: "0644" }
///   notify: Restart kubelet
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    /// The template, looked for under `templates/`.
    src: String,
    #[serde(rename = "*placement")]
    placement: Placement,
    /// The encoding of the result; by default `utf-8`.
    #[serde(default)]
    output_encoding: Encoding,
    /// How lines end: `\n`, the default, `\r` or `\r\n`.
    newline_sequence: Option<String>,
    /// Remove the newline after a block tag; true by default.
    trim_blocks: Option<bool>,
    /// Remove the spaces before a block tag.
    lstrip_blocks: Option<bool>,
    /// What stands for `{%`.
    block_start_string: Option<String>,
    /// What stands for `%}`.
    block_end_string: Option<String>,
    /// What stands for `{{`.
    variable_start_string: Option<String>,
    /// What stands for `}}`.
    variable_end_string: Option<String>,
    /// What stands for `{#`.
    comment_start_string: Option<String>,
    /// What stands for `#}`.
    comment_end_string: Option<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    if call.has("state") {
        return Err(Failure::new("'state' cannot be specified on a template").into());
    }
    require_src_and_dest(call)?;
    let (source, bytes) = render(&call.args, call.renderer)?;
    copy::send_bytes(call, Shape::File, Item::file(&source)?, bytes).await
}

pub fn rehearse(args: &Map, renderer: &Renderer) -> Result<()> {
    render(args, renderer).map(drop)
}

/// The template's file, and what it gives.
fn render(args: &Map, renderer: &Renderer) -> Result<(PathBuf, Vec<u8>)> {
    let task: Template = parameters("template", args)?;
    let source = renderer.find_file("templates", &task.src)?;
    let newline_sequence =
        task.newline_sequence.map(|text| text.replace("\\r", "\r").replace("\\n", "\n"));
    if !matches!(newline_sequence.as_deref(), None | Some("\n" | "\r" | "\r\n")) {
        return Err(Failure::new(r"newline_sequence needs to be one of: \n, \r or \r\n").into());
    }
    let options = FileOptions {
        trim_blocks: task.trim_blocks,
        lstrip_blocks: task.lstrip_blocks,
        newline_sequence,
        block_start_string: task.block_start_string,
        block_end_string: task.block_end_string,
        variable_start_string: task.variable_start_string,
        variable_end_string: task.variable_end_string,
        comment_start_string: task.comment_start_string,
        comment_end_string: task.comment_end_string,
        destination: args.get("dest").map(ToString::to_string),
        name: Some(task.src.clone()),
        ..FileOptions::default()
    };
    let text = renderer.render_file(&source, &options);
    let text = text.map_err(|error| wording::in_template_file(error, renderer.dialect()))?;
    let bytes = task.output_encoding.encode(&text).ok_or_else(|| {
        Failure::new(format!(
            "{} for {} has characters that output_encoding lacks",
            task.src, task.placement.dest
        ))
    })?;
    Ok((source, bytes))
}
