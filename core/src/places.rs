//! Which delegations wait for the operator because of where, or with what, their delegate would run.

use crate::broker::Step;
use crate::{Context, Delegation, Hold, Holds, MachineId, Session};

impl<'a> Delegation<'a> {
    /// The folder that it names. On its asker's machine, that is with every link followed.
    pub fn named_folder(&self) -> Option<&'a str> {
        self.folder.map(|written| self.context.folder.map_or(written, |it| it.path))
    }

    /// The same call, as far as its guest can know it. A guest cannot tell whether `machine` is its
    /// own, and its word on a folder counts only there.
    pub(crate) fn seen_from(&self, same_machine: bool) -> Self {
        let folder = self.context.folder.filter(|_| same_machine);
        Self { context: Context { folder, ..self.context }, ..self.clone() }
    }

    /// What `approve --always` remembers, beside the asker and the machine, for a hold of this kind:
    /// the folder, or for restrictions that cannot be carried over, the agent.
    pub fn subject(&self, hold: Hold) -> Option<&'a str> {
        match hold {
            Hold::OntoLocal | Hold::OtherFolder => Some(self.named_folder().unwrap_or_default()),
            Hold::Wider => Some(self.agent.unwrap_or_default()),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    /// Why this delegation onto `machine` has to wait, less what the operator has allowed for good.
    /// `same_program` says whether its agent is the asker's own.
    pub fn delegation_holds(
        &mut self,
        asker: &Session,
        delegation: &Delegation<'_>,
        machine: MachineId,
        same_program: bool,
    ) -> Holds {
        let beside = machine == asker.machine;
        let delegation = &delegation.seen_from(beside);
        // Restrictions are flags and files of one agent on one machine. They mean nothing elsewhere.
        let loses_restrictions = delegation.context.restricted && !(beside && same_program);
        let reasons = [
            (Hold::Wider, loses_restrictions),
            (Hold::OntoLocal, machine == MachineId::LOCAL && !beside),
            (Hold::OtherFolder, self.is_other_folder(delegation, machine)),
        ];
        let mut allowed = |hold| {
            let subject = delegation.subject(hold);
            subject.is_some_and(|subject| self.world.allows(asker.id, hold, machine, subject))
        };
        reasons
            .into_iter()
            .filter(|&(hold, found)| found && !allowed(hold))
            .map(|it| it.0)
            .collect()
    }

    /// Whether it names a folder that is neither the asker's own nor one that the operator works in.
    fn is_other_folder(&mut self, delegation: &Delegation<'_>, machine: MachineId) -> bool {
        let resolved = delegation.context.folder;
        let Some(folder) = delegation.named_folder().filter(|_| !resolved.is_some_and(|it| it.own))
        else {
            return false;
        };
        let mut places = [folder].into_iter().chain(resolved.and_then(|it| it.repository));
        !places.any(|place| self.world.operator_started_in(machine, place))
    }
}
