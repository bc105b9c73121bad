//! The fakes: a guest on its socket, and an agent on the shim's standard streams.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use recado_core::wire::{self, Answer, GuestToShim, Request, Role, ShimToGuest};
use recado_core::{Batch, Call, MessageId};
use recado_ipc::frames;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `check` returns a value.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn batch(ids: &[u64]) -> Batch {
    ids.iter().copied().map(MessageId).collect()
}

/// A fresh Recado folder.
pub struct Fixture(TempDir);

impl Fixture {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// A program that sees nothing of the test's own environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path()).env("RECADO_HOME", self.0.path());
        command.current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_recado-shim"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts a command with `input` on a pipe that then closes.
    pub fn feed(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Process {
        let mut process = Process::spawn(self.command(args).stdin(Stdio::piped()));
        let (mut stdin, input) = (process.0.stdin.take().unwrap(), input.into());
        thread::spawn(move || stdin.write_all(&input));
        process
    }

    pub fn guest(&self) -> FakeGuest {
        let _ = fs::remove_file(self.path("guest.sock"));
        let listener = UnixListener::bind(self.path("guest.sock")).unwrap();
        listener.set_nonblocking(true).unwrap();
        FakeGuest(listener)
    }

    /// Starts a shim on sockets, as Node does.
    pub fn agent(&self) -> FakeAgent {
        let (input, stdin) = UnixStream::pair().unwrap();
        let (output, stdout) = UnixStream::pair().unwrap();
        output.set_read_timeout(Some(TIMEOUT)).unwrap();
        input.set_write_timeout(Some(TIMEOUT)).unwrap();
        let mut command = self.command(&["mcp"]);
        command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout)).stderr(Stdio::inherit());
        FakeAgent {
            shim: Process::spawn(&mut command),
            input,
            output: BufReader::new(output),
            ids: 0,
        }
    }

    /// Starts a shim, and accepts its link.
    pub fn connected(&self) -> (FakeAgent, Link) {
        let guest = self.guest();
        (self.agent(), guest.welcome())
    }
}

/// A child process that is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn exit(&mut self) -> ExitStatus {
        eventually("the process to exit", || self.0.try_wait().unwrap())
    }

    /// Waits for the exit, and returns the status and the output, which must fit in the pipes.
    pub fn finish(mut self) -> Finished {
        let mut output = Output { status: self.exit(), stdout: Vec::new(), stderr: Vec::new() };
        self.0.stdout.take().unwrap().read_to_end(&mut output.stdout).unwrap();
        self.0.stderr.take().unwrap().read_to_end(&mut output.stderr).unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Finished { code: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub struct FakeGuest(UnixListener);

impl FakeGuest {
    /// The next connection, with its first frame read.
    pub fn accept(&self) -> Link {
        let (stream, _) = eventually("a connection", || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let first = read_frame(&stream).expect("a first frame");
        Link { stream, first }
    }

    pub fn welcome(&self) -> Link {
        let link = self.accept();
        link.send(&GuestToShim::Welcome { version: wire::VERSION });
        link
    }
}

pub struct Link {
    stream: UnixStream,
    pub first: ShimToGuest<'static>,
}

impl Link {
    pub fn hello(&self) -> (Role, u64) {
        let ShimToGuest::Hello { version: wire::VERSION, role, link } = self.first else {
            panic!("not a hello: {:?}", self.first);
        };
        (role, link)
    }

    /// The next frame, or `None` once the other end has closed.
    pub fn next(&self) -> Option<ShimToGuest<'static>> {
        read_frame(&self.stream)
    }

    #[track_caller]
    pub fn request(&self) -> Request<'static> {
        match self.next() {
            Some(ShimToGuest::Call(request)) => request,
            other => panic!("not a call: {other:?}"),
        }
    }

    /// Takes the next call, and answers it with `json`.
    #[track_caller]
    pub fn serve(&self, json: &str) -> Call<'static> {
        self.serve_with(Answer { json, ..Answer::default() })
    }

    #[track_caller]
    pub fn serve_with(&self, answer: Answer) -> Call<'static> {
        let request = self.request();
        self.send(&GuestToShim::Answer(request.number, answer));
        request.call
    }

    pub fn send(&self, frame: &GuestToShim) {
        (&self.stream).write_all(&frames::encode(frame).unwrap()).unwrap();
    }
}

fn read_frame(mut stream: &UnixStream) -> Option<ShimToGuest<'static>> {
    let mut prefix = [0; wire::PREFIX_BYTES];
    match stream.read_exact(&mut prefix) {
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return None,
        read => read.expect("a frame"),
    }
    let body = vec![0; wire::body_length(prefix).unwrap()].leak();
    stream.read_exact(body).unwrap();
    Some(wire::decode(body).unwrap())
}

pub struct FakeAgent {
    pub shim: Process,
    pub input: UnixStream,
    pub output: BufReader<UnixStream>,
    ids: u64,
}

pub fn call_line(id: u64, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    format!("{}\n", json!({"jsonrpc": "2.0", "method": "tools/call", "params": params, "id": id}))
}

impl FakeAgent {
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.write_all(bytes.as_ref()).unwrap();
    }

    /// Makes a request, and returns its response.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        self.write(format!("{request}\n"));
        let response = self.response();
        assert_eq!(response["id"], method);
        response
    }

    /// Starts a tool call, and returns its id.
    pub fn call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ids += 1;
        self.write(call_line(self.ids, tool, arguments));
        self.ids
    }

    pub fn cancel(&mut self, id: u64) {
        let params = json!({"requestId": id});
        let notice =
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
        self.write(format!("{notice}\n"));
    }

    pub fn close_input(&mut self) {
        self.input.shutdown(std::net::Shutdown::Write).unwrap();
    }

    pub fn response(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The text of the next tool result, which must be no refusal.
    #[track_caller]
    pub fn result(&mut self) -> String {
        self.text(false)
    }

    /// The code and message of the next tool result, which must be a refusal.
    #[track_caller]
    pub fn refusal(&mut self) -> (String, String) {
        let refusal: Value = serde_json::from_str(&self.text(true)).unwrap();
        ["error", "message"].map(|key| refusal[key].as_str().unwrap().to_owned()).into()
    }

    #[track_caller]
    fn text(&mut self, is_error: bool) -> String {
        let response = self.response();
        assert_eq!(response["result"]["isError"], is_error, "{response}");
        let [block] = &response["result"]["content"].as_array().unwrap()[..] else {
            panic!("not one block: {response}");
        };
        block["text"].as_str().unwrap().to_owned()
    }
}
