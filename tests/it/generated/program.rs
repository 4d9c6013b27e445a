//! A generated program, and the edits that a person might make to it.

use fastrand::Rng;

use super::pieces::{BASE, KINDS, LINK_OPTIONS, OPTIONS, Piece, RARE};
use crate::world::*;

#[derive(Clone)]
pub struct Program {
    pub parts: Vec<Part>,
    pub options: &'static [&'static str],
    pub link_option: Option<&'static str>,
    /// With a number, the provider can become a lesson: it has no directive or counter, and uses
    /// templates that no provider with another number does. There is then no other priming.
    pub lesson: Option<usize>,
    kinds: Kinds,
    guards: Vec<IncludeGuard>,
    /// How many of the files are in the context. The provider includes the others.
    in_context: usize,
}

type Kinds = [&'static [Piece]; 2];

/// A piece, as one program uses it.
#[derive(Clone)]
pub struct Part {
    pub number: u32,
    piece: Piece,
    file: usize,
    digits: (u8, u8),
    has_prime: bool,
    has_source: bool,
    has_term: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum IncludeGuard {
    Absent,
    Pragma,
    Macro,
}

/// A program, and each state that it then goes through.
pub fn history(seed: u64, length: usize) -> Vec<Program> {
    let mut random = Rng::with_seed(seed);
    let mut states = vec![Program::new(&mut random)];
    while states.len() < length {
        let last = &states[states.len() - 1];
        let is_undone = states.len() > 2 && random.u8(..10) == 0;
        let next = if is_undone { states[0].clone() } else { last.edited(&mut random) };
        states.push(next);
    }
    states
}

impl Program {
    fn new(random: &mut Rng) -> Self {
        let files = random.choice([1, 1, 2, 2, 3]).unwrap();
        let styles = [IncludeGuard::Absent, IncludeGuard::Pragma, IncludeGuard::Macro];
        let kinds = [(); 2].map(|()| *random.choice(KINDS).unwrap());
        Self {
            kinds,
            parts: (0..random.usize(3..7)).map(|_| Part::new(random, kinds, files)).collect(),
            options: if random.u8(..6) == 0 { random.choice(OPTIONS).unwrap() } else { &[] },
            link_option: random.choice(LINK_OPTIONS).copied().filter(|_| random.u8(..5) == 0),
            lesson: None,
            guards: (0..files).map(|_| random.choice(styles).unwrap()).collect(),
            in_context: if random.u8(..6) == 0 { random.usize(..files) } else { files },
        }
    }

    fn edited(&self, random: &mut Rng) -> Self {
        let mut next = self.clone();
        let at = random.usize(..next.parts.len());
        let can_add_source = |part: &&mut Part| !part.piece.source.is_empty();
        let late = random.choice(Vec::from_iter(next.parts.iter_mut().filter(can_add_source)));
        match (random.u8(..14), late) {
            (0..5, Some(part)) => part.has_source ^= true,
            (0..9, _) => next.parts[at].has_term ^= true,
            (9, _) => next.parts[at].digits.1 = next.parts[at].digits.1 % 8 + 2,
            (10, _) => next.parts.iter_mut().for_each(|part| part.has_prime ^= true),
            (11 | 12, _) => next.parts[at] = Part::new(random, self.kinds, self.guards.len()),
            _ => next.parts[at].file = random.usize(..self.guards.len()),
        }
        next
    }

    pub fn compile_options(&self) -> Vec<&'static str> {
        let config: &[_] =
            if self.link_option.is_some() { &["--config", "./link.cfg"] } else { &[] };
        [&["-DGIVEN=2"], self.options, config].concat()
    }

    /// The name and text of each file.
    pub fn files(&self) -> Vec<(String, String)> {
        let mut files = vec![
            ("base.h".to_owned(), BASE.to_owned()),
            (
                "once.h".to_owned(),
                "#pragma once\nstatic int once = trace += 100;\n#undef CONFIG_2\n".to_owned(),
            ),
            (
                "unguarded.h".to_owned(),
                "#ifdef TOGGLE\n#undef TOGGLE\n#else\n#define TOGGLE\n#endif\n".to_owned(),
            ),
        ];
        files.extend(self.link_option.map(|option| ("link.cfg".to_owned(), format!("{option}\n"))));
        for (file, guard) in self.guards.iter().enumerate() {
            let text = self.lines(|part| (part.file == file).then_some(part.piece.header), "", "");
            let text = match guard {
                IncludeGuard::Absent => text,
                IncludeGuard::Pragma => format!("#pragma once\n{text}"),
                IncludeGuard::Macro => format!("#ifndef H{file}\n#define H{file}\n{text}#endif\n"),
            };
            files.push((format!("h{file}.h"), text));
        }
        files
    }

    pub fn request(&self) -> Value {
        let mut headers = vec!["base.h".to_owned()];
        headers.extend((0..self.in_context).map(|file| format!("h{file}.h")));
        if self.in_context > 1 && self.guards[0] != IncludeGuard::Absent {
            headers.push("h0.h".to_owned());
        }
        let is_primed =
            |part: &Part| part.has_prime && part.file < self.in_context && self.lesson.is_none();
        let uses = self.lines(|part| is_primed(part).then_some(part.piece.prime), "(void)(", ");");
        let prime = (!uses.is_empty()).then(|| format!("inline void prime() {{\n{uses}}}"));
        source(&self.provider())
            .with(json!({"headers": headers, "primeSources": Vec::from_iter(prime)}))
    }

    fn provider(&self) -> String {
        let includes: String = (self.in_context..self.guards.len())
            .map(|file| format!("#include \"h{file}.h\"\n"))
            .collect();
        let declarations = self.lines(|part| part.has_source.then_some(part.piece.source), "", "");
        let steps = self.lines(
            |part| part.has_term.then_some(part.piece.term),
            "  sum = sum * 31 + (",
            ");",
        );
        let macros: String = ["CONFIG_0", "CONFIG_1", "CONFIG_2", "GIVEN", "TOGGLE"]
            .map(|name| format!("#ifdef {name}\n  sum = sum * 7 + 1 + ({name} + 0);\n#endif\n"))
            .concat();
        let counter = if self.lesson.is_some() { "0" } else { "__COUNTER__" };
        let (filler, macros) = match self.lesson {
            Some(n) => (
                "template <int, int> int filler() { return 0; }\n",
                format!("  sum += filler<{n}, 0>() + filler<{n}, 1>() + filler<{n}, 2>();\n"),
            ),
            None => ("", macros),
        };
        format!(
            "{includes}{declarations}{filler}struct Last {{ char c; long l; }};\nauto cosmo_eval_entry() {{\n  \
             unsigned long sum = sizeof(Last) + {counter};\n{steps}{macros}  return sum + trace;\n}}"
        )
    }

    /// A line for each part that has the chosen text.
    fn lines(
        &self,
        choose: impl Fn(&Part) -> Option<&'static str>,
        before: &str,
        after: &str,
    ) -> String {
        let line = |part: &Part| {
            let text = choose(part).filter(|text| !text.is_empty())?;
            Some(format!("{before}{}{after}\n", part.fill(text)))
        };
        self.parts.iter().filter_map(line).collect()
    }
}

impl Part {
    fn new(random: &mut Rng, kinds: Kinds, files: usize) -> Self {
        let kind = if random.u8(..30) == 0 { RARE } else { random.choice(kinds).unwrap() };
        Self {
            number: random.u32(1..1 << 24),
            piece: *random.choice(kind).unwrap(),
            file: random.usize(..files),
            digits: (random.u8(..3), random.u8(2..10)),
            has_prime: random.u8(..4) > 0,
            has_source: random.u8(..3) == 0,
            has_term: random.u8(..8) > 0,
        }
    }

    fn fill(&self, text: &str) -> String {
        text.replace('@', &self.number.to_string())
            .replace('%', &self.digits.0.to_string())
            .replace('$', &self.digits.1.to_string())
    }
}
