//! Any stream of pieces, through the host's tally and a guest's unpacker, onto a real disk.
//!
//! A parcel lands if and only if a small model finds it whole, and then as just the model's tree.
//! Otherwise nothing is left. Either way nothing outside changes, and no link leads there.
#![no_main]

// The included files of the host call the shim's by that crate's name.
extern crate self as recado_shim;

#[expect(dead_code)]
#[path = "../../shim/src/files/conduit.rs"]
mod conduit;
#[path = "../../shim/src/files/disk.rs"]
mod disk;
#[expect(dead_code)]
#[path = "../../shim/src/excerpt.rs"]
mod excerpt;
#[expect(dead_code)]
#[path = "../../shim/src/frames.rs"]
mod frames;
#[path = "../../std-host/src/files/left_out.rs"]
mod left_out;
#[expect(dead_code)]
#[path = "../../shim/src/printable.rs"]
mod printable;
#[expect(dead_code, unused_imports)]
#[path = "../../shim/src/secrets/mod.rs"]
mod secrets;
#[expect(dead_code)]
#[path = "../../std-host/src/files/tally.rs"]
mod tally;
#[expect(dead_code)]
#[path = "../../shim/src/files/unpack.rs"]
mod unpack;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::Cursor;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use libfuzzer_sys::fuzz_target;
use recado_core::transfer::{Destination, Piece, Secret, Size};
use recado_core::{MessageId, SessionId};
use recado_fuzz::ByteSource;

use self::conduit::Conduit;
use self::printable::printable_line;
use self::tally::{Contents, Validator};
use self::unpack::Unpacker;

const NAMES: [&[u8]; 6] = [b"a", b"b", b"c", b"...", b"\xff\n", &[b'n'; 255]];
/// If one of these were taken, what it made would still be in the test's own folder.
const BAD_NAMES: [&[u8]; 7] = [b"", b".", b"..", b"../../out", b"a/b", b"a\0", &[b'n'; 256]];
const TARGETS: [&str; 10] =
    ["a", "./b/", "..", "../a", "../..", "../../..", "a/..", "a/../../..", "/nowhere", ""];
/// How many folders each of those may climb.
const CLIMBS: [usize; 10] = [0, 0, 1, 1, 2, 3, usize::MAX, usize::MAX, usize::MAX, usize::MAX];
const MODES: [u32; 6] = [0o644, 0o755, 0, 0o500, 0o7777, u32::MAX];
const CONTENTS: [&[u8]; 3] = [b"x", b"\x01\0\0\0\x08", &[7; 40_000]];
const MESSAGE: MessageId = MessageId(1);
const RECIPIENT: SessionId = SessionId(2);

type Step = (Piece<'static>, &'static [u8]);
type Tree = BTreeMap<PathBuf, Entry>;

#[derive(Debug, PartialEq)]
enum Entry {
    Folder(u32),
    File(u32, Vec<u8>),
    Link(Vec<u8>),
}

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut ByteSource::new(bytes);
    let size = Size { entries: dice.byte().into(), bytes: dice.arbitrary() };
    let lost = if dice.one_in(16) { usize::from(dice.byte()) } else { 0 };
    let steps = parcel(dice);
    let expected = model(&steps).filter(|_| lost == 0 && size.bytes < 1 << 60);

    let mut conduit = Conduit::new(Cursor::new(Vec::new()));
    steps.iter().for_each(|(piece, bytes)| conduit.put(piece, bytes).unwrap());
    conduit.say(&Piece::End).unwrap();
    let stream = conduit.stream().get_ref();

    // In memory where that can be had, for each landing syncs.
    let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (inbox, stream) = (home.path().join("inbox"), &stream[..stream.len().saturating_sub(lost)]);
    assert_eq!(land(stream, &inbox, size), expected.as_ref().map(drop));
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    assert_eq!((count(home.path()), count(&inbox)), (1, expected.iter().count()));

    if let Some(expected) = expected {
        let (root, mut found) = (inbox.join(format!("{RECIPIENT}/{MESSAGE}")), Tree::new());
        walk(&root, Path::new(""), &mut found);
        assert!(found.keys().eq(expected.keys()));
        for (path, entry) in &expected {
            assert!(found[path] == *entry, "{path:?} is {:?}", found[path]);
            if let Entry::Link(target) = &found[path] {
                let top = root.canonicalize().unwrap().join(path.iter().next().unwrap());
                let real = root.join(path).canonicalize().unwrap_or(top.clone());
                assert!(target[0] != b'/' && real.starts_with(top), "{path:?} leads to {real:?}");
            }
        }
    }
    check_tally(&steps);
});

fn land(stream: &[u8], inbox: &Path, size: Size) -> Option<()> {
    let mut conduit = Conduit::new(Cursor::new(stream.to_vec()));
    let mut unpacker =
        Unpacker::begin(inbox, Destination { message: MESSAGE, size, recipient: RECIPIENT }).ok()?;
    loop {
        match conduit.take().ok()? {
            (Piece::End, _) => return unpacker.land().ok(),
            (piece, bytes) => unpacker.put(piece, bytes).ok()?,
        }
    }
}

/// Mostly well-formed entries, with a slip here and there. No path grows too long to open.
fn parcel(dice: &mut ByteSource) -> Vec<Step> {
    let (mut steps, mut depth) = (Vec::<Step>::new(), 0_usize);
    while !dice.is_exhausted() && steps.len() < 300 && depth < 12 {
        let name = if dice.one_in(32) { dice.of(&BAD_NAMES) } else { dice.of(&NAMES) };
        let mode = dice.of(&MODES);
        let piece = match dice.byte() % 16 {
            0..4 => Piece::Folder { name, mode },
            4..6 => Piece::Up,
            6..10 => Piece::Link { name, target: dice.of(&TARGETS).as_bytes() },
            10..14 => {
                let chunks = Vec::from_iter((0..dice.byte() % 3).map(|_| dice.of(&CONTENTS)));
                let whole = chunks.concat();
                let size = if dice.one_in(32) { dice.arbitrary() } else { whole.len() as u64 };
                steps.push((Piece::File { name, mode, size }, &[]));
                steps.extend(chunks.iter().map(|&it| (Piece::Bytes(it.len() as u32), it)));
                Piece::Checksum(crc32fast::hash(&whole) ^ u32::from(dice.one_in(32)))
            }
            14 => dice.of(&[
                Piece::Hidden,
                Piece::Secret(Secret::Name),
                Piece::LeftOut { name },
                Piece::Scanning,
                Piece::Copied(1),
                Piece::Checksum(0),
                Piece::Received,
            ]),
            _ => {
                steps.pop();
                continue;
            }
        };
        depth += usize::from(matches!(piece, Piece::Folder { .. }));
        depth = depth.saturating_sub(usize::from(piece == Piece::Up));
        steps.push((piece, &[]));
    }
    steps.extend([(Piece::Up, &[][..])].repeat(depth));
    steps
}

/// The tree that these pieces describe, if they describe one.
fn model(steps: &[Step]) -> Option<Tree> {
    let (mut tree, mut folder, mut steps) = (Tree::new(), PathBuf::new(), steps.iter());
    while let Some(&(piece, _)) = steps.next() {
        let (name, entry) = match piece {
            Piece::Hidden | Piece::Secret(_) | Piece::Scanning => continue,
            _ if is_left_out(piece, folder.iter().count()) => continue,
            Piece::Up if folder.pop() => continue,
            Piece::Folder { name, mode } => (name, Entry::Folder(mode & 0o1777)),
            Piece::Link { name, target } => (name, Entry::Link(target.into())),
            Piece::File { name, mode, size } => {
                let mut whole = Vec::new();
                loop {
                    match *steps.next()? {
                        (Piece::Bytes(_), bytes) => whole.extend_from_slice(bytes),
                        (Piece::Checksum(sum), _) if sum == crc32fast::hash(&whole) => break,
                        _ => return None,
                    }
                }
                (whole.len() as u64 == size).then_some((name, Entry::File(mode & 0o1777, whole)))?
            }
            _ => return None,
        };
        let path = folder.join(OsStr::from_bytes(NAMES.contains(&name).then_some(name)?));
        if let Entry::Folder(_) = entry {
            folder.clone_from(&path);
        }
        tree.insert(path, entry).is_none().then_some(())?;
    }
    folder.as_os_str().is_empty().then_some(tree)
}

/// Whether a piece that is so many folders deep is a well-named entry that does not land.
fn is_left_out(piece: Piece, depth: usize) -> bool {
    match piece {
        Piece::LeftOut { name } => NAMES.contains(&name),
        Piece::Link { name, target } => {
            let climbs = TARGETS.iter().zip(CLIMBS).find(|(it, _)| it.as_bytes() == target);
            NAMES.contains(&name) && climbs.unwrap().1 >= depth
        }
        _ => false,
    }
}

fn walk(root: &Path, folder: &Path, tree: &mut Tree) {
    for name in fs::read_dir(root.join(folder)).unwrap().map(|it| it.unwrap().file_name()) {
        let (path, whole) = (folder.join(&name), root.join(folder).join(name));
        let found = fs::symlink_metadata(&whole).unwrap();
        let mode = found.permissions().mode() & 0o7777;
        let entry = if found.is_symlink() {
            Entry::Link(fs::read_link(&whole).unwrap().into_os_string().into_vec())
        } else {
            fs::set_permissions(&whole, Permissions::from_mode(0o700)).unwrap();
            if found.is_dir() {
                walk(root, &path, tree);
                Entry::Folder(mode)
            } else {
                Entry::File(mode, fs::read(&whole).unwrap())
            }
        };
        tree.insert(path, entry);
    }
}

/// The host counts what the model does, and passes no copy that differs from what it screened.
fn check_tally(steps: &[Step]) -> Option<()> {
    let tree = model(steps)?;
    let pieces = Vec::from_iter(steps.iter().map(|(piece, _)| *piece));
    let (mut names, mut depth, mut left_out) = (Vec::new(), 0, 0);
    for piece in &pieces {
        left_out += u32::from(is_left_out(*piece, depth as usize));
        if let (Piece::Folder { name, .. } | Piece::File { name, .. }, 0) = (piece, depth) {
            names.push(String::from_utf8_lossy(name).into_owned());
        }
        depth += i32::from(matches!(piece, Piece::Folder { .. })) - i32::from(*piece == Piece::Up);
    }
    let run = |mut tally: Validator, pieces: &[Piece]| {
        pieces.iter().try_for_each(|&it| tally.count(it)).and_then(|()| tally.finish())
    };
    let mut listing = pieces.clone();
    listing.retain(|it| !matches!(it, Piece::Bytes(_) | Piece::Checksum(_)));
    let found = run(Validator::for_inventory(&names), &listing).ok()?;
    let survey = found.survey.clone();
    assert_eq!(found.left_out.paths.len() as u32 + found.left_out.more, left_out);
    let bytes = tree.values().map(|it| if let Entry::File(_, it) = it { it.len() } else { 0 });
    let size = Size { entries: tree.len() as u32 + left_out, bytes: bytes.sum::<usize>() as u64 };
    assert_eq!(survey.size, size);

    let copy = |pieces: &[Piece]| run(Validator::copying(&survey, Contents::Bytes), pieces);
    assert_eq!(copy(&pieces).as_ref(), Ok(&found));
    let mut changed = pieces.clone();
    match changed.get_mut(pieces.len() / 2)? {
        Piece::Folder { mode, .. } | Piece::File { mode, .. } => *mode ^= 0o100,
        Piece::Link { target, .. } => *target = b"other",
        Piece::Scanning => return None,
        _ => _ = changed.remove(pieces.len() / 2),
    }
    assert!(copy(&changed).is_err(), "a copy that differs is passed on");
    Some(())
}
