//! The remote cache: signed builds that other machines have made, on a store that a team runs.
//!
//! ```text
//! v1/layers-v1/3fa9…          one key's index: a few sealed descriptions of builds, oldest first
//! v1/archives/8c01….zst       one build's files, named by their digest
//! v1/cosmo-eval               shows a reader that its address is one that has been pushed to
//! ```
//!
//! A push writes the archive before the index, and each object whole, so a reader sees a build or
//! does not. It reads back all that it writes.

#[cfg_attr(not(feature = "remote"), path = "no_codec.rs")]
mod codec;
mod fetch;
#[cfg(feature = "remote")]
mod http;
mod push;
mod reader;
mod remote_entry;
mod signing;
#[cfg_attr(not(feature = "remote"), path = "no_transport.rs")]
mod transport;

use std::fmt;
use std::sync::mpsc;

pub use self::push::{PushReport, UsedBuild};
pub use self::reader::{Remote, RemoteError};
pub use self::signing::{PublicKey, SecretKey};
use super::Bucket;

/// Which remote cache to use, and whom to believe.
#[derive(Clone, PartialEq, Eq)]
pub struct RemoteSettings {
    pub url: RemoteUrl,
    pub trusted_keys: Vec<PublicKey>,
    /// The environment's `AWS_` variables.
    pub credentials: Vec<(String, String)>,
}

/// It prints without its login.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct RemoteUrl(url::Url);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Reader,
    Pusher,
}

/// Where the outcome of a transfer arrives. The error is in words.
type Awaited<T> = mpsc::Receiver<Result<T, String>>;

const MARKER: &str = "v1/cosmo-eval";

/// The most bytes of an index, and of a description once it is unpacked.
const MAX_INDEX_BYTES: u64 = 16 << 20;

/// The most bytes of one build's files.
const MAX_BUILD_BYTES: u64 = 1 << 30;

fn index_name(bucket: Bucket, key_id: &str) -> String {
    format!("v1/{}/{key_id}", bucket.folder())
}

impl TryFrom<String> for RemoteUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let forms = "s3://BUCKET/PREFIX, https://HOST/PATH, http://HOST/PATH or file:///FOLDER";
        let url = url::Url::parse(&text).map_err(|why| format!("expected {forms}: {why}"))?;
        // No error repeats the text, which may hold a token.
        if !matches!(
            (url.scheme(), url.has_host()),
            ("s3" | "https" | "http", true) | ("file", false)
        ) {
            return Err(format!("expected {forms}"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            let remedy =
                "write `?` as %3F and `#` as %23, and give a token as https://TOKEN@HOST/PATH";
            return Err(format!("the address cannot have a query or a fragment: {remedy}"));
        }
        let url = Self(url);
        if url.0.scheme() == "s3" && url.has_login() {
            return Err("an s3 address cannot have a login: set the AWS_ variables".to_owned());
        }
        Ok(url)
    }
}

impl RemoteUrl {
    /// Whether a line of a config may hold an address with a secret in it.
    pub fn may_have_secret_in(line: &str) -> bool {
        line.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?', '#']))
    }

    fn has_login(&self) -> bool {
        !self.0.username().is_empty() || self.0.password().is_some()
    }

    fn without_login(&self) -> url::Url {
        let mut url = self.0.clone();
        let _ = url.set_password(None);
        let _ = url.set_username("");
        url
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.without_login().fmt(out)
    }
}

impl fmt::Debug for RemoteUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
