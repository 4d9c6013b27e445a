//! clangd, as the peer for completing a member.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

const FILE: &str = "file:///completing.cpp";

pub struct Clangd {
    child: Child,
    output: BufReader<ChildStdout>,
    includes: String,
    version: u32,
}

impl Clangd {
    /// Returns once it has read the header.
    pub fn start(header: &str) -> Self {
        let mut command = Command::new("clangd-19");
        command.args(["--log=error", "--background-index=0"]).env_remove("LD_LIBRARY_PATH");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut clangd =
            Self { child, output, includes: format!("#include {header}\n"), version: 0 };
        clangd.ask("initialize", json!({"capabilities": {}}));
        let document =
            json!({"uri": FILE, "languageId": "cpp", "version": 0, "text": clangd.includes});
        clangd
            .send(json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}));
        clangd.wait_for(|it| it["method"] == "textDocument/publishDiagnostics");
        clangd
    }

    /// Types a new line, and returns how many members are offered at its end.
    pub fn complete(&mut self, class: &str, prefix: &str) -> usize {
        self.version += 1;
        let line = format!("void f({class} &it) {{ it.{prefix}");
        let change = json!({
            "textDocument": {"uri": FILE, "version": self.version},
            "contentChanges": [{"text": format!("{}{line}", self.includes)}],
            "wantDiagnostics": false,
        });
        self.send(json!({"method": "textDocument/didChange", "params": change}));
        let place = json!({"textDocument": {"uri": FILE}, "position": {"line": 1, "character": line.len()}});
        self.ask("textDocument/completion", place)["items"].as_array().unwrap().len()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        self.wait_for(|it| it["id"] == 1)["result"].take()
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let text = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{text}", text.len());
        self.child.stdin.as_ref().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    fn wait_for(&mut self, is_wanted: fn(&Value) -> bool) -> Value {
        loop {
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert!(self.output.read_line(&mut header).unwrap() > 0, "clangd ended");
            }
            let mut body = vec![0; header.split_whitespace().nth(1).unwrap().parse().unwrap()];
            self.output.read_exact(&mut body).unwrap();
            let message = serde_json::from_slice(&body).unwrap();
            if is_wanted(&message) {
                return message;
            }
        }
    }
}

impl Drop for Clangd {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
