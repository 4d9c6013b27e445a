//! `cosmo-eval.toml`: what it may hold, and how it is checked.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeString, DeTable};

use super::manifest::{Manifest, staged_library};
use crate::store::remote::{PublicKey, RemoteUrl};
use crate::wire::macros::MacroKind;
use crate::wire::{Code, Diagnostic, Fallible, Span, json};

pub const FILE_NAME: &str = "cosmo-eval.toml";

/// A package's settings. Paths start at the file's folder.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub package: PackageSection,
    #[schemars(with = "BTreeMap<String, DependencySection>")]
    pub dependencies: BTreeMap<String, Spanned<DependencySection>>,
    pub toolchain: ToolchainSection,
    pub context: BTreeMap<String, ContextSection>,
    #[schemars(with = "BTreeMap<String, SupportSection>")]
    pub support: BTreeMap<String, Spanned<SupportSection>>,
    pub provider: BTreeMap<String, ProviderSection>,
    pub sandbox: SandboxSection,
    pub limits: LimitsSection,
    pub cache: CacheSection,
    pub planner: PlannerSection,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PackageSection {
    /// The package's name.
    pub name: Option<String>,
    /// The folder of test cases. The default is `cases`.
    pub cases: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolchainSection {
    /// The `clang++` to run: a path, or a name on `PATH`.
    pub clang: Option<String>,
    /// cosmo0's linked `main.js`, for providers that are written in Cosmo.
    pub cosmo0: Option<String>,
}

/// Another package, whose providers this one may call.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ path = \"deps/kit\" }`")]
pub struct DependencySection {
    /// The folder that has its `cosmo-eval.toml`.
    pub path: String,
}

/// Headers and options that providers share.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ContextSection {
    /// The language standard. The default is `c++17`.
    pub std: Option<String>,
    /// Headers in order: `<vector>` or `include/a.h`.
    pub headers: Vec<String>,
    /// Folders to search for headers.
    pub include_paths: Vec<String>,
    /// Macros: `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Clang options, one argument per element.
    pub options: Vec<String>,
    /// A `compile_commands.json`, or its folder, to take options from. It needs `like`.
    pub compile_commands: Option<String>,
    /// The file whose entry there has the options.
    pub like: Option<String>,
    /// Packages whose compile options pkg-config gives. No library is loaded.
    pub pkg_config: Vec<String>,
    /// Names of `[support]` sections, or of libraries that Cosmo has staged.
    #[schemars(with = "Vec<String>")]
    pub support: Vec<Spanned<String>>,
    /// C++ files that exercise templates, so that the context holds their compiled code.
    pub prime: Vec<String>,
}

/// Native code that providers call. It has exactly one of these keys.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SupportSection {
    /// C and C++ files, built once.
    pub sources: Vec<String>,
    /// A prebuilt static or shared library.
    pub library: Option<String>,
    /// A package known to pkg-config.
    pub pkg_config: Option<String>,
}

/// A provider that requests can name.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderSection {
    /// Its C++ file, or its Cosmo module.
    pub source: String,
    /// How the macro is used. The default is every way but as a method.
    #[schemars(with = "Option<MacroKind>")]
    pub kind: Option<Spanned<MacroKind>>,
    /// For the kind `method`, the class that it is called on.
    #[schemars(with = "Option<String>")]
    pub receiver: Option<Spanned<String>>,
    /// Its context. The default is `default`, if there is one.
    #[schemars(with = "Option<String>")]
    pub context: Option<Spanned<String>>,
    /// The functions that it defines. The default is `cosmo_eval_entry`.
    pub entry_points: Option<Vec<String>>,
    /// Files and folders that it may read.
    #[serde(default)]
    pub readable_files: Vec<String>,
    /// Says that what it reads of the clock, entropy and the machine never reaches its output.
    #[serde(default)]
    pub assume_pure: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSection {
    /// The default is `true`. Without the sandbox, results are not stored.
    pub enabled: Option<bool>,
    /// Files and folders of this package that any provider may read.
    pub readable: Vec<String>,
}

/// Defaults for a request's `resourceLimits`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LimitsSection {
    pub timeout_millis: Option<NonZeroU64>,
    pub compile_timeout_millis: Option<NonZeroU64>,
    pub max_output_bytes: Option<NonZeroU64>,
    pub max_memory_bytes: Option<NonZeroU64>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CacheSection {
    /// The cache folder. `COSMO_EVAL_CACHE_DIR` overrides it.
    pub dir: Option<String>,
    /// The size past which the least recently used entries go. The default is `5 GiB`.
    #[schemars(with = "Option<String>")]
    pub max_size: Option<Size>,
    pub remote: RemoteSection,
}

/// A cache that machines share.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RemoteSection {
    /// `s3://`, `https://`, `http://` or `file://`. `COSMO_EVAL_REMOTE` overrides it.
    #[schemars(with = "Option<String>")]
    pub url: Option<RemoteUrl>,
    /// Public keys from `cosmo-eval cache keygen`. An entry that none of them signed is ignored.
    #[schemars(with = "Vec<String>")]
    pub trusted_keys: Vec<PublicKey>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlannerSection {
    /// The default is `true`. With `false`, a request waits for one layer with code for each header,
    /// and no priming is learned.
    pub adaptive: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Size {
    pub bytes: u64,
}

/// A folder's config and `cosmo.json`. With no file, the config is empty.
#[derive(Debug, Default)]
pub struct Package {
    pub file: Option<PathBuf>,
    pub root: PathBuf,
    pub config: Config,
    pub manifest: Option<Manifest>,
    pub(super) text: String,
}

impl ProviderSection {
    pub fn kind(&self) -> Option<MacroKind> {
        self.kind.as_ref().map(|kind| *kind.get_ref())
    }
}

impl Package {
    /// Fills in the config from the text.
    pub(super) fn parsed(self) -> Fallible<Self> {
        let mut package = self;
        let placed = |error: toml::de::Error| {
            let message = json::suggest(error.message().trim_end());
            package.error(error.span().map(|span| span.start), message)
        };
        let top = DeTable::parse(&package.text).map_err(placed)?;
        package.check_sections(top.get_ref())?;
        package.config = Config::deserialize(toml::Deserializer::from(top)).map_err(placed)?;
        package.check()?;
        Ok(package)
    }

    /// serde would take a list as a section's keys in order, and a name's dot as an unknown key.
    fn check_sections(&self, top: &DeTable<'_>) -> Result<(), Diagnostic> {
        let fault = |key: &Spanned<DeString<'_>>, why| Err(self.error(Some(key.span().start), why));
        for (kind, section) in top {
            if section.get_ref().is_array() {
                return fault(kind, format!("`{kind}` is a list, but should be a section"));
            }
            let has_names = ["context", "support", "provider"].contains(&&**kind.get_ref());
            for (name, keys) in
                section.get_ref().as_table().into_iter().flatten().filter(|_| has_names)
            {
                let Some(keys) = keys.get_ref().as_table() else {
                    return fault(
                        name,
                        format!("`{name}` needs a section with a name: [{kind}.NAME]"),
                    );
                };
                if let Some((rest, _)) = keys.iter().find(|(_, value)| value.get_ref().is_table()) {
                    return fault(
                        name,
                        format!("a name with a dot needs quotes: [{kind}.\"{name}.{rest}\"]"),
                    );
                }
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Diagnostic> {
        let Config { context, support, provider, .. } = &self.config;
        for (name, section) in support {
            let SupportSection { sources, library, pkg_config } = section.get_ref();
            let given = [!sources.is_empty(), library.is_some(), pkg_config.is_some()];
            if given.iter().filter(|given| **given).count() != 1 {
                let keys = "`sources`, `library` and `pkg-config`";
                let message = format!("[support.{name}] needs exactly one of {keys}");
                return Err(self.error(Some(section.span().start), message));
            }
        }
        for section in context.values() {
            if let (Some(given), None) | (None, Some(given)) =
                (&section.compile_commands, &section.like)
            {
                return Err(self.error_about(
                    given,
                    "`compile-commands` and `like` need each other".to_owned(),
                ));
            }
        }
        for name in provider.values().filter_map(|provider| provider.context.as_ref()) {
            self.check_name("context", name, context)?;
        }
        for name in context.values().flat_map(|context| &context.support) {
            if staged_library(&self.root, name.get_ref()).is_none() {
                self.check_name("support", name, support)?;
            }
        }
        provider.values().try_for_each(|section| self.check_receiver(section))
    }

    fn check_receiver(&self, section: &ProviderSection) -> Result<(), Diagnostic> {
        let method = section.kind.as_ref().filter(|kind| *kind.get_ref() == MacroKind::Method);
        let (place, message) = match (method, &section.receiver) {
            (Some(kind), None) => (kind.span(), "a method needs `receiver`, the name of its class"),
            (None, Some(receiver)) => (receiver.span(), "`receiver` needs `kind = \"method\"`"),
            _ => return Ok(()),
        };
        Err(self.error(Some(place.start), message.to_owned()))
    }

    fn check_name<T>(
        &self,
        kind: &str,
        name: &Spanned<String>,
        known: &BTreeMap<String, T>,
    ) -> Result<(), Diagnostic> {
        if known.contains_key(name.get_ref()) {
            return Ok(());
        }
        Err(self.error(
            Some(name.span().start),
            no_such(kind, name.get_ref(), known.keys().map(String::as_str)),
        ))
    }

    pub(super) fn error(&self, offset: Option<usize>, message: String) -> Diagnostic {
        Code::InvalidConfig.error(message).at(Some(self.span_at(offset.unwrap_or(0))))
    }

    pub(super) fn span_at(&self, offset: usize) -> Span {
        Span::of_offset(self.file_name(), &self.text, offset)
    }

    pub(super) fn file_name(&self) -> String {
        self.file.as_deref().unwrap_or(Path::new(FILE_NAME)).display().to_string()
    }

    /// Where a provider is named.
    pub(super) fn provider_span(&self, name: &str) -> Span {
        let offset = DeTable::parse(&self.text).ok().and_then(|top| {
            let providers = top.get_ref().get("provider")?.get_ref().as_table()?;
            Some(providers.get_key_value(name)?.0.span().start)
        });
        self.span_at(offset.unwrap_or(0))
    }

    pub fn context_of<'a>(&self, provider: &'a ProviderSection) -> Option<&'a str> {
        provider.context.as_ref().map(|name| name.get_ref().as_str()).or(self.default_context())
    }

    pub fn default_context(&self) -> Option<&'static str> {
        self.config.context.contains_key("default").then_some("default")
    }

    /// An error about `value`, placed where the file first has it.
    pub fn error_about(&self, value: &str, message: String) -> Diagnostic {
        let find = |quote: &&str| self.text.find(&format!("{quote}{value}{quote}"));
        self.error(["\"", "'", ""].iter().find_map(find), message)
    }

    /// Clang gives no place for a fault in a context's standard, options or headers, but quotes it.
    pub fn place(&self, context: &str, error: &mut Diagnostic) {
        let Some(section) = self.config.context.get(context) else { return };
        let is_quoted = |value: &&String| {
            error.message.contains(&format!("'{}'", value.trim_matches(['<', '>', '"'])))
        };
        let mut values = section
            .std
            .iter()
            .chain(&section.options)
            .chain(&section.headers)
            .chain(&section.pkg_config);
        let is_about_options = error.is(Code::InvalidRequest);
        if error.span.is_none()
            && (is_about_options || error.is(Code::ContextCompileFailed))
            && let Some(value) = values.find(is_quoted)
        {
            let placed = self.error_about(value, String::new());
            error.span = placed.span;
            if is_about_options {
                error.code = placed.code;
            }
        }
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|size| size.as_u64() > 0);
        size.map(|size| Self { bytes: size.as_u64() })
            .ok_or(format!("`{text}` is not a size such as `5 GiB`"))
    }
}

/// Says that there is no `[kind.name]`, and which one is nearest.
pub fn no_such<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = json::nearest(name, known);
    let nearest = nearest.map(|nearest| format!("; the nearest one is `{nearest}`"));
    format!("no {kind} named `{name}` is declared in {FILE_NAME}{}", nearest.unwrap_or_default())
}
