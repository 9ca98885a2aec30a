//! A Postgres server of the test's own, on loopback, with a password, TLS and its default durability.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// Postgres refuses to run as root.
const NOBODY: u32 = 65534;

/// A running server. It ends when dropped.
pub struct Postgres {
    programs: PathBuf,
    port: u16,
    /// Whom its programs run as, if not as this process.
    user: Option<u32>,
    folder: TempDir,
}

impl Postgres {
    /// The made-up password of its user, `pawl`.
    pub const PASSWORD: &str = "opensesame-4711";

    /// Starts the distribution's newest Postgres, with its files in a new folder under `parent`.
    pub fn start(parent: &Path) -> Option<Self> {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs =
            versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
        let programs = programs.max().or_else(|| crate::skip("Postgres"))?;
        let folder = TempDir::new_in(parent).expect("a folder for Postgres");
        fs::write(folder.path().join("password"), Self::PASSWORD).expect("the password is written");
        let user = (folder.path().metadata().expect("the folder exists").uid() == 0).then_some(NOBODY);
        chown(&folder, user, user).expect("the folder is handed over");
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let server = Self { programs, port: free.expect("a free port").port(), user, folder };

        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        server.run(
            "openssl",
            &format!("{certify} -subj /CN=authority -keyout authority.key -out authority.pem"),
        );
        server.run(
            "openssl",
            &format!(
                "{certify} -subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
            ),
        );
        server.run("initdb", "data --no-sync --username pawl --pwfile password --auth scram-sha-256");
        let settings = format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'\n",
            server.port
        );
        fs::write(server.folder.path().join("data/postgresql.auto.conf"), settings)
            .expect("it is configured");
        server.resume();
        Some(server)
    }

    /// The address of its database, with the password.
    pub fn url(&self) -> String {
        format!("postgres://pawl:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// The file of the authority that signed its certificate, which names `127.0.0.1`.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("authority.pem")
    }

    /// The id of its first process, of which the others are children.
    pub fn process(&self) -> u32 {
        let record = fs::read_to_string(self.folder.path().join("data/postmaster.pid")).expect("it runs");
        record.lines().next().and_then(|id| id.parse().ok()).expect("the first line is the id")
    }

    /// What a statement gives.
    pub fn sql(&self, sql: &str) -> String {
        output(self.command("psql").args(["--no-psqlrc", "-At", "--command", sql, &self.url()]))
    }

    /// Ends it as a crash would, with no checkpoint.
    pub fn crash(&self) {
        self.run("pg_ctl", "stop --pgdata data --mode immediate");
    }

    /// Starts it on the data that it has, and waits until it takes connections.
    pub fn resume(&self) {
        self.run("pg_ctl", "start --pgdata data --log log --timeout 180");
    }

    fn run(&self, program: &str, arguments: &str) {
        output(self.command(program).args(arguments.split(' ')));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:/usr/bin:/bin", self.programs.display());
        command.env_clear().env("PATH", path).current_dir(&self.folder);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").args(["stop", "--pgdata", "data", "--mode", "immediate"]).output();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}
