//! Reloads the host's settings files when they are saved.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::{io, thread};

use recado_ipc::home::Home;
use recado_sys::stdio::wait_readable;
use recado_sys::watch::FileWatcher;

use super::Settings;
use super::source::{self, Sources};

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watch {
    _hangs_up: Option<UnixStream>,
}

/// Gives the settings in force, and calls `on_change`, on another thread, whenever they change.
pub fn watch(home: &Home, on_change: impl FnMut(Settings) + Send + 'static) -> (Settings, Watch) {
    start(Sources::new(home), on_change).unwrap_or_else(|error| {
        let mut settings = Settings::load(home);
        settings.problems.push(format!(
            "the settings files cannot be watched ({error}), so a change needs `recado restart`"
        ));
        (settings, Watch { _hangs_up: None })
    })
}

pub(super) fn start(
    mut sources: Sources,
    on_change: impl FnMut(Settings) + Send + 'static,
) -> io::Result<(Settings, Watch)> {
    let mut saves = FileWatcher::new()?;
    saves.watch(sources.paths().into_iter().collect());
    let settings = sources.load();
    let (handle, dropped) = UnixStream::pair()?;
    let watcher = Watcher { saves, sources, settings: settings.clone() };
    thread::Builder::new().name("settings".into()).spawn(move || {
        if let Err(error) = watcher.run(&dropped, on_change) {
            tracing::error!("the settings files are no longer watched: {error}");
        }
    })?;
    Ok((settings, Watch { _hangs_up: Some(handle) }))
}

struct Watcher {
    saves: FileWatcher,
    sources: Sources,
    settings: Settings,
}

impl Watcher {
    fn run(mut self, dropped: &UnixStream, mut on_change: impl FnMut(Settings)) -> io::Result<()> {
        while self.wait(dropped)? {
            for (path, contents) in self.saves.take_saved(source::read)? {
                self.sources.update(&path, contents);
                let settings = self.sources.settings();
                if settings != self.settings {
                    self.settings = settings.clone();
                    on_change(settings);
                }
            }
        }
        Ok(())
    }

    /// Waits until there may be something to do. False once the [`Watch`] is dropped.
    fn wait(&self, dropped: &UnixStream) -> io::Result<bool> {
        Ok(wait_readable(&[dropped.as_fd(), self.saves.as_fd()], self.saves.next_due())? != Some(0))
    }
}
