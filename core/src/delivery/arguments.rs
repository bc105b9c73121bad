//! The checks on a call's arguments that need no state.

use crate::model::limits::{COMMIT_MESSAGE_BYTES, PATH_BYTES, TEXT_BYTES, TITLE_CHARS};
use crate::model::{Call, Delegation, Kind, Name, Refusal, require};

/// Checks the title of a delegation, or of a session that the operator starts.
pub fn check_title(title: &str) -> Result<(), Refusal> {
    require(title.chars().nth(TITLE_CHARS).is_none(), Refusal::TooLong("title", TITLE_CHARS))
}

/// Checks the arguments of a call that sends a message.
pub(super) fn check_arguments(call: &Call<'_>) -> Result<(), Refusal> {
    check_git_arguments(call)?;
    let long =
        |name, text: &str| require(text.len() <= TEXT_BYTES, Refusal::TooLong(name, TEXT_BYTES));
    let filled = |name, text: &str| require(!text.trim().is_empty(), Refusal::Empty(name));

    let (name, text) = call.text();
    long(name, text)?;
    if call.files().is_empty() && !call.kind().is_some_and(Kind::ends_exchange) {
        filled(name, text)?;
    }
    call.files().iter().try_for_each(|path| filled("files", path).and(short("files", path)))?;
    match call {
        Call::SendMessage { to, .. } | Call::Request { to, .. } => {
            filled("to", to).and(short("to", to))
        }
        Call::Deliver { checkout: Some(checkout), .. } => {
            short("head", checkout.head).and(short("branch", checkout.branch.unwrap_or_default()))
        }
        Call::Delegate(delegation) => {
            let Delegation { title, contract, scope, folder, nickname, context, .. } = delegation;
            delegation.model_choice().check()?;
            filled("title", title)?;
            check_title(title)?;
            long("contract", contract.unwrap_or_default())?;
            scope.iter().try_for_each(|path| short("scope", path))?;
            nickname.map(str::parse::<Name>).transpose().map_err(Refusal::BadName)?;
            let resolved = context.folder.into_iter().flat_map(|it| [Some(it.path), it.repository]);
            resolved.chain([*folder]).flatten().try_for_each(|path| short("folder", path))
        }
        _ => Ok(()),
    }
}

/// Checks the arguments of a call that go to git.
pub(super) fn check_git_arguments(call: &Call<'_>) -> Result<(), Refusal> {
    let message = |name, text: Option<&str>| {
        let fits = text.is_none_or(|text| text.len() <= COMMIT_MESSAGE_BYTES);
        require(fits, Refusal::TooLong(name, COMMIT_MESSAGE_BYTES))
    };
    match *call {
        Call::Review { ref paths, .. } => paths.iter().try_for_each(|path| short("paths", path)),
        Call::Merge { into, message: text, .. } => {
            short("into", into.unwrap_or_default()).and(message("message", text))
        }
        Call::Deliver { commit, .. } => message("commit", commit),
        Call::Delegate(Delegation { base, uncommitted, worktree, ref after, .. }) => {
            require(
                !uncommitted || after.is_empty(),
                Refusal::Incompatible("after", "uncommitted"),
            )?;
            let start = if uncommitted { "uncommitted" } else { "base" };
            let is_shared = worktree == Some(false) && (uncommitted || base.is_some());
            require(!is_shared, Refusal::Incompatible(start, "worktree: false"))?;
            require(!uncommitted || base.is_none(), Refusal::Incompatible("base", "uncommitted"))?;
            short("base", base.unwrap_or_default())
        }
        _ => Ok(()),
    }
}

fn short(name: &'static str, text: &str) -> Result<(), Refusal> {
    require(text.len() <= PATH_BYTES, Refusal::TooLong(name, PATH_BYTES))
}
