//! Gets and puts whole objects with `object_store`, on a thread of its own so that callers can
//! stop waiting.

use std::error::Error;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use base64::Engine;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::http::HttpBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, HeaderMap, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use super::{Awaited, RemoteSettings, RemoteUrl};
use crate::platform::host;

pub struct Transport {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    /// Absent only while it is dropped.
    runtime: Option<Runtime>,
}

type ClientError = Box<dyn Error + Send + Sync>;

/// With none of these, `object_store` would ask the machine's metadata service, which takes
/// seconds to fail where there is none.
const CREDENTIAL_SOURCES: &[AmazonS3ConfigKey] = &[
    AmazonS3ConfigKey::AccessKeyId,
    AmazonS3ConfigKey::SecretAccessKey,
    AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
    AmazonS3ConfigKey::MetadataEndpoint,
];
const CREDENTIAL_SOURCE_PAIRS: &[[AmazonS3ConfigKey; 2]] = &[
    [AmazonS3ConfigKey::WebIdentityTokenFile, AmazonS3ConfigKey::RoleArn],
    [
        AmazonS3ConfigKey::ContainerCredentialsFullUri,
        AmazonS3ConfigKey::ContainerAuthorizationTokenFile,
    ],
];

/// Readers stop waiting much sooner. This bounds a push.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

impl Transport {
    pub fn open(settings: &RemoteSettings, retries: usize) -> Result<Self, String> {
        let (store, prefix) = store(settings, retries).map_err(in_words)?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("cosmo-remote").enable_all();
        let runtime = builder.on_thread_start(host::survive_closed_pipes).build();
        Ok(Self { store, prefix, runtime: Some(runtime.map_err(|error| error.to_string())?) })
    }

    /// `None` if there is no such object. It stops reading at `max_bytes`, whatever the server says.
    pub fn get(&self, name: &str, max_bytes: u64) -> Awaited<Option<Vec<u8>>> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.start(async move {
            let found = match store.get(&path).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                found => found?,
            };
            let mut bytes = Vec::new();
            let mut chunks = found.into_stream();
            while bytes.len() as u64 <= max_bytes
                && let Some(chunk) = chunks.try_next().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(Some(bytes))
        })
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Awaited<()> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.start(async move { Ok(store.put(&path, bytes.into()).await.map(drop)?) })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    fn start<T: Send + 'static>(
        &self,
        operation: impl Future<Output = Result<T, ClientError>> + Send + 'static,
    ) -> Awaited<T> {
        let (outcome, awaited) = mpsc::channel();
        if let Some(runtime) = &self.runtime {
            runtime.spawn(async move { outcome.send(operation.await.map_err(in_words)).is_ok() });
        }
        awaited
    }
}

impl Drop for Transport {
    /// A plain drop would wait for a name lookup or a read that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn store(
    settings: &RemoteSettings,
    retries: usize,
) -> Result<(Arc<dyn ObjectStore>, Path), ClientError> {
    choose_cryptography();
    let url = settings.url.without_login();
    let retry = RetryConfig { max_retries: retries, ..RetryConfig::default() };
    let client = ClientOptions::new().with_timeout(REQUEST_TIMEOUT).with_allow_http(true);
    let store: Arc<dyn ObjectStore> = match url.scheme() {
        "file" => Arc::new(LocalFileSystem::new()),
        "s3" => {
            let builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
            Arc::new(with_credentials(builder, settings).with_url(url.as_str()).build()?)
        }
        _ => {
            let client = client.with_default_headers(login(&settings.url)?);
            let builder = HttpBuilder::new().with_client_options(client).with_retry(retry);
            Arc::new(builder.with_url(&url[..url::Position::BeforePath]).build()?)
        }
    };
    Ok((store, Path::from_url_path(url.path())?))
}

/// It does nothing if the host has chosen already.
#[allow(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and is far smaller to build"
)]
fn choose_cryptography() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn with_credentials(mut builder: AmazonS3Builder, settings: &RemoteSettings) -> AmazonS3Builder {
    for (name, value) in &settings.credentials {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    let has = |key: &AmazonS3ConfigKey| builder.get_config_value(key).is_some();
    let has_source = CREDENTIAL_SOURCES.iter().any(has)
        || CREDENTIAL_SOURCE_PAIRS.iter().any(|pair| pair.iter().all(has));
    if has_source { builder } else { builder.with_skip_signature(true) }
}

/// The header for the user and password in a URL.
fn login(RemoteUrl(url): &RemoteUrl) -> Result<HeaderMap, ClientError> {
    let mut headers = HeaderMap::new();
    if let Some(password) = url.password() {
        let both = format!("{}:{password}", url.username());
        let both = Vec::from_iter(percent_encoding::percent_decode_str(&both));
        let encoded = base64::engine::general_purpose::STANDARD.encode(both);
        headers.insert("authorization", format!("Basic {encoded}").parse()?);
    }
    Ok(headers)
}

/// The innermost cause says the most, such as that a connection was refused.
fn in_words(fault: ClientError) -> String {
    let causes = std::iter::successors(Some(&*fault as &dyn Error), |it| (*it).source());
    let text = causes.last().map(ToString::to_string).unwrap_or_default();
    // A server's page or document may follow the status.
    text.split(['<', '\n']).next().unwrap_or_default().trim_end_matches([' ', ':']).to_owned()
}
