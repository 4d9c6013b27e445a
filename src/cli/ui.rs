//! All printing. Data goes to stdout and the rest to stderr; colour follows the terminal and `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::job::{Progress, ProgressEvent};
use crate::platform::Patient;
use crate::wire::{Diagnostic, Severity};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Shows what is being built, on a terminal. Anywhere, it says once when it has to wait.
pub struct Spinner {
    bar: ProgressBar,
    active: Mutex<Vec<String>>,
}

/// Data, exactly as it is.
pub fn line(text: impl Display) {
    data(|out| writeln!(out, "{text}"));
}

/// Writes data as one piece, which no other thread's can interrupt.
pub fn data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut out = BufWriter::with_capacity(1 << 16, Patient(io::stdout().lock()));
    if let Err(error) = write(&mut out).and_then(|()| out.flush()) {
        status(format_args!("cosmo-eval: cannot write the output: {error}"));
        std::process::exit(1);
    }
}

/// Text for a person, which may have styles.
pub fn show(text: impl Display) {
    line(styled(text, AutoStream::choice(&io::stdout())));
}

pub fn status(text: impl Display) {
    let text = styled(text, AutoStream::choice(&io::stderr())) + "\n";
    let _ = Patient(io::stderr().lock()).write_all(text.as_bytes());
}

fn styled(text: impl Display, choice: ColorChoice) -> String {
    match choice {
        ColorChoice::Never => anstream::adapter::strip_str(&text.to_string()).to_string(),
        _ => text.to_string(),
    }
}

pub fn json(value: &impl serde::Serialize) {
    line(serde_json::to_string_pretty(value).unwrap_or_default());
}

pub fn diagnostics(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let text = diagnostic
            .rendered
            .clone()
            .unwrap_or_else(|| crate::report::render(diagnostic, &Default::default()));
        let style = if diagnostic.severity == Severity::Error { BAD } else { CAUTION };
        let (label, rest) = text.split_once(": ").unwrap_or(("", &text));
        status(format_args!("{style}{label}{style:#}: {rest}\n"));
    }
}

impl Spinner {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        Self {
            bar: ProgressBar::new_spinner().with_style(style.expect("the template is valid")),
            active: Mutex::default(),
        }
    }

    pub fn observe(&self, Progress { event, subject }: &Progress) {
        let mut active = self.active.lock();
        match event {
            ProgressEvent::Building => active.push(subject.to_owned()),
            ProgressEvent::Built => active.retain(|other| other != subject),
            ProgressEvent::Waiting if active.is_empty() => {
                self.bar.suspend(|| {
                    status(format_args!("waiting for another process to build {subject}"))
                });
            }
            ProgressEvent::Waiting | ProgressEvent::Fetching => {}
        }
        if !self.bar.is_hidden() && !active.is_empty() {
            self.bar.set_message(format!("building {}", active.join(", ")));
            self.bar.enable_steady_tick(Duration::from_millis(100));
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
