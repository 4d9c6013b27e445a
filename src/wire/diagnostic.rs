//! Diagnostics, their codes, and the error type that carries them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::text::clipped;

/// An error, warning or note about a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How grave it is.
    pub severity: Severity,
    /// A stable name. The engine's own start with `cosmo.eval.`.
    pub code: String,
    /// What happened.
    pub message: String,
    /// The place in the author's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// Related places and remedies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The whole diagnostic as text for a person, with source lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rendered: Option<String>,
}

/// How grave a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The request fails.
    Error,
    /// The request goes on.
    Warning,
    /// Information only.
    Note,
}

/// A remark attached to a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Note {
    /// The remark.
    pub message: String,
    /// The place that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

/// A place in a text. Lines and columns count from 1, and columns count bytes. If a compiler's own
/// span gave no line, that is 0, and the place is in `extra`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Span {
    /// The file, or `<provider>` for a source given in the request.
    pub file: String,
    /// The first line.
    pub line: u32,
    /// The first column.
    pub column: u32,
    /// The last line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// The column just past the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_column: Option<u32>,
    /// Anything else that the compiler keeps in a span, such as offsets.
    #[serde(flatten)]
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// Why a step could not finish: at least one error, and any warnings beside it.
#[derive(Clone, Debug)]
pub struct Failure(pub Vec<Diagnostic>);

pub type Fallible<T> = Result<T, Failure>;

/// Starts the message of a note that gives a remedy.
const HINT: &str = "hint: ";

codes! {
    Code "cosmo.eval."
    InvalidRequest "invalid-request"
    InvalidConfig "invalid-config"
    MissingClang "missing-clang-compile-support"
    MissingCosmo0 "missing-cosmo0"
    ToolchainMismatch "toolchain-mismatch"
    ContextKeyMismatch "context-key-mismatch"
    UnsupportedBackend "unsupported-interpreter-backend"
    UnsupportedTarget "unsupported-target"
    ContextCompileFailed "context-compile-failed"
    ProviderCompileFailed "provider-compile-failed"
    ProviderLinkFailed "provider-link-failed"
    MissingEntryPoint "missing-entry-point"
    ProviderInvokeFailed "provider-invoke-failed"
    CompileTimeout "compile-timeout"
    Timeout "timeout"
    MemoryLimit "memory-limit"
    OutputLimit "output-limit"
    Cancelled "cancelled"
    InvalidOutput "invalid-output"
    DoubtfulOutput "doubtful-output"
    RefusedByCompiler "refused-by-compiler"
    InvalidQuote "invalid-quote"
    FactFailed "fact-failed"
    HostQueryFailed "host-query-failed"
    AmbientEffect "ambient-effect"
    ImpureProvider "impure-provider"
    CacheUnavailable "cache-unavailable"
    PushFailed "push-failed"
    ClangWarning "clang-warning"
    ProviderDiagnostic "provider-diagnostic"
    HelperUnavailable "helper-unavailable"
    SandboxUnavailable "sandbox-unavailable"
    InternalError "internal-error"
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        let quotes_input = matches!(
            self,
            Self::InvalidRequest
                | Self::InvalidConfig
                | Self::InvalidOutput
                | Self::MissingClang
                | Self::ContextKeyMismatch
                | Self::ToolchainMismatch
        );
        let message = if quotes_input { clipped(message.into()) } else { message.into() };
        Diagnostic::new(Severity::Error, self.name(), message)
    }

    pub fn warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, self.name(), message)
    }

    pub fn fail<T>(self, message: impl Into<String>) -> Fallible<T> {
        Err(self.error(message).into())
    }
}

impl Diagnostic {
    pub(crate) fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        self.span.iter_mut().chain(self.notes.iter_mut().flat_map(|note| &mut note.span))
    }

    pub(crate) fn new(severity: Severity, code: &str, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: code.to_owned(),
            message: message.into(),
            span: None,
            notes: Vec::new(),
            rendered: None,
        }
    }

    pub(crate) fn at(mut self, span: Option<Span>) -> Self {
        self.span = span;
        self
    }

    pub(crate) fn hint(mut self, remedy: impl fmt::Display) -> Self {
        self.notes.push(Note { message: format!("{HINT}{remedy}"), span: None });
        self
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }

    /// Its own place, and then those of its notes.
    pub(crate) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.span.iter().chain(self.notes.iter().filter_map(|note| note.span.as_ref()))
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Note {
    /// The remedy, if this note gives one.
    pub(crate) fn as_hint(&self) -> Option<&str> {
        self.message.strip_prefix(HINT)
    }
}

impl Span {
    pub(crate) fn new(file: impl Into<String>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line, column, ..Self::default() }
    }

    /// The place of a byte offset in `text`.
    pub(crate) fn of_offset(file: impl Into<String>, text: &str, offset: usize) -> Self {
        let before = &text.as_bytes()[..offset.min(text.len())];
        let lines = before.split(|byte| *byte == b'\n');
        let column = lines.clone().next_back().map_or(0, <[u8]>::len) + 1;
        Self::new(file, lines.count() as u32, column as u32)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |span: &Option<Span>| span.as_ref().map(|span| format!("{span}: "));
        write!(out, "{}{}", place(&self.span).unwrap_or_default(), self.message)?;
        self.notes.iter().try_for_each(|note| {
            write!(out, "\n  {}{}", place(&note.span).unwrap_or_default(), note.message)
        })
    }
}

impl std::error::Error for Diagnostic {}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Failure {
    /// Ends a request that has nothing more to do, and no error.
    pub fn silent() -> Self {
        Self(Vec::new())
    }

    /// Fails if any of `diagnostics` is an error.
    pub fn check(diagnostics: &[Diagnostic]) -> Fallible<()> {
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Self(diagnostics.to_vec()));
        }
        Ok(())
    }

    pub fn into_first_error(mut self) -> Diagnostic {
        let first = self.0.iter().position(Diagnostic::is_error).unwrap_or(0);
        self.0.swap_remove(first)
    }
}
