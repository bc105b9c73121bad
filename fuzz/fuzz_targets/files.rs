//! Sends any stream of pieces through the host's validator and a guest's unpacker, onto a real
//! disk.
//!
//! A transfer is received if and only if a simple reference model finds it valid, and the result is
//! then exactly the model's tree. Otherwise nothing is left behind. Either way, nothing outside the
//! inbox changes, and no link leads outside.
#![no_main]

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
use recado_transfer::validate::{Contents, Validator};
use recado_transfer::{TransferStream, Unpacker};

const NAMES: [&[u8]; 6] = [b"a", b"b", b"c", b"...", b"\xff\n", &[b'n'; 255]];
/// Even if one of these were accepted, the result would stay inside the test's own folder.
const BAD_NAMES: [&[u8]; 7] = [b"", b".", b"..", b"../../out", b"a/b", b"a\0", &[b'n'; 256]];
const TARGETS: [&str; 10] =
    ["a", "./b/", "..", "../a", "../..", "../../..", "a/..", "a/../../..", "/nowhere", ""];
/// How many levels each of `TARGETS` may climb.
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
    let source = &mut ByteSource::new(bytes);
    let size = Size { entries: source.byte().into(), bytes: source.arbitrary() };
    let truncated = if source.one_in(16) { usize::from(source.byte()) } else { 0 };
    let steps = generate_steps(source);
    let expected = model(&steps).filter(|_| truncated == 0 && size.bytes < 1 << 60);

    let mut writer = TransferStream::new(Cursor::new(Vec::new()));
    steps.iter().for_each(|(piece, bytes)| writer.write(piece, bytes).unwrap());
    writer.write_now(&Piece::End).unwrap();
    let stream = writer.stream().get_ref();

    // Use tmpfs where possible, because every commit syncs to disk.
    let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (inbox, stream) =
        (home.path().join("inbox"), &stream[..stream.len().saturating_sub(truncated)]);
    assert_eq!(unpack(stream, &inbox, size), expected.as_ref().map(drop));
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
    check_validator(&steps);
});

fn unpack(stream: &[u8], inbox: &Path, size: Size) -> Option<()> {
    let mut reader = TransferStream::new(Cursor::new(stream.to_vec()));
    let mut unpacker =
        Unpacker::begin(inbox, Destination { message: MESSAGE, size, recipient: RECIPIENT })
            .ok()?;
    loop {
        match reader.read().ok()? {
            (Piece::End, _) => return unpacker.commit().ok(),
            (piece, bytes) => unpacker.apply(piece, bytes).ok()?,
        }
    }
}

/// Generates mostly well-formed entries, with occasional errors. No path grows too long to open.
fn generate_steps(source: &mut ByteSource) -> Vec<Step> {
    let (mut steps, mut depth) = (Vec::<Step>::new(), 0_usize);
    while !source.is_exhausted() && steps.len() < 300 && depth < 12 {
        let name = if source.one_in(32) { source.of(&BAD_NAMES) } else { source.of(&NAMES) };
        let mode = source.of(&MODES);
        let piece = match source.byte() % 16 {
            0..4 => Piece::Folder { name, mode },
            4..6 => Piece::Up,
            6..10 => Piece::Link { name, target: source.of(&TARGETS).as_bytes() },
            10..14 => {
                let chunks = Vec::from_iter((0..source.byte() % 3).map(|_| source.of(&CONTENTS)));
                let whole = chunks.concat();
                let size = if source.one_in(32) { source.arbitrary() } else { whole.len() as u64 };
                steps.push((Piece::File { name, mode, size }, &[]));
                steps.extend(chunks.iter().map(|&it| (Piece::Bytes(it.len() as u32), it)));
                Piece::Checksum(crc32fast::hash(&whole) ^ u32::from(source.one_in(32)))
            }
            14 => source.of(&[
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

/// The reference model: returns the tree that these pieces describe, if they are valid.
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

/// Whether a piece at this depth is an entry that has a valid name but is left out.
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

/// Checks that the validator counts the same as the model, and rejects a copy that differs from the
/// inventory.
fn check_validator(steps: &[Step]) -> Option<()> {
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
    let run = |mut validator: Validator, pieces: &[Piece]| {
        pieces.iter().try_for_each(|&it| validator.check(it, &[])).and_then(|()| validator.finish())
    };
    let mut listing = pieces.clone();
    listing.retain(|it| !matches!(it, Piece::Bytes(_) | Piece::Checksum(_)));
    let found = run(Validator::for_inventory(&names), &listing).ok()?;
    let inventory = found.inventory.clone();
    assert_eq!(found.left_out.paths.len() as u32 + found.left_out.more, left_out);
    let bytes = tree.values().map(|it| if let Entry::File(_, it) = it { it.len() } else { 0 });
    let size = Size { entries: tree.len() as u32 + left_out, bytes: bytes.sum::<usize>() as u64 };
    assert_eq!(inventory.size, size);

    let copy = |pieces: &[Piece]| run(Validator::for_copy(&inventory, Contents::Bytes), pieces);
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
