//! Runs real processes under each backend, against files and servers that the tests set up.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::net::{AddressFamily, SocketType};
use tempfile::TempDir;

use crate::{Backend, Cancel, Error, Exit, Finished, Jail, Process};

thread_local! {
    /// A lesser kernel for Landlock to act on.
    pub(crate) static PRETENDED: std::cell::Cell<Option<crate::linux::landlock::Support>> = const { std::cell::Cell::new(None) };
}

/// A jail, and beside it a `project` that it stands in for and a `store` that it must not see.
struct Scene {
    root: TempDir,
    jail: Jail,
    /// False where Landlock has no namespaces to help it.
    namespaces: bool,
}

impl Scene {
    fn new(backend: Backend, namespaces: bool) -> Self {
        let root = tempfile::tempdir().unwrap();
        for file in ["work/own", "project/source", "tools/manual", "tools/store/key", "secret/token"] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, "planted").unwrap();
        }
        let at = |path: &str| root.path().join(path);
        let mut jail = Jail::new(backend, at("work"), at("home"));
        jail.appears_at = Some(at("project"));
        jail.read = vec![at("tools")];
        jail.hide = vec![at("tools/store"), at("project")];
        jail.env.insert("ROOT".into(), root.path().to_str().unwrap().into());
        Self { root, jail, namespaces }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    fn sh(&self, script: &str) -> Finished {
        self.jail.run(&shell(script), &Cancel::default()).unwrap()
    }

    #[track_caller]
    fn can(&self, script: &str) {
        let finished = self.sh(script);
        assert!(finished.exit.success(), "{script}: {finished:?}");
    }

    #[track_caller]
    fn cannot(&self, script: &str) {
        let finished = self.sh(script);
        assert!(!finished.exit.success() && !finished.stdout.contains("planted"), "{script}: {finished:?}");
    }

    /// Runs [`helper`] in the jail, and says whether it managed its task.
    fn manages(&self, task: &str) -> bool {
        let jail = Jail { programs: vec![env::current_exe().unwrap()], ..self.jail.clone() };
        let finished = jail.run(&helper_process(task), &Cancel::default()).unwrap();
        assert!(finished.stdout.contains("managed: "), "{finished:?}");
        finished.stdout.contains("managed: true")
    }
}

fn shell(script: &str) -> Process {
    Process::new(["sh", "-c", script])
}

/// Runs `test` under each backend that confines, and under Landlock as an older kernel has it.
fn confined(test: impl Fn(Scene)) {
    for backend in [Backend::Bubblewrap, Backend::Landlock] {
        eprintln!("under {backend}");
        match backend.probe() {
            Ok(()) => test(Scene::new(backend, !backend.limits().concat().contains("loopback"))),
            Err(cause) => drop(pawl_testkit::skip::<()>(&cause)),
        }
    }
    if Backend::Landlock.probe().is_ok() {
        eprintln!("under the oldest Landlock");
        PRETENDED.set(Some(crate::linux::landlock::Support { abi: landlock::ABI::V3, namespaces: false }));
        test(Scene::new(Backend::Landlock, false));
        PRETENDED.set(None);
    }
}

fn everywhere(test: impl Fn(Scene)) {
    test(Scene::new(Backend::Off, false));
    confined(test);
}

fn helper_process(task: &str) -> Process {
    let program = env::current_exe().unwrap();
    let mut process = Process::new([program.to_str().unwrap(), "--exact", "tests::helper", "--nocapture"]);
    process.env.insert("TASK".into(), task.into());
    process
}

/// What other tests run as a separate process. By itself, it shows that its loopback task can be done.
#[test]
fn helper() {
    let task = env::var("TASK").unwrap_or_default();
    let serve =
        || TcpListener::bind("127.0.0.1:0").and_then(|own| std::net::TcpStream::connect(own.local_addr()?));
    let managed = match task.split_once(' ').unwrap_or((&task, "")) {
        ("tcp", address) => std::net::TcpStream::connect(address).is_ok(),
        ("udp", address) => UdpSocket::bind("127.0.0.1:0").and_then(|own| own.send_to(b"x", address)).is_ok(),
        ("unix", path) => std::os::unix::net::UnixStream::connect(path).is_ok(),
        ("serve", _) => serve().is_ok(),
        ("vsock", _) => rustix::net::socket(AddressFamily::VSOCK, SocketType::STREAM, None).is_ok(),
        ("keyring", _) => keyring(libc::KEYCTL_GET_KEYRING_ID, libc::KEY_SPEC_SESSION_KEYRING.into()),
        ("own", place) => {
            let (backend, work) = place.split_once(' ').unwrap();
            let all = [Backend::Bubblewrap, Backend::Landlock, Backend::Off];
            let jail =
                Jail::new(all.into_iter().find(|known| known.to_string() == backend).unwrap(), work, work);
            let lingering = shell(&format!("{DETACH}; echo started; sleep 600"));
            jail.stream(&lingering, &Cancel::default(), &mut |line| println!("{line}")).is_ok()
        }
        _ => return assert!(serve().is_ok()),
    };
    println!("managed: {managed}");
}

#[allow(unsafe_code)]
fn keyring(operation: u32, argument: libc::c_long) -> bool {
    // SAFETY: neither operation that the tests use reads memory.
    unsafe { libc::syscall(libc::SYS_keyctl, operation, argument, 0) >= 0 }
}

/// Leaves a process in another session, which holds a lock on `alive` for as long as it lives.
const DETACH: &str = "(setsid flock alive sh -c 'touch up; sleep 600' >/dev/null 2>&1 &); \
                      while [ ! -e up ]; do sleep 0.01; done; rm up";

fn is_alive(work: &Path) -> bool {
    fs::File::open(work.join("alive")).unwrap().try_lock().is_err()
}

#[test]
fn input_output_and_exit_come_through() {
    everywhere(|scene| {
        let process = Process { stdin: vec![b'x'; 300_000], ..shell("wc -c; echo oops >&2; exit 3") };
        let finished = scene.jail.run(&process, &Cancel::default()).unwrap();
        assert_eq!(
            (finished.exit, finished.stdout.trim(), finished.stderr.trim()),
            (Exit::Code(3), "300000", "oops")
        );
        let merged =
            Process { merge_stderr: true, stdin: process.stdin, ..shell("echo a; echo b >&2; echo c") };
        assert_eq!(scene.jail.run(&merged, &Cancel::default()).unwrap().stdout, "a\nb\nc\n");
        assert_eq!(scene.sh("kill -SEGV $$").exit, Exit::Signal(libc::SIGSEGV));
        assert_eq!(Path::new(scene.sh("pwd").stdout.trim()), scene.jail.cwd());
    });
}

#[test]
fn a_process_can_be_talked_to() {
    everywhere(|scene| {
        let mut child =
            scene.jail.spawn(&shell("read a; echo \"$a!\"; read b; printf $b"), &Cancel::default()).unwrap();
        child.send(b"one\n");
        assert_eq!(child.next_line().unwrap().as_deref(), Some("one!"));
        child.send(b"two\n");
        assert_eq!(child.next_line().unwrap().as_deref(), Some("two"));
        assert_eq!(child.next_line().unwrap(), None);
        assert!(child.finish().unwrap().exit.success());
    });
}

#[test]
fn a_command_that_cannot_start_is_an_error_and_not_an_exit() {
    everywhere(|scene| {
        let run = |name: &str| scene.jail.run(&Process::new([name]), &Cancel::default()).unwrap_err();
        assert!(matches!(run("no-such-program"), Error::NotFound { .. }));
        assert!(matches!(run("./no-such-program"), Error::NotFound { .. }));
        scene.can("echo '#!/no/such/interpreter' > script; chmod +x script");
        assert!(matches!(run("./script"), Error::Start { .. }));
        assert!(matches!(run("./own"), Error::Start { .. }));
    });
}

#[test]
fn a_flood_of_output_keeps_its_head_and_tail() {
    let process = Process { cap: 12, ..shell("echo first; head -c 50000000 /dev/zero; echo final") };
    let finished = Scene::new(Backend::Off, false).jail.run(&process, &Cancel::default()).unwrap();
    assert_eq!(finished.stdout, "first\n\n[50000000 bytes left out]\nfinal\n");
    assert!(finished.truncated);
}

#[test]
fn the_environment_is_an_allow_list() {
    assert!(env::var_os("CARGO_MANIFEST_DIR").is_some());
    everywhere(|scene| {
        scene.can(
            r#"[ -z "$CARGO_MANIFEST_DIR" ] && [ "$HOME" = "$ROOT/home" ] && touch "$HOME/a" "$TMPDIR/b""#,
        );
    });
}

#[test]
fn only_what_is_granted_can_be_read_or_changed() {
    confined(|mut scene| {
        scene.can(
            "cat own $ROOT/tools/manual && echo new > own && mkdir -p a/b && mv own a/b && echo > /dev/null",
        );
        for file in ["$ROOT/secret/token", "$ROOT/tools/store/key", "$ROOT/project/source", "/etc/shadow"] {
            scene.cannot(&format!("cat {file}"));
        }
        scene.cannot("ln -s $ROOT/secret/token link && cat link");
        let path = format!("{}:/usr/bin:/bin", scene.at("secret").display());
        let widened = Process { env: [("PATH".into(), path)].into(), ..shell("cat $ROOT/secret/token") };
        assert_eq!(scene.jail.run(&widened, &Cancel::default()).unwrap().stdout, "");
        assert!(crate::needs_of(&scene.at("secret/token")).is_empty());
        scene.cannot("echo changed > $ROOT/tools/manual");
        scene.cannot("rm $ROOT/tools/manual");
        scene.sh(
            "echo changed > $ROOT/project/source; touch $ROOT/project/new; chmod +x $ROOT/project/source",
        );
        assert_eq!(fs::read_to_string(scene.at("project/source")).unwrap(), "planted");
        assert!(!scene.at("project/new").exists());
        let mode = fs::metadata(scene.at("project/source")).unwrap().permissions().mode();
        assert!(!scene.namespaces || mode & 0o111 == 0);

        scene.jail.read_only = true;
        scene.can("cat a/b/own");
        scene.cannot("touch another");
    });
}

#[test]
fn listeners_outside_are_out_of_reach() {
    confined(|mut scene| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        udp.set_nonblocking(true).unwrap();
        let _unix = UnixListener::bind(scene.at("secret/socket")).unwrap();
        let (to_tcp, to_unix) = (
            format!("tcp {}", tcp.local_addr().unwrap()),
            format!("unix {}", scene.at("secret/socket").display()),
        );
        assert!(!scene.manages(&to_tcp) && !scene.manages(&to_unix));
        scene.manages(&format!("udp {}", udp.local_addr().unwrap()));
        assert!(udp.recv(&mut [0]).is_err());
        assert_eq!(scene.manages("serve"), scene.namespaces);

        scene.jail.network = true;
        assert!(scene.manages(&to_tcp) && !scene.manages(&to_unix));
    });
}

#[test]
fn what_no_namespace_covers_is_out_of_reach_too() {
    // This thread, and so each process that it starts, gets an empty keyring of its own.
    keyring(libc::KEYCTL_JOIN_SESSION_KEYRING, 0);
    confined(|scene| assert_eq!(["keyring", "vsock"].map(|task| scene.manages(task)), [false; 2]));
}

#[test]
fn a_terminal_can_be_made_wherever_ptmx_leads() {
    confined(|scene| assert!(!scene.namespaces || scene.sh(": <>/dev/ptmx <>/dev/pts/ptmx").exit.success()));
}

#[test]
fn the_toolchain_on_the_path_works() {
    confined(|scene| scene.can("cargo --version && git --version"));
}

#[test]
fn a_program_outside_the_path_needs_a_grant_and_then_finds_its_installation() {
    confined(|mut scene| {
        scene.can("mkdir -p node_modules/tool && cd node_modules/tool && echo found > data");
        scene.can(r#"cd node_modules/tool && printf '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/data"' > run && chmod +x run"#);
        fs::rename(scene.at("work/node_modules"), scene.at("node_modules")).unwrap();
        std::os::unix::fs::symlink("../node_modules/tool/run", scene.at("secret/tool")).unwrap();
        let linked = Process::new([scene.at("secret/tool").to_str().unwrap()]);
        assert!(matches!(scene.jail.run(&linked, &Cancel::default()), Err(Error::Start { .. })));
        let path = scene.at("secret").display().to_string();
        let searched = Process { env: [("PATH".into(), path)].into(), ..Process::new(["tool"]) };
        assert!(matches!(scene.jail.run(&searched, &Cancel::default()), Err(Error::Start { .. })));

        let foreign =
            ["/usr/bin/env", "env", "/usr/bin/../../root/tool"].map(|it| crate::is_foreign(it.as_ref()));
        assert!(foreign == [false, false, true] && crate::is_foreign(&scene.at("secret/tool")));
        scene.jail.programs.push(scene.at("secret/tool"));
        assert_eq!(scene.jail.run(&linked, &Cancel::default()).unwrap().stdout, "found\n");
    });
}

#[test]
fn nothing_outlives_an_exit_a_deadline_or_a_cancellation() {
    everywhere(|scene| {
        scene.can(DETACH);
        assert!(!is_alive(&scene.jail.work));

        let cancel = Cancel::default();
        let finished =
            scene.jail.stream(&shell(&format!("{DETACH}; echo up; sleep 600")), &cancel, &mut |_| {
                assert!(is_alive(&scene.jail.work));
                cancel.cancel();
            });
        assert_eq!(finished.unwrap().exit, Exit::Cancelled);
        assert!(!is_alive(&scene.jail.work));

        let endless = Process { timeout: Duration::from_millis(50), ..shell("trap '' TERM; yes") };
        assert_eq!(scene.jail.run(&endless, &Cancel::default()).unwrap().exit, Exit::TimedOut);
    });
}

#[test]
fn nothing_outlives_a_killed_owner() {
    everywhere(|scene| {
        let process = helper_process(&format!("own {} {}", scene.jail.backend, scene.jail.work.display()));
        let mut command = Command::new(&process.argv[0]);
        command.args(&process.argv[1..]).envs(&process.env).env("TMPDIR", scene.root.path());
        let mut owner = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("started")));
        assert!(is_alive(&scene.jail.work));
        let has_scratch = || {
            let mut entries = fs::read_dir(scene.root.path()).unwrap();
            entries.any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("pawl-"))
        };
        assert!(has_scratch());
        owner.kill().unwrap();
        owner.wait().unwrap();
        let killed = Instant::now();
        while is_alive(&scene.jail.work) || has_scratch() {
            assert!(killed.elapsed() < Duration::from_secs(60), "the process or its folder is left");
            thread::sleep(Duration::from_millis(5));
        }
    });
}
