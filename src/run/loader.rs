//! Calls an entry by having a fork of a warm helper load the provider and all that it needs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::call::{Answerer, Call, CallResult};
use super::invoke::Conditions;
use super::pool::Pool;
use super::quote::KnownTemplates;
use super::verdict::{self, Verdict, not_confined};
use crate::platform::{
    Abilities, Ability, CallRequest, Ending, HelperSetup, Image, Linker, LoadOrder, Part,
    SandboxRules, Signal, SignalKind, UnsavedFile, host, limits,
};
use crate::prepare::adapter;
use crate::store::Entry;
use crate::tools::Copies;
use crate::tools::process::cannot_run;
use crate::util::memo::Memo;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

/// What an evaluator keeps for loading providers.
pub struct Loader {
    pub pool: Pool,
    pub(super) templates: KnownTemplates,
    /// Checked copies of cached shared objects.
    images: Memo<String, Arc<Image>>,
    /// The rules for a provider that may read nothing, if the kernel can enforce any.
    strictest_rules: OnceLock<Option<Arc<SandboxRules>>>,
    lacks_sandbox: AtomicBool,
    has_warned: AtomicBool,
}

/// A provider and all that is loaded with it, in the order in which names resolve.
pub struct LoadSet<'a> {
    pub linker: &'a Linker,
    pub parts: Vec<Part>,
    /// The C++ library is then loaded with the provider, so that it binds to the replacement.
    pub replaces_allocation: bool,
    pub sandbox: bool,
}

/// Each image also holds a descriptor, so even a small one counts for this much.
const MIN_IMAGE_WEIGHT: usize = 512 << 10;

const MAX_IMAGES: usize = 48;

/// How many helpers a call is handed to, while each turns out to have been killed.
const MAX_ATTEMPTS: usize = 64;

impl Loader {
    pub fn new(abilities: &Abilities) -> Self {
        Self {
            pool: Pool::default(),
            templates: KnownTemplates::default(),
            images: Memo::new(MIN_IMAGE_WEIGHT * MAX_IMAGES.min(limits::open_files() / 8)),
            strictest_rules: OnceLock::new(),
            lacks_sandbox: AtomicBool::new(
                !abilities.has(Ability::Sandbox) || !abilities.has(Ability::Loader),
            ),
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

    pub(super) fn image<T>(&self, entry: &Entry<T>, name: &str) -> Fallible<Part> {
        self.remember(entry.version_of(name), || entry.read(name)).map(Part::Image)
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
        set: &LoadSet<'_>,
        conditions: Conditions,
        answerer: Answerer<'_>,
    ) -> Fallible<CallResult> {
        let Call { services, provider, .. } = *call;
        let images = self.images_of(set)?;
        let memory_bytes = services.job.limits.memory_bytes;
        if images.iter().map(|image| image.static_bytes).sum::<u64>() > memory_bytes {
            return Err(verdict::out_of_memory(call).into());
        }
        let copies = Copies::of(services, &provider.readable.unsaved(&services.job.overlays))?;
        let unsaved = copies.each().map(|(overlay, copy)| UnsavedFile {
            real_path: overlay.real_path.clone(),
            is_new: !overlay.real_path.exists(),
            copy,
        });
        let request = CallRequest {
            symbol: adapter::symbol(call.entry),
            images: images.len(),
            directory: provider.directory.clone(),
            readable_files: provider.readable.files.clone(),
            readable_folders: provider.readable.folders.clone(),
            unsaved: unsaved.collect(),
            memory_bytes,
        };
        for _ in 0..MAX_ATTEMPTS {
            let setup = self.setup(set, conditions)?;
            let rules = if setup.sandbox { Some(self.rules(&request, set)?) } else { None };
            let slot = services.slots.acquire(services.job)?;
            let Some(mut worker) = self.pool.take(services, &setup)? else {
                self.lacks_sandbox.store(true, Ordering::Relaxed);
                continue;
            };
            let exchange = worker.process.call(&request, call.input, &images, rules.as_deref());
            let (ending, transcript) = call.follow(exchange.map_err(failed)?, slot, answerer)?;
            // A worker that was killed while it waited says nothing about this provider.
            if worker.is_reused && was_killed(ending) {
                continue;
            }
            if ending == Ending::Done {
                self.pool.put_back(services, worker);
            }
            let result = Verdict { call, images: &images }.judge(ending, transcript);
            return Ok(CallResult { was_sandboxed: setup.sandbox, ..result });
        }
        Code::ProviderInvokeFailed.fail(format!("{MAX_ATTEMPTS} helpers in a row were killed"))
    }

    fn setup(&self, set: &LoadSet<'_>, conditions: Conditions) -> Fallible<HelperSetup> {
        let preload = if set.replaces_allocation { &[][..] } else { &set.linker.cxx_runtime };
        Ok(HelperSetup {
            preload: preload.to_vec(),
            sandbox: set.sandbox && self.can_sandbox()?,
            disturbed: conditions == Conditions::Disturbed,
        })
    }

    /// The root, and then the parts that are in memory.
    fn images_of(&self, set: &LoadSet<'_>) -> Fallible<Vec<Arc<Image>>> {
        let order = LoadOrder::new(&set.parts, set.linker);
        let mut images =
            vec![self.remember(order.names().join("\0"), || order.root().map_err(failed))?];
        for part in &set.parts {
            if let Part::Image(image) = part {
                images.push(image.clone());
            }
        }
        let most = Image::MAX_PER_CALL;
        if images.len() - 1 > most {
            let message = format!("a provider can load at most {most} libraries");
            return Code::ProviderLinkFailed.fail(message);
        }
        Ok(images)
    }

    fn remember(
        &self,
        key: String,
        bytes: impl FnOnce() -> Fallible<Vec<u8>>,
    ) -> Fallible<Arc<Image>> {
        if let Some(image) = self.images.get(&key) {
            return Ok(image);
        }
        let bytes = bytes()?;
        let image = Arc::new(Image::new(&bytes).map_err(failed)?);
        self.images.insert(key, image.clone(), bytes.len().max(MIN_IMAGE_WEIGHT));
        Ok(image)
    }

    fn strictest_rules(&self) -> Fallible<Option<Arc<SandboxRules>>> {
        if let Some(known) = self.strictest_rules.get() {
            return Ok(known.clone());
        }
        let rules = SandboxRules::reading(&[]).map_err(not_confined)?;
        Ok(self.strictest_rules.get_or_init(|| rules.map(Arc::new)).clone())
    }

    fn rules(&self, request: &CallRequest, set: &LoadSet<'_>) -> Fallible<Arc<SandboxRules>> {
        let declared = request.readable_files.iter().chain(&request.readable_folders);
        let copies = request.unsaved.iter().map(|file| &file.copy);
        let mut readable: Vec<_> = declared.chain(copies).map(PathBuf::as_path).collect();
        // Only the loader knows where a library's dependencies are. The filter still refuses the provider.
        let is_read_from_disk = |part: &Part| match part {
            Part::Image(image) => image.is_on_disk || image.needs_more_than(set.linker),
            Part::OnDisk(_) => true,
        };
        if set.replaces_allocation || set.parts.iter().any(is_read_from_disk) {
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
