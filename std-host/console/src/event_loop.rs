//! The event loop. It waits for an event, handles every queued event, and then draws one frame.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use ratatui::crossterm::event::{self, Event as Input};
use recado_api::{Command, Response, Screen, Snapshot};
use recado_ipc::home::Home;
use recado_supervisor::Client;
use recado_sys::process::{Process, Signal};
use recado_sys::signal::{SignalListener, Termination};

use super::app::{App, Effect, LayerId};
use super::attach;
use super::host::{self, Outage, Watch};
use super::terminal::Terminal;

/// A line of commentary that a [`tour`] shows above the footer.
pub struct Caption {
    /// The commentary.
    pub text: String,
    /// The name of a session to select while the caption is shown.
    pub select: Option<String>,
}

/// What the other threads send to the event loop.
pub enum Event {
    /// A batch of terminal input. The input thread reads no more until the sender is dropped,
    /// because one of these keys may hand the terminal to a session.
    Input(Vec<Input>, Sender<()>),
    Host(Result<Snapshot, Outage>),
    Screen(String, Screen),
    Response(LayerId, Box<Command>, Response),
    /// `recado attach` has exited, with this error if it failed.
    Detached(Option<String>),
    /// The host could not be started.
    HostStartFailed(String),
    Caption(Caption),
    Interrupt,
    Quit,
}

/// Runs the console until the operator quits. It does not start the host.
pub fn open(home: &Home) -> Result<()> {
    let (events, receiver) = mpsc::channel();
    run(home, events, &receiver)
}

/// Like [`open`], but shows each caption as it arrives, and also quits when the channel closes.
pub fn tour(home: &Home, captions: Receiver<Caption>) -> Result<()> {
    let (events, receiver) = mpsc::channel();
    let sender = events.clone();
    thread::spawn(move || {
        let mut caption_events = captions.into_iter().map(Event::Caption).chain([Event::Quit]);
        caption_events.try_for_each(|event| sender.send(event).ok())
    });
    run(home, events, &receiver)
}

fn run(home: &Home, events: Sender<Event>, receiver: &Receiver<Event>) -> Result<()> {
    let sender = events.clone();
    let _signals = SignalListener::spawn(move |signal| {
        let _ = sender.send(match signal {
            Termination::Interrupt => Event::Interrupt,
            Termination::Quit => Event::Quit,
        });
    })?;
    let terminal = Terminal::open().context("cannot set the terminal up")?;
    let sender = events.clone();
    thread::spawn(move || read_input(&sender).map_err(|_| sender.send(Event::Quit).ok()));

    let _snapshots = Watch::snapshots(home, events.clone());
    let app = App::default();
    let mut console = Console { home, app, terminal, events, preview: None, attachment: None };
    let result = console.run(receiver);
    if let Some(Attachment { process: Some(process), .. }) = console.attachment {
        process.signal(Signal::TERM);
    }

    result.context("cannot draw on the terminal")
}

fn read_input(events: &Sender<Event>) -> io::Result<()> {
    loop {
        let mut inputs = vec![event::read()?];
        while event::poll(Duration::ZERO)? {
            inputs.push(event::read()?);
        }
        let (pause_input, resumed) = mpsc::channel();
        if events.send(Event::Input(inputs, pause_input)).is_err() {
            return Ok(());
        }
        let _ = resumed.recv();
    }
}

struct Console<'a> {
    home: &'a Home,
    app: App,
    terminal: Terminal,
    events: Sender<Event>,
    /// The session whose terminal is being previewed, and the watch on it.
    preview: Option<(String, Watch)>,
    attachment: Option<Attachment>,
}

/// A running `recado attach`, which has the terminal until it exits.
struct Attachment {
    process: Option<Process>,
    /// Holding this pauses the console's input thread, so that it does not steal the session's
    /// keys.
    pause_input: Option<Sender<()>>,
}

impl Console<'_> {
    fn run(&mut self, receiver: &Receiver<Event>) -> io::Result<()> {
        loop {
            let mut redraw_deadline = None;
            if self.attachment.is_none() {
                self.terminal.draw(|frame| self.app.draw(frame))?;
                redraw_deadline = self.app.redraw_deadline();
            }
            if !self.run_effects()? {
                return Ok(());
            }
            self.update_preview_watch();
            let first = match redraw_deadline {
                Some(at) => receiver.recv_timeout(at.saturating_duration_since(Instant::now())),
                None => receiver.recv().map_err(RecvTimeoutError::from),
            };
            for event in first.into_iter().chain(receiver.try_iter()) {
                if !self.handle(event)? {
                    return Ok(());
                }
            }
        }
    }

    /// Returns whether to keep running.
    fn handle(&mut self, event: Event) -> io::Result<bool> {
        match event {
            Event::Input(inputs, pause_input) => {
                for input in inputs {
                    self.app.input(&input);
                    if !self.run_effects()? {
                        return Ok(false);
                    }
                    if let Some(attachment) = &mut self.attachment {
                        attachment.pause_input = Some(pause_input);
                        break;
                    }
                }
            }
            Event::Host(Ok(snapshot)) => self.app.update(snapshot),
            Event::Host(Err(outage)) => self.app.set_outage(outage),
            Event::Screen(session, screen) => self.app.set_preview(session, screen),
            Event::Response(layer_id, command, response) => {
                self.app.on_response(layer_id, &command, response)
            }
            Event::Detached(error) => {
                self.terminal.acquire()?;
                self.attachment = None;
                if let Some(error) = error {
                    self.app.show_error(error);
                }
            }
            Event::HostStartFailed(why) => self.app.show_error(why),
            Event::Caption(Caption { text, select }) => self.app.set_caption(text, select),
            // While attached, the interrupt was meant for `recado attach`.
            Event::Interrupt => return Ok(self.attachment.is_some()),
            Event::Quit => return Ok(false),
        }
        Ok(true)
    }

    /// Carries out the effects that the app has queued. Returns whether to keep running.
    fn run_effects(&mut self) -> io::Result<bool> {
        for effect in self.app.take_effects() {
            let events = self.events.clone();
            match effect {
                Effect::Send(layer_id, command) => {
                    host::send(self.home, layer_id, *command, events)
                }
                Effect::Attach(session) => {
                    self.terminal.release();
                    let process = attach::spawn(self.home, &session, events).unwrap_or_else(|it| {
                        let error = format!("cannot run `recado attach`: {it}");
                        let _ = self.events.send(Event::Detached(Some(error)));
                        None
                    });
                    self.attachment = Some(Attachment { process, pause_input: None });
                }
                Effect::StartHost => {
                    let home = self.home.clone();
                    thread::spawn(move || {
                        let error = Client::connect(&home).err()?;
                        events.send(Event::HostStartFailed(format!("{error:#}"))).ok()
                    });
                }
                Effect::Redraw => self.terminal.invalidate()?,
                Effect::Suspend => self.terminal.suspend()?,
                Effect::Quit => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Starts or stops the preview's watch, so that the host captures a terminal only while it is
    /// visible here.
    fn update_preview_watch(&mut self) {
        let wanted = self.app.previewed().filter(|_| self.attachment.is_none());
        if wanted != self.preview.as_ref().map(|(session, _)| session.as_str()) {
            let watch = |session| Watch::screens(self.home, session, self.events.clone());
            self.preview = wanted.map(|session| (session.to_owned(), watch(session)));
        }
    }
}
