//! Any Hugging Face text classifier in ONNX form, run over a passage window by window.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::value::{DynValue, Outlet, Tensor, TensorElementType};
use parking_lot::FairMutex;
use recado_screening::{Finding, Judge};
use tokenizers::{Encoding, PostProcessor, Tokenizer, TruncationDirection};

use super::labels::Labels;
use super::model::{Description, Files, GRAPH, Graph};

/// A window shares half of its tokens with the next, up to this many. So a phrase of that length
/// is whole in one of them.
const OVERLAP: usize = 64;
/// The fewest tokens of text in a window that could hold a phrase.
const LEAST_ROOM: usize = 4;

pub struct Classifier {
    network: Network,
    labels: Labels,
    stage_one_share: f32,
}

impl Classifier {
    /// Loads the model and tries it, so that a bad one fails before any message.
    pub fn new(environment: &Environment, files: Files) -> Result<Self> {
        let Description { config, tokenizer, window, padding } = files.describe()?;
        let session =
            session(environment, &files.graph).with_context(|| format!("{GRAPH} does not load"))?;
        let network = Network::new(session, tokenizer, window, padding)?;
        let trial = network.windows(&"a ".repeat(network.room.min(4 * OVERLAP)))?;
        let logits = network.run(trial.into_iter().next().unwrap_or_default())?;
        let labels = Labels::read(&config, logits.len())?;
        labels.score(&logits)?;
        let share = config["stage_one_share"].as_f64().unwrap_or(0.0) as f32;
        ensure!((0.0..1.0).contains(&share), "stage_one_share is to be from 0 to below 1");
        Ok(Self { network, labels, stage_one_share: share })
    }

    fn worst(&self, passage: &str) -> Result<Finding> {
        let mut worst = Finding { score: 0.0, place: 0..passage.len() };
        for window in self.network.windows(passage)? {
            let place = place(&window, passage);
            let score = self.labels.score(&self.network.run(window)?)?;
            if score > worst.score {
                worst = Finding { score, place };
            }
        }
        Ok(worst)
    }
}

impl Judge for Classifier {
    fn judge(&self, passage: &str) -> Result<Finding, recado_screening::Error> {
        self.worst(passage).map_err(|error| {
            super::failure(format!("{error:#}; the operator has to mend or change [scanner] model"))
        })
    }

    fn stage_one_share(&self) -> f32 {
        self.stage_one_share
    }
}

/// One thread, which sleeps when there is nothing to do: agents need the other cores.
fn session(environment: &Environment, graph: &Graph) -> ort::Result<Session> {
    let mut builder = Session::builder(environment)?
        .with_intra_threads(1)?
        .with_inter_threads(1)?
        .with_intra_op_spinning(false)?
        .with_inter_op_spinning(false)?
        .with_memory_pattern(false)?
        .with_log_level(LogLevel::Fatal)?;
    match graph {
        Graph::Bytes(bytes) => builder.commit_from_memory(bytes),
        Graph::File(path) => builder.commit_from_file(path),
    }
}

/// The bytes of the passage that a window's tokens came from.
fn place(window: &Encoding, passage: &str) -> Range<usize> {
    let offsets = window.get_offsets().iter();
    let start = offsets.clone().map(|offset| offset.0).min().unwrap_or_default();
    let end = offsets.map(|offset| offset.1).max().unwrap_or(passage.len());
    passage.floor_char_boundary(start)..passage.ceil_char_boundary(end.max(start))
}

/// Text in, logits out.
struct Network {
    tokenizer: Tokenizer,
    /// Tokens of text in a window, which the special ones are added to.
    room: usize,
    /// The one length that the graph takes, if it takes only one, and the token to fill it with.
    fixed: Option<(usize, u32)>,
    inputs: Vec<Input>,
    output: String,
    /// Fair, or a text of many windows would take it again and again while a short one waits.
    session: FairMutex<Session>,
}

impl Network {
    fn new(session: Session, tokenizer: Tokenizer, window: usize, padding: u32) -> Result<Self> {
        let inputs = session.inputs().iter().map(Input::new).collect::<Result<Vec<_>>>()?;
        ensure!(inputs.iter().any(|it| it.role == Role::Tokens), "{GRAPH} takes no input_ids");
        let length = session.inputs().iter().find_map(|input| {
            let length = *input.dtype().tensor_shape()?.get(1)?;
            usize::try_from(length).ok().filter(|&length| length > 0)
        });
        let window = length.map_or(window, |length| length.min(window));
        let special = tokenizer.get_post_processor().map_or(0, |it| it.added_tokens(false));
        let room = window.saturating_sub(special);
        ensure!(room >= LEAST_ROOM, "its window of {window} tokens is too short");
        let mut outputs = session.outputs().iter().map(Outlet::name);
        let output = outputs.clone().find(|&name| name == "logits").or(outputs.next());
        let output = output.with_context(|| format!("{GRAPH} has no output"))?.to_owned();
        let fixed = length.map(|length| (length, padding));
        Ok(Self { tokenizer, room, fixed, inputs, output, session: FairMutex::new(session) })
    }

    /// All of the passage's tokens, in windows that overlap. None if it has no token.
    fn windows(&self, passage: &str) -> Result<Vec<Encoding>> {
        let mut first = self.tokenizer.encode(passage, false).map_err(|error| anyhow!(error))?;
        first.truncate(self.room, OVERLAP.min(self.room / 2), TruncationDirection::Right);
        let rest = first.take_overflowing();
        Ok([first].into_iter().chain(rest).filter(|window| !window.is_empty()).collect())
    }

    fn run(&self, window: Encoding) -> Result<Vec<f32>> {
        let window = self.tokenizer.post_process(window, None, true).map_err(|it| anyhow!(it))?;
        let inputs = self.inputs.iter().map(|input| {
            input.tensor(&window, self.fixed).map(|tensor| (input.name.as_str(), tensor))
        });
        let inputs = inputs.collect::<ort::Result<Vec<_>>>()?;
        let mut session = self.session.lock();
        let outputs = session.run(inputs).with_context(|| format!("{GRAPH} does not run"))?;
        let output = outputs.get(&self.output).context("its output is missing")?;
        let (shape, logits) = output.try_extract_tensor::<f32>()?;
        ensure!(shape.len() <= 2, "it is no text classifier: its output has the shape {shape}");
        Ok(logits.to_vec())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tokens,
    Mask,
    Segments,
    Positions,
}

/// One of the graph's inputs.
struct Input {
    name: String,
    role: Role,
    /// Whether its integers have 32 bits, and not 64.
    narrow: bool,
}

impl Input {
    fn new(outlet: &Outlet) -> Result<Self> {
        let role = match outlet.name() {
            "input_ids" => Role::Tokens,
            "attention_mask" | "input_mask" => Role::Mask,
            "token_type_ids" | "segment_ids" => Role::Segments,
            "position_ids" => Role::Positions,
            other => bail!("it is no text classifier: {GRAPH} takes an input `{other}`"),
        };
        let narrow = outlet.dtype().tensor_type() == Some(TensorElementType::Int32);
        Ok(Self { name: outlet.name().to_owned(), role, narrow })
    }

    fn tensor(&self, window: &Encoding, fixed: Option<(usize, u32)>) -> ort::Result<DynValue> {
        let mut values = match self.role {
            Role::Tokens => window.get_ids().to_vec(),
            Role::Mask => vec![1; window.len()],
            Role::Segments => window.get_type_ids().to_vec(),
            Role::Positions => (0..).take(window.len()).collect(),
        };
        if let Some((length, padding)) = fixed {
            values.resize(length, if self.role == Role::Tokens { padding } else { 0 });
        }
        let (shape, values) = ([1, values.len()], values.into_iter());
        Ok(if self.narrow {
            Tensor::from_array((shape, values.map(u32::cast_signed).collect::<Vec<_>>()))?
                .into_dyn()
        } else {
            Tensor::from_array((shape, values.map(i64::from).collect::<Vec<_>>()))?.into_dyn()
        })
    }
}
