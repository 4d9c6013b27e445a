//! Gives the facts of a library's declarations back to Clang as assertions, and compares their symbols
//! with those that `nm` shows. `./dev facts` does this for the corpus.

use std::collections::{HashMap, HashSet};

use crate::facts::each;
use crate::world::*;

/// What the assertions use. A function's type ends in `noexcept` if it cannot throw.
const HELPERS: &str = r#"
template <class F> constexpr bool judge_noexcept() {
  const char *end = __PRETTY_FUNCTION__ + sizeof __PRETTY_FUNCTION__ - sizeof "noexcept]";
  return __builtin_strcmp(end, "noexcept]") == 0;
}
template <class F> constexpr bool judge_noexcept_of(F *) { return judge_noexcept<F>(); }
template <class F, class C> constexpr bool judge_noexcept_of(F C::*) { return judge_noexcept<F>(); }
"#;

/// A declaration, and the class or namespace that listed it.
struct Listed {
    scope: String,
    facts: Value,
    is_overloaded: bool,
    /// Whether its scope can be named from outside.
    is_reachable: bool,
}

#[derive(Default)]
struct Trial {
    text: String,
    /// What each line of the text claims.
    claims: Vec<String>,
    symbols: Vec<String>,
}

fn list(world: &World, context: &Value) -> Vec<Listed> {
    let of_header = |header| json!({"members": "::", "header": header, "included": true});
    // A standard header has no dot in its name.
    let own = each(&context["headers"]).filter(|it| it.as_str().unwrap().contains(['.', '/']));
    let mut queries = Vec::from_iter(own.map(of_header));
    let (mut listed, mut seen) = (Vec::new(), HashSet::from(["::std".to_owned()]));
    while !queries.is_empty() {
        let batch = Vec::from_iter(queries.drain(..queries.len().min(500)));
        let answer = world.ask(&context.clone().with(json!({"requestedFacts": batch})));
        assert_eq!(
            each(&answer["requestedCppFacts"]).count(),
            batch.len(),
            "{}",
            answer["diagnostics"]
        );
        for (query, found) in batch.iter().zip(each(&answer["requestedCppFacts"])) {
            let scope = query["members"].as_str().unwrap().trim_end_matches("::");
            let declarations = found["declarations"].as_array().into_iter().flatten();
            let mut counts = HashMap::<_, usize>::new();
            declarations.clone().for_each(|it| *counts.entry(&it["name"]).or_default() += 1);
            for facts in declarations {
                let name = format!("{scope}::{}", facts["name"].as_str().unwrap());
                let is_reachable = facts["access"].is_null() || facts["access"] == "public";
                let is_scope = ["namespace", "struct", "class", "enum"]
                    .map(Value::from)
                    .contains(&facts["kind"]);
                let is_own =
                    name[2..] == facts["qualifiedName"] && facts["type"]["complete"] != false;
                if is_scope && is_reachable && is_own && seen.insert(name.clone()) {
                    queries.push(json!({"members": name}));
                }
                let is_overloaded = counts[&facts["name"]] > 1;
                listed.push(Listed {
                    scope: scope.to_owned(),
                    facts: facts.clone(),
                    is_overloaded,
                    is_reachable,
                });
            }
        }
    }
    listed
}

impl Trial {
    fn claim(&mut self, what: String, line: String) {
        self.text += &format!("{line}\n");
        self.claims.push(what);
    }

    fn add(&mut self, Listed { scope, facts, is_overloaded, is_reachable }: &Listed) {
        let (kind, own) = (facts["kind"].as_str().unwrap(), facts["name"].as_str().unwrap());
        let name = if kind == "macro" { own.to_owned() } else { format!("{scope}::{own}") };
        let number = self.claims.len();
        let is_integer = ["integer", "enum"].map(Value::from).contains(&facts["type"]["kind"]);
        if let Some(value) = facts["value"].as_str().filter(|_| is_integer && *is_reachable) {
            let line = format!(
                "static_assert((__int128)({name}) == (__int128)0 + {});",
                value.replace('-', "-(__int128)") + "ull"
            );
            self.claim(format!("{name} is {value}"), line);
        }
        if *is_overloaded || facts["deleted"] == true || own.starts_with("operator") {
            return;
        }
        if ["method", "field"].contains(&kind) {
            let operand = if kind == "field" { "((C *)0)->" } else { "&C::" };
            let line = format!(
                "template <class C> constexpr auto judge{number}(int) -> decltype((void){operand}{own}, true) {{ return true; }} \
                 template <class C> constexpr bool judge{number}(...) {{ return false; }} \
                 static_assert(judge{number}<{}>(0) == {is_reachable});",
                scope
            );
            self.claim(format!("{name} is {}", facts["access"]), line);
        }
        // A header's own listing does not have the overloads of the C++ library.
        let is_callable = kind == "method"
            || (kind == "function" && (!scope.is_empty() || facts["symbol"] == own));
        if !is_callable || !is_reachable {
            return;
        }
        if let Some(noexcept) = facts["noexcept"].as_bool() {
            let line = format!("static_assert(judge_noexcept_of(&{name}) == {noexcept});");
            self.claim(format!("{name} has noexcept {noexcept}"), line);
        }
        if let Some(symbol) = facts["objectSymbol"].as_str().filter(|_| facts["virtual"] != true) {
            self.claim(
                format!("{name} has an address"),
                format!("auto judge_address{number} = &{name};"),
            );
            self.symbols.push(symbol.to_owned());
        }
    }

    /// The claims that Clang or `nm` contradicts.
    fn faults(&self, world: &World, headers: &[String], options: &[String]) -> Vec<String> {
        let includes = String::from_iter(headers.iter().map(|it| format!("#include {it}\n")));
        world.write("trial.cpp", format!("{includes}{HELPERS}#line 1 \"claim\"\n{}", self.text));
        let mut clang = std::process::Command::new(CLANG);
        clang.args(["-std=c++17", "-w", "-ferror-limit=0", "-c", "trial.cpp"]).args(options);
        let ran = finish(start(clang.current_dir(&world.root), b""));
        if ran.code != Some(0) {
            let fault =
                |line: &str| match line.strip_prefix("claim:").and_then(|it| it.split_once(':')) {
                    Some((number, error)) => {
                        format!("{}: {error}", self.claims[number.parse::<usize>().unwrap() - 1])
                    }
                    None => line.to_owned(),
                };
            return ran.stderr.lines().filter(|line| line.contains("error:")).map(fault).collect();
        }
        let listing = world.tool("nm", &["-j", "trial.o"]);
        let shown = HashSet::<_>::from_iter(listing.lines());
        self.symbols.iter().filter(|it| !shown.contains(it.as_str())).cloned().collect()
    }
}

/// Returns how many claims were made, and those that are wrong.
fn judge(headers: &[String], options: &[String]) -> (usize, Vec<String>) {
    let world = World::new();
    let limits = json!({"compileTimeoutMillis": 600_000});
    let context = json!({"headers": headers, "compileOptions": options, "resourceLimits": limits});
    let mut trial = Trial::default();
    list(&world, &context).iter().for_each(|it| trial.add(it));
    (trial.claims.len(), trial.faults(&world, headers, options))
}

#[test]
fn clang_agrees_with_the_facts_of_zlib_and_refuses_a_wrong_one() {
    let headers = ["<zlib.h>".to_owned()];
    let (claims, faults) = judge(&headers, &[]);
    assert!(claims > 200 && faults.is_empty(), "{claims} {faults:#?}");

    let facts = json!({"kind": "macro", "name": "Z_OK", "type": {"kind": "integer"}, "value": "1"});
    let mut trial = Trial::default();
    trial.add(&Listed { scope: String::new(), facts, is_overloaded: false, is_reachable: true });
    assert_has(&trial.faults(&World::new(), &headers, &[])[0], "Z_OK is 1");
}

#[test]
#[ignore = "needs many libraries, and some minutes"]
fn clang_agrees_with_the_facts_of_each_library() {
    let mut wrong = 0;
    for (name, headers, options) in crate::corpus::contexts() {
        let (claims, faults) = judge(&headers, &options);
        println!("{name}: {claims} claims, {} wrong", faults.len());
        faults.iter().take(10).for_each(|fault| println!("    {fault}"));
        wrong += faults.len();
    }
    assert_eq!(wrong, 0);
}
