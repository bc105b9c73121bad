//! Lays out a digest, for its page and for `recado digest`.

use ratatui::text::{Line, Span};
use recado_api::{DIGEST_LIMIT, Digest, DigestRow, Session, local_time};

use crate::{text, theme};

/// A heading, a session or an outcome.
pub struct Entry {
    /// The session that it is about.
    pub session: Option<String>,
    pub lines: Vec<Line<'static>>,
}

/// The digest as plain text, in lines of at most `width` columns.
pub fn digest_text(digest: &Digest, now: u64, width: usize) -> String {
    let lines = entries(digest, now, width, "`recado needs` lists them")
        .into_iter()
        .flat_map(|it| it.lines);
    lines.map(|line| line.to_string()).collect::<Vec<_>>().join("\n")
}

/// The marked sessions, then the outcomes, and then the other sessions. `to_needs` says how to get to
/// what needs the operator.
pub fn entries(digest: &Digest, now: u64, width: usize, to_needs: &str) -> Vec<Entry> {
    let Digest { since, needs, delivered, landed, failed, more, sessions } = digest;
    let (marked, others): (Vec<_>, Vec<_>) = sessions.iter().partition(|it| it.unseen);
    let is_quiet = marked.is_empty() && [delivered, landed, failed].iter().all(|it| it.is_empty());
    let since = format!("{} ({} ago)", local_time(since, "%F %R"), text::age(since, now));
    let mut top = vec![Line::from(format!(
        "{} {since}.",
        if is_quiet { "Nothing is new since" } else { "Since" }
    ))];
    if *needs > 0 {
        let verb = if *needs == 1 { "thing needs" } else { "things need" };
        top.push(Line::styled(format!("{needs} {verb} you; {to_needs}."), theme::WARN));
    }
    if *more {
        top.push(Line::styled(
            format!("These are the latest {DIGEST_LIMIT}; the timeline has the rest."),
            theme::DIM,
        ));
    }
    let of_sessions =
        |list: Vec<_>| list.into_iter().map(|it| session_entry(it, now, width)).collect();
    let of_outcomes =
        |rows: &[DigestRow]| rows.iter().map(|it| outcome_entry(it, now, width)).collect();
    let sections: [(_, Vec<Entry>); 5] = [
        ("Finished while you looked elsewhere", of_sessions(marked)),
        ("Failed", of_outcomes(failed)),
        ("Delivered", of_outcomes(delivered)),
        ("Landed", of_outcomes(landed)),
        ("Sessions", of_sessions(others)),
    ];
    let mut entries = vec![Entry { session: None, lines: top }];
    for (title, rows) in sections.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        let heading = Line::styled(format!("{title} ({})", rows.len()), theme::BOLD);
        entries.push(Entry { session: None, lines: vec![Line::default(), heading] });
        entries.extend(rows);
    }
    entries
}

/// A session's agent and model, and its tokens with those of its delegates.
pub fn usage_summary(session: &Session) -> Vec<String> {
    let Session { agent, model, effort, tokens, tree_tokens, .. } = session;
    let model = [model, effort].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    let tokens = tokens.map(|it| format!("{} tokens", text::count(it)));
    let tree = tree_tokens.map(|it| format!("{} with its delegates", text::count(it)));
    [Some(agent.clone()), Some(model), tokens, tree]
        .into_iter()
        .flatten()
        .filter(|it| !it.is_empty())
        .collect()
}

fn session_entry(session: &Session, now: u64, width: usize) -> Entry {
    let mut facts = vec![format!("{} for {}", session.state, text::age(&session.since, now))];
    facts.extend(usage_summary(session));
    entry(
        &session.id,
        &session.address(),
        &facts,
        session.last_words.as_deref().unwrap_or_default(),
        width,
    )
}

fn outcome_entry(row: &DigestRow, now: u64, width: usize) -> Entry {
    let time = format!("{} ({} ago)", local_time(&row.time, "%R"), text::age(&row.time, now));
    let facts = [
        row.title.clone(),
        row.status.clone(),
        time,
        row.delegation_id.clone().unwrap_or_default(),
    ];
    entry(&row.session_id, &row.session, &facts, &row.detail, width)
}

/// A name and its facts, and under them an agent's text, each line of which has a margin.
fn entry(session: &str, name: &str, facts: &[String], quoted: &str, width: usize) -> Entry {
    let facts: Vec<_> = facts.iter().filter(|it| !it.is_empty()).map(|it| text::line(it)).collect();
    let (name, width) = (text::line(name), width.saturating_sub(2).max(2));
    let heading = text::wrap(&format!("{name}  {}", facts.join(" · ")), width).into_iter();
    let heading = heading.enumerate().map(|(index, line)| match line.strip_prefix(&name) {
        Some(rest) if index == 0 => {
            Line::from(vec![Span::styled(name.clone(), theme::ACCENT), rest.to_owned().into()])
        }
        _ => Line::from(format!("  {line}")),
    });
    let words = quoted.split_whitespace().collect::<Vec<_>>().join(" ");
    let quoted = text::wrap(&words, width.saturating_sub(2).max(2)).into_iter();
    let quoted = quoted.map(|line| Line::from(vec![Span::styled("  │ ", theme::DIM), line.into()]));
    Entry { session: Some(session.into()), lines: heading.chain(quoted).collect() }
}
