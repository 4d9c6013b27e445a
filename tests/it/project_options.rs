//! Options that come from a project's own build, from pkg-config, or from the command line.

use crate::world::*;

const HEADER: &str = "#include <config.h>\nstruct Item { char name[NAME_SIZE]; enum { A } kind; };";

const ENTRY: &str = "auto cosmo_eval_entry() { return sizeof(Item) * 1000000 + __cplusplus; }";

/// Its program prints what [`ENTRY`] returns.
fn project() -> World {
    let world = World::new();
    world.write("item.h", HEADER).write("with space/config.h", "");
    let main = "int main() { std::printf(\"%lu\", cosmo_eval_entry()); }";
    world.write("src/a.cpp", format!("#include <cstdio>\n#include \"../item.h\"\n{ENTRY}\n{main}"));
    world.config(
        "[context.app]\nheaders = ['item.h']\ncompile-commands = 'build'\nlike = 'src/a.cpp'",
    );
    world
}

fn ask(world: &World) -> Answer {
    world.ask_at_once(&source(ENTRY).with(json!({"context": "app"})))
}

fn with_command(world: &World, command: &str) -> Answer {
    let entry =
        json!({"directory": world.path("build"), "file": "../src/a.cpp", "command": command});
    ask(world.write("build/compile_commands.json", json!([entry]).to_string()))
}

#[test]
fn a_cmake_project_for_either_compiler() {
    for compiler in ["g++", CLANG] {
        let world = project();
        world.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)
             project(app CXX)
             set(CMAKE_CXX_STANDARD 20)
             add_executable(app src/a.cpp)
             target_include_directories(app PRIVATE \"with space\")
             target_compile_definitions(app PRIVATE NAME_SIZE=${SIZE} \"TITLE=\\\"a b\\\"\")
             target_compile_options(app PRIVATE -fshort-enums -Wall -Werror
               \"$<$<CXX_COMPILER_ID:GNU>:-Wduplicated-cond;-fno-gnu-unique;-fipa-pta;-flto=auto>\")
             target_precompile_headers(app PRIVATE <cstddef>)",
        );
        for size in ["-DSIZE=5", "-DSIZE=9"] {
            let chosen = format!("-DCMAKE_CXX_COMPILER={compiler}");
            let settings = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=1", "-DCMAKE_BUILD_TYPE=Release"];
            world.tool("cmake", &[&["-B", "build", &chosen, size][..], &settings].concat());
            world.tool("cmake", &["--build", "build"]);
            assert_eq!(
                ask(&world).value(),
                world.tool(world.path("build/app").to_str().unwrap(), &[])
            );
        }
    }
}

#[test]
fn a_meson_project_with_a_launcher() {
    let world = project();
    world.write(
        "meson.build",
        "project('app', 'cpp', default_options: ['cpp_std=c++14', 'warning_level=3', 'b_lto=true', 'b_pie=true'])
         executable('app', 'src/a.cpp', include_directories: 'with space', cpp_args: '-DNAME_SIZE=7')",
    );
    world.tool("env", &["CXX=ccache g++", "meson", "setup", "build"]);
    world.tool("env", &["CCACHE_DISABLE=1", "ninja", "-C", "build"]);
    assert_eq!(ask(&world).value(), world.tool(world.path("build/app").to_str().unwrap(), &[]));
}

#[test]
fn a_fault_names_the_database_and_the_cause() {
    let world = project();
    ask(&world).fails("invalid-config", "build/compile_commands.json");
    world.write("build/compile_commands.json", "[{\"directory\": \"/\", \"file\": \"a.cpp\"}]");
    let answer = ask(&world);
    assert_eq!(
        answer.fails("invalid-config", "compile_commands.json: it has no entry for")["span"]["line"],
        4
    );
    world.write("build/compile_commands.json", "[\n{");
    ask(&world).fails("invalid-config", "line 2");
    with_command(&world, "c++ -fplugin=a.so -c ../src/a.cpp")
        .fails("invalid-config", "compile_commands.json: cannot use the option `-fplugin=a.so`");
    let answer = with_command(&world, "c++ -fabi-version=2 -c ../src/a.cpp");
    assert_has(
        answer.fails("invalid-request", "-fabi-version")["rendered"].as_str().unwrap(),
        "compile_commands.json",
    );
    world.config("[context.app]\nlike = 'src/a.cpp'");
    ask(&world).fails("invalid-config", "need each other");
}

#[test]
fn pkg_config_gives_options_and_no_library() {
    let world = project();
    let flags = format!("-I'{}' -DNAME_SIZE=3", world.path("with space").display());
    world.write(
        "pc/item.pc",
        format!("Name: a\nDescription: a\nVersion: 1\nCflags: {flags}\nLibs: -lnone"),
    );
    world.config("[context.app]\npkg-config = ['item']\n[context.bad]\npkg-config = ['no-such']");
    let run = |arguments: &[&str]| {
        let mut command = world.command(&["run", "-H", "item.h", "-e", "sizeof(Item)"]);
        finish(start(command.args(arguments).env("PKG_CONFIG_PATH", world.path("pc")), b""))
    };
    assert_eq!(run(&["--context", "app"]).succeeds().stdout, "8\n");
    assert_eq!(
        run(&["--pkg-config", "item", "--options", "-fshort-enums"]).succeeds().stdout,
        "4\n"
    );
    assert_eq!(run(&["--options", &flags]).succeeds().stdout, "8\n");
    let said = run(&["--context", "bad"]).stderr;
    assert_has(&said, "the package 'no-such'");
    assert_has(&said, "cosmo-eval.toml:4");
    assert_has(&run(&["--options", "-D'A"]).exits(2).stderr, "a quote is not closed");
}
