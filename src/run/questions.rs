//! Answers what a running provider asks: C++ facts, its compiler's answers, files, arguments and
//! quotes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::Path;

use serde::Deserialize;

use super::arguments::{self, ParameterType};
use super::invoke::{FactBatch, Invocation, Run, Runnable};
use super::quote::Quote;
use crate::platform::UsedPath;
use crate::util::text::read_file;
use crate::wire::{Code, FactQuery, Fallible, HostAnswer, HostFact, HostQuery, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum ProviderQuestion {
    Facts(Vec<FactQuery>),
    /// The answer is `null` if the run has to be made again, once the compiler has been asked.
    Host(Vec<HostQuery>),
    /// The answer to these two starts with [`FOUND`], or else it is an error's text.
    Read(String),
    List(String),
    Parameters(Vec<ParameterType>),
    Quote(Quote),
}

/// The most distinct queries of each kind that one run may make.
const MAX_QUERIES: usize = json::MAX_LIST;

/// The most times that one run may have to wait for its compiler.
pub const MAX_ROUNDS: usize = 256;

const FOUND: &[u8] = b"\0";

/// The questions of one run.
pub struct Questions<'a> {
    invocation: &'a Invocation<'a>,
    /// Absent if the compiler takes no queries.
    host_answers: Option<HashMap<&'a HostQuery, &'a HostAnswer>>,
    host_queries: HashSet<HostQuery>,
    rounds: usize,
    has_quoted: bool,
}

impl<'a> Questions<'a> {
    pub fn new(invocation: &'a Invocation<'a>) -> Self {
        let host_answers = invocation.settings.host_facts.map(by_query);
        Self {
            invocation,
            host_answers,
            host_queries: HashSet::new(),
            rounds: 0,
            has_quoted: false,
        }
    }

    /// `run` gets what the answer adds to the result's inputs.
    pub fn answer(&mut self, entry: &str, question: &[u8], run: &mut Run) -> Fallible<Vec<u8>> {
        let question = serde_json::from_slice(question).map_err(|why| {
            Code::FactFailed.error(format!("the provider's queries are malformed: {why}"))
        })?;
        match question {
            ProviderQuestion::Facts(queries) => self.facts(queries, &mut run.facts),
            ProviderQuestion::Host(queries) => self.host(entry, &queries, run),
            ProviderQuestion::Read(name) => self.use_path(entry, &name, run, Self::read),
            ProviderQuestion::List(name) => self.use_path(entry, &name, run, Self::list),
            ProviderQuestion::Quote(quote) => self.quote(&quote),
            ProviderQuestion::Parameters(parameters) => {
                let given = self.invocation.settings.arguments;
                Ok(arguments::pack(entry, given.unwrap_or(&Default::default()), &parameters)?)
            }
        }
    }

    fn quote(&mut self, quote: &Quote) -> Fallible<Vec<u8>> {
        let Invocation { loader, code, .. } = self.invocation;
        let provider = match code {
            Runnable::Stored(compiled) => compiled.identity.as_str(),
            Runnable::Executable(_) => "any executable",
        };
        let is_first = !std::mem::replace(&mut self.has_quoted, true);
        Ok(loader.templates.answer(provider, quote, is_first)?)
    }

    fn facts(&self, queries: Vec<FactQuery>, asked: &mut Vec<FactBatch>) -> Fallible<Vec<u8>> {
        let at = asked.iter().position(|batch| batch.queries == queries).unwrap_or(asked.len());
        if at == asked.len() {
            let earlier: usize = asked.iter().map(|batch| batch.queries.len().max(1)).sum();
            if earlier + queries.len() > MAX_QUERIES {
                let message = format!("the provider asked for more than {MAX_QUERIES} facts");
                return Code::FactFailed.fail(message);
            }
            asked.push(FactBatch { answers: self.invocation.ask(&queries)?, queries });
        }
        Ok(serde_json::to_vec(&asked[at].answers).unwrap_or_default())
    }

    fn host(&mut self, entry: &str, queries: &[HostQuery], run: &mut Run) -> Fallible<Vec<u8>> {
        let failed = |what: &str, hint: &str| {
            Err(Code::HostQueryFailed.error(format!("`{entry}` {what}")).hint(hint).into())
        };
        let Some(known) = &self.host_answers else {
            return failed(
                "asked about a Cosmo type or declaration, but its caller takes no host queries",
                "give `hostFacts` in the request, or a host-query callback",
            );
        };
        let asked_before = self.host_queries.len();
        for query in queries.iter().filter(|query| self.host_queries.insert((*query).clone())) {
            match known.get(query) {
                Some(&answer) => run.host_facts.push(HostFact::new(query.clone(), answer.clone())),
                None => run.pending.push(query.clone()),
            }
        }
        self.rounds += usize::from(self.host_queries.len() > asked_before);
        if self.rounds > MAX_ROUNDS {
            let what = format!("needs more than {MAX_ROUNDS} rounds of host queries");
            return failed(&what, "ask with a list, which costs one round");
        }
        if self.host_queries.len() > MAX_QUERIES {
            return failed(&format!("made more than {MAX_QUERIES} host queries"), "ask for less");
        }
        let answers: Option<Vec<_>> = queries.iter().map(|query| known.get(query)).collect();
        Ok(serde_json::to_vec(&answers).unwrap_or_default())
    }

    fn use_path(
        &self,
        entry: &str,
        name: &str,
        run: &mut Run,
        contents: fn(&Self, &Path) -> io::Result<Vec<u8>>,
    ) -> Fallible<Vec<u8>> {
        let readable = &self.invocation.provider.readable;
        let path = readable.base.join(name);
        if !readable.has(&path) {
            let error =
                Code::AmbientEffect.error(format!("`{entry}` tried to read {}", path.display()));
            return Err(error
                .hint("list it, or its folder, in `readable` under [sandbox] in the calling package's cosmo-eval.toml")
                .into());
        }
        run.used.insert(UsedPath::now(&path));
        Ok(match contents(self, &path) {
            Ok(bytes) => [FOUND, &bytes].concat(),
            Err(why) => format!("cannot read {name}: {why}").into_bytes(),
        })
    }

    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        let bytes = match self.invocation.services.job.overlays.get(file) {
            Some(overlay) => overlay.text.clone().into_bytes(),
            None => read_file(file, json::MAX_REQUEST_BYTES as u64)?,
        };
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
    }

    /// The names in a folder, in the order of their bytes, each with a NUL after it.
    fn list(&self, folder: &Path) -> io::Result<Vec<u8>> {
        let unsaved = self.invocation.services.job.overlays.within(folder);
        let unsaved = unsaved.iter().filter_map(|(_, rest)| rest.iter().next());
        let mut names = BTreeSet::from_iter(unsaved.map(ToOwned::to_owned));
        if names.is_empty() || folder.exists() {
            for entry in folder.read_dir()? {
                names.insert(entry?.file_name());
            }
        }
        Ok(names.iter().flat_map(|name| [name.as_encoded_bytes(), b"\0"].concat()).collect())
    }
}

/// Of two answers to one query, the later counts.
pub fn by_query(facts: &[HostFact]) -> HashMap<&HostQuery, &HostAnswer> {
    facts.iter().map(|fact| (&fact.query, &fact.answer)).collect()
}
