//! The sidebar's rows: machines, their sessions with delegates under their askers, and the archive.

use std::collections::{HashMap, HashSet};

use recado_api::{Host, Snapshot};
use recado_core::{Connection, State};

pub enum Row {
    /// The name of a machine or a host, as a session's `place` gives it.
    Machine(String),
    /// An index into the snapshot's sessions, and the lines that lead to it.
    Session(usize, String),
    /// The head of so many archived sessions.
    Archive(usize),
}

/// The rows of the sessions whose name or title has `query`. A search looks into the archive too.
pub fn rows(snapshot: &Snapshot, query: &str, archive_open: bool) -> Vec<Row> {
    let query = query.trim().trim_start_matches('@').to_lowercase();
    let found = snapshot.sessions.iter().enumerate().filter(|(_, it)| {
        query.is_empty()
            || [&it.name(), &it.title].iter().any(|it| it.to_lowercase().contains(&query))
    });
    let (archived, live): (Vec<_>, Vec<_>) = found.partition(|(_, it)| it.state == State::Archived);

    let ids: HashSet<_> = live.iter().map(|(_, it)| it.id.as_str()).collect();
    let mut delegates = HashMap::<_, Vec<_>>::new();
    let machines = snapshot.machines.iter().map(|it| (it.name.clone(), Vec::new()));
    let mut machines: Vec<_> = machines.collect();
    for &(index, session) in &live {
        if let Some(asker) = session.parent.as_deref().filter(|id| ids.contains(id)) {
            delegates.entry(asker).or_default().push(index);
            continue;
        }
        let place = session.place();
        match machines.iter_mut().find(|(name, _)| *name == place) {
            Some((_, roots)) => roots.push(index),
            None => machines.push((place, vec![index])),
        }
    }

    let mut rows = Vec::new();
    for (name, roots) in machines.into_iter().filter(|(_, roots)| !roots.is_empty()) {
        rows.push(Row::Machine(name));
        // With the lines before each, and those before its delegates.
        let mut stack: Vec<_> =
            roots.iter().rev().map(|&it| (it, String::new(), String::new())).collect();
        while let Some((index, lines, stem)) = stack.pop() {
            rows.push(Row::Session(index, lines));
            let own = delegates.remove(snapshot.sessions[index].id.as_str()).unwrap_or_default();
            stack.extend(own.into_iter().rev().enumerate().map(|(from_end, index)| {
                let (twig, below) = if from_end == 0 { ("└ ", "  ") } else { ("├ ", "╎ ") };
                (index, format!("{stem}{twig}"), format!("{stem}{below}"))
            }));
        }
    }
    // A host that was never reached has no sessions to show that by.
    let is_unseen =
        |it: &&Host| it.mirrored && it.sessions == 0 && it.state != Connection::Connected;
    let unseen = snapshot.hosts.iter().filter(is_unseen).filter(|_| query.is_empty());
    rows.extend(unseen.map(|host| Row::Machine(host.name.clone())));
    if !archived.is_empty() {
        rows.push(Row::Archive(archived.len()));
    }
    if archive_open || !query.is_empty() {
        rows.extend(archived.into_iter().map(|(index, _)| Row::Session(index, String::new())));
    }
    rows
}
