//! Installs what `./dev package` made, outside the checkout, and uses it as its users would.

#[allow(dead_code, reason = "the other test program uses the rest")]
#[path = "../it/world.rs"]
mod world;

mod conformance;
mod manual;
mod promises;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use self::world::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where everything is installed. It is kept for a look after a failure, until the next run.
static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = std::env::temp_dir()
        .join(format!("cosmo-eval-install-{}", rustix::process::geteuid().as_raw()));
    let _ = std::fs::remove_dir_all(&home);
    std::fs::create_dir(&home).unwrap();
    home
});

/// The unpacked binary archive.
static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("cosmo-eval-{VERSION}-{}-linux", std::env::consts::ARCH);
    run(Command::new("tar").arg("-xf").arg(dist(&format!("{name}.tar.gz"))).current_dir(&*HOME));
    HOME.join(name)
});

static CXX_HOST: LazyLock<PathBuf> =
    LazyLock::new(|| build_cxx_host(&Path::new(REPOSITORY).join("fixtures/hosts"), "cxx"));

/// A project that has the npm tarball installed, and the TypeScript hosts compiled against it.
static NODE_PROJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = HOME.join("node");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("package.json"), r#"{"type": "module"}"#).unwrap();
    let tarball = dist(&format!("cosmo-eval-{VERSION}.tgz"));
    run(Command::new("npm")
        .args(["install", "--offline", "--no-audit"])
        .arg(tarball)
        .current_dir(&project));
    let hosts = ["host.ts", "repl.ts", "editor.ts"];
    for host in hosts {
        std::fs::copy(format!("{REPOSITORY}/fixtures/hosts/{host}"), project.join(host)).unwrap();
    }
    compile_typescript(&project, &hosts);
    project
});

/// Builds a C++ host with CMake against the static library.
fn build_cxx_host(source: &Path, name: &str) -> PathBuf {
    let build = HOME.join(name);
    let mut configure = Command::new("cmake");
    run(configure.arg("-S").arg(source).arg("-B").arg(&build).env("CMAKE_PREFIX_PATH", &*ARCHIVE));
    run(Command::new("cmake").arg("--build").arg(&build));
    build.join("host")
}

fn compile_typescript(folder: &Path, files: &[&str]) {
    let tools = format!("{REPOSITORY}/bindings/node/node_modules");
    let mut tsc = Command::new(format!("{tools}/.bin/tsc"));
    tsc.args(["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node"])
        .args(files);
    run(tsc.args(["--typeRoots", &format!("{tools}/@types")]).current_dir(folder));
}

/// Builds the program whose `main.rs` is in `source` against the crate, without its command line.
fn build_rust_host(source: &Path, name: &str) -> PathBuf {
    let project = HOME.join(format!("{name}-rust"));
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[[bin]]\nname = '{name}'\npath = {:?}\n\
         [dependencies]\nserde_json = '1'\ncosmo-eval = {{ path = {:?}, default-features = false }}",
        source.join("main.rs"),
        *CRATE
    );
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(CRATE.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut install = cargo(&["install", "--debug", "--offline"]);
    run(install.arg("--path").arg(&project).arg("--root").arg(&project));
    project.join("bin").join(name)
}

fn target() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

fn dist(name: &str) -> PathBuf {
    let path = target().join("dist").join(name);
    assert!(path.exists(), "{} is missing: run ./dev package", path.display());
    path
}

#[track_caller]
fn run(command: &mut Command) -> Ran {
    finish(start(command, b"")).succeeds()
}

/// A program run in `world` with nothing of the checkout in reach.
fn installed(world: &World, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(&world.root).env("COSMO_EVAL_CACHE_DIR", &world.cache);
    command
        .env("COSMO_EVAL_CLANG", CLANG)
        .env_remove("LD_LIBRARY_PATH")
        .env_remove("CARGO_MAKEFLAGS");
    command
}

fn node(world: &World, script: &str) -> Command {
    let mut command = installed(world, "node");
    command.arg(NODE_PROJECT.join(script));
    command
}

/// Compiles C against the shared library, with the flags that pkg-config gives.
fn compile_c(source: &Path, name: &str, options: &[&str]) -> PathBuf {
    let mut pkg_config = Command::new("pkg-config");
    pkg_config
        .args(["--cflags", "--libs", "cosmo-eval"])
        .env("PKG_CONFIG_PATH", ARCHIVE.join("lib/pkgconfig"));
    let flags = shlex::split(&run(&mut pkg_config).stdout).unwrap();
    let rpath = format!("-Wl,-rpath,{}/lib", ARCHIVE.display());
    run(Command::new("cc")
        .arg(source)
        .args(options)
        .args(flags)
        .args(["-Wall", "-Werror", "-pthread", &rpath, "-o"])
        .arg(HOME.join(name)));
    HOME.join(name)
}

/// Cargo, without optimization so that it is quick.
fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).env("CARGO_TARGET_DIR", target().join("install")).current_dir(&*HOME);
    command.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

/// The unpacked crate.
static CRATE: LazyLock<PathBuf> = LazyLock::new(|| {
    run(Command::new("tar")
        .arg("-xf")
        .arg(dist(&format!("cosmo-eval-{VERSION}.crate")))
        .current_dir(&*HOME));
    HOME.join(format!("cosmo-eval-{VERSION}"))
});

#[track_caller]
fn check_command(program: &Path) {
    let world = World::new();
    std::fs::remove_file(world.path("cosmo-eval.toml")).unwrap();
    run(installed(&world, program).arg("init"));
    assert_eq!(
        run(installed(&world, program).args(["run", "package.twice", "21"])).stdout,
        "21 + 21\n"
    );
}

#[test]
fn the_archive_and_the_npm_package_have_the_command() {
    check_command(&ARCHIVE.join("bin/cosmo-eval"));
    check_command(&NODE_PROJECT.join("node_modules/.bin/cosmo-eval"));
}

#[test]
fn cargo_installs_the_crate_and_a_git_url() {
    let repository = HOME.join("repository");
    std::fs::create_dir(&repository).unwrap();
    let git = |arguments: &[&str]| {
        let identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
            "-c",
            "commit.gpgsign=false",
        ];
        run(Command::new("git").args(identity).args(arguments).current_dir(&repository))
    };
    git(&["init"]);
    git(&["--work-tree", REPOSITORY, "add", "--all"]);
    git(&["commit", "--message", "The working tree"]);
    let url = format!("file://{}", repository.display());
    for (root, source) in
        [("from-crate", ["--path", CRATE.to_str().unwrap()]), ("from-git", ["--git", &url])]
    {
        let mut install = cargo(&["install", "--debug", "--locked", "--root", root]);
        run(install.args(source));
        check_command(&HOME.join(root).join("bin/cosmo-eval"));
    }
}

#[test]
fn the_c_api_holds_and_prints_nothing() {
    let program = compile_c(&Path::new(REPOSITORY).join("tests/install/api.c"), "api", &[]);
    let ran = run(&mut installed(&World::example(), program));
    assert_eq!(ran.stdout + &ran.stderr, "");
}

#[test]
fn the_node_api_holds() {
    std::fs::copy(format!("{REPOSITORY}/tests/install/api.mjs"), NODE_PROJECT.join("api.mjs"))
        .unwrap();
    run(&mut node(&World::example(), "api.mjs"));
}

#[test]
fn a_forked_child_is_refused_its_parents_evaluator_and_can_open_its_own() {
    let program = compile_c(&Path::new(REPOSITORY).join("tests/install/fork.c"), "fork", &[]);
    run(&mut installed(&World::new(), program));
}

#[test]
fn a_terminated_node_worker_takes_its_children_with_it_silently() {
    let script = format!("{REPOSITORY}/tests/install/worker.mjs");
    std::fs::copy(script, NODE_PROJECT.join("worker.mjs")).unwrap();
    assert_eq!(run(&mut node(&World::new(), "worker.mjs")).stderr, "");
}

#[test]
fn the_cxx_wrappers_relay_callbacks_and_what_they_throw() {
    let source = Path::new(REPOSITORY).join("tests/install/hooks.cpp");
    run(&mut installed(&World::example(), compile_c(&source, "hooks", &["-lstdc++"])));
}

#[test]
fn the_repl_keeps_declarations_and_prints_values() {
    let lines = "#include <vector>\nint twice(int n) { return 2 * n; };\ntwice(21)\nint bad = ;\n\
                 std::vector<long> list{1, twice(2)};\nlist\nlist.size() > 1\n";
    let ran = finish(start(&mut node(&World::new(), "repl.js"), lines.as_bytes())).succeeds();
    assert_eq!(
        ran.stdout,
        "(int) 42\nerror: <prelude 2>:11: expected expression\n(std::vector<long>) [1,4]\n(bool) true\n"
    );
}

#[test]
fn the_editor_types_cancels_and_completes() {
    let session = run(&mut node(&World::example(), "editor.js")).stdout;
    let cancelled = " (earlier checks were cancelled)";
    assert_has(&session, cancelled);
    let session = session.replace(cancelled, "");
    let lines = Vec::from_iter(session.lines());
    assert_eq!(lines[0], "answer.cpp:2: use of undeclared identifier 'Box'");
    assert!(lines[1].starts_with("shapes.hpp:") && lines[1].contains("expected"), "{session}");
    assert_eq!(lines[2..], ["ok 6", "Box::a -> area, angle"]);
}

#[test]
fn two_hosts_on_one_cold_cache_agree_and_build_each_module_once() {
    let mut world = World::example();
    world.write("cosmo-eval.toml", world.read("cosmo-eval.toml") + "[planner]\nadaptive = false\n");
    world.cache = world.root.with_file_name("cold");
    let mut commands = [installed(&world, &*CXX_HOST), node(&world, "host.js")];
    let [cxx, typescript] = std::thread::scope(|scope| {
        commands.each_mut().map(|it| scope.spawn(|| run(it))).map(|it| it.join().unwrap())
    });
    assert!(cxx.stdout == typescript.stdout && cxx.stdout.lines().count() == 800);
    let built = [cxx, typescript]
        .map(|ran| ran.stderr.trim_end_matches(" modules built\n").parse::<usize>().unwrap());
    let modules = world.cached(".pcm");
    let mut keys =
        Vec::from_iter(modules.iter().map(|path| path.parent().unwrap().with_extension("")));
    keys.sort();
    keys.dedup();
    assert!(
        keys.len() > 3 && keys.len() == modules.len() && keys.len() == built[0] + built[1],
        "{built:?} {modules:#?}"
    );
}
