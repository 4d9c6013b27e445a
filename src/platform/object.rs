//! An object file as a graph of which section refers to which symbol, whatever its format.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

#[derive(Default)]
pub struct Object {
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// The text of its string literals.
    pub literals: HashSet<String>,
    /// The first section, symbol or relocation that may not behave as it would in one program.
    pub unknown_kind: Option<String>,
    /// Whether the graph lacks references, because they are in a form that we cannot read.
    pub has_unread_relocations: bool,
    /// Whether it reaches a thread-local variable in a way that only an executable can count on.
    pub uses_static_tls: bool,
    /// The symbols that other objects can bind to, and their sections.
    exported: HashMap<String, usize>,
    /// The variables that its start-up code touches.
    initialized: HashSet<String>,
}

#[derive(Default)]
pub struct Section {
    pub role: Role,
    /// The name of something here that only this object can see.
    pub private_name: Option<String>,
    /// How many such names it has.
    pub private_names: usize,
    pub references: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Code,
    /// The code that the compiler writes to initialize variables.
    StartUpCode,
    #[default]
    Constant,
    Variable,
    /// Pointers to the functions that run before `main`.
    Initializers,
    /// Any other list of functions that the runtime calls, such as those that run at exit.
    Hooks,
}

#[derive(Clone, Default)]
pub struct Relocation {
    pub symbol: usize,
    /// Where in its section it is.
    pub offset: u64,
    /// How far past the symbol it points.
    pub addend: i64,
    pub is_call: bool,
}

#[derive(Default)]
pub struct Symbol {
    pub name: String,
    pub section: Option<usize>,
    /// Whether another object must define it.
    pub is_needed: bool,
    pub is_private: bool,
    pub is_weak: bool,
    pub is_function: bool,
    pub is_thread_local: bool,
    /// Its place in its section.
    pub extent: Range<u64>,
}

/// Why only the system's linker can make a shared object of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NeedsLinker {
    PlatformLacks,
    /// The driver gives the linker options or objects that change its output.
    Options,
    /// A symbol may be in a static library, or needs a version.
    Libraries,
    ThreadLocal,
    /// A linker would give them one address.
    EqualStrings,
    /// It has this section, symbol or relocation.
    UnknownKind(String),
}

/// How the global `operator new` and `operator delete` are mangled.
const ALLOCATION_OPERATORS: &[&str] = &["_Znw", "_Zna", "_Zdl", "_Zda"];

impl Object {
    pub fn new(sections: Vec<Section>, symbols: Vec<Symbol>, literals: HashSet<String>) -> Self {
        let public = symbols.iter().filter(|symbol| !symbol.is_private);
        let exported = public.filter_map(|it| Some((it.name.clone(), it.section?))).collect();
        let mut object = Self {
            sections,
            symbols,
            literals,
            unknown_kind: None,
            has_unread_relocations: false,
            uses_static_tls: false,
            exported,
            initialized: HashSet::new(),
        };
        let touched = object.references_from(Role::StartUpCode);
        let variables = touched.filter_map(|reference| object.variable(reference.symbol));
        object.initialized = variables.map(str::to_owned).collect();
        object
    }

    /// The symbols that it needs from elsewhere.
    pub fn needs(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.is_needed)
    }

    /// The public functions that are neither inline nor instantiations.
    pub fn ordinary_functions(&self) -> impl Iterator<Item = &str> {
        let defined = self.symbols.iter().filter(|it| it.is_function && it.section.is_some());
        defined.filter(|it| !it.is_weak && !it.is_private).map(|it| it.name.as_str())
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    pub fn section_exporting(&self, name: &str) -> Option<usize> {
        self.exported.get(name).copied()
    }

    pub fn initializes(&self, variable: &str) -> bool {
        self.initialized.contains(variable)
    }

    pub fn initialized(&self) -> impl Iterator<Item = &str> {
        self.initialized.iter().map(String::as_str)
    }

    /// The name of the variable that a symbol stands for, if it stands for one.
    pub fn variable(&self, symbol: usize) -> Option<&str> {
        let symbol = &self.symbols[symbol];
        let section = &self.sections[symbol.section?];
        section.is_mutable().then(|| section.private_name.as_deref().unwrap_or(&symbol.name))
    }

    pub fn references_from(&self, role: Role) -> impl Iterator<Item = &Relocation> {
        let sections = self.sections.iter().filter(move |section| section.role == role);
        sections.flat_map(|section| &section.references)
    }

    /// Whether it replaces the global `operator new` or `operator delete`.
    pub fn replaces_allocation(&self) -> bool {
        let mut strong = self.symbols.iter().filter(|it| it.section.is_some() && !it.is_weak);
        strong.any(|symbol| ALLOCATION_OPERATORS.iter().any(|op| symbol.name.starts_with(op)))
    }

    /// Roughly the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        self.symbols.iter().map(|symbol| 200 + 2 * symbol.name.len()).sum()
    }
}

impl Section {
    pub fn is_code(&self) -> bool {
        matches!(self.role, Role::Code | Role::StartUpCode)
    }

    pub fn is_mutable(&self) -> bool {
        matches!(self.role, Role::Variable | Role::Initializers | Role::Hooks)
    }
}
