//! `pawl serve`

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::sync::Arc;

use pawl_engine::{Holder, user};
use pawl_server::Options;
use serde_json::json;

use super::Ending;
use crate::cli::follow::interrupt;
use crate::cli::text::{Text, caution, command};
use crate::cli::{Exit, Failure, Out, cwd, open};

/// Drive every unfinished run, and serve the web pages, the HTTP API and MCP
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pawl serve\n  pawl serve --bind 0.0.0.0 --host pawl.example.com")]
pub(crate) struct Args {
    /// 0 takes any that is free
    #[arg(long, default_value_t = 7295)]
    port: u16,
    /// The address to listen on. Beyond loopback, put a proxy with TLS in front
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// A name by which the server may be reached, beside localhost
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Send traces, with no content in them, to this OpenTelemetry collector
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,
    /// Only show things: drive no run, and refuse every change
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub(super) fn run(self, out: &Out) -> Ending {
        let engine = Arc::new(open()?);
        let listener = TcpListener::bind((self.bind, self.port)).map_err(|error| {
            Failure::usage(format!("cannot listen on port {}: {error}", self.port))
                .hint("Choose another with --port")
        })?;
        let mut address = listener.local_addr().map_err(Failure::internal)?;
        if self.bind.is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let hosts = self.host.into_iter().chain([self.bind.to_string()]).collect();
        let options = Options { folder: cwd()?, hosts, otlp: self.otlp, read_only: self.read_only };
        let (stop, token) = (interrupt(), engine.token(Holder { name: user(), is_agent: false })?);
        out.json(&json!({"url": format!("http://{address}"), "token": token}));
        out.line(Text::from("Open ") + command(format!("http://{address}/?token={token}")));
        let warn = |message: &str| out.warn(caution("warning") + ": " + message);
        pawl_server::serve(engine, listener, options, stop, warn).map_err(Failure::internal)?;
        Ok(Exit::Done)
    }
}
