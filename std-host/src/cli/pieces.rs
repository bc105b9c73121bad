//! `pieces`: each line's `text` as the models see it, for `scripts/train`.

use std::io::{self, BufRead, BufWriter, Write};

use anyhow::Result;
use serde::Deserialize;

use crate::screening::training::pieces;

#[derive(Deserialize)]
struct Line {
    text: String,
}

pub fn run() -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let Line { text } = serde_json::from_str(&line?)?;
        serde_json::to_writer(&mut out, &pieces(&text))?;
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
