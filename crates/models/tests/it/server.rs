//! A server that gives canned replies and keeps what it was sent, for what the mock model cannot say.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

pub(crate) struct Server {
    pub(crate) url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Answers every request with this stream of events.
    pub(crate) fn streaming(events: &[Value]) -> Self {
        let event = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
        Self::replying(
            "200 OK\r\ncontent-type: text/event-stream",
            &events.iter().map(event).collect::<String>(),
        )
    }

    /// Answers every request with this status line, any headers after it, and this body.
    pub(crate) fn replying(status: &str, body: &str) -> Self {
        let reply =
            format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), heads: Arc::default() };
        let heads = server.heads.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                heads.lock().unwrap().push(read_request(&stream));
                let _ = stream.write_all(reply.as_bytes());
            }
        });
        server
    }

    /// The request lines and headers so far, in lower case.
    pub(crate) fn heads(&self) -> String {
        self.heads.lock().unwrap().concat()
    }
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap_or(0) > "\r\n".len() {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.take(length.unwrap_or(0)).read_to_end(&mut Vec::new());
    head
}
