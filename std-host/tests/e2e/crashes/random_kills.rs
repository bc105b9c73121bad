//! The host, two guests and four shims are killed at random, while their agents send, request,
//! deliver, delegate and land. The checks use only the results that the agents saw, and the repository.
//!
//! `RECADO_KILLS` sets the number of kills. `RECADO_SEED` repeats a run's victims and pauses.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, RwLock};
use std::time::Duration;
use std::{env, thread};

use recado_ipc::lock::holder;
use recado_testkit::{Agent, JsonExt, Machine, NO_BRAKES, Team, eventually, kill, until};
use serde_json::{Value, json};

use super::history::{History, Received, SendResult, Sent};
use super::jobs;
use crate::landing::{CHECKS, Project};

/// The number of kills before traffic must flow again. Later kills in a burst may hit a process
/// that is still recovering.
const KILLS_PER_BURST: u64 = 3;
/// One delegation is started for this many kills.
const KILLS_PER_DELEGATION: usize = 8;

struct KillTest<'a> {
    team: &'a Team,
    lab: &'a Machine<'a>,
    peers: Vec<Peer>,
    seed: u64,
    history: Mutex<History>,
    accepted: AtomicUsize,
    kills: AtomicUsize,
    is_stopped: AtomicBool,
}

struct Peer {
    agent: Agent,
    /// Calls hold this lock for reading, so that a shim is replaced only after all its results have
    /// been read.
    shim: RwLock<()>,
}

impl Peer {
    /// Returns a tool's result or refusal, or `None` if the shim died first.
    fn call(&self, tool: &str, arguments: Value) -> Option<Value> {
        let _shim = self.shim.read().unwrap();
        Some(self.agent.puppet.begin(tool, arguments).ok()?.result().ok()?.json)
    }
}

/// Sets the stop flag when dropped, so that one thread's panic does not hang the others.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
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

    let project = Project::new("");
    let (team, lab) = (&project.team, project.machine("lab"));
    team.configure(&format!("landing = 'auto'\n{CHECKS}{NO_BRAKES}{}", lab.settings("")));
    lab.power_on();
    let agents = [team.start("ann"), team.start("bob"), lab.start("cat"), lab.start("dan")];
    let peers = agents.map(|agent| Peer { agent, shim: RwLock::default() }).into();
    let (history, accepted, count, is_stopped) = Default::default();
    let test =
        &KillTest { team, lab: &lab, peers, seed, history, accepted, kills: count, is_stopped };

    let (victims, jobs) = thread::scope(|scope| {
        let _stop = StopOnDrop(&test.is_stopped);
        for peer in &test.peers {
            scope.spawn(move || test.keep_sending(peer));
            scope.spawn(move || test.keep_reading(peer));
        }
        let jobs = scope.spawn(|| test.keep_delegating(&project));
        let victims = test.kill_at_random(kills);
        test.is_stopped.store(true, Relaxed);
        (victims, jobs.join().unwrap())
    });
    // Reading a request causes a delivery, which is more mail, so draining takes several rounds.
    until("every inbox to be empty", || {
        test.peers.iter().for_each(|peer| while test.read(peer, 0) > 0 {});
        team.rows(&["sessions"]).iter().all(|row| row["unread"] == 0)
    });

    let history = test.history.lock().unwrap();
    assert_eq!(history.violations(), [""; 0]);
    assert!(team.all_agents_claimed(), "an agent was started twice");
    assert_eq!(team.rows(&["sessions", "--all"]).len(), 5 + jobs.len());
    jobs::assert_each_landed_once(&project, &jobs);
    let verdict = team.store().query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(verdict, Ok("ok".to_owned()));
    let count_of =
        |send_result| history.sent.iter().filter(|it| it.send_result == send_result).count();
    println!(
        "killed {victims:?}; {} sends accepted, {} refused, {} unanswered; {} landings, with {} runs of the check",
        history.accepted().count(),
        count_of(SendResult::Refused),
        count_of(SendResult::Unknown),
        jobs.len(),
        project.checked().len(),
    );
}

impl KillTest<'_> {
    /// Returns a pseudo-random number below `bound` that depends only on the seed and on `what`.
    fn random(&self, what: impl Hash, bound: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        (self.seed, what).hash(&mut hasher);
        hasher.finish() as usize % bound
    }

    /// Kills random processes, and returns the number of victims of each kind.
    fn kill_at_random(&self, kills: u64) -> BTreeMap<&str, usize> {
        let mut victims = BTreeMap::new();
        for n in (0..kills).take_while(|_| !self.is_stopped.load(Relaxed)) {
            if n % KILLS_PER_BURST == 0 {
                let before = self.accepted.load(Relaxed);
                until("traffic to flow again", || {
                    self.restart_dead();
                    self.accepted.load(Relaxed) >= before + 8
                });
            }
            thread::sleep(Duration::from_micros(self.random(("pause", n), 100_000) as u64));
            let victim = match self.random(("victim", n), 6) {
                0 | 1 => self.kill("host", &self.team.home.host_lock()),
                2 => self.kill("guest", &self.team.home.guest_lock()),
                3 => self.kill("guest", &self.lab.home.guest_lock()),
                _ => {
                    let peer = &self.peers[self.random(("shim", n), self.peers.len())];
                    kill(peer.agent.info().shim_pid);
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
        self.restart_dead();
        kind
    }

    /// Restarts the host and the remote guest if they are dead. The supervisor would restart the
    /// host too, but it backs off after each early death.
    fn restart_dead(&self) {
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
        let (_stop, name) = (StopOnDrop(&self.is_stopped), &peer.agent.name);
        let others: Vec<_> = self.peers.iter().filter(|it| it.agent.name != *name).collect();
        for n in (0..).take_while(|_| !self.is_stopped.load(Relaxed)) {
            let to = &others[self.random((name, n), others.len())].agent.name;
            // A long text takes another path: it is committed first, and screened afterwards.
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
        let send_result = match result.as_ref().map(|it| (it["error"].as_str(), &it["message_id"]))
        {
            None | Some((Some("outcome_unknown"), _)) => SendResult::Unknown,
            Some((Some("inbox_full" | "limit" | "unavailable" | "wrong_state"), _)) => {
                SendResult::Refused
            }
            Some((Some(_), _)) => panic!("`{tool}` was refused: {result:?}"),
            Some((None, id)) => SendResult::Accepted(id.as_str().map(String::from)),
        };
        if let SendResult::Accepted(_) = send_result {
            self.accepted.fetch_add(1, Relaxed);
        } else {
            thread::sleep(Duration::from_millis(10));
        }
        let (from, to, is_sequential) =
            (peer.agent.name.clone(), to.to_owned(), tool == "send_message");
        self.history.lock().unwrap().sent.push(Sent {
            from: from.clone(),
            to: to.clone(),
            text,
            send_result,
            is_sequential,
        });

        // A `request` returns early with any requests to its caller, and its retry may find the
        // reply.
        let result = result.unwrap_or_default();
        if let Some(reply) = result["reply"].as_str() {
            let received = Received { from: to, to: from, text: reply.to_owned(), id: None };
            self.history.lock().unwrap().received.push(received);
        }
        self.record_messages(peer, &result);
    }

    fn keep_reading(&self, peer: &Peer) {
        let _stop = StopOnDrop(&self.is_stopped);
        while !self.is_stopped.load(Relaxed) {
            if self.read(peer, 1) == 0 {
                thread::sleep(Duration::from_millis(10));
            }
        }
    }

    fn read(&self, peer: &Peer, seconds: u32) -> usize {
        let result = peer.call("wait", json!({"timeout_seconds": seconds})).unwrap_or_default();
        self.record_messages(peer, &result)
    }

    /// Records a result's messages, replies to those that are requests, and returns their number.
    fn record_messages(&self, peer: &Peer, result: &Value) -> usize {
        let messages = result["messages"].as_array().map_or(&[][..], Vec::as_slice);
        for message in messages.iter().filter(|it| it["kind"] != "note") {
            let [from, text, id] = ["from", "text", "id"].map(|key| message.text(key).to_owned());
            let (from, to) = (from.trim_start_matches('@').to_owned(), peer.agent.name.clone());
            let mut history = self.history.lock().unwrap();
            let index = history.received.len();
            history.received.push(Received { from: from.clone(), to, text, id: Some(id) });
            drop(history);
            if message["kind"] == "request" {
                let text = format!("Reply {index}.");
                let arguments = json!({"summary": text, "delegation_id": message["delegation_id"]});
                self.send(peer, "deliver", &from, text, arguments);
            }
        }
        messages.len()
    }

    /// Runs one delegation after another, and returns the commit that each has delivered.
    fn keep_delegating(&self, project: &Project) -> Vec<String> {
        let _stop = StopOnDrop(&self.is_stopped);
        let mut delivered = Vec::new();
        while !self.is_stopped.load(Relaxed) {
            if self.kills.load(Relaxed) < delivered.len() * KILLS_PER_DELEGATION {
                thread::sleep(Duration::from_millis(10));
            } else {
                delivered.push(jobs::delegate_and_land(project, delivered.len()));
            }
        }
        project.lead.inbox();
        delivered
    }
}
