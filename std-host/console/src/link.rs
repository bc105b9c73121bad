//! The threads that talk to the host. None of them starts one, so a `recado stop` stands.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use recado_api::{Command, Failure, Request, Screen, Snapshot, call_once, request};
use recado_core::Code;
use recado_ipc::home::Home;

use super::app::Address;
use super::run::Event;

/// The first and the longest pause between tries to reach a host that is away.
const RETRY: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(1));
/// The least time between two results of one watch, so that a storm of changes leaves time for keys.
const PACE: Duration = Duration::from_millis(30);

/// Why the console's snapshot is not the host's.
#[derive(Clone, Debug, PartialEq)]
pub enum Outage {
    /// By the operator.
    Stopped,
    Lost,
    /// It is there, and says this.
    Refused(String),
}

/// Sends a command, once. [`Event::Answered`] follows.
pub fn ask(home: &Home, asker: Address, command: Command, events: Sender<Event>) {
    let socket = home.operator_socket();
    thread::spawn(move || {
        let response = match UnixStream::connect(socket) {
            Ok(stream) => command.send(&stream).unwrap_or_else(|_| Err(Failure::unanswered())),
            Err(_) => Err(Failure::new(Code::Unavailable, "the host is away, so nothing was done")),
        };
        events.send(Event::Answered(asker, Box::new(command), response)).ok()
    });
}

/// A thread that follows something at the host, through its restarts, until this is dropped.
pub struct Watch(Arc<Mutex<Line>>);

#[derive(Default)]
struct Line {
    stream: Option<Arc<UnixStream>>,
    dropped: bool,
}

impl Watch {
    /// Sends each new snapshot, and each outage.
    pub fn snapshots(home: &Home, events: Sender<Event>) -> Self {
        let tell = move |news| drop(events.send(Event::Host(news)));
        Self::start(home, |seen| request::WatchSnapshot { seen }, |it: &Snapshot| it.version, tell)
    }

    /// Sends what a session's terminal shows, whenever that changes.
    pub fn screens(home: &Home, session: &str, events: Sender<Event>) -> Self {
        let (session, id) = (session.to_owned(), session.to_owned());
        let tell = move |news| {
            let screen = match news {
                Ok(screen) => screen,
                Err(Outage::Refused(why)) => Screen { absent: Some(why), ..Screen::default() },
                Err(_) => return,
            };
            drop(events.send(Event::Screen(id.clone(), screen)));
        };
        let command = move |seen| request::WatchScreen { session: session.clone(), seen };
        Self::start(home, command, |it: &Screen| it.version, tell)
    }

    fn start<R: Request>(
        home: &Home,
        command: impl Fn(Option<u64>) -> R + Send + 'static,
        version: fn(&R::Response) -> u64,
        tell: impl Fn(Result<R::Response, Outage>) + Send + 'static,
    ) -> Self {
        let watch = Self(Arc::default());
        let (home, line) = (home.clone(), watch.0.clone());
        thread::spawn(move || {
            let (mut told, mut pause) = (None, RETRY.0);
            loop {
                let stream = UnixStream::connect(home.operator_socket()).ok().map(Arc::new);
                match line.lock() {
                    mut line if !line.dropped => line.stream.clone_from(&stream),
                    _ => return,
                }
                let mut seen = None;
                let outage = loop {
                    match next(&home, stream.as_deref(), command(seen)) {
                        Ok(news) => {
                            (seen, told, pause) = (Some(version(&news)), None, RETRY.0);
                            tell(Ok(news));
                            thread::sleep(PACE);
                        }
                        Err(outage) => break outage,
                    }
                };
                if told.replace(outage.clone()).as_ref() != Some(&outage) {
                    tell(Err(outage));
                }
                thread::sleep(pause);
                pause = RETRY.1.min(pause * 2);
            }
        });
        watch
    }
}

fn next<R: Request>(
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
        let mut line = self.0.lock();
        line.dropped = true;
        // That wakes the thread, and tells the host to stop looking.
        line.stream.take().map(|stream| stream.shutdown(Shutdown::Both));
    }
}
