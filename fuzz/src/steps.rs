//! What guests, another host and the operator do to a broker. Unlike those of the simulation, these
//! guests and this host keep to no protocol: they say whatever a frame can hold.

use std::env;
use std::fmt::Debug;
use std::sync::LazyLock;

use recado_core::hosts::Tidings;
use recado_core::wire::{Caller, Request};
use recado_core::{
    Brakes, Broker, Call, CallId, Code, Config, Connection, Inbound, Incoming, Input, Machine,
    MachineId, MessageId, Opening, Party, Policy, Reach, Role, Screened, Screening, SessionId,
    Span,
};
use recado_proptests::{LAB, LOCAL, Records, Scene, Size, Ticket, VM};

use crate::Dice;

/// A broker with a world and a clock.
pub trait Host {
    fn broker(&self) -> &Broker<'_>;
    fn records(&self) -> &Records;
    fn give(&mut self, input: Input<'_>);
    fn pass(&mut self, span: Span);
    fn crash(&mut self);
    fn configure(&mut self, change: impl FnOnce(&mut Config, &mut [Machine]));
}

/// Prints a step if `FUZZ_TRACE` is set, to tell the story of a finding.
pub fn trace(step: &dyn Debug) {
    static ON: LazyLock<bool> = LazyLock::new(|| env::var_os("FUZZ_TRACE").is_some());
    if *ON {
        eprintln!("{step:?}");
    }
}

/// Three sessions on two machines. The third machine may be another host.
pub fn scene(dice: &mut Dice) -> Scene {
    let mut scene = Scene::new(dice.of(&[Size::Roomy, Size::Small]));
    scene.machines[2].role = dice.of(&[Role::Guest, Role::Far, Role::Near]);
    Scene::configure(&mut scene);
    scene.connect(VM);
    scene.run("ann");
    scene.run_in(LOCAL, "/src/api", None);
    scene.run_in(VM, "/src/web", Some("bob"));
    scene
}

/// Each input is also checked against the scene's promises.
impl Host for Scene {
    fn broker(&self) -> &Broker<'_> {
        self.broker()
    }

    fn records(&self) -> &Records {
        &self.store.records
    }

    /// Whatever a link says, it speaks only for those at its other end.
    fn give(&mut self, input: Input<'_>) {
        trace(&input);
        let first = MessageId(self.broker().next_id());
        let _ = self.input(input);
        let (Input::Call(Incoming { machine, .. })
        | Input::Report(machine, ..)
        | Input::Heard(machine, ..)) = input
        else {
            return;
        };
        for (_, envelope) in self.records().envelopes.range(first..) {
            let home = match envelope.from {
                Party::Session(id) => self.records().sessions[&id].machine,
                Party::Script(home) => home,
                Party::Operator => LOCAL,
                Party::Recado => continue,
            };
            assert_eq!(home, machine, "{input:?} is taken for another's: {envelope:?}");
        }
    }

    fn pass(&mut self, span: Span) {
        trace(&span);
        self.pass(span);
    }

    fn crash(&mut self) {
        trace(&"crash");
        self.crash();
    }

    fn configure(&mut self, change: impl FnOnce(&mut Config, &mut [Machine])) {
        change(&mut self.config, &mut self.machines);
        trace(&(&self.config, &self.machines));
        self.configure();
    }
}

/// Plays steps, and remembers their calls.
#[derive(Default)]
pub struct Player {
    calls: Vec<(Ticket, Call<'static>)>,
}

impl Player {
    /// Plays one step. One that finds nothing to act on does nothing.
    pub fn play(&mut self, host: &mut impl Host, dice: &mut Dice) -> Option<()> {
        dice.look_at(host.records());
        let kind = dice.byte() % 32;
        let id: SessionId = dice.roll();
        let own = host.records().sessions.get(&id).map_or(LOCAL, |it| it.machine);
        let machine = if dice.one_in(16) { dice.roll() } else { own };
        match kind {
            0..10 => {
                let caller = if dice.one_in(16) { dice.roll() } else { Caller::Session(id) };
                let id = CallId { link: 7, number: self.calls.len() as u32 };
                self.calls.push((Ticket { machine, caller, id }, dice.roll()));
                call(host, dice, self.calls.last()?.clone(), false)?;
            }
            10..13 => {
                let unread = host.broker().unread(id).map(|it| it.id).take(8).collect();
                let (caller, id) = (Caller::Session(id), CallId { link: 8, number: 0 });
                call(host, dice, (Ticket { machine, caller, id }, Call::Read(unread)), false)?;
            }
            13 => {
                let (ticket, first) = self.earlier(dice)?;
                let again = if dice.one_in(4) { dice.roll() } else { first };
                call(host, dice, (ticket, again), true)?;
            }
            14 => {
                let (Ticket { machine, caller, id }, _) = self.earlier(dice)?;
                let closed = Input::Closed(machine, caller, id.link);
                host.give(dice.of(&[Input::Abandon(machine, caller, id), closed]));
            }
            15..18 => {
                link(host, machine, Role::Guest)?;
                host.give(Input::Report(machine, id, dice.roll()));
            }
            18..23 => {
                link(host, LAB, Role::Far).or_else(|| link(host, LAB, Role::Near))?;
                host.give(Input::Heard(LAB, &dice.roll(), verdict(dice)));
            }
            23..26 => self.earlier(dice).and_then(|(_, call)| work_ends(host, dice, call))?,
            26..28 => host.give(operator(dice, id, machine)),
            28 => host.configure(|config, machines| settings(dice, config, machines)),
            29 => match (dice.byte() % 4, dice.roll()) {
                (0, _) => host.crash(),
                (1, machine) => host.give(Input::Connected(machine)),
                (2, machine) => host.give(Input::Disconnected(machine)),
                _ => host.give(Input::StartFailed(VM, "no such domain")),
            },
            _ => host.pass(Span::seconds(dice.of(&[1, 5, 25, 60, 200, 660, 90_000]))),
        }
        Some(())
    }

    fn earlier(&self, dice: &mut Dice) -> Option<(Ticket, Call<'static>)> {
        self.calls.iter().nth_back(usize::from(dice.byte()).checked_rem(self.calls.len())?).cloned()
    }
}

/// Has a machine be linked, if it has this role. A real host takes frames from no other.
fn link(host: &mut impl Host, machine: MachineId, role: Role) -> Option<()> {
    host.broker().machine(machine).filter(|it| it.role == role)?;
    if matches!(host.broker().connection(machine), Connection::Off | Connection::Starting) {
        host.give(Input::Connected(machine));
    } else if host.broker().connection(machine) == Connection::Connecting {
        host.give(match role {
            Role::Guest => Input::RollCalled(machine),
            _ => Input::Heard(machine, &Tidings::RollCalled, None),
        });
    }
    Some(())
}

fn call(
    host: &mut impl Host,
    dice: &mut Dice,
    (Ticket { machine, caller, id }, call): (Ticket, Call<'_>),
    again: bool,
) -> Option<()> {
    link(host, machine, Role::Guest)?;
    let waited = if again { dice.roll() } else { Span::ZERO };
    let request = &Request { number: id.number, again, waited, call };
    let (link, orphaned, screened) = (id.link, dice.one_in(16), verdict(dice));
    host.give(Input::Call(Incoming { machine, caller, link, orphaned, request, screened }));
    Some(())
}

fn verdict(dice: &mut Dice) -> Option<Screened> {
    let roll = dice.byte() % 16;
    let (flagged, hidden_path, secret) = (roll == 13, roll == 12, roll == 11);
    (roll < 14).then_some(Screened { flagged, hidden_path, secret })
}

/// Screening, copying or the operator has done with a message, whether or not it waits for that.
fn work_ends(host: &mut impl Host, dice: &mut Dice, call: Call<'_>) -> Option<()> {
    let envelope = *host.records().envelopes.get(&dice.roll())?;
    let (to, message, always) = (envelope.to.session()?, envelope.id, dice.one_in(4));
    host.give(match dice.byte() % 6 {
        0 => Input::Screened(to, message, verdict(dice)?),
        1 => Input::Copied(to, message),
        2 => Input::Failed(to, message, dice.of(&[Code::NoSpace, Code::Unavailable])),
        3 => Input::Approve { message, always },
        4 if call.kind() == Some(envelope.kind) => Input::Overrule { message, call: &call, always },
        _ => Input::Deny(message),
    });
    Some(())
}

fn operator(dice: &mut Dice, id: SessionId, machine: MachineId) -> Input<'static> {
    let opening = |dice: &mut Dice| Opening {
        machine: dice.roll(),
        folder: dice.roll(),
        nickname: dice.roll(),
        access: dice.roll(),
    };
    match dice.byte() % 9 {
        0 => Input::Run(opening(dice)),
        1 => Input::Join(opening(dice), dice.roll()),
        2 => Input::Name(id, dice.roll()),
        3 => Input::Resume(id),
        4 => Input::Archive(id),
        5 => Input::Restore(id),
        6 => Input::Project(machine, id, policy(dice)),
        7 => Input::SetAccess(id, dice.roll()),
        _ => Input::Set(id, policy(dice)),
    }
}

fn policy(dice: &mut Dice) -> Policy {
    Policy {
        inbound: dice.maybe(&[Inbound::Hold, Inbound::Refuse]),
        send: dice.roll(),
        list: dice.roll(),
        isolate_machines: dice.roll(),
        screening: dice.maybe(Screening::ALL),
        hold_expiry: dice.roll(),
        renotify_after: dice.maybe(&[Span::seconds(1), Span::minutes(60), Span::FOREVER]),
    }
}

fn settings(dice: &mut Dice, config: &mut Config, machines: &mut [Machine]) {
    match dice.byte() % 4 {
        0 => config.user = policy(dice),
        1 => config.managed = policy(dice),
        2 => {
            config.brakes = Brakes {
                burst: dice.roll(),
                rate_per_minute: dice.roll(),
                duplicate_window: dice.roll(),
                ping_pong: dice.roll(),
                max_delegates: dice.roll(),
            }
        }
        _ => {
            machines[dice.of(&[0, 1])].reach =
                dice.roll::<Option<_>>().map_or(Reach::All, Reach::Only)
        }
    }
}
