//! Has libclang parse the context and the probes, and tells each question's errors apart.

use std::cell::OnceCell;
use std::collections::HashMap;

use clang::diagnostic::{Diagnostic, Severity};
use clang::{Entity, EntityKind, EvaluationResult, Index, TranslationUnit, Type, Unsaved};

use super::Unfinished;
use crate::facts::ast::AstRequest;
use crate::facts::error_text;
use crate::facts::query::{GUARD_FILE, NAMESPACE, QUERY_FILE, asking, guarding};

/// It exists only in memory.
const MAIN_FILE: &str = "/<cosmo-eval queries>.cpp";

/// What every probe may use. The first variable's symbol shows the prefix that the target adds to each.
const SHARED: &str = "namespace __cosmo_eval { extern \"C\" int __cosmo_prefix; \
    constexpr bool __is_wchar_signed = (wchar_t)-1 < 0; \
    constexpr bool __has_noexcept_types = __cplusplus >= 201703L; \
    template <class _Type> _Type &&__argument() noexcept; \
    template <class _Type> struct __bare { using __type = _Type; }; \
    template <class _Type> struct __bare<_Type &> : __bare<_Type> {}; \
    template <class _Type> struct __bare<_Type &&> : __bare<_Type> {}; \
    template <class _Type> struct __receiver { using __type = _Type &; }; \
    template <class _Type> struct __receiver<_Type &&> { using __type = _Type &&; }; }\n";

const TAKES_OPTIONS: &str = "libclang takes the options that its Clang took";

pub struct UnitParser<'a> {
    index: &'a Index<'a>,
    request: &'a AstRequest,
    /// A file that may be written.
    scratch: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpellChecking {
    On,
    Off,
}

pub struct ParsedUnit<'a> {
    unit: TranslationUnit<'a>,
    /// Where the name of the namespace of [`SHARED`] is.
    shared: u32,
    symbol_prefix: OnceCell<String>,
    /// For each question, each of its forms.
    questions: Vec<Vec<ParsedForm>>,
    /// The first error that no probe is known to have caused.
    stray_error: Option<String>,
}

#[derive(Default)]
struct ParsedForm {
    /// Where its namespace's name is.
    offset: u32,
    error: Option<String>,
    /// Where its guards have failed.
    failed_guards: Vec<u32>,
    /// Whether it has caused an error outside itself, or one after which Clang reports no more.
    spoils_others: bool,
}

/// The declarations of one form's probes.
pub struct ProbeBlock<'a> {
    by_name: HashMap<String, Entity<'a>>,
    failed_guards: &'a [u32],
}

/// A probe whose error is the question's.
pub fn ask(text: &str) -> String {
    asking(0, text)
}

/// A probe that may fail.
pub fn attempt(text: &str) -> String {
    guarding(0, text)
}

impl<'a> UnitParser<'a> {
    pub fn new(index: &'a Index<'a>, request: &'a AstRequest, scratch: &'a str) -> Self {
        Self { index, request, scratch }
    }

    pub fn parse(&self, questions: &[&[String]], spell_checking: SpellChecking) -> ParsedUnit<'a> {
        let mut text = format!("{}\n", self.request.preamble);
        let shared = (text.len() + "namespace ".len()) as u32;
        text += SHARED;
        // Each form starts where this has it, and ends where the next starts.
        let mut starts = Vec::new();
        let mut forms = Vec::new();
        for (number, each) in questions.iter().enumerate() {
            forms.push(Vec::new());
            for form in *each {
                text += "namespace ";
                starts.push((text.len() as u32, number, forms[number].len()));
                forms[number]
                    .push(ParsedForm { offset: text.len() as u32, ..ParsedForm::default() });
                text += &format!("{NAMESPACE}{} {{\n{form}}}\n", starts.len());
            }
        }

        let mut arguments = self.request.arguments.clone();
        arguments.push(
            if spell_checking == SpellChecking::On {
                "-fspell-checking"
            } else {
                "-fno-spell-checking"
            }
            .to_owned(),
        );
        let mut parser = self.index.parser(MAIN_FILE);
        // The unit is complete, so that templates are instantiated at its end, as at a module's.
        parser.arguments(&arguments).unsaved(&[Unsaved::new(MAIN_FILE, text)]);
        let unit = parser.parse().expect(TAKES_OPTIONS);

        let mut stray_error = None;
        for error in unit.get_diagnostics().iter().filter(|it| it.get_severity() >= Severity::Error)
        {
            let form_at =
                |offset| Some(starts[starts.partition_point(|it| it.0 <= offset).checked_sub(1)?]);
            match cause_of(error).and_then(|(offset, file)| Some((form_at(offset)?, file))) {
                Some(((_, number, form), file)) => forms[number][form].add(error, &file),
                None if self.request.ignores_errors => {}
                None => drop(stray_error.get_or_insert_with(|| describe(error))),
            }
        }
        ParsedUnit { unit, shared, symbol_prefix: OnceCell::new(), questions: forms, stray_error }
    }

    /// The names that Clang offers after `probes`, which end in the middle of a name.
    pub fn complete(&self, probes: &str) -> Vec<String> {
        let text = format!("{}\nnamespace {NAMESPACE}0 {{\n{probes}", self.request.preamble);
        let line = text.lines().count() as u32;
        let column = text.lines().last().map_or(0, str::len) as u32 + 1;
        // The binding's completer cannot take a file in memory.
        let path = self.scratch;
        std::fs::write(path, text + "\n").expect("the host has given us this file");
        let unit = self
            .index
            .parser(path)
            .arguments(&self.request.arguments)
            .incomplete(true)
            .parse()
            .expect(TAKES_OPTIONS);
        let offers = unit.completer(path, line, column).complete();
        offers.get_results().iter().filter_map(|offer| offer.string.get_typed_text()).collect()
    }
}

impl<'a> ParsedUnit<'a> {
    pub fn has_stray_error(&self) -> bool {
        self.stray_error.is_some()
    }

    pub fn is_spoiled_for(&self, number: usize) -> bool {
        let spoils = |forms: &Vec<ParsedForm>| forms.iter().any(|form| form.spoils_others);
        self.questions[..number].iter().any(spoils)
    }

    /// The error of the last form that applies, unless a form has none.
    pub fn error(&self, number: usize) -> Option<String> {
        self.form(number).err()
    }

    pub fn block(&'a self, number: usize) -> Result<ProbeBlock<'a>, String> {
        let form = self.form(number)?;
        let namespace = self.entity_at(form.offset).ok_or("libclang lost the query")?;
        Ok(ProbeBlock::of(namespace, &form.failed_guards))
    }

    pub fn is_wchar_signed(&'a self) -> bool {
        self.is_true_in_shared(1)
    }

    pub fn has_noexcept_types(&'a self) -> bool {
        self.is_true_in_shared(2)
    }

    fn is_true_in_shared(&'a self, position: usize) -> bool {
        let variable = self.entity_at(self.shared).and_then(|it| it.get_child(position));
        variable.and_then(|it| it.evaluate()) == Some(EvaluationResult::UnsignedInteger(1))
    }

    pub fn global_scope(&'a self) -> Entity<'a> {
        self.unit.get_entity()
    }

    /// What the target puts before the symbol of a C name.
    pub fn symbol_prefix(&'a self) -> &'a str {
        self.symbol_prefix.get_or_init(|| {
            let variable = self.entity_at(self.shared).and_then(|it| it.get_child(0)?.get_child(0));
            let symbol = variable.and_then(|it| it.get_mangled_name()).unwrap_or_default();
            symbol.strip_suffix("__cosmo_prefix").unwrap_or_default().to_owned()
        })
    }

    fn form(&self, number: usize) -> Result<&ParsedForm, String> {
        if let Some(error) = &self.stray_error {
            return Err(error.clone());
        }
        let forms = &self.questions[number];
        // Guards choose among several forms. With one form, they only mark what may fail.
        let applies = |form: &&ParsedForm| form.failed_guards.is_empty() || forms.len() == 1;
        let error =
            || forms.iter().filter(applies).filter_map(|form| form.error.clone()).next_back();
        forms
            .iter()
            .filter(applies)
            .find(|form| form.error.is_none())
            .ok_or_else(|| error().unwrap_or_default())
    }

    /// Going down from the top would load every declaration of the modules.
    fn entity_at(&'a self, offset: u32) -> Option<Entity<'a>> {
        let found = self.unit.get_file(MAIN_FILE)?.get_offset_location(offset).get_entity();
        found.filter(|entity| entity.get_kind() == EntityKind::Namespace)
    }
}

impl ParsedForm {
    fn add(&mut self, error: &Diagnostic<'_>, file: &str) {
        let is_outside =
            offset_in_probes(error).is_none() || error.get_severity() == Severity::Fatal;
        self.spoils_others |= is_outside;
        if file.starts_with(QUERY_FILE) || is_outside {
            self.error.get_or_insert_with(|| describe(error));
        } else {
            self.failed_guards.extend(offset_in_probes(error).map(|(offset, _)| offset));
        }
    }
}

impl<'a> ProbeBlock<'a> {
    fn of(parent: Entity<'a>, failed_guards: &'a [u32]) -> Self {
        // libclang evaluates a variable that Clang has refused as a constant, such as `1 << 40`.
        let is_refused = |it: &Entity<'_>| {
            let name = it.get_location().map(|at| at.get_expansion_location().offset);
            it.get_kind() == EntityKind::VarDecl
                && name.is_some_and(|at| failed_guards.contains(&at))
        };
        let mut valid = parent.get_children();
        valid.retain(|it| !it.is_invalid_declaration() && !is_refused(it));
        let by_name = valid.into_iter().filter_map(|it| Some((it.get_name()?, it))).collect();
        Self { by_name, failed_guards }
    }

    pub fn get(&self, name: &str) -> Option<Entity<'a>> {
        self.by_name.get(name).copied()
    }

    /// What the namespace `name` declares, if that is one thing and has no error. Clang keeps the
    /// variable in `auto x = 1, 2;`, though the text after `=` is no constant.
    pub fn only_declaration_in(&self, name: &str) -> Option<Entity<'a>> {
        let namespace = self.get(name)?;
        let range = namespace.get_range()?;
        let [start, end] =
            [range.get_start(), range.get_end()].map(|at| at.get_expansion_location().offset);
        let has_error = self.failed_guards.iter().any(|at| (start..=end).contains(at));
        match namespace.get_children()[..] {
            [only] if !has_error && !only.is_invalid_declaration() => Some(only),
            _ => None,
        }
    }

    /// What `__type` stands for.
    pub fn aliased(&self) -> Result<Type<'a>, Unfinished> {
        let aliased = self.get("__type").and_then(|alias| alias.get_typedef_underlying_type());
        aliased.ok_or_else(|| Unfinished::Failed("libclang does not describe it".to_owned()))
    }

    /// All that the using-declarations in the probe `name` bring in.
    pub fn used_in(&self, name: &str) -> Vec<Entity<'a>> {
        let children = self.get(name).map(|probe| probe.get_children()).unwrap_or_default();
        children.into_iter().flat_map(used_by).collect()
    }
}

/// What a using-declaration brings in. It is nothing for anything else.
pub fn used_by(entity: Entity<'_>) -> Vec<Entity<'_>> {
    if entity.get_kind() != EntityKind::UsingDeclaration {
        return Vec::new();
    }
    entity.get_reference().and_then(|it| it.get_overloaded_declarations()).unwrap_or_default()
}

/// The place in the probes that an error is at, or else that one of its notes is at.
fn cause_of(error: &Diagnostic<'_>) -> Option<(u32, String)> {
    offset_in_probes(error).or_else(|| error.get_children().iter().find_map(offset_in_probes))
}

fn offset_in_probes(diagnostic: &Diagnostic<'_>) -> Option<(u32, String)> {
    let location = diagnostic.get_location();
    let (file, ..) = location.get_presumed_location();
    let is_probe = file.starts_with(QUERY_FILE) || file.starts_with(GUARD_FILE);
    is_probe.then(|| (location.get_expansion_location().offset, file))
}

fn describe(error: &Diagnostic<'_>) -> String {
    let notes = error.get_children();
    let placed = notes.iter().filter_map(|note| {
        let (file, line, column) = note.get_location().get_presumed_location();
        let is_real =
            line > 0 && file != MAIN_FILE && !note.get_text().starts_with("in file included from");
        is_real.then(|| {
            (
                format!("{}:{line}:{column}", crate::tools::diagnostics::as_named(&file)),
                note.get_text(),
            )
        })
    });
    error_text(&error.get_text(), placed)
}
