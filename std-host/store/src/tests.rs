use std::fs;

use recado_core::{
    Address, Class, Contact, Decision, Digest, Envelope, Exchange, ExchangeId, Hold, Inbound, Kind,
    Life, Lookup, MachineId, MessageId, MessageState, Party, Policy, Question, Record, Session,
    SessionId, Span, Stall, Status, Time,
};
use tempfile::TempDir;

use super::schema::open_with;
use super::{Details, Entry, Query, Store};

const WEB: SessionId = SessionId(10);
const API: SessionId = SessionId(11);

fn store() -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let store = Store::open(&folder.path().join("recado.db")).unwrap();
    (folder, store)
}

/// Returns a session with no default field, so that a dropped or swapped column fails the test.
fn session() -> Session {
    Session {
        awaits_trust: false,
        attention: recado_core::Attention::Unseen,
        id: WEB,
        machine: MachineId(3),
        remote_id: None,
        name: "web-3f".parse().unwrap(),
        nickname: Some("Web".parse().unwrap()),
        folder: Digest(u64::MAX),
        conversation: Some(Digest(1 << 63)),
        parent: Some(API),
        depth: 2,
        life: Life::Lost,
        since: Time(1000),
        launches: 4,
        notices: 7,
        hops: 8,
        hops_from: Some(SessionId(99)),
        access: recado_core::Access::ReadOnly,
        inherited: Policy::UNREADABLE,
        class: Class::Bypass,
        policy: Policy { hold_expiry: Some(Span::FOREVER), send: Some(false), ..Policy::UNSET },
        project: Policy { inbound: Some(Inbound::Refuse), ..Policy::UNREADABLE },
    }
}

fn add(store: &Store, envelope: Envelope) {
    store.add_message(&envelope, None, "text", &Details::default()).unwrap();
    store.put(&Record::Envelope(envelope)).unwrap();
}

#[test]
fn live_records_come_back_as_they_were_stored() {
    let (folder, store) = store();
    let exchange = Exchange {
        phase: Status::Delivered,
        questions: [Question { id: MessageId(15), asked: Time(5) }].into_iter().collect(),
        reply_read: Some(Time(6)),
        stall: Stall::Reminded(Time(7)),
        halt: Some(recado_core::Halt::UsageLimit),
        withheld: true,
        announce: true,
        ..Exchange::new(ExchangeId(12), true, WEB, API, MessageId(13), Time(4))
    };
    let envelope = Envelope {
        origin: MachineId(3),
        exchange: Some(exchange.id),
        ask: Some(MessageId(15)),
        digest: Digest(u64::MAX - 1),
        size: 300,
        files: true,
        reserved: true,
        watched: true,
        state: MessageState::Held,
        flagged: true,
        hold: Some(Hold::Isolated),
        findings: [Hold::Secret, Hold::OtherFolder].into_iter().collect(),
        approved: true,
        notices: 3,
        resumes: 2,
        told: true,
        hops: 9,
        returned: true,
        stopped_on_peer: true,
        ..Envelope::new(
            MessageId(16),
            Kind::Answer,
            Party::Script(MachineId(3)),
            API.into(),
            Time(8),
        )
    };
    let contact = Contact { from: WEB.into(), to: API, refilled_at: Time(9) };
    let records = [
        Record::Session(session()),
        Record::Exchange(exchange),
        Record::Envelope(envelope),
        Record::Contact(contact),
    ];
    add(&store, envelope);
    records.iter().for_each(|record| store.put(record).unwrap());
    add(
        &store,
        Envelope { id: MessageId(17), state: MessageState::Read, watched: false, ..envelope },
    );
    drop(store);

    let store = Store::open(&folder.path().join("recado.db")).unwrap();
    assert_eq!(store.live_records().unwrap(), records);
}

#[test]
fn a_proxy_session_is_found_only_by_its_host_and_is_never_listed_as_local() {
    let (_folder, mut store) = store();
    let (machine, host) = (store.machine_id("build").unwrap(), store.far_id("build").unwrap());
    assert_ne!(machine, host);
    let remote_id = SessionId(u64::MAX);
    let proxy =
        Session { machine: host, remote_id: Some(remote_id), life: Life::Archived, ..session() };
    store.put(&Record::Session(proxy.clone())).unwrap();

    assert_eq!(store.archived(Lookup::Proxy(host, remote_id)).unwrap(), Some(proxy));
    assert_eq!(store.archived(Lookup::Proxy(machine, remote_id)).unwrap(), None);
    assert_eq!(store.archived(Lookup::Address(Address::new("web"))).unwrap(), None);
    assert_eq!(store.archived_sessions().unwrap(), []);
    assert_eq!(store.recently_archived(10).unwrap(), []);
    assert_eq!(store.label(WEB).unwrap(), "@Web@build");
    assert_eq!(store.label(Party::Script(host)).unwrap(), "script@build");
    assert_eq!(store.label(Party::Script(machine)).unwrap(), "script");
}

#[test]
fn an_id_too_large_for_sqlite_is_not_found() {
    let (_folder, store) = store();
    assert_eq!(store.envelope(MessageId(u64::MAX)).unwrap(), None);
    assert_eq!(store.call_of(MessageId(u64::MAX)).unwrap(), None);
    assert_eq!(store.session(SessionId(u64::MAX)).unwrap(), None);
}

#[test]
fn a_near_host_is_remembered_while_it_has_something_live_here() {
    let (_folder, mut store) = store();
    let [one, two, _] = ["a", "b", "c"].map(|key| store.near_id(key, key).unwrap());
    let proxy = Session { machine: one, remote_id: Some(API), ..session() };
    store.put(&Record::Session(proxy)).unwrap();
    let sent = Envelope::new(MessageId(16), Kind::Message, Party::Script(two), API.into(), Time(8));
    add(&store, Envelope { origin: two, state: MessageState::Unread, ..sent });
    assert_eq!(store.label(WEB).unwrap(), "@Web@a");

    assert_eq!(store.near_id("a", "a-2").unwrap(), one);
    assert_eq!(store.label(WEB).unwrap(), "@Web@a-2");
    let expected = [("a", "a-2"), ("b", "b")].map(|(key, name)| (key.into(), name.into()));
    assert_eq!(store.near_hosts().unwrap(), expected);
}

#[test]
fn every_commit_is_durable() {
    let (_folder, store) = store();
    let sql = "SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous";
    let settings: (String, u8) = store.db.query_row(sql, [], |row| row.try_into()).unwrap();
    assert_eq!(settings, ("wal".into(), 2));
    assert!(store.db.pragma_query_value(None, "fullfsync", |row| row.get::<_, bool>(0)).unwrap());
}

#[test]
fn a_reader_blocks_no_commit_and_the_wal_shrinks_once_it_closes() {
    let (folder, store) = store();
    let log = || fs::metadata(folder.path().join("recado.db-wal")).unwrap().len();
    let write = || {
        let row =
            store.entry(Time(1), "message", Decision::Refused, Party::Operator, MachineId::LOCAL);
        store.begin().unwrap();
        store.add_entry(&Entry { text: Some("x".repeat(1 << 20)), ..row.unwrap() }).unwrap();
        store.commit().unwrap();
    };
    let reader = Store::reader(&folder.path().join("recado.db")).unwrap();
    reader.begin().and_then(|()| reader.last_seq()).unwrap();
    (0..12).for_each(|_| write());
    assert!(log() > 12 << 20 && reader.last_seq() == Ok(0));

    drop(reader);
    (0..2).for_each(|_| write());
    assert!(log() <= super::schema::WAL_BYTES, "{}", log());
}

#[test]
fn ids_begin_above_all_that_are_stored() {
    let (_folder, store) = store();
    let id = MessageId(store.next_id().unwrap() + 5);
    add(&store, Envelope::new(id, Kind::Message, WEB.into(), API.into(), Time(1)));
    assert_eq!(store.next_id().unwrap(), id.0 + 1);
}

#[test]
fn an_archived_session_is_found_by_each_of_its_addresses() {
    let (_folder, store) = store();
    let find =
        |text: &str| store.archived(Lookup::Address(Address::new(text))).unwrap().map(|it| it.id);
    store.put(&Record::Session(session())).unwrap();
    assert_eq!(find("web"), None);

    store.put(&Record::Session(Session { life: Life::Archived, ..session() })).unwrap();
    let id = WEB.to_string();
    for address in ["@WEB", "Web-3F", &id, &id[..6].to_uppercase()] {
        assert_eq!(find(address), Some(WEB), "{address}");
    }
    for address in ["we", "%", "' OR 1 --", &id[..5]] {
        assert_eq!(find(address), None, "{address}");
    }
}

#[test]
fn only_a_recent_accepted_message_counts_as_written() {
    let (_folder, store) = store();
    let sent = |id, time, digest, state| {
        let envelope =
            Envelope::new(MessageId(id), Kind::Message, WEB.into(), API.into(), Time(time));
        add(&store, Envelope { digest: Digest(digest), state, ..envelope });
    };
    sent(20, 100, 1, MessageState::Unread);
    sent(21, 200, 2, MessageState::Withheld);
    sent(22, 300, 3, MessageState::Held);
    let wrote = |since, digest: Option<u64>| {
        store.wrote(WEB.into(), API, Time(since), digest.map(Digest)).unwrap()
    };

    assert!(wrote(99, Some(1)) && wrote(99, Some(3)) && wrote(99, None));
    assert!(!wrote(100, Some(1)) && !wrote(99, Some(2)) && !wrote(100, None));
    assert!(!store.wrote(Party::Operator, API, Time(0), None).unwrap());
}

const FIRST: &str = "CREATE TABLE t (x); INSERT INTO t VALUES (1)";

#[test]
fn a_migration_runs_once_and_leaves_a_backup() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("recado.db");
    let x = |db: rusqlite::Connection| {
        db.query_row("SELECT x FROM t", [], |row| row.get::<_, u8>(0)).unwrap()
    };
    open_with(&path, &[FIRST]).unwrap();

    let both = [FIRST, "UPDATE t SET x = x + 1"];
    assert_eq!(x(open_with(&path, &both).unwrap()), 2);
    assert_eq!(x(open_with(&path, &both).unwrap()), 2);
    assert_eq!(x(open_with(&folder.path().join("recado.v1.db"), &[FIRST]).unwrap()), 1);

    let error = open_with(&path, &[FIRST, both[1], "UPDATE t SET x = 9; nonsense"]).unwrap_err();
    assert!(error.to_string().contains("it is as it was"), "{error}");
    assert_eq!(x(open_with(&path, &both).unwrap()), 2);
}

#[test]
fn migration_2_grants_no_bypass_that_only_a_hook_reported() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("recado.db");
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/stores/1.db"), &path).unwrap();
    let released = rusqlite::Connection::open(&path).unwrap();
    let claims = "UPDATE sessions SET class = 'bypass';
                  UPDATE messages SET hold = 'hidden_path' WHERE hold IS NOT NULL";
    released.execute_batch(claims).unwrap();
    drop(released);

    let (mut sessions, mut held) = (Vec::new(), Vec::new());
    for record in Store::open(&path).unwrap().live_records().unwrap() {
        match record {
            Record::Session(it) => sessions.push((it.class, it.access)),
            Record::Envelope(it) if it.state == MessageState::Held => {
                held.extend(it.findings.iter())
            }
            _ => {}
        }
    }
    sessions.dedup();
    assert_eq!(sessions, [(Class::Bypass, recado_core::Access::Prompts)]);
    assert_eq!(held, [Hold::HiddenPath]);
}

#[test]
fn a_newer_store_and_a_damaged_one_are_refused_untouched() {
    let folder = TempDir::new().unwrap();
    let (newer, damaged) = (folder.path().join("newer.db"), folder.path().join("damaged.db"));
    open_with(&newer, &[FIRST, ""]).unwrap();
    fs::write(&damaged, "not a database, and long enough for SQLite to notice that").unwrap();

    for (path, words) in [(newer, "from a newer Recado"), (damaged, "is damaged")] {
        let before = fs::read(&path).unwrap();
        let error = open_with(&path, &[FIRST]).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn pruning_removes_old_finished_records_and_reuses_no_id() {
    let (_folder, store) = store();
    let first = store.next_id().unwrap();
    let sent = |offset, time, state, exchange: Option<u64>| {
        let id = MessageId(first + offset);
        let envelope = Envelope::new(id, Kind::Message, WEB.into(), API.into(), Time(time));
        add(&store, Envelope { state, exchange: exchange.map(ExchangeId), ..envelope });
        let entry =
            store.entry(Time(time), "message", Decision::Relayed, WEB.into(), MachineId::LOCAL);
        store.add_entry(&Entry { message: Some(id), ..entry.unwrap() }).unwrap();
        id
    };
    let exchange = |id, phase| {
        let opened = Exchange::new(ExchangeId(id), true, WEB, API, MessageId(0), Time(1));
        store.put(&Record::Exchange(Exchange { phase, ..opened })).unwrap();
    };
    exchange(1, Status::Working);
    exchange(2, Status::Accepted);
    exchange(3, Status::Failed);
    let read = sent(0, 10, MessageState::Read, None);
    let unread = sent(1, 10, MessageState::Unread, None);
    let in_open = sent(2, 10, MessageState::Read, Some(1));
    let in_finished = sent(3, 10, MessageState::Read, Some(2));
    let unread_note = sent(4, 10, MessageState::Unread, Some(3));
    let with_files = sent(5, 10, MessageState::Read, None);
    let recent = sent(6, 100, MessageState::Read, None);
    let prune = |cutoff| {
        let pruned = store.prune(Time(cutoff), |it| Ok(it.id == with_files)).unwrap();
        (pruned.exchanges, pruned.messages.iter().map(|it| it.id).collect::<Vec<_>>())
    };
    let rows = || store.entries(&Query::default()).unwrap();

    assert_eq!(prune(50), (1, vec![read, in_finished]));
    let left: Vec<_> = rows().iter().filter_map(|row| row.message).collect();
    assert_eq!(left, [unread, unread_note, recent]);
    assert!(store.message(in_open).is_ok() && store.exchange(ExchangeId(3)).is_ok());

    assert_eq!(prune(200), (0, vec![recent]));
    assert_eq!(store.next_id().unwrap(), recent.0 + 1);
    sent(7, 300, MessageState::Read, None);
    assert_eq!(rows().last().unwrap().seq, 8);
}
