//! OpenCode, Pi and Copilot CLI, which Recado joins through a plugin.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use recado_core::Notice;
use recado_testkit::{JsonExt, Terminal, assert_has, assert_says, eventually, until};
use serde_json::{Value, json};

use crate::agent::{Agent, only_message};
use crate::chat_agents::{OPENCODE_FILE, dialog_text};
use crate::exchanges::request;
use crate::fixture::Fixture;
use crate::model_api::Program::{self, Claude, Copilot, OpenCode, Pi};
use crate::model_api::Reply;
use crate::notices::assert_not_disturbed;
use crate::opened_by_hand::{conversation_of, open};
use crate::prompts::await_prompt;

/// A request to the agent and one from it, then a dialog and a draft while mail waits.
pub fn requests_dialog_and_draft(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let (mut peer, mut agent) = (fixture.run(Claude, "web"), fixture.run(program, "payments"));
    agent.await_state("idle");
    request(fixture, &mut peer, &mut agent, "the webhook schema", "{ id, amount, \"é\" }");
    request(fixture, &mut agent, &mut peer, "the return URL", "/checkout/done");

    let made = format!("{}/made", agent.folder);
    agent.prompt("make a file");
    agent.request_command("touch made");
    agent.await_dialog(dialog_text(program));
    assert_not_disturbed(fixture, &agent, &mut peer, "Yes, approved.");
    agent.await_state("dialog");
    assert!(!Path::new(&made).exists(), "the dialog was answered");
    agent.answer_dialog(dialog_text(program), "Enter");
    agent.await_command();
    fs::remove_file(&made).unwrap();
    assert_has!(fixture.sandbox.rows(&["needs"]), []);
    agent.end_turn("Made.");
    agent.expect_message("Yes, approved.");

    agent.await_state("idle");
    agent.draft("half a thought");
    if program == Copilot {
        assert_not_disturbed(fixture, &agent, &mut peer, "Are you there?");
    } else {
        // A plugin needs no keys, so it wakes the agent at once.
        fixture.send(&agent, "Are you there?");
        assert_has!(agent.read_after_notice(), {"text": "Are you there?"});
        assert!(!agent.history_contains("half a thought"));
        agent.end_turn("Here.");
        agent.await_state("idle");
    }
    agent.press("Enter");
    agent.expect_text("half a thought");
    assert!(!agent.history_contains("thought[recado]") && !agent.history_contains(")half"));
    agent.end_turn("Go on.");
    if program == Copilot {
        agent.expect_message("Are you there?");
    }
}

/// A default Claude Code delegates to an agent with default settings. The delegate has to ask, and
/// its work lands. Then a read-only delegate can read its mail, and cannot write.
pub fn delegation_to_landing(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let (sandbox, mut lead) = (&fixture.sandbox, fixture.run(Claude, "web"));
    lead.prompt("have somebody add retries");
    let (mut worker, brief) = lead.delegate(json!({"tool": program.name()}));
    assert_has!(sandbox.session(&worker.id), {"access": "prompts", "class": "prompts"});

    let command = format!("echo {} >/dev/null\ntouch retries", "x".repeat(3000));
    worker.request_command(&command);
    let prompt = await_prompt(fixture, &worker);
    assert_says(prompt.text("detail"), &[&command]);
    assert_eq!(prompt["decidable"], program != Copilot);
    if program == Copilot {
        worker.answer_dialog(dialog_text(program), "Enter");
    } else {
        sandbox.recado(&["deny", prompt.text("id"), "--reason", "Say \"please\" first."]);
        worker.expect_text("\"please\" first.");
        let file = format!("{}/retries", worker.folder);
        assert!(!Path::new(&file).exists());
        worker.take_request().answer(Reply::Edit(&file, "three times"));
        let edit = await_prompt(fixture, &worker);
        assert_says(edit.text("detail"), &["retries", "three times"]);
        sandbox.recado(&["approve", edit.text("id")]);
    }
    worker.await_command();
    worker.call("deliver", json!({"summary": "Add retries"}));
    worker.end_turn("Delivered.");
    assert_has!(lead.read_after_notice(), {"kind": "deliver", "changed": {"files": 1}});
    let landing = lead.call("merge", json!({"delegation_id": brief["delegation_id"]}));
    sandbox.recado(&["approve", landing.text("landing_id")]);
    worker.await_state("archived");
    assert!(sandbox.path("web/retries").exists());
    while !lead.call("wait", json!({})).to_string().contains("landed") {}

    let job = json!({"tool": program.name(), "access": "read-only", "files": ["README"]});
    let (mut reader, brief) = lead.delegate(job);
    let attachment = brief["files"][0].as_str().unwrap();
    assert!(reader.use_tool(Reply::Read(attachment)).contains("A project."));
    let file = format!("{}/written", reader.folder);
    reader.use_tool(Reply::Write(&file));
    reader.use_tool(Reply::Shell("touch written"));
    assert!(!Path::new(&file).exists());
    assert_has!(sandbox.session(&reader.id), {"access": "read-only"});
    lead.accept_delivery(reader);
}

/// After `install`, an agent with its default settings joins with the access that it really has. It is
/// woken after the guest has died, and keeps its session when the user resumes it.
pub fn opened_by_hand(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let sandbox = &fixture.sandbox;
    sandbox.recado(&["install", program.name()]);
    let send = |to: &Agent, text| {
        to.await_state("idle");
        let sent = sandbox.recado(&["send", &to.id, text]);
        assert_eq!(sent["status"] == "held", program != Copilot, "{sent}");
        if program != Copilot {
            sandbox.recado(&["approve", sent.text("message_id")]);
        }
    };
    let mut agent = open(fixture, program.name());
    send(&agent, "The password is quince.");
    assert_has!(agent.read_after_notice(), {"text": "The password is quince."});
    let access = if program == Copilot { "prompts" } else { "bypass" };
    assert_has!(sandbox.session(&agent.id), {"access": access, "class": access});
    // This tool sends something, so Copilot CLI would ask for it.
    agent.begin("send_message", json!({"to": "nobody", "text": "Hello."}));
    agent.expect_text("not_found");
    agent.end_turn("Noted.");
    agent.await_text("Noted.");
    let conversation = conversation_of(fixture, &agent);
    agent.quit_with(if program == Pi { "/quit" } else { "/exit" });

    let flag = if program == Copilot { "--resume" } else { "--session" };
    // Without these variables, Recado does not know that the terminal is a tmux pane.
    let outside = if program == Copilot { "" } else { "env -u TMUX -u TMUX_PANE " };
    let mut again = open(fixture, &format!("{outside}{} {flag} {conversation}", program.name()));
    until("the old session to be back", || sandbox.rows(&["sessions", "--all"]).len() == 1);
    again.id.clone_from(&agent.id);
    again.await_state("idle");
    fixture.crash_point();
    send(&again, "What was the password?");
    assert_has!(again.read_after_notice(), {"text": "What was the password?"});
    assert!(again.history_contains("The password is quince."));
    again.end_turn("Quince.");
    again.await_state("idle");

    // `recado run` gives the plugin too, and the installed one does not interfere.
    let mut launched = fixture.run(program, "payments");
    fixture.send(&launched, "Once.");
    launched.expect_message("Once.");
    sandbox.recado(&["uninstall", program.name()]);
}

/// The user's own rules stay in force under Recado's limit, and so do those in their variable.
pub fn opencodes_own_rules(fixture: &Fixture) {
    fixture.set_up(OpenCode);
    let sandbox = &fixture.sandbox;
    let mut settings: Value =
        serde_json::from_slice(&fs::read(sandbox.path(OPENCODE_FILE)).unwrap()).unwrap();
    settings["permission"] = json!({"*": "allow", "bash": {"*": "allow", "echo *": "allow"}});
    settings["agent"] = json!({"build": {"permission": {"edit": "allow"}}});
    sandbox.write(OPENCODE_FILE, &settings.to_string());
    let inline = json!({"permission": {"bash": {"rm *": "deny"}}}).to_string();
    let mut agent = fixture.run_with(OpenCode, "web", &[], &[("OPENCODE_CONFIG_CONTENT", &inline)]);

    // A draft on its first screen stays, though the notice opens a conversation.
    agent.await_state("idle");
    agent.await_text("Ask anything");
    agent.draft("half a thought");
    fixture.send(&agent, "Once.");
    agent.expect_text(Notice::TEXT);
    // OpenCode cancels each call just after taking its result, which must not show a message again.
    assert_has!(only_message(&agent.call("read_inbox", json!({}))), {"text": "Once."});
    assert_has!(agent.call("wait", json!({"timeout_seconds": 2})), {"messages": []});
    agent.await_text("read_inbox");
    agent.await_text("half a thought");

    assert!(agent.use_tool(Reply::Shell("echo allowed")).contains("allowed"));
    assert!(agent.use_tool(Reply::Shell("rm README")).contains("prevents you"));
    let file = format!("{}/written", agent.folder);
    for reply in [Reply::Shell("touch written"), Reply::Write(&file)] {
        agent.take_request().answer(reply);
        sandbox.recado(&["deny", await_prompt(fixture, &agent).text("id")]);
        agent.next_request();
    }
    agent.end_turn("Denied.");
}

/// A turn does not start while the user types, since their next key could answer a dialog.
pub fn typing_delays_a_notice(fixture: &Fixture) {
    fixture.set_up(Pi);
    let (mut peer, mut agent) = (fixture.run(Pi, "web"), fixture.run(Pi, "payments"));
    agent.await_state("idle");
    let terminal = Terminal::attach(&fixture.sandbox, "payments");
    let (stop, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let terminal = &terminal;
        scope.spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout)
            {
                terminal.send("z");
            }
        });
        let _stop = stop;
        agent.await_text("zz");
        assert_not_disturbed(fixture, &agent, &mut peer, "Are you there?");
    });
    agent.expect_message("Are you there?");
}

/// Pi's subagents are further Pi processes, with the same name, variables and installed extensions.
pub fn subagent_of_pi(fixture: &Fixture) {
    fixture.set_up(Pi);
    let sandbox = &fixture.sandbox;
    sandbox.recado(&["install", "pi"]);
    let spawn = "spawn('pi', ['--print', 'Make a file.'], {cwd: '../payments', stdio: 'ignore'})";
    let extension = format!(
        "import {{spawn}} from 'node:child_process';
        export default pi => pi.registerCommand('sub', {{handler: async () => void {spawn}}});"
    );
    let (extension, folder) =
        (sandbox.write("sub.mjs", &extension), sandbox.repository("payments"));
    let agent = fixture.run_with(Pi, "web", &["-e", extension.to_str().unwrap()], &[]);
    agent.submit("/sub");
    let take = || eventually("the subagent's request", || fixture.model.take(folder.to_str()?));
    let request = take();
    assert_eq!(request.conversation.recado_tools(), [""; 0]);
    assert_has!(sandbox.rows(&["sessions"]), [{"state": "idle"}]);
    request.answer(Reply::Shell("touch made"));
    take().answer(Reply::Text("I cannot."));
    assert!(!folder.join("made").exists());
}

/// The user's list of the only tools that the agent gets would leave out Recado's.
pub fn list_of_tools(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let flags =
        if program == Pi { ["--tools", "read,grep"] } else { ["--available-tools", "view"] };
    let mut agent = fixture.run_with(program, "web", &flags, &[]);
    fixture.send(&agent, "Make a file.");
    agent.read_after_notice();
    agent.use_tool(Reply::Shell("touch made"));
    assert!(!fixture.sandbox.path("web/made").exists());
    agent.end_turn("I cannot.");
}
