//! Reads the parts of textual LLVM IR that hold facts: constants, calls and debug information.

use std::collections::HashMap;

#[derive(Default)]
pub struct Ir<'a> {
    globals: HashMap<&'a str, &'a str>,
    metadata: HashMap<&'a str, &'a str>,
    /// The bodies of the functions that are defined, line by line.
    bodies: HashMap<&'a str, Vec<&'a str>>,
    /// The first line of each function that is declared or defined.
    heads: HashMap<&'a str, &'a str>,
    attributes: HashMap<&'a str, &'a str>,
    spellings: HashMap<isize, String>,
}

/// A node of debug information, such as `!DIBasicType(name: "int", size: 32)`.
#[derive(Clone, Copy)]
pub struct DebugNode<'a> {
    module: &'a Ir<'a>,
    text: &'a str,
}

pub struct IrCall<'a> {
    pub symbol: String,
    pub cannot_unwind: bool,
    pub declaration: Option<DebugNode<'a>>,
}

impl<'a> Ir<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if line.starts_with("define ") || line.starts_with("declare ") {
                let name = callee(line).unwrap_or_default();
                module.heads.insert(name, line);
                if line.ends_with('{') {
                    module
                        .bodies
                        .insert(name, lines.by_ref().take_while(|line| *line != "}").collect());
                }
            } else if let Some((name, value)) = line.split_once(" = ") {
                if name.starts_with('!') {
                    module.metadata.insert(name, value.trim_start_matches("distinct "));
                } else if let Some(name) = name.strip_prefix("attributes ") {
                    module.attributes.insert(name, value);
                } else if let Some(name) = name.strip_prefix("@__cosmo_fact_") {
                    module.globals.insert(name, value);
                } else {
                    module.spellings.extend(spelling(value));
                }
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

    /// A floating constant's LLVM type and literal.
    pub fn real(&self, query: usize) -> Option<(&str, &str)> {
        self.global("real", query)?.split_once("constant ")?.1.split(',').next()?.split_once(' ')
    }

    /// The type that a query probed.
    pub fn probed(&'a self, query: usize) -> Option<DebugNode<'a>> {
        let variable = self.attached(self.global("probe", query)?)?.node("var")?;
        variable.node("type")?.resolved().nodes("templateParams").get(1)?.as_ref()?.node("type")
    }

    /// The last function that a query calls before its mark.
    pub fn call(&'a self, query: usize) -> Option<IrCall<'a>> {
        let body = self.bodies.get(&*format!("__cosmo_fact_call_{query}"))?;
        let is_call = |line: &&&str| line.contains(" call ") || line.contains(" invoke ");
        let calls = body.iter().filter(is_call).map(|line| (callee(line), *line));
        let calls = calls.take_while(|(name, _)| *name != Some("__cosmo_fact_mark"));
        let (name, line) = calls
            .filter(|(name, _)| !name.is_some_and(|it| it.starts_with("llvm.lifetime")))
            .last()?;
        let name = name
            .filter(|name| !name.starts_with("llvm.") && !name.contains("__cosmo_fact_argument"))?;
        let symbol = unescape(name).trim_start_matches('\u{1}').to_owned();
        let by_name = || {
            let linkage = format!("linkageName: \"{name}\"");
            let mut nodes = self.metadata.values().filter(|text| text.starts_with("!DISubprogram"));
            nodes.find(|text| text.contains(&linkage)).map(|text| DebugNode { module: self, text })
        };
        let group = line.rsplit_once(") #").and_then(|(_, rest)| rest.split([',', ' ']).next());
        let attributes = group.and_then(|group| self.attributes.get(&*format!("#{group}")));
        Some(IrCall {
            symbol,
            cannot_unwind: attributes.is_some_and(|text| text.contains("nounwind")),
            declaration: self.heads.get(name).and_then(|head| self.attached(head)).or_else(by_name),
        })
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

    pub fn is(self, other: DebugNode<'_>) -> bool {
        std::ptr::eq(self.text, other.text)
    }
}

/// The function that a line defines, declares or calls directly.
fn callee(line: &str) -> Option<&str> {
    let mut places = line.match_indices('@').map(|(at, _)| &line[at + 1..]);
    places.find_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => {
            quoted.split_once('"').filter(|(_, after)| after.starts_with('(')).map(|(name, _)| name)
        }
        None => {
            rest.split_once('(').map(|(name, _)| name).filter(|name| !name.contains([' ', ',']))
        }
    })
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
