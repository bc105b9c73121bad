//! The loop: it sleeps until there is an event, takes all that wait, and draws one frame.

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

use super::app::{Address, App, Order};
use super::attach;
use super::link::{self, Outage, Watch};
use super::terminal::Terminal;

/// A line of a tour.
pub struct Caption {
    pub text: String,
    /// The name of a session to show with it.
    pub select: Option<String>,
}

pub enum Event {
    /// No more is read until the sender is dropped, for these keys may lend the terminal out.
    Input(Vec<Input>, Sender<()>),
    Host(Result<Snapshot, Outage>),
    Screen(String, Screen),
    Answered(Address, Box<Command>, Response),
    /// The terminal is ours again; with a complaint, if it could not be lent.
    Back(Option<String>),
    Failed(String),
    Caption(Caption),
    Interrupt,
    Quit,
}

/// Runs the console until the operator leaves it. It does not start the host.
pub fn open(home: &Home) -> Result<()> {
    let (events, inbox) = mpsc::channel();
    run(home, events, &inbox)
}

/// The same with a line of commentary, until that ends.
pub fn tour(home: &Home, captions: Receiver<Caption>) -> Result<()> {
    let (events, inbox) = mpsc::channel();
    let relay = events.clone();
    thread::spawn(move || {
        let mut script = captions.into_iter().map(Event::Caption).chain([Event::Quit]);
        script.try_for_each(|event| relay.send(event).ok())
    });
    run(home, events, &inbox)
}

fn run(home: &Home, events: Sender<Event>, inbox: &Receiver<Event>) -> Result<()> {
    let relay = events.clone();
    let _signals = SignalListener::spawn(move |signal| {
        let _ = relay.send(match signal {
            Termination::Interrupt => Event::Interrupt,
            Termination::Quit => Event::Quit,
        });
    })?;
    let terminal = Terminal::open().context("cannot set the terminal up")?;
    let relay = events.clone();
    thread::spawn(move || read_input(&relay).map_err(|_| relay.send(Event::Quit).ok()));

    let _snapshots = Watch::snapshots(home, events.clone());
    let app = App::default();
    let mut console = Console { home, app, terminal, events, preview: None, loan: None };
    let outcome = console.serve(inbox);
    if let Some(Loan { process: Some(process), .. }) = console.loan {
        process.signal(Signal::TERM);
    }

    outcome.context("cannot draw on the terminal")
}

fn read_input(events: &Sender<Event>) -> io::Result<()> {
    loop {
        let mut inputs = vec![event::read()?];
        while event::poll(Duration::ZERO)? {
            inputs.push(event::read()?);
        }
        let (turn, done) = mpsc::channel();
        if events.send(Event::Input(inputs, turn)).is_err() {
            return Ok(());
        }
        let _ = done.recv();
    }
}

struct Console<'a> {
    home: &'a Home,
    app: App,
    terminal: Terminal,
    events: Sender<Event>,
    /// The session whose terminal is followed.
    preview: Option<(String, Watch)>,
    loan: Option<Loan>,
}

/// The terminal is a session's.
struct Loan {
    process: Option<Process>,
    /// Keeps our own reader away from the keys.
    turn: Option<Sender<()>>,
}

impl Console<'_> {
    fn serve(&mut self, inbox: &Receiver<Event>) -> io::Result<()> {
        loop {
            let mut alarm = None;
            if self.loan.is_none() {
                self.terminal.draw(|frame| self.app.draw(frame))?;
                alarm = self.app.alarm();
            }
            if !self.obey()? {
                return Ok(());
            }
            self.follow_preview();
            let first = match alarm {
                Some(alarm) => inbox.recv_timeout(alarm.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(RecvTimeoutError::from),
            };
            for event in first.into_iter().chain(inbox.try_iter()) {
                if !self.handle(event)? {
                    return Ok(());
                }
            }
        }
    }

    /// Tells whether to go on.
    fn handle(&mut self, event: Event) -> io::Result<bool> {
        match event {
            Event::Input(inputs, turn) => {
                for input in inputs {
                    self.app.input(&input);
                    if !self.obey()? {
                        return Ok(false);
                    }
                    if let Some(loan) = &mut self.loan {
                        loan.turn = Some(turn);
                        break;
                    }
                }
            }
            Event::Host(Ok(snapshot)) => self.app.update(snapshot),
            Event::Host(Err(outage)) => self.app.lose(outage),
            Event::Screen(session, screen) => self.app.preview(session, screen),
            Event::Answered(asker, command, response) => self.app.answer(asker, &command, response),
            Event::Back(complaint) => {
                self.terminal.take()?;
                self.loan = None;
                if let Some(complaint) = complaint {
                    self.app.fail(complaint);
                }
            }
            Event::Failed(why) => self.app.fail(why),
            Event::Caption(Caption { text, select }) => self.app.caption(text, select),
            // During a loan it was meant for the borrower.
            Event::Interrupt => return Ok(self.loan.is_some()),
            Event::Quit => return Ok(false),
        }
        Ok(true)
    }

    /// Carries out the app's orders, and tells whether to go on.
    fn obey(&mut self) -> io::Result<bool> {
        for order in self.app.take_orders() {
            let events = self.events.clone();
            match order {
                Order::Ask(asker, command) => link::ask(self.home, asker, *command, events),
                Order::Attach(session) => {
                    self.terminal.lend();
                    let process = attach::begin(self.home, &session, events).unwrap_or_else(|it| {
                        let complaint = format!("cannot run `recado attach`: {it}");
                        let _ = self.events.send(Event::Back(Some(complaint)));
                        None
                    });
                    self.loan = Some(Loan { process, turn: None });
                }
                Order::StartHost => {
                    let home = self.home.clone();
                    thread::spawn(move || {
                        let error = Client::connect(&home).err()?;
                        events.send(Event::Failed(format!("{error:#}"))).ok()
                    });
                }
                Order::Redraw => self.terminal.wipe()?,
                Order::Suspend => self.terminal.suspend()?,
                Order::Quit => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The host looks at a terminal only while it is on show here.
    fn follow_preview(&mut self) {
        let wanted = self.app.previewed().filter(|_| self.loan.is_none());
        if wanted != self.preview.as_ref().map(|(session, _)| session.as_str()) {
            let watch = |session| Watch::screens(self.home, session, self.events.clone());
            self.preview = wanted.map(|session| (session.to_owned(), watch(session)));
        }
    }
}
