//! Turns the numbers that Clang folded a constant into back into exact text.

use super::constants::*;
use super::ir::Ir;
use crate::wire::ValueFacts;

/// The outer `None` means that the module is not as expected.
pub fn read(module: &Ir<'_>, query: usize) -> Option<Result<ValueFacts, String>> {
    let numbers = module.numbers(query)?;
    let wide = || Some(u128::from(*numbers.get(1)?) | u128::from(*numbers.get(2)?) << 64);
    let real = || Real::from_numbers(&numbers[1..]);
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
    /// Reads what `__constant` gives for a floating type.
    fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let [class, sign, exponent, parts @ ..] = numbers else { return None };
        let is_negative = *sign != 0;
        let mantissa = parts.iter().fold(0, |high, part| high << 32 | u128::from(*part));
        Some(match i32::try_from(*class).ok()? {
            INFINITE => Self::Infinite(is_negative),
            NOT_A_NUMBER => Self::NotANumber,
            FINITE => {
                Self::Finite(is_negative, mantissa, *exponent as i32 - 32 * parts.len() as i32)
            }
            _ => return None,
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
