//! Whether the timeline reaches its collector.

use serde_json::Value;

use super::Finding;

/// The findings in the host's account of forwarding; none if that is not set up.
pub fn examine(audit: &Value) -> Vec<Finding> {
    let Some(endpoint) = audit["endpoint"].as_str() else { return Vec::new() };
    let state = format!("rows waiting for {endpoint}: {}", audit["waiting"]);
    let mut findings = vec![match audit["error"].as_str() {
        Some(error) => {
            let fix = "mend the collector or [audit]; the rows are kept, and then go by themselves";
            Finding::wrong("audit", format!("{state}; {error}"), fix)
        }
        None => Finding::ok("audit", state),
    }];
    if audit["rejected"] != 0 {
        let finding = format!("rows that the collector rejected: {}", audit["rejected"]);
        let fix = "`recado timeline --kind audit` says among which rows, and why";
        findings.push(Finding::advice("audit", finding, fix));
    }
    findings
}
