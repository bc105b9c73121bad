//! Passes messages between agents of Recado or of hcom, and checks that each arrives once, whole
//! and in order.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use recado_benches::Agent;
use serde_json::json;

use crate::table::milliseconds;

const BYTES: usize = 300;
const SENTENCES: [&str; 11] = [
    "The webhook schema has a new optional field, so the client needs regenerating.",
    "Integration tests pass on my branch, except for the slow export case.",
    "Could you check whether the migration locks the orders table?",
    "Staging runs build 4172 since this morning.",
    "I renamed the retry helper and moved it next to the queue code.",
    "The cache misses come from a trailing slash in the request path.",
    "Please rebase on main before you touch the billing module.",
    "Memory stays flat over an hour of load, at about 210 MB.",
    "Which port does the mock payment server listen on?",
    "The date parser rejects leap seconds; a failing case is in the ticket.",
    "Review comments are addressed, and the diff is down to four files.",
];

/// An agent of Recado or of hcom. Sending and listening both block, so each is split into a start
/// and a finish.
pub trait Messenger: Send {
    /// The handle of a send or a listen in progress.
    type Pending;
    /// A pause long enough for a started listen to have blocked.
    const SETTLE_TIME: Duration;

    fn address(&self) -> String;
    fn send(&mut self, to: &str, text: &str) -> Result<Self::Pending>;
    fn finish_send(&mut self, send: Self::Pending) -> Result<()>;
    fn listen(&mut self) -> Result<Self::Pending>;
    /// Returns when the first text arrived, and all texts that arrived.
    fn finish_listen(&mut self, listen: Self::Pending) -> Result<(Instant, Vec<String>)>;
}

impl Messenger for Agent {
    type Pending = u64;
    const SETTLE_TIME: Duration = Duration::from_millis(2);

    fn address(&self) -> String {
        self.id.clone()
    }

    fn send(&mut self, to: &str, text: &str) -> Result<u64> {
        self.begin("send_message", json!({"to": to, "text": text}))
    }

    fn finish_send(&mut self, call: u64) -> Result<()> {
        let result = self.finish(call)?;
        ensure!(result["status"] == "queued", "it was not relayed: {result}");
        Ok(())
    }

    fn listen(&mut self) -> Result<u64> {
        self.begin("wait", json!({}))
    }

    fn finish_listen(&mut self, call: u64) -> Result<(Instant, Vec<String>)> {
        let (result, arrived_at) = (self.finish(call)?, Instant::now());
        let texts = result["messages"].as_array().into_iter().flatten();
        let texts = texts.map(|it| it["text"].as_str().map(str::to_owned)).collect::<Option<_>>();
        Ok((arrived_at, texts.context("a message has no text")?))
    }
}

/// Returns a harmless text of [`BYTES`] bytes, different for each number.
pub fn text(number: usize) -> String {
    let stride = 1 + number / SENTENCES.len() % (SENTENCES.len() - 1);
    let sentences = (0..7).map(|it| SENTENCES[(number + it * stride) % SENTENCES.len()]);
    let mut text = format!("Update {number}. {}", Vec::from_iter(sentences).join(" "));
    text.truncate(BYTES - 1);
    text + "."
}

/// Returns the milliseconds from the start of a send until a blocked recipient has the text.
pub fn pass<P: Messenger>([from, to]: &mut [P; 2], number: usize) -> Result<f64> {
    let (address, text, listen) = (to.address(), text(number), to.listen()?);
    thread::sleep(P::SETTLE_TIME);
    let began = Instant::now();
    let send = from.send(&address, &text)?;
    let (arrived_at, texts) = to.finish_listen(listen)?;
    from.finish_send(send)?;
    ensure!(texts == [text], "message {number} arrived as {texts:?}");
    Ok(milliseconds(began, arrived_at))
}

/// Makes every agent send `each` messages to the next agent, one at a time, and read as many from
/// the previous one. Returns the messages per second.
pub fn ring<P: Messenger>(agents: &mut [P], each: usize) -> Result<f64> {
    let mut next: Vec<_> = agents.iter().map(P::address).collect();
    next.rotate_left(1);
    let began = Instant::now();
    thread::scope(|scope| {
        let spawn_agent = |(agent, to)| scope.spawn(move || send_and_read(agent, to, each));
        let threads: Vec<_> =
            agents.iter_mut().zip(next.iter().map(|it| &**it)).map(spawn_agent).collect();
        threads.into_iter().try_for_each(|it| it.join().map_err(|_| anyhow!("it panicked"))?)
    })?;
    Ok((agents.len() * each) as f64 / began.elapsed().as_secs_f64())
}

fn send_and_read(agent: &mut impl Messenger, to: &str, messages: usize) -> Result<()> {
    let mut read = 0;
    for number in 0..messages {
        let send = agent.send(to, &text(number))?;
        agent.finish_send(send)?;
        if read <= number {
            let listen = agent.listen()?;
            let (_, texts) = agent.finish_listen(listen)?;
            ensure!(!texts.is_empty(), "message {read} did not arrive");
            for arrived in texts {
                ensure!(arrived == text(read), "message {read} arrived as {arrived:?}");
                read += 1;
            }
        }
    }
    Ok(())
}
