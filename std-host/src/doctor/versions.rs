//! Checks whether an installed agent is newer than the version that its profile was tested with.

use std::thread;

use recado_config::Settings;
use regex::Regex;

use super::finding::Finding;
use super::programs;

const CHECK: &str = "agent";

/// Returns advice for each agent whose version is newer or unknown. The agents are run in parallel.
pub fn check(settings: &Settings) -> Vec<Finding> {
    thread::scope(|scope| {
        let spawn = settings.agents.iter().filter_map(|(name, profile)| {
            let tested = profile.tested_version.as_deref()?;
            let program = profile.own_program().filter(|it| programs::is_on_path(it))?;
            Some(scope.spawn(move || compare(name, program, tested)))
        });
        let threads: Vec<_> = spawn.collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    })
}

fn compare(name: &str, program: &str, tested: &str) -> Option<Finding> {
    let installed = programs::version(program, "--version").and_then(|output| {
        version_in(&output).ok_or_else(|| format!("`{program} --version` gives no version"))
    });
    match installed {
        Ok(installed) if numbers(&installed) <= numbers(tested) => None,
        Ok(installed) => Some(Finding::advice(
            CHECK,
            format!("{name} {installed} is newer than {tested}, which Recado was tested with"),
            format!(
                "if its state is wrong or it is not woken, upgrade Recado, or go back to {name} {tested}"
            ),
        )),
        Err(cause) => Some(Finding::advice(
            CHECK,
            format!("{cause}, so it may be newer than {tested}, which Recado was tested with"),
            format!("run `{program} --version`, and see what is wrong"),
        )),
    }
}

/// Extracts the version from text such as `codex-cli 0.177.3-alpha.1` or `2.1.358 (Claude Code)`.
fn version_in(output: &str) -> Option<String> {
    Some(Regex::new(r"[0-9]+(\.[0-9]+)+").ok()?.find(output)?.as_str().to_owned())
}

fn numbers(version: &str) -> Vec<u64> {
    version.split('.').map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use recado_profile::built_in;

    #[test]
    fn the_tested_versions_are_those_that_the_suite_installs_and_the_docs_name() {
        let script = include_str!("../../../scripts/install-agents");
        let packages = script.split_once("packages='").unwrap().1.split('\'').next().unwrap();
        let docs = include_str!("../../../docs/agents.md");
        let rows: String = docs.lines().filter(|it| it.starts_with("| Tested version")).collect();
        for (name, profile) in built_in() {
            let package = packages
                .split_whitespace()
                .find(|it| it.rsplit('/').next().unwrap().starts_with(&name));
            let pinned = package.and_then(|it| it.rsplit('@').next()).unwrap();
            assert_eq!(profile.tested_version.as_deref(), Some(pinned), "{name}");
            assert!(rows.contains(&format!("| {pinned} |")), "{name}: {rows}");
        }
    }
}
