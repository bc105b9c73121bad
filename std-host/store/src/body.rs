//! What is kept of a message besides its envelope: from the call that made it, and back to one.

use recado_core::{
    Call, Checkout, Context, Delegation, Envelope, Kind, ResolvedFolder, Span, Time, Verdict,
};
use recado_transfer::LeftOut;
use recado_transfer::validate::Inventory;
use serde::{Deserialize, Serialize};

/// A whole message.
#[derive(Clone, Debug)]
pub struct Message {
    pub envelope: Envelope,
    /// When it was sent.
    pub time: Time,
    pub text: String,
    pub details: Details,
}

impl Message {
    /// The call that made it, less how that named its recipient or exchange, and how long it would
    /// wait. A note has none.
    pub fn call(&self) -> Option<Call<'_>> {
        let Details { content, placing, paths, .. } = &self.details;
        let (text, files) = (self.text.as_str(), paths.iter().map(String::as_str).collect());
        let (exchange, timeout) = (None, Span::ZERO);
        Some(match self.envelope.kind {
            Kind::Message => Call::SendMessage {
                to: "",
                text,
                files,
                notify_when_idle: self.envelope.watched,
                urgent: self.envelope.urgent,
            },
            Kind::Request => Call::Request { to: "", text, files, timeout },
            Kind::Brief => Call::Delegate(Delegation {
                title: content.title.as_deref().unwrap_or_default(),
                brief: text,
                contract: content.contract.as_deref(),
                scope: content.scope.iter().flatten().map(String::as_str).collect(),
                agent: placing.agent.as_deref(),
                worktree: placing.worktree,
                machine: placing.machine.as_deref(),
                folder: placing.folder.as_deref(),
                files,
                nickname: placing.nickname.as_deref(),
                access: placing.access.as_deref().and_then(|word| word.parse().ok()),
                context: Context {
                    access: None,
                    restricted: placing.restricted,
                    folder: placing.resolved.as_ref().map(|it| ResolvedFolder {
                        path: &it.path,
                        repository: it.repository.as_deref(),
                        own: it.own,
                    }),
                },
            }),
            Kind::Ask => Call::Ask { question: text, exchange, timeout },
            Kind::Answer => Call::Answer { ask: "", text },
            Kind::Report => Call::Report { text, exchange },
            Kind::Deliver => {
                let (branch, dirty) = (content.branch.as_deref(), content.dirty == Some(true));
                let checkout = content.head.as_deref().map(|head| Checkout { branch, head, dirty });
                Call::Deliver { summary: text, files, exchange, checkout }
            }
            Kind::Steer => Call::Steer { exchange: "", text, files },
            Kind::Close => {
                let verdict = content.verdict.as_deref().and_then(|word| word.parse().ok());
                let verdict = verdict.unwrap_or(Verdict::Rejected);
                Call::Close { exchange: "", verdict, note: Some(text) }
            }
            Kind::Cancel => Call::Cancel { exchange: "", reason: Some(text) },
            Kind::Note => return None,
        })
    }

    /// Every text of its sender's that another agent will see.
    pub fn texts(&self) -> Vec<&str> {
        self.call().map_or_else(Vec::new, |call| call.texts().collect())
    }
}

/// What a message has besides its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// What its recipient sees of the call's other arguments.
    #[serde(flatten)]
    pub content: Content,
    /// The rest of a `delegate`'s arguments.
    #[serde(flatten)]
    pub placing: Placing,
    /// Its files, as its sender named them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// What they were when they were screened.
    #[serde(rename = "survey", skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// Where screening found a hit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// Which secrets it holds, in words and without their values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// Why it could not be screened or copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// The fields that only some messages have, under their names in a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    /// For a brief, the `worktree_setup` that Recado has left for the delegate to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Where its files landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    #[serde(flatten)]
    pub left_out: LeftOut,
}

/// What a `delegate` said of its delegate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nickname: Option<String>,
    /// The lower of the access that it asked for, and that which its asker had just then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<String>,
    /// As in [`Context`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restricted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved: Option<Resolved>,
}

/// A [`ResolvedFolder`] that owns its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    pub path: String,
    pub repository: Option<String>,
    pub own: bool,
}

impl Details {
    /// Those of the message that a call makes.
    pub fn of(call: &Call<'_>) -> Self {
        let owned = |texts: &[&str]| texts.iter().copied().map(String::from).collect::<Vec<_>>();
        let content = match call {
            Call::Delegate(Delegation { title, contract, scope, .. }) => Content {
                title: Some(title.to_string()),
                contract: contract.map(String::from),
                scope: Some(owned(scope)).filter(|scope| !scope.is_empty()),
                ..Content::default()
            },
            Call::Deliver { checkout: Some(checkout), .. } => Content {
                branch: checkout.branch.map(String::from),
                head: Some(checkout.head.to_owned()),
                dirty: Some(checkout.dirty),
                ..Content::default()
            },
            Call::Close { verdict, .. } => {
                Content { verdict: Some(verdict.to_string()), ..Content::default() }
            }
            _ => Content::default(),
        };
        let placing = match *call {
            Call::Delegate(Delegation {
                agent,
                worktree,
                machine,
                folder,
                nickname,
                access,
                context,
                ..
            }) => {
                let [agent, machine, folder, nickname] =
                    [agent, machine, folder, nickname].map(|it| it.map(String::from));
                let access =
                    access.into_iter().chain(context.access).min().map(|it| it.to_string());
                let resolved = context.folder.map(|ResolvedFolder { path, repository, own }| {
                    Resolved { path: path.into(), repository: repository.map(String::from), own }
                });
                let restricted = context.restricted;
                Placing { agent, worktree, machine, folder, nickname, access, restricted, resolved }
            }
            _ => Placing::default(),
        };
        Self { content, placing, paths: owned(call.files()), ..Self::default() }
    }
}
