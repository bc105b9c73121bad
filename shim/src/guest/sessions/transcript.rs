//! Follows an agent's transcript, for its tokens. Each line is read once, off the guest's thread.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use recado_profile::{TranscriptFacts, TranscriptRules};
use recado_sys::fs::open_regular;
use tokio::sync::{Mutex, Notify};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::guest::state::session::SessionState;

/// The pause after a read. An agent may write its last lines only after its hook has run.
const PAUSE: Duration = Duration::from_secs(2);
/// The longest line that is parsed. A longer one has a file or an image, and no count.
const LINE_BYTES: u64 = 4 << 20;
/// The most subagents' transcripts that are read.
const SUBAGENTS: usize = 1000;

/// What has been read of a conversation's transcript, and of its subagents'.
#[derive(Default)]
pub struct Transcript {
    files: Mutex<HashMap<PathBuf, Progress>>,
    /// Notified when a hook has run.
    pub may_have_grown: Notify,
}

/// How many bytes of a file have been read, and what they say.
#[derive(Default)]
struct Progress {
    offset: u64,
    facts: TranscriptFacts,
}

impl Transcript {
    /// Keeps a session's tokens up to date.
    pub async fn follow(&self, session: &SessionState) -> Infallible {
        loop {
            self.refresh(session).await;
            sleep(PAUSE).await;
            self.refresh(session).await;
            self.may_have_grown.notified().await;
        }
    }

    /// Whether a model decides on the agent's permission prompts in place of a person.
    pub async fn has_automatic_reviewer(&self, session: &SessionState) -> bool {
        session.with_profile(|it| it.transcript.as_ref().is_some_and(|it| it.reviewer.is_some()))
            && self.refresh(session).await == Some(true)
    }

    /// Reads the new lines, reports the tokens, and returns whether there is an automatic reviewer.
    async fn refresh(&self, session: &SessionState) -> Option<bool> {
        let rules = session.with_profile(|profile| profile.transcript.clone())?;
        let mut files = self.files.lock().await;
        let path = session.record().transcript.clone()?;
        let (main, known) = (PathBuf::from(&path), std::mem::take(&mut *files));
        *files = spawn_blocking(move || read_all(&rules, &main, known)).await.ok()?;
        let main = &files.get(Path::new(&path))?.facts;
        // The tokens of a conversation that the agent has left meanwhile must not count for the next.
        if session.record().transcript.as_ref() == Some(&path) {
            let tokens =
                files.values().filter_map(|it| it.facts.tokens()).reduce(u64::saturating_add);
            session.set_usage(tokens.map(|tokens| (tokens, main.model.clone())));
        }
        Some(main.has_automatic_reviewer)
    }
}

fn read_all(
    rules: &TranscriptRules,
    main: &Path,
    mut known: HashMap<PathBuf, Progress>,
) -> HashMap<PathBuf, Progress> {
    let folder = rules.subagents.as_ref().map(|name| main.with_extension("").join(name));
    let others = folder.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    let others = others.filter(|path| path.extension() == main.extension()).take(SUBAGENTS);
    let read = |path: PathBuf| {
        let mut progress = known.remove(&path).unwrap_or_default();
        if let Err(error) = progress.read_on(rules, &path) {
            tracing::debug!("cannot read {}: {error}", path.display());
        }
        (path, progress)
    };
    others.chain([main.into()]).map(read).collect()
}

impl Progress {
    /// Reads up to the last whole line. A file that has shrunk is read again from its start.
    fn read_on(&mut self, rules: &TranscriptRules, path: &Path) -> io::Result<()> {
        let Some(mut file) = open_regular(path)? else { return Ok(()) };
        if file.metadata()?.len() < self.offset {
            self.offset = 0;
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let (mut lines, mut line) = (BufReader::new(file), Vec::new());
        loop {
            line.clear();
            let length = lines.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? as u64;
            if !line.ends_with(b"\n") && length < LINE_BYTES {
                return Ok(());
            }
            self.offset += length;
            self.facts.add_line(rules, &line);
        }
    }
}
