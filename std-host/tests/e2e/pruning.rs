//! Pruning removes received files only if they are unchanged and no process or session works in
//! them.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use recado_api::{Command, request};
use recado_testkit::{Agent, JsonExt, NO_BRAKES, Team, assert_has, until};
use serde_json::{Value, json};

fn pair() -> (Team, Agent, Agent) {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    team.write("web/site/index.html", "old");
    (team, web, api)
}

/// Sends a file or folder, has it read, and returns the path at which it was received.
fn send_file(web: &Agent, api: &Agent, path: &str) -> PathBuf {
    web.call("send_message", json!({"to": "api", "text": "Here.", "files": [path]}));
    api.receive()["files"][0].as_str().unwrap().into()
}

/// Shortens `keep`, waits until `messages` messages are older than that, and returns the dry run's
/// result.
fn expire_messages(team: &Team, messages: usize) -> Value {
    team.configure(&format!("keep = '1s'\n{NO_BRAKES}"));
    let preview = || team.recado(&["gc", "--dry-run"]);
    until("the messages to grow old", || preview()["pruned"]["messages"] == messages);
    preview()
}

#[track_caller]
fn reason<'a>(result: &'a Value, path: &Path) -> &'a str {
    let row = result.list("kept").iter().find(|row| path.starts_with(row.text("folder")));
    row.unwrap_or_else(|| panic!("{path:?} is not kept: {result:#}")).text("reason")
}

#[test]
fn received_files_that_are_changed_or_in_use_are_kept_and_gc_says_why() {
    let (team, web, api) = pair();
    let edited = send_file(&web, &api, "site/index.html");
    fs::write(&edited, "new").unwrap();
    let [added, occupied, visited, earlier] = [(); 4].map(|()| send_file(&web, &api, "site"));
    fs::write(added.join("notes"), "mine").unwrap();
    // A session that has ended can still be resumed there.
    team.run(&["puppet", "--name", "lodger", "--dir", occupied.to_str().unwrap()]).exit(0);
    team.await_state("lodger", "ended");
    let mut shell = team.command("sleep").arg("600").current_dir(&visited).spawn().unwrap();
    // Release 0.1 unpacked a message's folder directly in the inbox, and kept no manifest.
    let name = earlier.parent().unwrap().file_name().unwrap();
    fs::remove_file(team.home.inbox_manifest(name.to_str().unwrap().parse().unwrap())).unwrap();
    fs::rename(earlier.parent().unwrap(), team.home.inbox().join(name)).unwrap();
    let earlier = team.home.inbox().join(name).join("site");
    web.send("api", &"A long line.\n".repeat(5000));
    let text = PathBuf::from(api.receive().text("text_file"));
    fs::write(&text, "My summary.").unwrap();
    let untouched = send_file(&web, &api, "site");

    let preview = expire_messages(&team, 7);
    assert_has!(preview, {"dry_run": true, "removed": [{"folder": untouched.parent(), "name": "api"}]});
    assert!(untouched.exists() && team.rows(&["timeline"]).len() >= 7);
    // The host runs this by itself every hour. The newest message's files are deleted last.
    let host = UnixStream::connect(team.home.operator_socket()).unwrap();
    assert_eq!(Command::from(request::Prune).send(&host).unwrap().unwrap(), preview["pruned"]);
    until("the untouched folder to go", || !untouched.parent().unwrap().exists());

    // The messages are gone, but the list of kept files survives a restart.
    team.recado(&["restart"]);
    let result = team.recado(&["gc"]);
    for (path, why) in [
        (&edited, "changed or added: index.html"),
        (&added, "changed or added: site/notes"),
        (&occupied, "@lodger works in it"),
        (&visited, "(sleep) runs in it"),
        (&earlier, "no record"),
        (&text, "it was changed"),
    ] {
        assert!(path.exists() && reason(&result, path).contains(why), "{path:?}: {result:#}");
    }

    shell.kill().and_then(|()| shell.wait()).unwrap();
    team.recado(&["archive", "lodger"]);
    fs::remove_file(added.join("notes")).unwrap();
    fs::remove_dir_all(earlier.parent().unwrap()).unwrap();
    let result = team.recado(&["gc"]);
    assert_eq!((result.list("removed").len(), result.list("kept").len()), (3, 2), "{result:#}");
    assert!(![added, occupied, visited].iter().any(|it| it.exists()));
    let waiting: u32 =
        team.store().query_row("SELECT count(*) FROM litter", [], |it| it.get(0)).unwrap();
    assert_eq!(waiting, 2);
}

#[test]
fn gc_removes_the_files_of_more_messages_than_one_round_takes() {
    let (team, web, api) = pair();
    (0..66).for_each(|_| drop(send_file(&web, &api, "site/index.html")));
    assert_eq!(expire_messages(&team, 66).list("removed").len(), 66);
    assert_eq!(team.recado(&["gc"]).list("removed").len(), 66);
    for folder in
        [team.home.inbox_of(api.id.parse().unwrap()), team.home.roster().join("manifests")]
    {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    }
}

#[test]
fn a_dry_run_counts_the_messages_of_a_finished_exchange_and_not_of_an_open_one() {
    let (team, web, api) = pair();
    team.request(&api, &web, "Still open?");
    let request = team.request(&web, &api, "Which port?");
    team.recado(&["cancel", &request]);
    assert_eq!((web.inbox().len(), api.inbox().len()), (1, 1));
    let preview = expire_messages(&team, 3);
    assert_has!(preview["pruned"], {"exchanges": 1});
    assert_eq!(team.recado(&["gc"])["pruned"], preview["pruned"]);
}
