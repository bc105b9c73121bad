//! A call is committed, and its answer is lost on the way. The repeat must not apply it again.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use recado_core::wire::{self, HostToGuest};
use serde_json::json;

use crate::kit::{Fields, NO_BRAKES, Team, assert_has, kill};

/// What to do in place of passing on the next result that names a delegation.
type Mishap = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

/// Carries a guest's connections to `host`.
fn relay(listener: UnixListener, host: PathBuf, mishap: Mishap) {
    for guest in listener.incoming().map_while(Result::ok) {
        let Ok(host) = UnixStream::connect(&host) else { continue };
        let mishap = mishap.clone();
        thread::spawn(move || {
            thread::scope(|scope| {
                scope
                    .spawn(|| io::copy(&mut &guest, &mut &host).and(host.shutdown(Shutdown::Both)));
                let _ = pass_down(&host, &guest, &mishap);
                let _ = guest.shutdown(Shutdown::Both);
            })
        });
    }
}

fn pass_down(mut host: &UnixStream, mut guest: &UnixStream, mishap: &Mishap) -> io::Result<()> {
    loop {
        let mut prefix = [0; wire::PREFIX_BYTES];
        host.read_exact(&mut prefix)?;
        let mut body = vec![0; wire::body_length(prefix).unwrap()];
        host.read_exact(&mut body)?;
        if let Ok(HostToGuest::Answer(_, _, answer)) = wire::decode(&body)
            && answer.json.contains("child_session")
            && let Some(mishap) = mishap.lock().unwrap().take()
        {
            mishap();
            return Ok(());
        }
        guest.write_all(&[&prefix[..], &body].concat())?;
    }
}

#[test]
fn a_lost_reply_with_a_retry_delegates_once() {
    let team = Team::new();
    let mut lab = team.machine("lab");
    // The brake on duplicates would hide a second delegation.
    team.configure(&format!("{}{}", NO_BRAKES, lab.settings("")));
    let host = mem::replace(&mut lab.socket, team.path("relay.sock"));
    let (listener, mishap) = (UnixListener::bind(&lab.socket).unwrap(), Mishap::default());
    thread::spawn({
        let mishap = mishap.clone();
        move || relay(listener, host, mishap)
    });
    lab.switch_on();
    let lead = lab.start("lead");

    for (jobs, victim) in [(1, None), (2, Some(team.host_pid()))] {
        let lose = move || victim.into_iter().for_each(kill);
        *mishap.lock().unwrap() = Some(Box::new(lose));
        let job = lead.call("delegate", json!({"title": "Job", "brief": "Do it."}));
        assert!(mishap.lock().unwrap().is_none(), "no reply was lost");

        let worker = team.newcomer();
        assert_eq!(worker.id, job.text("child_session"));
        assert_has!(worker.receive(), {"kind": "brief", "delegation_id": job["delegation_id"]});
        assert_eq!(team.rows(&["delegations"]).len(), jobs);
        assert_eq!(team.rows(&["sessions", "--all"]).len(), 1 + jobs);
        assert!(team.wings_are_empty());
    }
}
