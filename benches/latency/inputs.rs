//! The programs that are measured. Each number gives a source that no cache has seen.

pub struct Input {
    pub name: &'static str,
    pub headers: &'static [&'static str],
    /// It differs from every measured source in its literals and its shape.
    pub prime: Option<&'static str>,
    /// Whether the peers run it too. They cannot run a macro, and do not prime.
    pub has_peers: bool,
    /// A function's body, and the integer that it returns.
    pub body: fn(u32) -> (String, u32),
}

const JSON: &[&str] = &["<iostream>", "<nlohmann/json.hpp>"];
pub const EIGEN: &[&str] = &["<iostream>", "<eigen3/Eigen/Dense>"];

const JSON_PRIME: &str = r#"inline long sum(const char *key) {
  long total = 0;
  for (int round = 0; round < 2; ++round) {
    auto list = nlohmann::json::parse("[1]");
    total += list[key].get<int>() + list["k"].size();
  }
  return total;
}"#;

const EIGEN_PRIME: &str = "inline double corner(double scale) {
  Eigen::Matrix3d a;
  a << scale, 0, 0, 0, 1, 0, 0, 0, 1;
  const Eigen::Matrix3d b = a.inverse();
  return b(2, 2) + a(0, 1);
}";

pub const INPUTS: &[Input] = &[
    Input {
        name: "integer",
        headers: &["<iostream>"],
        prime: None,
        has_peers: true,
        body: integer,
    },
    Input {
        name: "standard",
        headers: &["<iostream>", "<string>", "<vector>"],
        prime: None,
        has_peers: true,
        body: standard,
    },
    Input { name: "json", headers: JSON, prime: None, has_peers: true, body: json },
    Input {
        name: "json, primed",
        headers: JSON,
        prime: Some(JSON_PRIME),
        has_peers: false,
        body: json,
    },
    Input { name: "eigen", headers: EIGEN, prime: None, has_peers: true, body: eigen },
    Input {
        name: "eigen, primed",
        headers: EIGEN,
        prime: Some(EIGEN_PRIME),
        has_peers: false,
        body: eigen,
    },
];

/// A derive like `example.FieldCount`, whose method returns the number of fields plus `number`.
pub fn derive(number: u32) -> String {
    format!(
        "#include <cosmo/macro.hpp>
        cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {{
          const cosmo::Target target = input.target();
          const cosmo::Expr count = cosmo::expr::integer(target.fields().size() + {number});
          cosmo::Output output = cosmo::decl::impl(input, {{{{\"field_count\", {{cosmo::self()}}, cosmo::type::named(\"i32\"), count}}}});
          for (const cosmo::Field field : target.fields()) output.consume(field.attributes());
          return output;
        }}"
    )
}

/// The input of a derive over a class with that many fields.
pub fn class(number: u32, fields: u32) -> String {
    let field = |at| serde_json::json!({"name": format!("f{at}"), "type": "i32", "attributes": [{"path": ["skip"], "id": at}]});
    let target = serde_json::json!({"kind": "class", "name": format!("C{number}"), "fields": Vec::from_iter((0..fields).map(field))});
    serde_json::json!({"target": target, "selectedTrait": {"path": ["FieldCount"]}}).to_string()
}

fn integer(number: u32) -> (String, u32) {
    (format!("return {number} + 1;"), number + 1)
}

fn standard(number: u32) -> (String, u32) {
    let (text, items) = ("x".repeat(number as usize % 23), 1 + number % 5);
    let list = vec![number.to_string(); items as usize].join(", ");
    let body = format!(
        "std::string label = \"{text}\"; std::vector<int> values = {{{list}}}; return static_cast<int>(label.size() + values.size());"
    );
    (body, text.len() as u32 + items)
}

pub fn json(number: u32) -> (String, u32) {
    let key = "answer".repeat(1 + number as usize % 4);
    (
        format!(
            r#"nlohmann::json value = nlohmann::json::parse("{{\"{key}\":{number}}}"); return value["{key}"].get<int>();"#
        ),
        number,
    )
}

pub fn eigen(number: u32) -> (String, u32) {
    (
        format!(
            "Eigen::Matrix3d m; m << 1, -{number}, 0, 0, 1, 0, 0, 0, 1; Eigen::Matrix3d i = m.inverse(); return static_cast<int>(i(0, 1));"
        ),
        number,
    )
}
