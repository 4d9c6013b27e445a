//! The sandbox, tried against files, a listener and a process that the tests make themselves.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

use crate::world::*;

const HEADERS: &[&str] = &[
    "<cstdio>",
    "<cstdlib>",
    "<ctime>",
    "<csignal>",
    "<fstream>",
    "<iomanip>",
    "<sstream>",
    "<future>",
    "<sys/stat.h>",
    "<netinet/in.h>",
    "<unistd.h>",
];

fn doing(body: &str) -> Value {
    source(&format!("auto cosmo_eval_entry() {{ {body} }}")).with(json!({"headers": HEADERS}))
}

const READ: &str = "std::string word; std::ifstream(\"data.txt\") >> word; return word;";

#[test]
fn each_effect_is_refused_and_reported_even_when_the_provider_ignores_the_error() {
    let world = World::new();
    world.write("data.txt", "secret");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!(
        "sockaddr_in to{{AF_INET, htons({}), {{htonl(INADDR_LOOPBACK)}}}}; connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr *)&to, sizeof to);",
        listener.local_addr().unwrap().port()
    );
    let mut bystander = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    for (body, part) in [
        (READ, "read data.txt"),
        (READ, "list the file in the request's `readableFiles`"),
        ("std::thread([] { std::fopen(\"data.txt\", \"r\"); }).join();", "read data.txt"),
        ("struct stat s; stat(\"data.txt\", &s);", "look up data.txt"),
        ("access(\"absent.txt\", F_OK);", "look up absent.txt"),
        ("std::ofstream(\"made.txt\") << 1;", "write to made.txt"),
        ("std::remove(\"data.txt\");", "write to data.txt"),
        (&connect, "open a socket"),
        ("std::system(\"touch made.txt\");", "start a program: touch made.txt"),
        ("popen(\"touch made.txt\", \"r\");", "start a program"),
        (
            "execl(\"/usr/bin/touch\", \"touch\", \"made.txt\", nullptr);",
            "start a program: /usr/bin/touch",
        ),
        ("fork();", "start a program"),
        (&format!("kill({}, SIGKILL);", bystander.id()), "signal process"),
    ] {
        let answer = world.ask(&doing(body));
        answer.fails("ambient-effect", part);
        assert_eq!(
            (&answer["serializedOutput"], answer.summary("result")),
            (&json!(null), "disabled")
        );
    }
    let early = source(
        "#include <cstdio>\nauto *f = std::fopen(\"data.txt\", \"r\"); int cosmo_eval_entry() { return 1; }",
    );
    world.ask(&early).fails("ambient-effect", "read data.txt");
    assert!(
        listener.accept().is_err()
            && !world.path("made.txt").exists()
            && world.read("data.txt") == "secret"
    );
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn the_number_of_cores_is_the_same_on_every_machine() {
    let world = World::new();
    let cache = world.cache.to_str().unwrap();
    let run = [
        "run",
        "--cache-dir",
        cache,
        "-H",
        "<thread>",
        "-e",
        "std::thread::hardware_concurrency()",
    ];
    assert_eq!(world.tool("taskset", &[&["-c", "0", BINARY][..], &run].concat()), "2\n");
}

#[test]
fn threads_streams_and_dates_work_with_an_empty_environment() {
    let answer = World::new().ask(&doing(
        r#"std::time_t day = 86400; std::ostringstream out; out.imbue(std::locale(""));
           std::promise<int> promise; std::thread worker([&] { promise.set_value(std::thread::hardware_concurrency() > 0); });
           out << std::put_time(std::localtime(&day), "%F %T ") << promise.get_future().get() << std::async([] { return 2; }).get();
           worker.join(); out << (environ && *environ) << std::gmtime(&day)->tm_mday; return out.str();"#,
    ));
    assert_eq!((answer.value(), answer.diagnostics()), ("1970-01-02 00:00:00 1202", &[][..]));
    assert_ne!(answer.summary("result"), "disabled");
}

#[test]
fn a_declared_file_is_readable_and_is_an_input_of_the_result() {
    let world = World::new();
    let request = doing(READ).with(json!({"readableFiles": ["data.txt"]}));
    for (text, state) in
        [("one", "created"), ("one", "reused"), ("two", "created"), ("one", "reused")]
    {
        let answer = world.write("data.txt", text).ask(&request);
        assert_eq!((answer.value(), answer.summary("result")), (text, state));
        assert_has(&answer["dependencies"].to_string(), "data.txt");
    }
    let declared = |body: &str| world.ask(&request.clone().with(doing(body)));
    assert_eq!(
        declared("struct stat s; stat(\"./data.txt\", &s); return s.st_size + s.st_mtime + (s.st_mode & 0333);").value(),
        "3"
    );
    declared("std::ofstream(\"data.txt\") << 1;").fails("ambient-effect", "write to data.txt");

    world
        .config("provider.p = { source = 'p.cpp', readable-files = ['data.txt'] }")
        .write("sub/x", "");
    world.write("p.cpp", format!("#include <fstream>\nauto cosmo_eval_entry() {{ {READ} }}"));
    assert_eq!(world.run(&["-C", "sub", "run", "p"]).succeeds().stdout, "one\n");
}

#[test]
fn a_package_can_turn_it_off_and_then_nothing_is_stored() {
    let world = World::new();
    world.config("sandbox.enabled = false");
    for text in ["one", "two"] {
        let answer = world.write("data.txt", text).ask(&doing(READ));
        assert_eq!(
            (answer.value(), answer.summary("result"), answer.diagnostics()),
            (text, "disabled", &[][..])
        );
    }
    assert_eq!(world.ask(&doing("return std::system(\"exit 3\") >> 8;")).value(), "3");
}

#[test]
fn a_kernel_without_the_features_gets_one_warning_and_stores_nothing() {
    for missing in [libc::SYS_landlock_create_ruleset, libc::SYS_seccomp] {
        let world = World::cold();
        let absent = SeccompAction::Errno(libc::ENOSYS as u32);
        let filter = SeccompFilter::new(
            [(missing, Vec::new())].into(),
            SeccompAction::Allow,
            absent,
            TargetArch::x86_64,
        );
        let filter: BpfProgram = filter.unwrap().try_into().unwrap();
        let mut command = world.command(&["serve"]);
        // SAFETY: applying a filter only makes system calls.
        unsafe {
            command.pre_exec(move || {
                seccompiler::apply_filter(&filter).map_err(|_| std::io::ErrorKind::Other.into())
            })
        };
        let mut server = Server::start(&mut command);
        let answers = [(); 2].map(|()| server.ask(&returning("1")));
        assert!(
            answers
                .iter()
                .all(|answer| answer.value() == "1" && answer.summary("result") == "disabled")
        );
        assert_eq!(answers.each_ref().map(|answer| answer.diagnostics().len()), [1, 0]);
        assert_eq!(answers[0].diagnostics()[0]["code"], "cosmo.eval.sandbox-unavailable");
    }
}
