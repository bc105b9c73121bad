//! The message composer with its mention palette, the nickname dialog, and the new-session form.

use recado_testkit::{Console, Team, assert_has, until};
use serde_json::Value;

/// Opens the composer for a session.
#[track_caller]
fn compose(console: &Console, name: &str) {
    console.select(name);
    console.press(&["m"]);
    console.await_text(&format!("Message to @{name}"));
}

/// Waits until the composer shows `typed`, and the palette offers exactly these names and tags.
#[track_caller]
fn await_palette(console: &Console, typed: &str, names: &[&str]) {
    until(&format!("the palette to offer {names:?}"), || {
        let screen = console.screen();
        let heading = format!("Mention ({})", names.len());
        let rows = screen.lines().skip_while(|line| !line.contains(&heading)).skip(1);
        let offered = rows.take(names.len()).filter_map(|row| {
            let name = row[row.rfind('@')?..].split(' ').next()?;
            Some(format!("{name}{}", if row.contains(" new ") { " new" } else { "" }))
        });
        screen.contains(typed) && offered.eq(names.iter().copied())
    });
}

#[test]
fn a_draft_is_kept_per_session_and_is_sent_as_the_operator() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let console = Console::open(&team);
    compose(&console, "web");
    console.type_text("決済を直して🙂");
    console.press(&["C-j"]);
    console.paste("one\ntwo @api");
    console.press(&["Escape"]);
    console.await_gone("Message to");

    compose(&console, "api");
    console.enter("Write to me@w");
    assert_has!(api.receive(), {"from": "operator", "text": "Write to me@w"});
    console.await_gone("Message to");

    compose(&console, "web");
    console.await_text("two @api");
    team.recado(&["archive", "web"]);
    console.press(&["Enter"]);
    console.await_text("recado restore");
    team.recado(&["restore", &web.id]);
    console.press(&["Enter"]);
    assert_has!(team.next_agent().receive(), {"from": "operator", "text": "決済を直して🙂\none\ntwo @api"});
}

#[test]
fn the_mention_palette_ranks_completes_and_assigns_nicknames_without_sending() {
    let team = Team::new();
    let unnamed = team.run(&["puppet", "--title", "Payment retries"]);
    let titled = team.run(&["puppet", "--name", "ledger", "--title", "Payouts"]);
    let [web, named] = team.start_all(["web", "payroll"]);
    let console = Console::open(&team);
    compose(&console, "web");
    console.type_text("Ask @");
    console.await_text("Mention (3)");
    console.press(&["Escape"]);
    console.await_gone("Mention (");

    console.type_text(" or @pay");
    await_palette(&console, "or @pay", &["@payroll", "@ledger", "@payment-retries new"]);
    assert_has!(team.session(&unnamed.id), {"nickname": null});

    console.press(&["Down", "Up", "Down", "Down", "Tab"]);
    console.enter("and @payr");
    console.type_text("and @ledg");
    await_palette(&console, "and @ledg", &["@ledger"]);
    console.click("@ledger  ");
    console.enter("first.");
    let text = "Ask @ or @payment-retries and @payroll and @ledger first.";
    assert_has!(web.receive(), {"from": "operator", "text": text});
    assert_has!(team.session(&unnamed.id), {"nickname": "payment-retries"});
    assert!([unnamed, titled, named].iter().all(|agent| agent.inbox().is_empty()));
}

#[test]
fn the_nickname_dialog_previews_sets_clears_and_reports_a_conflict() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let console = Console::open(&team);
    console.select("web");
    console.press(&["@", "C-u"]);
    console.enter("API");
    console.await_all(&["@API", "taken by @api", &api.id]);
    console.type_text("-2");
    console.await_text("Agents will reach it as @API-2");
    assert_has!(team.session(&web.id), {"nickname": "web"});
    console.press(&["Enter"]);
    console.await_gone("Nickname for");
    assert_has!(team.session(&web.id), {"nickname": "API-2"});

    console.press(&["@"]);
    console.click("clear the nickname");
    console.await_gone("Nickname for");
    assert_eq!(team.session(&web.id)["nickname"], Value::Null);
}

#[test]
fn the_new_session_form_keeps_its_input_after_a_refusal() {
    let team = Team::new();
    let console = Console::open(&team);
    console.press(&["n", "p", "p", "Tab", "Tab"]);
    console.await_text("‹ puppet ›");
    console.type_text("~/shop\t決済 fix\tBegin with");
    console.press(&["C-j"]);
    console.enter("the tests.");
    console.await_all(&["cannot work in", "~/shop", "Begin with"]);

    let folder = team.folder("home/shop");
    console.click("enter start]");
    let agent = team.next_agent();
    console.await_gone("New session");
    assert_has!(team.session(&agent.id), {"agent": "puppet", "title": "決済 fix", "folder": folder});
    let arguments = agent.info().arguments;
    assert!(arguments.iter().any(|it| it == "Begin with\nthe tests."), "{arguments:?}");
}
