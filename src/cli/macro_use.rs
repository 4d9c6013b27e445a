//! A macro's use as Cosmo text, and the compiler that a person plays for it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::compiler::Compiler;
use crate::evaluator::{Evaluation, Extras};
use crate::syntax::{self, Dialect, Nonterminal, SyntaxError, print};
use crate::util::text::Source;
use crate::wire::macros::conform::list;
use crate::wire::macros::{MacroKind, cosmo0};
use crate::wire::{Code, CosmoEvalRequest, Diagnostic, Failure, HostAnswer, HostQuery, Span};
use crate::{CancelToken, Evaluator};

const WANTED: &str = "expected one call, such as `name(1)`, `name { 1 }` or `name\"text\"`, or one class, function or value; only classes and traits can come before it";

pub struct MacroUse {
    /// The `MacroFunctionInput`, as JSON.
    pub input: String,
    /// Whether the compiler that is played answers no questions.
    is_for_cosmo0: bool,
    /// Each class of the text as a target, by its name.
    classes: BTreeMap<String, Value>,
    /// Each type that was given, by its expression as the printer has it.
    types: BTreeMap<String, Value>,
}

/// Evaluates a request. The use that it was made from, if any, answers its host queries.
pub fn evaluate(
    evaluator: &Evaluator,
    request: &CosmoEvalRequest,
    macro_use: Option<&MacroUse>,
    extras: Extras<'_>,
) -> Evaluation {
    let cancel = CancelToken::new();
    let mut evaluation = match macro_use {
        Some(macro_use) => evaluator
            .evaluation_in_rounds(request, &cancel, extras, &|query| macro_use.answer(query)),
        None => evaluator.evaluation_of(request, &cancel, extras),
    };
    // The request has said what is wrong with a config.
    if evaluation.is_macro
        && let Ok(packages) = evaluator.packages(&Default::default())
    {
        let classes = macro_use.map(|it| it.classes.clone()).unwrap_or_default();
        Compiler::new(&packages, classes).judge(request, &mut evaluation.result);
    }
    evaluation
}

impl MacroUse {
    /// A call, or a declaration with its attributes. What comes before it is for the macro to ask about.
    pub fn parse(
        evaluator: &Evaluator,
        source: &Source,
        provider: &str,
    ) -> Result<Self, Diagnostic> {
        let packages =
            evaluator.packages(&Default::default()).map_err(Failure::into_first_error)?;
        let compiler = Compiler::new(&packages, BTreeMap::new());
        let is_for_cosmo0 = compiler.is_cosmo0();
        let invalid = |SyntaxError { offset, message }| {
            let span = Span::of_offset(&source.name, &source.text, offset);
            Code::InvalidRequest.error(message).at(Some(span))
        };
        let read = |items: Value| {
            let unwanted = || invalid(SyntaxError { offset: 0, message: WANTED.to_owned() });
            let mut input = input_of(list(&items), provider, &compiler).ok_or_else(unwanted)?;
            if let Some(declared) = packages.provider(provider) {
                check_kind(declared.section.kind(), &input)?;
            }
            compiler.adapt_input(&mut input)?;
            let classes = list(&items).iter().filter(|it| it["kind"] == "class");
            let classes = classes.map(|it| (print::node(&it["name"]), target(it))).collect();
            Ok(Self { input: input.to_string(), is_for_cosmo0, classes, types: BTreeMap::new() })
        };
        let name = &source.name;
        let dialect = if is_for_cosmo0 { Dialect::Cosmo0(name) } else { Dialect::Placed(name) };
        syntax::parse(&source.text, Nonterminal::Items, dialect, read).map_err(invalid)?
    }

    pub fn give_type(&mut self, expression: &str, type_: &str) -> Result<(), Diagnostic> {
        let read = |text: &str, form| {
            let tree = syntax::parse(text, form, Dialect::Plain, |tree| tree);
            tree.map_err(|error| Code::InvalidRequest.error(format!("`{text}`: {}", error.message)))
        };
        self.types.insert(
            print::node(&read(expression, Nonterminal::Expr)?),
            read(type_, Nonterminal::Type)?,
        );
        Ok(())
    }

    fn answer(&self, query: &HostQuery) -> HostAnswer {
        let answer = match query {
            _ if self.is_for_cosmo0 => Err("cosmo0 answers no questions from a macro".to_owned()),
            HostQuery::TypeOf(expression) => {
                let text = print::node(expression);
                let remedy = "give it with `--type`, or under [types] in a case";
                let type_ = self.types.get(&text).cloned().map(HostAnswer::Type);
                type_.ok_or_else(|| format!("the type of `{text}` is not known; {remedy}"))
            }
            HostQuery::DeclarationOf(type_) => {
                let text = print::node(type_.get("base").unwrap_or(type_));
                let class = self.classes.get(&text).cloned().map(HostAnswer::Target);
                class
                    .ok_or_else(|| format!("the text has no class `{text}` before the macro's use"))
            }
        };
        answer.unwrap_or_else(HostAnswer::Error)
    }
}

/// A compiler would not call a macro that is used in another way than it is declared.
fn check_kind(declared: Option<MacroKind>, input: &Value) -> Result<(), Diagnostic> {
    let payload = &input["payload"];
    let (fits, form) = match declared {
        None => return Ok(()),
        Some(MacroKind::Free) => (payload["kind"] == "args", "name(a)"),
        Some(MacroKind::Method) => (payload["receiver"].is_object(), "value.name(a)"),
        Some(MacroKind::Block) => (payload["kind"] == "block", "name { a }"),
        Some(MacroKind::Template) => (payload["kind"] == "template", "name\"text\""),
        Some(MacroKind::Derive) => (input["selectedTrait"].is_object(), "@derive(name) class C {}"),
    };
    if fits {
        return Ok(());
    }
    let message = format!("this macro has `kind = {}`, so it is used as `{form}`", json!(declared));
    Err(Code::InvalidRequest
        .error(message)
        .at(input["span"].as_object().cloned().map(cosmo0::span)))
}

fn input_of(items: &[Value], provider: &str, compiler: &Compiler<'_>) -> Option<Value> {
    let (item, before) = items.split_last()?;
    if before.iter().any(|it| it["kind"] != "trait" && it["kind"] != "class") {
        return None;
    }
    let mut input = json!({"providerIdentity": provider, "span": item["span"]});
    match item["kind"].as_str().unwrap_or_default() {
        "call" => input["payload"] = arguments(item, provider),
        "blockCall" => {
            input["payload"] = with_receiver(item["block"].clone(), &item["callee"], provider)
        }
        "template" => input["payload"] = item.clone(),
        "class" | "function" | "value" => input["target"] = target(item),
        _ => return None,
    }
    if let Some(selected) = selected_trait(item, before, provider, compiler) {
        input["selectedTrait"] = selected;
    }
    Some(input)
}

fn arguments(call: &Value, provider: &str) -> Value {
    let (named, positional): (Vec<_>, Vec<_>) =
        list(&call["args"]).iter().partition(|it| it.get("name").is_some());
    let positional = Vec::from_iter(positional.iter().map(|it| &it["value"]));
    let payload =
        json!({"kind": "args", "positional": positional, "named": named, "span": call["span"]});
    with_receiver(payload, &call["callee"], provider)
}

/// What comes before the macro's name is a receiver, unless it is the rest of the provider's name.
fn with_receiver(mut payload: Value, callee: &Value, provider: &str) -> Value {
    if callee["kind"] == "select" && !names(callee, provider) {
        payload["receiver"] = callee["receiver"].clone();
    }
    payload
}

fn names(expression: &Value, provider: &str) -> bool {
    format!(".{provider}").ends_with(&format!(".{}", path_of(expression).join(".")))
}

fn path_of(expression: &Value) -> Vec<String> {
    print::node(expression).replace("::", ".").split('.').map(str::to_owned).collect()
}

fn target(declaration: &Value) -> Value {
    const SHARED: &[&str] = &["name", "doc", "attributes", "visibility", "typeParameters", "span"];
    let with = |mut record: Value, fields: &[&str]| {
        for field in fields.iter().filter(|it| declaration.get(it).is_some()) {
            record[field] = declaration[field].clone();
        }
        record
    };
    let own = match declaration["kind"].as_str() {
        Some("class") => with(json!({"kind": "class"}), &["fields", "variants", "functions"]),
        Some("function") => {
            let function = with(with(json!({}), SHARED), &["params", "returnType", "body"]);
            json!({"kind": "function", "functions": [function]})
        }
        _ => {
            let field =
                with(json!({"default": declaration["init"]}), &["name", "type", "mutable", "span"]);
            json!({"kind": "field", "fields": [field]})
        }
    };
    with(own, SHARED)
}

/// The trait in `@derive(...)` that the provider is named after, or else the first.
fn selected_trait(
    declaration: &Value,
    before: &[Value],
    provider: &str,
    compiler: &Compiler<'_>,
) -> Option<Value> {
    let derives =
        list(&declaration["attributes"]).iter().filter(|it| it["path"] == json!(["derive"]));
    let named = Vec::from_iter(derives.flat_map(|it| list(&it["args"])).map(|it| &it["value"]));
    let chosen = named.iter().find(|it| names(it, provider)).or(named.first())?;
    let path = path_of(chosen);
    let name = path.last()?;
    let declared = before.iter().find(|it| it["name"] == *name).cloned();
    let declared = declared.or_else(|| compiler.declaration(name)).unwrap_or_default();
    let mut requirements = list(&declared["methods"]).to_vec();
    for method in requirements.iter_mut().filter_map(Value::as_object_mut) {
        method.remove("kind");
    }
    Some(
        json!({"identity": path.join("."), "path": path, "requirements": requirements, "span": chosen["span"]}),
    )
}
