//! The sandbox, tried against files, a listener and a process that the tests make themselves.

use std::net::TcpListener;

use crate::kernel;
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
fn what_describes_the_machine_is_true_but_is_warned_of_and_never_stored() {
    let world = World::new();
    for body in [
        "return std::thread::hardware_concurrency();",
        "cpu_set_t set; sched_getaffinity(0, sizeof set, &set); return CPU_COUNT(&set);",
        "return sysconf(_SC_PHYS_PAGES);",
        "return getuid();",
        "pthread_attr_t stack; return pthread_getattr_np(pthread_self(), &stack);",
    ] {
        let answer = world.ask(&doing(body));
        assert_eq!(answer.value(), world.ask(&plainly(doing(body))).value(), "{body}");
        assert_has(
            answer.diagnostics()[0]["message"].as_str().unwrap(),
            "a property of the machine",
        );
        assert_eq!(answer.summary("result"), "disabled");
    }
}

#[test]
fn the_c_librarys_own_data_is_read_as_in_a_plain_program_and_is_an_input() {
    let world = World::cold();
    for (body, right) in [
        (
            r#"setenv("TZ", "Asia/Tokyo", 1); tzset(); time_t zero = 0; return localtime(&zero)->tm_hour;"#,
            "9",
        ),
        (
            r#"setlocale(LC_ALL, "C.UTF-8"); return (long)mbstowcs(nullptr, "\xC3\xA9t\xC3\xA9", 0);"#,
            "3",
        ),
        (
            r#"char in[] = "ab", out[8], *from = in, *to = out; size_t left = 2, room = 8;
               iconv(iconv_open("UTF-16LE", "UTF-8"), &from, &left, &to, &room); return to - out;"#,
            "4",
        ),
        (r#"return iconv_open("EUC-JP", "UTF-8") != (iconv_t)-1;"#, "true"),
    ] {
        let text = format!(
            "#include <iconv.h>\n#include <locale.h>\n#include <stdlib.h>\n#include <time.h>\nauto cosmo_eval_entry() {{ {body} }}"
        );
        for state in ["created", "reused"] {
            let answer = world.ask(&source(&text));
            assert_eq!((answer.value(), answer.diagnostics()), (right, &[][..]), "{body}");
            assert_eq!(answer.summary("result"), state, "{body}");
        }
    }
    let manifests = world.cached(".manifest");
    let records: String = manifests.iter().map(|it| std::fs::read_to_string(it).unwrap()).collect();
    assert_has(&records, "/usr/share/zoneinfo/Asia/Tokyo");
    let elsewhere = r#"setenv("TZ", "../../../etc/hostname", 1); tzset();"#;
    World::new().ask(&doing(elsewhere)).fails("ambient-effect", "etc/hostname");
}

#[test]
fn blocked_signals_and_cancelled_threads_work() {
    let world = World::new();
    let all = "sigset_t all; sigfillset(&all);";
    for body in [
        format!("{all} std::thread([&] {{ pthread_sigmask(SIG_BLOCK, &all, nullptr); puts(\"a\"); }}).join(); return 1;"),
        format!(
            "{all} struct sigaction on{{}}; on.sa_mask = all; on.sa_handler = [](int) {{ fclose(fopen(\"/dev/null\", \"r\")); }};
             sigaction(SIGUSR1, &on, nullptr); return raise(SIGUSR1) + 1;"
        ),
        format!(
            "{all} static volatile int seen; signal(SIGUSR1, [](int) {{ seen = seen + 1; }}); sigset_t old;
             sigprocmask(SIG_BLOCK, &all, &old); raise(SIGUSR1); int before = seen;
             sigprocmask(SIG_SETMASK, &old, nullptr); return seen - before;"
        ),
        "pthread_t thread; void *end; pthread_create(&thread, nullptr, [](void *) -> void * { for (;;) pause(); }, nullptr);
         usleep(20000); pthread_cancel(thread); pthread_join(thread, &end); return int(end == PTHREAD_CANCELED);"
            .to_owned(),
    ] {
        let answer = world.ask(&doing(&body));
        assert_eq!((answer.value(), answer.diagnostics()), ("1", &[][..]), "{body}");
    }
}

#[test]
fn a_declared_files_times_and_mode_are_true_and_are_inputs_once_asked_for() {
    let world = World::new();
    world.write("data.txt", "one");
    let ask = |body: &str| world.ask(&doing(body).with(json!({"readableFiles": ["data.txt"]})));
    let by_path =
        "struct stat s; stat(\"./data.txt\", &s); return s.st_mtime * 1000 + (s.st_mode & 0777);";
    let by_descriptor =
        &by_path.replace("stat(\"./data.txt\"", "fstat(fileno(fopen(\"data.txt\", \"r\"))");
    let by_content = "return fgetc(fopen(\"data.txt\", \"r\"));";
    ask(by_content).succeeds();
    for (seconds, mode) in [(5, 0o640), (5, 0o700), (6, 0o700)] {
        world.tool("touch", &["-d", &format!("@{seconds}"), "data.txt"]);
        set_mode(&world.path("data.txt"), mode);
        for body in [by_path, by_descriptor] {
            assert_eq!(ask(body).value(), (seconds * 1000 + mode).to_string());
            assert_eq!(ask(body).summary("result"), "reused");
        }
        assert_eq!(
            ask("return access(\"data.txt\", X_OK) == 0;").value(),
            (mode == 0o700).to_string()
        );
        assert_eq!(ask(by_content).summary("result"), "reused");
    }
}

#[test]
fn threads_streams_and_dates_work_with_an_empty_environment() {
    let answer = World::new().ask(&doing(
        r#"std::time_t day = 86400; std::ostringstream out; out.imbue(std::locale(""));
           std::promise<int> promise; std::thread worker([&] { promise.set_value(1); });
           out << std::put_time(std::gmtime(&day), "%F %T ") << promise.get_future().get() << std::async([] { return 2; }).get();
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
        let mut server = Server::start(kernel::without(&[missing], &mut world.command(&["serve"])));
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
