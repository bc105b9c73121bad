//! A survey, or a copy by one of the routes. A job blocks, is safe to repeat, and always ends.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use recado_core::limits::FILE_ENTRIES;
use recado_core::parcel::{Chore, Fault, Landing, Piece, Size, Sources};
use recado_core::wire::{Caller, Headway, HostToGuest};
use recado_core::{CallId, Code, MessageId, SessionId};
use recado_shim::files::{Conduit, Line, unwritable};
use recado_shim::frames;
use recado_shim::guest::Stream;
use tokio::io::AsyncWriteExt;
use tokio::runtime;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::names::{self, Sieve};
use super::spool::Spool;
use super::tally::{Breach, Contents, Survey, Tallied, Tally};
use super::{LeftOut, Setback, Tickets};
use crate::machines::Link;
use crate::screening::{self, Screened, Screener};
use crate::store::Message;

/// How long a guest may take to dial, or go without sending or taking a byte.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it may take to get a parcel onto its disk.
const SYNCING: Duration = Duration::from_secs(10 * 60);
/// A guest that trickles is given up after `SYNCING`, and what its parcel takes at these rates.
const LEAST_BYTES_A_SECOND: u64 = 256 * 1024;
const LEAST_ENTRIES_A_SECOND: u32 = 100;
/// How often a sender hears how far its copy has come.
const HEADWAY: Duration = Duration::from_millis(200);
/// What errors call the spool's machine.
const HOST: &str = "the host";

/// Something to do about one message's files.
pub struct Job {
    pub task: Task,
    pub message: Message,
    pub recipient: SessionId,
    /// Its sender's folder, if that is a session.
    pub folder: Option<String>,
    /// The call that sent it, if that may be showing progress.
    pub call: Option<(Caller, CallId)>,
    /// Its id on the host where it was written, if that is another.
    pub original: Option<MessageId>,
}

/// What, and with which guests. Another host can stand where a sender's guest does.
pub enum Task {
    /// Screen its texts and its files' names.
    Survey(Link),
    Direct {
        from: Link,
        to: Link,
    },
    ToSpool(Link),
    FromSpool(Link),
}

/// What a job has achieved.
pub enum Done {
    Surveyed(Screened, Tallied),
    Spooled,
    /// The files are at these paths, without these entries.
    Landed(Vec<String>, LeftOut),
}

/// What all jobs use.
pub(super) struct Means {
    pub runtime: runtime::Handle,
    pub screener: Arc<Screener>,
    pub tickets: Arc<Tickets>,
    pub spool: Spool,
}

impl Task {
    /// The guest that reads, and the one that writes.
    pub(super) fn ends(&self) -> [Option<&Link>; 2] {
        match self {
            Self::Survey(from) | Self::ToSpool(from) => [Some(from), None],
            Self::Direct { from, to } => [Some(from), Some(to)],
            Self::FromSpool(to) => [None, Some(to)],
        }
    }

    pub(super) fn is_survey(&self) -> bool {
        matches!(self, Self::Survey(_))
    }
}

impl Job {
    pub(super) fn run(&self, means: &Means, stop: &CancellationToken) -> Result<Done, Setback> {
        let unsurveyed = Survey::default();
        let survey = self.message.details.survey.as_ref().unwrap_or(&unsurveyed);
        let run = Run { job: self, means, stop, survey };
        match &self.task {
            Task::Survey(from) => run.survey(from),
            Task::Direct { from, to } if from == to => run.within(to),
            Task::Direct { from, to } => run.across(from, to),
            Task::ToSpool(from) => run.spool(from),
            Task::FromSpool(to) => run.unspool(to),
        }
    }
}

struct Run<'a> {
    job: &'a Job,
    means: &'a Means,
    stop: &'a CancellationToken,
    /// Empty until there is one, so that nothing could be copied without.
    survey: &'a Survey,
}

impl<'a> Run<'a> {
    fn survey(&self, from: &'a Link) -> Result<Done, Setback> {
        let failed = |error: screening::Error| Setback::new(Code::Unavailable, error.to_string());
        let (message, screener) = (&self.job.message, &self.means.screener);
        let mut sieve = Sieve::new(screener, screener.screen_all(message.texts()).map_err(failed)?);
        let names = match self.job.original {
            // Its own host has named them, and the tally checks that they are names.
            Some(_) => message.details.paths.clone(),
            None => names::landed(&message.details.paths, self.job.folder.as_deref()),
        };
        let most = Size { entries: FILE_ENTRIES, bytes: 0 };
        let mut source = self.open(from, &Chore::List(self.sources(&names)), most)?;
        let sift = |piece: Piece<'_>, _: &[u8]| sieve.take(piece).map_err(failed);
        let found = self.pump(&mut source.conduit, Some(from), Tally::surveying(&names), sift)?;
        Ok(Done::Surveyed(sieve.finish(&found.left_out).map_err(failed)?, found))
    }

    fn within(&self, link: &'a Link) -> Result<Done, Setback> {
        let chore = Chore::Copy(self.sources(&self.survey.names), self.landing());
        let mut guest = self.open(link, &chore, self.survey.size)?;
        let tally = Tally::copying(self.survey, Contents::Copied);
        let copied = self.pump(&mut guest.conduit, Some(link), tally, |_, _| Ok(()))?;
        self.land(guest, copied)
    }

    fn across(&self, from: &'a Link, to: &'a Link) -> Result<Done, Setback> {
        let mut target = self.target(to)?;
        let copied = self.take(from, |piece, bytes| target.put(piece, bytes))?;
        self.land(target, copied)
    }

    fn spool(&self, from: &'a Link) -> Result<Done, Setback> {
        let (spool, failed) = (&self.means.spool, |fault| Setback::fault(fault, b"", HOST));
        let mut spooling = spool.begin(self.survey.size).map_err(failed)?;
        self.take(from, |piece, bytes| {
            spooling.put(piece, bytes).map_err(unwritable).map_err(failed)
        })?;
        let kept = spool.keep(spooling, self.job.message.envelope.id, self.stop);
        kept.map(|()| Done::Spooled).map_err(unwritable).map_err(failed)
    }

    fn unspool(&self, to: &'a Link) -> Result<Done, Setback> {
        let spooled = self.means.spool.open(self.job.message.envelope.id);
        let mut source = spooled.map_err(|error| spoilt(&error))?;
        let (mut target, tally) = (self.target(to)?, Tally::copying(self.survey, Contents::Bytes));
        let copied =
            self.pump(&mut source, None, tally, |piece, bytes| target.put(piece, bytes))?;
        self.land(target, copied)
    }

    /// Has the sender's guest send the parcel.
    fn take(&self, from: &'a Link, pass: impl Pass) -> Result<Tallied, Setback> {
        let chore = Chore::Send(self.sources(&self.survey.names));
        let mut source = self.open(from, &chore, self.survey.size)?;
        let tally = Tally::copying(self.survey, Contents::Bytes);
        self.pump(&mut source.conduit, Some(from), tally, pass)
    }

    /// The recipient's guest, once it has found room.
    fn target(&self, to: &'a Link) -> Result<Guest<'a>, Setback> {
        let mut target = self.open(to, &Chore::Land(self.landing()), self.survey.size)?;
        target.expect(Piece::Ready).map(|()| target)
    }

    /// Lets a parcel land that has passed whole.
    fn land(&self, mut target: Guest<'_>, copied: Tallied) -> Result<Done, Setback> {
        target.conduit.stream().patience = SYNCING;
        target.conduit.say(&Piece::End).map_err(|error| target.explain(&error))?;
        target.expect(Piece::Landed)?;
        let (inbox, Landing { recipient, message, .. }) = (target.link.inbox(), self.landing());
        let paths =
            self.survey.names.iter().map(|name| format!("{inbox}/{recipient}/{message}/{name}"));
        Ok(Done::Landed(paths.collect(), copied.left_out))
    }

    /// Checks a parcel from a guest or the spool, and passes on all of it but its end.
    fn pump(
        &self,
        source: &mut Conduit<impl Read + Write>,
        from: Option<&Link>,
        mut tally: Tally<'_>,
        mut pass: impl Pass,
    ) -> Result<Tallied, Setback> {
        let machine = from.map_or(HOST, Link::machine);
        let breached = |breach| Setback::breach(breach, machine);
        let broken =
            |error| from.map_or_else(|| spoilt(&error), |link| Setback::line(&error, link));
        let mut told = Instant::now();
        loop {
            match source.take().map_err(broken)? {
                (Piece::Failed(..), _) if from.and_then(Link::tunnel).is_some() => {
                    return Err(Setback::withdrawn(machine));
                }
                (Piece::Failed(fault, path), _) => {
                    return Err(Setback::fault(fault, path, machine));
                }
                (Piece::End, _) => {
                    self.tell(from, tally.done());
                    return tally.finish().map_err(breached);
                }
                (piece, bytes) => {
                    tally.count(piece).map_err(breached)?;
                    pass(piece, bytes)?;
                }
            }
            if told.elapsed() >= HEADWAY {
                self.tell(from, tally.done());
                told = Instant::now();
            }
        }
    }

    fn tell(&self, sender: Option<&Link>, done: u64) {
        let total = self.survey.size.bytes;
        let headway = Headway { done: done.min(total), total };
        if let Some((link, (caller, call))) = sender.zip(self.job.call)
            && let Ok(frame) = frames::encode(&HostToGuest::Headway(caller, call, headway))
        {
            link.send(frame);
        }
    }

    /// Has a guest dial, and gives it a chore that is about this large.
    fn open(&self, link: &'a Link, chore: &Chore<'_>, size: Size) -> Result<Guest<'a>, Setback> {
        let runtime = &self.means.runtime;
        let dialled = runtime.block_on(async {
            let dialled = timeout(PATIENCE, self.stop.run_until_cancelled(self.dial(link)));
            dialled.await?.ok_or(io::ErrorKind::ConnectionAborted)?
        });
        let broken = |error| Setback::line(&error, link);
        let mut line = Line::new(dialled.map_err(broken)?, runtime.clone(), PATIENCE);
        let seconds =
            size.bytes / LEAST_BYTES_A_SECOND + u64::from(size.entries / LEAST_ENTRIES_A_SECOND);
        line.deadline = Some(Instant::now() + SYNCING + Duration::from_secs(seconds));
        line.stop = self.stop.clone();
        let mut conduit = Conduit::new(line);
        conduit.open_with(chore).map_err(broken)?;
        Ok(Guest { link, conduit })
    }

    /// A guest dials back. Another host is told on a new stream which of its messages is meant.
    async fn dial(&self, link: &Link) -> io::Result<Stream> {
        let Some(tunnel) = link.tunnel() else { return self.means.tickets.summon(link).await };
        let original = self.job.original.ok_or(io::ErrorKind::InvalidData)?;
        let mut stream = tunnel.open().await?;
        stream.write_all(&frames::encode(&original).map_err(io::Error::other)?).await?;
        Ok(stream)
    }

    fn sources<'s>(&'s self, names: &'s [String]) -> Sources<'s> {
        let paths = self.job.message.details.paths.iter().zip(names);
        let paths = paths.map(|(path, name)| (path.as_str(), name.as_str())).collect();
        let sender = self.job.message.envelope.from.session();
        Sources { folder: self.job.folder.as_deref(), paths, sender }
    }

    fn landing(&self) -> Landing {
        let Job { message, recipient, .. } = self.job;
        Landing { message: message.envelope.id, size: self.survey.size, recipient: *recipient }
    }
}

/// Takes a piece that has been checked, and the bytes that follow it.
trait Pass: FnMut(Piece<'_>, &[u8]) -> Result<(), Setback> {}

impl<F: FnMut(Piece<'_>, &[u8]) -> Result<(), Setback>> Pass for F {}

/// A guest, on a file connection.
struct Guest<'a> {
    link: &'a Link,
    conduit: Conduit<Line>,
}

impl Guest<'_> {
    fn put(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), Setback> {
        self.conduit.put(&piece, bytes).map_err(|error| self.explain(&error))
    }

    fn expect(&mut self, due: Piece<'_>) -> Result<(), Setback> {
        let machine = self.link.machine();
        match self.conduit.take().map_err(|error| Setback::line(&error, self.link))?.0 {
            piece if piece == due => Ok(()),
            Piece::Failed(fault @ (Fault::NoSpace | Fault::Damaged | Fault::Unwritable(_)), _) => {
                Err(Setback::fault(fault, b"", machine))
            }
            _ => Err(Setback::breach(Breach::Protocol, machine)),
        }
    }

    /// Why a write failed. A guest that hangs up has said why first, unless it died.
    fn explain(&mut self, error: &io::Error) -> Setback {
        let said = (error.kind() != io::ErrorKind::TimedOut).then(|| self.expect(Piece::Ready));
        said.and_then(Result::err).unwrap_or_else(|| Setback::line(error, self.link))
    }
}

fn spoilt(error: &io::Error) -> Setback {
    let cause = format!("the host cannot read the files that it held ({error}); send them again");
    Setback::new(Code::Unavailable, cause)
}
