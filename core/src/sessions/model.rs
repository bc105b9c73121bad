//! Which model an agent is started with, and how much effort it spends.

use crate::model::limits::MODEL_BYTES;
use crate::model::{Delegation, Refusal, require};

/// A model and a level of effort, by the agent's own names for them. `None` leaves one to the
/// agent's own settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelChoice<'a> {
    /// The model.
    pub model: Option<&'a str>,
    /// The reasoning effort.
    pub effort: Option<&'a str>,
}

impl<'a> ModelChoice<'a> {
    /// Whether a value is safe on a command line: it is not a flag, and has nothing that a shell or
    /// a settings file would read as code.
    pub fn is_valid(value: &str) -> bool {
        value.len() <= MODEL_BYTES
            && value.starts_with(|c: char| c.is_ascii_alphanumeric())
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "._-:/@+[]".contains(c))
    }

    /// Checks that each value [is valid](Self::is_valid).
    pub fn check(self) -> Result<(), Refusal> {
        require(self.model.is_none_or(Self::is_valid), Refusal::BadModel("model"))?;
        require(self.effort.is_none_or(Self::is_valid), Refusal::BadModel("effort"))
    }

    /// Checks that an agent can be given each value, so that none is dropped in silence.
    pub fn check_taken(self, takes_model: bool, takes_effort: bool) -> Result<(), Refusal> {
        require(self.model.is_none() || takes_model, Refusal::NotTaken("model"))?;
        require(self.effort.is_none() || takes_effort, Refusal::NotTaken("effort"))
    }

    /// Fills in what this choice leaves open.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { model: self.model.or(other.model), effort: self.effort.or(other.effort) }
    }

    /// The choice for a delegate that is the same agent as its asker. The asker was started with
    /// `chosen`, and is seen to run with `reported`.
    ///
    /// A reported effort may be only the default of the asker's model, so it goes only with that.
    #[must_use]
    pub fn inheriting(self, chosen: Self, reported: Self) -> Self {
        let effort = reported.effort.filter(|_| self.model.is_none());
        self.or(chosen).or(Self { effort, ..reported })
    }
}

impl<'a> Delegation<'a> {
    /// The model and effort that the call asks for.
    pub fn model_choice(&self) -> ModelChoice<'a> {
        ModelChoice { model: self.model, effort: self.effort }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_a_flag_or_code() {
        for name in ["opus[1m]", "gpt-6.3", "arn:aws:bedrock:eu-west-1:1:model/a.b-v1:0", "a@2026"]
        {
            assert!(ModelChoice::is_valid(name), "{name}");
        }
        for name in
            ["", "-y", "--yolo", " -y", "a --yolo", "a\n", "a\"b", "$(id)", "a;b", "a=b", "é"]
        {
            assert!(!ModelChoice::is_valid(name), "{name}");
        }
        assert!(!ModelChoice::is_valid(core::str::from_utf8(&[b'a'; MODEL_BYTES + 1]).unwrap()));
    }

    #[test]
    fn a_delegate_takes_what_it_was_not_given_from_its_asker() {
        let choice = |model, effort| ModelChoice { model, effort };
        let (none, reported) = (ModelChoice::default(), choice(Some("large-2"), Some("high")));
        let small = choice(Some("small"), None);
        assert_eq!(none.inheriting(none, reported), reported);
        assert_eq!(
            none.inheriting(choice(Some("large"), None), reported),
            choice(Some("large"), Some("high"))
        );
        assert_eq!(small.inheriting(none, reported), small);
        assert_eq!(
            small.inheriting(choice(None, Some("low")), reported),
            choice(Some("small"), Some("low"))
        );
    }
}
