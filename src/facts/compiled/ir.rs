//! Reads the parts of textual LLVM IR that hold facts: constants and debug information.

use std::collections::HashMap;

#[derive(Default)]
pub struct Ir<'a> {
    globals: HashMap<&'a str, &'a str>,
    metadata: HashMap<&'a str, &'a str>,
    spellings: HashMap<isize, String>,
}

/// A node of debug information, such as `!DIBasicType(name: "int", size: 32)`.
#[derive(Clone, Copy)]
pub struct DebugNode<'a> {
    module: &'a Ir<'a>,
    text: &'a str,
}

impl<'a> Ir<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        for line in text.lines().filter(|line| line.starts_with(['!', '@'])) {
            let Some((name, value)) = line.split_once(" = ") else { continue };
            if name.starts_with('!') {
                module.metadata.insert(name, value.trim_start_matches("distinct "));
            } else if let Some(name) = name.strip_prefix("@__cosmo_fact_") {
                module.globals.insert(name, value);
            } else {
                module.spellings.extend(spelling(value));
            }
        }
        module
    }

    /// How Clang spells the type that a query named.
    pub fn spelling(&self, query: usize) -> Option<String> {
        self.spellings.get(&(query as isize)).cloned()
    }

    /// How Clang spells that type's element.
    pub fn element(&self, query: usize) -> Option<String> {
        self.spellings.get(&!(query as isize)).cloned()
    }

    /// A query's numbers, without the 1 that ends them.
    pub fn numbers(&self, query: usize) -> Option<Vec<u64>> {
        let numbers = self.global("numbers", query)?.split("i64 ").skip(1);
        let numbers = numbers.filter_map(|rest| rest.split([',', ']']).next()?.parse::<i64>().ok());
        let mut numbers: Vec<_> = numbers.map(|number| number as u64).collect();
        numbers.pop().map(|_| numbers)
    }

    /// The type that a query probed.
    pub fn probed(&'a self, query: usize) -> Option<DebugNode<'a>> {
        let variable = self.attached(self.global("probe", query)?)?.node("var")?;
        variable.node("type")?.resolved().nodes("templateParams").get(1)?.as_ref()?.node("type")
    }

    fn global(&self, kind: &str, query: usize) -> Option<&'a str> {
        self.globals.get(&*format!("{kind}_{query}")).copied()
    }

    fn attached(&'a self, line: &str) -> Option<DebugNode<'a>> {
        self.node(line.rsplit_once("!dbg ")?.1.split([' ', ',']).next()?)
    }

    fn node(&'a self, id: &str) -> Option<DebugNode<'a>> {
        self.metadata.get(id).map(|text| DebugNode { module: self, text })
    }
}

impl<'a> DebugNode<'a> {
    /// Its DWARF tag without the prefix, or else its class, such as `DISubprogram`.
    pub fn tag(self) -> &'a str {
        let class = || self.text[1..].split('(').next().unwrap_or_default();
        self.field("tag").map_or_else(class, |tag| tag.trim_start_matches("DW_TAG_"))
    }

    pub fn field(self, name: &str) -> Option<&'a str> {
        let mut rest = self.text.split_once('(')?.1.strip_suffix(')')?;
        loop {
            let (key, after) = rest.split_once(": ")?;
            // A quote inside a string is always escaped as `\22`.
            let (value, next) = match after.strip_prefix('"') {
                Some(quoted) => quoted
                    .split_once('"')
                    .map(|(value, next)| (value, next.trim_start_matches(", ")))?,
                None => after.split_once(", ").unwrap_or((after, "")),
            };
            if key == name {
                return Some(value);
            }
            rest = next;
        }
    }

    pub fn name(self) -> Option<String> {
        self.field("name").map(unescape)
    }

    pub fn number(self, name: &str) -> Option<u64> {
        self.field(name)?.parse().ok()
    }

    pub fn node(self, name: &str) -> Option<DebugNode<'a>> {
        self.module.node(self.field(name)?)
    }

    /// A list, in which `None` stands for `null`.
    pub fn nodes(self, name: &str) -> Vec<Option<DebugNode<'a>>> {
        let list = self.node(name).and_then(|list| list.text.strip_prefix("!{")?.strip_suffix('}'));
        list.unwrap_or_default()
            .split(", ")
            .filter(|id| !id.is_empty())
            .map(|id| self.module.node(id))
            .collect()
    }

    pub fn has_flag(self, flag: &str) -> bool {
        let all = ["flags", "spFlags"].into_iter().filter_map(|name| self.field(name));
        all.flat_map(|flags| flags.split(" | ")).any(|other| other == flag)
    }

    /// The type beneath any aliases and qualifiers.
    pub fn resolved(self) -> DebugNode<'a> {
        let is_sugar =
            ["typedef", "template_alias", "const_type", "volatile_type", "restrict_type"]
                .contains(&self.tag());
        self.node("baseType").filter(|_| is_sugar).map_or(self, DebugNode::resolved)
    }

    /// A class's name with its enclosing namespaces and classes.
    pub fn qualified_name(self) -> String {
        let is_namespace = self.tag() == "DINamespace";
        let unnamed = if is_namespace { "(anonymous namespace)" } else { "(unnamed struct)" };
        let name = self.name().unwrap_or_else(|| unnamed.to_owned());
        let mut scopes = std::iter::successors(self.node("scope"), |scope| scope.node("scope"));
        let scope = scopes.find(|scope| scope.field("exportSymbols") != Some("true"));
        match scope.filter(|scope| !matches!(scope.tag(), "DIFile" | "DICompileUnit")) {
            Some(scope) => format!("{}::{name}", scope.qualified_name()),
            None => name,
        }
    }

    pub fn is(self, other: DebugNode<'_>) -> bool {
        std::ptr::eq(self.text, other.text)
    }
}

/// Reads the string that `__spelling<QUERY, TYPE>()` returns.
fn spelling(value: &str) -> Option<(isize, String)> {
    let rest = value.split_once("c\"const char *__cosmo_eval::__spelling() [_Query = ")?.1;
    let (query, rest) = rest.split_once(", _Type = ")?;
    Some((query.parse().ok()?, unescape(rest.split_once("]\\00\"")?.0)))
}

fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let byte = after.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.extend(before.bytes().chain([byte.unwrap_or(b'\\')]));
        rest = after.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
