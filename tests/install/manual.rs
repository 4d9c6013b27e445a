//! Runs the examples in the manual, a page at a time, in an empty folder.
//!
//! A block marked `file=NAME` is written to that file. In a `console` block, each `$` line is run,
//! and must print the lines below it; a line of `...` stands for any number of lines.

use std::process::Command;

use crate::world::*;
use crate::{ARCHIVE, HOME, NODE_PROJECT, build_rust_host, compile_c, installed, node, run};

/// Each fenced block's heading and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(format!("{REPOSITORY}/{page}")).unwrap();
    let blocks =
        text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(heading, text)| (heading.to_owned(), format!("{text}\n"))).collect()
}

fn matches(expected: &[&str], found: &[&str]) -> bool {
    match (expected, found) {
        (["...", rest @ ..], _) => (0..=found.len()).any(|at| matches(rest, &found[at..])),
        ([one, rest @ ..], [other, more @ ..]) => one == other && matches(rest, more),
        _ => expected.is_empty() && found.is_empty(),
    }
}

#[test]
fn every_console_example_prints_what_it_shows() {
    let pages = std::fs::read_dir(format!("{REPOSITORY}/docs")).unwrap().flatten();
    let pages = pages
        .map(|page| format!("docs/{}", page.file_name().display()))
        .filter(|name| name.ends_with(".md"));
    let mut count = 0;
    for page in pages.chain(["README.md".to_owned()]) {
        let mut world = World::new();
        std::fs::remove_file(world.path("cosmo-eval.toml")).unwrap();
        for (heading, text) in blocks(&page) {
            if let Some((_, name)) = heading.split_once("file=") {
                world.write(name, &text);
            }
            for step in format!("\n{text}").split("\n$ ").skip(1).filter(|_| heading == "console") {
                let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
                if let Some(folder) = line.strip_prefix("cd ") {
                    world.root.push(folder);
                    continue;
                }
                let mut shell = installed(&world, "sh");
                shell
                    .args(["-c", &format!("{{ {line}; }} 2>&1")])
                    .env("PATH", format!("{}/bin:/usr/bin:/bin", ARCHIVE.display()));
                let found = finish(start(&mut shell, b"")).stdout;
                let lines =
                    |text| Vec::from_iter(str::lines(str::trim_end(text)).map(str::trim_end));
                assert!(
                    matches(&lines(expected), &lines(&found)),
                    "{page}: `{line}` printed:\n{found}"
                );
                count += 1;
            }
        }
    }
    assert!(count >= 15, "only {count} examples were found");
}

#[test]
fn each_embedding_example_expands_a_macro() {
    let example = |language: &str| {
        blocks("docs/embedding.md").into_iter().find(|(heading, _)| heading == language).unwrap().1
    };
    let world = World::example();

    std::fs::write(HOME.join("main.rs"), example("rust")).unwrap();
    std::fs::write(HOME.join("example.c"), example("c")).unwrap();
    std::fs::write(NODE_PROJECT.join("example.js"), example("js")).unwrap();

    let hosts: [Command; 3] = [
        installed(&world, build_rust_host(&HOME, "example")),
        installed(&world, compile_c(&HOME.join("example.c"), "example", &[])),
        node(&world, "example.js"),
    ];
    for mut host in hosts {
        let output = run(&mut host).stdout.replace('\\', "");
        assert_has(&output, r#""generatedExpr":{"kind":"int","value":"42"}"#);
    }
}
