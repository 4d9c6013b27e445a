//! An editor's keystrokes, a REPL's lines, and calls with typed arguments.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::projects::Project;
use crate::report::Report;
use crate::subjects::{Plain, Server};
use crate::{IDLE, next};

const KEYSTROKES: u32 = 1000;

/// A package whose provider uses a project header, which follows nlohmann/json.
struct Editor {
    project: Project,
    server: Server,
    header: String,
    provider: String,
}

#[derive(Clone, Copy)]
enum Place {
    Provider,
    Header,
}

pub fn keystrokes(report: &mut Report, folder: &Path) {
    let cache = folder.join("editor-cache");
    let mut editor = Editor::open(folder, &cache);
    for (place, name) in [(Place::Provider, "a provider"), (Place::Header, "the last header")] {
        let goal = report.goal(&format!("A keystroke in {name}"), "plain", 5.0);
        for _ in 0..3 {
            report.time(&goal.peer, || Plain(folder).check(&editor.project, (body(1), 1)));
            for _ in 0..5 {
                report.request(&goal.ours, || editor.press(place));
            }
        }
    }
    for count in 1..=KEYSTROKES {
        editor.press(if count % 50 < 25 { Place::Provider } else { Place::Header });
        if count % (KEYSTROKES / 4) == 0 {
            std::thread::sleep(IDLE);
            let (own, compilers) = editor.server.memory();
            report.add(&format!("memory in MB, idle evaluator/{count} keystrokes"), own);
            report.add(&format!("memory in MB, resident compiler/{count} keystrokes"), compilers);
            report.add(&format!("cache in MB/{count} keystrokes"), megabytes(&cache));
        }
    }
}

/// Each line declares a function, and prints a call of it.
pub fn repl(report: &mut Report, folder: &Path) {
    let goal = report.goal("A REPL's 200th line", "its 20th", 0.5);
    let mut server = Server::start(&folder.join("cache"), 2);
    let context = json!({"headers": ["<string>", "<vector>"]});
    for _ in 0..3 {
        server.ask(&context);
        let mut prelude = vec![format!("int f0() {{ return 0; }} // {}", next())];
        for line in 1..=204 {
            prelude.push(format!(
                "int f{line}() {{ std::vector<int> v{{f{}()}}; return v[0] + 1; }}",
                line - 1
            ));
            let mut request = context.clone();
            request["prelude"] = json!(prelude);
            request["generatedEntrySource"] =
                json!(format!("int cosmo_eval_entry() {{ return f{line}(); }}"));
            let result = match line {
                17..=24 => report.request(&goal.peer, || server.ask(&request)),
                197.. => report.request(&goal.ours, || server.ask(&request)),
                _ => server.ask(&request),
            };
            assert_eq!(result["serializedOutput"], line.to_string());
        }
    }
}

pub fn arguments(report: &mut Report, folder: &Path) {
    let goal = report.goal("A call with new arguments", "a new input", 1.0);
    let mut server = Server::start(&folder.join("cache"), 2);
    let typed = "int cosmo_eval_entry(int n, std::string s) { return n + s.size(); }";
    let textual =
        "int cosmo_eval_entry(std::string_view s) { return std::stoi(std::string(s)) + 2; }";
    server.ask(&json!({"headers": ["<string>"]}));
    for _ in 0..1000 {
        let number = next();
        for (name, source, field, input) in [
            (&goal.ours, typed, "arguments", json!([number, "ab"])),
            (&goal.peer, textual, "serializedInput", json!(number.to_string())),
        ] {
            let request =
                json!({"headers": ["<string>"], "generatedEntrySource": source, field: input});
            let result = report.request(name, || server.ask(&request));
            assert_eq!(result["serializedOutput"], (number + 2).to_string());
        }
    }
}

impl Editor {
    /// Returns once the saved files' context has settled.
    fn open(folder: &Path, cache: &Path) -> Self {
        let [header, provider] =
            ["typed.h", "typed.cpp"].map(|name| folder.join(name).display().to_string());
        fs::write(&header, header_text(0)).unwrap();
        fs::write(&provider, provider_text(0)).unwrap();
        let config = format!(
            "[context.default]\nheaders = ['<nlohmann/json.hpp>', {header:?}]\n[provider.typed]\nsource = {provider:?}"
        );
        fs::write(folder.join("cosmo-eval.toml"), config).unwrap();
        let mut project = Project::json();
        project.headers.push(format!("{header:?}"));
        let server = Server::start_in(folder, cache);
        let mut editor = Self { project, server, header, provider };
        for _ in 0..3 {
            editor.server.ask(&json!({"context": "default"}));
            fs::write(&editor.provider, provider_text(next())).unwrap();
            editor.server.ask(&json!({"providerIdentity": "typed"}));
        }
        fs::write(&editor.provider, provider_text(0)).unwrap();
        editor.server.ask(&json!({"context": "default"}));
        editor
    }

    fn press(&mut self, place: Place) -> Value {
        let number = next();
        let (file, text) = match place {
            Place::Provider => (&self.provider, provider_text(number)),
            Place::Header => (&self.header, header_text(number)),
        };
        let result =
            self.server.ask(&json!({"providerIdentity": "typed", "overlays": {file: text}}));
        assert_eq!(result["serializedOutput"], number.to_string());
        result
    }
}

fn header_text(number: u32) -> String {
    format!(
        "inline int offset(const nlohmann::json &value) {{ return {number} + value.is_null(); }}\n"
    )
}

fn body(number: u32) -> String {
    format!(
        "const auto value = nlohmann::json::parse(\"[{number}]\"); return value[0].get<int>() + offset(value);"
    )
}

fn provider_text(number: u32) -> String {
    format!("int cosmo_eval_entry() {{ {} }}\n", body(number))
}

fn megabytes(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>() as f64 / 1e6
}
