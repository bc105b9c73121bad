//! Runs any Hugging Face text classifier in ONNX form over a passage, with a sliding window.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::value::{DynValue, Outlet, Tensor, TensorElementType};
use parking_lot::FairMutex;
use recado_screening::{Classifier, Detection};
use tokenizers::{Encoding, PostProcessor, Tokenizer, TruncationDirection};

use super::labels::Labels;
use super::model::{Files, GRAPH, Graph, ModelInfo};

/// A window shares half of its tokens with the next, up to this many, so a phrase of that length is
/// whole in one of them.
const OVERLAP: usize = 64;
/// The fewest tokens of text that a window must hold to be of any use.
const MIN_CAPACITY: usize = 4;

pub struct OnnxClassifier {
    network: Network,
    labels: Labels,
    stage_one_share: f32,
}

impl OnnxClassifier {
    /// Loads the model and runs it once, so that a bad model fails before any message arrives.
    pub fn new(environment: &Environment, files: Files) -> Result<Self> {
        let ModelInfo { config, tokenizer, window, padding } = files.describe()?;
        let session =
            session(environment, &files.graph).with_context(|| format!("{GRAPH} does not load"))?;
        let network = Network::new(session, tokenizer, window, padding)?;
        let trial = network.windows(&"a ".repeat(network.capacity.min(4 * OVERLAP)))?;
        let logits = network.run(trial.into_iter().next().unwrap_or_default())?;
        let labels = Labels::read(&config, logits.len())?;
        labels.score(&logits)?;
        let share = config["stage_one_share"].as_f64().unwrap_or(0.0) as f32;
        ensure!((0.0..1.0).contains(&share), "stage_one_share must be at least 0 and less than 1");
        Ok(Self { network, labels, stage_one_share: share })
    }

    fn worst_window(&self, passage: &str) -> Result<Detection> {
        let mut worst = Detection { score: 0.0, span: 0..passage.len() };
        for window in self.network.windows(passage)? {
            let span = span(&window, passage);
            let score = self.labels.score(&self.network.run(window)?)?;
            if score > worst.score {
                worst = Detection { score, span };
            }
        }
        Ok(worst)
    }
}

impl Classifier for OnnxClassifier {
    fn classify(&self, passage: &str) -> Result<Detection, recado_screening::Error> {
        self.worst_window(passage).map_err(|error| {
            super::stage_two_error(format!(
                "{error:#}; the operator has to repair or change [scanner] model"
            ))
        })
    }

    fn stage_one_share(&self) -> f32 {
        self.stage_one_share
    }
}

/// Creates a session with one thread that does not spin when idle, because agents need the other
/// cores.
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

/// The byte range of the passage that a window's tokens came from.
fn span(window: &Encoding, passage: &str) -> Range<usize> {
    let offsets = window.get_offsets().iter();
    let start = offsets.clone().map(|offset| offset.0).min().unwrap_or_default();
    let end = offsets.map(|offset| offset.1).max().unwrap_or(passage.len());
    passage.floor_char_boundary(start)..passage.ceil_char_boundary(end.max(start))
}

/// The tokenizer and the ONNX session, which together turn text into logits.
struct Network {
    tokenizer: Tokenizer,
    /// How many tokens of text fit in a window, apart from the special tokens.
    capacity: usize,
    /// The input length and the padding token, if the graph takes only one length.
    fixed_length: Option<(usize, u32)>,
    inputs: Vec<Input>,
    output: String,
    /// The lock is fair, so that a text with many windows cannot starve a short one.
    session: FairMutex<Session>,
}

impl Network {
    fn new(session: Session, tokenizer: Tokenizer, window: usize, padding: u32) -> Result<Self> {
        let inputs = session.inputs().iter().map(Input::new).collect::<Result<Vec<_>>>()?;
        ensure!(inputs.iter().any(|it| it.kind == InputKind::Tokens), "{GRAPH} takes no input_ids");
        let length = session.inputs().iter().find_map(|input| {
            let length = *input.dtype().tensor_shape()?.get(1)?;
            usize::try_from(length).ok().filter(|&length| length > 0)
        });
        let window = length.map_or(window, |length| length.min(window));
        let special = tokenizer.get_post_processor().map_or(0, |it| it.added_tokens(false));
        let capacity = window.saturating_sub(special);
        ensure!(capacity >= MIN_CAPACITY, "its window of {window} tokens is too short");
        let mut outputs = session.outputs().iter().map(Outlet::name);
        let output = outputs.clone().find(|&name| name == "logits").or(outputs.next());
        let output = output.with_context(|| format!("{GRAPH} has no output"))?.to_owned();
        let fixed_length = length.map(|length| (length, padding));
        Ok(Self {
            tokenizer,
            capacity,
            fixed_length,
            inputs,
            output,
            session: FairMutex::new(session),
        })
    }

    /// Tokenizes a passage into overlapping windows. A passage without tokens has no windows.
    fn windows(&self, passage: &str) -> Result<Vec<Encoding>> {
        let mut first = self.tokenizer.encode(passage, false).map_err(|error| anyhow!(error))?;
        first.truncate(self.capacity, OVERLAP.min(self.capacity / 2), TruncationDirection::Right);
        let rest = first.take_overflowing();
        Ok([first].into_iter().chain(rest).filter(|window| !window.is_empty()).collect())
    }

    fn run(&self, window: Encoding) -> Result<Vec<f32>> {
        let window = self.tokenizer.post_process(window, None, true).map_err(|it| anyhow!(it))?;
        let inputs = self.inputs.iter().map(|input| {
            input.tensor(&window, self.fixed_length).map(|tensor| (input.name.as_str(), tensor))
        });
        let inputs = inputs.collect::<ort::Result<Vec<_>>>()?;
        let mut session = self.session.lock();
        let outputs = session.run(inputs).with_context(|| format!("{GRAPH} does not run"))?;
        let output = outputs.get(&self.output).context("its output is missing")?;
        let (shape, logits) = output.try_extract_tensor::<f32>()?;
        ensure!(shape.len() <= 2, "it is not a text classifier: its output has the shape {shape}");
        Ok(logits.to_vec())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum InputKind {
    Tokens,
    Mask,
    Segments,
    Positions,
}

/// One of the graph's inputs.
struct Input {
    name: String,
    kind: InputKind,
    /// Whether its integers have 32 bits rather than 64.
    is_i32: bool,
}

impl Input {
    fn new(outlet: &Outlet) -> Result<Self> {
        let kind = match outlet.name() {
            "input_ids" => InputKind::Tokens,
            "attention_mask" | "input_mask" => InputKind::Mask,
            "token_type_ids" | "segment_ids" => InputKind::Segments,
            "position_ids" => InputKind::Positions,
            other => bail!("it is not a text classifier: {GRAPH} takes an input `{other}`"),
        };
        let is_i32 = outlet.dtype().tensor_type() == Some(TensorElementType::Int32);
        Ok(Self { name: outlet.name().to_owned(), kind, is_i32 })
    }

    fn tensor(
        &self,
        window: &Encoding,
        fixed_length: Option<(usize, u32)>,
    ) -> ort::Result<DynValue> {
        let mut values = match self.kind {
            InputKind::Tokens => window.get_ids().to_vec(),
            InputKind::Mask => vec![1; window.len()],
            InputKind::Segments => window.get_type_ids().to_vec(),
            InputKind::Positions => (0..).take(window.len()).collect(),
        };
        if let Some((length, padding)) = fixed_length {
            values.resize(length, if self.kind == InputKind::Tokens { padding } else { 0 });
        }
        let (shape, values) = ([1, values.len()], values.into_iter());
        Ok(if self.is_i32 {
            Tensor::from_array((shape, values.map(u32::cast_signed).collect::<Vec<_>>()))?
                .into_dyn()
        } else {
            Tensor::from_array((shape, values.map(i64::from).collect::<Vec<_>>()))?.into_dyn()
        })
    }
}
