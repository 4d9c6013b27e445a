//! The contexts of real projects, and varied programs, that the states of a cache are measured with.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

/// A function's body, and the integer that it returns. Each number gives a new one.
pub type Body = fn(u32) -> (String, u32);

pub struct Project {
    pub name: String,
    pub headers: Vec<String>,
    pub options: Vec<&'static str>,
    pub body: Body,
    /// Whether its headers are files of its own, which can be edited.
    pub is_editable: bool,
    /// How often to measure what compiles all of it.
    pub rounds: usize,
}

const STANDARD: &[&str] = &[
    "<algorithm>",
    "<functional>",
    "<iostream>",
    "<map>",
    "<memory>",
    "<numeric>",
    "<optional>",
    "<regex>",
    "<set>",
    "<sstream>",
    "<string>",
    "<tuple>",
    "<unordered_map>",
    "<variant>",
    "<vector>",
];

/// Programs that use the [`STANDARD`] headers, each in a way of its own.
pub const SHAPES: &[(&str, Body)] = &[
    ("sort", |n| {
        let body = format!(
            "std::vector<int> v = {{{}, {n}, {}}}; std::sort(v.begin(), v.end()); return v[0];",
            n + 2,
            n + 1
        );
        (body, n)
    }),
    ("stream", |n| {
        (
            format!(
                "std::ostringstream out; out << {n} << ' ' << 1.5; return std::stoi(out.str());"
            ),
            n,
        )
    }),
    ("unordered_map", |n| {
        let body = format!(
            "std::unordered_map<std::string, std::vector<int>> m; m[\"k{n}\"].push_back({n}); \
             return m.at(\"k{n}\").front();"
        );
        (body, n)
    }),
    ("regex", |n| {
        let body = format!(
            "std::string text = \"id {n}\"; std::smatch m; std::regex_search(text, m, std::regex(\"[0-9]+\")); \
             return std::stoi(m.str());"
        );
        (body, n)
    }),
    ("variant", |n| {
        let body = format!(
            "std::variant<int, std::string> v = std::string(\"{n}\"); v = {n}; return std::get<int>(v);"
        );
        (body, n)
    }),
    ("function", |n| {
        (
            format!("std::function<int(int)> f = [](int x) {{ return x + {n}; }}; return f(1);"),
            n + 1,
        )
    }),
    ("set", |n| {
        let body = format!(
            "std::set<long> s = {{1, {n}, 1}}; return std::accumulate(s.begin(), s.end(), 0L);"
        );
        (body, n + 1)
    }),
    ("shared_ptr", |n| {
        let body = format!(
            "auto p = std::make_shared<std::tuple<int, std::string>>({n}, \"x\"); std::optional<int> o = std::get<0>(*p); \
             return o.value_or(0);"
        );
        (body, n)
    }),
];

/// Ten more, which no change to cosmo-eval is tuned on.
pub const OTHER_SHAPES: &[(&str, Body)] = &[
    ("map", |n| {
        (format!("std::map<int, std::string> m; m[{n}] = \"x\"; return m.begin()->first;"), n)
    }),
    ("find", |n| {
        (format!("std::string s = \"key={n}\"; return std::stoi(s.substr(s.find('=') + 1));"), n)
    }),
    ("unique_ptr", |n| {
        (format!("auto p = std::make_unique<long>({n}); auto q = std::move(p); return *q;"), n)
    }),
    ("iota", |n| {
        let body = format!(
            "std::vector<short> v(4); std::iota(v.begin(), v.end(), 0); std::reverse(v.begin(), v.end()); return {n} + v[0];"
        );
        (body, n + 3)
    }),
    ("getline", |n| {
        let body = format!(
            "std::istringstream in(\"a,{n}\"); std::string part; while (std::getline(in, part, ',') && part == \"a\") {{}} return std::stoi(part);"
        );
        (body, n)
    }),
    ("tie", |n| {
        (format!("int a; char b; std::tie(a, b) = std::make_tuple({n}, 'b'); return a;"), n)
    }),
    ("count_if", |n| {
        let body = format!(
            "std::vector<int> v(3, {n}); return {n} + std::count_if(v.begin(), v.end(), [](int x) {{ return x > 1; }});"
        );
        (body, n + 3)
    }),
    ("multimap", |n| {
        (
            format!(
                "std::multimap<std::string, int> m{{{{\"a\", {n}}}}}; return m.equal_range(\"a\").first->second;"
            ),
            n,
        )
    }),
    ("exception", |n| {
        let body = format!(
            "try {{ throw std::runtime_error(\"{n}\"); }} catch (const std::exception &e) {{ return std::stoi(e.what()); }}"
        );
        (body, n)
    }),
    ("regex_replace", |n| {
        (format!("return std::stoi(std::regex_replace(\"x{n}\", std::regex(\"x\"), \"\"));"), n)
    }),
];

impl Project {
    pub fn all(folder: &Path) -> Vec<Self> {
        vec![
            Self::json(),
            Self::standard(),
            Self::library("spdlog", "<spdlog/spdlog.h>", "-DFMT_HEADER_ONLY", spdlog),
            Self::library("Catch2", "<catch2/catch.hpp>", "-DCATCH_CONFIG_RUNNER", catch2),
            Self::of_headers(folder, 30),
            Self::of_headers(folder, 300),
            Self::own(folder, "30 headers with statics", 30, counter, |n| {
                (format!("return bump0() + bump29() + count29 + {n};"), n + 3)
            }),
        ]
    }

    pub fn json() -> Self {
        Self::installed("json", &["<nlohmann/json.hpp>"], crate::inputs::json)
    }

    pub fn standard() -> Self {
        Self::installed("15 standard headers", STANDARD, SHAPES[0].1)
    }

    pub fn installed(name: &str, headers: &[&str], body: Body) -> Self {
        let headers = headers.iter().map(ToString::to_string).collect();
        Self {
            name: name.to_owned(),
            headers,
            options: Vec::new(),
            body,
            is_editable: false,
            rounds: 3,
        }
    }

    pub fn of_headers(folder: &Path, count: usize) -> Self {
        let body = |n| {
            (format!("Record0 r{{\"ab\", {{{n}}}}}; return weight(r) + weight(Record29());"), n + 2)
        };
        Self::own(folder, &format!("{count} project headers"), count, record, body)
    }

    pub fn context(&self) -> Value {
        json!({"headers": self.headers, "compileOptions": self.options})
    }

    pub fn request(&self, body: &str) -> Value {
        let mut request = self.context();
        request["generatedEntrySource"] = json!(format!("int cosmo_eval_entry() {{ {body} }}"));
        request
    }

    /// Adds a function to one of its headers.
    pub fn edit(&self, header: usize, number: u32) {
        let path = self.headers[header].trim_matches('"');
        let text = fs::read_to_string(path).unwrap();
        fs::write(path, format!("{text}inline int added{number}() {{ return 1; }}\n")).unwrap();
    }

    fn library(name: &str, header: &str, option: &'static str, body: Body) -> Self {
        Self { options: vec![option], rounds: 1, ..Self::installed(name, &[header], body) }
    }

    fn own(folder: &Path, name: &str, count: usize, text: fn(usize) -> String, body: Body) -> Self {
        let folder = folder.join(name);
        fs::create_dir_all(&folder).unwrap();
        let write = |at| {
            let path = folder.join(format!("part{at}.h"));
            fs::write(&path, text(at)).unwrap();
            format!("\"{}\"", path.display())
        };
        let headers = (0..count).map(write).collect();
        Self {
            name: name.to_owned(),
            headers,
            options: Vec::new(),
            body,
            is_editable: true,
            rounds: 3,
        }
    }
}

fn record(at: usize) -> String {
    format!(
        "#pragma once\n#include <string>\n#include <vector>\n\
         struct Record{at} {{ std::string name; std::vector<int> values; }};\n\
         inline int weight(const Record{at} &r) {{ int sum = r.name.size(); for (int v : r.values) sum += v; return sum; }}\n"
    )
}

fn counter(at: usize) -> String {
    format!(
        "#pragma once\nstatic int count{at};\ninline int bump{at}() {{ return ++count{at}; }}\n"
    )
}

fn spdlog(number: u32) -> (String, u32) {
    let body = format!(
        "spdlog::logger log(fmt::format(\"{{}}\", {number})); log.set_level(spdlog::level::warn); \
         log.info(\"{{}}\", 1); return std::stoi(log.name());"
    );
    (body, number)
}

fn catch2(number: u32) -> (String, u32) {
    (
        format!("return std::stoi(Catch::Detail::stringify({number})) + (Approx(1.0) == 1.0);"),
        number + 1,
    )
}
