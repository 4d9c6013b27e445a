//! The test that decides whether text may go above a module.
//!
//! Clang instantiates the functions that a module uses at the module's end, and in a plain program
//! at the program's. So text may follow only if it cannot change what those instantiations mean. It
//! could do that by adding an overload that lookup by arguments finds, by specializing a template,
//! or by saying more about something that is declared already.
//!
//! An instantiation in a module cannot involve a class that the text introduces. So an overload or a
//! specialization for such a class is harmless, unless something older converts to the class.

mod cursor;
mod declarations;
mod summary;

use std::collections::{HashMap, HashSet};

use self::cursor::{Cursor, Name, Tokens};
pub use self::declarations::Code;
use self::declarations::{Declaration, Kind, UNNAMED};
use self::summary::Fact;
pub use self::summary::{Summaries, Summary};
use super::Cause;
use super::layer::Author;
use super::scan::LATE_BUILTINS;
use crate::util::guard::Guard;

/// Plain Clang compiles a definition with one of these only at the end of the program.
const EMITTED_AT_THE_END: &[&str] = &["inline", "__inline", "__inline__", "constexpr"];

/// Some text's declarations, and the modules that it would follow.
pub struct Boundary<'a> {
    declarations: Vec<Declaration<'a>>,
    below: &'a Summaries,
}

/// What the text has introduced so far.
struct Checker<'a> {
    below: &'a Summaries,
    /// By path, whether a value of another type converts to the class.
    classes: HashMap<String, bool>,
    /// The paths of its other templates and aliases.
    others: HashSet<String>,
}

impl<'a> Boundary<'a> {
    pub fn new(code: &'a Code<'a>, below: &'a Summaries) -> Self {
        let is_inline = |path: &str| below.has(Fact::InlineNamespace(path));
        Self { declarations: declarations::read(code, &is_inline), below }
    }

    /// The first way in which the text could change the modules, or any priming that is above them.
    ///
    /// The toolchain's headers are written to be included in any order, so they are trusted not to
    /// change each other.
    pub fn conflict(&self, is_primed: bool) -> Option<Cause> {
        if self.below.0.is_empty() || !Guard::LaterDeclarations.is_on() {
            return None;
        }
        let trusts_toolchain = !is_primed && !self.below.has_users_code();
        let mut checker =
            Checker { below: self.below, classes: HashMap::new(), others: HashSet::new() };
        for declaration in &self.declarations {
            checker.introduce(declaration);
        }
        let is_trusted = |it: &&Declaration<'_>| trusts_toolchain && it.author == Author::Toolchain;
        self.declarations.iter().filter(|it| !is_trusted(it)).find_map(|it| checker.conflict(it))
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.declarations)
    }

    /// Whether a class may be inspected while it is incomplete. The first answer is remembered, so
    /// it then matters which instantiation comes first. `own` is the text's summary.
    pub fn depends_on_order(&self, own: &Summary) -> bool {
        let holds = |fact: fn() -> Fact<'static>| own.has(fact()) || self.below.has(fact());
        holds(|| Fact::Detects) && holds(|| Fact::PassesItself) && Guard::InstantiationOrder.is_on()
    }

    /// Whether an ordinary definition asks what the compiler knows of a value. Plain Clang answers
    /// where the definition stands, and an importer only once it knows the whole module.
    pub fn asks_too_late(&self) -> bool {
        let asks = |it: &Declaration<'_>| {
            let mut head = it.statement.iter().take_while(|token| !matches!(**token, "{" | "="));
            it.author != Author::Toolchain
                && matches!(it.kind, Kind::Function { .. } | Kind::Variable | Kind::Unknown)
                && !it.is_template()
                && it.statement.iter().any(|token| LATE_BUILTINS.contains(token))
                && !head.any(|token| EMITTED_AT_THE_END.contains(token))
        };
        Guard::LateConstants.is_on() && self.declarations.iter().any(asks)
    }

    pub fn has_explicit_instantiation(&self) -> bool {
        self.declarations.iter().any(|it| it.author != Author::Toolchain && it.instantiates())
    }
}

impl Checker<'_> {
    fn introduce(&mut self, declaration: &Declaration<'_>) {
        let Declaration { name, kind, .. } = declaration;
        let path = declaration.path();
        if name.is_qualified()
            || !name.arguments.is_empty()
            || self.below.has(Fact::Declares(&path))
        {
            return;
        }
        if !matches!(kind, Kind::Class { .. }) {
            self.others.insert(path);
            return;
        }
        let mut is_convertible = false;
        for member in declaration.members() {
            is_convertible |= converts_to_its_class(&member, name.last());
            if matches!(member.kind, Kind::Class { .. }) {
                self.introduce(&Declaration { scope: path.clone(), ..member });
            }
        }
        *self.classes.entry(path).or_default() |= is_convertible;
    }

    fn conflict(&self, declaration: &Declaration<'_>) -> Option<Cause> {
        let Declaration { scope, name, .. } = declaration;
        // Nothing in a module can name a namespace that the module lacks.
        if !scope.is_empty() && !self.below.has(Fact::Namespace(scope)) {
            return None;
        }
        let path = &declaration.path();
        let is_older = !name.parts.is_empty() && self.below.has(Fact::Declares(path));
        let shown = || name.parts.join("::");
        match declaration.kind {
            Kind::Namespace { .. } => {
                let reopens = name.last() == UNNAMED && self.below.has(Fact::Namespace(path));
                reopens.then_some(Cause::ReopensUnnamedNamespace)
            }
            Kind::Unknown => {
                let start = declaration.statement.iter().take(6).copied();
                Some(Cause::UnknownDeclaration(
                    Vec::from_iter(start).join(" ").chars().take(60).collect(),
                ))
            }
            _ if name.is_qualified() || !name.arguments.is_empty() => {
                self.conflict_of_qualified(declaration)
            }
            Kind::Class { body } if is_older && (body.is_some() || declaration.is_template()) => {
                Some(Cause::Redeclares(shown()))
            }
            Kind::Class { .. } => self.conflict_of_friends(declaration),
            Kind::Function { parameters } => self.conflict_of_function(declaration, parameters),
            Kind::Using => {
                let is_type = self.below.has(Fact::TypeNamed(name.last()));
                (!is_type && self.is_looked_for(declaration)).then(|| Cause::Overloads(shown()))
            }
            Kind::Variable if is_older && declaration.adds_meaning => {
                Some(Cause::Redeclares(shown()))
            }
            Kind::Variable | Kind::Alias => {
                (is_older && declaration.is_template()).then(|| Cause::Redeclares(shown()))
            }
        }
    }

    /// Such a declaration introduces no name. It defines or specializes something that has one.
    fn conflict_of_qualified(&self, declaration: &Declaration<'_>) -> Option<Cause> {
        let Declaration { name, kind, .. } = declaration;
        let mut mentions = Vec::from_iter(name.arguments.iter().map(|(_, tokens)| *tokens));
        if let Kind::Function { parameters } = kind {
            mentions.push(parameters);
        }
        let is_for_own_class =
            mentions.iter().any(|it| self.own_class_in(declaration, it).is_some());
        if is_for_own_class || self.is_own(declaration) {
            return self.conflict_of_friends(declaration);
        }
        let shown = name.parts.join("::");
        if declaration.is_template() && !name.arguments.is_empty() {
            Some(Cause::Specializes(shown))
        } else if declaration.is_template()
            || declaration.adds_meaning
            || matches!(kind, Kind::Class { .. })
        {
            Some(Cause::Redeclares(shown))
        } else {
            None
        }
    }

    /// A friend that is new can be found only by way of its class.
    fn conflict_of_friends(&self, class: &Declaration<'_>) -> Option<Cause> {
        class.members().find_map(|member| match member.kind {
            Kind::Function { parameters } if member.is_friend && !member.name.is_qualified() => {
                // A class goes by its bare name within itself.
                let is_new = parameters.contains(&class.name.last())
                    || self.own_class_in(&member, parameters).is_some();
                let may_define = member.statement.ends_with(&["}"])
                    && self.below.has(Fact::Declares(&member.path()));
                (may_define && !is_new).then(|| Cause::Redeclares(member.name.last().to_owned()))
            }
            _ => None,
        })
    }

    fn conflict_of_function(
        &self,
        function: &Declaration<'_>,
        parameters: Tokens<'_>,
    ) -> Option<Cause> {
        let (scope, path, name) = (&function.scope, &function.path(), function.name.last());
        let required = Cursor::new(parameters).items().into_iter().filter(|it| !it.contains(&"="));
        let own_classes = Vec::from_iter(required.filter_map(|it| self.own_class_in(function, it)));
        if !own_classes.is_empty() {
            let all_convert = own_classes.iter().all(|is_convertible| *is_convertible);
            let can_be_called = self.below.has(Fact::ConvertsToAnything(scope))
                || (all_convert && self.below.has(Fact::HasUsersTypes(scope)));
            return (can_be_called && self.is_looked_for(function))
                .then(|| Cause::Overloads(name.to_owned()));
        }
        let says_more = function.is_template() || function.adds_meaning;
        let is_deduction_guide =
            self.below.has(Fact::Class(path)) && function.statement.contains(&"->");
        if (says_more && self.below.has(Fact::Declares(path))) || is_deduction_guide {
            return Some(Cause::Redeclares(name.to_owned()));
        }
        let is_known = self.below.has(Fact::Signature(path, parameters));
        let takes_arguments = !matches!(parameters, [] | ["void"]);
        (!is_known && takes_arguments && self.is_looked_for(function))
            .then(|| Cause::Overloads(name.to_owned()))
    }

    /// Whether a module may look for a function of this name and namespace by its arguments.
    fn is_looked_for(&self, declaration: &Declaration<'_>) -> bool {
        self.below.has(Fact::HasTypes(&declaration.scope))
            && self.below.calls(declaration.name.last())
    }

    /// Whether a qualified or specialized name is within something that the text introduces.
    fn is_own(&self, Declaration { scope, name, .. }: &Declaration<'_>) -> bool {
        let is_member = |count| self.own_class(scope, &name.parts[..count]).is_some();
        let path = format!("{scope}::{}", name.parts.join("::"));
        (1..=name.parts.len()).any(is_member) || self.others.contains(&path)
    }

    /// Looks for a type among `tokens` that can only be, or be made of, a class of the text's own.
    /// Returns whether other types convert to that class.
    fn own_class_in(&self, declaration: &Declaration<'_>, tokens: Tokens<'_>) -> Option<bool> {
        let mut cursor = Cursor::new(tokens);
        while !cursor.rest.is_empty() {
            let mut ahead = cursor;
            let Some(name) = ahead.name() else {
                cursor.skip();
                continue;
            };
            cursor = ahead;
            let is_template_parameter = declaration.template.windows(2).any(|two| {
                matches!(two[0], "class" | "typename" | "...") && two[1] == name.parts[0]
            });
            if is_template_parameter || matches!(cursor.peek(), "(" | "{") {
                continue;
            }
            if let Some(is_convertible) = self.own_class(&declaration.scope, &name.parts) {
                return Some(is_convertible);
            }
            // An alias could drop its arguments, and a member of a class could be any type.
            if let [(part, arguments)] = name.arguments[..]
                && part + 1 == name.parts.len()
                && self.is_older_class(&declaration.scope, &name)
                && let Some(is_convertible) = self.own_class_in(declaration, arguments)
            {
                return Some(is_convertible);
            }
        }
        None
    }

    /// Looks a name up from a scope. Returns whether other types convert to the class that it finds.
    fn own_class(&self, scope: &str, parts: &[&str]) -> Option<bool> {
        let (scope, parts) = if let ["", rest @ ..] = parts { ("", rest) } else { (scope, parts) };
        let name = parts.join("::");
        for scope in enclosing(scope) {
            let paths = [format!("{scope}::{name}"), format!("{scope}::{UNNAMED}::{name}")];
            if let Some(is_convertible) = paths.iter().find_map(|path| self.classes.get(path)) {
                return Some(*is_convertible);
            }
            // An older namespace may find an older type of that name, by a using-directive too.
            let is_older = self.below.has(Fact::Namespace(scope))
                && self.below.has(Fact::TypeNamed(parts.first()?));
            if is_older || self.others.contains(&paths[0]) {
                return None;
            }
        }
        None
    }

    fn is_older_class(&self, scope: &str, name: &Name<'_>) -> bool {
        let name = name.parts.join("::");
        let name = name.trim_start_matches("::");
        let paths = enclosing(scope).map(|scope| format!("{scope}::{name}"));
        let found = paths
            .into_iter()
            .find(|path| self.below.has(Fact::Declares(path)) || self.others.contains(path));
        found.is_some_and(|path| self.below.has(Fact::Class(&path)))
    }
}

/// A namespace and those around it, innermost first.
fn enclosing(scope: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once("::")?.0))
}

/// Whether a member may be a constructor that takes one value of another type, and is not explicit.
fn converts_to_its_class(member: &Declaration<'_>, class: &str) -> bool {
    match member.kind {
        Kind::Function { parameters } if member.name.last() == class => {
            let parameters = Cursor::new(parameters).items();
            let is_optional = |it: &Tokens<'_>| it.contains(&"=") || it.contains(&"...");
            let is_explicit =
                member.statement.windows(2).any(|two| two[0] == "explicit" && two[1] != "(");
            let takes_one = parameters
                .first()
                .is_some_and(|first| !first.contains(&class) && **first != ["void"])
                && parameters[1..].iter().all(is_optional);
            takes_one && !is_explicit
        }
        // It may inherit constructors.
        Kind::Using => member
            .statement
            .windows(3)
            .any(|three| three[1] == "::" && three[0] == three[2] || three[0] == ">"),
        Kind::Unknown => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::scan::{BEGIN, scan};

    const HEADER: &str = "
        struct S {}; enum class Color { red }; struct Impl; extern const int N; extern int count;
        template <class T = int> struct Tr {}; template <class T> int g(T t) { return f(t, 0); }
        template <class T> struct Box { int find(T); int use(T t) { return find(t); } };
        template <class F> int apply(F action) { return action(1); }
        template <class T> int later(); int hook(S s); bool operator<(S a, S b);
        struct K { K(); int get(); struct Inner; }; template <class T> using Void = void;
        namespace lib { inline namespace v1 { struct Value { template <class T> operator T(); }; }
                        template <class T> void write(T t) { to_json(1, t); } namespace { int hidden; } }
        namespace std { template <class T> struct hash; template <class T> struct vector {}; }";

    fn summary_of(text: &str) -> Summary {
        let text = format!("{BEGIN}\n{text}");
        Boundary::new(&scan(&text, &|_| Author::Project).code, &Summaries::default()).summary()
    }

    fn conflict(text: &str) -> Option<Cause> {
        let below = Summaries(vec![Arc::new(HashSet::from_iter(summary_of(HEADER).0))]);
        let text = format!("{BEGIN}\n{text}");
        Boundary::new(&scan(&text, &|_| Author::Project).code, &below).conflict(false)
    }

    #[test]
    fn new_names_and_overloads_for_new_classes_may_follow() {
        for text in [
            "auto entry() { int f(S, int); struct Impl {}; return f(S(), 0); }",
            "extern \"C\" int entry(std::string_view text) noexcept { return 1; }",
            "template <class T> std::vector<T> one(T x) { return {x}; } int find(int); int action(S);",
            "template <class T> struct Own {}; template <> struct Own<int> {}; int (*pointer)(S), other[2];",
            "using namespace std; using json = a::json; typedef struct { int v; } P; int f(P, int);",
            "namespace { int f(S, int); bool operator<(S, S); } namespace mine::lib { struct S {}; }",
            "struct Own { Own(); Own(const Own &); explicit Own(S); friend bool operator==(Own, S) { return 1; } };
             Own::Own() : a(1), b{2} {} std::ostream &operator<<(std::ostream &out, const Own &own);",
            "struct P {}; template <> struct std::hash<P> {}; void to_json(json &, const P &);",
            "enum class E { a }; namespace std { template <> struct hash<vector<E>> {}; }",
            "template <class T> struct Own { enum Kind {}; }; template <class T> struct Tr<Own<T> *> {};",
            "int hook(S s) { return 1; } bool operator<(S a, S b) { return 1; } K::K() {} int K::get() { return 1; }",
            "int count = 1; int f(); std::vector<int> get(10); template <class T> requires A<T> && (B) void h(T) {}",
        ] {
            assert_eq!(conflict(text), None, "{text}");
        }
    }

    #[test]
    fn all_that_an_instantiation_could_see_may_not() {
        for text in [
            "int f(S, int) { return 2; }",
            "struct Own {}; Own (f)(S, int);",
            "struct Own {}; static Own (f(S, int));",
            "int fresh, f(S, int);",
            "int fresh = 1 < 2, f(S, int);",
            "auto fresh() -> int, f(S, int);",
            "inline namespace mine { int f(S, int); }",
            "extern \"C++\" { int f(S, int); }",
            "namespace mine { int f(S, int); } using mine::f;",
            "std::ostream &operator<<(std::ostream &, Color);",
            "struct Own { Own(S); }; int f(Own, int);",
            "struct Own {}; int f(S, int, Own = {});",
            "struct T {}; template <class T> int f(T, int);",
            "struct Own {}; namespace lib { void to_json(int, Own); }",
            "namespace lib { namespace v1 { void to_json(int, Value); } }",
            "namespace lib { namespace { int more; } }",
            "struct Impl { ~Impl(); };",
            "struct K::Inner {};",
            "const int N = 3;",
            "template <class T> int later() { return 1; }",
            "template <class T = int> struct Tr;",
            "inline int hook(S s) { return 1; }",
            "int hook(S s) asm(\"other\");",
            "struct Own { friend int hook(S) { return 1; } };",
            "template <class T> struct Tr<Box<T>> {};",
            "struct Own { using type = int; }; template <> struct Tr<Own::type> {};",
            "struct Own {}; template <> struct Tr<Void<Own>> {};",
            "struct Own {}; template <> struct Tr<decltype(Own(), 1)> {};",
            "using Own = Tr<int>; template <> int Own::get() { return 1; }",
            "extern template int later<int>();",
            "template struct Tr<int>;",
            "Box(int) -> Box<long>;",
            "int fresh() <% %> int f(S, int);",
            "template <int N, enable_if_t<N < 3> * = 0> int f(S);",
        ] {
            assert!(conflict(text).is_some(), "{text}");
        }
    }

    #[test]
    fn a_class_that_hands_itself_on_matters_only_where_it_can_be_inspected() {
        let depends = |text: &str| {
            Boundary::new(&Code::default(), &Summaries::default())
                .depends_on_order(&summary_of(text))
        };
        let detector = "template <class T> struct has<T, decltype(void(T::id))> {};";
        let row = "template <class T> struct Row : Base<Row<T>> {};";
        assert!(depends(&format!("{detector} {row}")));
        assert!(!depends(row));
        assert!(!depends(&format!(
            "{detector} template <class T> struct Node {{ std::unique_ptr<Node> next; }};"
        )));
    }
}
