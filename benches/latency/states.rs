//! Each state that a cache can be in, against plain Clang and clang-repl.

use std::path::Path;

use serde_json::{Value, json};

use crate::inputs::{self, EIGEN};
use crate::next;
use crate::projects::{Body, OTHER_SHAPES, Project, SHAPES};
use crate::report::{Goal, Report};
use crate::subjects::{self, Baseline, Plain, Repl, Server};

/// How often what takes seconds is measured, and how often the rest.
const FEW: usize = 3;
const MANY: usize = 9;

/// The projects whose names have `COSMO_EVAL_BENCH_PROJECT` in them.
fn projects(folder: &Path) -> Vec<Project> {
    let wanted = std::env::var("COSMO_EVAL_BENCH_PROJECT").unwrap_or_default();
    Project::all(folder).into_iter().filter(|it| it.name.contains(&wanted)).collect()
}

/// From an empty cache: through a running evaluator, and through commands, the second of which builds the layers.
pub fn empty(report: &mut Report, folder: &Path) {
    for project in projects(folder) {
        let name = &project.name;
        let first = report.goal(&format!("First answer, {name}"), "plain", 1.0 / 1.5);
        let first_command = report.goal(&format!("First command, {name}"), "plain", 1.0 / 1.5);
        let second_command = report.goal(&format!("Second command, {name}"), "PCH", 0.5);
        for _ in 0..project.rounds {
            let scratch = tempfile::tempdir_in(folder).unwrap();
            report.time(&first.peer, || {
                Plain(scratch.path()).check(&project, (project.body)(next()))
            });
            let mut server = Server::start(&scratch.path().join("served"), 2);
            new_source(report, &first.ours, &project, project.body, |it| server.ask(it));
            drop(server);

            let eval = |request: &Value| subjects::eval(&scratch.path().join("one-shot"), request);
            report.time(&first_command.peer, || {
                Plain(scratch.path()).check(&project, (project.body)(next()))
            });
            new_source(report, &first_command.ours, &project, project.body, eval);

            report.time(&second_command.peer, || {
                let baseline =
                    Baseline::build(scratch.path().join("pch"), &project.headers, &project.options);
                baseline.check((project.body)(next()));
            });
            assert_settled(&new_source(report, &second_command.ours, &project, project.body, eval));
        }
    }
}

pub fn edited(report: &mut Report, folder: &Path) {
    for project in projects(folder).iter().filter(|project| project.is_editable) {
        let mut server = Server::start(&folder.join("cache"), 2);
        for (place, header) in [("the first", 0), ("a later", 20)] {
            let goal = report.goal(
                &format!("After an edit to {place} of {}", project.name),
                "plain",
                1.0 / 1.5,
            );
            for _ in 0..FEW {
                server.ask(&project.context());
                project.edit(header, next());
                report.time(&goal.peer, || Plain(folder).check(project, (project.body)(next())));
                new_source(report, &goal.ours, project, project.body, |it| server.ask(it));
            }
        }
    }
}

pub fn settled(report: &mut Report, folder: &Path) {
    for (setting, option, at_least) in [
        ("", None, 15.0),
        (", -O2", Some("-O2"), 2.5),
        (", libc++", Some("-stdlib=libc++"), 15.0),
        (", hidden", Some("-fvisibility=hidden"), 15.0),
    ] {
        for mut project in projects(folder) {
            project.options.extend(option);
            let goal =
                report.goal(&format!("Settled, {}{setting}", project.name), "plain", at_least);
            let mut server = Server::start(&folder.join("cache"), 2);
            settle(&mut server, &project, &[project.body]);
            for _ in 0..project.rounds {
                report.time(&goal.peer, || Plain(folder).check(&project, (project.body)(next())));
                assert_settled(&new_source(report, &goal.ours, &project, project.body, |it| {
                    server.ask(it)
                }));
            }
        }
    }
}

/// The first new source of an evaluator in another folder, which has include paths of its own.
pub fn checkout(report: &mut Report, folder: &Path) {
    let project = Project::json();
    let goal = report.goal("A second checkout's first source, json", "a settled one", 1.0 / 3.0);
    let asking = |checkout: &Path, request: &Value| {
        let mut request = request.clone();
        request["includePaths"] = json!([checkout]);
        request
    };
    let mut first = Server::start(&folder.join("cache"), 2);
    settle(&mut first, &project, &[project.body]);
    first.ask(&asking(folder, &project.request("return 0;")));
    for _ in 0..MANY {
        new_source(report, &goal.peer, &project, project.body, |it| first.ask(&asking(folder, it)));
        let checkout = tempfile::tempdir_in(folder).unwrap();
        let mut second = Server::start_in(checkout.path(), &folder.join("cache"));
        let ask = |request: &Value| second.ask(&asking(checkout.path(), request));
        assert_settled(&new_source(report, &goal.ours, &project, project.body, ask));
    }
}

pub fn portable(report: &mut Report, folder: &Path) {
    for (setting, option) in [("", None), (", libc++", Some("-stdlib=libc++"))] {
        let mut project = Project::json();
        project.options.extend(option);
        let goal = report.goal(&format!("Portable platform, json{setting}"), "plain", 8.0);
        let mut server =
            Server::start_with(&folder.join("cache"), "COSMO_EVAL_PLATFORM", "portable");
        settle(&mut server, &project, &[project.body]);
        for _ in 0..FEW {
            report.time(&goal.peer, || Plain(folder).check(&project, (project.body)(next())));
            assert_settled(&new_source(report, &goal.ours, &project, project.body, |it| {
                server.ask(it)
            }));
        }
    }
}

/// A stored result from a new process, which is the request that a launcher would slow the most.
pub fn ccache(report: &mut Report, folder: &Path) {
    let links = tempfile::tempdir_in(folder).unwrap();
    std::os::unix::fs::symlink("/usr/bin/ccache", links.path().join(subjects::CLANG)).unwrap();
    let goal = report.goal("With ccache's link first on PATH", "without", 0.9);
    let request = Project::json().request("return 1;");
    let paths = [
        (&goal.peer, "/usr/bin:/bin".to_owned()),
        (&goal.ours, format!("{}:/usr/bin:/bin", links.path().display())),
    ];
    subjects::eval(&folder.join("cache"), &request);
    for (name, path) in paths.iter().cycle().take(10 * MANY) {
        let mut command = subjects::cosmo_eval(&folder.join("cache"));
        let result =
            report.request(name, || subjects::eval_by(command.env("PATH", path), &request));
        assert_eq!(result["cacheSummary"]["result"], "reused");
    }
}

pub fn misspelled(report: &mut Report, folder: &Path) {
    let project = Project::json();
    let goal = report.goal("A misspelled member, json", "plain", 4.0);
    let mut server = Server::start(&folder.join("cache"), 2);
    settle(&mut server, &project, &[project.body]);
    for _ in 0..FEW {
        let body = format!("return nlohmann::json::parse(\"[{}]\").sise();", next());
        let said = report.time(&goal.peer, || Plain(folder).refusal(&project, &body));
        let result = report.request(&goal.ours, || server.answer(&project.request(&body)));
        assert!(said.contains(result["diagnostics"][0]["message"].as_str().unwrap()), "{said}");
    }
}

/// New sources of shapes that were seen before, with no priming by hand.
pub fn shapes(report: &mut Report, folder: &Path) {
    let json: &[(&str, Body)] = &[("json", inputs::json)];
    let eigen: &[(&str, Body)] = &[("Eigen", inputs::eigen)];
    let usual = [
        (Project::standard(), SHAPES),
        (Project::json(), json),
        (Project::installed("Eigen", EIGEN, inputs::eigen), eigen),
    ];
    let others = [(Project::standard(), OTHER_SHAPES)];
    for (title, groups) in [("Ten shapes", &usual[..]), ("Ten other shapes", &others)] {
        let each = groups
            .iter()
            .flat_map(|(project, shapes)| against_repl(report, folder, project, shapes));
        let goals = Vec::from_iter(each);
        let mean = report.goal(&format!("{title}, geometric mean"), "clang-repl", 1.5);
        let peers = Vec::from_iter(goals.iter().map(|goal| &goal.peer));
        let ours = Vec::from_iter(goals.iter().map(|goal| &goal.ours));
        for (name, each) in [(&mean.peer, peers), (&mean.ours, ours)] {
            let logs = each.iter().map(|name| report.median(name).unwrap().ln());
            report.add(name, (logs.sum::<f64>() / each.len() as f64).exp());
        }
    }
}

fn against_repl(
    report: &mut Report,
    folder: &Path,
    project: &Project,
    shapes: &[(&str, Body)],
) -> Vec<Goal> {
    let mut server = Server::start(&folder.join("cache"), 2);
    let mut repl = Repl::start(&project.headers);
    let bodies = Vec::from_iter(shapes.iter().map(|(_, body)| *body));
    settle(&mut server, project, &bodies);
    bodies.iter().for_each(|body| repl.check(next(), body(next())));
    let mut goals = Vec::new();
    for (name, body) in shapes {
        let goal = report.goal(&format!("Shape: {name}"), "clang-repl", 0.5);
        for _ in 0..MANY {
            report.time(&goal.peer, || repl.check(next(), body(next())));
            assert_settled(&new_source(report, &goal.ours, project, *body, |it| server.ask(it)));
        }
        goals.push(goal);
    }
    goals
}

pub fn stored(report: &mut Report, folder: &Path) {
    let few = report.goal("A stored result, 60 project headers", "plain", 100.0);
    let many = report.goal("A stored result, 600 project headers", "with 60", 0.1);
    let mut server = Server::start(&folder.join("cache"), 2);
    let projects = [60, 600].map(|count| Project::of_headers(folder, count));
    let requests = projects.each_ref().map(|project| project.request(&(project.body)(next()).0));
    for (project, request) in projects.iter().zip(&requests) {
        // It is first compiled as text, as it is for a user, and so has the most to check.
        server.ask(request);
        server.ask(&project.context());
    }
    for _ in 0..MANY {
        report.time(&few.peer, || Plain(folder).check(&projects[0], (projects[0].body)(next())));
        for (name, request) in
            [(&few.ours, &requests[0]), (&many.peer, &requests[0]), (&many.ours, &requests[1])]
        {
            for _ in 0..MANY {
                assert_eq!(
                    report.request(name, || server.ask(request))["cacheSummary"]["result"],
                    "reused"
                );
            }
        }
    }
}

/// Shows the evaluator each shape twice, waiting for what it builds behind, and then starts
/// its resident compiler.
fn settle(server: &mut Server, project: &Project, bodies: &[Body]) {
    for _ in 0..2 {
        server.ask(&project.context());
        for body in bodies {
            server.ask(&project.request(&body(next()).0));
        }
    }
    server.ask(&project.context());
    server.ask(&project.request(&format!("return {};", next())));
}

fn new_source(
    report: &mut Report,
    name: &str,
    project: &Project,
    body: Body,
    ask: impl FnOnce(&Value) -> Value,
) -> Value {
    let (body, value) = body(next());
    let result = report.request(name, || ask(&project.request(&body)));
    assert_eq!(result["serializedOutput"], value.to_string());
    assert_eq!(result["cacheSummary"]["provider"], "created");
    for note in result["cacheSummary"]["notes"].as_array().unwrap() {
        report.note(name, note["code"].as_str().unwrap(), note["message"].as_str().unwrap());
    }
    result
}

fn assert_settled(result: &Value) {
    assert_eq!(result["cacheSummary"]["mode"], json!("modules"), "{}", result["cacheSummary"]);
}
