//! Checks whether stage two of screening can run.

use recado_api::ScannerState;
use recado_config::Settings;
use recado_ipc::home::Home;
use recado_scanner::Progress;

use super::finding::Finding;

/// Checks the state that a running host reported, or else the state that a new host would have.
pub fn check(home: &Home, settings: &Settings, reported: Option<ScannerState>) -> Finding {
    if reported.is_none() && recado_scanner::must_fetch(home, &settings.scanner) {
        let finding = format!("{} is not fetched yet", settings.scanner.model);
        return Finding::advice("screening", finding, "`recado scanner install` fetches it");
    }
    match reported
        .unwrap_or_else(|| recado_scanner::load(home, &settings.scanner, Progress::Hidden).state)
    {
        ScannerState::Absent(why) => Finding::advice(
            "screening",
            format!("stage one runs alone, since {why}"),
            "`recado scanner install` adds stage two, which catches more",
        ),
        ScannerState::Broken(cause) => Finding::wrong(
            "screening",
            format!("no message is relayed: {cause}"),
            "fix that, and run `recado scanner install`",
        ),
        state => Finding::ok("screening", format!("it runs {state}")),
    }
}
