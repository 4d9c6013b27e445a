//! Calls an entry under the provider's shim: in a fork of a warm helper, or as an executable.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::call::{Answerer, Call, CallResult};
use super::pool::Pool;
use super::quote::KnownTemplates;
use super::verdict::{self, Verdict, not_confined};
use crate::plan::strategy::Process;
use crate::platform::{
    CallRequest, Capabilities, Capability, Ending, HelperSetup, Image, Linker, LoadFailure,
    Returned, SandboxRules, Signal, SignalKind, Transcript, UnsavedFile, host, limits,
};
use crate::prepare::provider::{Compiled, IMAGE};
use crate::store::Lease;
use crate::tools::Copies;
use crate::tools::process::cannot_run;
use crate::util::memo::Memo;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

/// What an evaluator keeps for loading providers.
pub struct Loader {
    pub pool: Pool,
    pub(super) templates: KnownTemplates,
    /// Checked copies of cached images.
    images: Memo<String, Arc<Image>>,
    /// The rules for a provider that may read nothing, if the kernel can enforce any.
    strictest_rules: OnceLock<Option<Arc<SandboxRules>>>,
    lacks_sandbox: AtomicBool,
    has_warned: AtomicBool,
}

pub struct Program<'a> {
    pub compiled: &'a Lease<Compiled>,
    pub linker: &'a Linker,
    pub has_shared_libraries: bool,
    pub wants_sandbox: bool,
    pub is_disturbed: bool,
}

/// How a call went, or `None` if it must be made again.
type Outcome = Option<(Ending, Transcript)>;

/// Each image also holds a descriptor, so even a small one counts for this much.
const MIN_IMAGE_WEIGHT: usize = 512 << 10;

const MAX_IMAGES: usize = 48;

/// How many helpers a call is handed to, while each turns out to have been killed.
const MAX_ATTEMPTS: usize = 64;

impl Loader {
    pub fn new(capabilities: &Capabilities) -> Self {
        Self {
            pool: Pool::default(),
            templates: KnownTemplates::default(),
            images: Memo::new(MIN_IMAGE_WEIGHT * MAX_IMAGES.min(limits::open_files() / 8)),
            strictest_rules: OnceLock::new(),
            lacks_sandbox: AtomicBool::new(!capabilities.has(Capability::Sandbox)),
            has_warned: AtomicBool::new(false),
        }
    }

    pub fn forget_images(&self) {
        self.images.clear();
    }

    /// False only where the platform or the kernel lacks a part of the sandbox.
    pub fn can_sandbox(&self) -> Fallible<bool> {
        Ok(!self.lacks_sandbox.load(Ordering::Relaxed) && self.strictest_rules()?.is_some())
    }

    /// The warning that the sandbox is missing, the first time only.
    pub(super) fn sandbox_warning(&self) -> Option<Diagnostic> {
        if self.has_warned.swap(true, Ordering::Relaxed) {
            return None;
        }
        Some(Code::SandboxUnavailable.warning(format!(
            "this kernel lacks {}, so providers run unconfined and results are not stored",
            host::SANDBOX_PARTS.join(" or ")
        )))
    }

    pub(super) fn call(
        &self,
        call: &Call<'_>,
        program: &Program<'_>,
        answerer: Answerer<'_>,
    ) -> Fallible<CallResult> {
        let Call { services, provider, entry, input } = *call;
        let image = &*self.image(program.compiled)?;
        let memory_bytes = services.job.limits.memory_bytes;
        if image.static_bytes > memory_bytes {
            return Err(verdict::out_of_memory(call).into());
        }
        let copies = Copies::of(services, &provider.readable.unsaved(&services.job.overlays))?;
        let unsaved = &Vec::from_iter(copies.each().map(|(overlay, copy)| UnsavedFile {
            real_path: overlay.real_path.clone(),
            is_new: !overlay.real_path.exists(),
            copy,
        }));
        for _ in 0..MAX_ATTEMPTS {
            let mut request = CallRequest {
                image,
                entry,
                input,
                directory: &provider.directory,
                readable_files: &provider.readable.files,
                readable_folders: &provider.readable.folders,
                unsaved,
                memory_bytes,
                rules: None,
                is_disturbed: program.is_disturbed,
            };
            let was_sandboxed = program.wants_sandbox && self.can_sandbox()?;
            let rules = if was_sandboxed { Some(self.rules(&request, program)?) } else { None };
            request.rules = rules.as_deref();
            let outcome = match program.compiled.value.process {
                Process::Loaded => self.call_in_helper(call, program, &request, answerer)?,
                Process::Executable | Process::Plain => {
                    self.call_executable(call, program, &request, answerer)?
                }
            };
            if let Some((ending, transcript)) = outcome {
                let result = Verdict { call, image: Some(image) }.judge(ending, transcript);
                return Ok(CallResult { was_sandboxed, ..result });
            }
        }
        Code::ProviderInvokeFailed.fail(format!("{MAX_ATTEMPTS} helpers in a row were killed"))
    }

    fn call_in_helper(
        &self,
        call: &Call<'_>,
        program: &Program<'_>,
        request: &CallRequest<'_>,
        answerer: Answerer<'_>,
    ) -> Fallible<Outcome> {
        let services = call.services;
        let setup = HelperSetup {
            preload: program.linker.libraries_to_preload(),
            sandbox: request.rules.is_some(),
            disturbed: program.is_disturbed,
        };
        let slot = services.slots.acquire(services.job)?;
        let Some(mut worker) = self.pool.take(services, &setup)? else {
            self.lacks_sandbox.store(true, Ordering::Relaxed);
            return Ok(None);
        };
        let (ending, transcript) = call.follow(worker.process.call(request), slot, answerer)?;
        // A worker that was killed while it waited says nothing about this provider.
        if worker.is_reused && was_killed(ending) {
            return Ok(None);
        }
        if ending == Ending::Done {
            self.pool.put_back(services, worker);
        }
        Ok(Some((ending, transcript)))
    }

    fn call_executable(
        &self,
        call: &Call<'_>,
        program: &Program<'_>,
        request: &CallRequest<'_>,
        answerer: Answerer<'_>,
    ) -> Fallible<Outcome> {
        let services = call.services;
        if !request.image.is_dynamic_program {
            return Err(not_confined("the options link it statically").into());
        }
        let mut command = request.command(&program.compiled.folder.join(IMAGE)).map_err(failed)?;
        command.environment.extend(services.environment.for_children());
        // An entry cannot be run again if the host turns out to reap it, so a helper waits for it.
        command.supervisor = Some(services.helper.find(services.environment)?);
        let slot = services.slots.acquire(services.job)?;
        let mut connection = CallRequest::start_executable(command).map_err(failed)?;
        let (ending, transcript) = call.follow(request.send(&mut connection), slot, answerer)?;
        if matches!(transcript.returned, Some(Returned::NotLoaded(LoadFailure::NoSandbox))) {
            self.lacks_sandbox.store(true, Ordering::Relaxed);
            return Ok(None);
        }
        Ok(Some((ending, transcript)))
    }

    fn image(&self, compiled: &Lease<Compiled>) -> Fallible<Arc<Image>> {
        let version = compiled.version_of(IMAGE);
        if let Some(image) = self.images.get(&version) {
            return Ok(image);
        }
        let bytes = compiled.read(IMAGE)?;
        let image = Arc::new(Image::new(&bytes).map_err(failed)?);
        self.images.insert(version, image.clone(), bytes.len().max(MIN_IMAGE_WEIGHT));
        Ok(image)
    }

    fn strictest_rules(&self) -> Fallible<Option<Arc<SandboxRules>>> {
        if let Some(known) = self.strictest_rules.get() {
            return Ok(known.clone());
        }
        let rules = SandboxRules::reading(&[]).map_err(not_confined)?;
        Ok(self.strictest_rules.get_or_init(|| rules.map(Arc::new)).clone())
    }

    fn rules(
        &self,
        request: &CallRequest<'_>,
        program: &Program<'_>,
    ) -> Fallible<Arc<SandboxRules>> {
        let declared = request.readable_files.iter().chain(request.readable_folders);
        let copies = request.unsaved.iter().map(|file| &file.copy);
        let mut readable: Vec<_> = declared.chain(copies).map(PathBuf::as_path).collect();
        // Only a library knows what it reads as it starts. The filter still refuses the provider.
        let is_loaded = program.compiled.value.process == Process::Loaded;
        if program.has_shared_libraries || (is_loaded && request.image.is_on_disk) {
            readable.push(Path::new("/"));
        }
        let rules = match readable.is_empty() {
            true => self.strictest_rules()?,
            false => SandboxRules::reading(&readable).map_err(not_confined)?.map(Arc::new),
        };
        rules.ok_or_else(|| not_confined("the kernel has ceased to take rules").into())
    }
}

fn was_killed(ending: Ending) -> bool {
    match ending {
        Ending::HelperDied => true,
        Ending::Exited(status) => {
            Signal::of(status).map(Signal::kind) == Some(SignalKind::FromOutside)
        }
        _ => false,
    }
}

fn failed(error: io::Error) -> Failure {
    cannot_run("the provider", error)
}
