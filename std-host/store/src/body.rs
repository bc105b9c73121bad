//! A message's body: the text and arguments of the call that sent it, and what screening found.

use recado_api::DeliveredChanges;
use recado_core::{
    Call, Checkout, Context, Delegation, Envelope, Kind, ResolvedFolder, Span, Time, Verdict,
};
use recado_transfer::LeftOut;
use recado_transfer::validate::Inventory;
use serde::{Deserialize, Serialize};

/// A message's envelope and body.
#[derive(Clone, Debug)]
pub struct Message {
    /// Its routing and delivery state.
    pub envelope: Envelope,
    /// When it was sent.
    pub time: Time,
    /// Its main text, such as a brief or an answer.
    pub text: String,
    /// The rest of its body.
    pub details: Details,
}

impl Message {
    /// Rebuilds the call that sent the message, except for its recipient, exchange and timeout,
    /// which are not stored. Returns `None` for a note.
    pub fn call(&self) -> Option<Call<'_>> {
        let Details { content, launch, paths, commit, .. } = &self.details;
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
                agent: launch.agent.as_deref(),
                worktree: launch.worktree,
                machine: launch.machine.as_deref(),
                folder: launch.folder.as_deref(),
                files,
                nickname: launch.nickname.as_deref(),
                access: launch.access.as_deref().and_then(|word| word.parse().ok()),
                context: Context {
                    access: None,
                    restricted: launch.restricted,
                    folder: launch.resolved.as_ref().map(|it| ResolvedFolder {
                        path: &it.path,
                        repository: it.repository.as_deref(),
                        own: it.own,
                    }),
                    no_worktree: None,
                },
                base: launch.base.as_deref(),
                uncommitted: launch.uncommitted,
                model: launch.model.as_deref(),
                effort: launch.effort.as_deref(),
                after: launch.after.iter().map(String::as_str).collect(),
            }),
            Kind::Ask => Call::Ask { question: text, exchange, timeout },
            Kind::Answer => Call::Answer { ask: "", text },
            Kind::Report => Call::Report { text, exchange },
            Kind::Deliver => {
                let (branch, dirty) = (content.branch.as_deref(), content.dirty == Some(true));
                let checkout = content.head.as_deref().map(|head| Checkout { branch, head, dirty });
                Call::Deliver {
                    summary: text,
                    files,
                    exchange,
                    checkout,
                    commit: commit.as_deref(),
                }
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

    /// Returns every string from the sender that another agent will see.
    pub fn texts(&self) -> Vec<&str> {
        let Details { content: Content { changes, .. }, not_committed, .. } = &self.details;
        let paths =
            [&changes.conflicts, &changes.out_of_scope, &changes.protected, &not_committed.paths];
        let of_branch = paths.into_iter().flatten().chain(&changes.warning).map(String::as_str);
        self.call()
            .into_iter()
            .flat_map(|call| Vec::from_iter(call.texts()))
            .chain(of_branch)
            .collect()
    }
}

/// The parts of a message's body other than its text, stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The call's other arguments that the recipient sees.
    #[serde(flatten)]
    pub content: Content,
    /// The arguments of `delegate` that say how to launch the delegate.
    #[serde(flatten)]
    pub launch: LaunchOptions,
    /// The paths of its files, as the sender gave them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// For a delivery, the commit message that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// For a delivery, what its commit leaves out. The recipient sees this as part of `left_out`.
    #[serde(skip_serializing_if = "LeftOut::is_empty")]
    pub not_committed: LeftOut,
    /// The inventory of those files when they were screened.
    #[serde(rename = "survey", skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// The part of its texts that screening flagged or doubts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// What screening found in its files.
    #[serde(skip_serializing_if = "FileFindings::is_empty")]
    pub in_files: FileFindings,
    /// For a delivery, what screening found in its branch's diff.
    #[serde(skip_serializing_if = "FileFindings::is_empty")]
    pub in_diff: FileFindings,
    /// A description of the secrets that it contains, without their values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// Why it could not be screened or copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// What screening found in some files. A list that is cut short ends with a count of the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileFindings {
    /// The path of the most suspicious file, a colon, and the suspect part.
    pub snippet: Option<String>,
    /// The other files that screening flagged or doubts.
    pub others: Vec<String>,
    /// The files that are not text, or that were not screened whole.
    pub unscreened: Vec<String>,
}

impl FileFindings {
    /// Whether every file was screened and cleared.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The optional fields of a message, named as they are in a tool result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// A brief's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A brief's contract.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    /// A brief's scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// The verdict of a `close`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// For a delivery, the branch of the worker's checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The commit that was checked out there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// Whether that checkout had uncommitted changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    /// What the delivered branch would change.
    #[serde(flatten)]
    pub changes: DeliveredChanges,
    /// For a brief, the `worktree_setup` that Recado has left for the delegate to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// The paths at which its files were unpacked for the recipient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// What was left out when its files were copied.
    #[serde(flatten)]
    pub left_out: LeftOut,
}

/// The arguments of `delegate` that say how and where to launch the delegate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchOptions {
    /// The name of the profile to launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Whether to create a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<bool>,
    /// The branch, commit or delegation to start from.
    #[serde(rename = "start_from", skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Whether to start from the asker's uncommitted changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
    /// The delegations to wait for, as the asker named them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// The model to launch with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The reasoning effort to launch with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The machine to launch on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// The folder to work in, as the asker gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The delegate's nickname.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nickname: Option<String>,
    /// The lower of the requested access and the asker's access at the time of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<String>,
    /// See [`Context::restricted`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restricted: bool,
    /// The folder, as the asker's guest resolved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved: Option<OwnedResolvedFolder>,
}

/// An owned [`ResolvedFolder`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnedResolvedFolder {
    /// See [`ResolvedFolder::path`].
    pub path: String,
    /// See [`ResolvedFolder::repository`].
    pub repository: Option<String>,
    /// See [`ResolvedFolder::own`].
    pub own: bool,
}

impl Details {
    /// Sets `left_out` to what the message's commit leaves out, and what its folders do.
    pub fn set_left_out(&mut self, of_folders: &LeftOut) {
        self.content.left_out = of_folders.clone();
        self.content.left_out.more += self.not_committed.more;
        self.not_committed.paths.iter().for_each(|path| self.content.left_out.add(path.as_bytes()));
    }

    /// The suspect part of a text, or else of a file or of the diff.
    pub fn any_snippet(&self) -> Option<&String> {
        [&self.snippet, &self.in_files.snippet, &self.in_diff.snippet].into_iter().flatten().next()
    }

    /// Extracts the details from the call that sends a message.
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
        let launch = match *call {
            Call::Delegate(Delegation {
                agent,
                worktree,
                machine,
                folder,
                nickname,
                access,
                context,
                base,
                uncommitted,
                model,
                effort,
                ref after,
                ..
            }) => {
                let [agent, machine, folder, nickname, model, effort] =
                    [agent, machine, folder, nickname, model, effort]
                        .map(|it| it.map(String::from));
                let access =
                    access.into_iter().chain(context.access).min().map(|it| it.to_string());
                let resolved = context.folder.map(|ResolvedFolder { path, repository, own }| {
                    OwnedResolvedFolder {
                        path: path.into(),
                        repository: repository.map(String::from),
                        own,
                    }
                });
                let restricted = context.restricted;
                LaunchOptions {
                    base: base.map(String::from),
                    after: owned(after),
                    model,
                    effort,
                    uncommitted,
                    agent,
                    worktree,
                    machine,
                    folder,
                    nickname,
                    access,
                    restricted,
                    resolved,
                }
            }
            _ => LaunchOptions::default(),
        };
        let commit =
            if let Call::Deliver { commit, .. } = *call { commit.map(String::from) } else { None };
        Self { content, launch, commit, paths: owned(call.files()), ..Self::default() }
    }
}
