//! Like `recado scan --jsonl`, but with a pair of models that `scripts/train` has just written, so
//! that they can be measured without being compiled in.

use std::path::{self, PathBuf};
use std::{fs, io};

use anyhow::Result;
use clap::Parser;
use recado_config::{Model, Settings};
use recado_ipc::home::Home;
use recado_scanner::Progress;
use recado_screening::Screener;
use serde::Deserialize;

#[derive(Parser)]
struct Args {
    /// The folder that holds `linear.bin` and `neural/`
    models: PathBuf,
    /// Skip stage two
    #[arg(long)]
    stage_one: bool,
}

#[derive(Deserialize)]
struct Line {
    text: String,
}

fn main() -> Result<()> {
    let Args { models, stage_one } = Args::parse();
    let screener = Screener::with_weights(fs::read(models.join("linear.bin"))?)?;
    if !stage_one {
        recado_scanner::forbid_telemetry()?;
        let home = Home::from_env()?;
        let mut settings = Settings::load(&home).scanner;
        settings.model = Model::Folder(path::absolute(models.join("neural"))?);
        recado_scanner::load(&home, &settings, Progress::Hidden).apply_to(&screener);
    }
    for line in io::stdin().lines() {
        let Line { text } = serde_json::from_str(&line?)?;
        println!("{}", serde_json::to_string(&screener.screen(&text)?)?);
    }
    Ok(())
}
