//! The hosts that this one mirrors: whether each is linked.

use recado_api::Host;
use recado_core::Connection;

use super::Finding;

/// Looks at a row of `recado machines`. A host that mirrors this one comes and goes as it likes.
pub fn examine(host: &Host) -> Option<Finding> {
    let name = Some(&host.name).filter(|_| host.mirrored)?;
    Some(match &host.problem {
        _ if host.state == Connection::Connected => {
            Finding::ok("hosts", format!("{name} is linked"))
        }
        Some(problem) => Finding::wrong(
            "hosts",
            format!("{name}: {problem}"),
            "mend that; it is dialled again within 30 s, and messages to it queue meanwhile",
        ),
        None => Finding::advice("hosts", format!("{name} is being dialled"), "look again shortly"),
    })
}
