//! Reads the fixtures in `tests/traps`, whose README describes them.

use serde::Deserialize;

use crate::world::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Trap {
    ask: String,
    value: Option<String>,
    value_with_libcxx: Option<String>,
    error: Option<String>,
    warnings: Option<usize>,
    #[serde(default)]
    options: Vec<String>,
    standard: Option<String>,
    #[serde(default)]
    needs_text: bool,
    /// Codes of notes that the usual setting must not have.
    #[serde(default)]
    never: Vec<String>,
    #[serde(default)]
    oldest_clang: u32,
    /// The guard without which it gets a wrong answer.
    pub guard: Option<String>,
    #[serde(skip)]
    pub name: String,
    /// Each section's heading and text.
    #[serde(skip)]
    sections: Vec<(String, String)>,
}

/// A way to compile every trap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting<'a> {
    pub clang: &'a str,
    pub standard: &'a str,
    pub options: &'a [&'a str],
    pub backend: &'a str,
    pub has_fixed_planner: bool,
}

pub const USUAL: Setting<'_> = Setting {
    clang: CLANG,
    standard: "c++17",
    options: &[],
    backend: "clang-modules",
    has_fixed_planner: false,
};

pub fn all() -> Vec<Trap> {
    let folder = format!("{REPOSITORY}/tests/traps/");
    let wanted = std::env::var("COSMO_EVAL_TEST_TRAP").unwrap_or_default();
    let mut traps = Vec::new();
    for file in walkdir::WalkDir::new(&folder).sort_by_file_name() {
        let path = file.unwrap().into_path();
        let name = path.to_str().unwrap().strip_prefix(&folder).unwrap().strip_suffix(".trap");
        if let Some(name) = name.filter(|name| name.contains(&wanted)) {
            traps.push(Trap::parse(name, &std::fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(!traps.is_empty());
    traps
}

/// Every trap. With `COSMO_EVAL_TEST_TRAPS_ONE_IN`, any setting or platform but the usual one gets
/// only a sample, which is its own and changes with the [`rotation`].
pub fn chosen_for(setting: Setting<'_>) -> Vec<Trap> {
    let is_usual = setting == USUAL && !is_portable();
    let one_in = match std::env::var("COSMO_EVAL_TEST_TRAPS_ONE_IN") {
        Ok(number) if !is_usual => number.parse().unwrap(),
        _ => 1,
    };
    let first = blake3::hash(format!("{setting:?}").as_bytes()).as_bytes()[0];
    all()
        .into_iter()
        .skip((usize::from(first) + rotation() as usize) % one_in)
        .step_by(one_in)
        .collect()
}

impl Trap {
    fn parse(name: &str, text: &str) -> Self {
        let mut parts = text.split("\n--- ");
        let trap: Self = toml::from_str(parts.next().unwrap()).expect(name);
        assert!(trap.value.is_some() != trap.error.is_some(), "{name}");
        let sections = parts.map(|part| part.split_once('\n').expect(name));
        let sections =
            sections.map(|(heading, text)| (heading.to_owned(), format!("{}\n", text.trim_end())));
        Self { name: name.to_owned(), sections: sections.collect(), ..trap }
    }

    /// What is wrong with the answer, if anything is.
    pub fn fault(&self, setting: Setting<'_>) -> Option<String> {
        if !self.runs_on(setting.clang) {
            return None;
        }
        let mut world = World::new();
        if setting.has_fixed_planner {
            world = world.with_fixed_planner();
        }
        let request = self.request(&world, setting);
        let mut faults = Vec::new();
        if setting == USUAL {
            let answer = world.ask_at_once(&commented(&request, "before any layer"));
            faults.push(self.wrong_outcome(&answer, setting).map(|it| format!("at first, {it}")));
        }
        let answer = world.ask(&request);
        faults.extend([self.wrong_outcome(&answer, setting), self.slower_way(&answer, setting)]);
        // An edit splits a layer, and so moves a module's end.
        if let [_, .., last] = &request["headers"].as_array().unwrap()[..]
            && setting == USUAL
        {
            let name = last.as_str().unwrap();
            world.write(name, world.read(name) + "// a comment\n");
            let answer = world.ask(&request);
            faults.push(
                self.wrong_outcome(&answer, setting).map(|it| format!("after an edit, {it}")),
            );
        }
        faults.into_iter().flatten().next()
    }

    pub fn runs_on(&self, clang: &str) -> bool {
        clang.rsplit('-').next().unwrap().parse::<u32>().unwrap() >= self.oldest_clang
    }

    pub fn wrong_outcome(&self, answer: &Answer, setting: Setting<'_>) -> Option<String> {
        let uses_libcxx = setting.options.contains(&"-stdlib=libc++");
        let right = self.value_with_libcxx.as_ref().filter(|_| uses_libcxx).or(self.value.as_ref());
        let error = answer.error().map(|error| format!("{} {}", error["code"], error["message"]));
        let error = error.as_deref();
        let is_right = match (&self.error, error) {
            (Some(part), Some(error)) => error.contains(part),
            (None, None) => answer["serializedOutput"] == json!(right),
            _ => false,
        };
        let said = answer.diagnostics();
        if self.warnings.is_some_and(|count| count != said.len()) {
            return Some(format!("expected {:?} warnings, but got {}", self.warnings, said.len()));
        }
        let found = error.or(answer["serializedOutput"].as_str());
        let expected = right.or(self.error.as_ref());
        (!is_right).then(|| format!("expected {expected:?}, but got {found:?}"))
    }

    fn slower_way(&self, answer: &Answer, setting: Setting<'_>) -> Option<String> {
        let as_text = answer.note("headers-as-text").filter(|_| !self.needs_text);
        let forbidden = self.never.iter().find_map(|code| answer.note(code));
        as_text.or(forbidden.filter(|_| setting.options.is_empty())).map(str::to_owned)
    }

    /// Writes the trap's files, and returns its request.
    pub fn request(&self, world: &World, setting: Setting<'_>) -> Value {
        let mut headers = Vec::new();
        let mut primes = Vec::new();
        let mut support = Vec::new();
        let mut text = "";
        for (heading, section) in &self.sections {
            match heading.split_once(' ').unwrap_or((heading, "")) {
                ("header", name) => {
                    world.write(name, section);
                    headers.push(name);
                }
                ("support", name) => {
                    world.write(name, section).config(&format!("support.own.sources = ['{name}']"));
                    support.push("own");
                }
                ("file", name) => _ = world.write(name, section),
                ("link", name) => {
                    std::os::unix::fs::symlink(section.trim(), world.path(name)).unwrap()
                }
                ("prime", "") => primes.push(section),
                ("source", "") => text = section,
                _ => panic!("{}: unknown section `{heading}`", self.name),
            }
        }
        let options =
            self.options.iter().map(String::as_str).chain(setting.options.iter().copied());
        source(&format!("{text}auto cosmo_eval_entry() {{ return {}; }}", self.ask)).with(json!({
            "headers": headers,
            "primeSources": primes,
            "supportLibraryIdentities": support,
            "compileOptions": Vec::from_iter(options),
            "target": {"cxxStandard": self.standard.as_deref().unwrap_or(setting.standard)},
            "toolchainIdentity": {"clangExecutable": setting.clang},
            "backend": setting.backend,
            // Under emulation, one run of Clang can take minutes.
            "resourceLimits": {"compileTimeoutMillis": 900_000},
        }))
    }
}

/// The same request with another source, so that no compiled provider serves both.
fn commented(request: &Value, comment: &str) -> Value {
    let text = request["generatedEntrySource"].as_str().unwrap();
    request.clone().with(source(&format!("{text} // {comment}")))
}
