//! `scan`: screens a text as the host would.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use recado_core::Code;
use recado_shim::home::Home;
use serde::{Deserialize, Serialize};

use super::arguments::Scan;
use super::output::{Output, warn};
use crate::operator::Failure;
use crate::scanner::{self, Progress, State};
use crate::screening::{Screened, Screener};
use crate::settings::Settings;

/// The longest text or line, in MiB: 32 times the longest message. Each is screened in memory.
const MOST_MIB: u64 = 8;

#[derive(Deserialize)]
#[serde(expecting = "an object with a `text`")]
struct Line {
    text: String,
}

/// A bad line gets a result too, so that results stay in step with lines.
#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Screened(Screened),
    Unreadable { error: &'static str, message: String },
}

pub fn run(Scan { jsonl, stage_one, weights, file }: Scan, out: Output) -> Result<()> {
    let screener = weights.map_or_else(|| Ok(Screener::default()), |path| with_weights(&path))?;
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
    let (mut input, most) = (BufReader::new(input), MOST_MIB << 20);
    if !jsonl {
        let mut text = Vec::new();
        let length = input.take(most + 1).read_to_end(&mut text).with_context(unreadable)?;
        ensure!(length as u64 <= most, "{name} is over {MOST_MIB} MiB; scan it in parts");
        return out.value(&screener.screen(&String::from_utf8(text)?)?);
    }

    let (mut outcomes, mut first_mistake) = (Vec::new(), None);
    for number in 1.. {
        let mut line = Vec::new();
        match (&mut input).take(most + 1).read_until(b'\n', &mut line).with_context(unreadable)? {
            0 => break,
            length => ensure!(
                length as u64 <= most,
                "{name}, line {number} is over {MOST_MIB} MiB; split its text"
            ),
        }
        let outcome = match serde_json::from_slice(line.trim_ascii_end()) {
            Ok(Line { text }) => Outcome::Screened(
                screener.screen(&text).with_context(|| format!("{name}, line {number}"))?,
            ),
            Err(_) if line.trim_ascii().is_empty() => continue,
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 column", " at column");
                let message = format!("{name}, line {number}: {cause}");
                first_mistake.get_or_insert_with(|| message.clone());
                Outcome::Unreadable { error: "invalid", message }
            }
        };
        if out.json { outcomes.push(outcome) } else { out.value(&outcome)? }
    }
    if out.json {
        out.value(&outcomes)?;
    }
    if let Some(mistake) = first_mistake {
        bail!(r#"{mistake}; each line is to be like {{"text": "…"}}"#);
    }
    Ok(())
}

fn with_weights(path: &Path) -> Result<Screener> {
    let weights = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Screener::with_weights(weights)?)
}

/// As a host with these settings would have it.
fn add_stage_two(screener: &Screener) -> Result<()> {
    scanner::forbid_telemetry()?;
    let home = Home::from_env()?;
    let settings = Settings::load(&home);
    settings.problems.iter().for_each(|problem| warn(problem));
    let opened = scanner::open(&home, &settings.scanner, Progress::Shown);
    if let State::Broken(cause) = &opened.state {
        bail!(Failure::new(Code::Unavailable, format!("nothing was screened: {cause}")));
    }
    scanner::notice(&opened.state).iter().for_each(|notice| warn(notice));
    opened.supply(screener);
    Ok(())
}
