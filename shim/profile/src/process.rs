//! Recognises an agent by its command line and its environment variables.

use crate::template::Placeholder;
use crate::{Profile, Profiles, Template};

/// Programs that run the script that their first argument names.
const INTERPRETERS: [&str; 8] =
    ["node", "nodejs", "bun", "deno", "python", "python3", "sh", "bash"];

/// The name and the profile of the agent that a command line runs. A variant runs the same program
/// as the profile that it extends, so that one is preferred.
pub fn find_agent<'a>(
    profiles: &'a Profiles,
    argv: &[String],
) -> Option<(&'a String, &'a Profile)> {
    let matching = profiles.iter().filter(|(_, profile)| profile.is_program(argv));
    matching.min_by_key(|(_, profile)| profile.extends.is_some())
}

impl Profile {
    /// Whether a process with this command line is this agent, or its launcher script. Codex runs
    /// both, as parent and child.
    pub fn is_program(&self, argv: &[impl AsRef<str>]) -> bool {
        self.arguments(argv).is_some()
    }

    /// The program that `command` starts, unless that is a wrapper such as `npx`.
    pub fn own_program(&self) -> Option<&str> {
        self.fixed_program().filter(|program| self.is_program(&[program]))
    }

    /// The first word of `command`, unless it has a placeholder.
    pub fn fixed_program(&self) -> Option<&str> {
        self.command.first()?.text()
    }

    /// Whether a process with this command line serves many of this agent's conversations, so that
    /// its children cannot be told apart by their ancestry.
    pub fn is_daemon(&self, argv: &[impl AsRef<str>]) -> bool {
        let (Some(daemon), Some(arguments)) = (&self.daemon, self.arguments(argv)) else {
            return false;
        };
        daemon.matches(&arguments.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" "))
    }

    /// The conversation that this command line resumes, if it names one in the same way as
    /// `resume`.
    pub fn resumed_conversation<'a>(&self, argv: &'a [impl AsRef<str>]) -> Option<&'a str> {
        let place = self.resume.iter().position(|word| word.has(Placeholder::Conversation))?;
        let lead = self.resume[..place].iter().rev().find_map(Template::text)?;
        let words = self.arguments(argv)?.iter().map(AsRef::as_ref).take_while(|&it| it != "--");
        let words: Vec<_> = words.flat_map(|word| word.splitn(2, '=')).collect();
        // Such a flag may fork the conversation, or choose another.
        if words.iter().any(|&word| word != lead && self.flags.once.iter().any(|it| it == word)) {
            return None;
        }
        let after = words.into_iter().skip_while(|&word| word != lead).skip(1);
        after.take(if lead.starts_with('-') { 1 } else { usize::MAX }).find(|word| is_id(word))
    }

    /// Whether this variable describes one session of this agent, and must not be inherited by
    /// another.
    pub fn owns_variable(&self, name: &str) -> bool {
        self.session_variables.iter().any(|known| match known.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == known,
        })
    }

    /// The arguments after the agent's name in `argv`, or `None` if `argv` does not run this agent.
    fn arguments<'a, S: AsRef<str>>(&self, argv: &'a [S]) -> Option<&'a [S]> {
        let (name, arguments) = program(argv)?;
        let known = if self.programs.is_empty() {
            [&self.command, &self.resume].iter().any(|line| starts(line, name, arguments))
        } else {
            self.programs.iter().any(|known| known == name)
        };
        known.then_some(arguments)
    }
}

/// Whether a word is a conversation id. Agents also accept a title or a search term there, which
/// their hooks would never report.
fn is_id(word: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_hexdigit());
    let is_opencodes = |id: &str| id.len() == 26 && id.bytes().all(|it| it.is_ascii_alphanumeric());
    (32..=64).contains(&word.len()) && word.split('-').all(is_digits)
        || word.strip_prefix("ses_").is_some_and(is_opencodes)
}

/// Whether `line` runs this program. Its leading non-flag words must match too, so `npx` is not
/// `npx my-agent`.
fn starts(line: &[Template], name: &str, arguments: &[impl AsRef<str>]) -> bool {
    let words: Vec<_> = line.iter().map_while(Template::text).collect();
    program(&words).is_some_and(|(own, rest)| {
        let mut arguments = arguments.iter().map(AsRef::as_ref);
        let mut plain = rest.iter().take_while(|word| !word.starts_with('-'));
        own == name && plain.all(|&word| arguments.next() == Some(word))
    })
}

/// The file name of the program or script that `argv` runs, and its arguments.
fn program<S: AsRef<str>>(argv: &[S]) -> Option<(&str, &[S])> {
    let (first, rest) = argv.split_first()?;
    let name = first.as_ref().rsplit('/').next()?;
    if !INTERPRETERS.contains(&name) {
        return Some((name, rest));
    }
    let script = rest.iter().position(|word| !word.as_ref().starts_with('-'))?;
    // What follows `-c` is a command line, and the agent would be its child.
    if rest[..script].iter().any(|flag| flag.as_ref() == "-c") {
        return None;
    }
    Some((rest[script].as_ref().rsplit('/').next()?, &rest[script + 1..]))
}
