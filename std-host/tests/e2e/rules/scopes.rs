//! The four scopes of settings as `recado status` shows them, and reloading their files.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use super::*;

const REFUSE: &str = "[messages]\ninbound = 'refuse'\n";
const BY_CLASS: &str = "by permission class";

/// Creates a team whose host, once started, reads managed settings from `team_with_managed_file.toml` in the
/// sandbox.
fn team_with_managed_file(settings: &str) -> Team {
    let mut team = Team::with(settings);
    let path = team.path("managed.toml");
    team.set_env("RECADO_MANAGED_CONFIG", path);
    team
}

/// Waits until `recado status`, run by this agent, lists one problem that has all these words.
#[track_caller]
fn await_problem(agent: &Agent, words: &[&str]) {
    until(&format!("a problem with {words:?}"), || {
        let status = agent.recado(&["status"]);
        matches!(status.list("problems"), [it] if words.iter().all(|word| it.to_string().contains(word)))
    });
}

#[track_caller]
fn await_no_problem(agent: &Agent) {
    until("no problem to be left", || agent.recado(&["status"]).list("problems").is_empty());
}

#[test]
fn managed_overrides_session_overrides_user_and_a_project_only_tightens() {
    let team = team_with_managed_file("");
    let web = team.start("web");
    let outside = |value: &str, source: &str| {
        let settings = json!({"inbound": {"value": value, "source": source}});
        let wanted = json!({"session_id": null, "settings": settings});
        until(&format!("the status {wanted}"), || json_has(&team.recado(&["status"]), &wanted));
    };
    await_setting(&web, "inbound", BY_CLASS, "default");
    team.configure(REFUSE);
    await_setting(&web, "inbound", "refuse", "user");
    team.recado(&["set", "web", "inbound", "Hold"]);
    await_setting(&web, "inbound", "hold", "session");
    outside("refuse", "user");

    let looser = "[messages]\ninbound = 'accept'\nscreening = 'log'\nisolate_machines = true";
    fs::write(team.path("web/.recado.toml"), looser).unwrap();
    await_setting(&web, "isolate_machines", true, "project");
    await_setting(&web, "inbound", "hold", "session");
    await_setting(&web, "screening", "withhold", "default");

    let organisation = "[messages]\ninbound = 'accept'\nisolate_machines = false";
    fs::write(team.path("managed.toml"), organisation).unwrap();
    await_setting(&web, "inbound", "accept", "managed");
    await_setting(&web, "isolate_machines", true, "project");
    fs::write(team.path("web/.recado.toml"), REFUSE).unwrap();
    await_setting(&web, "inbound", "refuse", "project");
    outside("accept", "managed");

    let is_row = |line: &str| line.split_whitespace().eq(["inbound", "refuse", "project"]);
    until("the table to show it", || web.run(&["recado", "status"]).lines().any(is_row));
}

#[test]
fn send_and_list_are_switched_off_separately() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    team.recado(&["set", "api", "list", "false"]);
    api.refused("disabled", "list_peers", json!({}));
    let own = team.request(&api, &web, "Which page?");

    team.recado(&["set", "api", "list", "unset"]);
    team.recado(&["set", "api", "send", "false"]);
    assert_has!(api.call("list_peers", json!({})), {"peers": [{"name": "web"}]});
    api.refused("disabled", "send_message", message("web", "Hello."));
    api.refused("disabled", "request", request("web", "Hello?"));
    api.refused("disabled", "delegate", json!({"title": "Job", "brief": "Do it."}));
    assert!(api.try_run(&["recado", "send", "web", "Hello."]).stderr.contains("`send` is off"));

    team.request(&web, &api, "Which port?");
    api.call("report", json!({"text": "Looking."}));
    api.call("deliver", json!({"summary": "8080"}));
    api.call("steer", json!({"delegation_id": own, "text": "The newest."}));
    assert_eq!(web.inbox_texts(), ["Looking.", "8080", "The newest."]);
}

#[test]
fn a_project_file_applies_when_it_is_made_replaced_or_deleted() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (web, api) = (team.start("web"), lab.start("api"));
    let twin =
        team.run(&["puppet", "--machine", "lab", "--dir", lab.path("api").to_str().unwrap()]);
    let (file, draft) = (lab.path("api/.recado.toml"), lab.path("api/draft"));

    fs::write(&file, REFUSE).unwrap();
    await_setting(&api, "inbound", "refuse", "project");
    await_setting(&twin, "inbound", "refuse", "project");
    await_setting(&web, "inbound", BY_CLASS, "default");
    web.refused("refused", "send_message", message("api", "Hello."));

    // The two sessions share a file watch, which must outlive either of them.
    twin.exit(0);
    team.await_state(&twin.id, "ended");
    fs::write(&draft, HOLD).unwrap();
    fs::rename(draft, &file).unwrap();
    await_setting(&api, "inbound", "hold", "project");
    send_held(&team, &web, "api", "Hello.", "inbound");

    fs::remove_file(file).unwrap();
    assert_has!(api.receive(), {"text": "Hello."});
}

#[test]
fn a_project_file_is_never_read_half_written() {
    let team = Team::new();
    fs::write(team.folder("api").join(".recado.toml"), HOLD).unwrap();
    let [web, api] = team.start_all(["web", "api"]);
    let id = send_held(&team, &web, "api", "Hello.", "inbound");

    let mut file = File::create(team.path("api/.recado.toml")).unwrap();
    file.write_all(b"[messages]\nlist = false\n").unwrap();
    // Once the guest has seen a later write, it has seen the partial one. Killing the host then
    // forces a sync.
    fs::write(team.path("web/.recado.toml"), REFUSE).unwrap();
    await_setting(&web, "inbound", "refuse", "project");
    team.kill_host();
    team.await_state("api", "busy");
    await_setting(&api, "list", true, "default");

    file.write_all(b"inbound = 'hold'\n").unwrap();
    drop(file);
    await_setting(&api, "list", false, "project");
    assert_eq!(decisions(&team, &id), ["held"]);
}

#[test]
fn a_project_file_is_followed_through_a_resume_and_a_new_guest() {
    let team = Team::new();
    let api = team.start("api");
    api.exit(0);
    team.await_state("api", "ended");
    fs::write(team.path("api/.recado.toml"), HOLD).unwrap();
    team.recado(&["resume", "api"]);
    let api = team.next_agent();
    await_setting(&api, "inbound", "hold", "project");

    team.recado(&["restart"]);
    await_setting(&api, "inbound", "hold", "project");
    fs::write(team.path("api/.recado.toml"), REFUSE).unwrap();
    await_setting(&api, "inbound", "refuse", "project");
}

#[test]
fn a_project_file_means_the_same_however_an_editor_saves_it() {
    let team = Team::new();
    let (api, file) = (team.start("api"), team.path("api/.recado.toml"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{HOLD}").encode_utf16().flat_map(bytes).collect()
    };
    let texts =
        [format!("\u{feff}{HOLD}"), HOLD.replace('\n', "\r\n"), HOLD.replace("hold", "Hold")];
    let wide = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for bytes in texts.map(String::into_bytes).into_iter().chain(wide) {
        fs::write(&file, REFUSE).unwrap();
        await_setting(&api, "inbound", "refuse", "project");
        fs::write(&file, bytes).unwrap();
        await_setting(&api, "inbound", "hold", "project");
        await_no_problem(&api);
    }
}

#[test]
fn a_broken_project_file_loosens_nothing_and_says_what_is_wrong() {
    let team = Team::with("[messages]\ninbound = 'accept'");
    let file = team.folder("api").join(".recado.toml");
    fs::write(&file, "[messages]\n\ninbund = 'refuse'").unwrap();
    let [web, api] = team.start_all(["web", "api"]);
    await_problem(&api, &[".recado.toml", "line 3", "did you mean `inbound`"]);
    send_held(&team, &web, "api", "Hello.", "inbound");

    fs::write(&file, format!("{REFUSE}send = false")).unwrap();
    await_setting(&api, "inbound", "refuse", "project");
    await_no_problem(&api);
    let assert_strict = |cause| {
        await_problem(&api, &[cause]);
        web.refused("refused", "send_message", message("api", "Hello?"));
        api.refused("disabled", "send_message", message("web", "Hello?"));
    };
    fs::write(&file, "[messages]\ninbound = 'accept").unwrap();
    assert_strict("line 2");
    symlink("nowhere", team.path("api/link")).unwrap();
    fs::rename(team.path("api/link"), &file).unwrap();
    assert_strict("link to nothing");
}

#[test]
fn a_broken_managed_file_loosens_nothing_even_after_a_restart() {
    let team = team_with_managed_file("[messages]\ninbound = 'accept'");
    let (file, broken) = (team.path("managed.toml"), "[messages]\ninbound = 'refuze'");
    fs::write(&file, broken).unwrap();
    let [web, _api] = team.start_all(["web", "api"]);
    await_problem(&web, &["managed.toml", "line 2", "did you mean `refuse`"]);
    send_held(&team, &web, "api", "Hello.", "inbound");

    fs::write(&file, REFUSE).unwrap();
    await_setting(&web, "inbound", "refuse", "managed");
    fs::write(&file, broken).unwrap();
    await_problem(&web, &["last good settings"]);
    team.recado(&["restart"]);
    web.refused("refused", "send_message", message("api", "Hello?"));
}
