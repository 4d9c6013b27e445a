//! Describes macros, and has Clang evaluate those that are constants.

use std::collections::HashSet;

use super::places::{Places, SourcePlace};
use super::unit::attempt;
use super::{Asked, comment, constant, shape};
use crate::facts::ast::inventory::{MacroDefinition, Macros};
use crate::facts::query::{Braces, checked};
use crate::util::lex;
use crate::wire::{CxxDeclaration, CxxDeclarationKind};

/// A probe for the value of a macro, if it could have one.
pub fn probe(places: &Places, name: &str) -> String {
    let is_object_like =
        places.macros().get(name).is_some_and(|it| it.text[name.len()..].starts_with(' '));
    if !is_object_like || !stays_in_brackets(places.macros(), name) {
        return String::new();
    }
    attempt(&format!("namespace __macro_{name} {{ constexpr auto __value = {name}; }}"))
}

pub fn place(places: &Places, name: &str, definition: &MacroDefinition) -> Option<SourcePlace> {
    let file = definition.file?;
    let lines = places.lines(file);
    let line = lines.get(definition.line.checked_sub(1)? as usize);
    let column = line.and_then(|line| {
        let after_directive = line.find("define")? + "define".len();
        Some(after_directive + line[after_directive..].find(name)?)
    });
    Some(SourcePlace { file, line: definition.line, column: column.unwrap_or(0) as u32 + 1 })
}

pub fn describe(asked: &Asked<'_>, name: &str, definition: &MacroDefinition) -> CxxDeclaration {
    let places = &asked.reader.places;
    let place = place(places, name, definition);
    let location = places.span(place);
    let probe = asked.block.only_declaration_in(&format!("__macro_{name}"));
    let value = probe.and_then(constant::value);
    let initializer = probe.filter(|_| value.is_some()).and_then(|it| it.get_children().pop());
    CxxDeclaration {
        header: place.and_then(|it| places.header(it)),
        doc: place.and_then(|it| doc(places, it)),
        definition: Some(definition.text.clone()),
        r#type: initializer.and_then(|it| it.get_type()).map(shape::of),
        value,
        ..CxxDeclaration::new(name.to_owned(), CxxDeclarationKind::Macro, location)
    }
}

/// Whether a macro, and each that it may expand to, is one expression at most.
fn stays_in_brackets(macros: &Macros, name: &str) -> bool {
    let mut seen = HashSet::from([name]);
    let mut pending = vec![name];
    while let Some(name) = pending.pop() {
        let Some(definition) = macros.get(name) else { continue };
        // Pasting and quoting are harmless here, though a query may have neither.
        if checked(&definition.text.replace('#', " "), Braces::Anywhere).is_err() {
            return false;
        }
        pending.extend(
            lex::tokens(&definition.text).map(|token| token.text).filter(|word| seen.insert(word)),
        );
    }
    true
}

fn doc(places: &Places, place: SourcePlace) -> Option<String> {
    let lines = places.lines(place.file);
    let first = place.line as usize - 1;
    let continued = lines.get(first..)?.iter().take_while(|line| line.ends_with('\\')).count();
    let last = lines.get(first + continued)?;
    let code = last.trim_start().trim_start_matches('#');
    let token = lex::tokens(code).filter(|token| token.kind != lex::Kind::Unclosed).last()?;
    let column = last.len() - code.len() + token.offset + token.text.len();
    let position = |line, column| comment::Position { line, column };
    comment::of(&lines, position(first, 0), position(first + continued, column))
}
