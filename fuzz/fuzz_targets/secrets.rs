//! Looks for secrets in any text and in any file, and masks them. A token that is planted among the
//! bytes must be found wherever it lies, and no part of it may be shown.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_text::secrets::{FileScanner, find, kinds_in, mask, mask_part, preview};

/// The random part of the planted token. Its prefix is apart, so that this file holds no token.
const RANDOM: &str = "k3J9dQ2mZ7xWp5Rt8Yb1Nc4Vf6Hs0Lg2Ae9U";
/// Where [`FileScanner`] first moves its window, and where its first read ends.
const BOUNDARIES: [usize; 2] = [48 << 10, 64 << 10];

fuzz_target!(|bytes: &[u8]| {
    let Some((&[cut, shift], bytes)) = bytes.split_first_chunk() else { return };
    let text = &*String::from_utf8_lossy(bytes);
    let at =
        |share: u8, text: &str| text.floor_char_boundary(text.len() * usize::from(share) / 255);
    scan(bytes);

    let found = find(text);
    assert_eq!([mask(text) != text, !kinds_in([text]).is_empty()], [found.is_some(); 2]);
    assert!(scan(text.as_bytes()).is_none() || found.is_some(), "only a file has the secret");

    let (before, after) = text.split_at(at(cut, text));
    let planted = &format!("{before}\nghp_{RANDOM}\n{after}");
    let ends = [at(cut, planted), at(shift, planted)];
    let part = ends[0].min(ends[1])..ends[0].max(ends[1]);
    for shown in
        [mask(planted).into(), mask_part(planted, part).into(), preview(planted, ends[1] + 1)]
    {
        let shows = |text: &str| (0..RANDOM.len() - 8).any(|at| text.contains(&RANDOM[at..at + 8]));
        assert!(!shows(&shown) || shows(text), "the token is shown: {shown:?}");
    }

    assert!(scan(planted.as_bytes()).is_some(), "the token is missed");
    let utf16 = format!("\u{feff}{planted}");
    assert!(scan(&Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes))).is_some());
    // Scanning this much is slow, so only some inputs do it.
    if shift % 16 == 0 {
        let start = BOUNDARIES[usize::from(cut % 2)] - usize::from(shift / 4);
        let padding = "\n".repeat(start.saturating_sub(before.len()));
        let long = [&padding, planted, &padding].map(|it| it.as_bytes()).concat();
        assert!(scan(&long).is_some(), "the token is missed at a boundary");
    }
});

fn scan(file: &[u8]) -> Option<&'static str> {
    FileScanner::default().scan(file).expect("memory can be read")
}
