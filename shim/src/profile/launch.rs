//! From a plan to a command line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Profile;
use super::arguments::Arguments;
use super::template::{Slot, Template};
use crate::guest::Plan;
use crate::home::{HOME_VARIABLE, SESSION_VARIABLE};

/// What only the guest knows about a launch.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// Our own binary, `recado` or `recado-shim`, as an absolute path.
    pub binary: &'a Path,
    /// The machine's Recado folder.
    pub home: &'a Path,
    /// The folder that the session's files land in.
    pub inbox: &'a Path,
    /// The session's id.
    pub session: &'a str,
}

/// What to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The program and its arguments. Never empty, and not for a shell.
    pub argv: Vec<String>,
    /// Variables to set on top of those it inherits, `RECADO_HOME` and `RECADO_SESSION` included.
    pub env: Vec<(String, String)>,
    /// Whether the plan's prompt is in there. If not, it is still owed.
    pub prompted: bool,
}

/// Why a plan cannot be launched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// The profile has no `resume`.
    #[error("{0} cannot be resumed; give [agents.{0}] a `resume` command, or start a new session")]
    NoResume(String),
    /// `command` came to nothing.
    #[error("the command of [agents.{0}] is empty; begin it with the program to run")]
    NoProgram(String),
    /// The operator gave a flag that the profile refuses.
    #[error("{0} would cut the session off from Recado; start it without that flag")]
    Refused(String),
    /// A path cannot be written into an agent's settings.
    #[error("{} is not UTF-8; move it to a path that is", .0.display())]
    Path(PathBuf),
}

impl Profile {
    /// What to run for `plan`. `mode` goes where `{mode}` is, unless the operator's arguments choose
    /// one. Those go where `{args}` is, or else last.
    pub fn launch(&self, plan: &Plan, site: &Site, mode: &[String]) -> Result<Launch, LaunchError> {
        let (line, conversation) = self.line(plan)?;
        let (binary, home, inbox) = (text(site.binary)?, text(site.home)?, text(site.inbox)?);

        let given = Arguments::sort(&plan.args, &self.flags);
        if let Some(flag) = given.find(&self.flags.refused) {
            return Err(LaunchError::Refused(flag.clone()));
        }
        let mode = if given.find(&self.flags.mode).is_some() { &[] } else { mode };
        let (args, prompt) = match plan.resume {
            Some(_) => (given.replay(&self.flags.once), plan.prompt.as_deref()),
            // An agent takes one prompt, and the operator's comes first.
            None => (plan.args.clone(), plan.prompt.as_deref().filter(|_| !given.has_positional)),
        };

        let value = |slot| match slot {
            Slot::Prompt => prompt.unwrap_or_default().into(),
            Slot::Conversation => conversation.unwrap_or(site.session).into(),
            Slot::Session => site.session.into(),
            Slot::Name => plan.name.as_str().into(),
            Slot::Home => home.into(),
            Slot::Inbox => inbox.into(),
            Slot::Recado => binary.into(),
            Slot::Hooks => self.hook_settings(binary),
            Slot::HookTrust => self.hook_trust(binary),
            Slot::Attach | Slot::Mode | Slot::Args => Value::from(""),
        };
        let argument = |template: &Template| {
            let word = template.fill(value);
            let is_bare_flag = word.starts_with("--") && word.ends_with('=');
            let lacks_prompt = prompt.is_none() && template.has(Slot::Prompt);
            (!(word.is_empty() || is_bare_flag && lacks_prompt)).then_some(word)
        };
        let mut argv = Vec::new();
        let mut templates = line.iter().peekable();
        while let Some(template) = templates.next() {
            match template.list() {
                Some(Slot::Attach) => argv.extend(self.attachment().filter_map(argument)),
                Some(Slot::Mode) => argv.extend_from_slice(mode),
                Some(_) => argv.extend_from_slice(&args),
                None => {
                    // A `--` that guards nothing could be read as a prompt after the operator's own.
                    let guards = templates
                        .peek()
                        .is_none_or(|next| next.list().is_some() || argument(next).is_some());
                    argv.extend(argument(template).filter(|word| word != "--" || guards));
                }
            }
        }
        if argv.is_empty() {
            return Err(LaunchError::NoProgram(plan.agent.clone()));
        }
        if !line.iter().any(|template| template.has(Slot::Args)) {
            argv.extend(args);
        }

        let mut env: Vec<_> = plan
            .profile_env
            .iter()
            .map(|(name, template)| (name.clone(), template.fill(value)))
            .collect();
        env.push((HOME_VARIABLE.into(), home.into()));
        env.push((SESSION_VARIABLE.into(), site.session.into()));
        Ok(Launch {
            argv,
            env,
            prompted: places_prompt(line, &plan.profile_env) && prompt.is_some(),
        })
    }

    /// Why a new session with these arguments would not get a prompt, and what to do, if so.
    pub fn drops_prompt(&self, args: &[String]) -> Option<&'static str> {
        if !places_prompt(&self.command, &self.env) {
            return Some(
                "its `command` has no {prompt}; add one there, or type the prompt yourself",
            );
        }
        let cause = "an argument after `--` reads as a prompt too, and it takes only one; \
                     leave one of them out";
        Arguments::sort(args, &self.flags).has_positional.then_some(cause)
    }

    /// `command` or `resume`, and the conversation to resume.
    fn line<'a>(&self, plan: &'a Plan) -> Result<(&[Template], Option<&'a str>), LaunchError> {
        let Some(resume) = &plan.resume else { return Ok((&self.command, None)) };
        match resume.conversation.as_deref() {
            _ if self.resume.is_empty() => Err(LaunchError::NoResume(plan.agent.clone())),
            None if self.names_conversations => Ok((&self.command, None)),
            conversation => Ok((&self.resume, conversation)),
        }
    }
}

fn places_prompt(line: &[Template], env: &BTreeMap<String, Template>) -> bool {
    line.iter().chain(env.values()).any(|it| it.has(Slot::Prompt))
}

fn text(path: &Path) -> Result<&str, LaunchError> {
    path.to_str().ok_or_else(|| LaunchError::Path(path.into()))
}
