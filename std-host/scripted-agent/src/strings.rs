//! Steering a puppet from outside.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cue::{Cue, Finished, Portrait, READY, Reply};

/// Longer than a tool's default timeout.
const PATIENCE: Duration = Duration::from_secs(60);

/// The folder in which new puppets wait for someone to steer them.
pub struct Wings(PathBuf);

impl Wings {
    pub fn create(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The `[agents.NAME]` settings that make Recado start its puppets here.
    pub fn profile(&self, name: &str, recado: &Path, class: &str) -> String {
        let [recado, wings] =
            [recado, &self.0].map(|path| toml::Value::from(&*path.to_string_lossy()));
        format!(
            r#"[agents.{name}]
command = [{recado}, "puppet", {wings}, "{{prompt}}"]
resume = [{recado}, "puppet", {wings}, "--resume", "{{conversation}}", "{{prompt}}"]
class = "{class}"
"#
        )
    }

    /// A puppet that is ready and that nobody steers yet, if there is one.
    pub fn take(&self) -> Result<Option<Puppet>> {
        for entry in fs::read_dir(&self.0)? {
            let ready = entry?.path();
            if ready.extension().is_some_and(|extension| extension == READY) {
                let socket = ready.with_extension("taken");
                fs::rename(ready, &socket)?;
                return Ok(Some(Puppet { socket, last_id: AtomicU64::new(0) }));
            }
        }
        Ok(None)
    }
}

/// A running puppet. Dropping this leaves it running.
pub struct Puppet {
    socket: PathBuf,
    last_id: AtomicU64,
}

/// A request that the shim has been sent.
pub struct Pending<'a> {
    puppet: &'a Puppet,
    id: u64,
}

/// A tool's result.
#[derive(Debug)]
pub struct Outcome {
    /// Whether `isError` was set.
    pub refused: bool,
    /// Its one text block.
    pub text: String,
    /// The same, parsed.
    pub json: Value,
}

impl Puppet {
    /// Calls a tool, and does not wait for its result.
    pub fn begin(&self, tool: &str, arguments: Value) -> Result<Pending<'_>> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Sends any MCP request.
    pub fn request(&self, method: &str, params: Value) -> Result<Pending<'_>> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send(&request.to_string())?;
        Ok(Pending { puppet: self, id })
    }

    /// Writes any line to the shim.
    pub fn send(&self, line: &str) -> Result<()> {
        self.cue(&Cue::Send(line.to_owned()))
    }

    /// Waits for the shim's response with this id.
    pub fn receive(&self, id: Value) -> Result<Value> {
        self.cue(&Cue::Receive(id))
    }

    /// Runs a command as the puppet's child, as an agent's hooks and shell tool do.
    pub fn run(&self, command: &[&str], input: &str) -> Result<Finished> {
        let command = command.iter().map(|&word| word.to_owned()).collect();
        self.cue(&Cue::Run { command, input: input.to_owned() })
    }

    pub fn describe(&self) -> Result<Portrait> {
        self.cue(&Cue::Describe)
    }

    /// Closes the shim's input.
    pub fn hang_up(&self) -> Result<()> {
        self.cue(&Cue::HangUp)
    }

    /// Replaces the shim with a new one.
    pub fn reconnect(&self) -> Result<()> {
        self.cue(&Cue::Reconnect)
    }

    /// Tells the puppet to exit, and does not wait for that.
    pub fn exit(&self, status: i32) -> Result<()> {
        self.tell(&Cue::Exit(status)).map(drop)
    }

    fn tell(&self, cue: &Cue) -> Result<UnixStream> {
        let mut connection = UnixStream::connect(&self.socket).context("the puppet is gone")?;
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.write_all(format!("{}\n", json!(cue)).as_bytes())?;
        Ok(connection)
    }

    fn cue<T: DeserializeOwned>(&self, cue: &Cue) -> Result<T> {
        let mut line = String::new();
        BufReader::new(self.tell(cue)?).read_line(&mut line).context("the puppet did not reply")?;
        let reply: Reply = serde_json::from_str(&line).context("the puppet ended in mid-cue")?;
        Ok(serde_json::from_value(reply.map_err(|cause| anyhow!(cause))?)?)
    }
}

impl Pending<'_> {
    /// Waits for the JSON-RPC response.
    pub fn response(self) -> Result<Value> {
        self.puppet.receive(self.id.into())
    }

    /// Waits for the tool's result.
    pub fn outcome(self) -> Result<Outcome> {
        let response = self.response()?;
        let blocks = response["result"]["content"].as_array().map(Vec::as_slice);
        let Some([block]) = blocks else { bail!("not a result of one block: {response}") };
        let text = block["text"].as_str().context("the block holds no text")?.to_owned();
        let json = serde_json::from_str(&text).with_context(|| format!("not JSON: {text}"))?;
        Ok(Outcome { refused: response["result"]["isError"] == true, text, json })
    }

    /// Cancels the request, as an agent does when its user interrupts it.
    pub fn cancel(self) -> Result<()> {
        let params = json!({"requestId": self.id});
        let notification =
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
        self.puppet.send(&notification.to_string())
    }
}
