//! How the guest tracks what agents are doing, and when it types at them.

use std::io::read_to_string;
use std::os::unix::net::UnixListener;

use recado_core::wire::{GuestToHost, HostToGuest, Order, Report};
use recado_core::{Activity, MessageId, Notice, Obstacle};

use crate::rig::{ONE, Rig, has, pane, until, waiting_shim, written};

fn notice(number: u32, through: u64) -> Notice {
    Notice { number, through: MessageId(through), urgent: false }
}

/// The text of the first notice.
fn text() -> String {
    notice(1, 10).to_string()
}

fn order_notice(rig: &mut Rig, number: u32, through: u64) {
    rig.order(ONE, Order::Notice(Some(notice(number, through))));
}

fn noticed(rig: &mut Rig) -> Notice {
    rig.report(ONE, |report| match report {
        Report::Noticed(notice) => Some(notice),
        _ => None,
    })
}

fn obstructed(rig: &mut Rig, obstacle: Obstacle) {
    rig.presence(ONE, |presence| presence.obstacle == Some(obstacle));
}

fn idle(agent: &str) -> Rig {
    let mut rig = Rig::new();
    rig.start(ONE, agent);
    rig.inside(ONE, "recado-shim hook idle");
    rig.activity(ONE, Activity::Idle);
    rig
}

fn keys(rig: &Rig, keys: &[&str]) {
    rig.tmux(&[&["send-keys", "-t", &pane(ONE)], keys].concat());
}

fn screen(rig: &Rig) -> String {
    rig.tmux(&["capture-pane", "-p", "-t", &pane(ONE)])
}

/// Replaces the row below the prompt.
fn show(rig: &Rig, text: &str) {
    rig.inside(ONE, &format!(r"printf '\0337\033[2H\033[K{text}\0338' >/dev/tty"));
}

/// Puts a tmux on the guest's `PATH` that runs `line` first, with `$real` as the real one.
fn wrap_tmux(rig: &Rig, line: &str) {
    let real = rig.shell("command -v tmux", &[]);
    rig.script("wrapper", &format!("#!/bin/sh\nreal={real}\n{line}\nexec $real \"$@\"\n"));
    rig.shell("mv wrapper tmux", &[]);
}

/// Makes tmux paste, and then block until a file called `go` exists.
fn stall_after_paste(rig: &Rig) {
    wrap_tmux(
        rig,
        r#"case "$*" in *paste-buffer*) $real "$@"; until [ -e go ]; do sleep 0.01; done; exit; esac"#,
    );
}

#[test]
fn each_number_is_given_once_even_across_a_restart() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    rig.inside(ONE, "recado-shim hook busy");
    order_notice(&mut rig, 1, 10);
    order_notice(&mut rig, 1, 11);
    rig.drain();
    rig.inside(ONE, "recado-shim hook idle");
    assert_eq!(noticed(&mut rig), notice(1, 11));
    rig.kill_guest();
    rig.start_guest();
    order_notice(&mut rig, 1, 12);
    assert_eq!(noticed(&mut rig), notice(1, 11));
    keys(&rig, &["mine", "Enter"]);
    assert_eq!(rig.typed(ONE, 2), [notice(1, 11).to_string(), "mine".into()]);
}

#[test]
fn a_launch_prompt_is_the_notice_only_where_the_profile_has_a_place_for_it() {
    for (agent, typed) in [("plain", &["mine"][..]), ("screened", &[&text(), "mine"])] {
        let mut rig = Rig::new();
        let mut plan = rig.plan(ONE, agent);
        plan.prompt = Some(Notice::BRIEFING.into());
        rig.define("plain", "command = ['agent', '.', '{prompt}']");
        plan.args.retain(|_| agent == "screened");
        let plan = &serde_json::to_string(&plan).unwrap();
        rig.order(ONE, Order::Launch { number: 1, notice: Some(notice(1, 10)), plan });
        assert_eq!(noticed(&mut rig), notice(1, 10));
        keys(&rig, &["mine", "Enter"]);
        assert_eq!(rig.typed(ONE, typed.len()), typed);
    }
}

#[test]
fn a_notice_waits_for_a_draft_copy_mode_and_a_dialog() {
    let mut rig = idle("screened");
    keys(&rig, &["half a thought"]);
    until(|| screen(&rig).contains("thought").then_some(()));
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Draft);
    keys(&rig, &["Enter", ";", "copy-mode", "-t", &pane(ONE)]);
    obstructed(&mut rig, Obstacle::CopyMode);
    // The agent clears its screen after each line, which would take the dialog with it.
    until(|| (screen(&rig) == ">").then_some(()));
    show(&rig, "Allow?");
    rig.activity(ONE, Activity::Dialog);
    keys(&rig, &["-X", "cancel"]);
    assert_eq!(screen(&rig), ">\nAllow?");

    show(&rig, "");
    assert_eq!(noticed(&mut rig), notice(1, 10));
    assert_eq!(rig.typed(ONE, 2), ["half a thought", &text()]);
}

#[test]
fn nothing_is_typed_at_a_shell() {
    let mut rig = Rig::new();
    rig.define("quitter", "command = ['sh', '-c', 'recado-shim hook idle </dev/null; exec sh']");
    rig.launch(ONE, &rig.plan(ONE, "quitter"));
    rig.activity(ONE, Activity::Idle);
    until(|| (!screen(&rig).is_empty()).then_some(()));
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Shell);
    assert!(!screen(&rig).contains("recado"));
}

#[test]
fn a_dialog_that_opens_after_the_paste_gets_no_enter_and_our_text_is_taken_back() {
    let mut rig = idle("screened");
    stall_after_paste(&rig);
    order_notice(&mut rig, 1, 10);
    until(|| screen(&rig).contains(Notice::TEXT).then_some(()));
    show(&rig, "Allow?");
    rig.shell("touch go", &[]);
    rig.activity(ONE, Activity::Dialog);
    rig.order(ONE, Order::Notice(None));
    show(&rig, "");
    until(|| (screen(&rig) == ">").then_some(()));
    keys(&rig, &["mine", "Enter"]);
    assert_eq!(rig.typed(ONE, 1), ["mine"]);
    assert!(!has(&rig.drain(), &["Noticed"]));
}

#[test]
fn what_the_operator_types_beside_a_notice_is_neither_sent_nor_cleared() {
    let mut rig = idle("screened");
    wrap_tmux(
        &rig,
        r#"case "$*" in *paste-buffer*) exec $real "$@" ';' send-keys -t %0 mine; esac"#,
    );
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Draft);
    rig.order(ONE, Order::Notice(None));
    rig.presence(ONE, |presence| presence.obstacle.is_none());
    keys(&rig, &["!", "Enter"]);
    assert_eq!(rig.typed(ONE, 1), [format!("{}mine!", text())]);
}

#[test]
fn a_notice_that_a_killed_guest_has_pasted_is_submitted_by_the_next() {
    for agent in ["screened", "plain"] {
        let mut rig = idle(agent);
        stall_after_paste(&rig);
        order_notice(&mut rig, 1, 10);
        until(|| screen(&rig).contains(Notice::TEXT).then_some(()));
        rig.kill_guest();
        rig.shell("touch go", &[]);
        rig.start_guest();
        order_notice(&mut rig, 1, 10);
        assert_eq!(noticed(&mut rig), notice(1, 10));
        assert_eq!(rig.typed(ONE, 1), [text()]);
    }
}

#[test]
fn a_paste_that_fails_is_made_again() {
    for agent in ["screened", "plain"] {
        let mut rig = idle(agent);
        wrap_tmux(&rig, r#"case "$*" in *paste-buffer*) rm tmux; exit 1; esac"#);
        order_notice(&mut rig, 1, 10);
        assert_eq!(noticed(&mut rig), notice(1, 10));
        assert_eq!(rig.typed(ONE, 1), [text()]);
    }
}

#[test]
fn a_failing_tmux_is_shown_and_tried_again() {
    let mut rig = idle("screened");
    wrap_tmux(&rig, r#"case "$*" in *send-keys*) exit 1; esac"#);
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Failed);
    rig.shell("rm tmux", &[]);
    rig.inside(ONE, "recado-shim hook idle");
    assert_eq!(noticed(&mut rig), notice(1, 10));
    assert_eq!(rig.typed(ONE, 1), [text()]);
}

#[test]
fn a_pane_that_is_synchronised_or_takes_no_input_gets_no_keys() {
    let mut rig = idle("screened");
    let target = pane(ONE);
    let synchronise = |to| ["set-option", "-w", "-t", &target, "synchronize-panes", to].to_vec();
    let input = |flag| ["select-pane", flag, "-t", &target].to_vec();
    let switches = [(synchronise("on"), synchronise("off")), (input("-d"), input("-e"))];
    for (number, (bar, lift)) in (1..).zip(switches) {
        rig.tmux(&bar);
        order_notice(&mut rig, number, number.into());
        obstructed(&mut rig, Obstacle::CopyMode);
        assert!(!screen(&rig).contains("recado"));
        rig.tmux(&lift);
        assert_eq!(noticed(&mut rig), notice(number, number.into()));
        until(|| (screen(&rig) == ">").then_some(()));
    }
}

#[test]
fn the_turn_end_hook_carries_the_notice_once() {
    let mut rig = idle("screened");
    show(&rig, "Working");
    rig.inside(ONE, "recado-shim hook busy");
    order_notice(&mut rig, 1, 10);
    rig.drain();
    let output = rig.inside(ONE, "recado-shim hook Stop");
    assert_eq!(output.trim_end(), format!("go on: {}", text()));
    let news = rig.drain();
    assert!(has(&news, &["TurnEnded"]) && has(&news, &["Noticed"]) && !has(&news, &["Idle"]));
    assert_eq!(rig.inside(ONE, "recado-shim hook Stop"), "");
}

#[test]
fn the_screen_corrects_what_no_hook_reports() {
    let mut rig = Rig::new();
    rig.start(ONE, "screened");
    let is_idle = |frame: &GuestToHost| format!("{frame:?}").contains("Idle");
    assert!(!has(&rig.frames_until(is_idle), &["TurnEnded"]), "no turn has begun");
    show(&rig, "Working");
    rig.inside(ONE, "recado-shim hook dialog");
    rig.activity(ONE, Activity::Busy);
    show(&rig, "");
    assert!(has(&rig.frames_until(is_idle), &["TurnEnded"]));
}

#[test]
fn orders_for_a_busy_session_run_no_program() {
    let mut rig = idle("plain");
    rig.inside(ONE, "recado-shim hook busy");
    rig.drain();
    wrap_tmux(&rig, "touch ran");
    for number in 0..1000 {
        order_notice(&mut rig, number, 10);
        rig.order(ONE, Order::Notice(None));
    }
    assert_eq!(rig.drain(), [""; 0]);
    assert!(!rig.path("ran").exists());
}

#[test]
fn an_inbox_socket_that_is_not_the_agents_own_is_told_nothing() {
    let mut rig = idle("plain");
    let socket = UnixListener::bind(rig.agent_folder(ONE).join("socket")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let variables = r#"CLAUDE_CODE_MESSAGING_SOCKET="$PWD/socket" CLAUDE_CODE_MESSAGING_TOKEN=t"#;
    let prompted = r#"echo '{"prompt":"hello"}' | recado-shim hook idle"#;
    rig.inside(ONE, &format!("{prompted}; export {variables}; {}", waiting_shim("out")));
    rig.presence(ONE, |presence| presence.shim);
    order_notice(&mut rig, 1, 10);
    assert_eq!(rig.typed(ONE, 1), [text()]);
    assert_eq!(read_to_string(socket.accept().unwrap().0).unwrap(), "");
}

#[test]
fn an_agent_opened_by_hand_is_typed_at_only_while_it_has_the_keyboard() {
    let mut rig = Rig::new();
    let lines = format!(
        "#!/bin/sh\n{}\nread -r go; recado-shim hook idle </dev/null; cat >typed",
        waiting_shim("out")
    );
    rig.script("mine", &lines);
    // This gives `$TMUX` a relative path, which does not resolve from the guest's folder.
    let server = r#"cd home; tmux -S tmux.sock -f /dev/null new -d -s "$1" sh -c 'cd; exec sh -i'"#;
    rig.shell(server, &[&format!("{ONE}-1")]);
    keys(&rig, &["mine", "Enter"]);
    let token = rig.expect(|frame| match frame {
        GuestToHost::Join { token, .. } => Some(token),
        _ => None,
    });
    rig.send(&HostToGuest::Joined(token, Ok(ONE)));
    rig.presence(ONE, |presence| presence.shim);
    keys(&rig, &["Enter"]);
    written(rig.path("typed"), "");
    keys(&rig, &["C-z"]);
    until(|| screen(&rig).contains("Stopped").then_some(()));
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Stopped);
    keys(&rig, &["fg", "Enter"]);
    assert_eq!(written(rig.path("typed"), "\n").trim_end(), text());
}

#[test]
fn an_urgent_notice_is_shown_at_one_tool_call_and_stays_pending() {
    let mut rig = Rig::new();
    let hooks = "hooks = [{ event = 'Tool', state = 'busy', urgent_reply = 'now: {prompt}' }]";
    rig.define("tooled", &format!("command = ['agent']\n{hooks}"));
    rig.start(ONE, "tooled");
    order_notice(&mut rig, 1, 10);
    rig.drain();
    assert_eq!(rig.inside(ONE, "recado-shim hook Tool"), "");

    let urgent = Notice { urgent: true, ..notice(1, 11) };
    rig.order(ONE, Order::Notice(Some(urgent)));
    rig.drain();
    let output = rig.inside(ONE, "recado-shim hook Tool");
    assert_eq!(output.trim_end(), format!("now: {urgent} {}", Notice::URGENT));
    assert_eq!(rig.inside(ONE, "recado-shim hook Tool"), "");
    rig.inside(ONE, "recado-shim hook idle");
    assert_eq!(noticed(&mut rig), urgent);
}

#[test]
fn a_screen_that_matches_no_rule_is_reported_with_no_mail_waiting() {
    let mut rig = idle("screened");
    rig.inside(ONE, r"printf '\033[2J\033[HWhat is new in this version' >/dev/tty");
    obstructed(&mut rig, Obstacle::Unrecognised);
    keys(&rig, &["Enter"]);
    rig.presence(ONE, |presence| presence.obstacle.is_none());
}

#[test]
fn with_no_screen_rules_a_draft_is_not_submitted_even_if_it_was_typed_ahead() {
    let mut rig = idle("plain");
    keys(&rig, &["half a thought"]);
    until(|| screen(&rig).contains("thought").then_some(()));
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Changed);

    rig.inside(ONE, "recado-shim hook busy");
    rig.activity(ONE, Activity::Busy);
    rig.inside(ONE, "recado-shim hook idle");
    obstructed(&mut rig, Obstacle::Changed);
    rig.kill_guest();
    rig.start_guest();
    order_notice(&mut rig, 1, 10);
    obstructed(&mut rig, Obstacle::Changed);

    keys(&rig, &["Enter"]);
    assert_eq!(rig.typed(ONE, 2), ["half a thought", &text()]);
}
