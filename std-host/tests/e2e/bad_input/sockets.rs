//! Abuse of every socket: garbage, silence, half a frame, many connections, and unknown ids.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use recado_core::wire::{self, Caller, GuestToHost, Report, Request, Role, ShimToGuest};
use recado_core::{Call, CallId, MessageId, SessionId, Span};
use recado_ipc::frames;
use recado_sys::process::raise_open_file_limit;

use super::*;

/// Twice the longest time that Recado leaves a bad connection open, to allow for a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(50);
/// An incomplete frame of 1,000 bytes, which is also an incomplete line.
const HALF_FRAME: &[u8] = b"\xe8\x03\0\0{";

impl LimitedTeam {
    fn sockets(&self) -> [PathBuf; 5] {
        let (home, lab) = (&self.home, self.machine("lab").socket);
        [home.guest_socket(), home.local_socket(), home.operator_socket(), home.link_socket(), lab]
    }

    /// Connects to the guest as a shim, and sends the hello.
    fn connect_as_shim(&self, link: u64) -> UnixStream {
        let role = Role::Command { terminal: false };
        let hello = ShimToGuest::Hello { version: wire::VERSION, role, link };
        connect_and_write(&self.home.guest_socket(), &frames::encode(&hello).unwrap())
    }
}

/// Connects, and writes as many of the bytes as the other end accepts.
fn connect_and_write(socket: &Path, bytes: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.set_write_timeout(Some(TIMEOUT)).unwrap();
    let _ = stream.write_all(bytes);
    stream
}

#[track_caller]
fn await_hang_up(mut stream: UnixStream) {
    let ended = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert_ne!(ended, Err(ErrorKind::WouldBlock), "{stream:?} was not dropped");
}

fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

#[test]
fn garbage_on_a_socket_closes_only_that_connection() {
    let team = LimitedTeam::new();
    let noise: Vec<_> =
        (0..20_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    for socket in team.sockets() {
        for bytes in
            [&noise[..], &vec![0xff; 5 << 20], &[0; 64], b"GET / HTTP/1.1\r\n\r\n", HALF_FRAME]
        {
            let stream = connect_and_write(&socket, bytes);
            let _ = stream.shutdown(Shutdown::Write);
            await_hang_up(stream);
        }
    }
    team.assert_unharmed();
}

#[test]
fn silent_stalled_and_non_reading_connections_are_dropped() {
    let team = LimitedTeam::new();
    let (host, guest) = (team.host_pid(), team.guest_pid());
    let before = descriptors(host) + descriptors(guest);
    let mut streams: Vec<_> = team
        .sockets()
        .iter()
        .flat_map(|socket| [connect_and_write(socket, b""), connect_and_write(socket, HALF_FRAME)])
        .collect();

    let mut half_sent = team.connect_as_shim(1);
    half_sent.write_all(HALF_FRAME).unwrap();
    let operator = team.home.operator_socket();
    let idle = connect_and_write(&operator, b"{\"command\":\"ping\"}\n");
    let never_reading =
        connect_and_write(&operator, &b"{\"command\":\"sessions\",\"all\":true}\n".repeat(1_000));
    // An operator who types for longer than the connection timeout must not lose the answer.
    let asked = team.request(&team.web, &team.api, "Go.");
    let ask = team.api.call("ask", json!({"question": "How?", "timeout_seconds": 0}));
    let (typed, mut keyboard) = std::io::pipe().unwrap();
    let mut answer = limited_recado(&team);
    let mut answer = answer
        .args(["answer", ask.text("ask_id"), "-"])
        .stdin(typed)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();

    streams.extend([half_sent, idle, team.machine("lab").fake_guest().connection.stream]);
    streams.into_iter().for_each(await_hang_up);
    until("all to be closed", || descriptors(host) + descriptors(guest) <= before);
    await_hang_up(never_reading);

    keyboard.write_all(b"Gently.").unwrap();
    drop(keyboard);
    assert!(answer.wait().unwrap().success());
    assert_has!(team.api.receive(), {"text": "Gently.", "delegation_id": asked});
    team.assert_unharmed();
}

#[test]
fn a_flood_of_connections_exhausts_neither_descriptors_nor_memory() {
    raise_open_file_limit(8_192);
    let team = LimitedTeam::new();
    let (host, guest) = (team.host_pid(), team.guest_pid());
    let unfinished = [&(1u32 << 20).to_le_bytes()[..], &vec![b' '; (1 << 20) - 1]].concat();
    // Writes as much of the unfinished frame as the other end accepts.
    let write_unfinished = |mut stream: UnixStream| {
        stream.set_write_timeout(Some(Duration::from_millis(10))).unwrap();
        let _ = stream.write_all(&unfinished);
        stream
    };
    for socket in team.sockets() {
        let silent: Vec<_> = (0..600).map(|_| connect_and_write(&socket, b"")).collect();
        assert_eq!(team.rows(&["sessions"]).len(), 2);
        team.recado(&["status"]);
        assert!(descriptors(host).max(descriptors(guest)) < 500, "{socket:?}");
        drop(silent);

        let heavy: Vec<_> =
            (0..350).map(|_| write_unfinished(connect_and_write(&socket, b""))).collect();
        team.assert_unharmed();
        drop(heavy);
    }

    let greeted: Vec<_> =
        (0..350).map(|link| write_unfinished(team.connect_as_shim(link))).collect();
    team.assert_unharmed();
    drop(greeted);
}

#[test]
fn unknown_and_extreme_ids_do_not_fail_a_transaction() {
    let team = LimitedTeam::new();
    let mut lab = team.machine("lab").fake_guest();
    let own = Caller::Session(lab.join("puppet", "/own").unwrap());
    for number in [0, 1 << 48, 1 << 63, u64::MAX] {
        let (session, message) = (SessionId(number), MessageId(number));
        let (stranger, call) =
            (Caller::Session(session), CallId { link: number, number: u32::MAX });
        for caller in [own, stranger] {
            let files = Default::default();
            let (timeout, waited) = (Span::FOREVER, Span::FOREVER);
            let calls = [
                Call::Read([message].into()),
                Call::Unread([message].into()),
                Call::Wait { exchange: None, timeout },
                Call::Request { to: "web", text: "Hi.", files, timeout },
                Call::Status,
            ];
            for (call, counted) in calls.into_iter().zip(u32::MAX - 5..) {
                let request = Request { number: counted, again: true, waited, call };
                lab.send(&GuestToHost::Call { caller, link: number, orphaned: false, request });
            }
            lab.send(&GuestToHost::Abandon(caller, call));
            lab.send(&GuestToHost::Closed(caller, number));
        }
        lab.send(&GuestToHost::Report(session, Report::Conversation("a")));
        lab.send(&GuestToHost::Join {
            token: number,
            agent: "",
            folder: "",
            conversation: Some(""),
            access: None,
        });
        lab.send(&GuestToHost::Discarded(message));
        lab.send(&GuestToHost::Response(number, "[["));
        lab.send(&GuestToHost::Response(number, r#"{"Ok":""}"#));
        assert_has!(lab.call(own, Call::Status), {"live": true});

        for command in [
            json!({"command": "timeline", "after": number, "since": number, "until": number}),
            json!({"command": "sweep", "machine": "local", "before": number, "dry_run": false}),
            json!({"command": "digest", "since": number, "keep": false}),
        ] {
            let stream =
                connect_and_write(&team.home.operator_socket(), format!("{command}\n").as_bytes());
            let answer = BufReader::new(stream).lines().next().unwrap().unwrap();
            assert!(answer.starts_with(r#"{"Ok""#), "{command}: {answer}");
        }
    }
    team.assert_unharmed();
}
