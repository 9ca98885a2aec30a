//! Lets serde read a tree. An error takes the place of the innermost value that it came from.

use std::fmt;
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};

use super::{Entry, Shape, Tree};
use crate::defect::{Code, Defect, Source, Span, suggest};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    code: Code,
    message: String,
    help: Option<String>,
    span: Option<Span>,
}

impl Error {
    fn new(code: Code, message: String, help: impl Into<Option<String>>) -> Self {
        Self { code, message, help: help.into(), span: None }
    }

    pub(crate) fn into_defect(self, source: &Arc<Source>) -> Defect {
        let mut defect = source.defect(self.code, &self.span.unwrap_or_default(), self.message);
        if let Some(help) = self.help {
            defect.help(help);
        }
        defect
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(Code::BadValue, message.to_string(), None)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(Code::UnknownKey, format!("unknown key `{field}`"), suggest(field, expected))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(Code::BadValue, format!("`{variant}` is not known here"), suggest(variant, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(Code::MissingKey, format!("`{field}` is missing"), format!("add `{field}:`"))
    }
}

impl Tree {
    fn placed<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| Error { span: error.span.or_else(|| Some(self.span.clone())), ..error })
    }

    fn expected<T>(&self, what: &str, help: &str) -> Result<T, Error> {
        let message = format!("expected {what}, found {}", self.found());
        self.placed(Err(Error::new(Code::BadValue, message, help.to_owned())))
    }
}

fn pairs(entries: &[Entry]) -> MapDeserializer<'_, impl Iterator<Item = (&Tree, &Tree)>, Error> {
    MapDeserializer::new(entries.iter().map(|entry| (&entry.key, &entry.value)))
}

impl<'de> IntoDeserializer<'de, Error> for &'de Tree {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward {
    ($to:ident: $($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value, Error> {
            self.$to(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Tree {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.shape() {
            Shape::List(_) => self.deserialize_seq(visitor),
            Shape::Map(_) => self.deserialize_map(visitor),
            _ if self.is_null() => self.placed(visitor.visit_unit()),
            _ if self.boolean().is_some() => self.deserialize_bool(visitor),
            _ if self.number().is_some() => self.deserialize_f64(visitor),
            Shape::Scalar { .. } => self.deserialize_str(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(boolean) = self.boolean() else {
            return self
                .expected("`true` or `false`", "`yes` and `no` are text, and so is anything in quotes");
        };
        self.placed(visitor.visit_bool(boolean))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(number) = self.number() else {
            return self.expected("a number", "write it like `0.5`, without quotes or a unit");
        };
        self.placed(number.deserialize_any(visitor).map_err(de::Error::custom))
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.number() {
            Some(number) if !number.is_f64() => {
                self.placed((&number).deserialize_any(visitor).map_err(|_| {
                    Error::new(
                        Code::BadValue,
                        format!("{number} is out of range"),
                        "use a smaller, positive number".to_owned(),
                    )
                }))
            }
            _ => self.expected("a whole number", "write it in digits, without quotes or a leading zero"),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text() {
            Some(text) if !self.is_null() => self.placed(visitor.visit_borrowed_str(text)),
            _ => self.expected("text", "write it after the key, in quotes if it holds brackets"),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placed(if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        self.placed(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.shape() {
            Shape::List(items) => &items[..],
            _ if self.is_null() => &[],
            _ => return self.expected("a list", "write `[A, B]`, or one `- ITEM` on each line"),
        };
        self.placed(SeqDeserializer::new(items.iter()).deserialize_any(visitor))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = match self.shape() {
            Shape::Map(entries) => &entries[..],
            _ if self.is_null() => &[],
            _ => return self.expected("a map", "write one `KEY: VALUE` on each line"),
        };
        self.placed(pairs(entries).deserialize_any(visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.placed(match self.shape() {
            Shape::Scalar { text, .. } => visitor.visit_enum(text.as_str().into_deserializer()),
            Shape::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(pairs(entries)))
            }
            _ => self.expected("a name, or a map with one key", "write `NAME` or `{NAME: VALUE}`"),
        })
    }

    forward!(deserialize_u64: deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128());
    forward!(deserialize_f64: deserialize_f32());
    forward!(deserialize_str: deserialize_string() deserialize_char() deserialize_identifier()
        deserialize_bytes() deserialize_byte_buf());
    forward!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));
    forward!(deserialize_map: deserialize_struct(&'static str, &'static [&'static str]));
    forward!(deserialize_any: deserialize_unit() deserialize_unit_struct(&'static str)
        deserialize_ignored_any());
}
