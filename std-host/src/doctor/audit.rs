//! Whether the timeline reaches its collector.

use recado_api::AuditStatus;

use super::Finding;

/// Checks the host's report on forwarding the timeline.
pub fn examine(audit: &AuditStatus) -> Vec<Finding> {
    let state = format!("rows waiting for {}: {}", audit.endpoint, audit.waiting);
    let mut findings = vec![match &audit.error {
        Some(error) => {
            let fix = "mend the collector or [audit]; the rows are kept, and then go by themselves";
            Finding::wrong("audit", format!("{state}; {error}"), fix)
        }
        None => Finding::ok("audit", state),
    }];
    if audit.rejected != 0 {
        let finding = format!("rows that the collector rejected: {}", audit.rejected);
        let fix = "`recado timeline --kind audit` says among which rows, and why";
        findings.push(Finding::advice("audit", finding, fix));
    }
    findings
}
