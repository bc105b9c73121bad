//! Checks that the timeline reaches its collector.

use recado_api::AuditStatus;

use super::finding::Finding;

/// Checks the host's report on forwarding the timeline.
pub fn check(audit: &AuditStatus) -> Vec<Finding> {
    let state = format!("rows waiting for {}: {}", audit.endpoint, audit.waiting);
    let mut findings = vec![match &audit.error {
        Some(error) => {
            let fix =
                "fix the collector or [audit]; the rows are kept, and are then sent automatically";
            Finding::wrong("audit", format!("{state}; {error}"), fix)
        }
        None => Finding::ok("audit", state),
    }];
    if audit.rejected != 0 {
        let finding = format!("rows that the collector rejected: {}", audit.rejected);
        let fix = "`recado timeline --kind audit` shows the affected rows, and why";
        findings.push(Finding::advice("audit", finding, fix));
    }
    findings
}
