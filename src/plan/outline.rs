//! Follows where in C++ a token stands: in a template's parameters, in a function's body, or neither.
//!
//! It goes by brackets alone. Callers take more care outside a body, so in doubt it says outside.

#[derive(Default)]
pub struct Outline<'a> {
    /// The last two tokens, oldest first.
    pub recent: [&'a str; 2],
    /// For each open brace, whether it is in or opens a function's body.
    braces: Vec<bool>,
    /// How deep it is in a template's parameters, and in round brackets.
    angles: u32,
    rounds: u32,
    /// What the declaration has had so far.
    has_parameters: bool,
    may_be_data: bool,
}

/// The body of a `constexpr` function can give a variable its value, so it counts as data.
const DATA_WORDS: &[&str] =
    &["=", "constexpr", "consteval", "struct", "class", "union", "namespace"];

impl<'a> Outline<'a> {
    pub fn step(&mut self, token: &'a str) {
        let is_in_parameters = self.angles > 0;
        match token {
            "(" => {
                self.rounds += 1;
                self.has_parameters |= !is_in_parameters;
            }
            ")" => self.rounds = self.rounds.saturating_sub(1),
            "<" if self.rounds == 0 && (is_in_parameters || self.recent[1] == "template") => {
                self.angles += 1
            }
            ">" if self.rounds == 0 && is_in_parameters => self.angles -= 1,
            "{" | "}" | ";" => {
                let is_body = self.has_parameters && !self.may_be_data && self.rounds == 0;
                match token {
                    "{" => self.braces.push(is_body || self.is_in_body()),
                    "}" => drop(self.braces.pop()),
                    _ => {}
                }
                // A comparison among a template's parameters puts their count off only until here.
                self.angles = 0;
                self.has_parameters = false;
                self.may_be_data = false;
            }
            _ => self.may_be_data |= !is_in_parameters && DATA_WORDS.contains(&token),
        }
        self.recent = [self.recent[1], token];
    }

    pub fn is_at_top(&self) -> bool {
        self.braces.is_empty()
    }

    pub fn is_in_body(&self) -> bool {
        self.braces.last() == Some(&true)
    }

    pub fn is_in_template_parameters(&self) -> bool {
        self.angles > 0
    }
}

#[cfg(test)]
mod tests {
    use super::Outline;

    #[test]
    fn tells_a_body_from_data() {
        for (start, is_body) in [
            ("template <class T = int> T f() const { if (a) { b = {", true),
            ("struct S { S() {} int f() {", true),
            ("constexpr auto f() {", false),
            ("struct alignas(8) S {", false),
            ("void f() {} const S s({", false),
        ] {
            let mut outline = Outline::default();
            crate::util::lex::tokens(start).for_each(|token| outline.step(token.text));
            assert_eq!(outline.is_in_body(), is_body, "{start}");
        }
    }
}
