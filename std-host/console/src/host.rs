//! The threads that talk to the host. They never start the host, so that an open console does not
//! undo `recado stop`.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use recado_api::{Command, Failure, Request, Screen, Snapshot, call_once, request};
use recado_core::Code;
use recado_ipc::Backoff;
use recado_ipc::home::Home;

use super::app::LayerId;
use super::event_loop::Event;

/// The delay between attempts to reach a host that is not answering.
const RETRY: Backoff = Backoff::millis(25, 1000);
/// The shortest time between two results of one watch, so that a burst of changes cannot starve
/// keyboard input.
const MIN_INTERVAL: Duration = Duration::from_millis(30);

/// Why the console is not receiving snapshots.
#[derive(Clone, Debug, PartialEq)]
pub enum Outage {
    /// The operator stopped the host.
    Stopped,
    /// The host does not answer, although it was not stopped.
    Lost,
    /// The host is running, but refused the request with this message.
    Refused(String),
}

/// Sends a command on a new thread, without retrying. The result arrives as [`Event::Response`].
pub fn send(home: &Home, layer_id: LayerId, command: Command, events: Sender<Event>) {
    let socket = home.operator_socket();
    thread::spawn(move || {
        let response = match UnixStream::connect(socket) {
            Ok(stream) => command.send(&stream).unwrap_or_else(|_| Err(Failure::unanswered())),
            Err(_) => Err(Failure::new(Code::Unavailable, "the host is away, so nothing was done")),
        };
        events.send(Event::Response(layer_id, Box::new(command), response)).ok()
    });
}

/// A thread that long-polls the host for changes, and reconnects if the host restarts. Dropping the
/// handle stops the thread.
pub struct Watch(Arc<Mutex<WatchState>>);

/// Shared with the thread, so that dropping a [`Watch`] can interrupt its blocking read.
#[derive(Default)]
struct WatchState {
    stream: Option<Arc<UnixStream>>,
    dropped: bool,
}

impl Watch {
    /// Reports each new snapshot, and each outage.
    pub fn snapshots(home: &Home, events: Sender<Event>) -> Self {
        let report = move |result| drop(events.send(Event::Host(result)));
        Self::start(
            home,
            |seen| request::WatchSnapshot { seen },
            |it: &Snapshot| it.version,
            report,
        )
    }

    /// Reports the contents of a session's terminal whenever they change.
    pub fn screens(home: &Home, session: &str, events: Sender<Event>) -> Self {
        let (session, id) = (session.to_owned(), session.to_owned());
        let report = move |result| {
            let screen = match result {
                Ok(screen) => screen,
                Err(Outage::Refused(why)) => Screen { absent: Some(why), ..Screen::default() },
                Err(_) => return,
            };
            drop(events.send(Event::Screen(id.clone(), screen)));
        };
        let command = move |seen| request::WatchScreen { session: session.clone(), seen };
        Self::start(home, command, |it: &Screen| it.version, report)
    }

    fn start<R: Request>(
        home: &Home,
        command: impl Fn(Option<u64>) -> R + Send + 'static,
        version: fn(&R::Response) -> u64,
        report: impl Fn(Result<R::Response, Outage>) + Send + 'static,
    ) -> Self {
        let watch = Self(Arc::default());
        let (home, state) = (home.clone(), watch.0.clone());
        thread::spawn(move || {
            let (mut last_outage, mut delay) = (None, RETRY.first);
            loop {
                let stream = UnixStream::connect(home.operator_socket()).ok().map(Arc::new);
                match state.lock() {
                    mut state if !state.dropped => state.stream.clone_from(&stream),
                    _ => return,
                }
                let mut seen = None;
                let outage = loop {
                    match poll(&home, stream.as_deref(), command(seen)) {
                        Ok(result) => {
                            (seen, last_outage, delay) =
                                (Some(version(&result)), None, RETRY.first);
                            report(Ok(result));
                            thread::sleep(MIN_INTERVAL);
                        }
                        Err(outage) => break outage,
                    }
                };
                if last_outage.replace(outage.clone()).as_ref() != Some(&outage) {
                    report(Err(outage));
                }
                thread::sleep(delay);
                delay = RETRY.next_delay(delay);
            }
        });
        watch
    }
}

fn poll<R: Request>(
    home: &Home,
    stream: Option<&UnixStream>,
    request: R,
) -> Result<R::Response, Outage> {
    match stream.and_then(|stream| call_once(stream, request).ok()) {
        Some(Ok(result)) => Ok(result),
        Some(Err(failure)) => Err(Outage::Refused(failure.message)),
        None if home.stop_marker().exists() => Err(Outage::Stopped),
        None => Err(Outage::Lost),
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.dropped = true;
        // The shutdown wakes the blocked thread, and tells the host to end the watch.
        state.stream.take().map(|stream| stream.shutdown(Shutdown::Both));
    }
}
