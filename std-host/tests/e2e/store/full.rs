//! A full disk, simulated by a small tmpfs mounted on the Recado folder.

use recado_testkit::Agent;

use super::*;
use crate::small_disk::{fill, on_a_small_disk};

#[track_caller]
fn assert_full(team: &Team, sender: &Agent) {
    let refusal = sender.refused("no_space", "send_message", json!({"to": "api", "text": "Room?"}));
    assert!(refusal.text("message").contains("recado gc"), "{refusal}");
    assert!(team.recado_fails(&["send", "api", "Room?"]).contains("no_space"));
    let status = team.recado(&["status"]);
    assert!(status["live"] == true && status["problems"].to_string().contains("full"), "{status}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs namespaces")]
fn a_disk_filled_by_other_programs_refuses_sends_until_gc() {
    on_a_small_disk(
        "store::full::a_disk_filled_by_other_programs_refuses_sends_until_gc",
        "recado",
        |team| {
            let team = &team;
            team.configure(NO_BRAKES);
            let repository = team.repository("web");
            fs::write(repository.join(".git/info/exclude"), "target\n").unwrap();
            let [web, api] = team.start_all(["web", "api"]);
            let (job, worker) = team.delegate(&web, "the build");
            let folder = worker.info().folder;
            let before = ["One.", "Two."].map(|text| web.send("api", text));

            // The hog takes any space that is freed, as a runaway build would.
            team.write(folder.join("target/.rustc_info.json"), "{}");
            let hog = || fill(folder.join("target/built"));
            hog();
            assert_full(team, &web);
            web.refused("no_space", "delegate", json!({"title": "More", "brief": "Do it."}));
            worker.refused("no_space", "deliver", json!({"summary": "Done."}));
            hog();
            assert_has!(api.inbox(), [{"id": before[0]}, {"id": before[1]}]);
            team.await_unread(&api, 0);
            let doctor = team.command("recado").arg("doctor").output().unwrap();
            assert!(
                String::from_utf8_lossy(&doctor.stdout).contains("its disk is full"),
                "{doctor:?}"
            );

            hog();
            team.kill_host();
            assert_full(team, &web);
            hog();
            assert_has!(team.recado(&["stop"]), {"stopped": true});
            // SQLite's command-line shell leaves a database without these files.
            ["-wal", "-shm"]
                .iter()
                .for_each(|suffix| fs::remove_file(store_file(team, suffix)).unwrap());
            hog();
            team.recado(&["restart"]);
            assert_full(team, &web);

            hog();
            web.call("cancel", json!({"delegation_id": job}));
            worker.await_exit();
            until("gc to remove the worktree", || !team.recado(&["gc"]).list("removed").is_empty());
            let after = web.send("api", "Three.");
            assert_has!(api.inbox(), [{"id": after}]);
            assert_has!(team.recado(&["status"]), {"problems": []});
            assert!(!team.rows(&["timeline", "--decision", "refused"]).is_empty());
        },
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs namespaces")]
fn a_disk_filled_by_history_recovers_after_gc() {
    on_a_small_disk("store::full::a_disk_filled_by_history_recovers_after_gc", "recado", |team| {
        let team = &team;
        team.configure(NO_BRAKES);
        let [web, api] = team.start_all(["web", "api"]);
        team.configure(&format!("keep = 'never'\n{NO_BRAKES}"));
        // The rows are inserted directly, since screening so many messages would take most of a
        // minute.
        team.recado(&["stop"]);
        let history = "WITH RECURSIVE old(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM old WHERE n < 115)
                       INSERT INTO timeline SELECT n, 1, 'message', 'refused', 'operator', 'operator', NULL, '',
                           'local', NULL, NULL, NULL, NULL, hex(zeroblob(1 << 17)) FROM old";
        let store = rusqlite::Connection::open(team.home.store()).unwrap();
        store.execute_batch(&format!("PRAGMA journal_mode = OFF; {history}")).unwrap();
        drop(store);
        team.recado(&["restart"]);

        let text = |n| format!("{n}{}", " item".repeat(2000));
        for n in 0.. {
            let sent = web.begin("send_message", json!({"to": "api", "text": text(n)})).result();
            if sent.refused {
                assert!(n > 0 && sent.json["error"] == "no_space", "{n}: {}", sent.text);
                break;
            }
            assert_has!(api.receive(), {"id": sent.json["message_id"], "text": text(n)});
        }
        assert_full(team, &web);

        team.configure(NO_BRAKES);
        until("gc to make room", || {
            team.recado(&["gc"]);
            team.recado(&["status"]).list("problems").is_empty()
        });
        let after = web.send("api", "Room again.");
        assert_has!(api.inbox(), [{"id": after}]);
        assert!(fs::metadata(team.home.store()).unwrap().len() < 8 << 20);
    });
}
