//! Delegations and requests.

use recado_core::{Status, as_name};
use recado_text::excerpt::clip;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::ChangeSize;

/// How many characters of a pending question a list shows.
pub const PENDING_ASK_CHARS: usize = 1000;

/// A delegation or a request. Hosts also send this to the hosts that mirror them.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    pub title: String,
    /// Whether it is a request, rather than a delegation.
    pub request: bool,
    #[serde(with = "as_name")]
    pub status: Status,
    pub asker: Party,
    pub worker: Party,
    /// The other host that its asker or worker is on.
    pub host: Option<String>,
    /// Whether both ends are on that host, so that it cannot be changed from here.
    #[serde(default)]
    pub read_only: bool,
    pub branch: Option<String>,
    /// The size of the change on that branch.
    pub changed: Option<ChangeSize>,
    /// Whether that change has landed.
    #[serde(default)]
    pub landed: bool,
    /// The beginning of its latest message.
    pub last: String,
    /// Its open questions, oldest first.
    pub questions: Vec<Question>,
    /// The ids of the delegations that it comes after.
    #[serde(default)]
    pub after: Vec<String>,
    /// When its status last changed, in milliseconds since the Unix epoch.
    pub since: u64,
}

impl Exchange {
    /// The oldest open question, if it can be answered from this host.
    pub fn answerable(&self) -> Option<&Question> {
        self.questions.first().filter(|_| !self.read_only)
    }
}

/// A session, or a sender that is not one.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Party {
    /// `None` for `operator`, `script` and `recado`, and for another host's unlisted session.
    pub id: Option<String>,
    /// Without the leading `@`.
    pub name: String,
    pub machine: String,
}

/// A worker's open question.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    /// A long question is cut short, and ends in `…`.
    pub text: String,
    /// When it was asked, in milliseconds since the Unix epoch.
    pub asked: u64,
}

/// An [`Exchange`] as `recado delegations --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExchangeRow {
    pub delegation_id: String,
    pub title: String,
    pub request: bool,
    #[serde(with = "as_name")]
    pub status: Status,
    pub last: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_ask: Option<PendingAsk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<ChangeSize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub landed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// The worker's machine.
    pub machine: String,
    pub asker: String,
    pub worker: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
}

/// The oldest open question of an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingAsk {
    pub ask_id: String,
    pub question: String,
}

impl From<Exchange> for ExchangeRow {
    fn from(exchange: Exchange) -> Self {
        let pending_ask = exchange.questions.into_iter().next().map(|question| PendingAsk {
            ask_id: question.id,
            question: clip(&question.text, PENDING_ASK_CHARS),
        });
        Self {
            delegation_id: exchange.id,
            title: exchange.title,
            request: exchange.request,
            status: exchange.status,
            last: exchange.last,
            pending_ask,
            branch: exchange.branch,
            changed: exchange.changed,
            landed: exchange.landed,
            after: exchange.after,
            machine: exchange.worker.machine,
            asker: format!("@{}", exchange.asker.name),
            worker: format!("@{}", exchange.worker.name),
            host: exchange.host,
            read_only: exchange.read_only,
        }
    }
}

/// The result of closing or cancelling an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concluded {
    pub delegation_id: String,
    #[serde(with = "as_name")]
    pub status: Status,
    /// How many of the delegate's commits have not landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmerged: Option<u64>,
    /// Any other fields of the tool's result.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// The totals that head a list of exchanges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Exchanges that are open.
    pub open: usize,
    /// Questions that wait for an answer.
    pub questions: usize,
    /// Deliveries that wait for a verdict.
    pub deliveries: usize,
}

impl Counts {
    /// Counts the open ones among these exchanges.
    pub fn of<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>) -> Self {
        let open = exchanges.into_iter().filter(|it| !it.status.is_final());
        open.fold(Self::default(), |sum, it| Self {
            open: sum.open + 1,
            questions: sum.questions + it.questions.len(),
            deliveries: sum.deliveries + usize::from(it.status == Status::Delivered),
        })
    }
}
