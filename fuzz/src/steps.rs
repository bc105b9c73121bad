//! What guests, a peer host and the operator do to a broker. Unlike in the simulation, the guests
//! and the peer follow no protocol: they send whatever a frame can hold.

use std::env;
use std::fmt::Debug;
use std::sync::LazyLock;

use recado_core::hosts::PeerEvent;
use recado_core::wire::{Caller, Request};
use recado_core::{
    Brakes, Broker, Call, CallId, Checked, Code, Config, Connection, Digest, Inbound, Incoming,
    Input, LandingMode, LandingStep, Machine, MachineId, MachineRole, MessageId, NewSession, Party,
    Policy, PromptId, Proposal, Reach, Screening, ScreeningResult, SessionId, Span, StepOutcome,
    Work,
};
use recado_proptests::{CallHandle, LAB, LOCAL, Records, Size, TestHost, VM, commit};

use crate::ByteSource;

/// What a fuzz target drives: a broker with a world and a clock.
pub trait Target {
    fn broker(&self) -> &Broker<'_>;
    fn records(&self) -> &Records;
    fn give(&mut self, input: Input<'_>);
    fn pass(&mut self, span: Span);
    fn crash(&mut self);
    fn configure(&mut self, change: impl FnOnce(&mut Config, &mut [Machine]));
}

/// Prints a step if `FUZZ_TRACE` is set, to show how a failure came about.
pub fn trace(step: &dyn Debug) {
    static ON: LazyLock<bool> = LazyLock::new(|| env::var_os("FUZZ_TRACE").is_some());
    if *ON {
        eprintln!("{step:?}");
    }
}

/// A host with three sessions on two machines. Its third machine may be a peer host.
pub fn new_host(source: &mut ByteSource) -> TestHost {
    let mut host = TestHost::new(source.of(&[Size::Large, Size::Small]));
    host.machines[2].role = source.of(&[MachineRole::Guest, MachineRole::Far, MachineRole::Near]);
    TestHost::configure(&mut host);
    host.connect(VM);
    host.run("ann");
    host.run_in(LOCAL, "/src/api", None);
    host.run_in(VM, "/src/web", Some("bob"));
    host
}

/// A `TestHost` also checks each input against the promises.
impl Target for TestHost {
    fn broker(&self) -> &Broker<'_> {
        self.broker()
    }

    fn records(&self) -> &Records {
        &self.store.records
    }

    /// Also checks that a link can create messages only from parties at its other end.
    fn give(&mut self, input: Input<'_>) {
        trace(&input);
        let first = MessageId(self.broker().next_id());
        let _ = self.input(input);
        let (Input::Call(Incoming { machine, .. })
        | Input::Report(machine, ..)
        | Input::FromPeer(machine, ..)) = input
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
    calls: Vec<(CallHandle, Call<'static>)>,
}

impl Player {
    /// Plays one step. One that finds nothing to act on does nothing.
    pub fn play(&mut self, target: &mut impl Target, source: &mut ByteSource) -> Option<()> {
        source.prefer_ids_in(target.records());
        let kind = source.byte() % 36;
        let id: SessionId = source.arbitrary();
        let own = target.records().sessions.get(&id).map_or(LOCAL, |it| it.machine);
        let machine = if source.one_in(16) { source.arbitrary() } else { own };
        match kind {
            0..10 => {
                let caller =
                    if source.one_in(16) { source.arbitrary() } else { Caller::Session(id) };
                let id = CallId { link: 7, number: self.calls.len() as u32 };
                self.calls.push((CallHandle { machine, caller, id }, source.arbitrary()));
                call(target, source, self.calls.last()?.clone(), false)?;
            }
            10..13 => {
                let unread = target.broker().unread(id).map(|it| it.id).take(8).collect();
                let (caller, id) = (Caller::Session(id), CallId { link: 8, number: 0 });
                call(
                    target,
                    source,
                    (CallHandle { machine, caller, id }, Call::Read(unread)),
                    false,
                )?;
            }
            13 => {
                let (handle, first) = self.earlier(source)?;
                let again = if source.one_in(4) { source.arbitrary() } else { first };
                call(target, source, (handle, again), true)?;
            }
            14 => {
                let (CallHandle { machine, caller, id }, _) = self.earlier(source)?;
                let closed = Input::Closed(machine, caller, id.link);
                target.give(source.of(&[Input::Abandon(machine, caller, id), closed]));
            }
            15..18 => {
                link(target, machine, MachineRole::Guest)?;
                target.give(Input::Report(machine, id, source.arbitrary()));
            }
            18..23 => {
                link(target, LAB, MachineRole::Far)
                    .or_else(|| link(target, LAB, MachineRole::Near))?;
                target.give(Input::FromPeer(LAB, &source.arbitrary(), screening_result(source)));
            }
            23..26 => {
                self.earlier(source).and_then(|(_, call)| finish_job(target, source, call))?
            }
            26..28 => target.give(operator(source, id, machine)),
            28 => target.configure(|config, machines| settings(source, config, machines)),
            29 => match (source.byte() % 4, source.arbitrary()) {
                (0, _) => target.crash(),
                (1, machine) => target.give(Input::Connected(machine)),
                (2, machine) => target.give(Input::Disconnected(machine)),
                _ => target.give(Input::StartFailed(VM, "no such domain")),
            },
            32..35 => target.give(landing(source, target.broker(), id)?),
            35 => {
                let prompt = target.broker().prompts(id).first().map_or(PromptId(id.0), |it| it.id);
                target.give(Input::AnswerPrompt { prompt, allow: source.arbitrary() })
            }
            _ => target.pass(Span::seconds(source.of(&[1, 5, 25, 60, 200, 660, 90_000]))),
        }
        Some(())
    }

    fn earlier(&self, source: &mut ByteSource) -> Option<(CallHandle, Call<'static>)> {
        self.calls
            .iter()
            .nth_back(usize::from(source.byte()).checked_rem(self.calls.len())?)
            .cloned()
    }
}

/// Advances a machine's handshake, if it has this role. A real host accepts frames only on such a
/// link.
fn link(target: &mut impl Target, machine: MachineId, role: MachineRole) -> Option<()> {
    target.broker().machine(machine).filter(|it| it.role == role)?;
    if matches!(target.broker().connection(machine), Connection::Off | Connection::Starting) {
        target.give(Input::Connected(machine));
    } else if target.broker().connection(machine) == Connection::Connecting {
        target.give(match role {
            MachineRole::Guest => Input::Synced(machine),
            _ => Input::FromPeer(machine, &PeerEvent::Synced, None),
        });
    }
    Some(())
}

fn call(
    target: &mut impl Target,
    source: &mut ByteSource,
    (CallHandle { machine, caller, id }, call): (CallHandle, Call<'_>),
    again: bool,
) -> Option<()> {
    link(target, machine, MachineRole::Guest)?;
    let waited = if again { source.arbitrary() } else { Span::ZERO };
    let request = &Request { number: id.number, again, waited, call };
    let (link, orphaned, screened) = (id.link, source.one_in(16), screening_result(source));
    target.give(Input::Call(Incoming { machine, caller, link, orphaned, request, screened }));
    Some(())
}

fn screening_result(source: &mut ByteSource) -> Option<ScreeningResult> {
    let roll = source.byte() % 16;
    let (flagged, hidden_path, secret) = (roll == 13, roll == 12, roll == 11);
    (roll < 14).then_some(ScreeningResult {
        flagged,
        flagged_file: roll == 10,
        hidden_path,
        secret,
    })
}

/// Reports the end of screening or copying, or an operator's decision, whether or not the message
/// is waiting for it.
fn finish_job(target: &mut impl Target, source: &mut ByteSource, call: Call<'_>) -> Option<()> {
    let envelope = *target.records().envelopes.get(&source.arbitrary())?;
    let (to, message, always) = (envelope.to.session()?, envelope.id, source.one_in(4));
    target.give(match source.byte() % 6 {
        0 => Input::Screened(to, message, screening_result(source)?),
        1 => Input::Copied(to, message),
        2 => Input::Failed(to, message, source.of(&[Code::NoSpace, Code::Unavailable])),
        3 => Input::Approve { message, always },
        4 if call.kind() == Some(envelope.kind) => {
            Input::ApproveLate { message, call: &call, always }
        }
        _ => Input::Deny(message),
    });
    Some(())
}

fn operator(source: &mut ByteSource, id: SessionId, machine: MachineId) -> Input<'static> {
    let opening = |source: &mut ByteSource| NewSession {
        machine: source.arbitrary(),
        folder: source.arbitrary(),
        nickname: source.arbitrary(),
        access: source.arbitrary(),
    };
    match source.byte() % 9 {
        0 => Input::Run(opening(source)),
        1 => Input::Join(opening(source), source.arbitrary()),
        2 => Input::Name(id, source.arbitrary()),
        3 => Input::Resume(id),
        4 => Input::Archive(id),
        5 => Input::Restore(id),
        6 => Input::Project(machine, id, policy(source)),
        7 => Input::SetAccess(id, source.arbitrary()),
        _ => Input::Set(id, policy(source)),
    }
}

/// Asks for a session's work to land, or decides on its landing, or reports any outcome of a step.
fn landing(
    source: &mut ByteSource,
    broker: &Broker<'_>,
    author: SessionId,
) -> Option<Input<'static>> {
    use StepOutcome::*;
    let session = broker.session(author).filter(|it| it.remote_id.is_none())?;
    let delegation = broker.exchanges_of(author).find(|it| it.worker == author && !it.request);
    let work =
        delegation.map(Work::from).or(session.parent.is_none().then(|| Work::alone(author)))?;
    let head = commit(source.of(&[1, 2]));
    Some(match (source.byte() % 12, broker.landing_of(author)) {
        (0, _) => Input::BringBack(work),
        (1, _) => Input::BranchAt(author, head),
        (2, _) => Input::WorkChanged,
        (3, _) | (_, None) => Input::Merge(Proposal {
            work,
            requester: source
                .maybe(&[work.asker.unwrap_or(author)])
                .map_or(Party::Operator, Party::from),
            call: CallId { link: 9, number: source.byte().into() },
            machine: source.of(&[LOCAL, VM]),
            target: Digest::of([source.of(&["main", "release"])]),
            head,
            options: Digest::default(),
            mode: source.of(&[LandingMode::Auto, LandingMode::Ask]),
            secret: source.one_in(8),
            protected: source.one_in(8),
            out_of_scope: source.one_in(8),
            into_own_branch: source.one_in(8),
        }),
        (4, Some(it)) => Input::ApproveLanding(it.id),
        (5, Some(it)) => Input::DenyLanding(it.id),
        (_, Some(it)) => {
            let passed = Passed(Checked { onto: commit(3), commit: commit(4) });
            let landed = Landed { is_latest: source.arbitrary() };
            let outcomes = [
                passed,
                landed,
                Conflict,
                CheckFailed,
                BranchMoved,
                TargetMoved,
                Blocked,
                Clear,
                Error,
            ];
            let step = source.of(&[LandingStep::Check, LandingStep::Advance, LandingStep::Probe]);
            Input::StepDone(it.id, step, source.of(&outcomes))
        }
    })
}

fn policy(source: &mut ByteSource) -> Policy {
    Policy {
        inbound: source.maybe(&[Inbound::Hold, Inbound::Refuse]),
        send: source.arbitrary(),
        list: source.arbitrary(),
        isolate_machines: source.arbitrary(),
        screening: source.maybe(Screening::ALL),
        hold_expiry: source.arbitrary(),
        renotify_after: source.maybe(&[Span::seconds(1), Span::minutes(60), Span::FOREVER]),
    }
}

fn settings(source: &mut ByteSource, config: &mut Config, machines: &mut [Machine]) {
    match source.byte() % 4 {
        0 => config.user = policy(source),
        1 => config.managed = policy(source),
        2 => {
            config.brakes = Brakes {
                burst: source.arbitrary(),
                rate_per_minute: source.arbitrary(),
                duplicate_window: source.arbitrary(),
                ping_pong: source.arbitrary(),
                max_delegates: source.arbitrary(),
                max_exchanges: source.arbitrary(),
            }
        }
        _ => {
            machines[source.of(&[0, 1])].reach =
                source.arbitrary::<Option<_>>().map_or(Reach::All, Reach::Only)
        }
    }
}
