//! Checks a request's `arguments` against an entry's parameters, and packs them as
//! `module-maps/arguments.hpp` reads them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::wire::{Arguments, Code, Diagnostic, json};

/// A parameter's type, as the provider's own code describes it. A size is in bytes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ParameterType {
    Bool,
    Signed(usize),
    Unsigned(usize),
    Floating(usize),
    String,
    CString,
    Optional(Box<Self>),
    List(Box<Self>),
    Array(Box<Self>, usize),
    Tuple(Vec<Self>),
    Map(Box<Self>),
}

/// The path to the value at fault, and what is wrong with it.
struct TypeError {
    path: String,
    why: String,
}

/// How much of a value an error quotes.
const EXCERPT: usize = 60;

pub fn pack(
    entry: &str,
    arguments: &Arguments,
    parameters: &[ParameterType],
) -> Result<Vec<u8>, Diagnostic> {
    let text = arguments.as_json();
    let packed = json::with_stack_for(text, || {
        let values: Vec<&RawValue> = read(text, "a list")?;
        if values.len() != parameters.len() {
            let why =
                format!("`{entry}` takes {}, but was given {}", parameters.len(), values.len());
            return Err(TypeError::new(why));
        }
        let mut out = Vec::new();
        pack_each(values.into_iter().zip(parameters), &mut out)?;
        Ok(out)
    });
    let packed = packed.map_err(TypeError::new).and_then(|packed| packed);
    packed.map_err(|TypeError { path, why }| {
        Code::InvalidRequest.error(format!("arguments{path}: {why}"))
    })
}

impl ParameterType {
    fn pack(&self, value: &str, out: &mut Vec<u8>) -> Result<(), TypeError> {
        match self {
            Self::Bool => out.push(read::<bool>(value, "`true` or `false`")?.into()),
            Self::Signed(size) => {
                out.extend(signed(value, *size)?.to_le_bytes().iter().take(*size))
            }
            Self::Unsigned(size) => {
                out.extend(unsigned(value, *size)?.to_le_bytes().iter().take(*size))
            }
            Self::Floating(size) => pack_text(&floating(value, *size)?, out),
            Self::String => pack_text(&read::<String>(value, "a string")?, out),
            Self::CString => {
                let text: String = read(value, "a string")?;
                if text.contains('\0') {
                    return Err(expected("a string without NUL", value));
                }
                pack_text(&text, out);
            }
            Self::Optional(_) if value == "null" => out.push(0),
            Self::Optional(inner) => {
                out.push(1);
                inner.pack(value, out)?;
            }
            Self::List(element) => {
                let items: Vec<&RawValue> = read(value, "a list")?;
                pack_count(items.len(), out);
                pack_each(items.into_iter().map(|item| (item, &**element)), out)?;
            }
            Self::Array(element, count) => {
                pack_each(list_of(*count, value)?.into_iter().map(|it| (it, &**element)), out)?;
            }
            Self::Tuple(elements) => {
                pack_each(list_of(elements.len(), value)?.into_iter().zip(elements), out)?;
            }
            Self::Map(element) => {
                let members: BTreeMap<String, &RawValue> = read(value, "an object")?;
                pack_count(members.len(), out);
                for (key, member) in members {
                    pack_text(&key, out);
                    element
                        .pack(member.get(), out)
                        .map_err(|it| it.within(format!("[{key:?}]")))?;
                }
            }
        }
        Ok(())
    }
}

impl TypeError {
    fn new(why: String) -> Self {
        Self { path: String::new(), why }
    }

    fn within(self, step: String) -> Self {
        Self { path: step + &self.path, why: self.why }
    }
}

fn pack_each<'a>(
    items: impl Iterator<Item = (&'a RawValue, &'a ParameterType)>,
    out: &mut Vec<u8>,
) -> Result<(), TypeError> {
    for (at, (item, kind)) in items.enumerate() {
        kind.pack(item.get(), out).map_err(|misfit| misfit.within(format!("[{at}]")))?;
    }
    Ok(())
}

fn pack_count(count: usize, out: &mut Vec<u8>) {
    out.extend(count.to_le_bytes());
}

fn pack_text(text: &str, out: &mut Vec<u8>) {
    pack_count(text.len(), out);
    out.extend(text.as_bytes());
    out.push(0);
}

fn list_of(count: usize, value: &str) -> Result<Vec<&RawValue>, TypeError> {
    let wanted = format!("a list of {count}");
    let items: Vec<_> = read(value, &wanted)?;
    if items.len() == count { Ok(items) } else { Err(expected(&wanted, value)) }
}

/// The bits of a 128-bit integer that one of `size` bytes lacks.
fn spare_bits(size: usize) -> usize {
    128 - 8 * size.clamp(1, 16)
}

fn signed(value: &str, size: usize) -> Result<i128, TypeError> {
    let (least, most) = (i128::MIN >> spare_bits(size), i128::MAX >> spare_bits(size));
    let number = value.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| expected(&format!("an integer from {least} to {most}"), value))
}

fn unsigned(value: &str, size: usize) -> Result<u128, TypeError> {
    let most = u128::MAX >> spare_bits(size);
    let number = value.parse().ok().filter(|number| *number <= most);
    number.ok_or_else(|| expected(&format!("an integer from 0 to {most}"), value))
}

/// A text for `strtod` and its kin. It has no decimal point, which would depend on the locale.
fn floating(value: &str, size: usize) -> Result<String, TypeError> {
    /// Every `long double` is less than ten to this power.
    const LONG_DOUBLE_DIGITS: i64 = 4932;

    if [r#""nan""#, r#""inf""#, r#""-inf""#].contains(&value) {
        return Ok(value.trim_matches('"').to_owned());
    }
    let (mantissa, exponent) = value.split_once(['e', 'E']).unwrap_or((value, "0"));
    let (Ok(nearest), Ok(exponent)) = (value.parse::<f64>(), exponent.parse::<i32>()) else {
        return Err(expected("a number", value));
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let exponent = i64::from(exponent) - fraction.len() as i64;
    let magnitude = digits.trim_start_matches(['-', '0']).len() as i64 + exponent;
    let fits = match size {
        4 => value.parse().is_ok_and(f32::is_finite),
        8 => nearest.is_finite(),
        _ => nearest.is_finite() || magnitude <= LONG_DOUBLE_DIGITS,
    };
    if !fits {
        return Err(expected(&format!("a number that fits in {size} bytes"), value));
    }
    Ok(format!("{digits}e{exponent}"))
}

fn read<'a, T: Deserialize<'a>>(value: &'a str, wanted: &str) -> Result<T, TypeError> {
    serde_json::from_str(value).map_err(|_| expected(wanted, value))
}

fn expected(wanted: &str, found: &str) -> TypeError {
    let excerpt: String = found.chars().take(EXCERPT).collect();
    let rest = if excerpt.len() < found.len() { "..." } else { "" };
    TypeError::new(format!("expected {wanted}, but found {excerpt}{rest}"))
}
