//! What a back end reports about a watched file or folder.

use std::ffi::OsStr;

/// Identifies one watch. Paths that lead to the same file share it.
pub type WatchId = i32;

/// What happened to a watched file, or to an entry of a watched folder.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "each back end reports only some of these")]
pub enum EventKind {
    /// An entry other than a folder was created.
    Created,
    /// The file's contents were written.
    Written,
    /// A writer closed the file.
    Closed,
    /// Events were dropped, so anything may have happened.
    Overflow,
    /// Anything else, such as a rename, a removal or a new mode.
    Other,
    /// Any of these, from a back end that cannot tell when a save is complete.
    Unknown,
}

pub struct Event<'a> {
    pub watch: WatchId,
    /// The entry's name, if the watch is on its folder.
    pub name: Option<&'a OsStr>,
    pub kind: EventKind,
}

/// What a watch reports.
#[derive(Clone, Copy)]
pub enum Interest {
    /// A folder's entries appearing, disappearing and being closed, but not being written.
    Entries,
    /// A file being written, closed, or given other attributes.
    Changes,
    /// Only a file being written.
    Writes,
}
