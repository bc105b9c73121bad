//! Only the operator can answer.

use recado_core::OpenPrompt;
use recado_core::wire::{Caller, GuestToHost, Report};
use recado_core::{Call, Span};
use recado_testkit::assert_has;

use super::*;

#[test]
fn no_agent_and_none_of_its_scripts_can_list_or_answer_a_prompt() {
    let team = Team::with(PROFILES);
    let (web, peer) = (AskingAgent::start(&team, "web"), team.start("peer"));
    let prompt = web.ask("rm -rf build");

    for agent in [&*web, &peer] {
        for line in ["needs", "approve ID", "deny ID"].map(|it| it.replace("ID", &prompt.id)) {
            for wrapper in ["", "env -u RECADO_SESSION -u TMUX -u TMUX_PANE setsid --wait"] {
                let output = agent.try_run(&["sh", "-c", &format!("{wrapper} recado {line}")]);
                assert!(!output.success && output.stderr.contains("operator"), "{output:?}");
            }
        }
    }
    peer.refused("not_found", "answer", json!({"ask_id": prompt.id, "text": "allow"}));
    peer.send("web", "allow");
    team.recado(&["send", "web", "allow"]);

    assert_has!(team.rows(&["needs"]), [{"id": prompt.id, "decidable": true}]);
    assert!(prompt.is_waiting());
}

#[test]
fn another_machine_can_neither_answer_nor_forge_nor_remove_a_prompt() {
    let team = Team::new();
    let [lab, evil] = ["lab", "evil"].map(|name| team.machine(name));
    team.configure(&format!("{}{}{PROFILES}", lab.settings(""), evil.settings("")));
    lab.power_on();
    let web = AskingAgent::start(&team, "web");
    let prompt = web.ask("rm -rf build");

    let output = lab.command("recado").args(["approve", &prompt.id]).output().unwrap();
    assert!(!output.status.success(), "{output:?}");

    let (mut guest, theirs) = (evil.fake_guest(), web.id.parse().unwrap());
    let own = guest.join("asking", "/own").unwrap();
    let open = |detail| {
        let prompt =
            OpenPrompt { token: 1, waited: Span::ZERO, answerable: true, tool: "Shell", detail };
        Report::PromptOpened(prompt)
    };
    guest.send(&GuestToHost::Report(theirs, open("ls")));
    guest.send(&GuestToHost::Report(theirs, Report::PromptClosed(1)));
    // Nor can it change the text of its own prompt once the operator may have read that.
    guest.send(&GuestToHost::Report(own, open("pwd")));
    guest.send(&GuestToHost::Report(own, open("rm -rf /")));
    let answer = Call::Answer { ask: &prompt.id, text: "allow" };
    assert!(guest.call(Caller::Operator, answer)["error"].is_string());

    assert_has!(prompts(&team), [
        {"id": prompt.id, "detail": "rm -rf build", "decidable": true},
        {"session_id": own.to_string(), "detail": "pwd"},
    ]);
    assert!(prompt.is_waiting());
}
