//! Passes a model and a level of effort to an agent, and finds them on its command line.

use recado_core::ModelChoice;

use crate::arguments::AgentArguments;
use crate::{Profile, Template};

impl Profile {
    /// The model and effort that the profile gives a session which is given none.
    pub fn default_choice(&self) -> ModelChoice<'_> {
        ModelChoice { model: self.model.as_deref(), effort: self.effort.as_deref() }
    }

    /// Whether a model can be passed to a launch with the operator's `args`. It cannot if those or
    /// the command name one already, since an agent may refuse a flag that is given twice.
    pub fn takes_model(&self, args: &[String]) -> bool {
        !self.model_args.is_empty() && !self.has_flag(&self.flags.model, args)
    }

    /// Like [`takes_model`](Self::takes_model), for the effort.
    pub fn takes_effort(&self, args: &[String]) -> bool {
        let has_a_way = !self.effort_args.is_empty() || !self.effort_env.is_empty();
        has_a_way && !self.has_flag(&self.flags.effort, args)
    }

    fn has_flag(&self, names: &[String], args: &[String]) -> bool {
        AgentArguments::parse(&self.fixed_words(args), &self.flags).find(names).is_some()
    }

    /// The words of `command` that are the same in every launch, followed by `args`.
    pub(crate) fn fixed_words(&self, args: &[String]) -> Vec<String> {
        let fixed = self.command.iter().filter_map(Template::text).map(String::from);
        fixed.take_while(|word| word != "--").chain(args.iter().cloned()).collect()
    }

    /// The model and the effort on a running agent's command line, unless its hooks will report
    /// them.
    pub fn unreported_choice(&self, argv: &[String]) -> [Option<String>; 2] {
        let given = AgentArguments::parse(argv, &self.flags);
        [(&self.payload.model, &self.flags.model), (&self.payload.effort, &self.flags.effort)].map(
            |(field, names)| given.last_value(names).filter(|_| field.is_none()).map(String::from),
        )
    }
}
