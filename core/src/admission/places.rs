//! Holding a delegation because of where its delegate would run, or which restrictions it would
//! lose.

use crate::broker::Step;
use crate::model::{Context, Delegation, Hold, HoldSet, MachineId, Session};

impl<'a> Delegation<'a> {
    /// The folder that the delegation names. On the asker's machine, symbolic links in it are
    /// resolved.
    pub fn named_folder(&self) -> Option<&'a str> {
        self.folder.map(|written| self.context.folder.map_or(written, |it| it.path))
    }

    /// The delegation without context that does not apply. A guest cannot tell whether `machine` is
    /// its own, and its resolution of a folder is valid only there.
    pub(crate) fn seen_from(&self, same_machine: bool) -> Self {
        let folder = self.context.folder.filter(|_| same_machine);
        Self { context: Context { folder, ..self.context }, ..self.clone() }
    }

    /// What `approve --always` remembers for a hold of this kind, besides the asker and the
    /// machine: the folder, or for restrictions that cannot be carried over, the agent.
    pub fn subject(&self, hold: Hold) -> Option<&'a str> {
        match hold {
            Hold::OntoLocal | Hold::OtherFolder => Some(self.named_folder().unwrap_or_default()),
            Hold::Wider => Some(self.agent.unwrap_or_default()),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    /// The reasons to hold a delegation onto `machine`, except those that the operator has allowed
    /// for good. `same_program` says whether the delegate is the same program as the asker.
    pub fn delegation_holds(
        &mut self,
        asker: &Session,
        delegation: &Delegation<'_>,
        machine: MachineId,
        same_program: bool,
    ) -> HoldSet {
        let same_machine = machine == asker.machine;
        let delegation = &delegation.seen_from(same_machine);
        // Restrictions are flags and files of one agent on one machine. They mean nothing elsewhere.
        let loses_restrictions = delegation.context.restricted && !(same_machine && same_program);
        let reasons = [
            (Hold::Wider, loses_restrictions),
            (Hold::OntoLocal, machine == MachineId::LOCAL && !same_machine),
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

    /// Whether the delegation names a folder that is neither the asker's own nor one that the
    /// operator works in.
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
