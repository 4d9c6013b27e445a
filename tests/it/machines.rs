//! Ordinary Linux setups: limits, hosts that handle their own children, and old kernels.

use std::process::Command;

use crate::kernel;
use crate::world::*;

/// It needs a module, shared code and a support library.
fn request(world: &World, added: u32) -> Value {
    world.config("support.s.sources = ['s.c']").write("s.c", "int s(void) { return 2; }");
    world.write("h.h", "extern \"C\" int s();\ninline int f() { return 38 + s(); }");
    returning(&format!("f() + {added}"))
        .with(json!({"headers": ["<cstddef>", "h.h"], "supportLibraryIdentities": ["s"]}))
}

/// `cosmo-eval`, started by way of the programs in `through`.
fn command(world: &World, through: &[&str], action: &str) -> Command {
    let mut command = Command::new(through[0]);
    command.args(&through[1..]).args([BINARY, action]).current_dir(&world.root);
    command.env("COSMO_EVAL_CACHE_DIR", &world.cache).env_remove("CARGO_MAKEFLAGS");
    command
}

fn eval(world: &World, through: &[&str], request: &Value) -> Answer {
    finish(start(&mut command(world, through, "eval"), request.to_string().as_bytes())).answer()
}

/// Checks a cold request, a new source, a compile error and a crash. Returns the new source's answer.
#[track_caller]
fn check_serves(world: &World, serve: &mut Command) -> Answer {
    let mut server = Server::start(serve);
    assert_eq!(server.ask(&request(world, 1)).value(), "41");
    server.ask(&request(world, 1).with(json!({"generatedEntrySource": null}))).succeeds();
    let answer = server.ask(&request(world, 2));
    assert_eq!((answer.value(), answer.summary("mode")), ("42", "modules"));
    server.ask(&returning("nope")).fails("provider-compile-failed", "nope");
    let crash = source("int cosmo_eval_entry() { *(volatile int *)0 = 1; return 0; }");
    server.ask(&crash).fails("provider-invoke-failed", "SIGSEGV");
    answer
}

#[test]
fn few_descriptors_cost_nothing() {
    for limit in ["--nofile=256", "--nofile=64"] {
        let world = World::cold();
        let answer = check_serves(&world, &mut command(&world, &["prlimit", limit], "serve"));
        assert_eq!((answer.note_codes(), answer.summary("result")), (vec![], "created"), "{limit}");
    }
}

#[test]
fn many_requests_at_once_wait_for_descriptors() {
    let world = World::cold();
    let mut server = Server::start(&mut command(&world, &["prlimit", "--nofile=64"], "serve"));
    for (id, request) in Vec::from_iter((0..24).map(|id| (id, request(&world, id)))) {
        server.send(json!({"id": id, "request": request}));
    }
    for _ in 0..24 {
        let (id, answer) = server.reply();
        assert_eq!(answer.value(), (40 + id.as_u64().unwrap()).to_string());
    }
}

#[test]
fn a_low_limit_is_named_if_it_gets_in_the_way_and_leaves_nothing_wrong() {
    for (limit, name) in [
        ("--stack=262144", "ulimit -s 256"),
        ("--stack=65536", "ulimit -s 64"),
        ("--fsize=102400", "ulimit -f 100"),
        ("--fsize=1024", "ulimit -f 1"),
        ("--nofile=24", "ulimit -n 24"),
    ] {
        let world = World::cold();
        let request = waiting(request(&world, 2));
        assert_works_or_names(&eval(&world, &["prlimit", limit], &request), name);
        let unlimited = world.ask_anew(&request);
        assert_eq!((unlimited.value(), unlimited.note("headers-as-text")), ("42", None), "{limit}");
    }
}

#[test]
fn a_low_limit_on_processes_is_named() {
    let mut refused = 0;
    for most in [1, 2, 3, 4, 6, 8, 32] {
        let world = World::cold();
        let request = request(&world, 2);
        // The limit does not bind root. In a namespace of its own, it counts only these processes.
        let mut through = vec!["unshare", "--user"];
        if rustix::process::geteuid().is_root() {
            set_mode(world.root.parent().unwrap(), 0o777);
            through.splice(..0, ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        let limit = format!("--nproc={most}");
        through.extend(["prlimit", &limit]);
        let answer = eval(&world, &through, &request);
        assert_works_or_names(&answer, &format!("ulimit -u {most}"));
        refused += usize::from(answer.error().is_some());
    }
    assert!((1..7).contains(&refused), "{refused}");
}

#[track_caller]
fn assert_works_or_names(answer: &Answer, limit: &str) {
    match answer.error() {
        Some(error) => assert_has(&error.to_string(), &format!("`{limit}`")),
        None => assert_eq!(answer.value(), "42"),
    }
}

#[test]
fn a_host_may_ignore_or_reap_its_children() {
    for habit in [
        "signal(SIGCHLD, SIG_IGN)",
        "sigaction(SIGCHLD, &(struct sigaction){.sa_flags = SA_NOCLDWAIT}, 0)",
        "signal(SIGCHLD, reap)",
        "pthread_create(&(pthread_t){0}, 0, reap_forever, 0)",
    ] {
        let world = World::cold();
        world.write(
            "habit.c",
            format!(
                "#include <pthread.h>\n#include <signal.h>\n#include <sys/wait.h>\n#include <unistd.h>
                 void reap(int number) {{ while (waitpid(-1, 0, WNOHANG) > 0) {{}} }}
                 void *reap_forever(void *none) {{ for (;;) if (wait(0) < 0) usleep(100); }}
                 __attribute__((constructor)) void take_up(void) {{ {habit}; }}"
            ),
        );
        world.tool("cc", &["-shared", "-fPIC", "habit.c", "-o", "habit.so"]);
        let mut serve = world.command(&["serve"]);
        let answer = check_serves(&world, serve.env("LD_PRELOAD", world.path("habit.so")));
        assert_eq!((answer.note_codes(), answer.summary("result")), (vec![], "created"), "{habit}");
    }
}

#[test]
fn a_kernel_without_pidfd_or_memfd_loses_nothing_else() {
    let pidfd = [libc::SYS_pidfd_open, libc::SYS_pidfd_send_signal, libc::SYS_close_range];
    for calls in [&pidfd[..], &[libc::SYS_memfd_create]] {
        let world = World::cold();
        let answer = check_serves(&world, kernel::without(calls, &mut world.command(&["serve"])));
        assert_eq!(answer.summary("result"), "created", "{calls:?}");
        assert_eq!(answer.note("no-resident-compiler"), None, "{calls:?}");
    }
}

#[test]
fn a_machine_without_proc_gets_the_portable_platform() {
    let world = World::cold();
    let hide = "mount -t tmpfs none /proc && exec \"$@\"";
    let through = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hide, "sh"];
    let answer = check_serves(&world, &mut command(&world, &through, "serve"));
    assert_has(answer.note("platform-lacks").unwrap(), "portable");
}

#[test]
fn a_build_for_windows_fails_with_one_sentence() {
    // The build script is in a folder beside the command.
    let folders = std::fs::read_dir(std::path::Path::new(BINARY).with_file_name("build")).unwrap();
    let scripts = (folders.flatten())
        .filter(|folder| folder.file_name().len() == "cosmo-eval-".len() + 16)
        .filter(|folder| folder.file_name().to_string_lossy().starts_with("cosmo-eval-"))
        .map(|folder| folder.path().join("build-script-build"));
    let newest = scripts.max_by_key(|script| script.metadata().and_then(|it| it.modified()).ok());
    let mut script = Command::new(newest.unwrap());
    let ran = finish(start(script.env("TARGET", "x86_64-pc-windows-msvc"), b""));
    assert_eq!(ran.stdout, "cargo::error=On Windows, build and run cosmo-eval in WSL.\n");
}
