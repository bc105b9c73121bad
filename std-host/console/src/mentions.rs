//! Ranks the sessions that match what was typed after an `@`.

use recado_api::{Session, Snapshot};
use recado_core::{Address, State};

/// Finds the sessions that a message could mention.
pub trait Mentions {
    /// The sessions that match `query`, best first, without the message's recipient `to`.
    fn mentions(&self, query: &str, to: Option<&str>) -> Vec<&Session>;
}

impl Mentions for Snapshot {
    fn mentions(&self, query: &str, to: Option<&str>) -> Vec<&Session> {
        let query = Address::new(query).as_str().to_lowercase();
        let others = self.sessions.iter().filter(|it| Some(it.id.as_str()) != to);
        let mut ranked: Vec<_> = others.filter_map(|it| Some((rank(it, &query)?, it))).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, session)| session).collect()
    }
}

/// A sort key, whose fields are compared in order. The least comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    matches_only_title: bool,
    has_no_nickname: bool,
    position: Match,
    has_ended: bool,
}

/// Where a text contains the query.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Whole,
    Prefix,
    WordStart,
    Inside,
}

fn rank(session: &Session, query: &str) -> Option<Rank> {
    let in_name = best_match(&session.name(), query);
    // A proposed nickname is made from the title, so it counts for no more than the title.
    let titles = session.proposal.iter().chain([&session.title]);
    let position = in_name.or_else(|| titles.filter_map(|text| best_match(text, query)).min())?;
    (session.state != State::Archived).then_some(Rank {
        matches_only_title: in_name.is_none(),
        has_no_nickname: session.proposal.is_some(),
        position,
        has_ended: session.state == State::Ended,
    })
}

/// The best match of a lower-case `query` in `text`, in any letter case.
fn best_match(text: &str, query: &str) -> Option<Match> {
    let text = text.to_lowercase();
    let starts = text.char_indices().map(|(at, _)| at).filter(|&at| text[at..].starts_with(query));
    let matches = starts.map(|at| match text[..at].chars().last() {
        None if text == query => Match::Whole,
        None => Match::Prefix,
        Some(before) if before.is_alphanumeric() => Match::Inside,
        Some(_) => Match::WordStart,
    });
    matches.min()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ranked_names(query: &str) -> Vec<String> {
        let session = |name: &str, proposal: Option<&str>, title: &str, state: State| {
            let fields = json!({
                "session_id": name, "name": name, "proposal": proposal, "title": title,
                "state": state.as_str(), "machine": "local", "agent": "", "folder": "", "unread": 0,
            });
            serde_json::from_value(fields).unwrap()
        };
        let sessions = vec![
            session("shop-3f", Some("payments-page"), "The payments page", State::Idle),
            session("pay-7c", Some("tidy"), "Tidy", State::Idle),
            session("docs", None, "Été: how to PAY, 支払い", State::Busy),
            session("repay", None, "", State::Idle),
            session("payroll", None, "", State::Ended),
            session("payments", None, "", State::Idle),
            session("pay", None, "", State::Idle),
            session("paid", None, "pay", State::Archived),
        ];
        let snapshot = Snapshot { sessions, ..Snapshot::default() };
        snapshot.mentions(query, None).into_iter().map(Session::name).collect()
    }

    #[test]
    fn name_matches_rank_before_title_matches_and_nicknamed_sessions_first() {
        let order = ["pay", "payments", "payroll", "repay", "pay-7c", "docs", "shop-3f"];
        assert_eq!(ranked_names("@Pay"), order);
        assert_eq!(
            ranked_names(""),
            ["docs", "repay", "payments", "pay", "payroll", "shop-3f", "pay-7c"]
        );
        assert_eq!([ranked_names("éTÉ"), ranked_names("支払")], [["docs"]; 2]);
        assert_eq!(ranked_names("payments-p"), ["shop-3f"]);
        assert!(ranked_names("paid").is_empty());
    }
}
