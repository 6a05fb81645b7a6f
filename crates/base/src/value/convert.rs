//! Rust's own types as values. Text made this way is untrusted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Map, Text, Value, bytes};

macro_rules! conversions {
    ($($($source:ty),+ => |$name:ident| $body:expr;)+) => {$($(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $body
            }
        }
    )+)+};
}

conversions! {
    bool => |flag| Self::Bool(flag);
    i32, i64, u8, u16, u32, u64 => |number| Self::Int(number.into());
    i128 => |number| Self::Int(number);
    usize => |number| Self::Int(number as i128);
    f64 => |number| Self::Float(number);
    &str, String => |text| Self::Str(text.into());
    &String => |text| text.as_str().into();
    Text => |text| Self::Str(text);
    &Text => |text| Self::Str(text.clone());
    &Path, PathBuf, &PathBuf => |path| bytes::to_text(path.as_os_str().as_encoded_bytes()).into();
    Map => |map| Self::Map(Arc::new(map));
    &Value => |value| value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Arc::new(Vec::from_iter(items.into_iter().map(Into::into)).into()))
    }
}
