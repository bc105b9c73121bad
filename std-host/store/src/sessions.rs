//! The `sessions` table.
//!
//! The column `original` holds a proxy session's `remote_id`, and is null for this host's own
//! sessions.

use recado_config::{policy_from_text, policy_to_text};

use recado_core::{Life, Lookup, MachineId, Party, Policy, Prefix, Session, SessionId};

use rusqlite::types::Type;
use rusqlite::{Error, Result, Row, params};

use super::columns::{Columns, Json, Text, digest_bits};
use super::connection::{Store, required};
use super::session_details::SessionDetails;

impl Store {
    pub(super) fn put_session(&self, session: &Session) -> Result<()> {
        let Session { id, hops, hops_from, .. } = *session;
        let before = self.written.borrow_mut().remove(&id);
        // Nearly every message changes its recipient's hops. SQLite rewrites the index of each column that
        // a statement sets, even to the same value, so this spares three pages or more of each commit.
        if before.is_some_and(|before| *session == Session { hops, hops_from, ..before }) {
            let sql = "UPDATE sessions SET hops = ?, hops_from = ? WHERE n = ?";
            self.run(sql, (hops, hops_from.map(Text), id.0))?;
        } else {
            self.put_whole_session(session)?;
        }
        if session.life != Life::Archived {
            self.written.borrow_mut().insert(id, session.clone());
        }
        Ok(())
    }

    fn put_whole_session(&self, session: &Session) -> Result<()> {
        let sql = "INSERT INTO sessions (n, id, machine, name, nickname, life, since, parent, depth,
                       class, launches, notices, folder_digest, conversation_digest, policy, project,
                       original, access, inherited, hops, hops_from, awaits_trust, attention)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23)
                   ON CONFLICT (n) DO UPDATE SET name = ?4, nickname = ?5, life = ?6, since = ?7,
                       depth = ?9, class = ?10, launches = ?11, notices = ?12, folder_digest = ?13,
                       conversation_digest = ?14, policy = ?15, project = ?16, access = ?18,
                       inherited = ?19, hops = ?20, hops_from = ?21, awaits_trust = ?22, attention = ?23";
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
            digest_bits(session.folder),
            session.conversation.map(digest_bits),
            policy_to_text(&session.policy),
            policy_to_text(&session.project),
            session.remote_id.map(|id| id.0.cast_signed()),
            Text(session.access),
            policy_to_text(&session.inherited),
            session.hops,
            session.hops_from.map(Text),
            session.awaits_trust,
            Text(session.attention),
        ];
        self.labels.borrow_mut().remove(&session.id);
        self.run(sql, values)
    }

    /// Deletes a session.
    pub fn forget_session(&self, id: SessionId) -> Result<()> {
        self.labels.borrow_mut().remove(&id);
        self.written.borrow_mut().remove(&id);
        self.run("DELETE FROM sessions WHERE n = ?", [id.0])
    }

    /// Returns a session, archived or not.
    pub fn session(&self, id: SessionId) -> Result<Option<Session>> {
        self.one("SELECT * FROM sessions WHERE n = ?", [id.0.cast_signed()], read)
    }

    pub(super) fn live_sessions(&self) -> Result<Vec<Session>> {
        self.all("SELECT * FROM sessions WHERE life <> 'archived' ORDER BY n", [], read)
    }

    /// Returns this host's archived sessions, oldest first.
    pub fn archived_sessions(&self) -> Result<Vec<Session>> {
        let sql = "SELECT * FROM sessions WHERE life = 'archived' AND original IS NULL ORDER BY n";
        self.all(sql, [], read)
    }

    /// Returns this host's most recently archived sessions, newest first.
    pub fn recently_archived(&self, count: usize) -> Result<Vec<Session>> {
        let sql = "SELECT * FROM sessions WHERE life = 'archived' AND original IS NULL
                   ORDER BY since DESC LIMIT ?";
        self.all(sql, [count], read)
    }

    /// Returns a session's archived delegates at any depth, newest first.
    pub fn archived_descendants(&self, id: SessionId) -> Result<Vec<SessionId>> {
        let sql = "WITH RECURSIVE below (id, n) AS (
                       SELECT ?, NULL
                       UNION SELECT child.id, child.n FROM sessions AS child JOIN below ON child.parent = below.id
                             WHERE child.life = 'archived')
                   SELECT n FROM below WHERE n IS NOT NULL ORDER BY n DESC";
        self.all(sql, [Text(id)], |row| row.get(0).map(SessionId))
    }

    /// Returns up to `limit` of the archived sessions older than `before` that may have a folder or a
    /// branch on this machine, newest first.
    pub fn archived_delegates(
        &self,
        machine: MachineId,
        before: Option<SessionId>,
        limit: usize,
    ) -> Result<Vec<SessionId>> {
        let sql = "SELECT n FROM sessions
                   WHERE n < ?1 AND life = 'archived' AND (machine = ?2 OR details ->> '$.work.origin' = ?2)
                     AND (parent IS NOT NULL OR details ->> '$.branch' IS NOT NULL)
                   ORDER BY n DESC LIMIT ?3";
        let before = before.map_or(i64::MAX, |id| id.0.cast_signed());
        self.all(sql, (before, machine.0, limit), |row| row.get(0).map(SessionId))
    }

    /// Returns the most recently archived session that matches.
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
            Lookup::Proxy(host, remote_id) => {
                let sql = "SELECT * FROM sessions
                           WHERE original = ? AND machine = ? AND life = 'archived' ORDER BY n DESC";
                self.one(sql, (remote_id.0.cast_signed(), host.0), read)
            }
            Lookup::Conversation(machine, conversation) => {
                let sql = "SELECT * FROM sessions
                           WHERE conversation_digest = ? AND machine = ? AND life = 'archived'
                           ORDER BY since DESC, n DESC";
                self.one(sql, (digest_bits(conversation), machine.0), read)
            }
        }
    }

    /// Returns the session that was created for the join request with this token.
    pub fn session_by_token(&self, machine: MachineId, token: u64) -> Result<Option<SessionId>> {
        let sql = "SELECT n FROM sessions WHERE token = ? AND machine = ? ORDER BY since DESC";
        self.one(sql, (token.cast_signed(), machine.0), |row| row.get(0).map(SessionId))
    }

    /// Whether a session that is not a delegate has worked in this folder, or was to start there.
    pub fn operator_started_in(&self, machine: MachineId, folder: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE machine = ? AND parent IS NULL
                     AND ? IN (details ->> '$.folder', details ->> '$.place.folder', details ->> '$.place.worktree.source')";
        Ok(self.one(sql, (machine.0, folder), |_| Ok(()))?.is_some())
    }

    /// Records the token of the join request that created a session.
    pub fn set_token(&self, id: SessionId, token: u64) -> Result<()> {
        self.run("UPDATE sessions SET token = ? WHERE n = ?", (token.cast_signed(), id.0))
    }

    /// Returns a session's details. Fails if there is no such session.
    pub fn session_details(&self, id: SessionId) -> Result<SessionDetails> {
        let details =
            self.one("SELECT details FROM sessions WHERE n = ?", [id.0], |row| row.get(0))?;
        required(details).map(|Json(details)| details)
    }

    /// Updates a session's details. Nothing is written if they are unchanged.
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

    /// Returns a party's display name: `@name`, `@name@host`, `operator`, `script` or `recado`.
    pub fn label(&self, party: impl Into<Party>) -> Result<String> {
        self.locate(party.into()).map(|(label, _)| label)
    }

    /// Returns a party's display name and machine.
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
        // A delegate whose brief was refused is deleted, but the brief stays in the timeline.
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

    /// Appends `@host` for a party on another host, so that it cannot pass for a local one.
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
        nickname: row.optional_text("nickname")?,
        folder: row.digest("folder_digest")?.unwrap_or_default(),
        conversation: row.digest("conversation_digest")?,
        parent: row.optional_text("parent")?,
        depth: row.get("depth")?,
        life: row.text("life")?,
        since: row.time("since")?,
        launches: row.get("launches")?,
        notices: row.get("notices")?,
        hops: row.get("hops")?,
        hops_from: row.optional_text("hops_from")?,
        access: row.text("access")?,
        class: row.text("class")?,
        policy: policy(row, "policy")?,
        project: policy(row, "project")?,
        inherited: policy(row, "inherited")?,
        awaits_trust: row.get("awaits_trust")?,
        attention: row.text("attention")?,
    })
}

fn policy(row: &Row, column: &str) -> Result<Policy> {
    let index = row.as_ref().column_index(column)?;
    policy_from_text(row.get_ref(index)?.as_str()?)
        .map_err(|error| Error::FromSqlConversionFailure(index, Type::Text, error.into()))
}
