//! Machines behind sockets: their listeners, their links, and delegating to them.

use std::fs;
use std::os::unix::net::UnixListener;

use recado_core::wire::HostToGuest;
use recado_testkit::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
fn agents_on_two_machines_ask_each_other() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (web, api) = (team.start("web"), lab.start("api"));
    assert_eq!(api.run(&["printenv", "HOME"]), lab.path("home").to_str().unwrap());
    api.idle();

    let asking = web.begin("request", json!({"to": "api", "text": "Which port?"}));
    api.await_notices(1);
    assert_has!(api.receive(), {"kind": "request", "from": "@web"});
    api.call("deliver", json!({"summary": "8080"}));
    assert_has!(asking.finish(), {"replied": true, "reply": "8080"});

    let listen = format!("unix:{}", lab.socket.display());
    let version = env!("CARGO_PKG_VERSION");
    assert_has!(lab.row(), {"listen": listen, "sessions": 1, "version": version});
}

#[test]
fn a_delegate_on_another_machine_gets_the_folder_named_or_a_new_one() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let lead = team.start("lead");
    let job = |title, folder: Option<&str>| {
        let job = json!({"title": title, "brief": title, "workspace": "lab", "folder": folder});
        let result = lead.call("delegate", job);
        if folder.is_some() {
            let held = team.rows(&["held"]);
            assert!(held[0].text("reason").starts_with("other_folder"), "{held:#?}");
            team.recado(&["approve", held[0].text("id")]);
        }
        (result, team.next_agent().info().folder)
    };
    let named = lab.folder("home/project");
    assert_eq!(job("here", Some("~/project")).1, named);
    let (result, fresh) = job("anywhere", None);
    assert!(fresh.starts_with(lab.home.work()));
    assert_has!(result, {"folder": fresh});
}

#[test]
fn inside_a_machine_there_is_no_host_and_no_operator() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let api = lab.start("api");
    stdout_of(lab.command("recado").args(["send", "api", "The build is done."]));
    assert_has!(api.receive(), {"from": "script"});

    let refused = lab.command("recado").arg("held").output().unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && said.contains("work only there"), "{said}");
    assert!(!lab.home.store().exists());
}

#[test]
fn a_machine_that_is_moved_or_removed_loses_its_link() {
    let team = Team::new();
    let [lab, ci] = team.machines(["lab", "ci"]);
    let (api, tests) = (lab.start("api"), ci.start("tests"));
    let mut moved = team.machine("lab");
    moved.socket = team.path("new/folder/lab.sock");

    for settings in [moved.settings(""), String::new()] {
        team.configure(&(settings + &ci.settings("")));
        team.await_state("api", "unreachable");
        assert!(!lab.socket.exists());
        assert_has!(ci.row(), {"state": "connected"});

        team.configure(&(lab.settings("") + &ci.settings("")));
        team.await_state("api", "busy");
    }
    tests.send("api", "Still there?");
    assert_has!(api.receive(), {"from": "@tests"});
}

#[test]
fn a_listener_that_cannot_be_bound_is_reported_and_affects_nothing_else() {
    let team = Team::new();
    let (lab, ci, mut thief) = (team.machine("lab"), team.machine("ci"), team.machine("thief"));
    fs::write(&lab.socket, "my notes").unwrap();
    thief.socket = team.home.operator_socket();
    team.configure(&[&lab, &ci, &thief].map(|it| it.settings("")).concat());
    ci.power_on();

    let problems = || team.recado(&["status"])["problems"].to_string();
    assert!(problems().contains("machines.lab.listen: cannot listen at"), "{}", problems());
    assert!(problems().contains("machines.thief.listen"));
    assert_eq!(fs::read_to_string(&lab.socket).unwrap(), "my notes");

    fs::remove_file(&lab.socket).unwrap();
    lab.power_on();
    assert!(!problems().contains("machines.lab"));
}

#[test]
fn a_lost_link_ends_no_session_and_the_next_sync_reports_who_exited() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (web, api, db) = (team.start("web"), lab.start("api"), lab.start("db"));
    let (kept, failed) = (team.request(&web, &api, "Port?"), team.request(&web, &db, "Schema?"));

    lab.kill_guest();
    team.await_state("api", "unreachable");
    db.exit(3);
    web.send("api", "No hurry.");
    assert_has!([team.exchange(&kept), team.exchange(&failed)], [{"status": "working"}, {"status": "working"}]);

    team.kill_host();
    lab.power_on();
    team.await_status(&failed, "failed");
    assert_eq!(api.inbox_texts(), ["No hurry."]);
    api.call("deliver", json!({"summary": "8080"}));
    team.await_status(&kept, "delivered");
}

#[test]
fn a_machine_that_goes_silent_is_unreachable_and_an_idle_one_is_not() {
    let team = Team::new();
    let [idle, lab] = team.machines(["idle", "lab"]);
    let _api = lab.start("api");
    signal(lab.guest_pid(), Signal::STOP);
    team.await_state("api", "unreachable");

    let log = fs::read_to_string(team.home.path().join("idle-guest.log")).unwrap();
    assert_eq!(log.matches("connected to the host").count(), 1, "{log}");
    assert_has!(idle.row(), {"state": "connected"});
    signal(lab.guest_pid(), Signal::CONT);
    team.await_state("api", "busy");
}

#[test]
fn a_guest_reconnects_when_its_host_goes_silent() {
    let team = Team::new();
    let lab = team.machine("lab");
    let listener = UnixListener::bind(&lab.socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    let accept = || FrameStream::new(eventually("the guest to dial", || listener.accept().ok()).0);
    lab.start_guest();

    let mut host = accept();
    host.send_as_host(&HostToGuest::Welcome { version: recado_core::wire::VERSION });
    host.send_as_host(&HostToGuest::Settings("{}"));
    host.send_as_host(&HostToGuest::Ping);
    host.await_hang_up();
    assert!(accept().next_frame().is_some());
}

#[test]
fn attach_goes_through_the_machines_own_command() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let api = lab.start("api");
    let mut attach = team.command("recado");
    let refused = attach.args(["attach", "api"]).env("TMUX", "elsewhere").output().unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(said.contains("no `attach` command") && said.contains(&api.id), "{said}");
    assert!(api.try_run(&["recado", "pane", &api.id]).stderr.contains("operator's"));

    let command = json!(lab.wrap_command_line(&["recado", "pane", "{session}"]));
    team.configure(&lab.settings(&format!("attach = {command}")));
    until("the settings to apply", || lab.row()["attach"] == command);
    team.user_tmux(&["new-session", "-d", "recado", "attach", "api"]);
    let mut clients = lab.command("tmux");
    clients.arg("-S").arg(lab.home.tmux_socket()).args(["list-clients", "-F", "#{pane_id}"]);
    until("the terminal to show the pane", || stdout_of(&mut clients) == api.pane());
}

#[test]
fn an_attach_command_that_runs_ssh_does_not_forward_the_ssh_agent() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let api = lab.start("api");
    team.write("home/ssh.sh", "#!/bin/sh\necho \"$@\"\n");
    stdout_of(team.command("install").arg("ssh.sh").arg(team.path("bin/ssh")));
    team.configure(&lab.settings("attach = ['ssh', '-t', 'lab', '{session}']"));
    until("the settings to apply", || !lab.row()["attach"].is_null());
    let line = stdout_of(team.command("recado").args(["attach", "api"]).env("TMUX", "elsewhere"));
    assert_eq!(line, format!("-a -x -t lab {}", api.id));
}

#[test]
fn a_second_guest_gets_the_machine_only_when_the_first_is_gone() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let api = lab.start("api");
    let mut clone = team.machine("clone");
    clone.socket = lab.socket.clone();
    clone.start_guest();
    until("the second guest to be turned away", || {
        let log = fs::read_to_string(team.home.path().join("clone-guest.log")).unwrap();
        log.contains("another guest serves lab already")
    });
    team.start("web").send("api", "Still there?");
    assert_eq!(api.inbox_texts(), ["Still there?"]);
    team.await_unread(&api, 0);

    // This simulates a paused VM, whose link stays open but silent.
    signal(lab.guest_pid(), Signal::STOP);
    team.await_state("api", "ended");
    lab.await_state("connected");
}

#[test]
fn a_guest_whose_folder_is_removed_exits_for_its_successor() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let leftover = lab.guest_pid();
    fs::rename(lab.home.path(), lab.path("old")).unwrap();
    fs::remove_file(lab.path("old").join(lab.home.guest_lock().file_name().unwrap())).unwrap();
    lab.start_guest();
    until("the leftover guest to exit", || !is_alive(leftover));
    lab.await_state("connected");
    lab.start("api").call("list_peers", json!({}));
}
