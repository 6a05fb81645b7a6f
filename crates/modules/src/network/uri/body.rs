//! A request's body, in each of its formats.

use std::path::Path;

use serde::Deserialize;

use crate::http::form_encode;
use crate::value::bytes::from_text;
use crate::value::{JsonStyle, Value};
use crate::{Failure, Result};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    FormUrlencoded,
    Json,
    #[default]
    Raw,
    FormMultipart,
}

pub struct Encoded {
    pub content_type: Option<String>,
    pub bytes: Option<Vec<u8>>,
}

/// Gives the content of a file that a form names.
pub type ReadFile<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>>;

impl Format {
    pub fn encode(self, body: &Value, read_file: ReadFile<'_>) -> Result<Encoded> {
        let (content_type, text) = match (self, body) {
            (Self::FormMultipart, _) => return multipart(body, read_file),
            (Self::Json, Value::Str(_)) => (Some("application/json"), Some(body.to_string())),
            (Self::Json, _) => {
                (Some("application/json"), Some(body.to_json(&JsonStyle::default())))
            }
            (Self::FormUrlencoded, _) => (Some("application/x-www-form-urlencoded"), form(body)?),
            (Self::Raw, Value::List(_) | Value::Map(_)) => {
                return Err(Failure::new(format!(
                    "body is {}, which needs a body_format such as json",
                    body.kind()
                )));
            }
            (Self::Raw, _) => (None, (!body.is_null()).then(|| body.to_string())),
        };
        Ok(Encoded {
            content_type: content_type.map(str::to_owned),
            bytes: text.map(|text| from_text(&text).into()),
        })
    }
}

fn form(body: &Value) -> Result<Option<String>> {
    let malformed = || {
        Failure::new(
            "failed to parse body as form_urlencoded: each item must be a name and a value",
        )
    };
    let fields: Vec<(&Value, &Value)> = match body {
        Value::Null => return Ok(None),
        Value::Map(fields) => fields.iter().collect(),
        Value::List(pairs) => pairs
            .iter()
            .map(|pair| match pair.as_list() {
                Some([name, value]) => Ok((name, value)),
                _ => Err(malformed()),
            })
            .collect::<Result<_>>()?,
        text => return Ok(Some(text.to_string())),
    };
    let mut pairs = Vec::new();
    for (name, values) in fields {
        let values = values
            .as_list()
            .unwrap_or(std::slice::from_ref(values))
            .iter()
            .filter(|value| !value.is_null());
        pairs.extend(
            values.map(|value| [name, value].map(|part| form_encode(&part.to_string())).join("=")),
        );
    }
    Ok(Some(pairs.join("&")))
}

/// The files that a multipart form takes its content from, in the order in which it reads them.
pub fn files_named(body: &Value) -> Result<Vec<String>> {
    let mut names = Vec::new();
    multipart(body, &mut |name| {
        names.push(name.to_owned());
        Ok(Vec::new())
    })?;
    Ok(names)
}

fn multipart(body: &Value, read_file: ReadFile<'_>) -> Result<Encoded> {
    let malformed = |cause: &str| Failure::because("failed to parse body as form-multipart", cause);
    let fields = body
        .as_map()
        .ok_or_else(|| Failure::new(format!("body must be mapping, cannot be {}", body.kind())))?;
    let mut fields: Vec<_> = fields.iter().map(|(name, field)| (name.to_string(), field)).collect();
    fields.sort_by(|left, right| left.0.cmp(&right.0));
    let boundary = format!("muster{:032x}", fastrand::u128(..));
    let quoted =
        |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace(['\r', '\n'], " ");
    let mut bytes = Vec::new();
    for (name, field) in fields {
        let part = |key| field.get(key).filter(|value| value.is_truthy()).map(ToString::to_string);
        let filename = part("filename");
        let content = match (field, part("content"), &filename) {
            (Value::Str(text), ..) => from_text(text).into(),
            (_, Some(content), _) => from_text(&content).into(),
            (_, None, Some(file)) => read_file(file)?,
            (Value::Map(_), ..) => {
                return Err(malformed("at least one of filename or content must be provided"));
            }
            _ => return Err(malformed("value must be a string, or mapping")),
        };
        let path = filename.as_deref().map(Path::new);
        let guessed = if field.as_map().is_some() { media_type(path) } else { "text/plain" };
        let kind = quoted(part("mime_type").as_deref().unwrap_or(guessed));
        let file = path
            .and_then(Path::file_name)
            .map(|file| format!("; filename=\"{}\"", quoted(&file.to_string_lossy())));
        let disposition =
            format!("form-data; name=\"{}\"{}", quoted(&name), file.unwrap_or_default());
        bytes.extend(
            format!(
                "--{boundary}\r\nContent-Type: {kind}\r\nContent-Disposition: {disposition}\r\n\r\n"
            )
            .bytes(),
        );
        bytes.extend(content.iter().chain(b"\r\n"));
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(Encoded {
        content_type: Some(format!("multipart/form-data; boundary=\"{boundary}\"")),
        bytes: Some(bytes),
    })
}

fn media_type(file: Option<&Path>) -> &'static str {
    match file
        .and_then(Path::extension)
        .and_then(|extension| extension.to_str())
        .unwrap_or_default()
    {
        "txt" => "text/plain",
        "html" | "htm" => "text/html",
        "csv" => "text/csv",
        "xml" => "application/xml",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "zip" => "application/zip",
        "tar" | "tgz" => "application/x-tar",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        _ => "application/octet-stream",
    }
}
