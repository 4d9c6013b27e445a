//! What was written against a release, or stored with one, still works. See `tests/releases`.

use std::fs;
use std::path::Path;

use crate::world::*;

/// The records that only we write. For them a field may become required, but not optional.
const WRITTEN_BY_US: &[&str] = &["result", "warm-report", "provider"];

/// Keywords that do not constrain a value.
const ANNOTATIONS: &[&str] = &["description", "default", "$schema"];

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A keyword's values, whether it has one or a list.
fn values(keyword: &Value) -> Vec<Value> {
    match keyword {
        Value::Array(list) => list.clone(),
        Value::Null => Vec::new(),
        one => vec![one.clone()],
    }
}

/// The places where `new` has lost something that `old` had.
fn losses(old: &Value, new: &Value, is_written_by_us: bool) -> Vec<String> {
    let (Some(old_keywords), Some(new_keywords)) = (old.as_object(), new.as_object()) else {
        return if old == new { Vec::new() } else { vec![format!(": {old} became {new}")] };
    };
    let is_subset =
        |these: &Value, those: &Value| values(these).iter().all(|it| values(those).contains(it));
    let mut keywords = Vec::from_iter(old_keywords.keys().chain(new_keywords.keys()));
    keywords.retain(|keyword| !ANNOTATIONS.contains(&keyword.as_str()));
    keywords.sort();
    keywords.dedup();

    let mut found = Vec::new();
    for keyword in keywords {
        let (before, after) = (&old[keyword], &new[keyword]);
        let holds = match keyword.as_str() {
            "properties" | "$defs" => {
                for (name, schema) in before.as_object().into_iter().flatten() {
                    let inner = losses(schema, &after[name], is_written_by_us);
                    found.extend(inner.iter().map(|loss| format!("/{name}{loss}")));
                }
                true
            }
            "oneOf" | "anyOf" => values(before).iter().all(|choice| {
                values(after).iter().any(|other| losses(choice, other, is_written_by_us).is_empty())
            }),
            "enum" | "type" => is_subset(before, after),
            "required" if is_written_by_us => is_subset(before, after),
            "required" => is_subset(after, before),
            _ => losses(before, after, is_written_by_us).is_empty(),
        };
        if !holds {
            found.push(format!(": `{keyword}` was {before} and is {after}"));
        }
    }
    found
}

#[test]
fn the_schemas_only_gain() {
    let today = World::new().run(&["schema"]).json();
    for release in releases() {
        for file in fs::read_dir(release.join("schemas")).unwrap() {
            let path = file.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let lost = losses(&read_json(&path), &today[name], WRITTEN_BY_US.contains(&name));
            assert_eq!(lost, [""; 0], "{}", path.display());
        }
    }
}

#[test]
fn the_schema_check_tells_a_loss_from_a_gain() {
    let old =
        json!({"properties": {"a": {"type": "string"}, "b": {"enum": [1]}}, "required": ["a"]});
    let count = |more: Value, ours| losses(&old, &old.clone().with(more), ours).len();
    let properties = |a: Value, b: Value| json!({"properties": {"a": a, "b": b, "c": {}}});
    let text = json!({"type": "string"});
    assert_eq!(count(properties(text.clone(), json!({"enum": [1, 2]})), false), 0);
    assert_eq!(count(properties(text.clone(), json!({"enum": [2]})), false), 1);
    assert_eq!(count(properties(text, json!(null)), false), 1);
    assert_eq!(count(properties(json!({"type": "number"}), json!({"enum": [1]})), false), 1);
    assert_eq!([false, true].map(|ours| count(json!({"required": ["a", "b"]}), ours)), [1, 0]);
    assert_eq!([false, true].map(|ours| count(json!({"required": []}), ours)), [0, 1]);
}

#[test]
fn every_command_keeps_its_flags() {
    let world = World::new();
    for release in releases() {
        for (command, flags) in read_json(&release.join("flags.json")).as_object().unwrap() {
            let arguments = Vec::from_iter(command.split_whitespace().chain(["--help"]));
            let help = world.run(&arguments).succeeds().stdout;
            let words = Vec::from_iter(help.split([' ', ',', '.', '[', '\n']));
            for flag in flags.as_array().unwrap() {
                assert!(words.contains(&flag.as_str().unwrap()), "`{command}` has lost {flag}");
            }
        }
    }
}

#[test]
fn a_released_package_passes_its_cases_and_an_update_changes_none() {
    for release in releases() {
        let world = World::released(&release);
        let count = fs::read_dir(world.path("fixtures/cases")).unwrap().count();
        assert_has(
            &world.run(&["test", "--update"]).succeeds().stdout,
            &format!("{count} passed, 0 failed, 0 updated"),
        );
    }
}

#[test]
fn a_released_cache_is_ignored_but_not_misread_and_can_be_evicted() {
    for release in releases_with("cache") {
        let world = World::cold();
        let copy = [release.join("cache"), world.cache.clone()];
        world.tool("cp", &["-r", copy[0].to_str().unwrap(), copy[1].to_str().unwrap()]);
        world.tool("chmod", &["-R", "go-w", copy[1].to_str().unwrap()]);
        let theirs = [world.cached(".manifest"), world.cached(".hpp")].concat();

        let answer = world.ask_anew(&source("int cosmo_eval_entry(){return 1;}"));
        assert_eq!((answer.value(), answer.summary("result")), ("1", "created"));
        world.run(&["cache", "verify"]).succeeds();
        world.run(&["cache", "prune"]).succeeds();
        assert!(theirs.len() > 3 && theirs.iter().all(|path| path.exists()));
        world.run(&["cache", "clean"]).succeeds();
        assert!(theirs.iter().all(|path| !path.exists()));
    }
}
