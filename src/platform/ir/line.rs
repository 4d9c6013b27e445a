//! The lines of LLVM's text that define a function, or declare or define a variable.

pub struct Global<'a> {
    pub kind: GlobalKind,
    /// As it is spelled, without any quotes.
    pub name: &'a str,
    /// What follows the name.
    pub rest: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GlobalKind {
    Function,
    Variable,
}

impl<'a> Global<'a> {
    /// `None` for any other line.
    pub fn parse(line: &'a str) -> Option<Self> {
        let kind = if line.starts_with("define ") {
            GlobalKind::Function
        } else if line.starts_with('@') && !line.contains(" alias ") {
            GlobalKind::Variable
        } else {
            return None;
        };
        let (name, rest) = mentions(line).next()?;
        Some(Self { kind, name, rest })
    }

    /// Whether it has no name in an object file.
    pub fn is_private(&self) -> bool {
        self.rest.starts_with(" = private ")
    }
}

/// Each global that a text names, with the text after it.
pub fn mentions(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        loop {
            let (mark, after) = rest.split_at(rest.find(['@', '"'])? + 1);
            if mark.ends_with('"') {
                rest = after.split_once('"')?.1;
                continue;
            }
            let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-$._".contains(it);
            let name;
            (name, rest) = match after.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => after.split_at(after.find(|it| !is_in_name(it)).unwrap_or(after.len())),
            };
            return Some((name, rest));
        }
    })
}
