//! The lines of LLVM's text that declare or define a function, a variable or an alias.

pub struct Global<'a> {
    pub kind: GlobalKind,
    /// As it is spelled, without any quotes.
    pub name: &'a str,
    /// Where its linkage stands in the line, or would.
    pub linkage_at: usize,
    /// The words from there on that say how it is linked.
    traits: &'a str,
    /// What follows those and the name.
    pub rest: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GlobalKind {
    Function,
    /// A function that is only declared.
    Prototype,
    Variable,
    Constant,
    Alias,
    /// A function that the loader chooses.
    Chosen,
}

const WEAK: &[&str] = &["linkonce", "linkonce_odr", "weak", "weak_odr", "extern_weak", "common"];
const LOCAL: &[&str] = &["private", "internal"];
const ELSEWHERE: &[&str] = &["external", "extern_weak", "available_externally"];

const KEYWORDS: &[(&str, GlobalKind)] = &[
    (" global ", GlobalKind::Variable),
    (" constant ", GlobalKind::Constant),
    (" alias ", GlobalKind::Alias),
    (" ifunc ", GlobalKind::Chosen),
];

impl<'a> Global<'a> {
    /// `None` for any other line.
    pub fn parse(line: &'a str) -> Option<Self> {
        if line.starts_with('@') {
            let (name, after) = mentions(line).next()?;
            let after = after.strip_prefix(" =")?;
            let places =
                KEYWORDS.iter().filter_map(|(word, kind)| Some((after.find(word)?, word, kind)));
            let (at, word, &kind) = places.min_by_key(|(at, ..)| *at)?;
            let (traits, rest) = (&after[..at], &after[at + word.len()..]);
            return Some(Self {
                kind,
                name,
                linkage_at: line.len() - after.len() + 1,
                traits,
                rest,
            });
        }
        let (kind, start) = match line.split_once(' ')? {
            ("define", start) => (GlobalKind::Function, start),
            ("declare", start) => (GlobalKind::Prototype, start),
            _ => return None,
        };
        let (name, rest) = mentions(start).next()?;
        // The name of a type may have any word in it.
        let traits = start.split(['%', '@']).next()?;
        Some(Self { kind, name, linkage_at: line.len() - start.len(), traits, rest })
    }

    /// Whether it is one of LLVM's own functions or lists.
    pub fn is_llvms(&self) -> bool {
        self.name.starts_with("llvm.")
    }

    pub fn is_defined(&self) -> bool {
        self.kind != GlobalKind::Prototype && !self.has_any(ELSEWHERE)
    }

    pub fn is_weak(&self) -> bool {
        self.has_any(WEAK)
    }

    pub fn is_local(&self) -> bool {
        self.has_any(LOCAL)
    }

    pub fn is_thread_local(&self) -> bool {
        self.traits.contains("thread_local")
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        self.traits.split(' ').any(|word| words.contains(&word))
    }

    /// The section that it asks for. A quote within a string is always escaped.
    pub fn section(&self) -> Option<&'a str> {
        let mut parts = self.rest.split('"');
        while let (Some(before), Some(quoted)) = (parts.next(), parts.next()) {
            if before.ends_with(" section ") {
                return Some(quoted);
            }
        }
        None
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
