//! Real servers for a remote cache, on the loopback address. `./dev` installs them.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// It is killed when dropped.
pub struct Store {
    pub url: String,
    /// What a client needs in its environment.
    pub variables: Vec<(&'static str, String)>,
    folder: tempfile::TempDir,
    server: Option<Child>,
}

pub const PASSWORD: &str = "open-sesame-7";

const TLS: &str = "ssl; ssl_certificate certificate; ssl_certificate_key key";

impl Store {
    pub fn folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("file://{}/objects", folder.path().display());
        Self { url, variables: Vec::new(), folder, server: None }
    }

    /// MinIO.
    pub fn s3() -> Self {
        let (mut store, port) = (Self::folder(), free_port());
        fs::create_dir_all(store.objects().join("bucket")).unwrap();
        let mut minio = Command::new(tool("minio/bin/minio"));
        minio.arg("server").arg(store.objects()).arg(format!("--address=127.0.0.1:{port}"));
        minio.envs([("MINIO_ROOT_USER", "builder"), ("MINIO_ROOT_PASSWORD", PASSWORD)]);
        minio.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
        store.start(minio.env("HOME", store.folder.path()), port);
        wait_until(|| answer(port, "/minio/health/cluster").contains(" 200 "));
        store.url = "s3://bucket/team".to_owned();
        store.variables = vec![
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", "builder".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", PASSWORD.to_owned()),
        ];
        store
    }

    /// nginx, which anyone may read and only `builder` write.
    pub fn http() -> Self {
        Self::folder().behind_nginx("http", "", "")
    }

    /// The same with TLS. Only its own clients trust its certificate.
    #[allow(dead_code, reason = "the benchmark does not use it")]
    pub fn https() -> Self {
        Self::folder().behind_nginx("https", TLS, "")
    }

    /// nginx, which sends every request on to `url`.
    #[allow(dead_code, reason = "the benchmark does not use it")]
    pub fn redirecting(scheme: &str, url: &str) -> Self {
        let listening = if scheme == "https" { TLS } else { "" };
        Self::folder().behind_nginx(scheme, listening, &format!("return 307 {url}$request_uri;"))
    }

    fn make_certificate(&mut self) {
        let mut openssl = Command::new("openssl");
        openssl.args(["req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=cache"]);
        openssl.args(["-addext", "subjectAltName=IP:127.0.0.1"]);
        openssl.args(["-addext", "basicConstraints=CA:FALSE"]);
        openssl.args(["-keyout", "key", "-out", "certificate"]);
        let made = openssl.current_dir(self.folder.path()).output().unwrap();
        assert!(made.status.success(), "{made:?}");

        let certificate = self.folder.path().join("certificate");
        self.variables.push(("SSL_CERT_FILE", certificate.display().to_string()));
    }

    /// `listening` follows the address in its config, and `directives` follow that.
    fn behind_nginx(mut self, scheme: &str, listening: &str, directives: &str) -> Self {
        if listening == TLS {
            self.make_certificate();
        }
        let (base, port) = (self.folder.path().to_owned(), free_port());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ {temporary} log_format short '$request_method $body_bytes_sent';
               access_log requests short; client_max_body_size 1g;
               server {{ listen 127.0.0.1:{port} {listening}; {directives} root objects;
                 location / {{ dav_methods PUT; create_full_put_path on;
                   limit_except GET {{ auth_basic cache; auth_basic_user_file users; }} }} }} }}"
        );
        fs::write(base.join("nginx.conf"), config).unwrap();
        fs::write(base.join("users"), format!("builder:{{PLAIN}}{PASSWORD}\n")).unwrap();
        fs::create_dir(self.objects()).unwrap();
        let mut nginx = Command::new(tool("nginx/usr/sbin/nginx"));
        self.start(nginx.args(["-e", "errors", "-c", "nginx.conf", "-p"]).arg(base), port);
        self.url = format!("{scheme}://builder:{PASSWORD}@127.0.0.1:{port}/team");
        self
    }

    /// Where the server keeps its files.
    pub fn objects(&self) -> PathBuf {
        self.folder.path().join("objects")
    }

    /// The method of each request that nginx has answered since the last call, and the bytes sent.
    pub fn take_requests(&self) -> Vec<(String, u64)> {
        let port = url::Url::parse(&self.url).unwrap().port().unwrap();
        // It logs a request before it reads the next.
        answer(port, "/");
        let log = self.folder.path().join("requests");
        wait_until(|| fs::read_to_string(&log).unwrap().contains("HEAD"));
        let text = fs::read_to_string(&log).unwrap();
        fs::write(log, "").unwrap();
        let requests = text.lines().filter_map(|line| line.split_once(' '));
        let requests = requests.filter(|(method, _)| *method != "HEAD");
        requests.map(|(method, bytes)| (method.to_owned(), bytes.parse().unwrap())).collect()
    }

    /// Points a command of ours at it.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("COSMO_EVAL_REMOTE", &self.url).env("NO_PROXY", "127.0.0.1");
        command.envs(self.variables.iter().cloned())
    }

    fn start(&mut self, command: &mut Command, port: u16) {
        let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.server = Some(server.expect("`./dev test` installs the server"));
        wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

fn tool(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools").join(name)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// What the server says to a `HEAD`.
fn answer(port: u16, path: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    std::io::Write::write_all(
        &mut stream,
        format!("HEAD {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes(),
    )
    .unwrap();
    std::io::read_to_string(stream).unwrap_or_default()
}

fn wait_until(mut is_ready: impl FnMut() -> bool) {
    let mut tries = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(tries.any(|_| is_ready()), "the server does not answer");
}
