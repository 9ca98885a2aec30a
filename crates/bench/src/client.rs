//! A server on a scratch home, and the least HTTP that will talk to it.

use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use pawl_engine::{Cancel, Engine, Holder};
use pawl_server::Options;
use serde_json::Value;

use crate::Figures;
use crate::scene::Fallible;

pub(crate) struct Client {
    address: SocketAddr,
    token: String,
    /// Who it is on the ledger.
    pub(crate) ledger_token: String,
}

/// Serves the project in `folder` while `work` takes its figures.
pub(crate) fn serving(
    engine: &Arc<Engine>,
    folder: PathBuf,
    work: impl FnOnce(Client) -> Figures,
) -> Figures {
    let (listener, stop) = (TcpListener::bind("127.0.0.1:0")?, Cancel::default());
    let token = engine.token(Holder { name: "bench".into(), is_agent: false })?;
    let client = Client { address: listener.local_addr()?, token, ledger_token: String::new() };
    let options = Options { folder, ..Options::default() };
    thread::scope(|scope| {
        scope.spawn(|| pawl_server::serve(engine.clone(), listener, options, &stop, |_| {}));
        let figures = work(client);
        stop.cancel();
        figures
    })
}

impl Client {
    /// Sends a POST if there is a body, and otherwise a GET.
    pub(crate) fn open(&self, path: &str, body: Option<&Value>) -> io::Result<BufReader<TcpStream>> {
        let Self { address, token, ledger_token } = self;
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let request = format!(
            "{method} {path} HTTP/1.0\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
             pawl-token: {ledger_token}\r\naccept: application/json, text/event-stream\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(request.as_bytes())?;
        Ok(BufReader::new(stream))
    }

    /// The body of the reply, which must be a success.
    pub(crate) fn send(&self, path: &str, body: Option<&Value>) -> Fallible<String> {
        let reply = io::read_to_string(self.open(path, body)?)?;
        match reply.split_once("\r\n\r\n") {
            Some((head, body)) if head.starts_with("HTTP/1.0 2") => Ok(body.into()),
            _ => Err(format!("{path}: {reply}").into()),
        }
    }

    pub(crate) fn get(&self, path: &str) -> Fallible<String> {
        self.send(path, None)
    }
}
