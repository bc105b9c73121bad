//! The host's end of the operator's socket.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_core::Code;
use recado_shim::home::Home;
use recado_shim::os;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::{Command, Failure, Response, guard};

/// Bytes in a command: the longest text with every character escaped, or a whole environment.
const LINE_BYTES: u64 = 4 << 20;
/// How long to leave a listener that fails, as it does when the host is out of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// Answers each command with `handler`, whose future is dropped if the client leaves. This never
/// returns.
pub async fn serve<H, F>(listener: UnixListener, home: Home, handler: H)
where
    H: Fn(Command) -> F + Send + Sync + 'static,
    F: Future<Output = Response> + Send,
{
    let handler = Arc::new(handler);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let (home, handler) = (home.clone(), handler.clone());
                // An error here is a client that left.
                tokio::spawn(async move { converse(stream, home, &*handler).await });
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
    home: Home,
    handler: &impl Fn(Command) -> F,
) -> io::Result<()> {
    let admitted = admit(&stream, home).await;
    let mut stream = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        if (&mut stream).take(LINE_BYTES).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        // Not sooner: every shim connects once, only to see whether a host runs.
        if let Err(failure) = &admitted {
            let pid = os::peer_pid(stream.get_ref()).unwrap_or_default();
            tracing::warn!("process {pid}: {failure}");
        }
        let response = match admitted.clone().and_then(|()| parse(&line)) {
            Ok(command) => tokio::select! {
                biased;
                response = handler(command) => response,
                () = left(&mut stream) => return Ok(()),
            },
            Err(failure) => Err(failure),
        };
        let mut answer = serde_json::to_vec(&response)?;
        answer.push(b'\n');
        stream.write_all(&answer).await?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
    }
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
            let folder = tempfile::tempdir().unwrap();
            let handler = async |command| {
                if command != Command::Ping {
                    pending.send(()).await.unwrap();
                    std::future::pending::<()>().await;
                }
                Ok(json!("pong"))
            };
            converse(server, Home::at(folder.path()), &|command| handler(command)).await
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
