//! The remote cache, on a real S3 server, a real HTTP server and a folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::mock_remote::{Front, Mock, reply};
use crate::servers::{PASSWORD, Store};
use crate::world::*;

const PACKAGE: &str = "
[context.default]
headers = ['<cstdint>', 'include/size.h']
[provider.size]
source = 'size.cpp'
";

/// A store, and the key that signs what is on it.
struct Team {
    store: Store,
    secret: String,
    public: String,
}

impl Team {
    fn on(store: Store) -> Self {
        let key = World::cold().run(&["cache", "keygen", "--json"]).succeeds().json();
        let part = |name: &str| key[name].as_str().unwrap().to_owned();
        Self { store, secret: part("secret"), public: part("public") }
    }

    /// With the package pushed.
    fn filled(store: Store) -> Self {
        let team = Self::on(store);
        finish(start(&mut team.pusher(&team.runner()), b"")).succeeds();
        team
    }

    /// A new checkout with an empty cache.
    fn runner(&self) -> World {
        let world = World::cold();
        world.config(&format!("{PACKAGE}[cache.remote]\ntrusted-keys = ['{}']", self.public));
        world.write("include/size.h", "inline std::int32_t size() { return 7; }");
        world.write("size.cpp", "int cosmo_eval_entry() { return size(); }");
        world
    }

    fn command(&self, world: &World, arguments: &[&str]) -> Command {
        let mut command = world.command(arguments);
        self.store.serve(&mut command);
        command
    }

    fn pusher(&self, world: &World) -> Command {
        let mut command = self.command(world, &["warm", "--push"]);
        command.env("COSMO_EVAL_REMOTE_SECRET", &self.secret);
        command
    }

    fn ask(&self, world: &World) -> Answer {
        ask_with(&mut self.command(world, &["eval"]))
    }

    /// The files of a folder or of nginx whose paths have this part.
    fn objects(&self, part: &str) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(self.store.objects()).into_iter().flatten();
        let files = all.map(|it| it.into_path()).filter(|path| path.is_file());
        files.filter(|path| path.to_str().unwrap().contains(part)).collect()
    }
}

fn request() -> Value {
    waiting(json!({"providerIdentity": "size"}))
}

fn ask_with(command: &mut Command) -> Answer {
    finish(start(command, request().to_string().as_bytes())).answer()
}

/// The value, and how many modules were built and fetched.
fn account(answer: &Answer) -> (&str, u64, u64) {
    let fetched = answer["cacheSummary"]["modulesFetched"].as_u64().unwrap();
    (answer.value(), answer.modules_built(), fetched)
}

/// A server that treats each connection so. Returns its URL and its count of connections.
fn faulty(treat: fn(TcpStream)) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/team", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            count.fetch_add(1, Ordering::SeqCst);
            let _ = stream.read(&mut [0; 4096]);
            std::thread::spawn(move || treat(stream));
        }
    });
    (url, connections)
}

#[test]
fn a_runner_in_any_checkout_fetches_the_system_layers_from_each_kind_of_store() {
    for store in [Store::http, Store::https, Store::folder] {
        assert_fetches(&Team::filled(store()));
    }
}

fn assert_fetches(team: &Team) {
    let answer = team.ask(&team.runner());
    assert_eq!(account(&answer), ("7", 1, 1), "{}", team.store.url);
    assert_eq!(answer.note("remote-not-used"), None);
}

#[test]
fn an_s3_server_is_used_and_its_refusals_are_told() {
    let mut team = Team::filled(Store::s3());
    assert_fetches(&team);
    let world = team.runner();
    let pushed = finish(start(team.pusher(&world).env("AWS_SECRET_ACCESS_KEY", "wrong"), b""));
    assert_has(&pushed.exits(1).stderr, "403");
    let answer =
        ask_with(team.command(&team.runner(), &["eval"]).env("AWS_SECRET_ACCESS_KEY", "wrong"));
    assert_has(answer.note("remote-not-used").unwrap(), "403");
    team.store.url = team.store.url.replace("bucket", "buckett");
    assert_has(
        team.ask(&team.runner()).note("remote-not-used").unwrap(),
        "nothing has been pushed",
    );
}

#[test]
fn a_server_whose_certificate_is_not_trusted_is_not_used() {
    let mut team = Team::filled(Store::https());
    let stranger = Store::https();
    team.store.variables.clone_from(&stranger.variables);
    let answer = team.ask(&team.runner());
    assert_eq!(account(&answer), ("7", 2, 0));
    assert_has(answer.note("remote-not-used").unwrap(), "invalid peer certificate");
}

#[test]
fn a_runner_with_the_same_checkout_path_fetches_the_providers_too() {
    let team = Team::on(Store::folder());
    let world = team.runner();
    finish(start(&mut team.pusher(&world), b"")).succeeds();
    fs::remove_dir_all(&world.cache).unwrap();
    let answer = team.ask(&world);
    assert_eq!((account(&answer), answer.summary("provider")), (("7", 0, 2), "reused"));
}

#[test]
fn a_push_from_a_full_cache_holds_what_one_from_an_empty_cache_does() {
    let team = Team::on(Store::folder());
    let world = team.runner();
    // This one is linked with the macro library, and as an executable.
    world.write(
        "size.cpp",
        "#include <cosmo/macro.hpp>\n#include <sys/auxv.h>
         cosmo::Output cosmo_eval_entry(const cosmo::Input &) {
           return cosmo::quote::expr(getauxval(AT_PAGESZ) ? \"1\" : \"0\");
         }",
    );
    let push_afresh = || {
        finish(start(&mut team.pusher(&world), b"")).succeeds();
        let pushed = BTreeSet::from_iter(team.objects("v1"));
        fs::remove_dir_all(team.store.objects().join("v1")).unwrap();
        pushed
    };
    let (first, second) = (push_afresh(), push_afresh());
    assert_eq!(first.iter().filter(|it| it.to_str().unwrap().contains("support")).count(), 2);
    assert_eq!(first, second);
}

#[test]
fn a_new_source_runs_on_fetched_modules_with_each_clang() {
    for clang in clangs() {
        let team = Team::on(Store::folder());
        finish(start(team.pusher(&team.runner()).env("COSMO_EVAL_CLANG", &clang), b"")).succeeds();
        let world = team.runner();
        world.write("size.cpp", "int cosmo_eval_entry() { return size() + 1; }");
        let answer = ask_with(team.command(&world, &["eval"]).env("COSMO_EVAL_CLANG", &clang));
        assert_eq!((account(&answer), answer.summary("mode")), (("8", 1, 1), "modules"), "{clang}");
    }
}

#[test]
fn only_a_push_uploads_and_a_local_hit_asks_nothing() {
    let team = Team::on(Store::http());
    let world = team.runner();
    let mut warm = team.command(&world, &["warm"]);
    finish(start(warm.env("COSMO_EVAL_REMOTE_SECRET", &team.secret), b"")).succeeds();
    let requests = team.store.take_requests();
    assert!(!requests.is_empty() && requests.iter().all(|(method, _)| method == "GET"));

    assert_eq!(account(&team.ask(&world)), ("7", 0, 0));
    assert_eq!(team.store.take_requests(), []);

    let mut push = team.command(&world, &["cache", "push", "--json"]);
    let pushed = finish(start(push.env("COSMO_EVAL_REMOTE_SECRET", &team.secret), b"")).succeeds();
    let stored: u64 = team.objects("").iter().map(|it| it.metadata().unwrap().len()).sum();
    assert_eq!(pushed.json()["bytes"], stored);
    let modules: u64 = world.cached(".pcm").iter().map(|it| it.metadata().unwrap().len()).sum();
    assert!(stored < modules, "{stored} bytes are not compressed");
}

#[test]
fn a_fetched_entry_is_checked_as_a_local_one_is() {
    let team = Team::filled(Store::folder());
    let edited = team.runner();
    edited.write("include/size.h", "inline std::int32_t size() { return 8; }");
    assert_eq!(account(&team.ask(&edited)), ("8", 1, 1));

    let later = team.runner();
    assert_eq!(account(&team.ask(&later)), ("7", 1, 1));
    later.write("include/size.h", "inline std::int32_t size() { return 9; }");
    assert_eq!(account(&team.ask(&later)), ("9", 1, 0));

    let with = |world: &World, more: Value| {
        let request = request().with(more).to_string();
        finish(start(&mut team.command(world, &["eval"]), request.as_bytes())).answer()
    };
    let shadowed = team.runner();
    shadowed.write(
        "first/stdint.h",
        "#include_next <stdint.h>\n#define size() other() + 1\nint other();",
    );
    shadowed.write("include/size.h", "inline int other() { return 1; }");
    assert_eq!(account(&with(&shadowed, json!({"includePaths": ["first"]}))), ("2", 2, 1));

    let options = json!({"compileOptions": ["-march=native"]});
    assert_eq!(account(&with(&team.runner(), options)), ("7", 2, 0));
    for other in clangs().iter().filter(|it| *it != CLANG) {
        let clang = json!({"toolchainIdentity": {"clangExecutable": other}});
        assert_eq!(account(&with(&team.runner(), clang)), ("7", 2, 0));
    }
}

#[test]
fn only_trusted_keys_are_believed_and_two_can_be_while_one_is_rotated() {
    let old = Team::filled(Store::folder());
    let new = Team::on(Store::folder());
    let new = Team { store: old.store, ..new };
    let answer = new.ask(&new.runner());
    assert_eq!(account(&answer), ("7", 2, 0));
    assert_has(answer.note("remote-not-used").unwrap(), &format!("lacks {}", old.public));

    let both = new.runner();
    both.write(
        "cosmo-eval.toml",
        both.read("cosmo-eval.toml").replace("keys = [", &format!("keys = ['{}', ", old.public)),
    );
    assert_eq!(account(&new.ask(&both)), ("7", 1, 1));
    finish(start(&mut new.pusher(&both), b"")).succeeds();
    assert_eq!(account(&new.ask(&new.runner())), ("7", 1, 1));
}

#[test]
fn damage_anywhere_costs_a_note_and_a_push_mends_it() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        |bytes| bytes[40] ^= 1,
        // In an index, this is the length of the text.
        |bytes| bytes[96..100].fill(0xff),
        Vec::clear,
    ];
    let team = Team::filled(Store::folder());
    for part in ["/layers-", "/archives/"] {
        for damage in damages {
            for object in team.objects(part) {
                let mut bytes = fs::read(&object).unwrap();
                damage(&mut bytes);
                fs::write(object, bytes).unwrap();
            }
            let world = team.runner();
            let answer = team.ask(&world);
            assert_eq!(account(&answer), ("7", 2, 0));
            assert_has(answer.note("remote-not-used").unwrap(), "is damaged or gone");
            finish(start(&mut team.pusher(&world), b"")).succeeds();
        }
    }
    assert_eq!(account(&team.ask(&team.runner())), ("7", 1, 1));
}

#[test]
fn a_signed_index_is_worth_nothing_under_another_name() {
    let team = Team::filled(Store::folder());
    let indexes = team.objects("/layers-");
    let texts = Vec::from_iter(indexes.iter().map(|path| fs::read(path).unwrap()));
    for (path, text) in indexes.iter().zip(texts.iter().cycle().skip(1)) {
        fs::write(path, text).unwrap();
    }
    let answer = team.ask(&team.runner());
    assert_eq!(account(&answer), ("7", 2, 0));
    assert_has(answer.note("remote-not-used").unwrap(), "is damaged or gone");
}

#[test]
fn a_remote_that_fails_is_asked_and_told_of_once() {
    let silent: fn(TcpStream) = |mut stream| drop(stream.read_to_end(&mut Vec::new()));
    let forbidding: fn(TcpStream) =
        |mut stream| drop(stream.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n"));
    let cut_off: fn(TcpStream) =
        |mut stream| drop(stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 900\r\n\r\nabc"));
    let dripping: fn(TcpStream) = |mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9000\r\n\r\n");
        while stream.write_all(b"a").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    };
    let mut team = Team::on(Store::folder());
    for (treat, cause) in [
        (silent, "too slow"),
        (dripping, "too slow"),
        (forbidding, "403"),
        (cut_off, "is not used"),
        (drop, "is not used"),
    ] {
        let connections;
        (team.store.url, connections) = faulty(treat);
        let world = team.runner();
        let mut server = Server::start(&mut team.command(&world, &["serve"]));
        let first = server.ask(&json!({"context": "default"}));
        assert_eq!(first.succeeds().modules_built(), 2);
        assert_eq!(server.ask(&request()).value(), "7");
        assert_has(first.note("remote-not-used").unwrap(), cause);
        let second = server.ask(&returning("1").with(json!({"headers": ["<climits>"]})));
        assert_eq!((second.value(), second.note("remote-not-used")), ("1", None));
        assert_eq!(connections.load(Ordering::SeqCst), 1, "{cause}");
    }
}

#[test]
fn an_endless_answer_is_not_read_to_its_end() {
    let mut team = Team::on(Store::folder());
    (team.store.url, _) = faulty(|mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1000000000000\r\n\r\n");
        while stream.write_all(&[0; 1 << 16]).is_ok() {}
    });
    let answer = team.ask(&team.runner());
    assert_eq!(account(&answer), ("7", 2, 0));
    assert!(answer.note("remote-not-used").is_some());
}

#[test]
fn a_push_that_fails_says_why_and_exits_with_1() {
    let mut team = Team::on(Store::http());
    let world = team.runner();
    let refusal = |command: &mut Command| finish(start(command, b"")).exits(1).stderr;
    assert_has(&refusal(team.pusher(&world).env_remove("COSMO_EVAL_REMOTE_SECRET")), "is not set");
    assert_has(&refusal(team.pusher(&world).env("COSMO_EVAL_REMOTE", "off")), "no remote cache");

    team.store.url = team.store.url.replace(PASSWORD, "guessed");
    let said = refusal(&mut team.pusher(&world));
    assert!(said.contains("401") && !said.contains("guessed"), "{said}");

    (team.store.url, _) = faulty(drop);
    assert_has(&refusal(&mut team.pusher(&world)), "cannot push to http://127.0.0.1");
    team.store = Store::folder();
    world.write("size.cpp", "int cosmo_eval_entry() { return sise(); }");
    assert_has(&refusal(&mut team.pusher(&world)), "does not build");
    assert_eq!(team.objects(""), [] as [PathBuf; 0]);
}

#[test]
fn pushes_at_once_or_cut_short_mislead_no_reader() {
    let team = Team::on(Store::http());
    let worlds = [7, 8, 7].map(|size| {
        let world = team.runner();
        world.write("include/size.h", format!("inline std::int32_t size() {{ return {size}; }}"));
        world.run(&["warm"]).succeeds();
        world
    });
    for objects in 1..5 {
        let mut push = start(&mut team.pusher(&worlds[0]), b"");
        eventually("the push is under way", || team.objects("").len() >= objects);
        push.kill().unwrap();
        push.wait().unwrap();
        let answer = team.ask(&team.runner());
        assert_eq!((answer.value(), answer.note("remote-not-used")), ("7", None));
    }
    for push in worlds.each_ref().map(|world| start(&mut team.pusher(world), b"")) {
        finish(push).succeeds();
    }
    let answer = team.ask(&team.runner());
    assert_eq!((answer.value(), answer.note("remote-not-used")), ("7", None));
    assert!(account(&answer).2 > 0);
}

#[test]
fn no_secret_reaches_a_log_the_cache_clang_or_a_provider() {
    let team = Team::on(Store::http());
    let world = team.runner();
    let log = world.path("environments");
    let clang = world.script("clang", &format!("env >>{}\nexec {CLANG} \"$@\"", log.display()));
    world.write(
        "size.cpp",
        r#"extern "C" char **environ;
        int cosmo_eval_entry() { for (char **it = environ; it && *it; ++it) __builtin_printf("%s\n", *it); return 1; }"#,
    );
    let mut seen = String::new();
    for arguments in
        [&["warm", "--push", "--json"][..], &["run", "size", "--json"], &["explain"], &["doctor"]]
    {
        let mut command = team.command(&world, arguments);
        command
            .env("COSMO_EVAL_REMOTE_SECRET", &team.secret)
            .env("AWS_SECRET_ACCESS_KEY", PASSWORD);
        command.env("COSMO_EVAL_CLANG", &clang).arg("-vv");
        let ran = finish(start(&mut command, b"")).succeeds();
        seen += &(ran.stdout + &ran.stderr);
    }
    assert_has(&world.read("environments"), "PATH=");
    for file in [world.cached(""), team.objects(""), vec![log]].concat() {
        seen += &String::from_utf8_lossy(&fs::read(file).unwrap_or_default());
    }
    assert!(!seen.contains(team.secret.rsplit('-').next().unwrap()) && !seen.contains(PASSWORD));

    world.config(&format!("[cache.remote]\ntrusted-keys = ['{}']", team.secret));
    let refused = world.run(&["warm"]).exits(2);
    assert_has(&refused.stderr, "this is a secret key");
    assert!(!refused.stderr.contains(&team.secret), "{}", refused.stderr);
}

const TEMPLATES: &str = "template <class T> T one(T x) { return x; }
    template <class T> T two(T x) { return one(x) + one(x); }
    template <class T> T four(T x) { return two(x) + two(x); }";

/// Has four similar providers, each of which holds `words`, become priming for the default context.
fn teach(world: &World, words: &str, more: Value) {
    let context = json!({"context": "default"}).with(more);
    for number in 0..4 {
        let text = format!(
            "std::string cosmo_eval_entry() {{ return \"{words}\" + std::to_string(four({number}.0)); }}"
        );
        world.ask(&source(&text).with(context.clone())).succeeds();
    }
    let lessons = world.run(&["explain", "default"]).stdout;
    assert!(lessons.contains("so far") && !lessons.contains(" 0 so far, and 0"), "{lessons}");
}

/// A checkout whose context has templates, from a folder that every package can share.
fn with_templates(team: &Team, library: &World) -> World {
    let world = team.runner();
    let folder = library.write("templates.h", TEMPLATES).root.display();
    let headers =
        format!("headers = ['<string>', '<templates.h>']\noptions = ['-isystem', '{folder}']");
    let config = world.read("cosmo-eval.toml");
    world.write(
        "cosmo-eval.toml",
        config.replace("headers = ['<cstdint>', 'include/size.h']", &headers),
    );
    world.write("size.cpp", "int cosmo_eval_entry() { return four(1.75); }");
    world
}

impl Team {
    /// Whether any of what was pushed holds `words`, packed or not.
    fn has_uploaded(&self, words: &str) -> bool {
        self.objects("").iter().any(|path| {
            let bytes = fs::read(path).unwrap();
            let bytes = zstd::decode_all(&bytes[..]).unwrap_or(bytes);
            String::from_utf8_lossy(&bytes).contains(words)
        })
    }
}

#[test]
fn a_push_holds_no_lesson_and_lessons_belong_to_one_package() {
    let (team, library) = (Team::on(Store::folder()), World::cold());
    let private = with_templates(&team, &library);
    let mut public = with_templates(&team, &library);
    public.cache.clone_from(&private.cache);
    teach(&private, "a private remark", json!({}));
    assert_has(&public.run(&["explain", "default"]).stdout, " 0 so far, and 0");
    finish(start(&mut team.pusher(&public), b"")).succeeds();
    assert!(!team.has_uploaded("a private remark"));

    // Nor does its own, though its provider has been built on the lessons.
    private.run(&["warm"]).succeeds();
    finish(start(&mut team.pusher(&private), b"")).succeeds();
    assert!(!team.has_uploaded("a private remark") && team.has_uploaded("_Z4fourIdET_S0_"));
    fs::remove_dir_all(&private.cache).unwrap();
    let answer = team.ask(&private);
    assert_eq!(
        (answer.value(), answer.modules_built(), answer.summary("provider")),
        ("7", 0, "reused")
    );
}

#[test]
fn a_provider_whose_download_fails_is_built_and_run_on_the_local_priming() {
    let (team, library) = (Team::on(Store::folder()), World::cold());
    let world = with_templates(&team, &library);
    world.write("prime.cpp", "auto primed() { return four('a'); }");
    let config =
        world.read("cosmo-eval.toml").replace("options =", "prime = ['prime.cpp']\noptions =");
    finish(start(&mut team.pusher(world.write("cosmo-eval.toml", config)), b"")).succeeds();
    for archive in team.objects("/archives/") {
        let files = zstd::decode_all(&fs::read(&archive).unwrap()[..]).unwrap();
        if String::from_utf8_lossy(&files).contains("__cosmo_eval_dispatch") {
            fs::remove_file(archive).unwrap();
        }
    }
    fs::remove_dir_all(&world.cache).unwrap();
    teach(&world, "a lesson", json!({}));
    world.settle(&json!({"context": "default"}));
    let answer = team.ask(&world);
    assert_eq!((answer.value(), answer.summary("provider")), ("7", "created"));
    assert_has(answer.note("remote-not-used").unwrap(), "is damaged or gone");
}

#[test]
fn three_branches_that_push_in_turn_can_all_be_fetched() {
    let team = Team::on(Store::folder());
    let world = &team.runner();
    world.run(&["warm"]).succeeds();
    for pushes in [true, false] {
        for size in [4, 5, 6] {
            fs::remove_dir_all(&world.cache).unwrap();
            world.write(
                "include/size.h",
                format!("inline std::int32_t size() {{ return {size}; }}"),
            );
            if pushes {
                finish(start(&mut team.pusher(world), b"")).succeeds();
            } else {
                let answer = team.ask(world);
                assert_eq!(
                    (account(&answer), answer.summary("provider")),
                    ((&*size.to_string(), 0, 2), "reused")
                );
            }
        }
    }
}

#[test]
fn a_push_that_cannot_be_read_back_fails() {
    let sign_in_pages: [Front; 2] = [
        |request| {
            (request.method == "PUT")
                .then(|| reply("303 See Other", "location: /sign-in\r\n", ""))
                .or_else(|| (request.path == "/sign-in").then(|| reply("200 OK", "", "<html>")))
        },
        |request| (request.method == "PUT").then(|| reply("200 OK", "", "<html>")),
    ];
    let mut team = Team::on(Store::folder());
    for front in sign_in_pages {
        team.store.url = Mock::start(front).url;
        let ran = finish(start(&mut team.pusher(&team.runner()), b"")).exits(1);
        assert_has(&ran.stderr, "cannot push");
    }
}

#[test]
fn chunked_answers_redirects_and_a_passing_fault_work() {
    let fronts: [Front; 4] = [
        |_| None,
        |request| request.moved("307 Temporary Redirect"),
        |request| request.moved("308 Permanent Redirect"),
        |request| (request.number % 3 == 0).then(|| reply("503 Service Unavailable", "", "")),
    ];
    let mut team = Team::on(Store::folder());
    for front in fronts {
        team.store.url = Mock::start(front).url;
        finish(start(&mut team.pusher(&team.runner()), b"")).succeeds();
        let answer = team.ask(&team.runner());
        assert_eq!((account(&answer), answer.note("remote-not-used")), (("7", 1, 1), None));
    }
}

#[test]
fn a_mistyped_address_gets_a_note() {
    for store in [Store::http, Store::folder] {
        let mut team = Team::filled(store());
        team.store.url = team.store.url.replace("/team", "/taem").replace("objects", "object");
        let answer = team.ask(&team.runner());
        assert_has(answer.note("remote-not-used").unwrap(), "nothing has been pushed");
    }
}

#[test]
fn a_token_in_the_address_is_sent_or_refused_and_never_printed() {
    let mut team = Team::on(Store::folder());
    let mock = Mock::start(|_| None);
    team.store.url = mock.url.replace("//", "//hunter2@");
    let pushed = finish(start(&mut team.pusher(&team.runner()), b"")).succeeds();
    assert!(!pushed.stderr.contains("hunter2"));
    assert!(mock.heads().iter().all(|head| head.contains("Basic aHVudGVyMjo=")));

    let folder = World::cold();
    let with_fragment = format!("file://{}/c#/hunter2", folder.root.display());
    for url in
        [format!("{}?token=hunter2", mock.url), "s3://hunter2@bucket".to_owned(), with_fragment]
    {
        team.store.url.clone_from(&url);
        let refused = finish(start(&mut team.pusher(&team.runner()), b"")).exits(2);
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
        let refused =
            folder.config(&format!("[cache.remote]\nurl = '{url}'")).run(&["warm"]).exits(2);
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
    }
    assert!(!folder.path("c").exists());
}

#[test]
fn the_body_of_a_miss_is_not_read_to_its_end() {
    static SENT: AtomicUsize = AtomicUsize::new(0);
    let (url, _) = faulty(|mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 314572800\r\n\r\n");
        let sent = (0..4800).take_while(|_| stream.write_all(&[0; 1 << 16]).is_ok()).count();
        SENT.fetch_max(sent << 16, Ordering::SeqCst);
    });
    let mut team = Team::on(Store::folder());
    team.store.variables = vec![("AWS_ENDPOINT", url.clone())];
    for address in [url, "s3://bucket".to_owned()] {
        team.store.url = address;
        assert_eq!(account(&team.ask(&team.runner())), ("7", 2, 0));
    }
    assert!((1..32 << 20).contains(&SENT.load(Ordering::SeqCst)));
}

#[test]
fn an_http_address_needs_no_certificates() {
    let mut team = Team::on(Store::http());
    team.store.variables =
        vec![("SSL_CERT_FILE", "/dev/null".into()), ("SSL_CERT_DIR", "/nonexistent".into())];
    finish(start(&mut team.pusher(&team.runner()), b"")).succeeds();
    assert_eq!(account(&team.ask(&team.runner())), ("7", 1, 1));
}

#[test]
fn no_login_follows_a_redirect_to_another_server_and_none_leaves_tls() {
    let other = Mock::start(|_| None);
    for (scheme, is_followed) in [("http", true), ("https", false)] {
        let team = Team::on(Store::redirecting(scheme, &other.url));
        let before = other.heads().len();
        let answer = team.ask(&team.runner());
        assert_eq!(other.heads().len() > before, is_followed);
        if !is_followed {
            assert_has(answer.note("remote-not-used").unwrap(), "without TLS");
        }
    }
    assert!(other.heads().iter().all(|head| !head.to_lowercase().contains("authorization")));
}

#[test]
fn a_full_disk_while_unpacking_is_in_the_note() {
    let team = Team::filled(Store::folder());
    let world = team.runner();
    world.write("request.json", request().to_string());
    world.ask_anew(&returning("1")).succeeds();
    // Only the folder for layers is too small.
    let script = "layers=$COSMO_EVAL_CACHE_DIR/layers-v1; mkdir -p $layers; \
                  mount -t tmpfs -o size=32k,mode=700 none $layers; exec $0 eval request.json";
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script, BINARY]);
    team.store.serve(command.current_dir(&world.root).env("COSMO_EVAL_CACHE_DIR", &world.cache));
    let answer = finish(start(&mut command, b"")).answer();
    assert_has(answer.note("remote-not-used").unwrap(), "No space left on device");
}
