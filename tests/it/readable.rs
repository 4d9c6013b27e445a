//! Declared folders, and `input.read` and `input.list`.

use crate::world::*;

/// Each gives the names and texts of the files in `data`, in order.
const THROUGH_INPUT: &str = r#"std::string all;
    for (const auto &name : input.list("data")) all += name + "=" + std::string(input.read("data/" + name)) + " ";
    return expr::string(all);"#;

const DIRECTLY: &str = r#"std::set<std::filesystem::path> paths;
    for (const auto &entry : std::filesystem::recursive_directory_iterator("data")) paths.insert(entry);
    std::string all, text;
    for (const auto &path : paths) { std::ifstream(path) >> text; all += path.filename().string() + "=" + text + " "; }
    return expr::string(all);"#;

fn package() -> World {
    let world = World::new();
    world.config("[sandbox]\nreadable = ['data']").write("data/b", "2").write("secret", "0");
    world
}

fn reader(body: &str) -> Value {
    macro_with(body).with(json!({"imports": ["c++/filesystem", "c++/fstream", "c++/set"]}))
}

#[test]
fn a_new_changed_or_deleted_file_changes_the_result() {
    for body in [THROUGH_INPUT, DIRECTLY] {
        let world = package();
        let ask = || {
            let answer = world.ask(&reader(body));
            answer.literal() + answer.summary("result")
        };
        assert_eq!([ask(), ask()], ["b=2 created", "b=2 reused"]);
        world.write("data/a", "1");
        assert_eq!(ask(), "a=1 b=2 created");
        world.write("data/b", "3");
        assert_eq!(ask(), "a=1 b=3 created");
        std::fs::remove_file(world.path("data/a")).unwrap();
        assert_eq!([ask(), ask()], ["b=3 created", "b=3 reused"]);
        let expected = ["cosmo-eval.toml", "data", "data/b"].map(|name| world.path(name));
        assert_eq!(world.ask_anew(&reader(body))["dependencies"], json!(expected));
    }
}

#[test]
fn only_what_was_used_is_an_input_and_an_absence_is_one() {
    let probes = [
        r#"try { return expr::string(input.read("data/sub/x")); } catch (const Error &) { return expr::string(""); }"#,
        r#"std::string text; std::ifstream("data/sub/x") >> text; return expr::string(text);"#,
    ];
    for body in probes {
        let world = package();
        assert_eq!(world.ask(&reader(body)).literal(), "");
        world.write("data/b", "other");
        assert_eq!(world.ask(&reader(body)).summary("result"), "reused");
        world.write("data/sub/x", "found");
        assert_eq!(world.ask(&reader(body)).literal(), "found");
    }
}

#[test]
fn nothing_outside_the_folder_can_be_reached_through_it() {
    let world = package();
    world.write("data-more/x", "0");
    std::os::unix::fs::symlink("../secret", world.path("data/link")).unwrap();
    for path in ["secret", "data/../secret", "data/link", "data-more/x", "missing"] {
        for body in [format!("input.read({path:?});"), format!("std::ifstream file({path:?});")] {
            world.ask(&reader(&(body + " return {};"))).fails("ambient-effect", path);
        }
    }
    world.ask(&reader(r#"input.list("."); return {};"#)).fails("ambient-effect", "[sandbox]");
    world
        .ask(&reader(r#"std::ofstream file("data/new"); return {};"#))
        .fails("ambient-effect", "write");
    world
        .ask(&reader(r#"input.read("data"); return {};"#))
        .fails("provider-diagnostic", "cannot read data");
}

#[test]
fn unsaved_files_are_read_and_listed() {
    let world = package();
    let changed = json!({"overlays": {"data/b": "unsaved"}});
    let added = json!({"overlays": {"data/a": "\u{feff}new"}});
    for body in [THROUGH_INPUT, DIRECTLY] {
        assert_eq!(world.ask(&reader(body)).literal(), "b=2 ");
        assert_eq!(world.ask(&reader(body).with(changed.clone())).literal(), "b=unsaved ");
        assert_eq!(world.ask(&reader(body)).summary("result"), "reused");
    }
    assert_eq!(world.ask(&reader(THROUGH_INPUT).with(added.clone())).literal(), "a=new b=2 ");
    world.ask(&reader(DIRECTLY).with(added)).fails("ambient-effect", "only `input.list` shows");

    let plain = world.ask(&plainly(reader(THROUGH_INPUT).with(changed)));
    assert_eq!(plain.literal(), "b=unsaved ");
    assert_has(&plain["diagnostics"].to_string(), "only `input.read` gives the unsaved text");
}

#[test]
fn a_dependencys_provider_reads_the_calling_package() {
    let world = World::new();
    world
        .config("[dependencies]\nkit = { path = 'kit' }\n[sandbox]\nreadable = ['data']")
        .write("data/a", "caller");
    let config =
        "[context.default]\nheaders = ['<cosmo/macro.hpp>']\n[provider.all]\nsource = 'all.cpp'";
    world.write("kit/cosmo-eval.toml", config).write("kit/data/a", "kit");
    world.write("kit/all.cpp", macro_with(THROUGH_INPUT)["generatedEntrySource"].as_str().unwrap());
    assert_eq!(world.ask(&json!({"providerIdentity": "all"})).literal(), "a=caller ");
    world.write("data/b", "later");
    assert_eq!(world.ask(&json!({"providerIdentity": "all"})).literal(), "a=caller b=later ");
}
