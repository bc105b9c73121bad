//! Tests of the loop brake: teams that would continue for ever, and a lead that does real work for
//! just as long.

use recado_core::wire::{Caller, Report};
use recado_core::{
    Access, Activity, Brakes, Call, Envelope, Hold, Input, Kind, NewSession, SessionId, Span,
    Status, Verdict,
};

use super::{Coverage, FAR, MACHINES, NEAR, Side, Simulation};
use crate::{LOCAL, SeededRng, Size, tool};

/// What an agent does each time that it has mail, besides replying to what asks for a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Behaviour {
    /// Writes to the next agent, which may be itself.
    Forwards,
    /// Writes back to the sender.
    Replies,
    /// Writes to everyone.
    AnswersAll,
    /// Writes to the next agent, and asks to be notified when that goes idle.
    Watches,
    /// Makes a request of the next agent.
    Requests,
    /// Sends back every delivery.
    Steers,
    /// Asks its asker another question, and never delivers.
    Asks,
    /// Delivers again in every request that it has ever had.
    Redelivers,
    /// Starts a delegate, and cancels the delegation on its delivery.
    Delegates,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    side: Side,
    id: SessionId,
    behaviour: Behaviour,
}

/// Runs a random team whose members never stop by themselves. Returns how many times a member was
/// woken, and whether a loop was held. Panics if the team does not come to rest.
pub fn runaway_team(seed: u64) -> (usize, bool) {
    use Behaviour::*;
    let coverage = &mut Coverage::default();
    let mut it = Simulation::quiet(seed, coverage, |rng| rng.of([3, 10, 40]));
    let size = 1 + it.rng.below(5);
    let mut team = Vec::new();
    for index in 0..size {
        // A session on the far host can only reply.
        let (side, behaviour) = match index > 0 && it.rng.one_in(6) {
            true => (FAR, it.rng.of([Replies, Asks])),
            false => (
                NEAR,
                it.rng.of([
                    Forwards, Forwards, AnswersAll, AnswersAll, Replies, Watches, Requests, Steers,
                    Asks, Redelivers, Delegates,
                ]),
            ),
        };
        team.push(Member { side, id: it.start(side), behaviour });
    }
    it.update_listing();
    it.flow();
    let (first, pace) = (team[0].id.to_string(), it.rng.of([1, 60, 3000]));
    it.call(NEAR, LOCAL, Caller::Operator, &tool::send(&first, "begin"));

    // Each wake-up sends a message or two, and each of those is a hop further than its cause.
    let most = 400 * size;
    let (mut woken, mut was_held, mut rest) = (0, false, 0);
    while rest < 12 {
        it.flow();
        let before = woken;
        for (index, &member) in team.iter().enumerate() {
            let mail = it.wake(member.side, member.id);
            if !mail.is_empty() {
                woken += 1;
                it.react(member, team[(index + 1) % size], &mail, woken);
            }
        }
        it.serve_delegates();
        let mut held = it.nodes.iter().flat_map(|node| node.host.broker().held());
        was_held |= held.any(|it| it.hold == Some(Hold::PingPong));
        drop(held);
        assert!(woken < most, "a loop never stops: {team:?}");
        if it.rng.one_in(50) {
            let side = it.rng.of([NEAR, FAR]);
            it.host_crashes(side);
            [NEAR, FAR].into_iter().for_each(|side| _ = it.links_return(side));
            it.flow();
        }
        // While nobody is woken, take long steps, so that every hold expires and every reminder is
        // sent.
        rest = if woken == before { rest + 1 } else { 0 };
        it.pass(Span::seconds(if rest > 0 { 400 } else { pace }));
    }
    (woken, was_held)
}

/// Runs a lead that is prompted once, and completes this many delegations, each with questions and
/// steers. It may start the next ones before it closes the last. Returns how many messages were
/// held.
pub fn honest_lead(seed: u64, delegations: usize) -> usize {
    let coverage = &mut Coverage::default();
    let mut it = Simulation::quiet(seed, coverage, |_| Brakes::default().ping_pong);
    let (lead, reviewer, ahead) = (it.start(NEAR), it.start(NEAR), it.rng.below(4));
    it.nodes[NEAR].guest(LOCAL).report(lead, Report::Prompted);
    let mut held = 0;
    let mut does = |it: &mut Simulation<'_>, id, call: &Call<'_>| {
        it.call_ok(NEAR, id, call);
        held += it.nodes[NEAR].host.broker().held().count();
    };
    for number in 0..delegations + ahead {
        if number < delegations {
            does(&mut it, lead, &tool::delegate("work"));
        }
        let mut open = it.nodes[NEAR].host.broker().exchanges().filter(|it| !it.request);
        let oldest =
            open.next().filter(|_| number >= ahead).map(|it| (it.id.to_string(), it.worker));
        drop(open);
        let Some((id, worker)) = oldest else { continue };
        it.wake(NEAR, worker);
        for _ in 0..it.rng.below(4) {
            does(
                &mut it,
                worker,
                &Call::Ask { question: "which?", exchange: None, timeout: Span::ZERO },
            );
            let Some(ask) = it.wake(NEAR, lead).pop() else { return held };
            does(&mut it, lead, &tool::answer(&ask.id.to_string(), "that"));
            does(&mut it, worker, &tool::report("halfway"));
            does(&mut it, lead, &tool::steer(&id, "and this"));
            it.wake(NEAR, worker);
        }
        does(&mut it, worker, &tool::deliver("done"));
        does(&mut it, lead, &request(&reviewer.to_string(), "review it"));
        it.wake(NEAR, reviewer);
        does(&mut it, reviewer, &tool::deliver("fine"));
        it.wake(NEAR, lead);
        does(&mut it, lead, &tool::close(&id, Verdict::Accepted));
        assert_eq!(it.nodes[NEAR].host.status(&id), Status::Accepted, "delegation {number}");
    }
    held
}

/// A request that does not wait for its reply.
fn request<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::Request { to, text, files: Default::default(), timeout: Span::ZERO }
}

impl<'t> Simulation<'t> {
    /// Two linked hosts with no faults, where `ping_pong` is the only brake.
    fn quiet(
        seed: u64,
        coverage: &'t mut Coverage,
        ping_pong: impl Fn(&mut SeededRng) -> u32,
    ) -> Self {
        let mut it =
            Self::new([Size::Large; 2], SeededRng::from(u128::from(seed)).fork(), coverage);
        let ping_pong = ping_pong(&mut it.rng);
        for side in [NEAR, FAR] {
            let brakes =
                Brakes { burst: 0, duplicate_window: Span::ZERO, ping_pong, ..Brakes::default() };
            it.nodes[side].host.config.brakes = brakes;
            it.configure(side);
            MACHINES.into_iter().for_each(|machine| it.connect(side, machine));
        }
        it.open_tunnel();
        it.flow();
        it
    }

    fn start(&mut self, side: Side) -> SessionId {
        let opening = NewSession {
            machine: LOCAL,
            folder: "/src/api",
            nickname: None,
            access: Access::Prompts,
        };
        let id = self.step(side, Input::Run(opening)).ok().flatten().expect("it starts");
        self.flow();
        // Put all sessions in one class, whatever their guests have claimed.
        _ = self.step(side, Input::SetAccess(id, Access::Prompts));
        id
    }

    fn call_ok(&mut self, side: Side, id: SessionId, call: &Call<'_>) {
        self.call(side, LOCAL, Caller::Session(id), call);
        self.flow();
    }

    /// Ends an agent's turn. If it then gets a notice, returns the mail that it reads.
    fn wake(&mut self, side: Side, id: SessionId) -> Vec<Envelope> {
        let guest = self.nodes[side].guest(LOCAL);
        let Some(agent) = guest.agents.get_mut(&id) else { return Vec::new() };
        agent.presence.activity = Activity::Idle;
        guest.report_state(id);
        self.flow();
        let mail = self.nodes[side].host.broker().unread(id).copied().collect();
        let noticed = self.type_notice(side, LOCAL, id);
        self.flow();
        noticed.map_or_else(Vec::new, |()| mail)
    }

    /// Has every delegate read its brief, and deliver.
    fn serve_delegates(&mut self) {
        let open = self.nodes[NEAR].host.broker().exchanges().filter(|it| !it.request);
        for worker in Vec::from_iter(open.map(|it| it.worker)) {
            if !self.wake(NEAR, worker).is_empty() {
                self.call_ok(NEAR, worker, &tool::deliver("done"));
            }
        }
    }

    fn react(
        &mut self,
        Member { side, id, behaviour }: Member,
        next: Member,
        mail: &[Envelope],
        round: usize,
    ) {
        let (broker, text) = (self.nodes[side].host.broker(), &format!("text {round}"));
        let proxy = broker.mirrored().find(|it| next.side == FAR && it.remote_id == Some(next.id));
        let next = &proxy.map_or(next.id, |it| it.id).to_string();
        let own: Vec<_> = broker
            .exchanges_of(id)
            .map(|it| (it.id.to_string(), it.asker == id, it.phase))
            .collect();
        let writer = mail.iter().rev().find_map(|it| it.from.session()).unwrap_or(id).to_string();

        let asks: Vec<_> =
            mail.iter().filter(|it| it.kind == Kind::Ask).map(|it| it.id.to_string()).collect();
        let mut calls: Vec<_> = asks.iter().map(|ask| tool::answer(ask, text)).collect();
        for (exchange, is_asker, phase) in &own {
            let (named, is_delivered) = (Some(&**exchange), *phase == Status::Delivered);
            calls.extend(match (is_asker, behaviour) {
                (true, Behaviour::Steers) if is_delivered => Some(tool::steer(exchange, text)),
                (true, Behaviour::Delegates) if is_delivered => Some(tool::cancel(exchange)),
                (true, _) => None,
                (false, Behaviour::Asks) => {
                    Some(Call::Ask { question: text, exchange: named, timeout: Span::ZERO })
                }
                (false, _) => {
                    (behaviour == Behaviour::Redelivers || !is_delivered).then(|| Call::Deliver {
                        summary: text,
                        files: Default::default(),
                        exchange: named,
                        checkout: None,
                        commit: None,
                    })
                }
            });
        }
        calls.extend(match behaviour {
            Behaviour::Forwards => Some(tool::send(next, text)),
            Behaviour::Replies => Some(tool::send(&writer, text)),
            Behaviour::AnswersAll => Some(tool::send(":all", text)),
            Behaviour::Watches => Some(tool::send_watched(next, text)),
            Behaviour::Requests => Some(request(next, text)),
            Behaviour::Delegates => Some(tool::delegate(text)),
            // These behaviours loop within one request.
            _ => own.iter().all(|it| !it.1).then(|| request(next, text)),
        });
        calls.iter().for_each(|call| self.call_ok(side, id, call));
    }
}
