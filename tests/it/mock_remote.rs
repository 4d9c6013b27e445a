//! An HTTP store on the loopback address, which can misbehave as proxies and sign-in pages do.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

pub struct Request {
    pub method: String,
    pub path: String,
    /// How many came before it.
    pub number: usize,
}

/// Answers a request in the store's place, or lets it pass.
pub type Front = fn(&Request) -> Option<Vec<u8>>;

#[derive(Default)]
struct State {
    objects: HashMap<String, Vec<u8>>,
    heads: Vec<String>,
}

impl Mock {
    pub fn start(front: Front) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/team", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = serve(&stream, front, &mut shared.lock().unwrap());
            }
        });
        Self { url, state }
    }

    /// The first line and the headers of each request so far.
    pub fn heads(&self) -> Vec<String> {
        self.state.lock().unwrap().heads.clone()
    }
}

impl Request {
    /// Sends it to another path on the same server.
    pub fn moved(&self, status: &str) -> Option<Vec<u8>> {
        let rest = self.path.strip_prefix("/team")?;
        Some(reply(status, &format!("location: /moved{rest}\r\n"), ""))
    }
}

/// The body is chunked, so nothing says how long it is.
pub fn reply(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}connection: close\r\ntransfer-encoding: chunked\r\n\r\n"
    );
    let mut bytes = head.into_bytes();
    for chunk in body.as_ref().chunks(4096).chain([&[][..]]) {
        bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    bytes
}

fn serve(mut stream: &TcpStream, front: Front, state: &mut State) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |digits| digits.parse().unwrap())];
    reader.read_exact(&mut body)?;

    let mut words = head.split(' ').map(str::to_owned);
    let (method, path) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let request = Request { method, path, number: state.heads.len() };
    state.heads.push(head);
    let answer = front(&request).unwrap_or_else(|| match state.objects.get(&request.path) {
        _ if request.method == "PUT" => {
            state.objects.insert(request.path, body);
            reply("201 Created", "", "")
        }
        Some(object) => reply("200 OK", "", object),
        None => reply("404 Not Found", "", ""),
    });
    stream.write_all(&answer)
}
