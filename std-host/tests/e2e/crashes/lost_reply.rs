//! A call is committed, but its reply is lost. The retry must not apply the call again.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use recado_core::wire::{self, HostToGuest};
use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, kill};
use serde_json::json;

/// An action that runs instead of forwarding the next result that names a delegate.
type Fault = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

/// Forwards a guest's connections to `host`.
fn relay(listener: UnixListener, host: PathBuf, fault: Fault) {
    for guest in listener.incoming().map_while(Result::ok) {
        let Ok(host) = UnixStream::connect(&host) else { continue };
        let fault = fault.clone();
        thread::spawn(move || {
            thread::scope(|scope| {
                scope
                    .spawn(|| io::copy(&mut &guest, &mut &host).and(host.shutdown(Shutdown::Both)));
                let _ = forward_to_guest(&host, &guest, &fault);
                let _ = guest.shutdown(Shutdown::Both);
            })
        });
    }
}

fn forward_to_guest(
    mut host: &UnixStream,
    mut guest: &UnixStream,
    fault: &Fault,
) -> io::Result<()> {
    loop {
        let mut prefix = [0; wire::PREFIX_BYTES];
        host.read_exact(&mut prefix)?;
        let mut body = vec![0; wire::body_length(prefix).unwrap()];
        host.read_exact(&mut body)?;
        if let Ok(HostToGuest::Answer(_, _, answer)) = wire::decode(&body)
            && answer.json.contains("child_session")
            && let Some(fault) = fault.lock().unwrap().take()
        {
            fault();
            return Ok(());
        }
        guest.write_all(&[&prefix[..], &body].concat())?;
    }
}

#[test]
fn a_lost_reply_with_a_retry_delegates_once() {
    let team = Team::new();
    let mut lab = team.machine("lab");
    // The brake on duplicates would hide a second delegation, so the brakes are off.
    team.configure(&format!("{}{}", NO_BRAKES, lab.settings("")));
    let host = mem::replace(&mut lab.socket, team.path("relay.sock"));
    let (listener, fault) = (UnixListener::bind(&lab.socket).unwrap(), Fault::default());
    thread::spawn({
        let fault = fault.clone();
        move || relay(listener, host, fault)
    });
    lab.power_on();
    let lead = lab.start("lead");

    for (jobs, victim) in [(1, None), (2, Some(team.host_pid()))] {
        let lose = move || victim.into_iter().for_each(kill);
        *fault.lock().unwrap() = Some(Box::new(lose));
        let job = lead.call("delegate", json!({"title": "Job", "brief": "Do it."}));
        assert!(fault.lock().unwrap().is_none(), "no reply was lost");

        let worker = team.next_agent();
        assert_eq!(worker.id, job.text("child_session"));
        assert_has!(worker.receive(), {"kind": "brief", "delegation_id": job["delegation_id"]});
        assert_eq!(team.rows(&["delegations"]).len(), jobs);
        assert_eq!(team.rows(&["sessions", "--all"]).len(), 1 + jobs);
        assert!(team.all_agents_claimed());
    }
}
