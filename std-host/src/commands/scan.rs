//! `recado scan`

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use recado_api::{Failure, ScannerState};
use recado_config::Settings;
use recado_core::Code;
use recado_ipc::home::Home;
use recado_scanner::Progress;
use recado_screening::{Screener, ScreeningResult};
use serde::{Deserialize, Serialize};

use crate::output::{Output, warn};

/// Screen a text for prompt injection, as the host would; needs no host
#[derive(clap::Args)]
pub struct Args {
    /// Read JSON Lines, and screen the `text` of each line
    #[arg(long)]
    jsonl: bool,
    /// Skip stage two, as on a host without ONNX Runtime
    #[arg(long)]
    stage_one: bool,
    /// The file to read; without it, or with `-`, standard input
    file: Option<PathBuf>,
}

/// The longest text or line, in MiB: 32 times the longest message. Each is screened in memory.
const LIMIT_MIB: u64 = 8;

#[derive(Deserialize)]
#[serde(expecting = "an object with a `text`")]
struct Line {
    text: String,
}

/// A bad line gets a result too, so that the nth result always belongs to the nth line.
#[derive(Serialize)]
#[serde(untagged)]
enum LineResult {
    Screened(ScreeningResult),
    Unreadable { error: &'static str, message: String },
}

pub fn run(Args { jsonl, stage_one, file }: Args, out: Output) -> Result<()> {
    let screener = Screener::default();
    if !stage_one {
        add_stage_two(&screener)?;
    }
    let file = file.as_deref().filter(|&path| path != Path::new("-"));
    let name = file.map_or("standard input".into(), Path::to_string_lossy);
    let unreadable = || format!("cannot read {name}");
    let bytes: Box<dyn Read> = match file {
        Some(path) => Box::new(File::open(path).with_context(unreadable)?),
        None => Box::new(io::stdin()),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    let input = decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    let (mut input, max_bytes) = (BufReader::new(input), LIMIT_MIB << 20);
    if !jsonl {
        let mut text = Vec::new();
        let length = input.take(max_bytes + 1).read_to_end(&mut text).with_context(unreadable)?;
        ensure!(length as u64 <= max_bytes, "{name} is over {LIMIT_MIB} MiB; scan it in parts");
        return out.value(&screener.screen(&String::from_utf8(text)?)?);
    }

    let (mut results, mut first_error) = (Vec::new(), None);
    for number in 1.. {
        let mut line = Vec::new();
        match (&mut input)
            .take(max_bytes + 1)
            .read_until(b'\n', &mut line)
            .with_context(unreadable)?
        {
            0 => break,
            length => ensure!(
                length as u64 <= max_bytes,
                "{name}, line {number} is over {LIMIT_MIB} MiB; split its text"
            ),
        }
        let result = match serde_json::from_slice(line.trim_ascii_end()) {
            Ok(Line { text }) => LineResult::Screened(
                screener.screen(&text).with_context(|| format!("{name}, line {number}"))?,
            ),
            Err(_) if line.trim_ascii().is_empty() => continue,
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 column", " at column");
                let message = format!("{name}, line {number}: {cause}");
                first_error.get_or_insert_with(|| message.clone());
                LineResult::Unreadable { error: "invalid", message }
            }
        };
        if out.json { results.push(result) } else { out.value(&result)? }
    }
    if out.json {
        out.value(&results)?;
    }
    if let Some(error) = first_error {
        bail!(r#"{error}; each line must look like {{"text": "…"}}"#);
    }
    Ok(())
}

/// Loads stage two as a host with the same settings would.
fn add_stage_two(screener: &Screener) -> Result<()> {
    recado_scanner::forbid_telemetry()?;
    let home = Home::from_env()?;
    let settings = Settings::load(&home);
    settings.problems.iter().for_each(|problem| warn(problem));
    let outcome = recado_scanner::load(&home, &settings.scanner, Progress::Shown);
    if let ScannerState::Broken(cause) = &outcome.state {
        bail!(Failure::new(Code::Unavailable, format!("nothing was screened: {cause}")));
    }
    recado_scanner::notice(&outcome.state).iter().for_each(|notice| warn(notice));
    outcome.apply_to(screener);
    Ok(())
}
