//! Prints expressions, patterns and types.

use serde_json::Value;

use super::{after, braces, each, listed, name, node, separated, word};
use crate::syntax::literal::{ESCAPES, short_length};
use crate::syntax::words::{
    self, ASSIGNMENT, CONTROL, LOOSEST_BINARY, MATCH, POSTFIX, PREFIX, Precedence, TRY,
};

pub fn print(it: &Value) -> String {
    let part = |field: &str| node(&it[field]);
    let op = word(&it["op"]);
    match word(&it["kind"]) {
        "int" => without_leading_zeros(word(&it["value"])),
        "float" if word(&it["value"]).contains(['.', 'e', 'E']) => part("value"),
        "float" => part("value") + ".0",
        "bool" => it["value"].to_string(),
        "string" => string(&it["value"]),
        "ascii" => format!("a{}", string(&it["value"])),
        "rune" => format!("c{}", string(&it["value"])),
        "unit" => "()".to_owned(),
        "template" => format!(
            "{}\"{}\"",
            part("tag"),
            String::from_iter(each(&it["parts"]).map(template_part))
        ),

        "name" | "named" => part("path"),
        "select" => receiver(it) + &name(&it["field"]),
        "typeConstructor" => part("type"),
        "variantConstructor" => format!("{}::{}", part("owner"), name(&it["variant"])),
        "call" => operand(&it["callee"], POSTFIX) + &arguments(&it["args"]),
        "blockCall" => format!("{} {}", operand(&it["callee"], POSTFIX), part("block")),
        "unary" if op == TRY => operand(&it["operand"], POSTFIX) + op,
        "unary" if op == "mut" => format!("mut {}", operand(&it["operand"], PREFIX)),
        "unary" => op.to_owned() + &operand(&it["operand"], PREFIX),
        "binary" => binary(it),
        "assign" => {
            format!("{} {op} {}", operand(&it["target"], ASSIGNMENT), operand(&it["value"], MATCH))
        }

        "block" => receiver(it) + &braces(separated(each(&it["statements"]).map(node).collect())),
        "statement" => part("value") + ";",
        "local" => variable(it, &it["init"]),
        "localAlias" => format!("type {} = {}", name(&it["name"]), part("value")),
        "if" => conditional(it),
        "loop" if it["condition"].is_null() => format!("loop {}", branch(&it["body"])),
        "loop" => format!("while ({}) {}", part("condition"), branch(&it["body"])),
        "for" => {
            format!("for ({} in {}) {}", name(&it["name"]), part("iterable"), branch(&it["body"]))
        }
        "match" => format!(
            "{} match {}",
            operand(&it["subject"], MATCH),
            braces(each(&it["arms"]).map(arm).collect())
        ),
        "return" => format!("return{}", after(" ", &it["value"])),
        kind @ ("break" | "continue") => kind.to_owned(),
        "args" => {
            let positional = each(&it["positional"]).map(|value| operand(value, MATCH));
            receiver(it) + &listed("(", positional.chain(each(&it["named"]).map(argument)), ")")
        }

        "wildcard" => "_".to_owned(),
        "binding" => name(&it["name"]),
        "variant" => variant_pattern(it),
        "applied" => part("base") + &listed("[", each(&it["args"]).map(node), "]"),
        "ref" => format!("&{}{}", if it["mutable"] == true { "mut " } else { "" }, part("target")),
        kind => format!("<{kind}>"),
    }
}

pub fn arguments(list: &Value) -> String {
    listed("(", each(list).map(argument), ")")
}

pub fn variable(it: &Value, init: &Value) -> String {
    let keyword = if it["mutable"] == true { "var" } else { "val" };
    format!("{keyword} {}{}{}", name(&it["name"]), after(": ", &it["type"]), after(" = ", init))
}

pub fn string(text: &Value) -> String {
    let mut out = String::from('"');
    for letter in word(text).chars() {
        match ESCAPES.iter().find(|(_, meaning)| *meaning == letter) {
            Some((escape, _)) => out.extend(['\\', *escape]),
            None if letter.is_control() => out += &format!("\\x{:02x}", u32::from(letter)),
            None => out.push(letter),
        }
    }
    out + "\""
}

fn precedence(it: &Value) -> Precedence {
    match word(&it["kind"]) {
        "local" | "localAlias" | "if" | "loop" | "for" | "return" | "break" | "continue" => CONTROL,
        "assign" => ASSIGNMENT,
        "match" => MATCH,
        "binary" => words::precedence(word(&it["op"])).unwrap_or(MATCH),
        "unary" if it["op"] != TRY => PREFIX,
        // A number may have a sign, and would take a `.` after it for its own.
        "int" | "float" => PREFIX,
        "typeConstructor" if it["type"]["kind"] == "ref" => PREFIX,
        _ => POSTFIX,
    }
}

/// In parentheses, unless it binds at least as tightly as `loosest`.
fn operand(it: &Value, loosest: Precedence) -> String {
    if precedence(it) < loosest { format!("({})", node(it)) } else { node(it) }
}

fn binary(it: &Value) -> String {
    let op = word(&it["op"]);
    let own = words::precedence(op).unwrap_or(POSTFIX);
    // Readers expect `and` to bind tighter than `or`, which it does not.
    let mixes_logic = own == LOOSEST_BINARY && it["left"]["op"] != op;
    let left = operand(&it["left"], if mixes_logic { own + 1 } else { own.min(PREFIX) });
    format!("{left} {op} {}", operand(&it["right"], (own + 1).min(PREFIX)))
}

fn receiver(it: &Value) -> String {
    if it["receiver"].is_null() { String::new() } else { operand(&it["receiver"], POSTFIX) + "." }
}

fn argument(it: &Value) -> String {
    let label = if it["name"].is_null() { String::new() } else { name(&it["name"]) + " = " };
    label + &operand(&it["value"], MATCH)
}

fn conditional(it: &Value) -> String {
    let condition = node(&it["condition"]);
    let then = &it["then"];
    if it["else"].is_null() {
        return format!("if ({condition}) {}", branch(then));
    }
    let could_take_else =
        precedence(then) == CONTROL && then["kind"] != "break" && then["kind"] != "continue";
    let then = if could_take_else { format!("({})", node(then)) } else { branch(then) };
    format!("if ({condition}) {then} else {}", branch(&it["else"]))
}

/// A branch that starts with a block ends with it.
fn branch(it: &Value) -> String {
    let text = node(it);
    if text.starts_with('{') && it["kind"] != "block" { format!("({text})") } else { text }
}

fn arm(it: &Value) -> String {
    format!("case {}{}", node(&it["pattern"]), after(" => ", &it["body"]))
}

/// A lone name without its parentheses would be a binding.
fn variant_pattern(it: &Value) -> String {
    let constructor = node(&it["constructor"]);
    if each(&it["args"]).next().is_none() && !words::is_name(&constructor) {
        return constructor;
    }
    constructor + &listed("(", each(&it["args"]).map(node), ")")
}

/// Its text has its escapes already, so only what would end it gets one.
fn template_part(it: &Value) -> String {
    let mut out = String::new();
    let mut rest = word(&it["text"]);
    loop {
        let (safe, after_safe) = rest.split_at(short_length(rest, &["\"", "${"]));
        // A line break here has a backslash before it.
        out += &safe.replace('\n', "n");
        let Some(letter) = after_safe.chars().next() else { break };
        out.extend(['\\', if letter == '\n' { 'n' } else { letter }]);
        rest = &after_safe[1..];
    }
    let backslashes = out.len() - out.trim_end_matches('\\').len();
    if backslashes % 2 == 1 {
        out.push('\\');
    }
    if !it["hole"].is_null() {
        out += &format!("${{{}{}}}", operand(&it["hole"], MATCH), after(":", &it["format"]));
    }
    out
}

/// Cosmo reads a number that starts with a zero as octal.
fn without_leading_zeros(number: &str) -> String {
    let digits = number.trim_start_matches('-');
    let sign = &number[..number.len() - digits.len()];
    match digits.trim_start_matches('0') {
        "" => format!("{sign}0"),
        digits => format!("{sign}{digits}"),
    }
}
