//! `run --watch` and `test --watch`.

use std::io::{BufRead, BufReader, Lines, PipeReader};
use std::process::Child;

use crate::world::*;

struct Watch {
    child: Child,
    lines: Lines<BufReader<PipeReader>>,
}

impl Watch {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = world
            .command(arguments)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        Self { child, lines: BufReader::new(reader).lines() }
    }

    /// The first round of output that has `part`. A save may be seen twice, or half done.
    fn until(&mut self, part: &str) -> String {
        loop {
            let lines = self
                .lines
                .by_ref()
                .map(Result::unwrap)
                .take_while(|it| it != "watching for changes");
            let round = Vec::from_iter(lines).join("\n");
            if round.contains(part) {
                return round;
            }
            assert!(self.child.try_wait().unwrap().is_none(), "{round}");
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn run_follows_edits_errors_and_new_files() {
    let world = World::new();
    world.config("[context.default]\ninclude-paths = ['first', 'second']\n[provider.p]\nsource = 'src/p.cpp'");
    let mut watch = Watch::start(&world, &["run", "p", "--watch"]);
    watch.until("cannot read");
    world.write("src/p.cpp", "#include <n.h>\nint cosmo_eval_entry() { return n; }");
    watch.until("'n.h' file not found");
    world.write("second/n.h", "int n = 101;");
    assert_eq!(watch.until("101"), "101");
    world.write("first/n.h", "int n = 102;");
    watch.until("102");
    let config = world.read("cosmo-eval.toml");
    world.write("cosmo-eval.toml", "[oops");
    watch.until("invalid-config");
    world.write("cosmo-eval.toml", config.replace("'first', ", ""));
    watch.until("101");
}

#[test]
fn test_reruns_only_the_cases_that_an_edit_affects() {
    let world = World::new();
    world.config("[provider.a]\nsource = 'a.cpp'\n[provider.b]\nsource = 'b.cpp'");
    let case = |name: &str| format!("provider = '{name}'\ninput = 'f()'\nexpected = '1'");
    for name in ["a", "b"] {
        world.write(&format!("{name}.cpp"), "int cosmo_eval_entry() { return 1; }");
        world.write(&format!("cases/{name}.case.toml"), case(name));
    }
    world.run(&["test"]).succeeds();
    let mut watch = Watch::start(&world, &["test", "--watch"]);
    watch.until("2 passed");
    world.write("b.cpp", "int cosmo_eval_entry() { return 2; }");
    assert_has(&watch.until("+2"), "0 passed, 1 failed");
    world.write("cases/c.case.toml", case("a"));
    assert_eq!(watch.until("ok cases/c"), "     ok cases/c.case.toml\n1 passed, 0 failed");
}
