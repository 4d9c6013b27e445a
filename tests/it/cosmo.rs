//! Real Cosmo programs, through the real cosmo0. `./dev cosmo FOLDER` runs these.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::for_cosmo0::*;
use crate::world::*;

/// Where Cosmo's build links the compiler, within its checkout.
const LINKED: &str = "packages/cosmo0/target/scala-3.3.3/cosmo0-opt/main.js";

/// A copy of the example packages, and the Cosmo that compiles them.
struct Cosmo {
    world: World,
    checkout: PathBuf,
}

impl Cosmo {
    fn new() -> Self {
        let checkout = std::env::var("COSMO_EVAL_TEST_COSMO").expect("run `./dev cosmo FOLDER`");
        let world = World::new();
        for part in ["cosmo-eval.toml", "fixtures"] {
            world.tool("cp", &["-r", &format!("{REPOSITORY}/{part}"), "."]);
        }
        // Cosmo's command would download it.
        let json = "target/cosmo/externals/json/single_include";
        world.tool("mkdir", &["-p", json]);
        world.tool("cp", &["-r", "/usr/include/nlohmann", json]);
        Self { world, checkout: checkout.into() }
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.world.root).env("COSMO_EVAL_CACHE_DIR", &self.world.cache);
        command.env("COSMO_EVAL_CLANG", CLANG).env("COSMO_EVAL_COSMO0", self.checkout.join(LINKED));
        command
    }

    fn cosmo_eval(&self, arguments: &[&str]) -> Ran {
        finish(start(self.command(BINARY).args(arguments), b""))
    }

    /// Cosmo's own command.
    fn cosmo(&self, arguments: &[&str]) -> Ran {
        let script = self.checkout.join("cmd/cosmo/main.js");
        finish(start(self.command("node").arg(script).args(arguments), b""))
    }

    fn script(&self, name: &str) -> Command {
        let mut command = self.command("node");
        command.arg(format!("{REPOSITORY}/tests/cosmo/{name}")).arg(self.checkout.join(LINKED));
        command
    }

    /// For each package: `ok`, its C++ as `output`, and its `errors`.
    fn compile(&self, packages: &[impl AsRef<str>]) -> Vec<Value> {
        let roots = packages.iter().map(|package| self.world.path(package.as_ref()));
        let ran = finish(start(self.script("compile.mjs").args(roots), b""));
        ran.succeeds().json().as_array().unwrap().clone()
    }

    /// The requests that cosmo0 makes for a package, in a fixed order.
    fn requests(&self, package: &str) -> Vec<Value> {
        let folder = tempfile::tempdir().unwrap();
        let mut command = self.script("compile.mjs");
        command.arg(self.world.path(package)).env("COSMO_EVAL_RECORD", folder.path());
        let compiled = finish(start(&mut command, b"")).succeeds().json();
        assert_eq!(compiled[0]["errors"], json!([]));
        let files = std::fs::read_dir(folder.path()).unwrap();
        let mut texts = Vec::from_iter(files.map(|it| std::fs::read(it.unwrap().path()).unwrap()));
        texts.sort();
        texts.iter().map(|text| serde_json::from_slice(text).unwrap()).collect()
    }
}

#[test]
#[ignore = "needs Cosmo"]
fn the_example_programs_print_the_right_answers() {
    let cosmo = Cosmo::new();
    let ran = cosmo.cosmo(&["-p", "fixtures", "run"]).succeeds();
    assert_eq!(ran.stdout, cosmo.world.read("fixtures/output.txt"));
    let ran = cosmo.cosmo(&["-p", "fixtures/in-cosmo", "run"]).succeeds();
    assert_eq!(ran.stdout, "2\n{\"pet-name\":\"Rex\",\"age\":7}\n");
}

#[test]
#[ignore = "needs Cosmo"]
fn a_derived_parser_reads_its_arguments() {
    let cosmo = Cosmo::new();
    cosmo.cosmo(&["-p", "fixtures/shop", "build", "-o", "shop"]).succeeds();
    let shop = |line: &str| {
        finish(start(Command::new(cosmo.world.path("shop")).args(line.split(' ')), b""))
    };
    for (line, printed) in [
        ("-u me show-all", "me at corner|false|the basket"),
        ("-vu me -t 1 -t-2 --tag=3 --shop x adjust -5", "me at x|true|1|-2|3|-5"),
        ("--user= adjust -9223372036854775808", " at corner|false|-9223372036854775808"),
        (
            "-ume purchase tea hot -n 65 --price 1.5 -- -x",
            "me at corner|false|tea|65|hot|-x|1.500000",
        ),
    ] {
        assert_eq!(shop(line).succeeds().stdout, printed.replace('|', "\n") + "\n", "{line}");
    }
    for (line, error) in [
        ("show-all", "`--user` is required"),
        ("-u", "`--user` needs a value"),
        ("-u a -u b show-all", "`--user` is given twice"),
        ("--verbose=1", "`--verbose` takes no value"),
        ("-vx", "unknown option `-x`"),
        ("-u me sell", "unknown command `sell`"),
        ("-u me purchase", "`<item>` is required"),
        ("-u me purchase tea -n 256", "`--count` needs an integer from 0 to 255, not `256`"),
        ("-u me show-all x", "unexpected argument `x`"),
    ] {
        let ran = shop(line).exits(2);
        assert_has(&(ran.stdout + &ran.stderr), error);
    }
    assert_has(&shop("--help").succeeds().stdout, "purchase  Put an item in the basket");
    assert_has(
        &shop("purchase -h").succeeds().stdout,
        "-n, --count <count>  How many [default: 1]",
    );
}

#[test]
#[ignore = "needs Cosmo"]
fn cosmo0_refuses_what_run_refuses() {
    let cosmo = Cosmo::new();
    let examples = examples();
    let folders = Vec::from_iter((0..examples.len()).map(|number| format!("p{number}")));
    for (Example { provider, text, .. }, folder) in examples.iter().zip(&folders) {
        let module = match *provider {
            "t.emit" => format!("def main(): Unit = {{ val value = {text}; }}"),
            _ => text.clone(),
        };
        write_package(with_emit(&cosmo.world), folder, &module);
    }
    let mut wrong = Vec::new();
    for (example, compiled) in examples.iter().zip(cosmo.compile(&folders)) {
        if compiled["ok"] != example.error.is_none() {
            wrong.push(format!("{}: {}", example.text, compiled["errors"]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs Cosmo"]
fn run_gives_a_macro_the_input_that_cosmo0_gives() {
    fn without_places(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|name, field| {
                !["span", "invocationIdentity"].contains(&name.as_str())
                    && ![json!(null), json!([]), json!(false)].contains(field)
            });
            fields.values_mut().for_each(without_places);
        }
        value.as_array_mut().into_iter().flatten().for_each(without_places);
    }
    let input = |request: &Value| {
        let mut input = request["serializedInput"].as_str().unwrap().parse().unwrap();
        without_places(&mut input);
        input
    };
    let cosmo = Cosmo::new();
    let class = "/// A comment.\n@derive(t.Count)\nclass C {
          @method(\"def count(&self): i32 = 1\", 2, a.b, on = true) val n: Vec[Option[i32]]
          private var m: i32 = 1 + 2
          def z(&self, by: &String): Self = *self
          def a(&mut self): Unit = {} }";
    let call = "t.emit(\"1\", { var a = 1; a = -a; one() }, x = Option[i32]::Some(1).y)";
    for (provider, text, module) in [
        ("t.Count", class, class.to_owned()),
        ("t.emit", call, format!("def main(): i32 = {call}")),
    ] {
        write_package(with_emit(&cosmo.world), "p", &module);
        let saved = tempfile::tempdir().unwrap();
        let mut run = cosmo.command(BINARY);
        run.args(["-C", "p", "run", provider, "--cosmo", text]);
        finish(start(run.env("COSMO_EVAL_RECORD", saved.path()), b"")).succeeds();
        let file = std::fs::read_dir(saved.path()).unwrap().next().unwrap().unwrap().path();
        let ours = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!(input(&ours), input(&cosmo.requests("p")[0]));
    }
}

/// With `COSMO_EVAL_TEST_UPDATE` set, it writes the recordings anew.
#[test]
#[ignore = "needs Cosmo"]
fn the_recordings_are_what_cosmo0_asks() {
    let cosmo = Cosmo::new();
    let portable = |text: &str| text.replace(cosmo.world.root.to_str().unwrap(), RECORDED_ROOT);
    for (name, folder) in RECORDED {
        let mut server = Server::start(cosmo.command(BINARY).args(["-C", folder, "serve"]));
        let mut lines = String::new();
        for request in cosmo.requests(folder) {
            let kept = json!({
                "compilerId": request["compilerId"],
                "providerIdentity": request["providerIdentity"],
                "outputKind": request["outputKind"],
                "serializedInput": portable(request["serializedInput"].as_str().unwrap()),
            });
            let answer = server.ask(&kept);
            lines += &format!("{}\n", json!([digest(answer.value()), kept]));
        }
        let file = format!("{REPOSITORY}/tests/cosmo/{name}.jsonl");
        if std::env::var_os("COSMO_EVAL_TEST_UPDATE").is_some() {
            std::fs::write(&file, &lines).unwrap();
        }
        assert!(std::fs::read_to_string(&file).unwrap() == lines, "{file} is out of date");
    }
}

/// Gives the body of each function to `example.identity`, and returns how many there are.
fn wrap_bodies(file: &Path) -> usize {
    let (mut text, mut closing, mut count) = (String::new(), None, 0);
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let code = line.trim_start();
        let is_function = code.trim_start_matches("private ").starts_with("def ");
        if closing.as_deref() == Some(line) {
            text += &format!("{line})\n");
            closing = None;
        } else if let Some(head) = line.strip_suffix("= {").filter(|_| is_function) {
            text += &format!("{head}= example.identity({{\n");
            closing = Some(format!("{}}}", &line[..line.len() - code.len()]));
            count += 1;
        } else {
            text += &format!("{line}\n");
        }
    }
    std::fs::write(file, text).unwrap();
    count
}

#[test]
#[ignore = "needs Cosmo"]
fn cosmos_own_code_comes_back_from_identity_unchanged() {
    let cosmo = Cosmo::new();
    let packages = ["cosmoc", "cosmos", "ls-base", "lsp-types", "uri-sys"];
    let packages = packages.map(|name| format!("packages/{name}"));
    for part in packages.iter().map(String::as_str).chain(["library"]) {
        let copy = ["-r", "--parents", part, cosmo.world.root.to_str().unwrap()];
        finish(start(Command::new("cp").args(copy).current_dir(&cosmo.checkout), b"")).succeeds();
    }
    let before = cosmo.compile(&packages);
    let files = walkdir::WalkDir::new(&cosmo.world.root).into_iter().map(|it| it.unwrap());
    let modules = files.filter(|it| it.path().extension().is_some_and(|it| it == "cos"));
    let wrapped: usize = modules.map(|module| wrap_bodies(module.path())).sum();
    println!("{wrapped} bodies");
    assert!(wrapped > 1000);
    for ((before, after), name) in before.iter().zip(cosmo.compile(&packages)).zip(&packages) {
        assert_eq!([&before["errors"], &after["errors"]], [&json!([]); 2], "{name}");
        assert!(before["output"] == after["output"], "{name} has other C++");
    }
}

#[test]
#[ignore = "needs Cosmo"]
fn an_error_is_at_its_cause_and_a_warning_does_not_fail() {
    let cosmo = Cosmo::new();
    let errors = |module: &str| {
        cosmo.world.write("fixtures/src/main.cos", format!("import json_text\n{module}"));
        cosmo.compile(&["fixtures"])[0]["errors"].to_string()
    };
    let unusable = "class Raw { val n: i32 }\n@derive(example.Json)\nclass A {\n  val raw: Raw\n}";
    assert_has(&errors(unusable), "main.cos:5:3: cosmo0.type.invalid-field");
    assert!(!errors(unusable).contains("main.cos:1:"));
    assert_has(&errors("def f(): i32 =\n  example.identity(1 + nothing)"), "main.cos:3:24: ");
    assert_has(&errors("def f(): i32 =\n  example.regex(\"(\").groups"), "main.cos:3:17: ");

    cosmo.world.config("[provider.'t.old']\nsource = 'old.cpp'").write(
        "old.cpp",
        "#include <cosmo/macro.hpp>
         cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
           return cosmo::Output(input.args().at(0)).warning(\"it is old\", input.args().at(0)); }",
    );
    write_package(&cosmo.world, "p", "def main(): Unit = println(t.old(5))");
    let ran = cosmo.cosmo(&["-p", "p", "run"]).succeeds();
    assert_eq!(ran.stdout, "5\n");
    assert_has(&ran.stderr, "main.cos:1:34");
    assert_eq!(ran.stderr.matches("it is old").count(), 1);
}

#[test]
#[ignore = "needs Cosmo"]
fn both_runners_evaluate() {
    let ran = finish(start(&mut Cosmo::new().script("runners.mjs"), b""));
    assert_eq!(ran.succeeds().stdout, "2 6765");
}

#[test]
#[ignore = "needs Cosmo"]
fn a_new_package_runs_in_either_language() {
    let cosmo = Cosmo::new();
    for language in ["cpp", "cosmo"] {
        let name = format!("in_{language}");
        cosmo.cosmo_eval(&["init", &name, "--language", language]).succeeds();
        cosmo.cosmo_eval(&["-C", &name, "test"]).succeeds();
        assert_eq!(cosmo.cosmo(&["-p", &name, "run"]).succeeds().stdout, "42\n");
    }
}

#[test]
#[ignore = "needs Cosmo"]
fn macros_in_cosmo_give_the_output_of_their_twins() {
    let cosmo = Cosmo::new();
    let class =
        "class A { @rename(\"b\") val a: Vec[Option[u8]]\n @skip val s: String\n val c: B }";
    let variants = "class E { @rename(\"x\") case A(String, Bool)\n case B }";
    for (name, class) in [("FieldCount", class), ("Json", class), ("Json", variants)] {
        let [ours, twin] =
            [("fixtures", "example"), ("fixtures/in-cosmo", "twin")].map(|(at, package)| {
                let (provider, text) =
                    (format!("{package}.{name}"), format!("@derive({name}) {class}"));
                cosmo.cosmo_eval(&["-C", at, "run", &provider, "--cosmo", &text]).succeeds().stdout
            });
        assert_has(&ours, "impl");
        assert_eq!(ours, twin);
    }
}

#[test]
#[ignore = "needs Cosmo"]
fn a_cosmo_function_runs_and_its_errors_speak_cosmo() {
    let cosmo = Cosmo::new();
    cosmo.world.write(
        "f.cos",
        "import std.json
         def fib(n: i32): i32 = { if (n < 2) { n } else { fib(n - 1) + fib(n - 2) } }
         def greet(names: Vec[String]): String = \"hi \".concat(names.get(1))
         def share(n: i32): i32 = 1 / n",
    );
    let call = |entry, arguments| {
        cosmo.cosmo_eval(&["run", "f.cos", "--entry", entry, "--arguments", arguments])
    };
    assert_eq!(call("fib", "[30]").succeeds().stdout, "832040\n");
    assert_eq!(call("greet", r#"[["a", "b"]]"#).succeeds().stdout, "hi b\n");
    assert_has(&call("share", "[0]").exits(1).stderr, "note: in share");
    cosmo.world.write("f.cos", "\ndef fib(n: i32): i32 = \"text\"");
    assert_has(&call("fib", "[1]").exits(1).stderr, "f.cos:2:");

    cosmo.world.write(
        "size.cos",
        "import cosmo_eval.macros
         def size(input: MacroInput): MacroOutput = {
           val name = input.args().at(0);
           val found = cxx_type(name.as_string());
           val number = syntax_integer(found.size());
           quote(\"$0\").fill(number).expr().output() }",
    );
    let size = |text| cosmo.cosmo_eval(&["run", "size.cos", "--cosmo", text]);
    assert_eq!(size("size(\"short[3]\")").succeeds().stdout, "6\n");
    assert_has(&size("size(5)").exits(1).stderr, ":1:6");
}

#[test]
#[ignore = "needs Cosmo"]
fn cosmocs_smoke_request_runs_through_its_binding() {
    let (cosmo, binding) = (Cosmo::new(), format!("{REPOSITORY}/bindings/cosmoc"));
    let world = &cosmo.world;
    world.tool("cp", &["-r", &binding, "binding"]);
    world.write("client/cosmo.json", manifest("client", &["../binding"]));
    world.write("client/src/main.cos", include_str!("../cosmo/client.cos"));
    let smoke = cosmo.checkout.join("packages/cosmoc/src/eval/eval.cos");
    world.write("client/src/smoke.cos", std::fs::read(smoke).unwrap());
    let compiled = &cosmo.compile(&["client"])[0];
    assert_eq!(compiled["errors"], json!([]));
    let heap =
        "#include <malloc.h>\nextern \"C\" size_t heap_in_use() { return mallinfo2().uordblks; }";
    world.write("client.cpp", compiled["output"].as_str().unwrap()).write("heap.cpp", heap);
    let library = Path::new(BINARY).with_file_name("libcosmo_eval.a");
    for compiler in ["g++", CLANG] {
        world.tool(compiler, &["-std=c++17", "client.cpp", "heap.cpp", library.to_str().unwrap()]);
        // The request names `clang++` and its version, which `./dev cosmo` puts in this folder.
        let folder = std::env::var("COSMO_EVAL_TEST_COSMOS_LLVM").unwrap();
        let mut client = cosmo.command(world.path("a.out"));
        let helper = Path::new(BINARY).parent().unwrap().display();
        client.env("PATH", format!("{folder}:{helper}:{}", std::env::var("PATH").unwrap()));
        client.env_remove("COSMO_EVAL_CLANG");
        let expected = "2|return:i32|reused|cosmo.eval.provider-compile-failed|2|10000|true|";
        assert_eq!(finish(start(&mut client, b"")).succeeds().stdout, expected.replace('|', "\n"));
    }
}

#[test]
#[ignore = "needs Cosmo"]
fn generated_bindings_call_real_libraries() {
    let cosmo = Cosmo::new();
    let version = |package| cosmo.world.tool("pkg-config", &["--modversion", package]);
    cosmo.world.write("odd.h", crate::bindgen::ODD_HEADER);
    for (header, library, body, expected) in [
        ("odd.h", "m", "println(LIB_A + LIB_B())", "2\n".to_owned()),
        (
            "<zlib.h>",
            "z",
            "val text = \"123456789\"; println(crc32(0, string_data(text), 9)); println(Z_ERRNO())",
            "3421780262\n-1\n".to_owned(),
        ),
        (
            "<sqlite3.h>",
            "sqlite3",
            "var base: Ptr[sqlite3]; var query: Ptr[sqlite3_stmt]; var rest: Ptr[u8];
             val name = \":memory:\"; val text = \"select 6 * 7\";
             sqlite3_open(string_data(name), base);
             sqlite3_prepare_v2(base, string_data(text), 12, query, rest);
             println(sqlite3_step(query) == SQLITE_ROW); println(sqlite3_column_int(query, 0))",
            "true\n42\n".to_owned(),
        ),
        (
            "<curl/curl.h>",
            "curl",
            "val text = \"a b\";
             println(string_from_bytes(curl_easy_escape(curl_easy_init(), string_data(text), 3), 5))",
            "a%20b\n".to_owned(),
        ),
        (
            "<uv.h>",
            "uv",
            "println(uv_run(uv_default_loop(), UV_RUN_DEFAULT));
             println(string_from_bytes(uv_version_string(), 4))",
            format!("0\n{}\n", &version("libuv")[..4]),
        ),
    ] {
        let generator = "fixtures/providers/bindings.cpp";
        let module = cosmo.cosmo_eval(&["run", generator, "-H", header, header, "", library]);
        cosmo.world.write("p/cosmo.json", manifest("p", &[]));
        cosmo.world.write("p/src/lib.cos", module.succeeds().stdout);
        cosmo.world.write("p/src/main.cos", format!("import lib\ndef main(): Unit = {{ {body} }}"));
        let mut command = cosmo.command("node");
        command.arg(cosmo.checkout.join("cmd/cosmo/main.js")).args(["-p", "p", "run"]);
        command.env("CXX", CLANG).env("CCC_OVERRIDE_OPTIONS", format!("#+-l{library}"));
        assert_eq!(finish(start(&mut command, b"")).succeeds().stdout, expected, "{header}");
    }
}
