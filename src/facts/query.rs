//! Checks that each text of a query is only a type, a name or an expression.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::resolve::Header;
use crate::util::lex::{self, Kind};
use crate::util::overlays::Overlays;
use crate::util::text::given;
use crate::wire::FactQuery;

#[derive(Clone, Debug, Serialize)]
pub enum Query {
    Compiled(CompiledQuery),
    Ast(AstQuery),
}

#[derive(Clone, Debug, Serialize)]
pub enum CompiledQuery {
    Type(String),
    Value(String),
    /// One of the context's `imports`, which only has to exist.
    Name(String),
    /// The declared type of a class's field.
    FieldType {
        class: String,
        field: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AstQuery {
    Call { callee: String, arguments: Vec<String>, receiver: Option<String> },
    Lookup(String),
    Members(Listing),
    Expr { text: String, variables: BTreeMap<String, String> },
    Shape(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub scope: String,
    pub prefix: String,
    pub header: Option<Header>,
    /// Whether the header stands for all that it brings in from its own library.
    pub included: bool,
}

/// Where a query may have braces. At the top of a type, they would define one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Braces {
    Nested,
    Anywhere,
}

/// What diagnostics call a query's text, and our own text about it.
pub const QUERY_FILE: &str = "<query ";
pub const GUARD_FILE: &str = "<guard ";

/// Starts the name of the namespace that each query is asked in, so that nothing which it declares
/// in passing, as `struct S` can, reaches another.
pub const NAMESPACE: &str = "__cosmo_eval_";

/// The aliases by which we refer to a query's types.
const ALIASES: &[&str] = &["__type", "__class", "__argument_", "__object"];

const MAX_BYTES: usize = 64 << 10;
const MAX_NESTING: usize = 200;

/// The most arguments of a call, or variables of an expression.
const MAX_OPERANDS: usize = 256;

impl Query {
    /// A quoted `header` is first looked for in `directory`.
    pub fn parse(query: &FactQuery, directory: &Path, overlays: &Overlays) -> Result<Self, String> {
        check_fields(query)?;
        if let Some(text) = given(&query.r#type) {
            Ok(Self::Compiled(CompiledQuery::Type(checked(text, Braces::Nested)?)))
        } else if let Some(text) = given(&query.value) {
            Ok(Self::Compiled(CompiledQuery::Value(checked(text, Braces::Anywhere)?)))
        } else {
            AstQuery::parse(query, directory, overlays).map(Self::Ast)
        }
    }

    /// All the C++ that it has.
    pub fn texts(&self) -> Vec<&str> {
        use {AstQuery::*, CompiledQuery::*};
        match self {
            Self::Compiled(
                Type(text) | Value(text) | Name(text) | FieldType { class: text, .. },
            )
            | Self::Ast(Lookup(text) | Shape(text) | Members(Listing { scope: text, .. })) => {
                vec![text]
            }
            Self::Ast(Call { callee, arguments, receiver }) => {
                arguments.iter().chain(receiver).chain([callee]).map(String::as_str).collect()
            }
            Self::Ast(Expr { text, variables }) => {
                variables.values().chain([text]).map(String::as_str).collect()
            }
        }
    }
}

impl AstQuery {
    fn parse(query: &FactQuery, directory: &Path, overlays: &Overlays) -> Result<Self, String> {
        let nested = |text: &str| checked(text, Braces::Nested);
        if let Some(callee) = given(&query.call) {
            Ok(Self::Call {
                callee: nested(callee)?,
                arguments: query.args.iter().map(|it| nested(it)).collect::<Result<_, _>>()?,
                receiver: given(&query.receiver).map(nested).transpose()?,
            })
        } else if let Some(name) = given(&query.lookup) {
            Ok(Self::Lookup(nested(name)?))
        } else if let Some(scope) = given(&query.members) {
            Ok(Self::Members(Listing {
                included: query.included,
                scope: nested(scope)?,
                prefix: query.prefix.clone().unwrap_or_default(),
                header: given(&query.header)
                    .map(|it| Header::parse(it, directory, overlays))
                    .transpose()?,
            }))
        } else if let Some(text) = given(&query.expr) {
            let mut variables = BTreeMap::new();
            for (name, its_type) in &query.variables {
                if !lex::is_qualified_name(name) || name.contains(':') {
                    return Err(format!("the variable {name:?} is not an identifier"));
                }
                variables.insert(name.clone(), nested(its_type)?);
            }
            Ok(Self::Expr { text: checked(text, Braces::Anywhere)?, variables })
        } else {
            Ok(Self::Shape(nested(given(&query.shape).unwrap_or_default())?))
        }
    }
}

/// Lines that diagnostics attribute to the query with this number.
pub fn asking(number: usize, text: &str) -> String {
    format!("#line 1 \"{QUERY_FILE}{number}>\"\n{text}\n")
}

/// Lines whose errors only say that a way of asking does not apply.
pub fn guarding(number: usize, text: &str) -> String {
    format!("#line 1 \"{GUARD_FILE}{number}>\"\n{text}\n")
}

/// A macro may hide a declaration of the same name.
pub fn unexpanded(name: &str, probes: &str) -> String {
    format!(
        "#ifdef {name}\n#endif\n#pragma push_macro(\"{name}\")\n#undef {name}\n{probes}#pragma pop_macro(\"{name}\")\n"
    )
}

/// Takes our namespaces and aliases out of what Clang said.
pub fn in_users_terms(message: &str) -> String {
    let mut parts = message.split(NAMESPACE);
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        plain += part.trim_start_matches(|it: char| it.is_ascii_digit()).trim_start_matches("::");
    }
    without_aliases(&plain)
}

/// Rewrites `'__type' (aka 'S')` as `'S'`.
fn without_aliases(message: &str) -> String {
    let rewritten = message.split_once("' (aka '").and_then(|(before, after)| {
        let (start, alias) = before.rsplit_once('\'')?;
        let (real, rest) = after.split_once("')")?;
        let rest = without_aliases(rest);
        Some(match ALIASES.iter().any(|name| alias.contains(name)) {
            true => format!("{start}'{real}'{rest}"),
            false => format!("{before}' (aka '{real}'){rest}"),
        })
    });
    rewritten.unwrap_or_else(|| message.to_owned())
}

fn check_fields(query: &FactQuery) -> Result<(), String> {
    let FactQuery { r#type, value, call, lookup, members, expr, shape, .. } = query;
    if [r#type, value, call, lookup, members, expr, shape].into_iter().filter_map(given).count()
        != 1
    {
        let kinds = "`type`, `value`, `call`, `lookup`, `members`, `expr` and `shape`";
        return Err(format!("a query has exactly one of {kinds}"));
    }
    for (name, is_given, kind, its_text) in [
        ("args", !query.args.is_empty(), "call", call),
        ("receiver", given(&query.receiver).is_some(), "call", call),
        ("prefix", given(&query.prefix).is_some(), "members", members),
        ("header", given(&query.header).is_some(), "members", members),
        ("included", query.included, "header", &query.header),
        ("variables", !query.variables.is_empty(), "expr", expr),
    ] {
        if is_given && given(its_text).is_none() {
            return Err(format!("only `{kind}` takes `{name}`"));
        }
    }
    if query.args.len() + query.variables.len() > MAX_OPERANDS {
        return Err(format!("a query has at most {MAX_OPERANDS} arguments or variables"));
    }
    Ok(())
}

/// `text` on one line and without comments, if nothing in it can reach past its own brackets.
pub fn checked(text: &str, braces: Braces) -> Result<String, String> {
    let refuse =
        |why: String| Err(format!("a query is one type or expression, but this one {why}"));
    if text.len() > MAX_BYTES {
        return refuse(format!("passes the limit of {MAX_BYTES} bytes"));
    }
    // These two trigraphs would move the end of a literal. The others matter only outside one.
    if ["??/", "??'", "\\\n", "\\\r", "\0"].iter().any(|it| text.contains(it)) {
        return refuse("has a trigraph, a NUL or a continued line".to_owned());
    }
    let mut open = Vec::new();
    let mut line = String::new();
    let mut end = 0;
    for token in lex::tokens(text) {
        let is_digraph = ["<%", "%>", "%:", ":>", "<:", "??"]
            .iter()
            .any(|it| text[token.offset..].starts_with(it))
            && !text[token.offset..].starts_with("<::");
        match token.text {
            _ if token.kind == Kind::Unclosed => {
                return refuse("leaves a comment or literal open".to_owned());
            }
            _ if token.kind == Kind::Directive || is_digraph => {
                return refuse("has a directive, a digraph or a trigraph".to_owned());
            }
            ";" | "#" | "\\" | "_Pragma" | "__pragma" | "__COUNTER__" => {
                return refuse(format!("has `{}`", token.text));
            }
            "{" if braces == Braces::Nested && open.is_empty() => {
                return refuse("defines something".to_owned());
            }
            "(" | "[" | "{" if open.len() == MAX_NESTING => {
                return refuse(format!("nests more than {MAX_NESTING} deep"));
            }
            "(" => open.push(")"),
            "[" => open.push("]"),
            "{" => open.push("}"),
            ")" | "]" | "}" if open.pop() != Some(token.text) => {
                return refuse(format!("closes a `{}` that it did not open", token.text));
            }
            _ => {}
        }
        line.extend([if token.offset > end && end > 0 { " " } else { "" }, token.text]);
        end = token.offset + token.text.len();
    }
    match open.pop() {
        Some(close) => refuse(format!("lacks a `{close}`")),
        None if line.is_empty() => refuse("is empty".to_owned()),
        None => Ok(line),
    }
}

/// Splits `a::b<c::d>::e` into `a::b<c::d>` and `e`.
pub fn split_scope(name: &str) -> (Option<&str>, &str) {
    let mut depth = 0;
    let mut last = None;
    for token in lex::tokens(name).take_while(|token| token.text != "operator") {
        match token.text {
            "<" | "(" => depth += 1,
            ">" | ")" => depth -= 1,
            ":" if depth == 0 && token.offset > 0 && name[token.offset..].starts_with("::") => {
                last = Some(token.offset)
            }
            _ => {}
        }
    }
    last.map_or((None, name), |at| (Some(&name[..at]), &name[at + 2..]))
}
