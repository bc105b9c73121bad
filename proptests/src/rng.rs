//! The random generator behind each action. An action picks its sessions, exchanges and messages
//! from those that exist when it runs. So any list of actions is valid, and a failing list can be
//! shrunk by removing some.

use recado_core::{
    Access, Context, Delegation, Files, Inbound, MachineId, NewSession, Policy, ResolvedFolder,
    Screening, Span,
};

use crate::{LAB, LOCAL, VM};

pub(crate) const NICKNAMES: [&str; 4] = ["ann", "Ann", "bob", "operator"];

/// Addresses of groups, and two that mean none.
pub(crate) const GROUPS: [&str; 8] = [
    ":all",
    ":all",
    ":delegates",
    ":project",
    ":delegates,:project",
    ":project:ann",
    ":nobody",
    ",",
];

/// A small seeded generator. Each random action has its own, which decides everything about it.
#[derive(Clone, Copy, Debug)]
pub struct SeededRng(u128);

impl From<u128> for SeededRng {
    fn from(state: u128) -> Self {
        Self(state)
    }
}

impl SeededRng {
    /// One step of PCG's 128-bit generator.
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        ((self.0 >> 64) as u64 ^ self.0 as u64).rotate_right((self.0 >> 122) as u32)
    }

    /// An independent generator, seeded from this one.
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

    /// One of the choices a quarter of the time, and otherwise `None`.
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

    /// A delegation with a random access limit and folder, and a random context from its guest.
    pub(crate) fn delegation(&mut self) -> Delegation<'static> {
        let folder = self.one_in(4).then(|| self.of(["/src/api", "/etc"]));
        let resolved =
            folder.map(|path| ResolvedFolder { path, repository: None, own: self.one_in(2) });
        let planning = self.one_in(12).then_some(Access::ReadOnly);
        let context = Context {
            access: planning,
            restricted: self.one_in(8),
            folder: resolved,
            no_worktree: None,
        };
        let access =
            self.one_in(4).then(|| self.of([Access::ReadOnly, Access::Prompts, Access::Bypass]));
        Delegation { folder, access, context, ..Delegation::default() }
    }

    pub(crate) fn opening(&mut self) -> NewSession<'static> {
        NewSession {
            machine: self.machine(),
            folder: self.of(["/src/api", "/src/web", ""]),
            nickname: self.maybe(NICKNAMES),
            access: self
                .maybe([Access::Bypass, Access::Bypass, Access::ReadOnly])
                .unwrap_or_default(),
        }
    }
}
