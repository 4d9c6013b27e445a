//! What a filled remote cache saves a runner that starts with nothing, and what it asks of the store.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::report::Report;
use crate::servers::Store;
use crate::subjects::{cosmo_eval, output_of};

const ROUNDS: usize = 3;

pub fn warm(report: &mut Report, folder: &Path) {
    let key = output_of(cosmo_eval(folder).args(["cache", "keygen", "--json"]));
    let key: Value = serde_json::from_str(&key).unwrap();
    let (s3, http) = (Store::s3(), Store::http());
    let pusher = tempfile::tempdir_in(folder).unwrap();
    for store in [&s3, &http] {
        let mut push = warm_in(pusher.path(), &key);
        push.arg("--push").env("COSMO_EVAL_REMOTE_SECRET", key["secret"].as_str().unwrap());
        output_of(store.serve(&mut push));
    }
    http.take_requests();

    let stores = [(&s3, "S3"), (&http, "HTTP")].map(|(store, name)| {
        (store, report.goal(&format!("Warm from nothing, remote on {name}"), "no remote", 5.0))
    });
    for _ in 0..ROUNDS {
        for (store, goal) in &stores {
            let runner = tempfile::tempdir_in(folder).unwrap();
            let mut alone = warm_in(runner.path(), &key);
            report.time(&goal.peer, || output_of(&mut alone));
            let runner = tempfile::tempdir_in(folder).unwrap();
            let mut served = warm_in(runner.path(), &key);
            assert_fetched(&report.time(&goal.ours, || output_of(store.serve(&mut served))));
        }
        let requests = http.take_requests();
        let bytes: u64 = requests.iter().map(|(_, bytes)| bytes).sum();
        report.add("fetched/Requests, for the example package", requests.len() as f64);
        report.add("fetched/MB, for the example package", bytes as f64 / 1e6);
    }
}

/// The command that warms a checkout of the example package in `runner`, with a cache beside it.
fn warm_in(runner: &Path, key: &Value) -> Command {
    let (repository, checkout) = (Path::new(env!("CARGO_MANIFEST_DIR")), runner.join("checkout"));
    fs::create_dir_all(&checkout).unwrap();
    output_of(Command::new("cp").arg("-r").arg(repository.join("fixtures")).arg(&checkout));
    let config = fs::read_to_string(repository.join("cosmo-eval.toml")).unwrap();
    let config = format!("{config}[cache.remote]\ntrusted-keys = [{}]\n", key["public"]);
    fs::write(checkout.join("cosmo-eval.toml"), config).unwrap();
    let mut command = cosmo_eval(&runner.join("cache"));
    command.args(["warm", "--json"]).current_dir(checkout);
    command
}

/// Each runner has a path of its own, so it builds the layer of the package's own header, and the
/// one that `Mirror` adds above that. It must fetch all the others.
fn assert_fetched(warmed: &str) {
    let warmed: Value = serde_json::from_str(warmed).unwrap();
    let results = ["contexts", "providers"].map(|kind| warmed[kind].as_object().unwrap());
    let results = results.into_iter().flatten();
    let builders = results.filter(|(_, result)| result["cacheSummary"]["modulesBuilt"] != 0);
    let names = Vec::from_iter(builders.map(|(name, _)| name));
    assert_eq!(names, ["shapes", "example.Mirror"], "{warmed}");
}
