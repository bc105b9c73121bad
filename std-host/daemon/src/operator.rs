//! The host's end of the operator's socket: one line of JSON in, and one line out.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_api::{Command, Failure, Response};
use recado_core::Code;
use recado_core::limits::SILENCE;
use recado_ipc::HandshakeQueue;
use recado_ipc::home::Home;
use recado_supervisor::require_operator;
use recado_sys::socket::peer_pid;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// The longest command. It is enough for the longest text with every character escaped, or for a
/// whole environment.
const LINE_BYTES: u64 = 4 << 20;
/// Nearly every command is shorter than this.
const SHORT_BYTES: u64 = 64 << 10;
/// How many long commands are read at once, and how many connections are authorised at once.
const CONCURRENCY: usize = 4;
/// The pause after `accept` fails, as it does when the host is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The limits that all connections share.
struct ConnectionLimits {
    /// Bounds the connections that are idle between commands. A client that is dropped from it
    /// reconnects.
    handshakes: HandshakeQueue,
    long_lines: Semaphore,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self { handshakes: HandshakeQueue::default(), long_lines: Semaphore::new(CONCURRENCY) }
    }
}

/// Answers each command with `handler`, whose future is dropped if the client disconnects. This
/// never returns.
pub async fn serve<H, F>(listener: UnixListener, home: Home, handler: H)
where
    H: Fn(Command) -> F + Send + Sync + 'static,
    F: Future<Output = Response> + Send,
{
    let (shared, checks) =
        (Arc::new((ConnectionLimits::default(), handler)), Arc::new(Semaphore::new(CONCURRENCY)));
    loop {
        let check_permit = checks.clone().acquire_owned().await;
        match listener.accept().await {
            Ok((stream, _)) => {
                let (home, shared) = (home.clone(), shared.clone());
                tokio::spawn(async move {
                    let authorised = authorise(&stream, home).await;
                    drop(check_permit);
                    // An error here only means that the client disconnected or was dropped.
                    serve_connection(stream, authorised, &shared.0, &shared.1).await
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept an operator's command: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn serve_connection<F: Future<Output = Response>>(
    stream: UnixStream,
    authorised: Result<(), Failure>,
    limits: &ConnectionLimits,
    handler: &impl Fn(Command) -> F,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let line = limits
            .handshakes
            .wait_for(SILENCE.into(), read_line(&mut stream, &limits.long_lines))
            .await?;
        if line.is_empty() {
            return Ok(());
        }
        // The refusal is logged only once a command arrives, because every shim connects once just
        // to see whether a host is running.
        if let Err(failure) = &authorised {
            let pid = peer_pid(stream.get_ref()).unwrap_or_default();
            tracing::warn!("process {pid}: {failure}");
        }
        let is_last = authorised.is_err() || !line.ends_with(b"\n");
        let response = match authorised.clone().and_then(move |()| parse(&line)) {
            Ok(command) => tokio::select! {
                biased;
                response = handler(command) => response,
                () = disconnected(&mut stream) => return Ok(()),
            },
            Err(failure) => Err(failure),
        };
        let mut answer = serde_json::to_vec(&response)?;
        answer.push(b'\n');
        for part in answer.chunks(SHORT_BYTES as usize) {
            timeout(SILENCE.into(), stream.write_all(part)).await??;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Reads a line, up to the end of the stream or the size limit. Only a few long lines are read at
/// once, which bounds memory.
async fn read_line(
    stream: &mut BufReader<UnixStream>,
    long_lines: &Semaphore,
) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    stream.take(SHORT_BYTES).read_until(b'\n', &mut line).await?;
    if line.len() as u64 == SHORT_BYTES && !line.ends_with(b"\n") {
        let _permit = long_lines.acquire().await;
        stream.take(LINE_BYTES - SHORT_BYTES).read_until(b'\n', &mut line).await?;
    }
    Ok(line)
}

/// Checks that a connection comes from the operator, rather than from another user or an agent.
pub async fn authorise(stream: &UnixStream, home: Home) -> Result<(), Failure> {
    let refused = |cause| Failure::new(Code::Refused, cause);
    // The folder's mode keeps other users out, unless the operator created the folder with another
    // mode.
    let user = stream.peer_cred().map(|peer| peer.uid()).ok();
    if user != Some(recado_sys::process::effective_user()) {
        return Err(refused("this host is another user's; set RECADO_HOME to a folder of yours"));
    }
    let unknown_process = || refused("the host cannot see the process that gave this command");
    let pid = peer_pid(stream).map_err(|_| unknown_process())?;
    let guarded = tokio::task::spawn_blocking(move || require_operator(&home, pid)).await;
    guarded.map_err(|_| unknown_process())?
}

fn parse(line: &[u8]) -> Result<Command, Failure> {
    if line.len() as u64 == LINE_BYTES && !line.ends_with(b"\n") {
        let message = format!("a command has at most {LINE_BYTES} bytes");
        return Err(Failure::new(Code::TooLarge, message));
    }
    serde_json::from_slice(line).map_err(|error| {
        let advice = "after an upgrade, run `recado restart`";
        Failure::new(
            Code::Invalid,
            format!("the host cannot read this command ({error}); {advice}"),
        )
    })
}

/// Waits until the client disconnects. A client that has sent its next command is still there.
async fn disconnected(stream: &mut (impl AsyncBufRead + Unpin)) {
    if stream.fill_buf().await.is_ok_and(|next| !next.is_empty()) {
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;

    /// Connects to a server that answers `Ping`. On any other command it sends to `pending`, and
    /// never answers.
    fn connect(pending: mpsc::Sender<()>) -> BufReader<UnixStream> {
        let (client, server) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let handler = async |command| {
                if !matches!(command, Command::Ping(_)) {
                    pending.send(()).await.unwrap();
                    std::future::pending::<()>().await;
                }
                Ok(json!("pong"))
            };
            serve_connection(server, Ok(()), &ConnectionLimits::default(), &|command| {
                handler(command)
            })
            .await
        });
        BufReader::new(client)
    }

    async fn ask(client: &mut BufReader<UnixStream>, line: &[u8]) -> Response {
        client.write_all(line).await.unwrap();
        let mut answer = String::new();
        client.read_line(&mut answer).await.unwrap();
        serde_json::from_str(&answer).unwrap()
    }

    #[tokio::test]
    async fn a_bad_line_gets_an_error_and_an_endless_one_is_cut_off() {
        let mut client = connect(mpsc::channel(1).0);
        assert_eq!(ask(&mut client, b"\xff{\n").await.unwrap_err().error, "invalid");
        assert_eq!(ask(&mut client, b"{\"command\":\"ping\"}\n").await, Ok(json!("pong")));
        let endless = vec![b' '; LINE_BYTES as usize];
        assert_eq!(ask(&mut client, &endless).await.unwrap_err().error, "too_large");
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn a_pending_command_is_dropped_when_its_client_leaves() {
        let (pending, mut started) = mpsc::channel(1);
        let mut client = connect(pending);
        client.write_all(b"{\"command\":\"held\"}\n").await.unwrap();
        assert_eq!(started.recv().await, Some(()));
        drop(client);
        assert_eq!(started.recv().await, None);
    }
}
