//! The `[hosts]` tables.

use std::collections::BTreeMap;
use std::fmt;

use recado_core::limits::MACHINES;
use serde::Deserialize;

use super::Machine;
use super::document::{Document, Mistake};
use super::machines::check_name;
use super::values::Program;

/// Another Recado, which this one mirrors. It has `ssh` or `command`, never both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// The destination, as `ssh` takes it.
    pub ssh: Option<String>,
    /// What to run in place of `ssh`, to the same end: `recado link` on its input and output.
    pub command: Vec<String>,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.ssh.as_ref().unwrap_or(&self.command.join(" ")))
    }
}

/// A [`Host`] as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [hosts.NAME] table")]
pub struct Table {
    ssh: Option<String>,
    command: Option<Program>,
}

/// Checks the tables against each other, and against the machines.
pub fn resolve(
    tables: BTreeMap<String, Table>,
    machines: &BTreeMap<String, Machine>,
    document: &Document,
) -> Result<BTreeMap<String, Host>, Mistake> {
    if tables.len() + machines.len() > MACHINES {
        let cause = format!("a host has at most {MACHINES} machines and other hosts together");
        return Err(document.mistake(&["hosts"], cause));
    }
    let names: Vec<_> = tables.keys().cloned().collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut hosts = BTreeMap::new();
    for (name, table) in tables {
        let wrong = |key, cause: &str| Err(document.mistake(&["hosts", &name, key], cause));
        let misnamed = |cause| document.mistake(&["hosts", &name], cause);
        check_name(&name, &names).map_err(misnamed)?;
        if let Some(machine) = machines.keys().find(|it| it.eq_ignore_ascii_case(&name)) {
            return Err(misnamed(format!("`{machine}` is a machine's name; choose another")));
        }
        let ssh = table.ssh.map(|destination| destination.trim().to_owned());
        let command = table.command.unwrap_or_default().0;
        match (&ssh, command.is_empty()) {
            (None, true) => return wrong("ssh", r#"missing; add ssh = "USER@HOST""#),
            (Some(_), false) => return wrong("command", "give either `ssh` or `command`"),
            (Some(destination), _) if !is_destination(destination) => {
                return wrong(
                    "ssh",
                    r#"give one destination, such as "USER@HOST" or "ssh://USER@HOST:PORT"; options belong in ~/.ssh/config, or in `command`"#,
                );
            }
            _ => hosts.insert(name, Host { ssh, command }),
        };
    }
    Ok(hosts)
}

fn is_destination(text: &str) -> bool {
    let is_odd = |c: char| c.is_whitespace() || c.is_control();
    !(text.is_empty() || text.starts_with('-') || text.contains(is_odd))
}

#[cfg(test)]
mod tests {
    use crate::user::parse;

    #[test]
    fn a_host_has_a_destination_or_a_command() {
        let text = "[hosts.build]\nssh = ' me@build '\n[hosts.pod]\ncommand = ['go', 'there']";
        let hosts = parse(text.as_bytes()).unwrap().hosts;
        let ways: Vec<_> = hosts.values().map(ToString::to_string).collect();
        assert_eq!(ways, ["me@build", "go there"]);
    }

    #[test]
    fn a_mistake_names_its_key() {
        let cases = [
            ("[hosts.a]", "hosts.a.ssh: missing"),
            ("[hosts.a]\ncommand = []", "hosts.a.ssh: missing"),
            ("[hosts.a]\nssh = '-oProxyCommand=x'", "hosts.a.ssh: give one destination"),
            ("[hosts.a]\nssh = 'a -p 22'", "hosts.a.ssh: give one destination"),
            ("[hosts.a]\nssh = 'a'\ncommand = ['b']", "hosts.a.command: give either"),
            ("[hosts.a]\nshh = 'a'", "unknown key `shh`"),
            ("[hosts.Local]\nssh = 'a'", "`local` is a machine's name"),
            ("[hosts.a]\nssh = 'a'\n[hosts.A]\nssh = 'a'", "only in letter case"),
            ("[hosts.a]\nssh = 'a'\n[machines.local]\nreach = ['a']", "`a` is another host"),
        ];
        for (text, cause) in cases {
            let mistake = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(mistake.contains(cause), "{text}: {mistake}");
        }
    }
}
