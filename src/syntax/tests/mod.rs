//! Holds the parser to Cosmo's grammar, and it and the printer to each other.

mod generator;

use serde_json::{Value, json};

use self::generator::Generator;
use super::{Dialect, MAX_NESTING, Nonterminal, SyntaxError, parse, print};

fn tree(text: &str, form: Nonterminal) -> Result<Value, SyntaxError> {
    parse(text, form, Dialect::Plain, |tree| tree)
}

/// An expression with every operator's operands in parentheses.
fn grouped(it: &Value) -> String {
    let op = it["op"].as_str().unwrap_or_default();
    match it["kind"].as_str() {
        Some("binary") => format!("({} {op} {})", grouped(&it["left"]), grouped(&it["right"])),
        Some("assign") => format!("({} {op} {})", grouped(&it["target"]), grouped(&it["value"])),
        Some("unary") => format!("({op} {})", grouped(&it["operand"])),
        Some("match") => format!("({} match)", grouped(&it["subject"])),
        _ => print::node(it),
    }
}

/// `./dev syntax` asks for more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("COSMO_EVAL_TEST_SYNTAX_SEEDS").map_or(3000, |count| count.parse().unwrap())
}

#[test]
fn operators_group_as_in_cosmo0s_parser() {
    for (text, expected) in [
        ("a + b * c - d", "((a + (b * c)) - d)"),
        ("a * b % c", "(a * (b % c))"),
        ("a or b and c", "((a or b) and c)"),
        ("a & b == c | d", "((a & b) == (c | d))"),
        ("a < b == c", "((a < b) == c)"),
        ("a | b & c << d + e", "(a | (b & (c << (d + e))))"),
        ("i not in 0..n + 1", "(i not in (0 .. (n + 1)))"),
        ("a = b += c", "((a = b) += c)"),
        ("a = b or c match {}", "(a = ((b or c) match))"),
        ("-a.b(c)? % !&mut d", "((- (? a.b(c))) % (! (& (mut d))))"),
        ("a\n- /* b /* c */ */ order // d", "(a - order)"),
    ] {
        assert_eq!(grouped(&tree(text, Nonterminal::Expr).unwrap()), expected);
    }
}

#[test]
fn literals_have_their_values() {
    for (text, kind, value) in [
        ("0", "int", "0"),
        ("0xFFFFFFFFFFFFFFFFFF", "int", "4722366482869645213695"),
        ("0b101", "int", "5"),
        ("0o17", "int", "15"),
        ("017", "int", "15"),
        (".5e-3", "float", "0.5e-3"),
        ("2.", "float", "2."),
        (r#""\x41\n\q$0\"é""#, "string", "A\n\\q$0\"é"),
        ("\"\"\"\"a\n\\n\"\"\"b\"\"\"\"", "string", "a\n\\n\"\"\"b"),
        ("c\"\\t\"", "rune", "\t"),
        ("\"\"", "string", ""),
    ] {
        assert_eq!(
            parse(text, Nonterminal::Expr, Dialect::Quoted, |it| it),
            Ok(json!({"kind": kind, "value": value}))
        );
    }
}

#[test]
fn an_error_is_at_its_place() {
    for (marked, form, message) in [
        ("f(a ‸b)", Nonterminal::Expr, "expected `,` or `)`, but found `b`"),
        ("a +‸  ", Nonterminal::Expr, "expected an expression, but found the end"),
        ("{ a‸", Nonterminal::Expr, "expected `}`"),
        ("a ‸&& b", Nonterminal::Expr, "`and`"),
        ("x + ‸\"abc\n\"", Nonterminal::Expr, "never closed"),
        ("{ let ‸x = 1 }", Nonterminal::Expr, "expected `;` or a new line"),
        ("a; ‸b", Nonterminal::Expr, "need braces"),
        ("‸09", Nonterminal::Expr, "base 8"),
        ("‸f()::x", Nonterminal::Expr, "name of a type"),
        ("val ‸class = 1", Nonterminal::Expr, "expected a name"),
        ("‸$0", Nonterminal::Expr, "expected an expression"),
        ("Vec[‸1]", Nonterminal::Type, "expected a type"),
        ("A(‸+)", Nonterminal::Pattern, "expected a pattern"),
        ("class C { ‸x }", Nonterminal::Decl, "expected a member"),
        ("def f() = 1 ‸def g() = 2", Nonterminal::Decl, "expected the end"),
    ] {
        let error = tree(&marked.replace('‸', ""), form).unwrap_err();
        assert!(
            Some(error.offset) == marked.find('‸') && error.message.contains(message),
            "{marked}: {error:?}"
        );
    }
}

#[test]
fn nesting_past_the_limit_is_refused_on_a_small_stack() {
    let check = || {
        for (form, open, core, close) in [
            (Nonterminal::Expr, "(", "a", ")"),
            (Nonterminal::Expr, "f(", "a", ")"),
            (Nonterminal::Expr, "{", "", "}"),
            (Nonterminal::Expr, "-", "a", ""),
            (Nonterminal::Expr, "", "a", "+a"),
            (Nonterminal::Expr, "", "a", ".a"),
            (Nonterminal::Expr, "", "a", " match {}"),
            (Nonterminal::Expr, "if (a) b else ", "c", ""),
            (Nonterminal::Expr, "t\"${", "a", "}\""),
            (Nonterminal::Expr, "(", "a", "+a+a)"),
            (Nonterminal::Type, "V[", "a", "]"),
            (Nonterminal::Pattern, "A(", "a", ")"),
        ] {
            let nested = |count: usize| {
                parse(
                    &[&open.repeat(count), core, &close.repeat(count)].concat(),
                    form,
                    Dialect::Plain,
                    |it| print::node(&it),
                )
            };
            assert!(nested(MAX_NESTING / 4).is_ok(), "{open}{close}");
            for count in [MAX_NESTING + 1, 50_000] {
                assert_eq!(
                    nested(count).unwrap_err().message,
                    "nesting passes the limit of 256 levels"
                );
            }
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_printed_tree_parses_as_itself() {
    for seed in seeds() {
        let mut generator = Generator::new(seed);
        for (form, made) in generator.one_of_each() {
            let text = print::node(&made);
            assert_eq!(tree(&text, form).as_ref(), Ok(&made), "seed {seed}:\n{text}");
        }
    }
}

/// Splices pieces of valid texts together. Nothing may panic, and what parses must print stably.
#[test]
fn damaged_text_is_refused_or_is_a_tree() {
    let mut accepted = 0;
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let texts = Generator::new(seed)
            .one_of_each()
            .map(|(form, it)| (form, Vec::from_iter(print::node(&it).chars())));
        let debris = [&texts[0].1[..], &Vec::from_iter("$0$9\"\\/*/é\0.1e{(".chars())].concat();
        for (form, mut text) in texts {
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..=text.len());
                let from = random.usize(..debris.len());
                let end = random.usize(at..=text.len().min(at + 6));
                text.splice(at..end, debris[from..].iter().copied().take(random.usize(..6)));
            }
            let text = String::from_iter(text);
            for dialect in [Dialect::Quoted, Dialect::Placed("f")] {
                if let Err(error) = parse(&text, form, dialect, drop) {
                    assert!(text.is_char_boundary(error.offset), "seed {seed}:\n{text}");
                }
            }
            if let Ok(parsed) = tree(&text, form) {
                let printed = print::node(&parsed);
                assert_eq!(
                    tree(&printed, form).map(|it| print::node(&it)),
                    Ok(printed),
                    "seed {seed}:\n{text}"
                );
                accepted += 1;
            }
        }
    }
    assert!(accepted > seeds().end / 10, "{accepted}");
}

/// Prints the share of a folder's `.cos` files that parse, and checks that each prints as itself.
#[test]
#[ignore = "it needs Cosmo's sources, in COSMO_EVAL_TEST_SOURCES"]
fn cosmos_own_sources_parse() {
    let files = walkdir::WalkDir::new(std::env::var("COSMO_EVAL_TEST_SOURCES").unwrap())
        .sort_by_file_name();
    let files = files
        .into_iter()
        .flatten()
        .filter(|it| it.path().extension().is_some_and(|it| it == "cos"));
    let (mut parsed, mut all) = (0, 0);
    for file in files {
        let text = std::fs::read_to_string(file.path()).unwrap();
        all += 1;
        match tree(&text, Nonterminal::Items) {
            Ok(items) => {
                let printed = print::lines(items.as_array().unwrap());
                assert!(
                    tree(&printed, Nonterminal::Items) == Ok(items),
                    "{}",
                    file.path().display()
                );
                parsed += 1;
            }
            Err(error) => println!(
                "{}:{}: {}",
                file.path().display(),
                text[..error.offset].lines().count(),
                error.message
            ),
        }
    }
    println!("{parsed} of {all} parse");
    assert!(parsed > 0);
}
