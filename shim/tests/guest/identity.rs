//! How the guest identifies callers.

use std::os::unix::process::CommandExt;
use std::process::Child;

use recado_core::wire::{Caller, GuestToHost, HostToGuest, Order};
use recado_core::{Activity, Obstacle};
use recado_sys::process::Process;

use crate::rig::{ONE, Rig, TWO, has, waiting_shim, written};

/// A script that runs outside tmux. Dropping it kills its process group.
struct Outsider(Child);

impl Outsider {
    fn start(rig: &Rig, name: &str, lines: &str, arguments: &[&str]) -> Self {
        rig.script(name, &format!("#!/bin/sh\n{lines}\nwait\n"));
        let mut command = rig.command(rig.path(name).to_str().unwrap());
        Self(command.args(arguments).process_group(0).spawn().unwrap())
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        Process::of(self.0.id()).into_iter().for_each(Process::kill_group);
        self.0.wait().unwrap();
    }
}

fn caller(rig: &mut Rig) -> Caller {
    rig.expect(|frame| match frame {
        GuestToHost::Call { caller, .. } => Some(caller),
        GuestToHost::Join { .. } => panic!("it asked to join"),
        _ => None,
    })
}

fn joining(rig: &mut Rig) -> (u64, String) {
    rig.expect(|frame| match frame {
        GuestToHost::Join { token, agent, .. } => Some((token, agent.into())),
        _ => None,
    })
}

#[test]
fn an_agent_is_identified_from_its_start_whatever_its_variables_say() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    let lines = format!("export RECADO_SESSION={ONE} TMUX_PANE=%0\n{}\nwait", waiting_shim("out"));
    rig.script("quick", &format!("#!/bin/sh\n{lines}"));
    rig.define("quick", "command = ['quick']");
    rig.launch(TWO, &rig.plan(TWO, "quick"));
    rig.presence(TWO, |presence| presence.shim && presence.activity == Activity::Busy);
    assert_eq!(caller(&mut rig), Caller::Session(TWO));
}

#[test]
fn only_an_unmarked_command_at_a_terminal_is_the_operator() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    rig.tmux(&["new-session", "-d", "recado-shim", "send", "a", "b"]);
    assert_eq!(caller(&mut rig), Caller::Operator);
    let marker = format!("RECADO_SESSION={ONE}");
    rig.tmux(&["new-session", "-d", "env", &marker, "recado-shim", "send", "a", "b"]);
    assert_eq!(caller(&mut rig), Caller::Script);
    rig.inside(ONE, "env -u RECADO_SESSION recado-shim send a b </dev/tty >/dev/tty 2>&1 &");
    assert_eq!(caller(&mut rig), Caller::Session(ONE));
}

#[test]
fn an_agent_inside_anothers_shell_is_not_that_session() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    rig.script(
        "claude",
        &format!("#!/bin/sh\nrecado-shim hook idle\n{}\nwait", waiting_shim("out")),
    );
    rig.inside(ONE, "claude &");
    assert!(
        written(rig.agent_folder(ONE).join("out"), "no_identity").contains("recado run claude")
    );
    assert_eq!(rig.drain(), [""; 0]);
}

#[test]
fn a_launcher_script_is_no_other_agent() {
    let mut rig = Rig::new();
    rig.script("claude", &format!("#!/bin/sh\n{}\nwait", waiting_shim("out")));
    rig.script("launcher", "#!/bin/sh\nclaude\necho bye");
    rig.define("launcher", "command = ['launcher']");
    rig.launch(ONE, &rig.plan(ONE, "launcher"));
    assert_eq!(caller(&mut rig), Caller::Session(ONE));
}

#[test]
fn a_shared_daemon_has_no_identity() {
    let mut rig = Rig::new();
    let _daemon = Outsider::start(&rig, "codex", &waiting_shim("out"), &["app-server"]);
    assert!(written(rig.path("out"), "no_identity").contains("daemon"));
    assert_eq!(rig.drain(), [""; 0]);
}

#[test]
fn an_agent_opened_by_hand_joins_once_and_is_never_ended() {
    let mut rig = Rig::new();
    let wrapped = waiting_shim("out").replace("recado-shim mcp", "sh -c 'recado-shim mcp; true'");
    let agent =
        Outsider::start(&rig, "claude", &format!("{}\n{wrapped}", waiting_shim("out")), &[]);
    let (token, name) = joining(&mut rig);
    assert_eq!(name, "claude");
    rig.kill_guest();
    rig.start_guest();
    assert_eq!(joining(&mut rig).0, token);
    rig.send(&HostToGuest::Joined(token, Ok(ONE)));
    rig.presence(ONE, |presence| presence.obstacle == Some(Obstacle::NoRoute));
    assert_eq!([caller(&mut rig), caller(&mut rig)], [Caller::Session(ONE); 2]);

    rig.order(ONE, Order::End);
    rig.order(ONE, Order::Become(TWO));
    assert_eq!(caller(&mut rig), Caller::Session(TWO));
    assert_eq!(recado_roster::session_of(&rig.home, agent.0.id()), Some(TWO));
    assert!(!has(&rig.drain(), &["Ended"]));
    drop(agent);
    assert_eq!(rig.ending(TWO), "exited: ");
}

#[test]
fn a_refused_join_gives_the_hosts_cause() {
    let mut rig = Rig::new();
    let _agent = Outsider::start(&rig, "client", &waiting_shim("out"), &[]);
    let output = rig.path("out");
    let refuse = |rig: &mut Rig| {
        rig.send(&HostToGuest::Ping);
        let token = rig.expect(|frame| match frame {
            GuestToHost::Join { token, .. } => Some(Some(token)),
            _ => Some(None),
        });
        token.inspect(|&token| rig.send(&HostToGuest::Joined(token, Err("the host is full"))));
        std::fs::read_to_string(&output).ok().filter(|text| text.contains("the host is full"))
    };
    assert!(crate::rig::until(|| refuse(&mut rig)).contains("no_identity"));
}
