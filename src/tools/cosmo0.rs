//! Runs cosmo0 on Node. It stays loaded, because loading it takes longer than compiling a macro.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::{Services, process, shipped};
use crate::job::TICK;
use crate::platform::{Command, LineServer, Observation};
use crate::store::{Bucket, Key, Lease};
use crate::util::paths::without_parents;
use crate::util::text::{clipped, read_text, words};
use crate::wire::{Code, Failure, Fallible};

const VARIABLE: &str = "COSMO_EVAL_COSMO0";
const NODE_VARIABLE: &str = "COSMO_EVAL_NODE";

/// How long a loaded compiler waits for the next edit.
pub const MAX_IDLE: Duration = Duration::from_secs(120);

/// A linked cosmo0. The entry's identity covers each of its scripts.
pub struct Cosmo0 {
    pub main: PathBuf,
    pub scripts: Lease<()>,
}

/// What `compilePackageForHost` returns.
#[derive(Deserialize)]
pub struct Compilation {
    pub ok: bool,
    #[serde(default)]
    pub output: String,
    pub diagnostics: Vec<Complaint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Complaint {
    pub code: String,
    pub message: String,
    pub file_name: String,
    pub line: u32,
    pub column: u32,
}

impl Cosmo0 {
    pub fn find(services: Services<'_>, configured: Option<&Path>) -> Fallible<Self> {
        let Some(main) = services.environment.path(VARIABLE).or(configured.map(Path::to_owned))
        else {
            return Err(missing("a provider that is written in Cosmo needs cosmo0".to_owned()));
        };
        let key =
            Key::new(Bucket::Toolchains, "the compiler cosmo0").with("script", main.display());
        let scripts = services.cache.get(&key, |stage| {
            let mut scripts = vec![main.clone()];
            let mut read = 0;
            while let Some(script) = scripts.get(read).cloned() {
                let before = Observation::now(&script);
                let text = read_text(&script).map_err(missing)?;
                stage.observe(&[before], &|_| false);
                for import in imports(&script, &text) {
                    if !scripts.contains(&import) {
                        scripts.push(import);
                    }
                }
                read += 1;
            }
            Ok(())
        })?;
        Ok(Self { main, scripts })
    }

    /// The sources of Cosmo's standard library, if the compiler is in a checkout that has them.
    pub fn standard_library(&self) -> Option<PathBuf> {
        self.main.ancestors().map(|at| at.join("library/std/src")).find(|folder| folder.is_dir())
    }

    pub fn compile(&self, services: Services<'_>, package: &str) -> Fallible<Compilation> {
        let _slot = services.slots.acquire(services.job)?;
        let identity = &self.scripts.identity;
        let _span = tracing::info_span!("tool", name = "cosmo0").entered();
        let mut server = match services.cosmo0.take(identity) {
            Some(server) if !server.has_ended() => server,
            _ => self.load(services)?,
        };
        server.ask(&serde_json::json!(package).to_string());
        let answer = process::wait(services.job, "cosmo0", Instant::now(), || server.answer(TICK))?;
        let parse = |line: Vec<u8>| serde_json::from_slice(&line).map_err(|why| why.to_string());
        let compilation = answer.and_then(parse).map_err(|said| {
            missing(clipped(format!(
                "{} did not work as cosmo0:\n{}",
                self.main.display(),
                said.trim()
            )))
        })?;
        services.cosmo0.keep(identity.clone(), server);
        Ok(compilation)
    }

    fn load(&self, services: Services<'_>) -> Fallible<LineServer> {
        let name = services.environment.get(NODE_VARIABLE).unwrap_or("node");
        let node = services.environment.find_program(name).ok_or_else(|| {
            let error =
                Code::MissingCosmo0.error(format!("cosmo0 runs on Node, but there is no `{name}`"));
            error.hint(format!("put `node` on PATH, or set {NODE_VARIABLE} to it"))
        })?;
        let main = self.main.to_string_lossy();
        let arguments = words(&[&node, "--input-type=module", "-e", shipped::COSMO0_SERVER, &main]);
        let mut command = Command::new(arguments, Path::new("/"));
        // A version manager's `node` is a script that needs the user's variables.
        command.environment = services.environment.without_ambient();
        command.environment.retain(|(name, _)| name != "NODE_OPTIONS");
        services.helper.supervise(services.environment, &mut command)?;
        LineServer::start(command).map_err(|error| process::cannot_run(&node, error))
    }
}

/// The files beside a script that it names. Scala.js may link a program as many of them.
fn imports(script: &Path, text: &str) -> Vec<PathBuf> {
    let quoted = text.split(['"', '\'']).filter(|it| it.starts_with("./") || it.starts_with("../"));
    let scripts = quoted.filter(|name| name.ends_with("js"));
    scripts
        .map(|name| without_parents(&script.with_file_name(name)))
        .filter(|it| it.is_file())
        .collect()
}

fn missing(why: String) -> Failure {
    let remedy = format!(
        "set {VARIABLE}, or `cosmo0` under [toolchain], to the `main.js` that Cosmo's build links"
    );
    Code::MissingCosmo0.error(why).hint(remedy).into()
}
