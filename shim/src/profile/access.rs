//! What a profile says of its agent's access, and of where its variables may go.

use std::collections::BTreeMap;

use recado_core::{Access, AgentRange, MachineId, spelt};
use serde::{Deserialize, Serialize};

use super::template::Slot;
use super::{Profile, Template, of_program};
use crate::permissions::Program;
use crate::secrets;

/// One of an agent's permission modes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mode {
    /// What its hooks call it.
    pub name: String,
    /// The access that it gives.
    #[serde(default, with = "spelt")]
    pub class: Access,
    /// What `{mode}` stands for in it.
    pub args: Vec<String>,
}

impl Profile {
    /// The built-in agent that it runs, if it runs one.
    pub fn program(&self) -> Option<Program> {
        let command: Vec<_> = self.command.iter().map_while(Template::text).collect();
        Program::ALL.into_iter().find(|&program| {
            let built_in = of_program(program);
            built_in.is_program(&command)
                || self.programs.iter().any(|it| built_in.programs.contains(it))
        })
    }

    /// What a delegate with this profile can be started with on `machine`, for an asker with that one.
    pub fn range(&self, asker: Option<&Self>, machine: MachineId) -> AgentRange {
        // Only the local guest is believed when it says that an agent's own settings give `bypass`.
        let settings_decide = machine == MachineId::LOCAL && self.takes_flags();
        let unset = if settings_decide { Access::Bypass } else { Access::Prompts };
        let most = self.chosen_mode().map(|mode| mode.class).or(self.class).unwrap_or(unset);
        let same_program = self.takes_flags() && asker.and_then(Self::program) == self.program();
        AgentRange { least: self.least_access(), most, same_program }
    }

    /// The least access that it can be started with.
    pub fn least_access(&self) -> Access {
        let modes = self.modes.iter().filter(|_| self.has_place_for_mode());
        modes.map(|mode| mode.class).min().or(self.class).unwrap_or_default()
    }

    /// The access that the operator gives it by starting it with these arguments, as far as the host
    /// can tell.
    pub fn access_with(&self, arguments: &[String]) -> Access {
        let fixed = self.command.iter().filter_map(Template::text).map(String::from);
        let line: Vec<_> =
            fixed.take_while(|word| word != "--").chain(arguments.iter().cloned()).collect();
        match self.program() {
            Some(program) if program.bypasses(&line) => Access::Bypass,
            _ => self.class.unwrap_or_default(),
        }
    }

    /// The mode that the operator has asked for: by name, or by the class `bypass`.
    pub fn chosen_mode(&self) -> Option<&Mode> {
        let by_class = || {
            self.modes
                .iter()
                .find(|it| it.class == Access::Bypass)
                .filter(|it| Some(it.class) == self.class)
        };
        self.mode.as_deref().and_then(|name| self.mode_named(name)).or_else(by_class)
    }

    /// The first of these that gives no more than `ceiling`: the `named` mode, the profile's own,
    /// and the first with the most access. If all give more, one that gives the least.
    pub fn mode_within(&self, ceiling: Access, named: Option<&str>) -> Option<&Mode> {
        let ceiling = ceiling.max(self.least_access());
        let named = [named, self.mode.as_deref()]
            .into_iter()
            .flatten()
            .filter_map(|it| self.mode_named(it));
        let by_access = Access::ALL
            .iter()
            .rev()
            .filter_map(|&access| self.modes.iter().find(|it| it.class == access));
        named.chain(by_access).find(|mode| mode.class <= ceiling)
    }

    /// What a machine's guest is told of it. `env` goes only with a launch, and a profile with a
    /// secret in any other key goes only to its `machines`.
    pub fn shown_to(&self, machine: &str) -> Option<Self> {
        let bare = Self { env: BTreeMap::new(), ..self.clone() };
        let has_secret =
            || secrets::find(&serde_json::to_string(&bare).unwrap_or_default()).is_some();
        (self.is_for(machine) || !has_secret()).then_some(bare)
    }

    fn is_for(&self, machine: &str) -> bool {
        match &self.machines {
            Some(names) => names.iter().any(|name| name.trim().eq_ignore_ascii_case(machine)),
            None => machine == "local",
        }
    }

    /// The part of its `env` that goes to a machine. What a built-in profile sets is no secret.
    pub fn env_on(&self, machine: &str) -> BTreeMap<String, Template> {
        let is_built_in = |name: &String, value: &Template| {
            Program::ALL.into_iter().any(|program| of_program(program).env.get(name) == Some(value))
        };
        let mut env = self.env.clone();
        env.retain(|name, value| self.is_for(machine) || is_built_in(name, value));
        env
    }

    /// Whether Recado knows its program's flags, and has a place to put them.
    fn takes_flags(&self) -> bool {
        self.program().is_some() && self.has_place_for_mode()
    }

    fn has_place_for_mode(&self) -> bool {
        self.command.iter().any(|word| word.has(Slot::Mode))
    }
}
