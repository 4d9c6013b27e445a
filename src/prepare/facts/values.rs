//! Turns the numbers that Clang folded a constant into back into exact text.

use super::constants::*;
use super::ir::Ir;
use crate::wire::ValueFacts;

/// The outer `None` means that the module is not as expected.
pub fn read(module: &Ir<'_>, query: usize) -> Option<Result<ValueFacts, String>> {
    let numbers = module.numbers(query)?;
    let wide = || Some(u128::from(*numbers.get(1)?) | u128::from(*numbers.get(2)?) << 64);
    let real = || module.real(query).and_then(|(kind, literal)| Real::parse(kind, literal));
    let units = numbers.iter().skip(1);
    let value = match i32::try_from(*numbers.first()?).ok()? {
        BOOLEAN => Some((wide()? != 0).to_string()),
        SIGNED_INTEGER => Some((wide()? as i128).to_string()),
        UNSIGNED_INTEGER => Some(wide()?.to_string()),
        SINGLE => {
            Some(real()?.shortest(|decimal| Some(format!("{:?}", decimal.parse::<f32>().ok()?)))?)
        }
        DOUBLE => {
            Some(real()?.shortest(|decimal| Some(format!("{:?}", decimal.parse::<f64>().ok()?)))?)
        }
        EXTENDED => Some(real()?.exact()),
        NULL_POINTER => Some("nullptr".to_owned()),
        kind if kind == STRING + 1 => {
            String::from_utf8(units.map(|unit| *unit as u8).collect()).ok()
        }
        kind if kind == STRING + 2 => {
            String::from_utf16(&units.map(|unit| *unit as u16).collect::<Vec<_>>()).ok()
        }
        _ => units.map(|unit| char::from_u32(*unit as u32)).collect(),
    };
    let r#type = module.spelling(query)?;
    let not_text =
        || "the string is not valid Unicode; ask for its characters one by one".to_owned();
    Some(value.map(|value| ValueFacts { r#type, value }).ok_or_else(not_text))
}

enum Real {
    /// The sign, and the value `mantissa * 2^exponent`.
    Finite(bool, u128, i32),
    Infinite(bool),
    NotANumber,
}

impl Real {
    fn parse(kind: &str, literal: &str) -> Option<Self> {
        let hex = |prefix| u128::from_str_radix(literal.strip_prefix(prefix)?, 16).ok();
        // The bits, the widths of fraction and exponent, and whether the leading 1 is stored.
        let (bits, fraction_bits, exponent_bits, is_explicit) = match kind {
            "double" => (
                hex("0x").or_else(|| Some(literal.parse::<f64>().ok()?.to_bits().into()))?,
                52,
                11,
                false,
            ),
            "x86_fp80" => (hex("0xK")?, 63, 15, true),
            "fp128" => (hex("0xL")?.rotate_left(64), 112, 15, false),
            _ => return None,
        };
        let fraction = bits & ((1 << fraction_bits) - 1);
        let above = bits >> (fraction_bits + i32::from(is_explicit));
        let most = (1 << exponent_bits) - 1;
        let is_negative = above >> exponent_bits & 1 == 1;
        Some(match above as i32 & most {
            exponent if exponent == most && fraction == 0 => Self::Infinite(is_negative),
            exponent if exponent == most => Self::NotANumber,
            exponent => {
                let mantissa = fraction | u128::from(exponent != 0) << fraction_bits;
                Self::Finite(is_negative, mantissa, exponent.max(1) - most / 2 - fraction_bits)
            }
        })
    }

    fn shortest(&self, respell: impl Fn(&str) -> Option<String>) -> Option<String> {
        if matches!(self, Self::Finite(..)) { respell(&self.exact()) } else { Some(self.exact()) }
    }

    /// Every digit. A binary fraction always has a last one.
    fn exact(&self) -> String {
        let sign = |is_negative: bool| if is_negative { "-" } else { "" };
        let (is_negative, mantissa, exponent) = match *self {
            Self::Finite(is_negative, 0, _) => return format!("{}0.0", sign(is_negative)),
            Self::Finite(is_negative, mantissa, exponent) => (is_negative, mantissa, exponent),
            Self::Infinite(is_negative) => return format!("{}inf", sign(is_negative)),
            Self::NotANumber => return "nan".to_owned(),
        };
        // Dividing by 2 is multiplying by 5 and moving the point. The lowest digit comes first.
        let mut digits: Vec<u8> =
            mantissa.to_string().bytes().rev().map(|digit| digit - b'0').collect();
        for _ in 0..exponent.unsigned_abs() {
            let mut carry = 0;
            for digit in &mut digits {
                let product = *digit * if exponent < 0 { 5 } else { 2 } + carry;
                (*digit, carry) = (product % 10, product / 10);
            }
            if carry > 0 {
                digits.push(carry);
            }
        }
        let places = exponent.min(0).unsigned_abs() as usize;
        digits.resize(digits.len().max(places + 1), 0);
        let text: String = digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect();
        let (whole, fraction) = text.split_at(text.len() - places);
        format!("{}{whole}.{:0<1}", sign(is_negative), fraction.trim_end_matches('0'))
    }
}
