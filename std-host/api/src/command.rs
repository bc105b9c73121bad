//! The table of commands, and how one travels over the operator's socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use recado_core::Code;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::*;

/// A command, together with the type of its result.
pub trait Request: Into<Command> {
    /// What the host answers when the command succeeds.
    type Response: Serialize + DeserializeOwned + Send + 'static;

    /// Reads the host's response to a command of this type.
    fn decode(response: Response) -> Result<Self::Response, Failure> {
        serde_json::from_value(response?).map_err(|_| {
            Failure::new(Code::Unavailable, "the host is of another version; run `recado restart`")
        })
    }
}

/// Declares [`Command`], and implements [`Request`] for each of its variants' types.
macro_rules! commands {
    ($($tag:literal: $name:ident => $response:ty, idempotent: $idempotent:literal;)+) => {
        /// Any [`Request`], in the form that is sent to the host.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "command")]
        pub enum Command {
            $(#[serde(rename = $tag)] $name(request::$name),)+
        }

        impl Command {
            /// Whether sending the command twice has the same effect and result as sending it once.
            pub fn is_idempotent(&self) -> bool {
                match self {
                    $(Self::$name(_) => $idempotent,)+
                }
            }
        }

        $(
            impl From<request::$name> for Command {
                fn from(request: request::$name) -> Self {
                    Self::$name(request)
                }
            }

            impl Request for request::$name {
                type Response = $response;
            }
        )+
    };
}

commands! {
    "ping": Ping => HostStatus, idempotent: true;
    "reload_scanner": ReloadScanner => HostStatus, idempotent: true;
    "stop": Stop => HostStatus, idempotent: false;
    "audit": Audit => Option<AuditStatus>, idempotent: false;

    "run": Run => Session, idempotent: false;
    "sessions": ListSessions => Vec<Session>, idempotent: true;
    "session": GetSession => Session, idempotent: true;
    "name": SetNickname => Session, idempotent: false;
    "check_name": CheckNickname => FreeNickname, idempotent: true;
    "resume": Resume => Vec<Session>, idempotent: false;
    "archive": Archive => Archived, idempotent: false;
    "check_archive": CheckArchive => Archived, idempotent: true;
    "restore": Restore => Session, idempotent: false;
    "set": Set => SessionSettings, idempotent: true;

    "delegations": ListExchanges => Vec<ExchangeRow>, idempotent: true;
    "cancel": Cancel => Concluded, idempotent: false;
    "steer": Steer => Sent, idempotent: false;
    "close": Close => Concluded, idempotent: false;
    "answer": Answer => Sent, idempotent: false;

    "send": SendMessage => Sent, idempotent: false;
    "send_group": SendToGroup => GroupSent, idempotent: false;
    "show": Show => Vec<Message>, idempotent: true;
    "held": ListHeld => Vec<HeldMessage>, idempotent: true;
    "undecided": CountUndecided => UndecidedCounts, idempotent: true;
    "needs": ListNeeds => Vec<NeedDetails>, idempotent: true;
    "digest": GetDigest => Digest, idempotent: false;
    "seen": MarkSeen => (), idempotent: true;
    "approve": Approve => Decided, idempotent: false;
    "deny": Deny => Decided, idempotent: false;
    "review": Review => ReviewedWork, idempotent: true;
    "diff": ReadDiff => Diff, idempotent: true;
    "merge": Merge => Landing, idempotent: false;
    "landings": ListLandings => Vec<Landing>, idempotent: true;
    "landing": GetLanding => LandingProgress, idempotent: true;
    "send_back": SendBack => Sent, idempotent: false;
    "discard": Discard => Discarded, idempotent: false;
    "project_commands": ListProjectCommands => Vec<CommandFile>, idempotent: true;
    "trust": Trust => Vec<CommandFile>, idempotent: true;
    "timeline": Timeline => Vec<TimelineRow>, idempotent: true;

    "machines": ListMachines => Vec<MachineRow>, idempotent: true;
    "reach": SetReach => Machine, idempotent: true;

    "gc": CollectGarbage => GcReport, idempotent: false;
    "sweep": CleanDelegates => CleanupPage<recado_core::SessionId>, idempotent: false;
    "sweep_inbox": CleanInbox => CleanupPage<recado_core::MessageId>, idempotent: false;
    "prune": Prune => Pruned, idempotent: false;
    "check_prune": CheckPrune => PrunablePage, idempotent: true;

    "watch": WatchSnapshot => Snapshot, idempotent: true;
    "screen": WatchScreen => Screen, idempotent: true;
}

/// The host's answer to a [`Command`], before [`Request::decode`] has given it its type.
pub type Response = Result<Value, Failure>;

/// Why a command or a tool call did nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The name of a [`Code`].
    pub error: String,
    /// The cause, and what to do next.
    pub message: String,
}

impl Failure {
    /// A failure with this code and message.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { error: code.to_string(), message: message.into() }
    }

    /// The failure of a command whose connection was lost after it had been sent.
    pub fn unanswered() -> Self {
        let message = "the host went away before it answered; \
            see whether the command took effect before you give it again";
        Self::new(Code::OutcomeUnknown, message)
    }

    /// Whether the failure has this code.
    pub fn is(&self, code: Code) -> bool {
        self.error == code.as_str()
    }
}

impl Command {
    /// Sends the command and waits for its response. It neither starts a host nor retries.
    pub fn send(&self, mut stream: &UnixStream) -> io::Result<Response> {
        let mut line = serde_json::to_string(self)? + "\n";
        stream.write_all(line.as_bytes())?;
        line.clear();
        // Nothing follows a response, so no bytes are lost when the buffer is dropped.
        BufReader::new(stream).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// [Sends](Command::send) a request once, and decodes its response.
pub fn call_once<R: Request>(
    stream: &UnixStream,
    request: R,
) -> io::Result<Result<R::Response, Failure>> {
    request.into().send(stream).map(R::decode)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_is_one_flat_object() {
        let commands = [
            (Command::from(request::Stop), json!({"command": "stop"})),
            (request::ListHeld { all: true }.into(), json!({"command": "held", "all": true})),
        ];
        for (command, json) in commands {
            assert_eq!(json!(command), json);
            assert_eq!(serde_json::from_value::<Command>(json).unwrap(), command);
        }
    }

    #[test]
    fn the_responses_of_an_older_host_are_understood() {
        let status = request::Ping::decode(Ok(json!({"version": "0.1.0", "pid": 7}))).unwrap();
        assert_eq!((status.version.as_str(), status.scanner), ("0.1.0", None));
        let row = json!({
            "session_id": "0123456789ab", "name": "web", "title": "", "machine": "local",
            "agent": "claude", "state": "idle", "folder": "/srv", "unread": 0,
        });
        assert_eq!(request::GetSession::decode(Ok(row)).unwrap().address(), "@web");
    }

    #[test]
    fn an_unknown_scanner_state_leaves_the_rest_of_a_status_readable() {
        let status = request::Ping::decode(Ok(json!({"pid": 7, "scanner": {"state": "new"}})));
        assert_eq!(status.map(|it| (it.pid, it.scanner)), Ok((7, None)));
    }

    #[test]
    fn a_response_of_another_shape_advises_a_restart() {
        let failure = request::ListSessions::decode(Ok(json!("pong"))).unwrap_err();
        assert!(failure.message.contains("recado restart"), "{failure}");
    }
}
