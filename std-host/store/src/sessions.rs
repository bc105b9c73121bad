//! Sessions.

use recado_config::{policy_from_text, policy_to_text};
use recado_core::limits::PATH_BYTES;
use recado_core::{Life, Lookup, MachineId, Party, Policy, Prefix, Session, SessionId};
use recado_profile::Place;
use recado_text::excerpt::bounded;
use rusqlite::types::Type;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Columns, Json, Text, bits};
use super::{Error, Result, Store, expected};

/// What is known of a session that no rule depends on: what it is, and how to launch it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionDetails {
    /// The name of its profile.
    pub agent: String,
    pub title: Option<String>,
    /// For a session of another host, its machine there.
    pub machine: Option<String>,
    /// Where it is to be launched first.
    pub place: Place,
    /// Where its guest has put it, as that may be shown.
    pub folder: Option<String>,
    /// The branch of the worktree that was made for it.
    pub branch: Option<String>,
    /// Whether uncommitted changes stayed behind when that was made.
    pub left_behind: bool,
    /// The operator's first prompt and arguments.
    pub prompt: Option<String>,
    pub args: Vec<String>,
    /// Whether its process has ever run, so that the next launch is a resume.
    pub ran: bool,
    /// Its conversation and permission mode, in its agent's own words.
    pub conversation: Option<String>,
    pub mode: Option<String>,
    /// Why its last launch failed, if it did.
    pub not_started: Option<String>,
    /// What is wrong with the settings file in its folder.
    pub project_problem: Option<String>,
    /// The needs that `notify_command` was run for, and that are not known to be over.
    pub alerted: Vec<String>,
}

/// What is shown in place of a name, a path or an output that screening has flagged.
pub const WITHHELD: &str = "(withheld by screening)";

impl SessionDetails {
    /// Notes its folder, and how that may be `shown`. One that is withheld is kept in `place`.
    pub fn set_folder(&mut self, folder: &str, shown: &str) {
        self.folder = Some(shown.to_owned());
        if shown == WITHHELD {
            self.place = Place::Folder(bounded(folder, PATH_BYTES).into());
        }
    }

    /// Its folder, even if that is withheld. This is for its guest, and no agent is to see it.
    pub fn real_folder(&self) -> Option<&str> {
        match (self.folder.as_deref()?, &self.place) {
            (WITHHELD, Place::Folder(real)) => real.to_str(),
            (folder, _) => Some(folder),
        }
    }
}

impl Store {
    pub(super) fn put_session(&self, session: &Session) -> Result<()> {
        let sql = "INSERT INTO sessions (n, id, machine, name, nickname, life, since, parent, depth,
                       class, launches, notices, folder_digest, conversation_digest, policy, project,
                       original, access, inherited, hops, hops_from)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21)
                   ON CONFLICT (n) DO UPDATE SET name = ?4, nickname = ?5, life = ?6, since = ?7,
                       depth = ?9, class = ?10, launches = ?11, notices = ?12, folder_digest = ?13,
                       conversation_digest = ?14, policy = ?15, project = ?16, access = ?18,
                       inherited = ?19, hops = ?20, hops_from = ?21";
        let values = params![
            session.id.0,
            Text(session.id),
            session.machine.0,
            Text(&session.name),
            session.nickname.as_ref().map(Text),
            Text(session.life),
            session.since.0,
            session.parent.map(Text),
            session.depth,
            Text(session.class),
            session.launches,
            session.notices,
            bits(session.folder),
            session.conversation.map(bits),
            policy_to_text(&session.policy),
            policy_to_text(&session.project),
            session.remote_id.map(|id| id.0.cast_signed()),
            Text(session.access),
            policy_to_text(&session.inherited),
            session.hops,
            session.hops_from.map(Text),
        ];
        self.labels.borrow_mut().remove(&session.id);
        self.run(sql, values)
    }

    pub fn forget_session(&self, id: SessionId) -> Result<()> {
        self.labels.borrow_mut().remove(&id);
        self.run("DELETE FROM sessions WHERE n = ?", [id.0])
    }

    /// A session, archived or not.
    pub fn session(&self, id: SessionId) -> Result<Option<Session>> {
        self.one("SELECT * FROM sessions WHERE n = ?", [id.0.cast_signed()], read)
    }

    pub(super) fn live_sessions(&self) -> Result<Vec<Session>> {
        self.all("SELECT * FROM sessions WHERE life <> 'archived' ORDER BY n", [], read)
    }

    /// Every archived session of this host's, oldest first.
    pub fn archived_sessions(&self) -> Result<Vec<Session>> {
        let sql = "SELECT * FROM sessions WHERE life = 'archived' AND original IS NULL ORDER BY n";
        self.all(sql, [], read)
    }

    /// The sessions that were archived last, newest first.
    pub fn lately_archived(&self, count: usize) -> Result<Vec<Session>> {
        let sql = "SELECT * FROM sessions WHERE life = 'archived' AND original IS NULL
                   ORDER BY since DESC LIMIT ?";
        self.all(sql, [count], read)
    }

    /// Up to so many of a machine's archived delegates that are older than `before`, newest first.
    pub fn archived_delegates(
        &self,
        machine: MachineId,
        before: Option<SessionId>,
        most: usize,
    ) -> Result<Vec<SessionId>> {
        let sql = "SELECT n FROM sessions
                   WHERE n < ? AND machine = ? AND life = 'archived' AND parent IS NOT NULL
                   ORDER BY n DESC LIMIT ?";
        let before = before.map_or(i64::MAX, |id| id.0.cast_signed());
        self.all(sql, (before, machine.0, most), |row| row.get(0).map(SessionId))
    }

    /// The session that fits and was archived last.
    pub fn archived(&self, lookup: Lookup<'_>) -> Result<Option<Session>> {
        match lookup {
            Lookup::Id(id) => {
                Ok(self.session(id)?.filter(|session| session.life == Life::Archived))
            }
            Lookup::Address(address) => {
                let sql = "SELECT * FROM sessions
                           WHERE (nickname = ?1 OR name = ?1 OR id BETWEEN ?2 AND ?2 || 'g')
                             AND life = 'archived' AND +original IS NULL
                           ORDER BY since DESC, n DESC";
                self.one(sql, (address.as_str(), Prefix::parse(address.as_str()).map(Text)), read)
            }
            Lookup::Proxy(host, original) => {
                let sql = "SELECT * FROM sessions
                           WHERE original = ? AND machine = ? AND life = 'archived' ORDER BY n DESC";
                self.one(sql, (original.0.cast_signed(), host.0), read)
            }
            Lookup::Conversation(machine, conversation) => {
                let sql = "SELECT * FROM sessions
                           WHERE conversation_digest = ? AND machine = ? AND life = 'archived'
                           ORDER BY since DESC, n DESC";
                self.one(sql, (bits(conversation), machine.0), read)
            }
        }
    }

    /// The session that was made for this request to join.
    pub fn joined(&self, machine: MachineId, token: u64) -> Result<Option<SessionId>> {
        let sql = "SELECT n FROM sessions WHERE token = ? AND machine = ? ORDER BY since DESC";
        self.one(sql, (token.cast_signed(), machine.0), |row| row.get(0).map(SessionId))
    }

    /// Whether a session that is nobody's delegate has worked in this folder, or was to start there.
    pub fn operator_started_in(&self, machine: MachineId, folder: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE machine = ? AND parent IS NULL
                     AND ? IN (details ->> '$.folder', details ->> '$.place.folder')";
        Ok(self.one(sql, (machine.0, folder), |_| Ok(()))?.is_some())
    }

    pub fn set_token(&self, id: SessionId, token: u64) -> Result<()> {
        self.run("UPDATE sessions SET token = ? WHERE n = ?", (token.cast_signed(), id.0))
    }

    pub fn session_details(&self, id: SessionId) -> Result<SessionDetails> {
        let details =
            self.one("SELECT details FROM sessions WHERE n = ?", [id.0], |row| row.get(0))?;
        expected(details).map(|Json(dossier)| dossier)
    }

    /// Changes a session's dossier. Nothing is written unless that made a difference.
    pub fn update_session_details(
        &self,
        id: SessionId,
        change: impl FnOnce(&mut SessionDetails),
    ) -> Result<()> {
        let before = self.session_details(id)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before {
            return Ok(());
        }
        self.run("UPDATE sessions SET details = ? WHERE n = ?", (Json(after), id.0))
    }

    /// What to call a party: `@name`, `@name@host`, `operator`, `script` or `recado`.
    pub fn label(&self, party: impl Into<Party>) -> Result<String> {
        self.locate(party.into()).map(|(label, _)| label)
    }

    /// What to call a party, and where it is.
    pub fn locate(&self, party: Party) -> Result<(String, MachineId)> {
        let id = match party {
            Party::Session(id) => id,
            Party::Script(machine) => return Ok((self.qualified("script", machine), machine)),
            Party::Operator => return Ok(("operator".into(), MachineId::LOCAL)),
            Party::Recado => return Ok(("recado".into(), MachineId::LOCAL)),
        };
        if let Some(known) = self.labels.borrow().get(&id) {
            return Ok(known.clone());
        }
        // A delegate whose brief was refused is gone, though the brief is on the record.
        let Some(session) = self.session(id)? else {
            return Ok((format!("@{id}"), MachineId::LOCAL));
        };
        let label = self.qualified(&format!("@{}", session.label()), session.machine);
        let found = (label, session.machine);
        if session.life != Life::Archived {
            self.labels.borrow_mut().insert(id, found.clone());
        }
        Ok(found)
    }

    /// Nobody on another host passes for someone on this one.
    fn qualified(&self, name: &str, machine: MachineId) -> String {
        self.host_name(machine).map_or_else(|| name.to_owned(), |host| format!("{name}@{host}"))
    }
}

fn read(row: &Row) -> Result<Session> {
    Ok(Session {
        id: SessionId(row.get("n")?),
        machine: MachineId(row.get("machine")?),
        remote_id: row.get::<_, Option<i64>>("original")?.map(|n| SessionId(n.cast_unsigned())),
        name: row.text("name")?,
        nickname: row.maybe("nickname")?,
        folder: row.digest("folder_digest")?.unwrap_or_default(),
        conversation: row.digest("conversation_digest")?,
        parent: row.maybe("parent")?,
        depth: row.get("depth")?,
        life: row.text("life")?,
        since: row.time("since")?,
        launches: row.get("launches")?,
        notices: row.get("notices")?,
        hops: row.get("hops")?,
        hops_from: row.maybe("hops_from")?,
        access: row.text("access")?,
        class: row.text("class")?,
        policy: policy(row, "policy")?,
        project: policy(row, "project")?,
        inherited: policy(row, "inherited")?,
    })
}

fn policy(row: &Row, column: &str) -> Result<Policy> {
    let index = row.as_ref().column_index(column)?;
    policy_from_text(row.get_ref(index)?.as_str()?)
        .map_err(|mistake| Error::FromSqlConversionFailure(index, Type::Text, mistake.into()))
}
