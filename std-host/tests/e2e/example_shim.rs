//! The firmware's example shim, connected to the real guest by a Unix socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use recado_core::wire::Role;
use recado_core::{Call, Files};
use recado_example_shim::{Error, Port, Shim};
use recado_testkit::{Agent, JsonExt, NO_BRAKES, Team, assert_has};
use serde_json::Value;

/// A port whose first connection breaks after it has sent a call, before the reply is read.
struct Socket<'t> {
    team: &'t Team,
    recipient: &'t Agent,
    stream: Option<UnixStream>,
    frames: usize,
}

impl Port for Socket<'_> {
    fn dial(&mut self) -> Result<(), Error> {
        self.stream = Some(UnixStream::connect(self.team.home.guest_socket()).unwrap());
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.stream.as_ref().unwrap().write_all(bytes).unwrap();
        self.frames += 1;
        if self.frames == 2 {
            self.team.await_unread(self.recipient, 1);
            return Err(Error::Lost);
        }
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self.stream.as_ref().unwrap().read_exact(bytes).unwrap();
        Ok(())
    }
}

#[test]
fn the_example_shim_sends_once_despite_a_lost_reply() {
    let team = Team::with(NO_BRAKES);
    let api = team.start("api");
    let socket = Socket { team: &team, recipient: &api, stream: None, frames: 0 };
    let mut shim = Shim::<_, 512>::new(socket, Role::Command { terminal: false }, 7);
    let mut send = |to, text| {
        let call = Call::SendMessage {
            to,
            text,
            files: Files::new(),
            notify_when_idle: false,
            urgent: false,
        };
        let mut result = Value::Null;
        shim.call(call, |answer| result = serde_json::from_str(answer.json).unwrap()).unwrap();
        result
    };

    let sent = send("api", "The oven is hot.");
    assert_has!(api.inbox(), [{"id": sent.text("message_id"), "text": "The oven is hot."}]);
    assert_has!(send("nobody", "Hello?"), {"error": "not_found"});
}
