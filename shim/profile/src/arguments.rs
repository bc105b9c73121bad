//! The arguments that the operator gives an agent, after `--` in `recado run`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Describes enough of an agent's command line to tell a flag's value from a prompt. An unlisted
/// flag takes the next word as its value, unless that is a flag too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlagRules {
    /// Flags that take no value.
    pub switches: Vec<String>,
    /// Flags that take every word up to the next flag.
    pub lists: Vec<String>,
    /// Flags, or keys in a `KEY=VALUE` value, that choose a permission mode in place of `{mode}`.
    pub mode: Vec<String>,
    /// Flags, or keys in a `KEY=VALUE` value, that choose the model.
    pub model: Vec<String>,
    /// The same for the reasoning effort.
    pub effort: Vec<String>,
    /// Flags that are left out on a resume, such as those that choose a conversation.
    pub once: Vec<String>,
    /// Flags that would detach the shim or the hooks.
    pub refused: Vec<String>,
    /// Flags that list the only tools that the agent gets, each with the entry that names Recado's.
    pub tool_lists: BTreeMap<String, String>,
    /// Flags that the agent lacks, each with a variable. `--flag=VALUE` sets that variable instead.
    pub variables: BTreeMap<String, String>,
}

/// A command line, parsed into flags and positional arguments.
pub(crate) struct AgentArguments<'a> {
    /// Each flag, with its values.
    options: Vec<&'a [String]>,
    /// Whether there is a positional argument: a prompt, or a subcommand.
    pub has_positional: bool,
}

impl<'a> AgentArguments<'a> {
    pub fn parse(mut words: &'a [String], flags: &FlagRules) -> Self {
        let mut sorted = Self { options: Vec::new(), has_positional: false };
        while let [word, rest @ ..] = words {
            if word == "--" {
                sorted.has_positional |= !rest.is_empty();
                break;
            }
            if !is_flag(word) {
                sorted.has_positional = true;
                words = rest;
                continue;
            }
            let most = match word {
                _ if flags.lists.contains(word) => rest.len(),
                _ if flags.switches.contains(word) || has_value_attached(word) => 0,
                _ => 1,
            };
            let values = rest.iter().take(most).take_while(|word| !is_flag(word)).count();
            let (option, rest) = words.split_at(1 + values);
            sorted.options.push(option);
            words = rest;
        }
        sorted
    }

    /// The first of `names` that is given, as a flag or as the key of a flag's value.
    pub fn find<'n>(&self, names: &'n [String]) -> Option<&'n String> {
        let words = || self.options.iter().copied().flatten();
        names.iter().find(|name| words().any(|word| is_spelling_of(word, name)))
    }

    /// The last value of any of `names`, as a flag or as the key of a flag's value.
    pub fn last_value(&self, names: &[String]) -> Option<&'a str> {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let words = self.options.iter().copied().flatten().filter(|word| !is_flag(word));
        let keyed =
            words.filter_map(|word| word.split_once('=')).filter(|it| names.contains(&it.0));
        keyed.map(|(_, value)| value.trim_matches(['"', '\''])).chain(self.values(&names)).last()
    }

    /// Whether any of these flags is given.
    pub fn has(&self, names: &[&str]) -> bool {
        self.named(names).next().is_some()
    }

    /// The given flags among `names`, with their values, as they were written.
    pub fn options(&self, names: &[&str]) -> Vec<String> {
        self.named(names).flat_map(|(_, option)| option).cloned().collect()
    }

    /// The values of these flags, in order.
    pub fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
        let values = self.named(names).flat_map(|(name, option)| {
            let attached = Some(&option[0][name.len()..]).filter(|rest| !rest.is_empty());
            let attached = attached.map(|rest| rest.strip_prefix('=').unwrap_or(rest));
            attached.into_iter().chain(option[1..].iter().map(String::as_str))
        });
        values.collect::<Vec<_>>().into_iter()
    }

    fn named<'n>(&self, names: &[&'n str]) -> impl Iterator<Item = (&'n str, &'a [String])> {
        self.options.iter().filter_map(|&option| {
            Some((*names.iter().find(|name| is_spelling_of(&option[0], name))?, option))
        })
    }

    /// The flags and their values, except the flags in `once`.
    pub fn replay(&self, once: &[String]) -> Vec<String> {
        let again = |option: &&[String]| !once.iter().any(|name| is_spelling_of(&option[0], name));
        self.options.iter().copied().filter(again).flatten().cloned().collect()
    }
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether a flag includes its value, as in `--model=opus` and `-mopus`.
fn has_value_attached(flag: &str) -> bool {
    if flag.starts_with("--") { flag.contains('=') } else { flag.len() > 2 }
}

fn is_spelling_of(word: &str, name: &str) -> bool {
    let short = is_flag(name) && name.len() == 2;
    word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('=') || short)
}
