//! Links over the real `ssh` and `sshd`.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use super::network::{Network, shell, write_ssh};
use super::*;

/// Gives `ssh` on the near host an askpass program, and returns the file in which it logs prompts.
fn log_prompts(network: &mut Network) -> PathBuf {
    let near = &mut network.near;
    let (program, prompts) = (near.path("askpass"), near.path("prompts"));
    fs::write(&program, format!("#!/bin/sh\necho \"$1\" >>{}\necho no\n", prompts.display()))
        .unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    near.set_env("SSH_ASKPASS", program);
    near.set_env("SSH_ASKPASS_REQUIRE", "force");
    prompts
}

/// Asserts that Recado's `ssh` has not prompted. As a control, it asserts that a plain `ssh` does
/// prompt with `question`.
#[track_caller]
fn assert_no_prompt(near: &Team, prompts: &Path, question: &str) {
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
    network.configure_link();
    let [web, builder] = start_agents(near, far);
    messaging::run_all_scenarios(near, far, [&web, &builder]);

    let listening = |team| shell(team, "ss --no-header --listening --numeric --tcp --udp");
    assert_eq!(listening(near), "");
    let listening = listening(far);
    assert!(listening.lines().count() == 1 && listening.contains(":2222"), "{listening}");
    let logins = fs::read_to_string(far.home.path().join("sshd.log")).unwrap();
    assert_eq!(logins.matches("Accepted publickey").count(), 1, "{logins}");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_network_outage_during_a_transfer_is_noticed_at_both_ends_and_loses_nothing() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    network.configure_link();
    let [web, builder] = start_agents(near, far);

    // At this rate the file takes minutes.
    shell(near, "tc qdisc add dev eth0 root tbf rate 2mbit burst 32k latency 100ms");
    let source = write_test_file(near.path("web/source"), 32 << 20);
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
    far.await_no_link(NEAR_NAME);
    assert!(pulled.elapsed() < Duration::from_secs(30), "noticed after {:?}", pulled.elapsed());
    assert_has!(sending.finish(), {"status": "queued"});

    shell(near, "tc qdisc delete dev eth0 root");
    shell(far, "ip link set eth0 up");
    assert!(received_file(far, &builder.receive()) == source);
    web.send(BUILDER, "Last.");
    assert_has!(builder.receive(), {"text": "Last."});
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_link_through_a_jump_host_recovers_after_either_host_is_killed() {
    let network = Network::new();
    let Network { near, far, .. } = &network;
    shell(far, "ip link set lo up");
    shell(near, "sed 's/^Host build/Host inner/' .ssh/config >inner && cat inner >>.ssh/config");
    shell(near, "echo 'ProxyJump build' >>.ssh/config");
    near.configure("[hosts.build]\nssh = 'inner'");
    let [web, builder] = start_agents(near, far);

    for (victim, text) in [(near, "One?"), (far, "Two?")] {
        let asking = web.begin("request", message(BUILDER, text));
        assert_has!(receive_from_peers::<1>(&builder), [{"text": text}]);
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
    let prompts = log_prompts(&mut network);
    let Network { near, far, .. } = &network;
    let key = fs::read_to_string(far.path("home/.ssh/authorized_keys")).unwrap();
    write_ssh(far, "authorized_keys", "");
    shell(near, "echo 'BatchMode no' >>.ssh/config");
    network.configure_link();

    await_problem(near, "refused key");
    assert_no_prompt(near, &prompts, "password");
    assert!(stdout_of(near.command("recado").arg("status")).contains("refused key"));

    // This key can only run `recado link`, under a fixed host name.
    far.start("builder");
    write_ssh(far, "authorized_keys", &format!("restrict,command=\"recado link --as desk\" {key}"));
    near.await_mirrored(&["builder"]);
    far.await_link("desk");
    assert_has!(near.host_row("build"), {"problem": null});
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn an_unknown_host_key_is_reported_and_not_taken_on_trust() {
    let mut network = Network::new();
    let prompts = log_prompts(&mut network);
    let near = &network.near;
    write_ssh(near, "known_hosts", "");
    network.configure_link();

    await_problem(near, "unknown host key");
    assert_no_prompt(near, &prompts, "authenticity");
    assert_eq!(fs::read_to_string(near.path("home/.ssh/known_hosts")).unwrap(), "");
}

#[test]
#[ignore = "needs OpenSSH, iproute2 and user namespaces"]
fn a_missing_recado_is_reported() {
    let network = Network::new();
    fs::remove_file(network.far.path("login/recado")).unwrap();
    network.configure_link();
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
            network.configure_link();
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
fn the_ssh_agent_is_never_forwarded() {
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
