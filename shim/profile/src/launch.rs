//! Builds the command line for a plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use recado_ipc::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use serde_json::Value;

use crate::arguments::AgentArguments;
use crate::template::{Placeholder, Template};
use crate::{INSTRUCTIONS, Plan, Profile};

/// The values that the guest supplies for a launch's placeholders.
#[derive(Clone, Copy, Debug)]
pub struct LaunchSite<'a> {
    /// The absolute path of Recado's program: `recado` or `recado-shim`.
    pub binary: &'a Path,
    /// The machine's Recado folder.
    pub home: &'a Path,
    /// The folder in which the session receives files.
    pub inbox: &'a Path,
    /// The session's id.
    pub session: &'a str,
}

/// The command that starts an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchCommand {
    /// The program and its arguments, to be executed without a shell. It is never empty.
    pub argv: Vec<String>,
    /// Variables to add to the inherited ones, including `RECADO_HOME` and `RECADO_SESSION`.
    pub env: Vec<(String, String)>,
    /// Whether the command includes the plan's prompt. If not, the notice is still pending.
    pub prompted: bool,
}

/// Why a plan cannot be launched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// The profile has no `resume`.
    #[error("{0} cannot be resumed; give [agents.{0}] a `resume` command, or start a new session")]
    NoResume(String),
    /// `command` expanded to nothing.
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
    /// Builds the command for `plan`. `mode` replaces `{mode}`, unless the operator's arguments
    /// choose a mode. The operator's arguments replace `{args}`, or else go last. Those for the
    /// model and the effort come just before them.
    pub fn launch(
        &self,
        plan: &Plan,
        site: &LaunchSite,
        mode: &[String],
    ) -> Result<LaunchCommand, LaunchError> {
        let (line, conversation) = self.line(plan)?;
        let (binary, home, inbox) = (text(site.binary)?, text(site.home)?, text(site.inbox)?);

        let given = AgentArguments::parse(&plan.args, &self.flags);
        if let Some(flag) = given.find(&self.flags.refused) {
            return Err(LaunchError::Refused(flag.clone()));
        }
        let has_mode = given.find(&self.flags.mode).is_some() || self.mode_in(&plan.args).is_some();
        let mode = if has_mode { &[] } else { mode };
        let model = plan.model.as_deref().filter(|_| self.takes_model(&plan.args));
        let effort = plan.effort.as_deref().filter(|_| self.takes_effort(&plan.args));
        let (args, prompt) = match plan.resume {
            Some(_) => (given.replay(&self.flags.once), plan.prompt.as_deref()),
            // An agent takes only one prompt, and the operator's has priority.
            None => (plan.args.clone(), plan.prompt.as_deref().filter(|_| !given.has_positional)),
        };

        let value = |placeholder| match placeholder {
            Placeholder::Prompt => prompt.unwrap_or_default().into(),
            Placeholder::Conversation => conversation.unwrap_or(site.session).into(),
            Placeholder::Session => site.session.into(),
            Placeholder::Name => plan.name.as_str().into(),
            Placeholder::Home => home.into(),
            Placeholder::Inbox => inbox.into(),
            Placeholder::Recado => binary.into(),
            Placeholder::Plugin => {
                self.plugin_folder(&plan.agent, &Home::at(home)).to_string_lossy().into()
            }
            Placeholder::Instructions => INSTRUCTIONS.into(),
            Placeholder::Hooks => self.hook_settings(binary),
            Placeholder::HookTrust => self.hook_trust(binary),
            Placeholder::Model => model.unwrap_or_default().into(),
            Placeholder::Effort => effort.unwrap_or_default().into(),
            Placeholder::Attach | Placeholder::Mode | Placeholder::Args => Value::from(""),
        };
        let argument = |template: &Template| {
            let word = template.fill(value);
            let is_bare_flag = word.starts_with("--") && word.ends_with('=');
            let lacks_prompt = prompt.is_none() && template.has(Placeholder::Prompt);
            (!(word.is_empty() || is_bare_flag && lacks_prompt)).then_some(word)
        };
        let model_args = self.model_args.iter().filter(|_| model.is_some());
        let effort_args = self.effort_args.iter().filter(|_| effort.is_some());
        let mut choice: Vec<_> = model_args.chain(effort_args).filter_map(argument).collect();
        let mut argv = Vec::new();
        let mut templates = line.iter().peekable();
        while let Some(template) = templates.next() {
            match template.list() {
                Some(Placeholder::Attach) => {
                    argv.extend(self.attach_arguments().filter_map(argument))
                }
                Some(Placeholder::Mode) => argv.extend_from_slice(mode),
                Some(_) => argv.extend(choice.drain(..).chain(args.iter().cloned())),
                None => {
                    if template.text() == Some("--") && self.program().is_some() {
                        argv.append(&mut choice);
                    }
                    // Drop a `--` with nothing after it, which could be read as a prompt after the
                    // operator's own.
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
        argv.append(&mut choice);
        if !line.iter().any(|template| template.has(Placeholder::Args)) {
            argv.extend(args);
        }

        let mut env: Vec<_> = plan
            .profile_env
            .iter()
            .chain(self.effort_env.iter().filter(|_| effort.is_some()))
            .map(|(name, template)| (name.clone(), template.fill(value)))
            .collect();
        env.push((HOME_VARIABLE.into(), home.into()));
        env.push((SESSION_VARIABLE.into(), site.session.into()));
        Ok(LaunchCommand {
            argv,
            env,
            prompted: places_prompt(line, &plan.profile_env) && prompt.is_some(),
        })
    }

    /// Adds Recado's tools to each flag's list of the only tools that the agent gets. A list that
    /// begins with a sign changes the usual tools instead, and is left alone.
    pub fn keep_own_tools(&self, argv: &mut [String]) {
        let mut entry = None;
        for word in argv.iter_mut().take_while(|word| *word != "--") {
            let attached = word.split_once('=').and_then(|it| self.flags.tool_lists.get(it.0));
            let own = attached.or(entry.filter(|_| !word.starts_with(['+', '-'])));
            entry = self.flags.tool_lists.get(word);
            word.extend(own.map(|own| format!(",{own}")));
        }
    }

    /// Removes the flags that the agent takes only as variables from a command line, and returns those
    /// variables.
    pub fn take_flag_variables(&self, argv: &mut Vec<String>) -> Vec<(String, String)> {
        let variable = |word: &str| {
            let (flag, value) = word.split_once('=')?;
            Some((self.flags.variables.get(flag)?.clone(), value.to_owned()))
        };
        let flags = argv.iter().take_while(|word| *word != "--").count();
        argv.extract_if(..flags, |word| variable(word).is_some())
            .filter_map(|it| variable(&it))
            .collect()
    }

    /// If a new session with these arguments would not get a prompt, returns the cause and what to
    /// do.
    pub fn drops_prompt(&self, args: &[String]) -> Option<&'static str> {
        if !places_prompt(&self.command, &self.env) {
            return Some(
                "its `command` has no {prompt}; add one there, or type the prompt yourself",
            );
        }
        let cause = "an argument after `--` reads as a prompt too, and it takes only one; \
                     leave one of them out";
        AgentArguments::parse(args, &self.flags).has_positional.then_some(cause)
    }

    /// Chooses between `command` and `resume`, and returns the conversation to resume.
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
    line.iter().chain(env.values()).any(|it| it.has(Placeholder::Prompt))
}

fn text(path: &Path) -> Result<&str, LaunchError> {
    path.to_str().ok_or_else(|| LaunchError::Path(path.into()))
}
