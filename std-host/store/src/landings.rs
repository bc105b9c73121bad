//! The `landings` table.

use recado_core::{CallId, Checked, Landing, LandingId, MachineId, Party, Prefix, SessionId, Work};
use rusqlite::types::Type;
use rusqlite::{Error, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Columns, Json, PartyText, Text, digest_bits};
use super::connection::{Store, required};
use super::messages::{call_text, parse_call};

/// The facts about a landing that no rule depends on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LandingDetails {
    /// The author's branch.
    pub branch: String,
    /// The target branch.
    pub into: String,
    /// Whether the commits go in as one.
    pub squash: bool,
    /// The commit message that was asked for.
    pub message: Option<String>,
    /// The files in the author's worktree whose changes the commit lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What the latest step has found.
    pub finding: Option<Finding>,
}

/// Why a step of a landing did not succeed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// The cause, as a clause. It quotes names and messages from the repository's machine.
    pub cause: String,
    /// Whether that text has passed screening, so that agents may be shown it.
    pub is_cleared: bool,
    /// The end of a failed check's output.
    pub output: String,
    /// Whether the author's worktree has the conflicts in its files.
    pub is_in_worktree: bool,
}

/// A landing, with everything that is stored about it.
#[derive(Clone, Debug)]
pub struct StoredLanding {
    /// The broker's record.
    pub landing: Landing,
    /// The rest.
    pub details: LandingDetails,
    /// What became of the worktree and the branch after it landed.
    pub cleanup: Option<String>,
}

impl Store {
    /// Inserts or updates a landing. The `details` are used only for a new one.
    pub fn put_landing(&self, landing: &Landing, details: &LandingDetails) -> Result<()> {
        let sql = "INSERT INTO landings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15,
                       ?16, ?17, ?18, ?19, ?20, NULL, ?21)
                   ON CONFLICT (n) DO UPDATE SET status = ?13, live = ?14, reason = ?15, since = ?16,
                       turn = ?17, retries = ?18, onto = ?19, checked = ?20";
        let values = params![
            landing.id.0,
            Text(landing.id),
            Text(landing.work.author),
            landing.work.exchange.map(Text),
            landing.work.asker.map(Text),
            PartyText(landing.requester),
            call_text(landing.call),
            landing.machine.0,
            digest_bits(landing.target),
            digest_bits(landing.options),
            Text(landing.head),
            landing.runs_checks,
            Text(landing.status),
            !landing.status.is_final(),
            landing.reason.map(Text),
            landing.since.0,
            landing.turn,
            landing.retries,
            landing.checked.map(|it| Text(it.onto)),
            landing.checked.map(|it| Text(it.commit)),
            Json(details),
        ];
        self.run(sql, values)
    }

    /// Returns a landing. Fails if there is none.
    pub fn landing(&self, id: LandingId) -> Result<StoredLanding> {
        required(self.one("SELECT * FROM landings WHERE n = ?", [id.0], read)?)
    }

    /// Returns the latest landing with this id prefix.
    pub fn find_landing(&self, id: Prefix) -> Result<Option<StoredLanding>> {
        self.one(
            "SELECT * FROM landings WHERE id BETWEEN ?1 AND ?1 || 'g' ORDER BY +n DESC",
            [Text(id)],
            read,
        )
    }

    /// See [`World::landing_of_call`](recado_core::World::landing_of_call).
    pub fn landing_of_call(&self, from: Party, call: CallId) -> Result<Option<LandingId>> {
        let sql = "SELECT n FROM landings WHERE call = ? AND requester = ? ORDER BY n DESC";
        self.one(sql, (call_text(call), PartyText(from)), |row| row.get(0).map(LandingId))
    }

    /// Returns the latest landing of a session's branch, or the latest that has `landed`.
    pub fn latest_landing(&self, author: SessionId, landed: bool) -> Result<Option<StoredLanding>> {
        let sql = "SELECT * FROM landings WHERE author = ? AND (NOT ? OR status = 'landed') ORDER BY n DESC";
        self.one(sql, (Text(author), landed), read)
    }

    /// Returns the unfinished landings and the latest `finished` others, oldest first.
    pub fn landings(&self, finished: u32) -> Result<Vec<StoredLanding>> {
        let sql = "SELECT * FROM landings WHERE live
                   UNION ALL SELECT * FROM (SELECT * FROM landings WHERE NOT live ORDER BY n DESC LIMIT ?)
                   ORDER BY n";
        self.all(sql, [finished], read)
    }

    /// Returns the landings on a machine that have landed, and whose worktrees were not looked at yet.
    pub fn landings_to_clean_up(&self, machine: MachineId) -> Result<Vec<StoredLanding>> {
        self.all(
            "SELECT * FROM landings WHERE machine = ? AND status = 'landed' AND cleanup IS NULL",
            [machine.0],
            read,
        )
    }

    /// Records what became of a landed branch and its worktree.
    pub fn set_cleanup(&self, id: LandingId, outcome: &str) -> Result<()> {
        self.run("UPDATE landings SET cleanup = ? WHERE n = ?", (outcome, id.0))
    }

    /// Records what a landing's latest step has found. Nothing is written if that is unchanged.
    pub fn set_finding(&self, id: LandingId, finding: Option<Finding>) -> Result<()> {
        let details = self.landing(id)?.details;
        if details.finding == finding {
            return Ok(());
        }
        self.run(
            "UPDATE landings SET details = ? WHERE n = ?",
            (Json(LandingDetails { finding, ..details }), id.0),
        )
    }
}

fn read(row: &Row) -> Result<StoredLanding> {
    let index = row.as_ref().column_index("call")?;
    let call = parse_call(row.get_ref(index)?.as_str()?);
    let checked = row.optional_text("onto")?.zip(row.optional_text("checked")?);
    let landing = Landing {
        id: LandingId(row.get("n")?),
        work: Work {
            author: row.text("author")?,
            exchange: row.optional_text("exchange")?,
            asker: row.optional_text("asker")?,
        },
        requester: row.party("requester")?,
        call: call.ok_or(Error::InvalidColumnType(index, "call".into(), Type::Text))?,
        machine: MachineId(row.get("machine")?),
        target: row.digest("target")?.unwrap_or_default(),
        head: row.text("head")?,
        options: row.digest("options")?.unwrap_or_default(),
        runs_checks: row.get("runs_checks")?,
        status: row.text("status")?,
        reason: row.optional_text("reason")?,
        since: row.time("since")?,
        turn: row.get("turn")?,
        retries: row.get("retries")?,
        checked: checked.map(|(onto, commit)| Checked { onto, commit }),
    };
    let Json(details) = row.get("details")?;
    Ok(StoredLanding { landing, details, cleanup: row.get("cleanup")? })
}
