//! A store that is damaged, or from a newer Recado, is reported and left byte for byte as it was.

use std::os::unix::fs::FileExt;

use recado_testkit::is_alive;

use super::*;

const PAGE: usize = 2048;

/// The contents of the database, its WAL and its commit marker.
type Files = [Option<Vec<u8>>; 3];
const SUFFIXES: [&str; 3] = ["", "-wal", "-seq"];

fn read(team: &Team) -> Files {
    SUFFIXES.map(|suffix| fs::read(store_file(team, suffix)).ok())
}

fn write(team: &Team, files: &Files) {
    for (path, bytes) in SUFFIXES.map(|suffix| store_file(team, suffix)).iter().zip(files) {
        bytes.as_ref().map_or_else(|| fs::remove_file(path), |it| fs::write(path, it)).unwrap();
    }
}

#[track_caller]
fn assert_refused(team: &Team, words: &str) {
    let before = read(team);
    let complaint = team.recado_fails(&["sessions"]);
    assert!(complaint.contains(words) && complaint.contains("left untouched"), "{complaint}");
    let doctor = team.command("recado").arg("doctor").output().unwrap();
    assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains(words));
    // SQLite creates an empty WAL if there is none, so a missing file equals an empty one.
    let contents = |files: Files| files.map(Option::unwrap_or_default);
    assert!(contents(read(team)) == contents(before), "it was written to, after: {complaint}");
}

#[test]
fn each_kind_of_damage_is_reported_and_nothing_is_touched() {
    let team = Team::with(NO_BRAKES);
    let api = team.start("api");
    let send = |n| team.recado(&["send", "api", &format!("Item {n}.")]);
    (0..3).for_each(|n| drop(send(n)));
    team.recado(&["stop"]);
    let stopped = read(&team);
    assert_eq!(stopped[1], Some(vec![]), "a stop leaves all in one file");
    team.recado(&["restart"]);
    (3..6).for_each(|n| drop(send(n)));
    let crashed = read(&team);
    team.recado(&["stop"]);

    type Damage = fn(&mut Vec<u8>);
    let (database, log) = (0, 1);
    let cases: [(&Files, usize, Damage, &str); 9] = [
        (&stopped, database, |it| it[..16].fill(b'x'), "not a database"),
        (&stopped, database, |it| it.truncate(it.len() / 2), "is damaged"),
        (&stopped, database, |it| it.clear(), "the file is empty"),
        (&crashed, database, |it| it.clear(), "the file is empty"),
        (&stopped, database, |it| it[20 * PAGE..21 * PAGE].fill(0xa5), "is damaged"),
        // This byte is the schema version in the file's header.
        (&stopped, database, |it| it[63] = 99, "from a newer Recado"),
        (&crashed, log, |it| it.fill(0xa5), "its log is lost"),
        (&crashed, log, |it| it[PAGE] ^= 1, "its log is lost"),
        (&crashed, log, |it| it.truncate(it.len() / 3), "its log is lost"),
    ];
    for (files, which, damage, words) in cases {
        let mut files = files.clone();
        damage(files[which].as_mut().unwrap());
        write(&team, &files);
        assert_refused(&team, words);
    }
    for (which, words) in [(database, "only its log is left"), (log, "its log is lost")] {
        let mut files = crashed.clone();
        files[which] = None;
        write(&team, &files);
        assert_refused(&team, words);
    }

    // This is the recovery step that the error message suggests.
    fs::remove_file(store_file(&team, "-seq")).unwrap();
    assert_eq!(team.rows(&["timeline"]).len(), 3);
    team.recado(&["stop"]);
    write(&team, &crashed);
    team.recado(&["restart"]);
    assert_eq!(api.inbox().len(), 6);
}

#[test]
fn damage_found_after_startup_stops_the_host() {
    let team = Team::new();
    let api = team.start("api");
    let id = team.recado(&["send", "api", "Hello."]).text("message_id").to_owned();
    api.receive();
    team.await_unread(&api, 0);
    team.recado(&["stop"]);

    let store = rusqlite::Connection::open(team.home.store()).unwrap();
    store.execute_batch("CREATE TABLE history AS SELECT zeroblob(17 << 20)").unwrap();
    let root = "SELECT rootpage FROM sqlite_schema WHERE name = 'bodies'";
    let page: usize = store.query_row(root, [], |row| row.get(0)).unwrap();
    drop(store);
    let database = fs::File::options().write(true).open(team.home.store()).unwrap();
    database.write_all_at(&[0xa5; PAGE], ((page - 1) * PAGE) as u64).unwrap();

    team.recado(&["restart"]);
    let (host, before) = (team.host_pid(), fs::read(team.home.store()).unwrap());
    assert!(team.recado_fails(&["show", &id]).contains("damaged"));
    until("the host to end", || !is_alive(host));
    team.recado(&["stop"]);
    assert_refused(&team, "is damaged");
    assert!(fs::read(team.home.store()).unwrap() == before);
}
