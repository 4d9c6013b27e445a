//! One HTTP exchange with a remote cache: its redirects, its retries, and the bound on its reply.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, LOCATION, TRANSFER_ENCODING};
use reqwest::{Method, Request, Response, StatusCode};
use url::Url;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, Default)]
pub struct Client {
    /// Each is made when it is first needed, since the second needs the system's certificates.
    plain: Arc<OnceLock<reqwest::Client>>,
    secure: Arc<OnceLock<reqwest::Client>>,
    retries_lost_connections: bool,
}

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

/// How much of a successful reply is wanted. An S3 request carries it as an extension.
#[derive(Clone, Copy)]
pub struct MaxBytes(pub u64);

/// Enough for an error's words, or for credentials.
const SHORT_REPLY: MaxBytes = MaxBytes(64 << 10);

const MAX_REDIRECTS: usize = 5;

/// The pause before each retry.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(400)];

/// Readers stop waiting much sooner. This bounds a push.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

impl Client {
    pub fn new(retries_lost_connections: bool) -> Self {
        Self { retries_lost_connections, ..Self::default() }
    }

    /// It stops reading a reply just past `max_bytes`, whatever the server says of its length.
    pub async fn send(&self, request: Request, max_bytes: MaxBytes) -> Result<Reply, Error> {
        let mut response = self.follow_redirects(request).await?;
        let status = response.status();
        let MaxBytes(max_bytes) = if status.is_success() { max_bytes } else { SHORT_REPLY };
        let mut body = Vec::new();
        while body.len() as u64 <= max_bytes
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, headers: response.headers().clone(), body })
    }

    async fn follow_redirects(&self, mut request: Request) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.retry(&request).await?;
            let Some(next) = redirection(&request, &response)? else { return Ok(response) };
            if next.origin() != request.url().origin() {
                // They hold the login or the signature, which is for the first server alone.
                request.headers_mut().clear();
            }
            *request.url_mut() = next;
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times").into())
    }

    async fn retry(&self, request: &Request) -> Result<Response, Error> {
        let client = self.client_for(request.url())?;
        let attempt = || client.execute(request.try_clone().expect("its body is in memory"));
        for pause in PAUSES {
            match attempt().await {
                Ok(response) if !is_passing_fault(response.status()) => return Ok(response),
                Err(error) if !self.retries_lost_connections => {
                    return Err(error.without_url().into());
                }
                _ => tokio::time::sleep(pause).await,
            }
        }
        Ok(attempt().await.map_err(reqwest::Error::without_url)?)
    }

    fn client_for(&self, url: &Url) -> Result<&reqwest::Client, Error> {
        let is_secure = url.scheme() == "https";
        let cell = if is_secure { &self.secure } else { &self.plain };
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        choose_cryptography();
        let mut builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(REQUEST_TIMEOUT);
        if !is_secure {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build()?;
        Ok(cell.get_or_init(|| client))
    }

    async fn send_for_s3(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let (head, body) = request.into_parts();
        let max_bytes = head.extensions.get().copied().unwrap_or(SHORT_REPLY);
        let mut request = Request::new(head.method, head.uri.to_string().parse()?);
        *request.headers_mut() = head.headers;
        *request.body_mut() = Some(body.collect().await?.to_bytes().into());

        let Reply { status, mut headers, body } = self.send(request, max_bytes).await?;
        headers.remove(TRANSFER_ENCODING);
        headers.insert(CONTENT_LENGTH, body.len().into());
        let mut response = HttpResponse::new(body.into());
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

impl HttpConnector for Client {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let outcome = self.send_for_s3(request).await;
        outcome.map_err(|error| HttpError::new_boxed(HttpErrorKind::Unknown, error))
    }
}

/// Where to ask next. An upload follows only the redirects that keep its method.
fn redirection(request: &Request, response: &Response) -> Result<Option<Url>, Error> {
    let is_followed = match response.status().as_u16() {
        307 | 308 => true,
        301..=303 => request.method() == Method::GET,
        _ => false,
    };
    let Some(location) = response.headers().get(LOCATION).filter(|_| is_followed) else {
        return Ok(None);
    };
    let next = request.url().join(location.to_str()?)?;
    if request.url().scheme() == "https" && next.scheme() != "https" {
        return Err("it redirects to an address without TLS".into());
    }
    Ok(Some(next))
}

fn is_passing_fault(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

/// It does nothing if the host has chosen already.
#[allow(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and is far smaller to build"
)]
fn choose_cryptography() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
