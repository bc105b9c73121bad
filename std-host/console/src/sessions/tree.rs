//! Builds the sidebar's rows: each machine, its sessions with delegates nested under their askers,
//! and the archive.

use std::collections::{HashMap, HashSet};

use recado_api::{Host, Snapshot};
use recado_core::{Connection, State};

pub enum Row {
    /// A heading with the name of a machine or host, as [`recado_api::Session::place`] returns it.
    Machine(String),
    /// An index into the snapshot's sessions, and the tree lines to draw before the session.
    Session(usize, String),
    /// The archive's heading, with the number of archived sessions.
    Archive(usize),
}

/// The rows for the sessions whose name or title contains `query`. A search includes the archive.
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
        // Depth-first traversal. Each entry has a session, its prefix, and the indent for its
        // delegates.
        let mut stack: Vec<_> =
            roots.iter().rev().map(|&it| (it, String::new(), String::new())).collect();
        while let Some((index, prefix, indent)) = stack.pop() {
            rows.push(Row::Session(index, prefix));
            let children =
                delegates.remove(snapshot.sessions[index].id.as_str()).unwrap_or_default();
            stack.extend(children.into_iter().rev().enumerate().map(|(from_end, index)| {
                let (connector, below) =
                    if from_end == 0 { ("└ ", "  ") } else { ("├ ", "╎ ") };
                (index, format!("{indent}{connector}"), format!("{indent}{below}"))
            }));
        }
    }
    // A host that was never reached has no sessions, but still needs a heading to show its state.
    let is_unreached =
        |it: &&Host| it.mirrored && it.sessions == 0 && it.state != Connection::Connected;
    let unreached = snapshot.hosts.iter().filter(is_unreached).filter(|_| query.is_empty());
    rows.extend(unreached.map(|host| Row::Machine(host.name.clone())));
    if !archived.is_empty() {
        rows.push(Row::Archive(archived.len()));
    }
    if archive_open || !query.is_empty() {
        rows.extend(archived.into_iter().map(|(index, _)| Row::Session(index, String::new())));
    }
    rows
}
