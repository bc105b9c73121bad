//! The wire format.

mod codec;
mod frames;
mod peer_frames;

/// Parses hex bytes and `'text'`, which stands for a short CBOR text.
fn bytes(notation: &str) -> &'static [u8] {
    let parts = notation.split_whitespace().flat_map(|word| match word.strip_prefix('\'') {
        Some(text) => {
            let text = text.trim_end_matches('\'');
            [&[0x60 + text.len() as u8], text.as_bytes()].concat()
        }
        None => vec![u8::from_str_radix(word, 16).unwrap()],
    });
    parts.collect::<Vec<_>>().leak()
}
