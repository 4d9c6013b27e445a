//! Checks that a query is only a type or an expression, and writes the C++ that asks it.

use crate::util::lex::{self, Kind};
use crate::util::text::given;
use crate::wire::FactQuery;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Query {
    Type(String),
    Value(String),
    Call {
        callee: String,
        arguments: Vec<String>,
        receiver: Option<String>,
    },
    /// One of the context's `imports`, which only has to exist.
    Name(String),
}

/// Where a query may have braces. At the top of a type, they would define one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Braces {
    Nested,
    Anywhere,
}

/// What diagnostics call a query's text, and the text that says whether a form of it applies.
pub const QUERY_FILE: &str = "<query ";
pub const GUARD_FILE: &str = "<guard ";

const MAX_BYTES: usize = 64 << 10;
const MAX_NESTING: usize = 200;

impl Query {
    pub fn parse(query: &FactQuery) -> Result<Self, String> {
        let is_call = !query.args.is_empty() || given(&query.receiver).is_some();
        match (given(&query.r#type), given(&query.value), given(&query.call)) {
            (Some(text), None, None) if !is_call => checked(text, Braces::Nested).map(Self::Type),
            (None, Some(text), None) if !is_call => {
                checked(text, Braces::Anywhere).map(Self::Value)
            }
            (None, None, Some(text)) => Ok(Self::Call {
                callee: checked(text, Braces::Nested)?,
                arguments: query
                    .args
                    .iter()
                    .map(|text| checked(text, Braces::Nested))
                    .collect::<Result<_, _>>()?,
                receiver: given(&query.receiver)
                    .map(|text| checked(text, Braces::Nested))
                    .transpose()?,
            }),
            _ => Err(
                "a query has exactly one of `type`, `value` and `call`; only `call` takes `args`"
                    .to_owned(),
            ),
        }
    }

    /// The ways to ask it, to be tried in order. Each has a namespace of its own, so nothing that
    /// it declares in passing, as `struct S` can, reaches another query.
    pub fn forms(&self, number: usize) -> Vec<String> {
        let ask = |text: String| format!("#line 1 \"{QUERY_FILE}{number}>\"\n{text}\n");
        let guard = |text: String| format!("#line 1 \"{GUARD_FILE}{number}>\"\n{text}\n");
        let forms = match self {
            Self::Type(text) => [("!", "__type"), ("", "::__cosmo_eval::__as_field<__type>")]
                .map(|(not, object)| {
                    ask(format!("using __type = {text};"))
                        + &guard(format!("static_assert({not}__is_reference(__type), \"\");"))
                        + &ask(format!("__COSMO_FACT_TYPE({number}, {object})"))
                })
                .to_vec(),
            Self::Value(text) => {
                vec![ask(format!(
                    "constexpr const auto &__value = ({text});\n__COSMO_FACT_VALUE({number})"
                ))]
            }
            Self::Call { callee, arguments, receiver } => {
                let value = |kind: &str| format!("::__cosmo_eval::__cosmo_fact_argument<{kind}>()");
                let aliases = arguments
                    .iter()
                    .enumerate()
                    .map(|(at, text)| format!("using __argument_{at} = {text};\n"));
                let aliases: String = aliases.collect();
                let values: Vec<_> =
                    (0..arguments.len()).map(|at| value(&format!("__argument_{at}"))).collect();
                let call = |callee: &str| {
                    ask(format!(
                        "{aliases}__COSMO_FACT_CALL({number}, {callee}({}))",
                        values.join(", ")
                    ))
                };
                let (class, member) = split_scope(callee);
                let method = class.or(receiver.as_deref()).map(|class| {
                    let class = format!("using __class = ::__cosmo_eval::__bare<{class}>::__type;");
                    let object = receiver.as_deref().unwrap_or("__class");
                    let class = if receiver.is_some() { ask(class) } else { guard(class) };
                    // Naming the class makes even a virtual call direct.
                    let callee = format!(
                        "{}.__class::{member}",
                        value("::__cosmo_eval::__receiver<__object>::__type")
                    );
                    class
                        + &ask(format!("using __object = {object};"))
                        + &call(&callee)
                        + &ask(format!("__COSMO_FACT_PROBE({number}, __class)"))
                });
                receiver.is_none().then(|| call(callee)).into_iter().chain(method).collect()
            }
            Self::Name(name) => {
                let name = format!("::{}", name.trim_start_matches("::"));
                let member = split_scope(&name)
                    .0
                    .map(|class| format!("struct __derived : {class} {{ using {name}; }};"));
                [format!("using {name};"), format!("namespace __alias = {name};")]
                    .into_iter()
                    .chain(member)
                    .map(ask)
                    .collect()
            }
        };
        forms
            .into_iter()
            .map(|form| format!("namespace {} {{\n{form}}}\n", namespace(number)))
            .collect()
    }

    pub fn subject(&self) -> &str {
        let (Self::Type(text)
        | Self::Value(text)
        | Self::Name(text)
        | Self::Call { callee: text, .. }) = self;
        text
    }
}

pub fn namespace(query: usize) -> String {
    format!("__cosmo_eval_{query}")
}

/// `text` on one line and without comments, if nothing in it can reach past its own brackets.
fn checked(text: &str, braces: Braces) -> Result<String, String> {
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
fn split_scope(name: &str) -> (Option<&str>, &str) {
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
