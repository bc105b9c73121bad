//! The `[hosts]` tables.

use std::collections::BTreeMap;
use std::fmt;

use recado_core::limits::MACHINES;
use serde::Deserialize;

use super::document::{ConfigError, Document};
use super::machines::{Machine, check_name};
use super::values::CommandLine;

/// Another host, which this one mirrors. Exactly one of `ssh` and `command` is set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// The destination argument for `ssh`.
    pub ssh: Option<String>,
    /// A command to run in place of `ssh`. It must connect its standard input and output to `recado
    /// link` on the other host.
    pub command: Vec<String>,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.ssh.as_ref().unwrap_or(&self.command.join(" ")))
    }
}

/// A [`Host`] as it is written in the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [hosts.NAME] table")]
pub struct Table {
    ssh: Option<String>,
    command: Option<CommandLine>,
}

/// Validates the tables against each other, and against the machines' names.
pub fn resolve(
    tables: BTreeMap<String, Table>,
    machines: &BTreeMap<String, Machine>,
    document: &Document,
) -> Result<BTreeMap<String, Host>, ConfigError> {
    if tables.len() + machines.len() > MACHINES {
        let cause = format!("a host has at most {MACHINES} machines and other hosts together");
        return Err(document.error(&["hosts"], cause));
    }
    let names: Vec<_> = tables.keys().cloned().collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut hosts = BTreeMap::new();
    for (name, table) in tables {
        let invalid = |key, cause: &str| Err(document.error(&["hosts", &name, key], cause));
        let misnamed = |cause| document.error(&["hosts", &name], cause);
        check_name(&name, &names).map_err(misnamed)?;
        if let Some(machine) = machines.keys().find(|it| it.eq_ignore_ascii_case(&name)) {
            return Err(misnamed(format!("`{machine}` is a machine's name; choose another")));
        }
        let ssh = table.ssh.map(|destination| destination.trim().to_owned());
        let command = table.command.unwrap_or_default().0;
        match (&ssh, command.is_empty()) {
            (None, true) => return invalid("ssh", r#"missing; add ssh = "USER@HOST""#),
            (Some(_), false) => return invalid("command", "give either `ssh` or `command`"),
            (Some(destination), _) if !is_destination(destination) => {
                return invalid(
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
    let is_forbidden = |c: char| c.is_whitespace() || c.is_control();
    !(text.is_empty() || text.starts_with('-') || text.contains(is_forbidden))
}

#[cfg(test)]
mod tests {
    use crate::user::parse;

    #[test]
    fn a_host_has_a_destination_or_a_command() {
        let text = "[hosts.build]\nssh = ' me@build '\n[hosts.pod]\ncommand = ['go', 'there']";
        let hosts = parse(text.as_bytes()).unwrap().hosts;
        let shown: Vec<_> = hosts.values().map(ToString::to_string).collect();
        assert_eq!(shown, ["me@build", "go there"]);
    }

    #[test]
    fn an_error_names_its_key() {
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
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
