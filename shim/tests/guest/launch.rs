//! Starting agents, and telling how they end.

use std::fs;

use recado_core::wire::ProjectFile::{self, Absent};
use recado_core::wire::{Order, Report};
use recado_core::{MessageId, SessionId};
use recado_profile::{Inherit, Place, Plan};
use recado_sys::process::Process;

use crate::rig::{ONE, Rig, TWO, has, pane, until, written};

fn kill(rig: &Rig, pid: u32) {
    rig.shell(r#"kill "$1""#, &[&pid.to_string()]);
    until(|| Process::of(pid).is_none().then_some(()));
}

#[test]
fn arguments_and_variables_arrive_as_they_are() {
    let mut rig = Rig::new();
    let mut plan = rig.plan(ONE, "plain");
    let awkward = [
        ";",
        "a;",
        "#{pid} #(touch x)",
        "$(touch x) `'\"",
        "two\nlines",
        "",
        "ñ",
        &"x".repeat(100_000),
    ];
    plan.args.extend(awkward.map(String::from));
    let path = format!("{}:/usr/bin:/bin", rig.path("").display());
    let given = [
        ("PATH", &*path),
        ("KEY", "s3cret"),
        ("CLAUDECODE", "1"),
        ("TMUX_PANE", "%99"),
        ("RECADO_SESSION", "other"),
    ];
    plan.shell = Some(given.map(|(name, value)| (name.into(), value.into())).into());
    plan.inherit = Inherit::Shell;
    rig.launch(ONE, &plan);

    let variables = written(rig.agent_folder(ONE).join("variables"), "KEY=s3cret\n");
    assert!(variables.contains(&format!("RECADO_SESSION={ONE}\n")));
    assert!(variables.contains("TMUX_PANE=%0\n") && !variables.contains("CLAUDECODE"));
    let arguments = fs::read_to_string(rig.agent_folder(ONE).join("arguments")).unwrap();
    assert_eq!(arguments.split_terminator('\0').collect::<Vec<_>>(), awkward);
    rig.shell(r#"! grep -rq s3cret "$RECADO_HOME""#, &[]);
    assert!(!rig.tmux(&["show-environment", "-g"]).contains("s3cret"));
}

#[test]
fn a_launch_that_cannot_start_says_why() {
    let mut rig = Rig::new();
    rig.define("missing", "command = ['no-such-agent']");
    // tmux sometimes drops what a program writes just as it exits.
    let early = "echo please log in; until tmux capture-pane -p | grep -q log; do :; done; exit 3";
    rig.define("early", &format!("command = ['sh', '-c', '{early}']"));
    let nowhere = Plan { place: Place::Folder("~/nowhere".into()), ..rig.plan(ONE, "plain") };
    let cases = [
        (rig.plan(ONE, "missing"), "failed: no-such-agent is not on the PATH"),
        (rig.plan(ONE, "unknown"), "failed: there is no agent \"unknown\""),
        (nowhere, "failed: cannot use the folder"),
        (rig.plan(ONE, "early"), "exited: exit status 3:\nplease log in"),
    ];
    for (id, (plan, expected)) in (1..).map(SessionId).zip(cases) {
        rig.launch(id, &plan);
        let ending = rig.ending(id);
        assert!(ending.starts_with(expected), "{ending}");
        rig.launch(id, &plan);
        assert_eq!(rig.ending(id), ending, "a repeat is answered, not tried");
    }
}

#[test]
fn a_guest_killed_at_any_moment_of_a_launch_starts_one_agent() {
    let mut rig = Rig::new();
    let ids: Vec<_> = (1..=16).map(SessionId).collect();
    for &id in &ids {
        let plan = rig.plan(id, "plain");
        rig.launch(id, &plan);
        // This only varies the moment. Every moment has to work.
        std::thread::sleep(std::time::Duration::from_micros(id.0 * 700));
        rig.kill_guest();
        rig.start_guest();
        rig.launch(id, &plan);
        rig.launch(id, &plan);
        rig.presence(id, |_| true);
    }
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), ids.len());
    for id in ids {
        let pid =
            written(rig.agent_folder(id).join("starts"), "\n").trim().parse().expect("one start");
        assert_eq!(recado_roster::session_of(&rig.home, pid), Some(id));
    }
}

#[test]
fn an_exit_is_distinguished_from_a_lost_server() {
    let mut rig = Rig::new();
    let three = SessionId(3);
    let [first, ..] = [ONE, TWO, three].map(|id| rig.start(id, "plain"));
    rig.inside(ONE, "recado-shim hook busy");
    kill(&rig, first);
    assert_eq!(rig.ending(ONE), "exited: signal 15");
    rig.tmux(&["kill-pane", "-t", &pane(TWO)]);
    assert_eq!(rig.ending(TWO), "exited: its pane was closed");
    recado_tmux::kill_server(&rig.home).unwrap();
    assert_eq!(rig.ending(three), "lost");
}

#[test]
fn what_happened_while_the_guest_was_down_is_in_its_sync() {
    let mut rig = Rig::new();
    let [first, second] = [ONE, TWO].map(|id| rig.start(id, "plain"));
    let payload = r#"{"session_id":"talk-7","permission_mode":"plan"}"#;
    rig.inside(TWO, &format!("echo '{payload}' | recado-shim hook dialog --class bypass"));
    rig.kill_guest();
    kill(&rig, first);
    let sync = rig.start_guest();
    assert!(has(&sync, &["SessionId(1)", "Exited"]) && !has(&sync, &["SessionId(1)", "Alive"]));
    for words in
        [["Alive", "Dialog"], ["Alive", "Bypass"], ["Conversation", "talk-7"], ["Mode", "plan"]]
    {
        assert!(has(&sync, &words), "{words:?}");
    }

    rig.kill_guest();
    recado_tmux::kill_server(&rig.home).unwrap();
    until(|| Process::of(second).is_none().then_some(()));
    let sync = rig.start_guest();
    assert!(has(&sync, &["SessionId(1)", "Exited"]) && has(&sync, &["SessionId(2)", "Lost"]));

    [ONE, TWO].into_iter().for_each(|id| rig.order(id, Order::Forget));
    rig.drain();
    rig.kill_guest();
    assert_eq!(rig.start_guest(), [""; 0]);
}

#[test]
fn end_stops_an_agent_that_ignores_the_hang_up() {
    let mut rig = Rig::new();
    rig.define("deaf", "command = ['sh', '-c', 'trap \"\" HUP; echo $$ >pid; sleep 90']");
    rig.launch(ONE, &rig.plan(ONE, "deaf"));
    let pid = written(rig.agent_folder(ONE).join("pid"), "\n").trim().parse().unwrap();
    rig.order(ONE, Order::End);
    assert!(rig.ending(ONE).starts_with("exited"));
    assert_eq!(Process::of(pid), None);
}

#[test]
fn attaching_shows_the_pane_and_a_launch_takes_no_focus() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    let attach = recado_roster::attach_command(&rig.home, ONE).unwrap();
    let mut terminal = vec!["new-session", "-d", "-s", "terminal", "env", "-u", "TMUX", "tmux"];
    terminal.extend(attach.get_args().map(|argument| argument.to_str().unwrap()));
    rig.tmux(&terminal);
    let shown = |rig: &Rig| rig.tmux(&["list-clients", "-F", "#{window_name}"]);
    until(|| (shown(&rig) == ONE.to_string()).then_some(()));
    rig.start(TWO, "plain");
    assert_eq!(shown(&rig), ONE.to_string());
    assert!(recado_roster::attach_command(&rig.home, SessionId(3)).is_err());
}

#[test]
fn the_project_file_is_reported_before_the_first_presence() {
    let mut rig = Rig::new();
    let cases = [
        ("true", ProjectFile::Absent),
        ("printf x >$1", ProjectFile::Present(b"x")),
        ("mkfifo $1", ProjectFile::Unreadable("it is not a regular file")),
        ("head -c 16385 /dev/zero >$1", ProjectFile::Unreadable("it is larger than 16 KiB")),
    ];
    for (id, (make, expected)) in (1..).map(SessionId).zip(cases) {
        let plan = rig.plan(id, "plain");
        rig.shell(make, &[&format!("{id}/.recado.toml")]);
        rig.launch(id, &plan);
        rig.report(id, |report| {
            (!matches!(report, Report::Placed { .. } | Report::Repository(_)))
                .then(|| assert_eq!(report, Report::Project([expected, Absent, Absent, Absent])))
        });
    }
}

#[test]
fn discard_removes_one_messages_files_and_follows_no_link() {
    let mut rig = Rig::new();
    let [gone, kept] = [MessageId(7), MessageId(8)].map(|id| id.to_string());
    // Create a staging folder, text files like the shim's, and a folder with no files left in it.
    let make = "mkdir -p mine home/inbox/$1.0.partial home/inbox/$3/$1/a; touch mine/file
                cd home/inbox; touch -d @0 $3/$1.txt $3/$2.txt; ln -s ../../../mine $1.0.partial/link";
    rig.shell(make, &[&gone, &kept, &ONE.to_string()]);
    rig.order(ONE, Order::Discard(MessageId(7)));
    let left = format!(".\n./{ONE}\n./{ONE}/{kept}.txt");
    until(|| (rig.shell("cd home/inbox; find . || true", &[]) == left).then_some(()));
    assert!(rig.path("mine/file").exists());

    rig.order(ONE, Order::Discard(MessageId(8)));
    until(|| rig.shell("ls home/inbox", &[]).is_empty().then_some(()));
}

#[test]
fn many_launches_at_once_share_one_new_server() {
    let mut rig = Rig::new();
    let plans: Vec<_> = (1..=40).map(SessionId).map(|id| (id, rig.plan(id, "plain"))).collect();
    plans.iter().for_each(|(id, plan)| rig.launch(*id, plan));
    for (id, _) in &plans {
        written(rig.agent_folder(*id).join("starts"), "\n");
    }
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), plans.len());
    assert!(!has(&rig.drain(), &["Ended"]));
}
