//! Reloads the host's settings files when they are saved.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::{io, thread};

use recado_ipc::home::Home;
use recado_sys::stdio::wait_readable;
use recado_sys::watch::FileWatcher;

use super::settings::Settings;
use super::source::{self, Sources};

/// A guard that stops the watcher thread when it is dropped.
#[derive(Debug)]
pub struct WatchGuard {
    _stop_on_drop: Option<UnixStream>,
}

/// Returns the settings in force, and calls `on_change` on another thread whenever they change.
pub fn watch(
    home: &Home,
    on_change: impl FnMut(Settings) + Send + 'static,
) -> (Settings, WatchGuard) {
    start(Sources::new(home), on_change).unwrap_or_else(|error| {
        let mut settings = Settings::load(home);
        settings.problems.push(format!(
            "the settings files cannot be watched ({error}), so a change needs `recado restart`"
        ));
        (settings, WatchGuard { _stop_on_drop: None })
    })
}

pub(super) fn start(
    mut sources: Sources,
    on_change: impl FnMut(Settings) + Send + 'static,
) -> io::Result<(Settings, WatchGuard)> {
    let mut files = FileWatcher::new()?;
    files.watch(sources.paths().into_iter().collect());
    let settings = sources.load();
    let (handle, stopped) = UnixStream::pair()?;
    let watcher = Watcher { files, sources, settings: settings.clone() };
    thread::Builder::new().name("settings".into()).spawn(move || {
        if let Err(error) = watcher.run(&stopped, on_change) {
            tracing::error!("the settings files are no longer watched: {error}");
        }
    })?;
    Ok((settings, WatchGuard { _stop_on_drop: Some(handle) }))
}

struct Watcher {
    files: FileWatcher,
    sources: Sources,
    settings: Settings,
}

impl Watcher {
    fn run(mut self, stopped: &UnixStream, mut on_change: impl FnMut(Settings)) -> io::Result<()> {
        while self.wait(stopped)? {
            for (path, contents) in self.files.take_saved(source::read)? {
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

    /// Blocks until a file may have changed. Returns false once the [`WatchGuard`] is dropped.
    fn wait(&self, stopped: &UnixStream) -> io::Result<bool> {
        Ok(wait_readable(&[stopped.as_fd(), self.files.as_fd()], self.files.next_due())? != Some(0))
    }
}
