//! Checks that each host that this one mirrors is linked.

use recado_api::Host;
use recado_core::Connection;

use super::finding::Finding;

/// Checks a row of `recado machines`. A host that mirrors this one is skipped, since it may
/// disconnect at any time.
pub fn check(host: &Host) -> Option<Finding> {
    let name = Some(&host.name).filter(|_| host.mirrored)?;
    Some(match &host.problem {
        _ if host.state == Connection::Connected => {
            Finding::ok("hosts", format!("{name} is linked"))
        }
        Some(problem) => Finding::wrong(
            "hosts",
            format!("{name}: {problem}"),
            "fix that; it is dialled again within 30 s, and messages to it queue meanwhile",
        ),
        None => Finding::advice("hosts", format!("{name} is being dialled"), "check again shortly"),
    })
}
