//! One transfer job: an inspection, or a copy along one of the routes. A job blocks its thread, is
//! safe to repeat, and always terminates.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use recado_core::limits::FILE_ENTRIES;
use recado_core::transfer::{Destination, Fault, Piece, Size, Sources, TransferJob};
use recado_core::wire::{Caller, HostToGuest, TransferProgress};
use recado_core::{CallId, Code, MessageId, SessionId};
use recado_ipc::{Stream, frames};
use recado_screening::Screener;
use recado_store::Message;
use recado_transfer::validate::{Contents, Inventory, Validated, Validator, Violation};
use recado_transfer::{BlockingStream, LeftOut, TransferStream, write_fault};
use tokio::runtime;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::inspection::{Findings, Inspection};
use super::names;
use super::spool::Spool;
use super::{Tickets, TransferError};
use crate::link::Link;

/// How long a guest may take to connect, or go without sending or reading a byte.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long a guest may take to sync the files to its disk.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A slow transfer is given up after `SYNC_TIMEOUT` plus the time that its files take at these
/// rates.
const MIN_BYTES_PER_SECOND: u64 = 256 * 1024;
const MIN_ENTRIES_PER_SECOND: u32 = 100;
/// How often the sender is told of the progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// The name that error messages use for the spool's machine.
const HOST: &str = "the host";

/// Work on one message's files.
pub struct Job {
    pub task: Task,
    pub message: Message,
    pub recipient: SessionId,
    /// The sender's folder, if the sender is a session.
    pub folder: Option<String>,
    /// The call that sent the message, if that may be showing progress.
    pub call: Option<(Caller, CallId)>,
    /// The message's id on the host where it was written, if that is another host.
    pub remote_id: Option<MessageId>,
}

/// What a job does, and over which links. Another host can take the place of a sender's guest.
pub enum Task {
    /// Screen the message's texts and its files, and take their inventory.
    Inspect(Link),
    /// Copy the files from the sender's guest to the recipient's.
    Direct { from: Link, to: Link },
    /// Copy the files from the sender's guest into the spool.
    ToSpool(Link),
    /// Copy the files from the spool to the recipient's guest.
    FromSpool(Link),
}

/// The result of a job that succeeded.
pub enum JobOutput {
    Inspected(Box<Findings>, Validated),
    Spooled,
    /// The files were received at these paths, without these entries.
    Received(Vec<String>, LeftOut),
}

/// What all jobs share.
pub(super) struct JobResources {
    pub runtime: runtime::Handle,
    pub screener: Arc<Screener>,
    pub tickets: Arc<Tickets>,
    pub spool: Spool,
}

impl Task {
    /// The links to the sending and the receiving guest.
    pub(super) fn ends(&self) -> [Option<&Link>; 2] {
        match self {
            Self::Inspect(from) | Self::ToSpool(from) => [Some(from), None],
            Self::Direct { from, to } => [Some(from), Some(to)],
            Self::FromSpool(to) => [None, Some(to)],
        }
    }

    pub(super) fn is_inspection(&self) -> bool {
        matches!(self, Self::Inspect(_))
    }
}

impl Job {
    pub(super) fn run(
        &self,
        resources: &JobResources,
        stop: &CancellationToken,
    ) -> Result<JobOutput, TransferError> {
        let not_inspected = Inventory::default();
        let inventory = self.message.details.inventory.as_ref().unwrap_or(&not_inspected);
        let execution = Execution { job: self, resources, stop, inventory };
        match &self.task {
            Task::Inspect(from) => execution.inspect(from),
            Task::Direct { from, to } if from == to => execution.copy_on_machine(to),
            Task::Direct { from, to } => execution.copy_between_machines(from, to),
            Task::ToSpool(from) => execution.copy_to_spool(from),
            Task::FromSpool(to) => execution.copy_from_spool(to),
        }
    }
}

/// A job while it runs.
struct Execution<'a> {
    job: &'a Job,
    resources: &'a JobResources,
    stop: &'a CancellationToken,
    /// Empty until the files have been inspected, so that nothing can be copied before then.
    inventory: &'a Inventory,
}

impl<'a> Execution<'a> {
    fn inspect(&self, from: &'a Link) -> Result<JobOutput, TransferError> {
        let failed = |error: recado_screening::Error| {
            TransferError::new(Code::Unavailable, error.to_string())
        };
        let (message, screener) = (&self.job.message, &self.resources.screener);
        let mut inspection =
            Inspection::new(screener, screener.screen_all(message.texts()).map_err(failed)?);
        let names = match self.job.remote_id {
            // The other host has already chosen the names, and the validator checks that they are
            // plain names.
            Some(_) => message.details.paths.clone(),
            None => names::received_names(&message.details.paths, self.job.folder.as_deref()),
        };
        let max_size = Size { entries: FILE_ENTRIES, bytes: 0 };
        let mut source = self.open(from, &TransferJob::List(self.sources(&names)), max_size)?;
        let screen = |piece: Piece<'_>, _: &[u8]| inspection.add_piece(piece).map_err(failed);
        let found = self.forward_stream(
            &mut source.stream,
            Some(from),
            Validator::for_inventory(&names),
            screen,
        )?;
        Ok(JobOutput::Inspected(inspection.finish(&found.left_out).map_err(failed)?.into(), found))
    }

    /// Has one guest copy the files itself, so that their bytes do not pass through the host.
    fn copy_on_machine(&self, link: &'a Link) -> Result<JobOutput, TransferError> {
        let request = TransferJob::Copy(self.sources(&self.inventory.names), self.destination());
        let mut guest = self.open(link, &request, self.inventory.size)?;
        let validator = Validator::for_copy(self.inventory, Contents::Copied);
        let copied =
            self.forward_stream(&mut guest.stream, Some(link), validator, |_, _| Ok(()))?;
        self.commit(guest, copied)
    }

    fn copy_between_machines(
        &self,
        from: &'a Link,
        to: &'a Link,
    ) -> Result<JobOutput, TransferError> {
        let mut target = self.connect_recipient(to)?;
        let copied =
            self.read_from_sender(from, |piece, bytes| target.write_piece(piece, bytes))?;
        self.commit(target, copied)
    }

    fn copy_to_spool(&self, from: &'a Link) -> Result<JobOutput, TransferError> {
        let (spool, failed) =
            (&self.resources.spool, |fault| TransferError::fault(fault, b"", HOST));
        let mut writer = spool.begin(self.inventory.size).map_err(failed)?;
        self.read_from_sender(from, |piece, bytes| {
            writer.write_piece(piece, bytes).map_err(write_fault).map_err(failed)
        })?;
        let committed = spool.commit(writer, self.job.message.envelope.id, self.stop);
        committed.map(|()| JobOutput::Spooled).map_err(write_fault).map_err(failed)
    }

    fn copy_from_spool(&self, to: &'a Link) -> Result<JobOutput, TransferError> {
        let spooled = self.resources.spool.open(self.job.message.envelope.id);
        let mut source = spooled.map_err(|error| spool_error(&error))?;
        let (mut target, validator) =
            (self.connect_recipient(to)?, Validator::for_copy(self.inventory, Contents::Bytes));
        let copied = self.forward_stream(&mut source, None, validator, |piece, bytes| {
            target.write_piece(piece, bytes)
        })?;
        self.commit(target, copied)
    }

    /// Has the sender's guest stream the files.
    fn read_from_sender(
        &self,
        from: &'a Link,
        on_piece: impl PieceHandler,
    ) -> Result<Validated, TransferError> {
        let request = TransferJob::Send(self.sources(&self.inventory.names));
        let mut source = self.open(from, &request, self.inventory.size)?;
        let validator = Validator::for_copy(self.inventory, Contents::Bytes);
        self.forward_stream(&mut source.stream, Some(from), validator, on_piece)
    }

    /// Connects to the recipient's guest, and waits until that has checked its free space.
    fn connect_recipient(&self, to: &'a Link) -> Result<FileConnection<'a>, TransferError> {
        let mut target =
            self.open(to, &TransferJob::Receive(self.destination()), self.inventory.size)?;
        target.expect(Piece::Ready).map(|()| target)
    }

    /// Tells the recipient's guest to keep the files, now that the whole stream has been validated.
    fn commit(
        &self,
        mut target: FileConnection<'_>,
        copied: Validated,
    ) -> Result<JobOutput, TransferError> {
        target.stream.stream().timeout = SYNC_TIMEOUT;
        target.stream.write_now(&Piece::End).map_err(|error| target.explain(&error))?;
        target.expect(Piece::Received)?;
        let (inbox, Destination { recipient, message, .. }) =
            (target.link.inbox(), self.destination());
        let paths =
            self.inventory.names.iter().map(|name| format!("{inbox}/{recipient}/{message}/{name}"));
        Ok(JobOutput::Received(paths.collect(), copied.left_out))
    }

    /// Validates a stream from a guest or from the spool, and forwards everything but its end
    /// marker.
    fn forward_stream(
        &self,
        source: &mut TransferStream<impl Read + Write>,
        from: Option<&Link>,
        mut validator: Validator<'_>,
        mut on_piece: impl PieceHandler,
    ) -> Result<Validated, TransferError> {
        let machine = from.map_or(HOST, Link::machine);
        let invalid = |violation| match from {
            Some(_) => TransferError::violation(violation, machine),
            // The spool was valid when it was written.
            None => TransferError::fault(Fault::Damaged, b"", machine),
        };
        let broken = |error| {
            from.map_or_else(|| spool_error(&error), |link| TransferError::connection(&error, link))
        };
        let mut reported_at = Instant::now();
        loop {
            match source.read().map_err(broken)? {
                (Piece::Failed(..), _) if from.and_then(Link::tunnel).is_some() => {
                    return Err(TransferError::withdrawn(machine));
                }
                (Piece::Failed(fault, path), _) => {
                    return Err(TransferError::fault(fault, path, machine));
                }
                (Piece::End, _) => {
                    self.report_progress(from, validator.bytes_seen());
                    return validator.finish().map_err(invalid);
                }
                (piece, bytes) => {
                    validator.check(piece, bytes).map_err(invalid)?;
                    on_piece(piece, bytes)?;
                }
            }
            if reported_at.elapsed() >= PROGRESS_INTERVAL {
                self.report_progress(from, validator.bytes_seen());
                reported_at = Instant::now();
            }
        }
    }

    /// Tells the sender how far the copy has got, if its call may be showing that.
    fn report_progress(&self, sender: Option<&Link>, done: u64) {
        let total = self.inventory.size.bytes;
        let progress = TransferProgress { done: done.min(total), total };
        if let Some((link, (caller, call))) = sender.zip(self.job.call)
            && let Ok(frame) =
                frames::encode(&HostToGuest::TransferProgress(caller, call, progress))
        {
            link.send(frame);
        }
    }

    /// Gets a connection to a guest, and sends it a request.
    fn open(
        &self,
        link: &'a Link,
        request: &TransferJob<'_>,
        size: Size,
    ) -> Result<FileConnection<'a>, TransferError> {
        FileConnection::open(link, self.dial(link), request, size, self.resources, self.stop)
    }

    /// Opens a connection for files. A guest connects back to the host. For another host, a new
    /// stream begins with the message's id there.
    async fn dial(&self, link: &Link) -> io::Result<Stream> {
        let Some(tunnel) = link.tunnel() else {
            return self.resources.tickets.request_connection(link).await;
        };
        let remote_id = self.job.remote_id.ok_or(io::ErrorKind::InvalidData)?;
        let mut stream = tunnel.open().await?;
        frames::write(&mut stream, &remote_id).await?;
        Ok(stream)
    }

    fn sources<'s>(&'s self, names: &'s [String]) -> Sources<'s> {
        let paths = self.job.message.details.paths.iter().zip(names);
        let paths = paths.map(|(path, name)| (path.as_str(), name.as_str())).collect();
        let sender = self.job.message.envelope.from.session();
        Sources { folder: self.job.folder.as_deref(), paths, sender }
    }

    fn destination(&self) -> Destination {
        let Job { message, recipient, .. } = self.job;
        Destination {
            message: message.envelope.id,
            size: self.inventory.size,
            recipient: *recipient,
        }
    }
}

/// A callback that takes one validated piece of the stream, with the bytes that follow it.
trait PieceHandler: FnMut(Piece<'_>, &[u8]) -> Result<(), TransferError> {}

impl<F: FnMut(Piece<'_>, &[u8]) -> Result<(), TransferError>> PieceHandler for F {}

/// A file connection to a guest, or to another host.
pub(super) struct FileConnection<'a> {
    link: &'a Link,
    pub stream: TransferStream<BlockingStream>,
}

impl<'a> FileConnection<'a> {
    /// Awaits a connection, and sends a request on it. `size` sets the deadline.
    pub fn open(
        link: &'a Link,
        dial: impl Future<Output = io::Result<Stream>>,
        request: &TransferJob<'_>,
        size: Size,
        resources: &JobResources,
        stop: &CancellationToken,
    ) -> Result<Self, TransferError> {
        let runtime = &resources.runtime;
        let dialled = runtime.block_on(async {
            let dialled = timeout(TIMEOUT, stop.run_until_cancelled(dial));
            dialled.await?.ok_or(io::ErrorKind::ConnectionAborted)?
        });
        let broken = |error| TransferError::connection(&error, link);
        let mut blocking = BlockingStream::new(dialled.map_err(broken)?, runtime.clone(), TIMEOUT);
        let seconds =
            size.bytes / MIN_BYTES_PER_SECOND + u64::from(size.entries / MIN_ENTRIES_PER_SECOND);
        blocking.deadline = Some(Instant::now() + SYNC_TIMEOUT + Duration::from_secs(seconds));
        blocking.stop = stop.clone();
        let mut stream = TransferStream::new(blocking);
        stream.write_opening(request).map_err(broken)?;
        Ok(Self { link, stream })
    }

    fn write_piece(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), TransferError> {
        self.stream.write(&piece, bytes).map_err(|error| self.explain(&error))
    }

    pub fn expect(&mut self, expected: Piece<'_>) -> Result<(), TransferError> {
        let machine = self.link.machine();
        match self.stream.read().map_err(|error| TransferError::connection(&error, self.link))?.0 {
            piece if piece == expected => Ok(()),
            Piece::Failed(fault @ (Fault::NoSpace | Fault::Damaged | Fault::Unwritable(_)), _) => {
                Err(TransferError::fault(fault, b"", machine))
            }
            _ => Err(TransferError::violation(Violation::Protocol, machine)),
        }
    }

    /// Finds out why a write failed. A guest sends the cause before it hangs up, unless it has
    /// died.
    fn explain(&mut self, error: &io::Error) -> TransferError {
        let reported = (error.kind() != io::ErrorKind::TimedOut).then(|| self.expect(Piece::Ready));
        reported
            .and_then(Result::err)
            .unwrap_or_else(|| TransferError::connection(error, self.link))
    }
}

fn spool_error(error: &io::Error) -> TransferError {
    let cause = format!("the host cannot read the files that it held ({error}); send them again");
    TransferError::new(Code::Unavailable, cause)
}
