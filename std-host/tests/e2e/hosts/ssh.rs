//! Over the real `ssh` and `sshd`.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use super::network::{Network, shell, write_ssh};
use super::*;

/// Has `ssh` on the near host ask a program for what it would ask a person, and gives the file in
/// which that keeps the questions.
fn catch_prompts(network: &mut Network) -> PathBuf {
    let near = &mut network.near;
    let (program, prompts) = (near.path("askpass"), near.path("prompts"));
    fs::write(&program, format!("#!/bin/sh\necho \"$1\" >>{}\necho no\n", prompts.display()))
        .unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    near.set_env("SSH_ASKPASS", program);
    near.set_env("SSH_ASKPASS_REQUIRE", "force");
    prompts
}

/// Checks that Recado's `ssh` has asked nothing, where one that is run by hand asks this.
#[track_caller]
fn assert_unasked(near: &Team, prompts: &Path, question: &str) {
    assert!(!prompts.exists(), "{:?}", fs::read_to_string(prompts));
    shell(near, "! ssh -o NumberOfPasswordPrompts=1 build true");
    let asked = fs::read_to_string(prompts).unwrap();
    assert!(asked.contains(question), "{asked}");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn agents_on_two_hosts_work_together() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    network.dial();
    let [web, builder] = cast(near, far);
    talking::all_of_it(near, far, [&web, &builder]);

    let listening = |team| shell(team, "ss --no-header --listening --numeric --tcp --udp");
    assert_eq!(listening(near), "");
    let listening = listening(far);
    assert!(listening.lines().count() == 1 && listening.contains(":2222"), "{listening}");
    let logins = fs::read_to_string(far.home.path().join("sshd.log")).unwrap();
    assert_eq!(logins.matches("Accepted publickey").count(), 1, "{logins}");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_cable_that_is_pulled_during_a_file_is_noticed_at_both_ends_and_loses_nothing() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    network.dial();
    let [web, builder] = cast(near, far);

    // At this rate the file takes minutes.
    shell(near, "tc qdisc add dev eth0 root tbf rate 2mbit burst 32k latency 100ms");
    let source = noise(near.path("web/source"), 32 << 20);
    let sending =
        web.begin("send_message", json!({"to": BUILDER, "text": "Here.", "files": "source"}));
    until("the file to begin", || {
        entries(far.home.inbox()).iter().any(|it| it.join("source").exists())
    });
    near.start("docs").send(BUILDER, "Past the file.");
    assert_has!(builder.receive(), {"text": "Past the file."});

    shell(far, "ip link set eth0 down");
    let pulled = Instant::now();
    near.await_no_link("build");
    far.await_no_link(NEAR);
    assert!(pulled.elapsed() < Duration::from_secs(30), "noticed after {:?}", pulled.elapsed());
    assert_has!(sending.finish(), {"status": "queued"});

    shell(near, "tc qdisc delete dev eth0 root");
    shell(far, "ip link set eth0 up");
    assert!(landed(far, &builder.receive()) == source);
    web.send(BUILDER, "Last.");
    assert_has!(builder.receive(), {"text": "Last."});
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn either_host_is_killed_and_the_link_comes_back_through_a_jump_host() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    shell(far, "ip link set lo up");
    shell(near, "sed 's/^Host build/Host inner/' .ssh/config >inner && cat inner >>.ssh/config");
    shell(near, "echo 'ProxyJump build' >>.ssh/config");
    near.configure("[hosts.build]\nssh = 'inner'");
    let [web, builder] = cast(near, far);

    for (victim, text) in [(near, "One?"), (far, "Two?")] {
        let asking = web.begin("request", message(BUILDER, text));
        assert_has!(from_peers::<1>(&builder), [{"text": text}]);
        await_working([near, far]);
        victim.kill_host();
        builder.call("deliver", json!({"summary": text}));
        assert_has!(asking.finish(), {"replied": true, "reply": text});
    }
    until("one connection to be left", || {
        shell(near, "ss --no-header --tcp state established").lines().count() == 1
    });
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_refused_key_is_reported_and_no_password_is_asked_for() {
    let mut network = Network::new();
    let prompts = catch_prompts(&mut network);
    let Network { near, far, .. } = &network;
    let key = fs::read_to_string(far.path("home/.ssh/authorized_keys")).unwrap();
    write_ssh(far, "authorized_keys", "");
    shell(near, "echo 'BatchMode no' >>.ssh/config");
    network.dial();

    await_problem(near, "refused key");
    assert_unasked(near, &prompts, "password");
    assert!(stdout_of(near.command("recado").arg("status")).contains("refused key"));

    // A key that can do nothing else, and that says whose it is.
    far.start("builder");
    write_ssh(far, "authorized_keys", &format!("restrict,command=\"recado link --as desk\" {key}"));
    near.await_mirrored(&["builder"]);
    far.await_link("desk");
    assert_has!(near.host("build"), {"problem": null});
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn an_unknown_host_key_is_reported_and_not_taken_on_trust() {
    let mut network = Network::new();
    let prompts = catch_prompts(&mut network);
    let near = &network.near;
    write_ssh(near, "known_hosts", "");
    network.dial();

    await_problem(near, "unknown host key");
    assert_unasked(near, &prompts, "authenticity");
    assert_eq!(fs::read_to_string(near.path("home/.ssh/known_hosts")).unwrap(), "");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_missing_recado_is_reported() {
    let network = Network::new();
    fs::remove_file(network.far.path("login/recado")).unwrap();
    network.dial();
    await_problem(&network.near, "missing `recado`");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn recado_is_found_in_both_install_folders_with_every_login_shell_here() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    let users = fs::read_to_string(far.path("passwd")).unwrap();
    let path = env::var_os("PATH").unwrap();
    let find = |name| env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
    let mut program = far.path("login/recado");
    for login in ["sh", "bash", "zsh", "tcsh", "fish"].into_iter().filter_map(find) {
        fs::write(far.path("passwd"), users.replace("/bin/sh", login.to_str().unwrap())).unwrap();
        for folder in ["home/.cargo/bin", "home/.local/bin"] {
            println!("with {} and {folder}", login.display());
            let installed = far.folder(folder).join("recado");
            fs::rename(&program, &installed).unwrap();
            program = installed;
            network.dial();
            near.await_link("build");
            near.configure("");
            until("the link to end", || {
                shell(near, "ss --no-header --tcp state established").is_empty()
            });
        }
    }
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn no_way_to_link_forwards_the_ssh_agent() {
    let mut network = Network::new();
    let socket = network.near.path("agent.sock");
    network.near.set_env("SSH_AUTH_SOCK", &socket);
    let Network { near, far, .. } = &network;
    shell(near, "ssh-agent -a $SSH_AUTH_SOCK >/dev/null && echo 'ForwardAgent yes' >>.ssh/config");
    // sshd runs this at each login.
    write_ssh(far, "rc", "echo ${SSH_AUTH_SOCK:+forwarded}. >>logins\n");
    let logins = || fs::read_to_string(far.path("home/logins")).unwrap();
    shell(near, "ssh build true");
    assert_eq!(logins(), "forwarded.\n");

    near.configure(
        "[hosts.build]\nssh = 'build'\n[hosts.own]\ncommand = ['ssh', 'build', 'recado', 'link']",
    );
    near.recado(&["machines"]);
    until("both to log in", || logins().lines().count() >= 3);
    assert_eq!(logins().matches("forwarded").count(), 1, "{}", logins());
}
