//! Two hosts in separate network namespaces, joined by a veth pair and cut off from any other
//! network.
//!
//! Each also has its own host name, `/etc/passwd` and `/etc/ssh`, so that the real `ssh` uses the
//! keys and settings in the sandbox's `HOME`, and none of this machine's. This does not need root.

use std::fs::{File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use rustix::process::Signal;

use super::*;

/// From the block reserved for documentation (RFC 5737).
const ADDRESSES: [&str; 2] = ["192.0.2.1", "192.0.2.2"];

const SET_UP_MOUNTS: &str = r#"mount --bind "$0/passwd" /etc/passwd && mount -t tmpfs none /etc/ssh &&
echo ready && exec cat"#;

/// Two hosts set up for SSH: `near` knows `far` as `build`, has its host key, and has an authorised
/// key.
pub struct Network {
    pub near: Team,
    pub far: Team,
    // Declared last, so that they are dropped after the teams, whose cleanup runs inside them.
    _namespaces: [Namespace; 2],
}

/// A set of namespaces. Dropping it kills every process inside, because `sshd` overwrites the
/// `HOME` by which a sandbox finds its processes.
struct Namespace {
    holder: Child,
    network: File,
}

impl Network {
    pub fn new() -> Self {
        let (mut near, mut far) = (Team::new(), Team::new());
        let first = Namespace::create_for(&mut near, &["unshare", "--user", "--map-root-user"]);
        let pid = first.holder.id().to_string();
        let beside = ["nsenter", "--target", &pid, "--user", "--preserve-credentials", "unshare"];
        let second = Namespace::create_for(&mut far, &beside);

        let other = second.holder.id();
        shell(&near, &format!("ip link add name eth0 type veth peer name eth0 netns {other}"));
        for ((team, name), address) in
            [(&near, NEAR_NAME), (&far, "build")].into_iter().zip(ADDRESSES)
        {
            shell(team, &format!("hostname {name} && ip address add {address}/24 dev eth0"));
            shell(team, "ip link set eth0 up && mkdir -m 700 .ssh");
            shell(team, "ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519");
        }
        let network = Self { near, far, _namespaces: [first, second] };
        network.exchange_keys();
        network.start_sshd();
        network
    }

    fn exchange_keys(&self) {
        let Self { near, far, .. } = self;
        let key = |team: &Team| fs::read_to_string(team.path("home/.ssh/id_ed25519.pub")).unwrap();
        let address = ADDRESSES[1];
        write_ssh(
            near,
            "config",
            &format!("Host build\nHostName {address}\nPort 2222\nUser dev\n"),
        );
        write_ssh(near, "known_hosts", &format!("[{address}]:2222 {}", key(far)));
        write_ssh(far, "authorized_keys", &key(near));
    }

    /// Starts `sshd` as the user `dev`, whose `PATH` over SSH is only the folder `login`.
    fn start_sshd(&self) {
        let far = &self.far;
        let login = far.folder("login");
        symlink(env!("CARGO_BIN_EXE_recado"), login.join("recado")).unwrap();
        let (login, home) = (login.display(), far.home.path().display());
        let settings = format!(
            "ListenAddress {}:2222\nHostKey {}\nPidFile none\nStrictModes no\n\
             SetEnv PATH={login} RECADO_HOME={home}\n",
            ADDRESSES[1],
            far.path("home/.ssh/id_ed25519").display(),
        );
        write_ssh(far, "sshd_config", &settings);

        let log = far.home.path().join("sshd.log");
        let script = r#"exec unshare --user --map-user=1000 --map-group=1000 \
            "$(PATH=$PATH:/usr/sbin:/sbin command -v sshd)" -D -e -f "$HOME/.ssh/sshd_config""#;
        let mut sshd = far.command("sh");
        let mut sshd =
            sshd.args(["-c", script]).stderr(File::create(&log).unwrap()).spawn().unwrap();
        thread::spawn(move || sshd.wait());
        until("sshd to listen", || fs::read_to_string(&log).unwrap().contains("Server listening"));
    }

    /// Configures `near` to connect to `far` over SSH.
    pub fn configure_link(&self) {
        self.near.configure("[hosts.build]\nssh = 'build'");
    }
}

impl Namespace {
    /// Creates the namespaces with `unshare`, and makes all the team's commands run in them.
    fn create_for(team: &mut Team, unshare: &[&str]) -> Self {
        let home = team.path("home").display().to_string();
        let users = format!("root:x:0:0::{home}:/bin/sh\ndev:x:1000:1000::{home}:/bin/sh\n");
        fs::write(team.path("passwd"), users).unwrap();

        let mut holder = Command::new(unshare[0]);
        holder.env_clear().env("PATH", env::var_os("PATH").unwrap()).args(&unshare[1..]);
        holder.args(["--net", "--mount", "--uts", "sh", "-c", SET_UP_MOUNTS]).arg(team.path(""));
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this needs user namespaces, and OpenSSH's /etc/ssh");

        let pid = holder.id().to_string();
        let enter = ["nsenter", "--target", &pid, "--user", "--net", "--mount", "--uts"];
        let rest = ["--preserve-credentials", "env", "--chdir", &home];
        team.wrap_commands(enter.iter().chain(&rest).map(|word| (*word).to_owned()).collect());
        Self { holder, network: File::open(format!("/proc/{pid}/ns/net")).unwrap() }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let ours = self.network.metadata().unwrap().ino();
        for process in entries("/proc".into()) {
            let pid = process.file_name().and_then(|name| name.to_str()?.parse().ok());
            let is_inside = fs::metadata(process.join("ns/net")).is_ok_and(|it| it.ino() == ours);
            if let (Some(pid), true) = (pid, is_inside) {
                signal(pid, Signal::KILL);
            }
        }
        let _ = self.holder.wait();
    }
}

/// Runs a script on a host, asserts that it succeeds, and returns its output.
#[track_caller]
pub fn shell(team: &Team, script: &str) -> String {
    stdout_of(team.command("sh").arg("-c").arg(format!("PATH=$PATH:/usr/sbin:/sbin; {script}")))
}

/// Replaces a file in a host's `~/.ssh`.
pub fn write_ssh(team: &Team, name: &str, contents: &str) {
    let path = team.path("home/.ssh").join(name);
    fs::write(&path, contents).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
}
