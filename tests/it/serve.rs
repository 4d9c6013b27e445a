//! `serve`, and evaluation in parallel.

use std::io::Write;
use std::time::Duration;

use crate::containment::SPIN;
use crate::world::*;

fn spinning(id: u32) -> Value {
    json!({"id": id, "request": source(SPIN).with(json!({"serializedInput": id.to_string(), "resourceLimits": {"timeoutMillis": 600_000}}))})
}

#[test]
fn bad_lines_are_answered_and_pending_ones_are_finished_at_the_end() {
    let mut server = World::new().serve(&[]);
    assert_eq!(server.greeting["protocol"], 1);
    let mut refused = |line: &[u8], id: Value, part: &str| {
        server.child.stdin.as_ref().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let (found, answer) = server.reply();
        answer.fails("invalid-request", part);
        assert_eq!(found, id);
    };
    refused(b"{nope", json!(null), "malformed line");
    refused(b"\xff", json!(null), "UTF-8");
    refused(b"{\"id\": 1, \"reqest\": {}}", json!(1), "`request`");
    refused(b"{\"request\": {}}", json!(null), "needs an `id`");
    refused(b"{\"id\": \"a\", \"request\": {\"header\": 1}}", json!("a"), "`headers`");
    refused(
        format!(
            "{{\"id\": 2, \"request\": {{\"headers\": {}{}}}}}",
            "[".repeat(99_999),
            "]".repeat(99_999)
        )
        .as_bytes(),
        json!(2),
        "headers[0]",
    );
    refused(&vec![b'x'; 70 << 20], json!(null), "limit of 64 MiB");

    server.send(json!({"id": 99, "cancel": true}));
    server.send("");
    server.send(format_args!("\u{feff}{}\r", json!({"id": 3, "request": returning("3")})));
    drop(server.child.stdin.take());
    let (id, answer) = server.reply();
    assert_eq!((id, answer.value(), server.line()), (json!(3), "3", None));
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn jobs_bounds_the_work_and_a_slow_request_holds_up_no_fast_one() {
    let mut server = World::new().serve(&["-j2"]);
    server.send(spinning(1));
    eventually("it runs", || server.spinning().len() == 1);
    assert_eq!(server.ask(&returning("5").with(json!({"purity": "rerun"}))).value(), "5");
    assert_eq!(server.ask(&returning("5")).value(), "5");

    (2..5).for_each(|id| server.send(spinning(id)));
    eventually("two run", || server.spinning().len() == 2);
    assert_eq!(server.ask(&returning("5")).summary("result"), "reused");
    assert_eq!(server.spinning().len(), 2);
    (1..5).for_each(|id| server.send(json!({"id": id, "cancel": true})));
    (1..5).for_each(|_| _ = server.reply().1.fails("cancelled", ""));
}

#[test]
fn makes_jobserver_bounds_the_work_too() {
    let world = World::new();
    world.tool("mkfifo", &["tokens"]);
    let mut tokens =
        std::fs::File::options().read(true).write(true).open(world.path("tokens")).unwrap();
    let flags = format!("-j9 --jobserver-auth=fifo:{}", world.path("tokens").display());
    let mut server = Server::start(world.command(&["serve", "-j9"]).env("MAKEFLAGS", flags));
    (1..4).for_each(|id| server.send(spinning(id)));
    for allowed in [1, 2] {
        eventually("they run", || server.spinning().len() == allowed);
        std::thread::sleep(Duration::from_millis(200));
        assert!(server.spinning().len() <= allowed);
        tokens.write_all(&b"+"[..2 - allowed]).unwrap();
    }
    (1..4).for_each(|id| server.send(json!({"id": id, "cancel": true})));
    (1..4).for_each(|_| _ = server.reply());
    assert_eq!(rustix::io::ioctl_fionread(&tokens).unwrap(), 1);
}

#[test]
fn identical_requests_in_flight_share_one_run() {
    let world = World::cold();
    let request = source(
        "#include <unistd.h>\nauto cosmo_eval_entry() { usleep(100000); return __builtin_readcyclecounter(); }",
    );
    let answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| world.ask(&request))).map(|thread| thread.join().unwrap())
    });
    assert!(answers.iter().all(|answer| answer.value() == answers[0].value()));
    assert_eq!(answers.iter().filter(|answer| answer.summary("result") == "created").count(), 1);
}

#[test]
fn a_client_that_does_not_read_is_made_to_wait() {
    let mut server = World::new().serve(&[]);
    let mut input = server.child.stdin.take().unwrap();
    let sent = std::sync::atomic::AtomicU32::new(0);
    let count = || sent.load(std::sync::atomic::Ordering::SeqCst);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for id in 0..6000 {
                writeln!(
                    input,
                    "{}",
                    json!({"id": id, "request": {"compilerId": "x".repeat(200)}})
                )
                .unwrap();
                sent.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
            }
        });
        eventually("the queue fills", || count() > 1024);
        std::thread::sleep(Duration::from_millis(500));
        let stalled_at = count();
        (0..6000).for_each(|_| _ = server.reply().1.succeeds());
        assert!(stalled_at < 3000, "{stalled_at}");
    });
}
