//! Keeps a host's screener supplied with what the settings ask for. Nothing here makes its caller
//! wait: models load on threads of their own, and only the newest load counts.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use recado_api::ScannerState;
use recado_config::{Model, ScannerSettings};
use recado_ipc::home::Home;
use recado_screening::{Finding, Judge, Screener};

use super::{Opened, Progress, failure};

/// How long messages wait for a model that is being fetched, before they are refused.
const FETCH_PATIENCE: Duration = Duration::from_secs(10);
/// How long a broken scanner is left before it is tried again: at first, and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(300));

/// A host's stage two.
#[derive(Clone)]
pub struct Scanner(Arc<Shared>);

struct Shared {
    home: Home,
    screener: Arc<Screener>,
    current: Mutex<Current>,
    changed: Condvar,
}

struct Current {
    settings: ScannerSettings,
    /// Counts the loads, so that one which was overtaken knows it.
    round: u64,
    state: ScannerState,
}

impl Scanner {
    pub fn start(home: Home, screener: Arc<Screener>, settings: ScannerSettings) -> Self {
        let current = Mutex::new(Current { settings, round: 0, state: ScannerState::Loading });
        let scanner = Self(Arc::new(Shared { home, screener, current, changed: Condvar::new() }));
        scanner.reload();
        scanner
    }

    pub fn state(&self) -> ScannerState {
        self.current().state.clone()
    }

    /// Takes new settings. If they differ, no later message is judged under the old ones.
    pub fn configure(&self, settings: &ScannerSettings) {
        let mut current = self.current();
        if current.settings != *settings {
            current.settings = settings.clone();
            self.begin(&mut current);
        }
    }

    /// Looks for the runtime and reads the model again.
    pub fn reload(&self) {
        self.begin(&mut self.current());
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.0.current.lock()
    }

    fn begin(&self, current: &mut Current) {
        let Shared { home, screener, .. } = &*self.0;
        current.round += 1;
        self.0.changed.notify_all();
        let (round, settings) = (current.round, current.settings.clone());
        let first = Arc::new(Awaited::default());
        if super::is_slow(home, &settings) {
            current.state = ScannerState::Loading;
            if settings == ScannerSettings::default() {
                // What stage one clears need not wait for a model that is known to be sound.
                screener.set_judge(Some(first.clone()));
            } else {
                screener.set_pending();
            }
            if super::must_fetch(home, &settings) {
                let model = settings.model.clone();
                self.spawn(current, move |scanner| scanner.refuse_while_fetching(round, &model));
            }
        } else {
            self.apply(current, first.0.get_or_init(|| self.open(&settings)));
        }
        let awaited = first.clone();
        if !self.spawn(current, move |scanner| scanner.load(round, &settings, &awaited)) {
            first.0.get_or_init(|| current.state.clone().into());
        }
    }

    fn spawn(&self, current: &mut Current, work: impl FnOnce(Self) + Send + 'static) -> bool {
        let scanner = self.clone();
        let spawned = thread::Builder::new().name("scanner".into()).spawn(|| work(scanner));
        if let Err(error) = &spawned {
            let cause = format!("the host cannot start a thread ({error}); run `recado restart`");
            self.apply(current, &ScannerState::Broken(cause).into());
        }
        spawned.is_ok()
    }

    fn open(&self, settings: &ScannerSettings) -> Opened {
        super::open(&self.0.home, settings, Progress::Hidden)
    }

    /// Loads, and while that fails goes on trying: files get mended, and networks come back.
    fn load(&self, round: u64, settings: &ScannerSettings, first: &Awaited) {
        let mut again = self.finish(round, first.0.get_or_init(|| self.open(settings)));
        let mut pause = RETRY.0;
        while again && self.outlasts(round, pause).is_some() {
            again = self.finish(round, &self.open(settings));
            pause = RETRY.1.min(pause * 2);
        }
    }

    /// Applies a load's outcome unless it was overtaken, and says whether to try again.
    fn finish(&self, round: u64, opened: &Opened) -> bool {
        let mut current = self.current();
        if current.round != round {
            return false;
        }
        self.apply(&mut current, opened);
        matches!(opened.state, ScannerState::Broken(_))
    }

    fn refuse_while_fetching(&self, round: u64, model: &Model) {
        if let Some(mut current) = self.outlasts(round, FETCH_PATIENCE)
            && current.state == ScannerState::Loading
        {
            let cause = format!("{model} is still being fetched; try again when it is here");
            self.apply(&mut current, &ScannerState::Broken(cause).into());
        }
    }

    /// Waits for so long. None, and sooner, if a newer round begins.
    fn outlasts(&self, round: u64, time: Duration) -> Option<MutexGuard<'_, Current>> {
        let mut current = self.current();
        self.0.changed.wait_while_for(&mut current, |it| it.round == round, time);
        (current.round == round).then_some(current)
    }

    fn apply(&self, current: &mut Current, opened: &Opened) {
        opened.supply(&self.0.screener);
        if current.state != opened.state {
            current.state = opened.state.clone();
            match opened.state.problem() {
                Some(problem) => tracing::error!("{}", recado_text::printable_line(&problem)),
                None => tracing::info!("screening runs {}", opened.state),
            }
        }
    }
}

/// Stands in for a model that is loading, and has passages wait for it.
#[derive(Default)]
struct Awaited(OnceLock<Opened>);

impl Judge for Awaited {
    fn judge(&self, passage: &str) -> Result<Finding, recado_screening::Error> {
        match self.0.wait() {
            Opened { judge: Some(judge), .. } => judge.judge(passage),
            Opened { state: ScannerState::Broken(cause), .. } => Err(failure(cause)),
            Opened { state, .. } => Err(failure(format!("it now runs {state}; send again"))),
        }
    }
}
