//! The flags that keep a delegate, or a resumed agent, within its access.

use recado_core::Access;

use super::invocation::Invocation;
use super::model::Permissions;
use super::{claude, codex, copilot, gemini, plugin_limit};
use crate::{Mode, Plan, Profile, Program};

/// The arguments that `{mode}` expands to in a launch. `invocation` is the launch without them.
/// `inherited` holds the asker's permissions, or the agent's own from when it was opened by hand.
///
/// The operator's first launch gets only what the operator has put in the profile.
pub fn mode_arguments(
    profile: &Profile,
    plan: &Plan,
    invocation: Invocation<'_>,
    inherited: Option<&Permissions>,
) -> Vec<String> {
    let arguments_of = |mode: Option<&Mode>| mode.map(|it| it.args.clone()).unwrap_or_default();
    let chosen = profile.chosen_mode();
    let Some(ceiling) = plan.access.into_iter().chain(profile.class).min() else {
        return arguments_of(chosen);
    };
    let Some(program) = profile.program() else {
        return arguments_of(profile.mode_within(ceiling, plan.mode.as_deref()));
    };
    let inherited = inherited.filter(|it| it.program == Some(program));
    let order = match program {
        Program::Claude => claude::MODES,
        Program::Copilot => copilot::MODES,
        Program::Gemini => gemini::MODES,
        Program::Opencode | Program::Pi => plugin_limit::MODES,
        Program::Codex => {
            let chosen = arguments_of(chosen.filter(|mode| mode.class <= ceiling));
            let arguments = &[&chosen, invocation.arguments].concat();
            let with_mode = program.read(Invocation { arguments, ..invocation });
            if codex::limit(&with_mode, inherited, ceiling).is_empty() {
                return chosen;
            }
            // Codex refuses a flag that is given twice, so these replace the mode's flags.
            let ceiling = ceiling.min(with_mode.access);
            return codex::limit(&program.read(invocation), inherited, ceiling);
        }
    };

    let own = program.read(invocation);
    let usual = chosen.map(|mode| &*mode.name).or(own.mode.as_deref()).unwrap_or_default();
    let wanted = match plan.mode.as_deref() {
        Some(last) if !plan.delegate => last,
        // A delegate gets its asker's mode, unless the operator's settings give it a narrower one.
        Some(askers) => narrower(order, askers, usual),
        // A different agent's sandbox cannot be inherited, so the delegate asks before it acts.
        None if plan.delegate && ceiling < Access::Bypass => {
            let asking = profile.mode_within(Access::Prompts, Some("default"));
            narrower(order, asking.map_or(usual, |mode| &mode.name), usual)
        }
        None => usual,
    };
    // OpenCode has more sources of settings than Recado reads, so its delegates get the limit anyway.
    let is_already_set = own.mode.as_deref() == Some(wanted)
        && own.access <= ceiling
        && !(plan.delegate && program == Program::Opencode);
    let mode = profile.mode_within(ceiling, Some(wanted)).filter(|_| !is_already_set);
    // Gemini CLI's plan mode hides Recado's tools unless the profile's flags are passed too.
    let mode = mode
        .or(profile.mode_named(wanted).filter(|it| plan.delegate && it.class == Access::ReadOnly));
    let mut flags = arguments_of(mode);
    if program == Program::Claude && plan.delegate && ceiling == Access::ReadOnly {
        flags.extend(claude::deny_allowed_commands(
            &program.parse_arguments(invocation.arguments),
            invocation,
        ));
    }
    flags.extend(inherited.into_iter().flat_map(|it| it.flags.clone()));
    flags
}

/// The mode that comes first in `order`. A mode that is not listed comes last.
fn narrower<'a>(order: &[&str], one: &'a str, other: &'a str) -> &'a str {
    let place = |mode| order.iter().position(|&it| it == mode).unwrap_or(order.len());
    if place(one) < place(other) { one } else { other }
}
