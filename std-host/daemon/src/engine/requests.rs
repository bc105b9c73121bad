//! Requests from the host to a guest, each of which gets one response.
//!
//! A request is a type that implements [`GuestRequest`]. It travels as JSON with an id, so a new
//! kind of request needs no new frame. Requests are not stored: one whose link is lost fails.

use recado_core::MachineId;
use recado_core::wire::HostToGuest;
use recado_ipc::requests::{AnyRequest, GuestRequest};
use recado_store::Result;
use serde_json::json;

use super::Engine;
use crate::link::Link;

/// Why a request has no result.
pub enum RequestError {
    /// The guest could not carry it out, for this cause. The text is the guest's, and not screened.
    Failed(String),
    /// The guest's response cannot be decoded.
    Malformed,
    /// The link was lost, or nobody waits for the result any more. The guest may have carried it
    /// out.
    Abandoned,
}

/// The requests that guests have yet to answer.
#[derive(Default)]
pub struct GuestRequests {
    pending: Vec<PendingRequest>,
    last_id: u64,
}

struct PendingRequest {
    id: u64,
    link: Link,
    is_wanted: Box<dyn Fn() -> bool>,
    finish: Continuation,
}

/// Takes the JSON of the response, or `None` if the request was abandoned.
type Continuation = Box<dyn FnOnce(&mut Engine<'_>, Option<&str>) -> Result<()>>;

impl Engine<'_> {
    /// Sends a request to a machine's guest, and calls `then` exactly once with the result. The
    /// request is abandoned when `is_wanted` turns false, or the machine's current link is lost.
    pub(super) fn request_guest<R: GuestRequest>(
        &mut self,
        machine: MachineId,
        request: R,
        is_wanted: impl Fn() -> bool + 'static,
        then: impl FnOnce(&mut Engine<'_>, std::result::Result<R::Response, RequestError>) -> Result<()>
        + 'static,
    ) -> Result<()> {
        let Some(link) = self.links.get(&machine).cloned() else {
            return then(self, Err(RequestError::Abandoned));
        };
        let finish: Continuation = Box::new(|engine, json| {
            let result = match json.map(serde_json::from_str::<std::result::Result<_, String>>) {
                Some(Ok(response)) => response.map_err(RequestError::Failed),
                Some(Err(_)) => Err(RequestError::Malformed),
                None => Err(RequestError::Abandoned),
            };
            then(engine, result)
        });
        let requests = &mut self.pending.guest_requests;
        requests.last_id += 1;
        let id = requests.last_id;
        requests.pending.push(PendingRequest { id, link, is_wanted: Box::new(is_wanted), finish });
        let request: AnyRequest = request.into();
        self.send_to_guest(machine, &HostToGuest::Request(id, &json!(request).to_string()));
        Ok(())
    }

    /// Takes a guest's response, unless the request with that id went to another link.
    pub(super) fn handle_guest_response(&mut self, link: &Link, id: u64, json: &str) -> Result<()> {
        let pending = &mut self.pending.guest_requests.pending;
        let request = pending.extract_if(.., |it| it.id == id && it.link == *link).next();
        request.map_or(Ok(()), |request| (request.finish)(self, Some(json)))
    }

    /// Abandons the requests whose link is lost, or whose result is no longer wanted.
    pub(super) fn expire_guest_requests(&mut self) -> Result<()> {
        let is_over = |it: &mut PendingRequest| {
            !(it.is_wanted)() || self.links.values().all(|link| *link != it.link)
        };
        let over: Vec<_> = self.pending.guest_requests.pending.extract_if(.., is_over).collect();
        over.into_iter().try_for_each(|request| (request.finish)(self, None))
    }
}
