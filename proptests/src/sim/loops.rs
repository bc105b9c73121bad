//! Teams that would go on for ever, and a lead that works honestly for just as long.

use recado_core::wire::{Caller, Report};
use recado_core::{
    Access, Activity, Brakes, Call, Envelope, Hold, Input, Kind, Opening, SessionId, Span, Status,
    Verdict,
};

use super::{FAR, MACHINES, NEAR, Side, Simulation, Tally};
use crate::{LOCAL, Move, Size, tool};

/// What an agent does each time that it has mail, besides replying to what asks for a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    /// It writes to the next agent, which may be itself.
    Forwards,
    /// It writes to whoever wrote.
    Replies,
    /// It writes to the next agent, and is woken when that has read it.
    Watches,
    /// It makes a request of the next agent.
    Requests,
    /// It sends back every delivery.
    Steers,
    /// It asks its asker once more, and never delivers.
    Asks,
    /// It delivers once more in each request that it has ever had.
    Redelivers,
    /// It starts a delegate, and cancels that when it delivers.
    Delegates,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    side: Side,
    id: SessionId,
    habit: Habit,
}

/// Plays a team of any shape whose members always go on. Gives how many times one was woken, and
/// whether a loop was held. It panics if the team does not come to rest.
pub fn runaway_team(seed: u64) -> (usize, bool) {
    use Habit::*;
    let tally = &mut Tally::default();
    let mut it = Simulation::quiet(seed, tally, |dice| dice.of([3, 10, 40]));
    let size = 1 + it.dice.below(5);
    let mut team = Vec::new();
    for index in 0..size {
        // Another host's session can only reply.
        let (side, habit) = match index > 0 && it.dice.one_in(6) {
            true => (FAR, it.dice.of([Replies, Asks])),
            false => (
                NEAR,
                it.dice.of([
                    Forwards, Forwards, Replies, Watches, Requests, Steers, Asks, Redelivers,
                    Delegates,
                ]),
            ),
        };
        team.push(Member { side, id: it.start(side), habit });
    }
    it.update_listing();
    it.flow();
    let (first, pace) = (team[0].id.to_string(), it.dice.of([1, 60, 3000]));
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
        let mut held = it.sites.iter().flat_map(|site| site.scene.broker().held());
        was_held |= held.any(|it| it.hold == Some(Hold::PingPong));
        drop(held);
        assert!(woken < most, "a loop never stops: {team:?}");
        if it.dice.one_in(50) {
            let side = it.dice.of([NEAR, FAR]);
            it.host_crashes(side);
            [NEAR, FAR].into_iter().for_each(|side| _ = it.links_return(side));
            it.flow();
        }
        // At rest, every hold expires and every reminder comes.
        rest = if woken == before { rest + 1 } else { 0 };
        it.pass(Span::seconds(if rest > 0 { 400 } else { pace }));
    }
    (woken, was_held)
}

/// Plays a lead that is prompted once, and sees so many delegations through, each with questions and
/// corrections. It may start the next ones before it closes the last. Gives how many messages were held.
pub fn honest_lead(seed: u64, delegations: usize) -> usize {
    let tally = &mut Tally::default();
    let mut it = Simulation::quiet(seed, tally, |_| Brakes::default().ping_pong);
    let (lead, reviewer, ahead) = (it.start(NEAR), it.start(NEAR), it.dice.below(4));
    it.sites[NEAR].guest(LOCAL).report(lead, Report::Prompted);
    let mut held = 0;
    let mut does = |it: &mut Simulation<'_>, id, call: &Call<'_>| {
        it.does(NEAR, id, call);
        held += it.sites[NEAR].scene.broker().held().count();
    };
    for number in 0..delegations + ahead {
        if number < delegations {
            does(&mut it, lead, &tool::delegate("work"));
        }
        let mut open = it.sites[NEAR].scene.broker().exchanges().filter(|it| !it.request);
        let oldest =
            open.next().filter(|_| number >= ahead).map(|it| (it.id.to_string(), it.worker));
        drop(open);
        let Some((id, worker)) = oldest else { continue };
        it.wake(NEAR, worker);
        for _ in 0..it.dice.below(4) {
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
        assert_eq!(it.sites[NEAR].scene.status(&id), Status::Accepted, "delegation {number}");
    }
    held
}

/// A request that does not wait for its reply.
fn request<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::Request { to, text, files: Default::default(), timeout: Span::ZERO }
}

impl<'t> Simulation<'t> {
    /// Two linked hosts with no faults, where `ping_pong` is the only brake.
    fn quiet(seed: u64, tally: &'t mut Tally, ping_pong: impl Fn(&mut Move) -> u32) -> Self {
        let mut it = Self::new([Size::Roomy; 2], Move::from(u128::from(seed)).fork(), tally);
        let ping_pong = ping_pong(&mut it.dice);
        for side in [NEAR, FAR] {
            let brakes =
                Brakes { burst: 0, duplicate_window: Span::ZERO, ping_pong, ..Brakes::default() };
            it.sites[side].scene.config.brakes = brakes;
            it.configure(side);
            MACHINES.into_iter().for_each(|machine| it.connect(side, machine));
        }
        it.open_tunnel();
        it.flow();
        it
    }

    fn start(&mut self, side: Side) -> SessionId {
        let opening =
            Opening { machine: LOCAL, folder: "/src/api", nickname: None, access: Access::Prompts };
        let id = self.give(side, Input::Run(opening)).ok().flatten().expect("it starts");
        self.flow();
        // Whatever its guest has claimed, all are of one class.
        _ = self.give(side, Input::SetAccess(id, Access::Prompts));
        id
    }

    fn does(&mut self, side: Side, id: SessionId, call: &Call<'_>) {
        self.call(side, LOCAL, Caller::Session(id), call);
        self.flow();
    }

    /// An agent ends its turn. If it then gets a notice, this gives the mail that it reads.
    fn wake(&mut self, side: Side, id: SessionId) -> Vec<Envelope> {
        let guest = self.sites[side].guest(LOCAL);
        let Some(agent) = guest.agents.get_mut(&id) else { return Vec::new() };
        agent.presence.activity = Activity::Idle;
        guest.introduce(id);
        self.flow();
        let mail = self.sites[side].scene.broker().unread(id).copied().collect();
        let noticed = self.type_notice(side, LOCAL, id);
        self.flow();
        noticed.map_or_else(Vec::new, |()| mail)
    }

    /// Every delegate reads its brief, and delivers.
    fn serve_delegates(&mut self) {
        let open = self.sites[NEAR].scene.broker().exchanges().filter(|it| !it.request);
        for worker in Vec::from_iter(open.map(|it| it.worker)) {
            if !self.wake(NEAR, worker).is_empty() {
                self.does(NEAR, worker, &tool::deliver("done"));
            }
        }
    }

    fn react(
        &mut self,
        Member { side, id, habit }: Member,
        next: Member,
        mail: &[Envelope],
        round: usize,
    ) {
        let (broker, text) = (self.sites[side].scene.broker(), &format!("text {round}"));
        let stand_in =
            broker.mirrored().find(|it| next.side == FAR && it.original == Some(next.id));
        let next = &stand_in.map_or(next.id, |it| it.id).to_string();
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
            calls.extend(match (is_asker, habit) {
                (true, Habit::Steers) if is_delivered => Some(tool::steer(exchange, text)),
                (true, Habit::Delegates) if is_delivered => Some(tool::cancel(exchange)),
                (true, _) => None,
                (false, Habit::Asks) => {
                    Some(Call::Ask { question: text, exchange: named, timeout: Span::ZERO })
                }
                (false, _) => {
                    (habit == Habit::Redelivers || !is_delivered).then(|| Call::Deliver {
                        summary: text,
                        files: Default::default(),
                        exchange: named,
                        checkout: None,
                    })
                }
            });
        }
        calls.extend(match habit {
            Habit::Forwards => Some(tool::send(next, text)),
            Habit::Replies => Some(tool::send(&writer, text)),
            Habit::Watches => Some(tool::send_watched(next, text)),
            Habit::Requests => Some(request(next, text)),
            Habit::Delegates => Some(tool::delegate(text)),
            // Their loops are within one request.
            _ => own.iter().all(|it| !it.1).then(|| request(next, text)),
        });
        calls.iter().for_each(|call| self.does(side, id, call));
    }
}
