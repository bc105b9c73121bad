//! Random moves. A move picks its sessions, exchanges and messages from those that exist when it
//! is played, so any list of moves is a story, and a failing one shrinks by losing moves.

use recado_core::{
    Access, Context, Delegation, Files, Inbound, MachineId, Opening, Policy, ResolvedFolder,
    Screening, Span,
};

use crate::{LAB, LOCAL, VM};

pub(crate) const NICKNAMES: [&str; 4] = ["ann", "Ann", "bob", "operator"];

/// One thing that somebody does: the dice that decide what.
#[derive(Clone, Copy, Debug)]
pub struct Move(u128);

impl From<u128> for Move {
    fn from(state: u128) -> Self {
        Self(state)
    }
}

impl Move {
    /// One step of PCG's 128-bit generator.
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        ((self.0 >> 64) as u64 ^ self.0 as u64).rotate_right((self.0 >> 122) as u32)
    }

    /// Dice of their own.
    pub(crate) fn fork(&mut self) -> Self {
        Self(u128::from(self.roll()) << 64 | u128::from(self.roll()))
    }

    pub(crate) fn below(&mut self, sides: usize) -> usize {
        ((u128::from(self.roll()) * sides as u128) >> 64) as usize
    }

    pub(crate) fn one_in(&mut self, sides: usize) -> bool {
        self.below(sides) == 0
    }

    pub(crate) fn of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    /// Sometimes one of these.
    pub(crate) fn maybe<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> Option<T> {
        self.one_in(4).then(|| self.of(choices))
    }

    pub(crate) fn among<T>(&mut self, choices: impl Iterator<Item = T>) -> Option<T> {
        choices.zip(1..).filter(|&(_, count)| self.one_in(count)).last().map(|(choice, _)| choice)
    }

    pub(crate) fn machine(&mut self) -> MachineId {
        self.of([LOCAL, LOCAL, VM, LAB])
    }

    pub(crate) fn files(&mut self) -> Files<'static> {
        self.one_in(8).then_some("log.txt").into_iter().collect()
    }

    pub(crate) fn policy(&mut self) -> Policy {
        Policy {
            inbound: self.maybe([Inbound::Hold, Inbound::Refuse]),
            send: self.maybe([true, true, false]),
            list: self.maybe([false]),
            isolate_machines: self.maybe([true, false]),
            screening: self.maybe([Screening::Log, Screening::Hold]),
            hold_expiry: self.maybe([Span::seconds(5), Span::FOREVER]),
            renotify_after: self.maybe([Span::seconds(1), Span::minutes(60)]),
        }
    }

    /// A delegation's limit on access and its folder, and what its guest says of its asker.
    pub(crate) fn delegation(&mut self) -> Delegation<'static> {
        let folder = self.one_in(4).then(|| self.of(["/src/api", "/etc"]));
        let resolved =
            folder.map(|path| ResolvedFolder { path, repository: None, own: self.one_in(2) });
        let planning = self.one_in(12).then_some(Access::ReadOnly);
        let context = Context { access: planning, restricted: self.one_in(8), folder: resolved };
        let access =
            self.one_in(4).then(|| self.of([Access::ReadOnly, Access::Prompts, Access::Bypass]));
        Delegation { folder, access, context, ..Delegation::default() }
    }

    pub(crate) fn opening(&mut self) -> Opening<'static> {
        Opening {
            machine: self.machine(),
            folder: self.of(["/src/api", "/src/web", ""]),
            nickname: self.maybe(NICKNAMES),
            access: self
                .maybe([Access::Bypass, Access::Bypass, Access::ReadOnly])
                .unwrap_or_default(),
        }
    }
}
