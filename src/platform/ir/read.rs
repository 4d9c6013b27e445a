//! Reads LLVM's text as an [`Object`] in which each function and variable has a section of its own.

use std::collections::{HashMap, HashSet};

use super::line::{Global, GlobalKind, mentions};
use crate::platform::{Object, Relocation, Role, Section, Symbol};

/// Where Clang puts the code that initializes variables, for ELF and for Mach-O.
const START_UP_SECTIONS: &[&str] =
    &[".text.startup", "__TEXT,__StaticInit,regular,pure_instructions"];

/// The linker defines it in each program.
pub(super) const FROM_THE_LINKER: &str = "__dso_handle";

/// A global, and the text in which it refers to others: a body or a value.
struct Definition<'a> {
    global: Global<'a>,
    text: &'a str,
}

pub fn read_object(ir: &str) -> Object {
    let (all, unread) = definitions(ir);
    let (lists, named): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.global.is_llvms());
    let numbers = HashMap::<_, _>::from_iter(named.iter().map(|it| it.global.name).zip(0..));
    let references = |text| {
        let reference = |(name, after): (&str, &str)| {
            let is_call = after.starts_with('(');
            Some(Relocation { symbol: *numbers.get(name)?, is_call, ..Relocation::default() })
        };
        Vec::from_iter(mentions(text).filter_map(reference))
    };

    let mut symbols = Vec::from_iter(named.iter().map(|it| it.symbol()));
    let mut sections = Vec::new();
    for (definition, symbol) in named.iter().zip(&mut symbols) {
        if definition.global.is_defined() && definition.global.kind != GlobalKind::Alias {
            symbol.section = Some(sections.len());
            let references = references(definition.text);
            sections.push(Section { role: definition.role(), references, ..Section::default() });
        }
    }
    for (at, alias) in
        named.iter().enumerate().filter(|(_, it)| it.global.kind == GlobalKind::Alias)
    {
        let mut target = alias;
        while target.global.kind == GlobalKind::Alias
            && let Some(next) = references(target.text).first()
        {
            target = &named[next.symbol];
            let Symbol { section, is_function, .. } = symbols[next.symbol];
            (symbols[at].section, symbols[at].is_function) = (section, is_function);
        }
    }
    for (definition, symbol) in named.iter().zip(&symbols) {
        // What is `private` to LLVM has no name in an object file.
        let is_named = symbol.is_private && !definition.global.has_any(&["private"]);
        if let Some(section) = symbol.section.filter(|_| is_named) {
            sections[section].private_name = Some(symbol.name.clone());
            sections[section].private_names += 1;
        }
    }
    for list in lists {
        let role = match list.global.name {
            "llvm.global_ctors" => Role::Initializers,
            "llvm.global_dtors" => Role::Hooks,
            _ => continue,
        };
        let mut references = references(list.text);
        references.retain(|it| symbols[it.symbol].is_function);
        sections.push(Section { role, references, ..Section::default() });
    }

    let literals = HashSet::from_iter(named.iter().flat_map(|it| it.literals()));
    let mut object = Object::new(sections, symbols, literals);
    let unknown = named.iter().find(|it| it.is_of_unknown_kind()).map(|it| it.global.name);
    object.unknown_kind = unread.or(unknown).map(str::to_owned);
    object
}

/// Also returns the first line that may define something, but cannot be read.
fn definitions(ir: &str) -> (Vec<Definition<'_>>, Option<&str>) {
    let (mut all, mut unread) = (Vec::new(), None);
    let mut rest = ir;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after;
        match Global::parse(line) {
            Some(global) if global.kind == GlobalKind::Function => {
                let text;
                (text, rest) = rest.split_once("\n}\n").unwrap_or((rest, ""));
                all.push(Definition { global, text });
            }
            Some(global) => all.push(Definition { text: global.rest, global }),
            None if is_harmless(line) => {}
            None => unread = unread.or(Some(line)),
        }
    }
    (all, unread)
}

/// Whether a line that declares no global leaves the program as it is.
fn is_harmless(line: &str) -> bool {
    const STARTS: &[&str] = &[";", "!", "%", "$", "attributes ", "source_filename ", "target "];
    // libstdc++ names a symbol so, to have its streams set up.
    let named = line.strip_prefix("module asm \".globl ").and_then(|it| it.strip_suffix('"'));
    line.is_empty()
        || STARTS.iter().any(|start| line.starts_with(start))
        || named.is_some_and(|name| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_'))
}

impl Definition<'_> {
    fn symbol(&self) -> Symbol {
        let global = &self.global;
        Symbol {
            name: global.name.to_owned(),
            section: None,
            is_needed: !global.is_defined() && global.name != FROM_THE_LINKER,
            is_private: global.is_local() || global.has_any(&["hidden", "protected"]),
            is_weak: global.is_weak(),
            is_function: matches!(global.kind, GlobalKind::Function | GlobalKind::Prototype),
            is_thread_local: global.is_thread_local(),
            extent: 0..self.text.len() as u64,
        }
    }

    fn role(&self) -> Role {
        match self.global.kind {
            GlobalKind::Constant => Role::Constant,
            GlobalKind::Variable => Role::Variable,
            _ if self.is_in_start_up_section() => Role::StartUpCode,
            _ => Role::Code,
        }
    }

    fn is_in_start_up_section(&self) -> bool {
        self.global.section().is_some_and(|name| START_UP_SECTIONS.contains(&name))
    }

    /// Assembly can define or use what the graph does not show.
    fn is_of_unknown_kind(&self) -> bool {
        let mut assembly = self.text.split(" asm ").skip(1).filter_map(|it| it.split('"').nth(1));
        let has_assembly = self.global.kind == GlobalKind::Function
            && assembly.any(|code| code.contains(['.', '@', ':']) || code.contains("_Z"));
        has_assembly
            || self.global.kind == GlobalKind::Chosen
            || (self.global.section().is_some() && !self.is_in_start_up_section())
    }

    /// Its strings, if it is a literal. A wide character reads as `?`.
    fn literals(&self) -> Vec<String> {
        let is_literal =
            self.global.kind == GlobalKind::Constant && self.global.has_any(&["unnamed_addr"]);
        let array =
            self.text.split_once("] ").filter(|(kind, _)| is_literal && kind.contains(" x i"));
        let text: String = match array.map(|(_, value)| value) {
            Some(value) if value.starts_with("zeroinitializer") => "\0".to_owned(),
            Some(value) if value.starts_with("c\"") => {
                unescaped(value.split('"').nth(1).unwrap_or_default())
            }
            Some(value) => {
                let units = value.split(']').next().unwrap_or_default().split(", ");
                units
                    .map(|it| {
                        it.rsplit(' ')
                            .next()
                            .and_then(|it| it.parse::<u8>().ok())
                            .map_or('?', char::from)
                    })
                    .collect()
            }
            None => String::new(),
        };
        let is_string = text.ends_with('\0');
        text.split_terminator('\0').filter(|_| is_string).map(str::to_owned).collect()
    }
}

/// Each byte becomes the character with its number.
fn unescaped(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        let byte = after.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        text.extend(before.chars().chain([char::from(byte.unwrap_or(b'\\'))]));
        rest = after.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    text + rest
}
