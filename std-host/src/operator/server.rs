//! The host's end of the operator's socket.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_core::Code;
use recado_core::limits::SILENCE;
use recado_shim::home::Home;
use recado_shim::{Porch, os};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Command, Failure, Response, guard};

/// Bytes in a command: the longest text with every character escaped, or a whole environment.
const LINE_BYTES: u64 = 4 << 20;
/// More than nearly every command has.
const SHORT_BYTES: u64 = 64 << 10;
/// The longer ones that are read at once, and the connections that are being admitted.
const AT_ONCE: usize = 4;
/// How long to leave a listener that fails, as it does when the host is out of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// What all connections share.
struct Desk {
    /// Where they are between commands. A client that is dropped there connects again.
    porch: Porch,
    long_lines: Semaphore,
}

impl Default for Desk {
    fn default() -> Self {
        Self { porch: Porch::default(), long_lines: Semaphore::new(AT_ONCE) }
    }
}

/// Answers each command with `handler`, whose future is dropped if the client leaves. This never
/// returns.
pub async fn serve<H, F>(listener: UnixListener, home: Home, handler: H)
where
    H: Fn(Command) -> F + Send + Sync + 'static,
    F: Future<Output = Response> + Send,
{
    let (shared, admissions) =
        (Arc::new((Desk::default(), handler)), Arc::new(Semaphore::new(AT_ONCE)));
    loop {
        let admission = admissions.clone().acquire_owned().await;
        match listener.accept().await {
            Ok((stream, _)) => {
                let (home, shared) = (home.clone(), shared.clone());
                tokio::spawn(async move {
                    let admitted = admit(&stream, home).await;
                    drop(admission);
                    // An error here is a client that left, or was dropped.
                    converse(stream, admitted, &shared.0, &shared.1).await
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept an operator's command: {error}");
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}

async fn converse<F: Future<Output = Response>>(
    stream: UnixStream,
    admitted: Result<(), Failure>,
    desk: &Desk,
    handler: &impl Fn(Command) -> F,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let line =
            desk.porch.hear(SILENCE.into(), read_line(&mut stream, &desk.long_lines)).await?;
        if line.is_empty() {
            return Ok(());
        }
        // Not sooner: every shim connects once, only to see whether a host runs.
        if let Err(failure) = &admitted {
            let pid = os::peer_pid(stream.get_ref()).unwrap_or_default();
            tracing::warn!("process {pid}: {failure}");
        }
        let is_last = admitted.is_err() || !line.ends_with(b"\n");
        let response = match admitted.clone().and_then(move |()| parse(&line)) {
            Ok(command) => tokio::select! {
                biased;
                response = handler(command) => response,
                () = left(&mut stream) => return Ok(()),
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

/// A line, or as much as there is or may be of one. Only a few long ones are read at once.
async fn read_line(stream: &mut BufReader<UnixStream>, long: &Semaphore) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    stream.take(SHORT_BYTES).read_until(b'\n', &mut line).await?;
    if line.len() as u64 == SHORT_BYTES && !line.ends_with(b"\n") {
        let _turn = long.acquire().await;
        stream.take(LINE_BYTES - SHORT_BYTES).read_until(b'\n', &mut line).await?;
    }
    Ok(line)
}

/// Refuses a connection that is not the operator's own.
pub async fn admit(stream: &UnixStream, home: Home) -> Result<(), Failure> {
    let refused = |cause| Failure::new(Code::Refused, cause);
    // The folder's mode keeps others out, unless the operator made it themselves.
    let user = stream.peer_cred().map(|peer| peer.uid()).ok();
    if user != Some(rustix::process::geteuid().as_raw()) {
        return Err(refused("this host is another user's; set RECADO_HOME to a folder of yours"));
    }
    let unseen = || refused("the host cannot see the process that gave this command");
    let pid = os::peer_pid(stream).map_err(|_| unseen())?;
    let verdict = tokio::task::spawn_blocking(move || guard(&home, pid)).await;
    verdict.map_err(|_| unseen())?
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

/// Waits until the client hangs up. One that has sent its next command has not.
async fn left(stream: &mut (impl AsyncBufRead + Unpin)) {
    if stream.fill_buf().await.is_ok_and(|next| !next.is_empty()) {
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;

    /// A client of a server that answers `Ping`, and holds `pending` for as long as it has any
    /// other command in hand.
    fn connect(pending: mpsc::Sender<()>) -> BufReader<UnixStream> {
        let (client, server) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let handler = async |command| {
                if command != Command::Ping {
                    pending.send(()).await.unwrap();
                    std::future::pending::<()>().await;
                }
                Ok(json!("pong"))
            };
            converse(server, Ok(()), &Desk::default(), &|command| handler(command)).await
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
        let (pending, mut in_hand) = mpsc::channel(1);
        let mut client = connect(pending);
        client.write_all(b"{\"command\":\"held\"}\n").await.unwrap();
        assert_eq!(in_hand.recv().await, Some(()));
        drop(client);
        assert_eq!(in_hand.recv().await, None);
    }
}
