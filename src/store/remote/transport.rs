//! Gets and puts whole objects, on a thread of its own so that callers can stop waiting.

use std::sync::{Arc, mpsc};

use base64::Engine;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, Request, StatusCode};
use tokio::runtime::Runtime;

use super::http::{Client, Error, MaxBytes};
use super::{Awaited, RemoteSettings, RemoteUrl, Role};
use crate::platform::host;

pub struct Transport {
    backend: Arc<Backend>,
    /// Absent only while it is dropped.
    runtime: Option<Runtime>,
}

enum Backend {
    /// S3 or a folder, and the prefix there.
    Store(Box<dyn ObjectStore>, Path),
    Http(Client, RemoteUrl),
}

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

impl Transport {
    pub fn open(settings: &RemoteSettings, role: Role) -> Result<Self, String> {
        let backend = Arc::new(Backend::open(settings, role).map_err(in_words)?);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("cosmo-remote").enable_all();
        let runtime = builder.on_thread_start(host::survive_closed_pipes).build();
        Ok(Self { backend, runtime: Some(runtime.map_err(|error| error.to_string())?) })
    }

    /// `None` if there is no such object. It stops reading just past `max_bytes`.
    pub fn get(&self, name: &str, max_bytes: u64) -> Awaited<Option<Vec<u8>>> {
        let (backend, name) = (self.backend.clone(), name.to_owned());
        self.start(async move { backend.get(&name, max_bytes).await })
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Awaited<()> {
        let (backend, name) = (self.backend.clone(), name.to_owned());
        self.start(async move { backend.put(&name, bytes).await })
    }

    fn start<T: Send + 'static>(
        &self,
        operation: impl Future<Output = Result<T, Error>> + Send + 'static,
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

impl Backend {
    fn open(settings: &RemoteSettings, role: Role) -> Result<Self, Error> {
        let RemoteUrl(url) = &settings.url;
        let client = Client::new(role == Role::Pusher);
        let store: Box<dyn ObjectStore> = match url.scheme() {
            "file" => Box::new(LocalFileSystem::new()),
            "s3" => {
                let leave_to_client = RetryConfig { max_retries: 0, ..RetryConfig::default() };
                let builder =
                    AmazonS3Builder::new().with_http_connector(client).with_retry(leave_to_client);
                Box::new(with_credentials(builder, settings).with_url(url.as_str()).build()?)
            }
            _ => return Ok(Self::Http(client, settings.url.clone())),
        };
        Ok(Self::Store(store, Path::from_url_path(url.path())?))
    }

    async fn get(&self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::Store(store, prefix) => get_object(store, &path(prefix, name), max_bytes).await,
            Self::Http(client, url) => {
                let reply =
                    client.send(request(Method::GET, url, name)?, MaxBytes(max_bytes)).await?;
                match reply.status {
                    StatusCode::OK => Ok(Some(reply.body)),
                    StatusCode::NOT_FOUND => Ok(None),
                    status => Err(refusal(status)),
                }
            }
        }
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        match self {
            Self::Store(store, prefix) => {
                Ok(store.put(&path(prefix, name), bytes.into()).await.map(drop)?)
            }
            Self::Http(client, url) => {
                let mut request = request(Method::PUT, url, name)?;
                *request.body_mut() = Some(bytes.into());
                let status = client.send(request, MaxBytes(0)).await?.status;
                if status.is_success() { Ok(()) } else { Err(refusal(status)) }
            }
        }
    }
}

async fn get_object(
    store: &dyn ObjectStore,
    path: &Path,
    max_bytes: u64,
) -> Result<Option<Vec<u8>>, Error> {
    let mut options = GetOptions::default();
    options.extensions.insert(MaxBytes(max_bytes));
    let found = match store.get_opts(path, options).await {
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
}

fn path(prefix: &Path, name: &str) -> Path {
    prefix.parts().chain(Path::from(name).parts()).collect()
}

/// A login in the address becomes a header. A token alone is a user with no password.
fn request(method: Method, remote: &RemoteUrl, name: &str) -> Result<Request, Error> {
    let address = format!("{}/{name}", remote.without_login().as_str().trim_end_matches('/'));
    let mut request = Request::new(method, address.parse()?);
    if remote.has_login() {
        let RemoteUrl(url) = remote;
        let both = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let both = Vec::from_iter(percent_encoding::percent_decode_str(&both));
        let encoded = base64::engine::general_purpose::STANDARD.encode(both);
        request.headers_mut().insert(AUTHORIZATION, format!("Basic {encoded}").parse()?);
    }
    Ok(request)
}

fn refusal(status: StatusCode) -> Error {
    format!("it answered {status}").into()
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

/// The innermost cause says the most, such as that a connection was refused.
fn in_words(fault: Error) -> String {
    let causes =
        std::iter::successors(Some(&*fault as &dyn std::error::Error), |it| (*it).source());
    let text = causes.last().map(ToString::to_string).unwrap_or_default();
    // A server's page or document may follow the status.
    text.split(['<', '\n']).next().unwrap_or_default().trim_end_matches([' ', ':']).to_owned()
}
