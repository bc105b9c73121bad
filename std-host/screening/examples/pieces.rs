//! Splits texts into sentences and passages as the models see them, for `scripts/train`.
//!
//! Each line of input is `{"text": "…"}`. Each line of output is a JSON array of that text's pieces.

use std::io::{self, BufRead, BufWriter, Write};

use serde::Deserialize;

#[derive(Deserialize)]
struct Line {
    text: String,
}

fn main() -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let Line { text } = serde_json::from_str(&line?)?;
        serde_json::to_writer(&mut out, &recado_screening::pieces(&text))?;
        writeln!(out)?;
    }
    out.flush()
}
