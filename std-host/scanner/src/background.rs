//! Keeps a running host's classifier in line with its settings. Nothing here blocks the caller:
//! models load on background threads, and only the newest load takes effect.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use recado_api::ScannerState;
use recado_config::{Model, ScannerSettings};
use recado_ipc::Backoff;
use recado_ipc::home::Home;
use recado_screening::{Classifier, Detection, Screener};

use super::{LoadOutcome, Progress, stage_two_error};

/// How long messages wait for a model that is being fetched, before they are refused.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// The back-off between attempts to load a broken scanner.
const RETRY: Backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(300) };

/// A handle to a running host's stage two.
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
    /// Counts the loads, so that one can tell when a newer one has superseded it.
    generation: u64,
    state: ScannerState,
}

impl Scanner {
    /// Begins to load stage two for `screener`.
    pub fn start(home: Home, screener: Arc<Screener>, settings: ScannerSettings) -> Self {
        let current = Mutex::new(Current { settings, generation: 0, state: ScannerState::Loading });
        let scanner = Self(Arc::new(Shared { home, screener, current, changed: Condvar::new() }));
        scanner.reload();
        scanner
    }

    /// Whether stage two works, and if not, why.
    pub fn state(&self) -> ScannerState {
        self.current().state.clone()
    }

    /// Applies new settings. If they differ, no later message is screened under the old ones.
    pub fn configure(&self, settings: &ScannerSettings) {
        let mut current = self.current();
        if current.settings != *settings {
            current.settings = settings.clone();
            self.begin_load(&mut current);
        }
    }

    /// Looks for the runtime and reads the model again.
    pub fn reload(&self) {
        self.begin_load(&mut self.current());
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.0.current.lock()
    }

    fn begin_load(&self, current: &mut Current) {
        let Shared { home, screener, .. } = &*self.0;
        current.generation += 1;
        self.0.changed.notify_all();
        let (generation, settings) = (current.generation, current.settings.clone());
        let first = Arc::new(PendingClassifier::default());
        if super::has_runtime(home, &settings) {
            current.state = ScannerState::Loading;
            if settings == ScannerSettings::default() {
                // The built-in model is known to work, so texts that stage one clears need not wait
                // for it.
                screener.set_classifier(Some(first.clone()));
            } else {
                screener.set_pending();
            }
            if super::must_fetch(home, &settings) {
                let model = settings.model.clone();
                self.spawn(current, move |scanner| {
                    scanner.refuse_while_fetching(generation, &model)
                });
            }
        } else {
            self.apply(current, first.0.get_or_init(|| self.load_once(&settings)));
        }
        let pending = first.clone();
        if !self
            .spawn(current, move |scanner| scanner.load_and_retry(generation, &settings, &pending))
        {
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

    fn load_once(&self, settings: &ScannerSettings) -> LoadOutcome {
        super::load(&self.0.home, settings, Progress::Hidden)
    }

    /// Loads stage two, and keeps retrying while it is broken, because files get repaired and
    /// networks come back.
    fn load_and_retry(
        &self,
        generation: u64,
        settings: &ScannerSettings,
        first: &PendingClassifier,
    ) {
        let mut retry = self.finish(generation, first.0.get_or_init(|| self.load_once(settings)));
        let mut pause = RETRY.first;
        while retry && self.sleep_unless_superseded(generation, pause).is_some() {
            retry = self.finish(generation, &self.load_once(settings));
            pause = RETRY.next_delay(pause);
        }
    }

    /// Applies a load's outcome unless it has been superseded. Returns whether to try again.
    fn finish(&self, generation: u64, outcome: &LoadOutcome) -> bool {
        let mut current = self.current();
        if current.generation != generation {
            return false;
        }
        self.apply(&mut current, outcome);
        matches!(outcome.state, ScannerState::Broken(_))
    }

    fn refuse_while_fetching(&self, generation: u64, model: &Model) {
        if let Some(mut current) = self.sleep_unless_superseded(generation, FETCH_TIMEOUT)
            && current.state == ScannerState::Loading
        {
            let cause = format!("{model} is still being fetched; try again when that has finished");
            self.apply(&mut current, &ScannerState::Broken(cause).into());
        }
    }

    /// Sleeps for `time`, and returns the locked state. Returns `None` as soon as a newer load
    /// begins.
    fn sleep_unless_superseded(
        &self,
        generation: u64,
        time: Duration,
    ) -> Option<MutexGuard<'_, Current>> {
        let mut current = self.current();
        self.0.changed.wait_while_for(&mut current, |it| it.generation == generation, time);
        (current.generation == generation).then_some(current)
    }

    fn apply(&self, current: &mut Current, outcome: &LoadOutcome) {
        outcome.apply_to(&self.0.screener);
        if current.state != outcome.state {
            current.state = outcome.state.clone();
            match outcome.state.problem() {
                Some(problem) => tracing::error!("{}", recado_text::printable_line(&problem)),
                None => tracing::info!("screening runs {}", outcome.state),
            }
        }
    }
}

/// A placeholder for a classifier that is still loading. It blocks until the load has finished.
#[derive(Default)]
struct PendingClassifier(OnceLock<LoadOutcome>);

impl Classifier for PendingClassifier {
    fn classify(&self, passage: &str) -> Result<Detection, recado_screening::Error> {
        match self.0.wait() {
            LoadOutcome { classifier: Some(classifier), .. } => classifier.classify(passage),
            LoadOutcome { state: ScannerState::Broken(cause), .. } => Err(stage_two_error(cause)),
            LoadOutcome { state, .. } => {
                Err(stage_two_error(format!("it now runs {state}; send again")))
            }
        }
    }
}
