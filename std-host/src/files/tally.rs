//! Checking a parcel as it streams. Every piece that passes uses up some of a limit, so no guest
//! can make a stream endless.

use recado_core::limits::{FILE_BYTES, FILE_DEPTH, FILE_ENTRIES, PATH_BYTES};
use recado_core::parcel::{Piece, Secret, Size, is_name, stays_within};
use recado_shim::secrets;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::left_out::LeftOut;

/// Bytes in all of a parcel's names and links, which bounds the work of screening them.
const NAME_BYTES: usize = FILE_ENTRIES as usize * 128;
/// How often a guest may say that it is still looking for secrets. That is enough for hours.
const HEARTBEATS: u32 = 10_000;

/// What a message's files were when their names were screened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// What they land as.
    pub names: Vec<String>,
    pub size: Size,
    /// Whether one is behind a hidden name.
    pub hidden: bool,
    /// The SHA-256 of every name, size, mode, link and secret. A copy has to come to the same.
    pub listing: String,
}

/// All that a parcel has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tallied {
    pub survey: Survey,
    /// Which of the sender's paths are secrets, by their index, and why.
    pub secrets: Vec<(usize, Secret<'static>)>,
    pub left_out: LeftOut,
}

/// Why a parcel is not passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Bytes,
    Entries,
    Depth,
    /// It is not the one that was surveyed.
    Changed,
    Protocol,
}

/// What follows each file in a parcel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    Bytes,
    Copied,
}

/// The account of one parcel.
pub struct Tally<'a> {
    names: &'a [String],
    contents: Contents,
    /// What it has to come to, unless this is the survey.
    expected: Option<&'a Survey>,
    /// How many of `names` have come.
    named: usize,
    name_bytes: usize,
    /// The names of the folders that have begun.
    folders: Vec<Vec<u8>>,
    /// The bytes that the current file lacks, until it has ended.
    missing: Option<u64>,
    size: Size,
    hidden: bool,
    secrets: Vec<(usize, Secret<'static>)>,
    left_out: LeftOut,
    heartbeats: u32,
    listing: Sha256,
}

impl<'a> Tally<'a> {
    /// For a first look at what is to land as `names`.
    pub fn surveying(names: &'a [String]) -> Self {
        let (named, name_bytes, folders, missing, size, hidden, listing) = Default::default();
        let (secrets, left_out, heartbeats) = Default::default();
        let (contents, expected) = (Contents::Nothing, None);
        Self {
            names,
            contents,
            expected,
            named,
            name_bytes,
            folders,
            missing,
            size,
            hidden,
            secrets,
            left_out,
            heartbeats,
            listing,
        }
    }

    /// For a copy of what was surveyed.
    pub fn copying(survey: &'a Survey, contents: Contents) -> Self {
        Self { contents, expected: Some(survey), ..Self::surveying(&survey.names) }
    }

    /// The bytes of contents that have passed.
    pub fn done(&self) -> u64 {
        self.size.bytes - self.missing.unwrap_or(0)
    }

    /// Takes any piece before the end.
    pub fn count(&mut self, piece: Piece<'_>) -> Result<(), Breach> {
        let depth = self.folders.len();
        match (piece, self.missing, self.contents) {
            (Piece::Bytes(bytes @ 1..), Some(missing), Contents::Bytes)
            | (Piece::Copied(bytes @ 1..), Some(missing), Contents::Copied) => {
                self.expect(missing.checked_sub(bytes.into()).ok_or(Breach::Protocol)?);
                return Ok(());
            }
            (Piece::Checksum(_), Some(0), _) => {
                self.missing = None;
                return Ok(());
            }
            (Piece::Scanning, None, _) => {
                self.heartbeats += 1;
                return require(self.heartbeats <= HEARTBEATS, Breach::Protocol);
            }
            (Piece::Hidden, None, _) if !self.hidden => self.hidden = true,
            (Piece::Secret(secret), None, _) if depth == 0 => self.secret(secret)?,
            (Piece::LeftOut { name }, None, _) if depth > 0 => {
                self.entry(name, 0)?;
                self.leave_out(name);
            }
            (Piece::Up, None, _) if depth > 0 => _ = self.folders.pop(),
            (Piece::Folder { name, .. }, None, _) => {
                self.entry(name, 0)?;
                self.folders.push(name.to_vec());
                require(depth < FILE_DEPTH, Breach::Depth)?;
            }
            (Piece::Link { name, target }, None, _) if depth > 0 => {
                require(target.len() <= PATH_BYTES, Breach::Protocol)?;
                self.name_bytes += target.len();
                self.entry(name, 0)?;
                if !stays_within(target, depth) {
                    self.leave_out(name);
                }
            }
            (Piece::File { name, size, .. }, None, _) => {
                self.entry(name, size)?;
                self.expect(size);
            }
            _ => return Err(Breach::Protocol),
        }
        self.listing.update(postcard::to_stdvec(&piece).map_err(|_| Breach::Protocol)?);
        Ok(())
    }

    /// Takes the end.
    pub fn finish(self) -> Result<Tallied, Breach> {
        let whole =
            self.folders.is_empty() && self.missing.is_none() && self.named == self.names.len();
        require(whole, Breach::Protocol)?;
        let (names, listing) = (self.names.to_vec(), format!("{:x}", self.listing.finalize()));
        let survey = Survey { names, size: self.size, hidden: self.hidden, listing };
        require(self.expected.is_none_or(|expected| *expected == survey), Breach::Changed)?;
        Ok(Tallied { survey, secrets: self.secrets, left_out: self.left_out })
    }

    /// Each of the sender's paths may be announced once. A guest's own words are not kept.
    fn secret(&mut self, secret: Secret<'_>) -> Result<(), Breach> {
        let is_new = self.secrets.last().is_none_or(|&(index, _)| index < self.named);
        require(is_new && self.named < self.names.len(), Breach::Protocol)?;
        let secret = match secret {
            Secret::Name => Secret::Name,
            Secret::Denied => Secret::Denied,
            Secret::Recado => Secret::Recado,
            Secret::Contents(kind) => {
                Secret::Contents(secrets::kind_named(kind).unwrap_or("token"))
            }
        };
        self.secrets.push((self.named, secret));
        Ok(())
    }

    fn leave_out(&mut self, name: &[u8]) {
        let names: Vec<_> = self.folders.iter().map(Vec::as_slice).chain([name]).collect();
        self.left_out.add(&names.join(&b'/'));
    }

    fn expect(&mut self, bytes: u64) {
        self.missing = match self.contents {
            Contents::Nothing => None,
            Contents::Bytes => Some(bytes),
            Contents::Copied => Some(bytes).filter(|&bytes| bytes > 0),
        };
    }

    fn entry(&mut self, name: &[u8], bytes: u64) -> Result<(), Breach> {
        require(is_name(name), Breach::Protocol)?;
        if self.folders.is_empty() {
            let due = self.names.get(self.named).map(String::as_bytes);
            require(due == Some(name), Breach::Protocol)?;
            self.named += 1;
        }
        let (entries, bytes) = (self.size.entries + 1, self.size.bytes.saturating_add(bytes));
        self.size = Size { entries, bytes };
        require(bytes <= FILE_BYTES, Breach::Bytes)?;
        self.name_bytes += name.len();
        require(entries <= FILE_ENTRIES && self.name_bytes <= NAME_BYTES, Breach::Entries)?;
        // Room was checked for what was surveyed, and no more.
        let fits = |it: &Survey| entries <= it.size.entries && bytes <= it.size.bytes;
        require(self.expected.is_none_or(fits), Breach::Changed)
    }
}

fn require(holds: bool, otherwise: Breach) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parcel_that_release_0_1_surveyed_still_passes_and_its_stray_link_is_named() {
        // A folder `d` with a link `l` to `../t`, as that release spooled and hashed it.
        let pieces: [&[u8]; 3] = [b"\x01\x01d\xed\x03", b"\x03\x01l\x04../t", b"\x02"];
        let survey = serde_json::json!({
            "names": ["d"],
            "size": {"entries": 2, "bytes": 0},
            "hidden": false,
            "listing": format!("{:x}", Sha256::digest(pieces.concat())),
        });
        let survey = serde_json::from_value(survey).unwrap();
        let mut tally = Tally::copying(&survey, Contents::Bytes);
        pieces.iter().for_each(|it| tally.count(postcard::from_bytes(it).unwrap()).unwrap());
        assert_eq!(tally.finish().unwrap().left_out.paths, ["d/l"]);
    }
}
