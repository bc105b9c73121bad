//! The access that a profile gives its agent, and the machines that its variables may be sent to.

use std::collections::BTreeMap;

use recado_core::{Access, AgentRange, MachineId, as_name};
use recado_ipc::LOCAL;
use recado_text::secrets;
use serde::{Deserialize, Serialize};

use crate::arguments::AgentArguments;
use crate::template::Placeholder;
use crate::{Profile, Program, Template, of_program};

/// One of an agent's permission modes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mode {
    /// The name that the agent's hooks use for the mode.
    pub name: String,
    /// The access that the mode gives.
    #[serde(default, with = "as_name")]
    pub class: Access,
    /// The arguments that `{mode}` expands to.
    pub args: Vec<String>,
}

impl Profile {
    /// The built-in agent that this profile runs, if any.
    pub fn program(&self) -> Option<Program> {
        let command: Vec<_> = self.command.iter().map_while(Template::text).collect();
        Program::ALL.into_iter().find(|&program| {
            let built_in = of_program(program);
            built_in.is_program(&command)
                || self.programs.iter().any(|it| built_in.programs.contains(it))
        })
    }

    /// The range of access that a delegate with this profile can have on `machine`, given its
    /// asker's profile.
    pub fn access_range(&self, asker: Option<&Self>, machine: MachineId) -> AgentRange {
        // Only the local guest is trusted to report that an agent's own settings give `bypass`.
        let settings_decide = machine == MachineId::LOCAL && self.takes_flags();
        let unset = if settings_decide { Access::Bypass } else { Access::Prompts };
        let most = self.chosen_mode().map(|mode| mode.class).or(self.class).unwrap_or(unset);
        let same_program = self.takes_flags() && asker.and_then(Self::program) == self.program();
        let (takes_model, takes_effort) = (self.takes_model(&[]), self.takes_effort(&[]));
        AgentRange { least: self.least_access(), most, same_program, takes_model, takes_effort }
    }

    /// The least access that the agent can be started with.
    pub fn least_access(&self) -> Access {
        let modes = self.modes.iter().filter(|_| self.has_place_for_mode());
        modes.map(|mode| mode.class).min().or(self.class).unwrap_or_default()
    }

    /// The mode that the operator has chosen, by name or through the class `bypass`.
    pub fn chosen_mode(&self) -> Option<&Mode> {
        let by_class = || {
            self.modes
                .iter()
                .find(|it| it.class == Access::Bypass)
                .filter(|it| Some(it.class) == self.class)
        };
        self.mode.as_deref().and_then(|name| self.mode_named(name)).or_else(by_class)
    }

    /// The mode whose arguments these begin with.
    pub fn mode_in(&self, arguments: &[String]) -> Option<&Mode> {
        self.modes.iter().find(|mode| !mode.args.is_empty() && arguments.starts_with(&mode.args))
    }

    /// The operator's arguments for a session in the named mode: the mode's, and then `args`. The
    /// error is for the operator.
    pub fn arguments_for_mode(&self, name: &str, args: &[String]) -> Result<Vec<String>, String> {
        let Some(mode) = self.modes.iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()))
        else {
            return Err(match self.mode_names().join(", ") {
                known if known.is_empty() => "its profile has no `modes`".into(),
                known => format!("it has no mode called '{name}'; use one of {known}"),
            });
        };
        match AgentArguments::parse(args, &self.flags).find(&self.flags.mode) {
            Some(flag) => Err(format!("--mode and {flag} both choose a mode; leave one out")),
            None => Ok([&mode.args, args].concat()),
        }
    }

    /// The name of each mode.
    pub fn mode_names(&self) -> Vec<String> {
        self.modes.iter().map(|mode| mode.name.clone()).collect()
    }

    /// Picks the first mode that gives no more than `ceiling`, trying the `named` mode, the
    /// profile's own, and then the most permissive. If every mode gives more, it picks the least
    /// permissive.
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

    /// The profile as it is sent to a machine's guest. `env` is sent only with a launch. A profile
    /// with a secret in any other key is sent only to its `machines`.
    pub fn for_machine(&self, machine: &str) -> Option<Self> {
        let bare = Self { env: BTreeMap::new(), ..self.clone() };
        let has_secret =
            || secrets::find(&serde_json::to_string(&bare).unwrap_or_default()).is_some();
        (self.is_for(machine) || !has_secret()).then_some(bare)
    }

    /// Whether the operator has allowed the profile's `env` and secrets on this machine.
    fn is_for(&self, machine: &str) -> bool {
        match &self.machines {
            Some(names) => names.iter().any(|name| name.trim().eq_ignore_ascii_case(machine)),
            None => machine == LOCAL,
        }
    }

    /// The part of `env` that may be sent to a machine. Values from a built-in profile are not
    /// secret.
    pub fn env_for_machine(&self, machine: &str) -> BTreeMap<String, Template> {
        let is_built_in = |name: &String, value: &Template| {
            Program::ALL.into_iter().any(|program| of_program(program).env.get(name) == Some(value))
        };
        let mut env = self.env.clone();
        env.retain(|name, value| self.is_for(machine) || is_built_in(name, value));
        env
    }

    /// Whether Recado knows the program's flags, and the command has a placeholder for them.
    fn takes_flags(&self) -> bool {
        self.program().is_some() && self.has_place_for_mode()
    }

    fn has_place_for_mode(&self) -> bool {
        self.command.iter().any(|word| word.has(Placeholder::Mode))
    }
}
