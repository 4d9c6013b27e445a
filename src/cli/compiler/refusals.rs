//! The forms that cosmo0 refuses after it has taken a macro's lowered output, as far as they show
//! without its type checker. `tests/cosmo/refusals.toml` has an example of each.

use serde_json::Value;

use super::Compiler;
use super::types::{GENERICS, display, dotted, methods_of, path_of};
use crate::syntax::print;
use crate::wire::Diagnostic;
use crate::wire::macros::conform::list;
use crate::wire::macros::cosmo0::{place_of, refusal};

const UNARY: &[&str] = &["!", "-", "&", "*"];
const BINARY: &[&str] =
    &["and", "or", "&&", "||", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%"];
const LITERALS: &[&str] = &["int", "float", "string", "ascii", "rune", "bool"];
const STARTING_EMPTY: &[&str] = &["Vec", "Map", "Set", "Arena"];
const STANDARD_CASES: &[&str] = &["Some", "None", "Ok", "Err"];

const NAME_THE_TYPE: &str = "write the whole type, as in `Result[i32, String]::Ok(1)`";
const NO_RECEIVER: &str = "call a function, or a method of a value";

/// A form, and what to write instead.
type Refused = Option<(String, &'static str)>;

struct Checker<'a> {
    compiler: &'a Compiler<'a>,
    input: &'a Value,
}

pub fn check(compiler: &Compiler<'_>, input: &Value, output: &Value) -> Result<(), Diagnostic> {
    let checker = Checker { compiler, input };
    let site = &input["span"];
    if input["selectedTrait"].is_object() {
        checker.check_derive(output)?;
    } else if output["generatedExpr"].is_null() {
        return Err(refusal("an expression macro that gives no expression", "give a value", site));
    }
    checker.walk(&output["generatedExpr"], site)?;
    checker.walk(&output["generatedDeclarations"], site)
}

impl Checker<'_> {
    fn check_derive(&self, output: &Value) -> Result<(), Diagnostic> {
        let (site, class) = (&self.input["span"], &self.input["target"]);
        let [implementation] = list(&output["generatedDeclarations"]) else {
            return Err(refusal(
                "a derive that does not give one `impl`",
                "give exactly one",
                site,
            ));
        };
        let members = ["fields", "variants", "functions"].iter().flat_map(|it| list(&class[it]));
        let mut attributes =
            [class].into_iter().chain(members).flat_map(|it| list(&it["attributes"]));
        if let Some(left) = attributes.find(|it| !list(&output["consumedAttributes"]).contains(it))
        {
            let form = format!("a derive that does not consume `{}`", print::attribute(left));
            return Err(refusal(
                form,
                "consume each attribute, or call `consume_all`",
                place_of(left, site),
            ));
        }

        let (methods, required) =
            (&implementation["methods"], &self.input["selectedTrait"]["requirements"]);
        let missing =
            |wanted, among| list(wanted).iter().find(|it| named(among, &it["name"]).is_none());
        if let Some(method) = missing(required, methods) {
            let form =
                format!("an `impl` that lacks the method `{}`", print::node(&method["name"]));
            return Err(refusal(
                form,
                "generate each of the trait's methods",
                place_of(method, site),
            ));
        }
        // With no requirements, the trait may only have been left out of the macro's use.
        if let Some(method) = missing(methods, required).filter(|_| !list(required).is_empty()) {
            let form =
                format!("the method `{}`, which the trait lacks", print::node(&method["name"]));
            return Err(refusal(form, "declare it in the trait", site));
        }
        Ok(())
    }

    fn walk(&self, node: &Value, around: &Value) -> Result<(), Diagnostic> {
        let place = place_of(node, around);
        if let Some(path) = self.called_macro(node) {
            if self.input["payload"].is_object() && self.input["providerIdentity"] == path {
                let form = format!("a call of `{path}` within its own expansion");
                return Err(refusal(form, "give the inner call to a `val` first", place));
            }
            // Its arguments are that macro's to judge.
            return Ok(());
        }
        if let Some((form, remedy)) = self.refused(node) {
            return Err(refusal(form, remedy, place));
        }
        match node {
            Value::Array(items) => items.iter().try_for_each(|item| self.walk(item, place)),
            // cosmo0 computes it, by rules of its own.
            Value::Object(_) if node["kind"] == "localAlias" => Ok(()),
            Value::Object(fields) => fields.values().try_for_each(|part| self.walk(part, place)),
            _ => Ok(()),
        }
    }

    fn called_macro(&self, node: &Value) -> Option<String> {
        let callee = &node["callee"];
        if self.compiler.is_method_macro(callee["field"].as_str().unwrap_or_default()) {
            return Some(String::new());
        }
        let path = dotted(&path_of(callee).map_or_else(|| node["tag"].clone(), Value::from));
        self.compiler.is_macro(&path).then_some(path)
    }

    fn refused(&self, node: &Value) -> Refused {
        let op = node["op"].as_str().unwrap_or_default();
        let operator = format!("the operator `{op}`");
        match node["kind"].as_str()? {
            "unary" if op == "?" => {
                Some((operator, "`match` on the value, and `return` the error"))
            }
            "unary" if !UNARY.contains(&op) => Some((operator, "use `!`, `-`, `&` or `*`")),
            "binary" if !BINARY.contains(&op) => Some((operator, "use arithmetic or a comparison")),
            "binary" if op == "+" && self.type_of(&node["left"]) == "String" => {
                Some(("`+` on strings".to_owned(), "write `a.concat(b)`"))
            }
            "assign" if op != "=" => Some((operator, "write it out, as in `a = a + b`")),
            "ascii" | "rune" if node["value"].as_str()?.chars().count() != 1 => {
                Some(("a character literal that is not one character".to_owned(), "use a string"))
            }
            "blockCall" | "template" => Some((
                "a block or a template that is given to no macro".to_owned(),
                "call a function",
            )),
            "call" => self.refused_call(node),
            "select" if dotted(&node["receiver"]["path"]) == "Self" => Some(self_as_value()),
            "variantConstructor" => self.refused_case(node),
            "match" if dotted(&node["subject"]["path"]) == "self" => Some((
                "`match` on `self`, which is a reference".to_owned(),
                "write `(*self) match`",
            )),
            "match" => list(&node["arms"]).iter().find_map(|arm| refused_pattern(&arm["pattern"])),
            "named" | "applied" => self.refused_type(node),
            "function" if list(&node["params"]).iter().any(|it| it["type"].is_null()) => {
                Some(("a parameter without a type".to_owned(), "write its type"))
            }
            _ => None,
        }
    }

    fn refused_call(&self, call: &Value) -> Refused {
        let (callee, arguments) = (&call["callee"], list(&call["args"]));
        if let Some(name) = arguments.iter().find_map(|argument| argument["name"].as_str()) {
            return Some((
                format!("the named argument `{name}`"),
                "give each argument by position",
            ));
        }
        match callee["kind"].as_str()? {
            "name" => self.refused_constructor(&dotted(&callee["path"]), arguments.len()),
            "select" => self.refused_method(&callee["receiver"], callee["field"].as_str()?),
            "typeConstructor" => {
                let base = dotted(&callee["type"]["base"]["path"]);
                let is_refused = STARTING_EMPTY.contains(&base.as_str()) && !arguments.is_empty();
                is_refused.then(|| {
                    (
                        format!("a `{base}` that starts with items"),
                        "make an empty one, and add each",
                    )
                })
            }
            _ => None,
        }
    }

    fn refused_constructor(&self, name: &str, arguments: usize) -> Refused {
        if name == "Self" {
            return Some(self_as_value());
        }
        let Some(class) = self.class(name) else {
            let is_standard = STANDARD_CASES.contains(&name) || GENERICS.contains(&name);
            return is_standard
                .then(|| (format!("`{name}` without its type's arguments"), NAME_THE_TYPE));
        };
        let form = format!(
            "`{name}(...)` with {arguments} of its {} fields",
            list(&class["fields"]).len()
        );
        (arguments != list(&class["fields"]).len())
            .then_some((form, "give every field, even one that has a default"))
    }

    fn refused_method(&self, receiver: &Value, method: &str) -> Refused {
        let type_ = self.type_of(receiver);
        if methods_of(&type_).is_some_and(|methods| !methods.contains(&method)) {
            let form = format!("the method `{method}` on `{type_}`");
            return Some((form, "nothing can add to a built-in type, so call a function"));
        }
        let owner = dotted(&receiver["path"]);
        let is_static = self.lacks_case(&owner, method) == Some(true);
        is_static.then(|| (format!("`{owner}.{method}`, a method without a receiver"), NO_RECEIVER))
    }

    fn refused_case(&self, node: &Value) -> Refused {
        let (owner, case) = (dotted(&node["owner"]["path"]), node["variant"].as_str()?);
        if owner == "Self" {
            return Some(self_as_value());
        }
        if GENERICS.contains(&owner.as_str()) && STANDARD_CASES.contains(&case) {
            return Some((
                format!("`{owner}::{case}` without its type's arguments"),
                NAME_THE_TYPE,
            ));
        }
        let base = dotted(&node["owner"]["base"]["path"]);
        let is_static = match self.lacks_case(&owner, case) {
            Some(lacks) => lacks,
            None if GENERICS.contains(&base.as_str()) => !STANDARD_CASES.contains(&case),
            None => owner.starts_with(char::is_uppercase) && case.starts_with(char::is_lowercase),
        };
        is_static
            .then(|| (format!("`{}`, a method without a receiver", print::node(node)), NO_RECEIVER))
    }

    fn refused_type(&self, node: &Value) -> Refused {
        let is_applied = node["kind"] == "applied";
        let path = if is_applied { &node["base"]["path"] } else { &node["path"] };
        let (name, first) = (dotted(path), path[0].as_str()?);
        let is_declared_as =
            |kind: &str| self.compiler.declaration(first).is_some_and(|it| it["kind"] == kind);
        if name != first && !is_declared_as("cppImport") {
            return Some((
                format!("the type `{name}`"),
                "all modules share one scope, so write only its name",
            ));
        }
        let is_known = name != first || GENERICS.contains(&first);
        (is_applied && !is_known && !is_declared_as("alias")).then(|| {
            (
                format!("the generic type `{name}`"),
                "use a built-in one, such as `Vec`, `Map`, `Option` or `Result`",
            )
        })
    }

    /// `None` unless `owner` is known to be a type.
    fn lacks_case(&self, owner: &str, case: &str) -> Option<bool> {
        if methods_of(owner).is_some() {
            return Some(true);
        }
        Some(named(&self.class(owner)?["variants"], &case.into()).is_none())
    }

    fn class(&self, name: &str) -> Option<Value> {
        let target = &self.input["target"];
        if target["kind"] == "class" && target["name"] == name {
            return Some(target.clone());
        }
        // Only a name that looks like a class's is worth reading the package for.
        name.starts_with(char::is_uppercase).then_some(())?;
        self.compiler.declaration(name).filter(|it| it["kind"] == "class")
    }

    /// The type of a literal, or of a derive's `self.field`. Any other is unknown, and so empty.
    fn type_of(&self, expression: &Value) -> String {
        let field = named(&self.input["target"]["fields"], &expression["field"]);
        match (expression["kind"].as_str().unwrap_or_default(), field) {
            ("select", Some(field)) if dotted(&expression["receiver"]["path"]) == "self" => {
                display(&field["type"], &[], "")
            }
            ("int", _) => "i32".to_owned(),
            ("float", _) => "f64".to_owned(),
            ("string", _) => "String".to_owned(),
            ("bool", _) => "Bool".to_owned(),
            _ => String::new(),
        }
    }
}

fn refused_pattern(pattern: &Value) -> Refused {
    let is_case = |it: &Value| it["kind"] == "variant";
    if LITERALS.iter().any(|kind| pattern["kind"] == *kind) {
        Some(("a literal as a pattern".to_owned(), "compare with `==` in an `if`"))
    } else if is_case(pattern) && pattern["constructor"]["kind"] == "name" {
        let form =
            format!("the pattern `{}` without its type", print::node(&pattern["constructor"]));
        Some((form, "write `Class.Case(a)`, or `Option[i32]::Some(a)`"))
    } else if list(&pattern["args"]).iter().any(is_case) {
        Some(("a case within a pattern".to_owned(), "bind it, and `match` again"))
    } else {
        list(&pattern["args"]).iter().find_map(refused_pattern)
    }
}

fn self_as_value() -> (String, &'static str) {
    ("`Self` where a value goes".to_owned(), "write the class's name")
}

fn named<'a>(members: &'a Value, name: &Value) -> Option<&'a Value> {
    list(members).iter().find(|member| member["name"] == *name)
}
