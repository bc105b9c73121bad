//! The host, two guests and four shims are killed at random, while their agents send, request,
//! deliver and delegate. Only what the agents were told and shown is taken as evidence.
//!
//! `RECADO_KILLS` says how many kills. `RECADO_SEED` repeats a run's victims and pauses.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, RwLock};
use std::time::Duration;
use std::{env, thread};

use recado_shim::lock::holder;
use serde_json::{Value, json};

use super::tally::{Sent, Shown, Tally, Told};
use crate::kit::{Agent, Fields, Machine, NO_BRAKES, Team, eventually, kill, until};

/// Kills in a row, which may hit a process that is still recovering, before traffic must flow again.
const VOLLEY: u64 = 3;
/// Kills for each delegation.
const KILLS_A_JOB: usize = 8;

struct Storm<'a> {
    team: &'a Team,
    lab: &'a Machine<'a>,
    peers: Vec<Peer>,
    seed: u64,
    tally: Mutex<Tally>,
    accepted: AtomicUsize,
    kills: AtomicUsize,
    is_over: AtomicBool,
}

struct Peer {
    agent: Agent,
    /// Shared by calls, so that a shim is replaced only when all that it wrote has been seen.
    shim: RwLock<()>,
}

impl Peer {
    /// A tool's result or refusal, unless the shim died first.
    fn call(&self, tool: &str, arguments: Value) -> Option<Value> {
        let _shim = self.shim.read().unwrap();
        Some(self.agent.puppet.begin(tool, arguments).ok()?.outcome().ok()?.json)
    }
}

/// Ends the storm with the thread that holds it, so that one's failure does not hang the others.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn nothing_acknowledged_is_lost_to_random_kills() {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let kills = setting("RECADO_KILLS").unwrap_or(50);
    let seed = setting("RECADO_SEED").unwrap_or_else(|| RandomState::new().hash_one(0));
    println!("RECADO_SEED={seed}");

    let team = Team::new();
    let lab = team.machine("lab");
    team.configure(&format!("{NO_BRAKES}{}", lab.settings("")));
    lab.switch_on();
    team.repository("lead");
    let lead = team.start("lead");
    let agents = [team.start("ann"), team.start("bob"), lab.start("cat"), lab.start("dan")];
    let peers = agents.map(|agent| Peer { agent, shim: RwLock::default() }).into();
    let (tally, accepted, count, is_over) = Default::default();
    let storm =
        &Storm { team: &team, lab: &lab, peers, seed, tally, accepted, kills: count, is_over };

    let (victims, jobs) = thread::scope(|scope| {
        let _ending = Ending(&storm.is_over);
        for peer in &storm.peers {
            scope.spawn(move || storm.keep_sending(peer));
            scope.spawn(move || storm.keep_reading(peer));
        }
        let jobs = scope.spawn(|| storm.keep_delegating(&lead));
        let victims = storm.rage(kills);
        storm.is_over.store(true, Relaxed);
        (victims, jobs.join().unwrap())
    });
    // A request that is read now is delivered now, so it takes some rounds.
    until("every inbox to be empty", || {
        storm.peers.iter().for_each(|peer| while storm.read(peer, 0) > 0 {});
        team.rows(&["sessions"]).iter().all(|row| row["unread"] == 0)
    });

    let tally = storm.tally.lock().unwrap();
    assert_eq!(tally.faults(), [""; 0]);
    assert!(team.wings_are_empty(), "an agent was started twice");
    assert_eq!(team.rows(&["sessions", "--all"]).len(), 5 + jobs);
    assert_eq!(team.git(team.path("lead"), &["worktree", "list"]).lines().count(), 1 + jobs);
    let verdict = team.store().query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(verdict, Ok("ok".to_owned()));
    let told = |told| tally.sent.iter().filter(|it| it.told == told).count();
    println!(
        "killed {victims:?}; {} sends accepted, {} refused, {} unanswered; {jobs} delegations",
        tally.accepted().count(),
        told(Told::Refused),
        told(Told::Nothing),
    );
}

impl Storm<'_> {
    /// A number below `bound` that depends only on the seed and on `what`.
    fn roll(&self, what: impl Hash, bound: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        (self.seed, what).hash(&mut hasher);
        hasher.finish() as usize % bound
    }

    /// Kills, and counts the victims of each kind.
    fn rage(&self, kills: u64) -> BTreeMap<&str, usize> {
        let mut victims = BTreeMap::new();
        for n in (0..kills).take_while(|_| !self.is_over.load(Relaxed)) {
            if n % VOLLEY == 0 {
                let before = self.accepted.load(Relaxed);
                until("traffic to flow again", || {
                    self.revive();
                    self.accepted.load(Relaxed) >= before + 8
                });
            }
            thread::sleep(Duration::from_micros(self.roll(("pause", n), 100_000) as u64));
            let victim = match self.roll(("victim", n), 6) {
                0 | 1 => self.kill("host", &self.team.home.host_lock()),
                2 => self.kill("guest", &self.team.home.guest_lock()),
                3 => self.kill("guest", &self.lab.home.guest_lock()),
                _ => {
                    let peer = &self.peers[self.roll(("shim", n), self.peers.len())];
                    kill(peer.agent.portrait().shim_pid);
                    let _shim = peer.shim.write().unwrap();
                    peer.agent.puppet.reconnect().unwrap();
                    "shim"
                }
            };
            *victims.entry(victim).or_default() += 1;
            self.kills.fetch_add(1, Relaxed);
        }
        victims
    }

    fn kill(&self, kind: &'static str, lock: &Path) -> &'static str {
        kill(eventually(kind, || holder(lock)).pid);
        self.revive();
        kind
    }

    /// Starts what is dead. The host's keeper would too, but waits longer after each early death.
    fn revive(&self) {
        let (host, guest) = (self.team.home.host_lock(), self.lab.home.guest_lock());
        if holder(&host).is_none() {
            let log = File::options().append(true).open(self.team.home.path().join("host.log"));
            let mut serve = self.team.command("recado");
            let mut serve = serve.arg("serve").stderr(log.unwrap()).spawn().unwrap();
            thread::spawn(move || serve.wait());
        }
        if holder(&guest).is_none() {
            self.lab.start_guest();
        }
    }

    fn keep_sending(&self, peer: &Peer) {
        let (_ending, name) = (Ending(&self.is_over), &peer.agent.name);
        let others: Vec<_> = self.peers.iter().filter(|it| it.agent.name != *name).collect();
        for n in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let to = &others[self.roll((name, n), others.len())].agent.name;
            // A long text is screened after a commit of its own.
            let padding = if n % 50 == 25 { " and so on".repeat(500) } else { String::new() };
            let text = format!("Item {n} from {name}{padding}.");
            let arguments = json!({"to": to, "text": text});
            match n % 20 {
                0 => self.send(
                    peer,
                    "request",
                    to,
                    text.clone(),
                    json!({"to": to, "text": text, "timeout_seconds": 0}),
                ),
                _ => self.send(peer, "send_message", to, text, arguments),
            }
        }
    }

    fn send(&self, peer: &Peer, tool: &str, to: &str, text: String, arguments: Value) {
        let result = peer.call(tool, arguments);
        let told = match result.as_ref().map(|it| (it["error"].as_str(), &it["message_id"])) {
            None | Some((Some("outcome_unknown"), _)) => Told::Nothing,
            Some((Some("inbox_full" | "limit" | "unavailable" | "wrong_state"), _)) => {
                Told::Refused
            }
            Some((Some(_), _)) => panic!("`{tool}` was refused: {result:?}"),
            Some((None, id)) => Told::Accepted(id.as_str().map(String::from)),
        };
        if let Told::Accepted(_) = told {
            self.accepted.fetch_add(1, Relaxed);
        } else {
            thread::sleep(Duration::from_millis(10));
        }
        let (from, to, in_line) = (peer.agent.name.clone(), to.to_owned(), tool == "send_message");
        self.tally.lock().unwrap().sent.push(Sent {
            from: from.clone(),
            to: to.clone(),
            text,
            told,
            in_line,
        });

        // A `request` gives way to requests to its caller, and its repeat may find the reply.
        let result = result.unwrap_or_default();
        if let Some(reply) = result["reply"].as_str() {
            let shown = Shown { from: to, to: from, text: reply.to_owned(), id: None };
            self.tally.lock().unwrap().shown.push(shown);
        }
        self.take(peer, &result);
    }

    fn keep_reading(&self, peer: &Peer) {
        let _ending = Ending(&self.is_over);
        while !self.is_over.load(Relaxed) {
            if self.read(peer, 1) == 0 {
                thread::sleep(Duration::from_millis(10));
            }
        }
    }

    fn read(&self, peer: &Peer, seconds: u32) -> usize {
        let result = peer.call("wait", json!({"timeout_seconds": seconds})).unwrap_or_default();
        self.take(peer, &result)
    }

    /// Notes a result's messages, replies to its requests, and tells how many there were.
    fn take(&self, peer: &Peer, result: &Value) -> usize {
        let messages = result["messages"].as_array().map_or(&[][..], Vec::as_slice);
        for message in messages.iter().filter(|it| it["kind"] != "note") {
            let [from, text, id] = ["from", "text", "id"].map(|key| message.text(key).to_owned());
            let (from, to) = (from.trim_start_matches('@').to_owned(), peer.agent.name.clone());
            let mut tally = self.tally.lock().unwrap();
            let place = tally.shown.len();
            tally.shown.push(Shown { from: from.clone(), to, text, id: Some(id) });
            drop(tally);
            if message["kind"] == "request" {
                let text = format!("Reply {place}.");
                let arguments = json!({"summary": text, "delegation_id": message["delegation_id"]});
                self.send(peer, "deliver", &from, text, arguments);
            }
        }
        messages.len()
    }

    /// Takes delegations from start to end, and tells how many. No shim of theirs is killed, so
    /// every call has to succeed.
    fn keep_delegating(&self, lead: &Agent) -> usize {
        let _ending = Ending(&self.is_over);
        let mut jobs = 0;
        while !self.is_over.load(Relaxed) {
            if self.kills.load(Relaxed) < jobs * KILLS_A_JOB {
                thread::sleep(Duration::from_millis(10));
                continue;
            }
            jobs += 1;
            let text = format!("Job {jobs}.");
            let id = lead.call("delegate", json!({"title": "Job", "brief": text}))["delegation_id"]
                .take();
            let worker = self.team.newcomer();
            let awaits = |agent: &Agent, kind| {
                until(kind, || {
                    let result = agent.call("wait", json!({"timeout_seconds": 1}));
                    result
                        .list("messages")
                        .iter()
                        .any(|it| it["kind"] == kind && it["text"] == text)
                });
            };
            awaits(&worker, "brief");
            worker.call("deliver", json!({"summary": text}));
            awaits(lead, "deliver");
            lead.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
            worker.await_exit();
        }
        lead.inbox();
        jobs
    }
}
