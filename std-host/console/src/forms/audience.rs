//! Whom the composer's text is for, and which command takes it there.

use recado_api::{Command, Failure, Request, Response, Session, Snapshot, request};

pub enum Audience {
    /// A message to the session with this id.
    Session(String),
    /// A message to the first of these groups, each with its address and its description.
    Group(Vec<(String, String)>),
    /// A steer for an exchange's worker.
    Worker { exchange: String, name: String },
    /// The reason for denying the permission prompt with this id.
    Prompt(String),
}

impl Audience {
    /// The groups to choose from, the narrowest first.
    pub fn groups(selected: Option<&Session>) -> Self {
        let mut groups = Vec::new();
        if let Some(session) = selected.filter(|it| it.host.is_none() && !it.is_over()) {
            let Session { id, parent, .. } = session;
            let (lead, whose) = match parent {
                Some(asker) => (asker, format!("{} and its fellow delegates", session.address())),
                None => (id, format!("the delegates of {}", session.address())),
            };
            groups.push((format!(":delegates:{lead}"), whose));
            groups
                .push((format!(":project:{id}"), format!("the project of {}", session.address())));
        }
        groups.extend(
            [(":delegates", "all delegates"), (":all", "all sessions")]
                .map(|(to, it)| (to.into(), it.into())),
        );
        Self::Group(groups)
    }

    /// What its draft is kept under. For a session, that is its id.
    pub fn key(&self) -> String {
        match self {
            Self::Session(id) | Self::Worker { exchange: id, .. } | Self::Prompt(id) => id.clone(),
            Self::Group(_) => "group".into(),
        }
    }

    fn name(&self, snapshot: &Snapshot) -> String {
        match self {
            Self::Session(id) => {
                format!("@{}", snapshot.session(id).map_or(id.clone(), Session::name))
            }
            Self::Group(groups) => groups[0].1.clone(),
            Self::Worker { name, .. } => format!("@{name}"),
            Self::Prompt(id) => format!("prompt {id}"),
        }
    }

    pub fn title(&self, snapshot: &Snapshot) -> String {
        let verb = match self {
            Self::Session(_) | Self::Group(_) => "Message to",
            Self::Worker { .. } => "Steer",
            Self::Prompt(_) => "Deny",
        };
        format!("{verb} {}", self.name(snapshot))
    }

    /// What the empty field says.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Session(_) => "It arrives as the operator's. Type @ to mention another session.",
            Self::Group(_) => "Each of them gets it as the operator's. Tab chooses another group.",
            Self::Worker { .. } => "The worker owes a delivery again, and its asker is told.",
            Self::Prompt(_) => "The agent is told why, or what to do instead.",
        }
    }

    pub fn command(&self, text: String) -> Command {
        match self {
            Self::Session(id) => request::SendMessage { to: id.clone(), text }.into(),
            Self::Group(groups) => {
                request::SendToGroup { to: vec![groups[0].0.clone()], text }.into()
            }
            Self::Worker { exchange, .. } => request::Steer { id: exchange.clone(), text }.into(),
            Self::Prompt(id) => request::Deny { id: id.clone(), reason: Some(text) }.into(),
        }
    }

    /// Says what became of the text. The inner error means that some of a group did not get it.
    pub fn outcome(
        &self,
        response: Response,
        snapshot: &Snapshot,
    ) -> Result<Result<String, String>, Failure> {
        let to = self.name(snapshot);
        Ok(match self {
            Self::Prompt(_) => Ok(request::Deny::decode(response)?.describe()),
            Self::Group(_) => {
                let results = request::SendToGroup::decode(response)?.results;
                let refused = results
                    .iter()
                    .filter_map(|it| Some(format!("{} ({})", it.to, it.error.as_ref()?)));
                match (results.len(), refused.collect::<Vec<_>>()) {
                    (0, _) => {
                        return Err(Failure::new(
                            recado_core::Code::NotFound,
                            "nobody is in that group; Tab chooses another",
                        ));
                    }
                    (count, refused) if refused.is_empty() => {
                        Ok(format!("Sent to {to}: {count} in all."))
                    }
                    (count, refused) => Err(format!(
                        "Sent to {} of {count}, and not to {}.",
                        count - refused.len(),
                        refused.join(", ")
                    )),
                }
            }
            _ if request::SendMessage::decode(response)?.is_waiting_for_link() => {
                Ok(format!("Queued for {to}. It goes when the link is back."))
            }
            _ => Ok(format!("Sent to {to}.")),
        })
    }
}
