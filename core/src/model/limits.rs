//! Every fixed number, with its reason. Numbers that the operator can change are settings.

use super::Span;

/// Whether core was built with `--cfg recado_small`, for a microcontroller. The lists inside calls
/// and replies are then short, since each copy of one takes its full capacity on the stack. This is
/// not a cargo feature because it is not additive: such a build rejects a frame with a longer list.
pub const SMALL: bool = cfg!(recado_small);

/// Bytes in one text: enough for a long log. Anything larger should be a file.
pub const TEXT_BYTES: usize = 256 * 1024;
/// Characters in a title, which has to fit in a list.
pub const TITLE_CHARS: usize = 200;
/// Characters that are kept of the end of a session's last reply, where it says what it wants.
pub const LAST_WORDS_CHARS: usize = 400;
/// Bytes in a name.
pub const NAME_BYTES: usize = 32;
/// Bytes in a path, an address or any other short argument: Linux's `PATH_MAX`.
pub const PATH_BYTES: usize = 4096;
/// Bytes in the name of a model or of a level of effort: enough for a cloud provider's resource name.
pub const MODEL_BYTES: usize = 200;
/// Files or folders in one message.
pub const FILES: usize = if SMALL { 2 } else { 20 };
/// Bytes in all the files of one message.
pub const FILE_BYTES: u64 = 4 << 30;
/// Files, folders and links in one message, counting what is in its folders.
pub const FILE_ENTRIES: u32 = 100_000;
/// How deep a message's folders nest. Each level keeps a folder open while it is copied.
pub const FILE_DEPTH: usize = 64;
/// Bytes in the name of a file, folder or link: Linux's `NAME_MAX`.
pub const FILE_NAME_BYTES: usize = 255;
/// Bytes at the beginning of an attached text file that are screened.
pub const SCREENED_FILE_BYTES: usize = 256 * 1024;
/// Bytes that are screened in all the folders of one message together, or in one diff.
pub const SCREENED_FOLDER_BYTES: usize = 1 << 20;
/// Bytes of a file that are sent at once, and so the most that any process buffers.
pub const CHUNK_BYTES: usize = 256 * 1024;
/// Recipients of one group send. A row for each fits in one result.
pub const GROUP: usize = if SMALL { 4 } else { 200 };
/// Delegations that one delegation waits for.
pub const AFTER: usize = if SMALL { 1 } else { 16 };
/// Paths in a delegation's scope.
pub const SCOPE_PATHS: usize = if SMALL { 4 } else { 64 };
/// Project settings files that cover one folder: those above it, and those of its main checkout.
pub const PROJECT_FILES: usize = 4;
/// Digits in the shortest id prefix. Shorter ones would match by accident.
pub const ID_PREFIX: usize = 6;

/// Bytes of UTF-8 in a tool result. Agents cut or divert longer ones.
pub const RESULT_BYTES: usize = 32_000;
/// The part of a result that messages may fill. The rest is for its other fields.
pub const MESSAGE_BYTES: usize = RESULT_BYTES - 2_000;
/// Messages in one result.
pub const BATCH: usize = if SMALL { 8 } else { 128 };
/// Bytes in a frame, without its length prefix.
pub const FRAME_BYTES: usize = 1 << 20;
/// Bytes of a captured pane: a large terminal with many colours.
pub const SCREEN_BYTES: usize = 128 * 1024;

/// Unarchived sessions on a host.
pub const SESSIONS: usize = 1024;
/// Proxies for peers' sessions, in addition to [`SESSIONS`]. One peer can have half of them.
pub const PROXIES: usize = 4096;
/// Machines on a host, counting its peer hosts.
pub const MACHINES: usize = 64;
/// How deep delegations nest.
pub const DEPTH: u8 = 3;
/// The most that `max_exchanges` can be.
pub const OPEN_EXCHANGES: usize = 64;
/// Requests whose reply has been read that an asker keeps open for a follow-up.
pub const ANSWERED_REQUESTS: usize = 32;
/// Open questions in one exchange. Each has capacity reserved for its answer.
pub const QUESTIONS: usize = 8;
/// Permission prompts that one session has open at once. Agents run a few tools in parallel.
pub const PROMPTS: usize = if SMALL { 1 } else { 16 };
/// Calls that one session has blocked at once. Agents run a few tools in parallel.
pub const BLOCKED_CALLS: usize = if SMALL { 2 } else { 16 };

/// Unread messages per recipient. The same number of unread reports may wait in addition.
pub const UNREAD: usize = 50;
/// The limit on unread messages when a cancelled call returns some to an inbox that has filled
/// again.
pub const UNREAD_WITH_RETURNED: usize = 2 * UNREAD;
/// Held messages per recipient.
pub const HELD: usize = 100;
/// Messages from one sender to one recipient that may be in screening or copying at once.
pub const IN_TRANSIT: usize = 32;
/// Unread notes at which a session has to read before it sends again. Notes are never refused,
/// so this is what bounds them.
pub const UNREAD_NOTES: usize = 200;

/// Notices for one message: the first, and three more.
pub const NOTICES: u8 = 4;
/// Times that an ended agent is resumed for one message.
pub const RESUMES: u8 = 3;
/// Times that a message is forwarded again after the peer has failed to accept it.
pub const FORWARD_RETRIES: u8 = 3;

/// The shortest wait before a message is forwarded again.
pub const MIN_FORWARD_DELAY: Span = Span::seconds(1);
/// The longest wait before a message is forwarded again, whatever the peer asks for.
pub const MAX_FORWARD_DELAY: Span = Span::minutes(1);
/// Unfinished landings on a host.
pub const LANDINGS: usize = 256;

/// Times that a landing is checked again because its target has moved, before it fails.
pub const LANDING_RETRIES: u8 = 10;

/// How often a blocked landing looks whether it can go on.
pub const PROBE_INTERVAL: Span = Span::seconds(2);

/// How often git is asked whether accepted work that a delegation waits for was merged by hand.
pub const MERGE_CHECK_INTERVAL: Span = Span::seconds(30);
/// Bytes in a commit message.
pub const COMMIT_MESSAGE_BYTES: usize = 16 * 1024;

/// How long a call blocks if it gives no timeout.
pub const DEFAULT_TIMEOUT: Span = Span::seconds(50);
/// The longest that a call blocks. Profiles set the agents' own tool timeouts above this.
pub const MAX_TIMEOUT: Span = Span::seconds(600);
/// How long a send keeps its caller waiting before it returns `sending`.
pub const SEND_TIMEOUT: Span = Span::seconds(20);
/// How long a shim tries to reconnect for one call.
pub const RECONNECT: Span = Span::seconds(20);
/// How long a notice may be impossible before the sender is told.
pub const NOTICE_TIMEOUT: Span = Span::minutes(10);
/// The same for an obstacle that will not clear by itself. The session then also needs the
/// operator.
pub const OBSTACLE_TIMEOUT: Span = Span::seconds(20);
/// How long a worker's machine may be disconnected before its asker is told.
pub const MACHINE_TIMEOUT: Span = Span::seconds(8);
/// How long a turn has to last before the API error that preceded it counts as over.
pub const RECOVERY: Span = Span::minutes(1);
/// How long a note that found no capacity waits before it is tried again.
pub const NOTE_RETRY_DELAY: Span = Span::seconds(10);
/// How long a result's messages stay leased without a confirmation, before they are offered again.
pub const LEASE: Span = Span::seconds(30);
/// How long a question stays open before the operator is needed.
pub const QUESTION_TIMEOUT: Span = Span::minutes(1);
/// How long a new session may be without its shim.
pub const SHIM_TIMEOUT: Span = Span::seconds(30);
/// How long a shim or a guest may be disconnected before it counts as gone, not as reconnecting.
pub const RECONNECT_GRACE: Span = Span::seconds(3);
/// How often the host pings the guest of a machine other than its own.
pub const PING: Span = Span::seconds(5);
/// How long either end of a pinged link may hear nothing before it treats the other as gone.
pub const SILENCE: Span = Span::seconds(20);
/// How long replies stay possible, read replies stay open, and ended sessions stay listed.
pub const DAY: Span = Span::minutes(24 * 60);
/// The window in which a caller's refusals with the same code count as one flood.
pub const FLOOD_WINDOW: Span = Span::seconds(10);
/// Refusals with the same code in one window that each get a timeline row of their own.
pub const FLOOD_ROWS: u16 = 5;

// A brief with its contract and every path still fits in a frame.
const _: () =
    assert!(2 * TEXT_BYTES + (FILES + SCOPE_PATHS + AFTER + 12) * PATH_BYTES < FRAME_BYTES);
// A result also fits, together with the full text of a brief that was cut.
const _: () = assert!(RESULT_BYTES + 2 * TEXT_BYTES + SCOPE_PATHS * PATH_BYTES < FRAME_BYTES);
// One read can empty a full inbox of short messages.
const _: () = assert!(SMALL || 2 * UNREAD <= BATCH);
// A message to a peer never causes a resume here, so `Envelope::resumes` counts its retries.
const _: () = assert!(FORWARD_RETRIES <= RESUMES);
// A send answers before its default timeout does.
const _: () = assert!(SEND_TIMEOUT.as_millis() < DEFAULT_TIMEOUT.as_millis());
