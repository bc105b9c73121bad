//! The state of the running host.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What a host reports about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostStatus {
    pub version: String,
    pub pid: u32,
    /// Whether the local guest is connected.
    pub guest: bool,
    /// What is wrong with the settings, each in a sentence.
    pub problems: Vec<String>,
    /// Whether the disk is too full to take messages.
    pub full: bool,
    /// `None` if the host is too old to report it, or reports a state that this version does not
    /// know.
    #[serde(deserialize_with = "known_state")]
    pub scanner: Option<ScannerState>,
}

/// Every command begins with a ping, so an unknown state must not make the whole status unreadable.
fn known_state<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ScannerState>, D::Error> {
    Ok(ScannerState::deserialize(Value::deserialize(input)?).ok())
}

/// The state of stage two of screening. Each text in it is written for the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", content = "detail", rename_all = "snake_case")]
pub enum ScannerState {
    /// The settings switch it off.
    Off,
    /// There is no ONNX Runtime, for this reason.
    Absent(String),
    /// The model is being loaded.
    Loading,
    /// It runs with this model.
    Ready(String),
    /// It should run and cannot, for this cause.
    Broken(String),
}

impl ScannerState {
    /// Why no message can be relayed, if that is so.
    pub fn problem(&self) -> Option<String> {
        matches!(self, Self::Broken(_)).then(|| format!("the scanner is {self}"))
    }
}

impl fmt::Display for ScannerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str(r#"stage one alone, since [scanner] runtime = "none""#),
            Self::Absent(why) => {
                write!(f, "stage one alone, since {why}; `recado scanner install` adds stage two")
            }
            Self::Loading => f.write_str("both stages; the model is loading"),
            Self::Ready(model) => write!(f, "both stages, with {model}"),
            Self::Broken(cause) => write!(f, "broken, so no message is relayed: {cause}"),
        }
    }
}

/// How forwarding of the timeline to a collector is going.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditStatus {
    /// The collector's address, without any secret in it.
    pub endpoint: String,
    pub include_text: bool,
    /// How many rows have yet to be forwarded.
    pub waiting: u64,
    /// How many rows the collector has rejected.
    pub rejected: u64,
    /// Why the latest attempt failed, if it did.
    pub error: Option<String>,
}
