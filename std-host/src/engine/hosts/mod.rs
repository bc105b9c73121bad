//! Other hosts: their links, their frames as inputs, and effects as frames.
//!
//! | module | job |
//! |---|---|
//! | `roster` | which hosts the broker knows, and by what names |
//! | `listing` | the far end: what it shows of its sessions and exchanges |
//! | `mirrors` | the near end: what it keeps of that |

mod listing;
mod mirrors;
mod roster;

use std::collections::BTreeMap;

use recado_core::hosts::{Crossing, Fate, HostToHost, Tidings};
use recado_core::{CallId, Code, Decision, Input, MachineId, MessageId, Party, Role};
use recado_shim::os::now;

use self::listing::Listing;
pub use self::mirrors::Mirrors;
use super::Engine;
use super::actions::Action;
use super::ledger::RECORD_BYTES;
use crate::hosts::{News, Peer};
use crate::machines::{Link, Received};
use crate::store::{Entry, Result};

/// What lasts no longer than the links do.
#[derive(Default)]
pub(super) struct Hosts {
    /// The connected hosts that mirror this one: what each is known by, and its name.
    near: BTreeMap<String, String>,
    pub listing: Listing,
}

impl Engine<'_> {
    pub(super) fn host_news(&mut self, news: &News) -> Result<()> {
        match news {
            News::Connected(link, peer, _) => self.at_cost_of(link, |it| it.linked(link, peer)),
            News::Frame(received) => self.at_cost_of(&received.link, |it| it.heard(received)),
            News::Disconnected(link) => self.at_cost_of(link, |it| it.unlinked(link)),
            News::Problem(name, cause) => match self.note_problem(name, cause) {
                Some(host) => self.record_link(host, Decision::Refused, cause),
                None => Ok(()),
            },
            News::Parcel(link, message, allowed) => {
                if self.is_crossing(link, *message)? {
                    self.actions.push(Action::Allow(allowed.clone()));
                }
                Ok(())
            }
        }
    }

    /// The store has failed. Every link is closed for that, and the next begins with inquiries.
    pub(super) fn turn_host_away(&mut self, news: &News) {
        match news {
            News::Connected(link, ..) => self.actions.push(Action::Close(link.clone())),
            News::Problem(name, cause) => _ = self.note_problem(name, cause),
            News::Frame(_) | News::Disconnected(_) | News::Parcel(..) => {}
        }
    }

    fn linked(&mut self, link: &Link, peer: &Peer) -> Result<()> {
        let host = match peer {
            Peer::Far => self.far_host(link.machine()),
            Peer::Near { key } => self.admit(key, link.machine())?,
        };
        let Some(host) = host else {
            self.actions.push(Action::Close(link.clone()));
            return Ok(());
        };
        self.actions.extend(self.links.remove(&host).map(Action::Close));
        if self.broker.role(host) == Role::Near {
            // Those that are connected already get the difference, and this one the whole.
            self.update_listing()?;
            self.links.insert(host, link.clone());
            self.list_all(host);
        } else {
            self.links.insert(host, link.clone());
        }
        self.ledger.mirrors.linked(host, link.release());
        self.record_link(host, Decision::Relayed, "the link is up")?;
        self.tell(Input::Connected(host))
    }

    fn unlinked(&mut self, link: &Link) -> Result<()> {
        let Some(host) = self.linked_machine(link) else { return Ok(()) };
        self.links.remove(&host);
        self.dismiss(host);
        self.ledger.mirrors.unlinked(host);
        self.record_link(host, Decision::Refused, "the link is down")?;
        self.tell(Input::Disconnected(host))
    }

    fn note_problem(&mut self, name: &str, cause: &str) -> Option<MachineId> {
        let host = self.far_host(name)?;
        self.ledger.mirrors.failed(host, cause);
        self.waiting.feed.stir();
        Some(host)
    }

    fn record_link(&mut self, host: MachineId, decision: Decision, text: &str) -> Result<()> {
        self.ledger.added += RECORD_BYTES;
        let store = &self.ledger.store;
        store.add_entry(&Entry {
            from_name: store.machine_name(host).to_owned(),
            text: Some(text.to_owned()),
            ..store.entry(now(), "host", decision, Party::Recado, host)?
        })
    }

    fn heard(&mut self, received: &Received) -> Result<()> {
        let (Some(host), Ok(frame)) =
            (self.linked_machine(&received.link), received.frame.decode())
        else {
            return Ok(());
        };
        match frame {
            HostToHost::Tidings(tidings, aside) => {
                if let Tidings::Fate(message, Fate::Refused(Code::Withheld)) = tidings {
                    self.take_snippet(&received.link, message, aside)?;
                }
                self.ledger.verdict = received.verdict.clone();
                let screened = received.screened();
                if let Tidings::Listed(card) = &tidings
                    && self.broker.by_original(host, card.id).is_none()
                {
                    // A stand-in's row stays, so a host cannot make them up for nothing.
                    self.ledger.added += RECORD_BYTES;
                }
                let outcome = self.input(Input::Heard(host, &tidings, screened))?;
                if let (Tidings::Listed(_), Ok(Some(stand_in))) = (&tidings, outcome) {
                    self.take_particulars(stand_in, aside, &received.hearsay)?;
                }
            }
            HostToHost::Exchanges(json) if self.broker.role(host) == Role::Far => {
                self.take_exchange(host, json, &received.hearsay)
            }
            _ => {}
        }
        Ok(())
    }

    /// Keeps where the other host's screening found a hit. It is shown to the sender as its own
    /// words, so it has to be.
    fn take_snippet(&mut self, link: &Link, id: MessageId, snippet: &str) -> Result<()> {
        if snippet.is_empty() || !self.is_crossing(link, id)? {
            return Ok(());
        }
        let message = self.ledger.store.message(id)?;
        let names = message.details.survey.iter().flat_map(|survey| &survey.names);
        if !names.chain([&message.text]).any(|text| text.contains(snippet)) {
            return Ok(());
        }
        self.ledger.store.amend_details(id, |details| details.snippet = Some(snippet.to_owned()))
    }

    /// Whether a message is on its way to the host at the other end of this link.
    fn is_crossing(&self, link: &Link, id: MessageId) -> Result<bool> {
        let Some(host) = self.linked_machine(link) else { return Ok(false) };
        Ok(self.ledger.store.envelope(id)?.is_some_and(|it| self.broker.is_crossing(&it, host)))
    }

    /// Sends a host a message, with its text and the names of its files.
    pub(super) fn cross(&mut self, host: MachineId, crossing: Crossing<'_>) -> Result<()> {
        let message = self.ledger.store.message(crossing.message)?;
        let names = message.details.survey.iter().flat_map(|survey| &survey.names);
        let files = names.map(String::as_str).collect();
        let crossing = Crossing { text: &message.text, files, ..crossing };
        self.send_host(host, &HostToHost::Tidings(Tidings::Message(crossing), ""));
        Ok(())
    }

    pub(super) fn tell_host(&mut self, host: MachineId, tidings: Tidings<'_>) -> Result<()> {
        let snippet = match tidings {
            Tidings::Fate(message, Fate::Refused(Code::Withheld)) => {
                self.ledger.store.snippet_of(host, CallId::of_crossing(message))?
            }
            _ => None,
        };
        self.send_host(host, &HostToHost::Tidings(tidings, &snippet.unwrap_or_default()));
        Ok(())
    }

    /// Queues a frame for a host, if it has a link.
    fn send_host(&mut self, host: MachineId, frame: &HostToHost<'_>) {
        self.queue_frame(host, frame);
    }
}
