//! Knowing an agent by its process and its variables.

use super::Profile;

/// Programs that run the script that their first argument names.
const INTERPRETERS: [&str; 8] =
    ["node", "nodejs", "bun", "deno", "python", "python3", "sh", "bash"];

impl Profile {
    /// Whether a process with this command line is this agent, or its launcher script. Codex has
    /// both, one the child of the other.
    pub fn is_program(&self, argv: &[impl AsRef<str>]) -> bool {
        self.arguments(argv).is_some()
    }

    /// Whether a process with this command line serves many of this agent's conversations, so that
    /// its children cannot be told apart by their ancestry.
    pub fn is_daemon(&self, argv: &[impl AsRef<str>]) -> bool {
        let (Some(daemon), Some(arguments)) = (&self.daemon, self.arguments(argv)) else {
            return false;
        };
        daemon.matches(&arguments.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" "))
    }

    /// Whether this variable describes one session of this agent, and must not reach another.
    pub fn owns_variable(&self, name: &str) -> bool {
        self.session_variables.iter().any(|known| match known.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == known,
        })
    }

    /// What follows the agent's own name in `argv`, if that is there.
    fn arguments<'a, S: AsRef<str>>(&self, argv: &'a [S]) -> Option<&'a [S]> {
        let (name, arguments) = program(argv)?;
        let known = if self.programs.is_empty() {
            let command: Vec<String> = self.command.iter().cloned().map(String::from).collect();
            program(&command).is_some_and(|(own, _)| own == name)
        } else {
            self.programs.iter().any(|known| known == name)
        };
        known.then_some(arguments)
    }
}

/// The file name of the program or script that `argv` runs, and its arguments.
fn program<S: AsRef<str>>(argv: &[S]) -> Option<(&str, &[S])> {
    let (first, rest) = argv.split_first()?;
    let name = first.as_ref().rsplit('/').next()?;
    if !INTERPRETERS.contains(&name) {
        return Some((name, rest));
    }
    let script = rest.iter().position(|word| !word.as_ref().starts_with('-'))?;
    Some((rest[script].as_ref().rsplit('/').next()?, &rest[script + 1..]))
}
