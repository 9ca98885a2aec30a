//! Reads a Postgres URL, and decides how its server must prove who it is.
//!
//! Whenever TLS is used, the server's certificate and name are checked. It is required unless the
//! server is on this machine, or the URL says otherwise.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

/// How long a server may be silent before it counts as unreachable.
const SILENCE: Duration = Duration::from_secs(10);

/// A server, and all that is needed to connect to it.
pub(crate) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// Names the server and the database in messages. It holds no password.
    pub label: String,
}

impl Address {
    /// `password` is used if the URL has none.
    pub(crate) fn parse(url: &str, password: Option<&str>) -> Result<Self> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::Address("it does not begin with `postgres://`".into()));
        }
        // Part of such a password would be taken for the host, and shown.
        if url.matches('@').count() > 1
            || url.split_once('@').is_some_and(|(start, _)| start.matches('/').count() > 2)
        {
            return Err(Error::Address("it has an `@` that does not stand before the host".into()));
        }
        let host = url.find('@').unwrap_or(0);
        let (base, query) =
            url[host..].find('?').map_or((url, ""), |at| (&url[..host + at], &url[host + at + 1..]));
        let parse = |url: &str| url.parse::<Config>().map_err(|error| Error::Address(chain(&error)));
        let has_host = !parse(base)?.get_hosts().is_empty();
        let (mut mode, mut authority, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                // Postgres's own tools would take the second in place of the first, and the client as a fallback.
                Some((name @ ("host" | "port"), _)) if has_host => {
                    return Err(Error::Address(format!("it has both a host before the path and `{name}=`")));
                }
                // The client knows neither `sslrootcert` nor the stricter modes.
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => mode = mode.or(Some("verify-full")),
                Some(("sslrootcert", path)) => authority = Some(percent_decode_str(path).decode_utf8_lossy()),
                _ => others.push(pair),
            }
        }
        let mut config = parse(&format!("{base}?{}", others.join("&")))?;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => format!("{name}:{}", config.get_ports().first().unwrap_or(&5432)),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => return Err(Error::Address("it names no host".into())),
        };
        let label = format!("postgres://{host}/{}", config.get_dbname().unwrap_or_default());
        let is_socket = config.get_hostaddrs().is_empty()
            && config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)));
        config.ssl_mode(match mode {
            // A server offers no TLS there.
            _ if is_socket => SslMode::Disable,
            None if authority.is_none() && is_local(&config) => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some("prefer") => SslMode::Prefer,
            Some("disable") => SslMode::Disable,
            Some(_) => {
                return Err(Error::Address("`sslmode` is not `verify-full`, `prefer` or `disable`".into()));
            }
        });
        if let (None, Some(password)) = (config.get_password(), password) {
            config.password(password);
        }
        // After a failover even a single name may lead to a standby, and a connection to it would be kept for good.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let patience = config.get_connect_timeout().copied().unwrap_or(SILENCE);
        config.connect_timeout(patience).keepalives_idle(SILENCE).keepalives_interval(SILENCE / 2);
        config.tcp_user_timeout(SILENCE * 3);
        let tls = tls(config.get_ssl_mode(), authority.as_deref()).map_err(Error::Address)?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), label })
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Trusts the certificates in the file `authority`, or else those that the system trusts.
fn tls(mode: SslMode, authority: Option<&str>) -> Result<ClientConfig, String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let mut roots = RootCertStore::empty();
    let builder = match authority {
        _ if mode == SslMode::Disable => builder.with_root_certificates(roots),
        None => builder.with_platform_verifier().map_err(|error| error.to_string())?,
        Some(file) => {
            let found = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots.add_parsable_certificates(found.map_err(|error| format!("cannot read {file}: {error}"))?);
            if roots.is_empty() {
                return Err(format!("{file} holds no certificate in PEM form"));
            }
            builder.with_root_certificates(roots)
        }
    };
    let mut tls = builder.with_no_client_auth();
    // With `sslnegotiation=direct`, the server requires it.
    tls.alpn_protocols = vec![b"postgresql".into()];
    Ok(tls)
}

/// An error with its causes, which the client leaves out.
pub(crate) fn chain(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {}", chain(cause)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_beyond_this_machine() {
        let mode = |url| Address::parse(url, None).unwrap().config.get_ssl_mode();
        assert_eq!(mode("postgres://localhost/pawl"), SslMode::Disable);
        assert_eq!(mode("postgres:///pawl?host=/run/postgresql"), SslMode::Disable);
        assert_eq!(mode("postgres:///pawl?host=/run/postgresql&sslmode=require"), SslMode::Disable);
        assert_eq!(mode("postgres://localhost/pawl?sslrootcert=system"), SslMode::Require);
        assert_eq!(mode("postgres://db.invalid/pawl"), SslMode::Require);
        assert_eq!(mode("postgres://localhost,db.invalid/pawl"), SslMode::Require);
        assert_eq!(mode("postgres://localhost/pawl?hostaddr=192.0.2.1"), SslMode::Require);
        assert_eq!(mode("postgresql://[::1]/pawl?sslmode=verify-full&sslrootcert=system"), SslMode::Require);
        assert_eq!(mode("postgres://db.invalid/pawl?sslmode=disable\r\n"), SslMode::Disable);
    }

    #[test]
    fn no_message_holds_the_password() {
        let address = Address::parse("postgres://me:hunter?2@localhost:7/pawl", Some("other")).unwrap();
        assert_eq!(address.label, "postgres://localhost:7/pawl");
        assert_eq!(address.config.get_password(), Some(&b"hunter?2"[..]));
        for url in [
            "mysql://me:hunter2@localhost",
            "postgres://me:hunter2@localhost:port",
            "postgres://me:hunter2@localhost?colour=red",
            "postgres://me:hunter2@localhost/pawl?host=/run/postgresql",
            "postgres://me:hunter2@localhost/pawl?port=7",
            "postgres://me:an@hunter2@localhost",
            "postgres://localhost/pawl?password=an@hunter2",
            "postgres://me:hunter2@localhost?sslrootcert=/dev/null",
        ] {
            let error = Address::parse(url, None).err().unwrap();
            assert!(matches!(&error, Error::Address(cause) if !cause.contains("hunter2")), "{url}: {error}");
        }
    }
}
