//! The channel for the response to one of the operator's commands.

use std::marker::PhantomData;

use recado_api::{Failure, Response};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// Takes one response, whose result is a `T`.
pub struct Responder<T = Value> {
    sender: mpsc::Sender<Response>,
    result: PhantomData<fn(T)>,
}

impl Responder {
    /// Returns a responder, and the receiver for its response.
    pub fn channel() -> (Self, mpsc::Receiver<Response>) {
        let (sender, receiver) = mpsc::channel(1);
        (Self { sender, result: PhantomData }, receiver)
    }
}

impl<T> Responder<T> {
    /// Sends the response. If the operator has disconnected, it is dropped.
    pub fn send(&self, response: Result<T, Failure>)
    where
        T: Serialize,
    {
        let _ = self.sender.try_send(response.map(|result| json!(result)));
    }

    /// Whether the operator has stopped waiting.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Whether both answer the same command.
    pub fn is<U>(&self, other: &Responder<U>) -> bool {
        self.sender.same_channel(&other.sender)
    }

    /// The same channel, for a result of another type.
    pub fn cast<U>(&self) -> Responder<U> {
        Responder { sender: self.sender.clone(), result: PhantomData }
    }
}

impl<T> Clone for Responder<T> {
    fn clone(&self) -> Self {
        self.cast()
    }
}
