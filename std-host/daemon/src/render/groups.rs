//! The result of a group send.

use recado_core::limits::MESSAGE_BYTES;
use recado_core::{Connection, Member, MessageId, Party, Progress, Refusal};
use recado_store::Result;
use recado_text::excerpt::clip;
use serde_json::{Value, json};

use super::{Renderer, json_len, merge, without_nulls};

/// What has become of each message of one group send.
#[derive(Default)]
pub struct GroupSend {
    /// The items of the call's `to`.
    pub named: Vec<String>,
    pub results: Vec<(Member, std::result::Result<MessageId, Refusal>)>,
}

impl Renderer<'_> {
    /// Renders a row for each recipient. Refusals are explained for as long as there is room.
    pub fn group_result(&self, from: Party, send: &GroupSend) -> Result<Value> {
        let (mut result, mut rows, mut next) = (json!({}), Vec::new(), Vec::new());
        let mut room = MESSAGE_BYTES / 5;
        for &(member, outcome) in &send.results {
            let to = match member {
                Member::Session(id) => self.store.label(id)?,
                Member::Unknown(index) => format!("@{}", clip(&send.named[index], 40)),
            };
            let mut row = json!({ "to": to });
            match outcome {
                Ok(id) => {
                    let message = self.store.message(id)?;
                    let (envelope, details) = (message.envelope, message.details);
                    let machine = self.store.locate(envelope.to)?.1;
                    let is_down = self.store.host_name(machine).is_some()
                        && self.broker.connection(machine) != Connection::Connected;
                    let (fields, advice) = match Progress::of(envelope.state) {
                        Progress::Held => (
                            json!({ "status": "held" }),
                            Some("A held one waits for the operator."),
                        ),
                        Progress::Sending if is_down => {
                            (json!({ "link": "down" }), Some("One goes when its link is back."))
                        }
                        Progress::Sending => {
                            (json!({ "sending": true }), Some("One is still on its way."))
                        }
                        _ => (json!({}), None),
                    };
                    merge(&mut row, json!({ "message_id": id.to_string(), "status": "queued" }));
                    merge(&mut row, fields);
                    next.extend(advice.filter(|it| !next.contains(it)));
                    merge(&mut result, json!(details.content.left_out));
                    merge(&mut result, without_nulls(json!({ "secret": details.secret })));
                }
                Err(refusal) => {
                    let mut refused = self.refusal_of(from, Some(&to), refusal, None)?;
                    match room.checked_sub(json_len(&refused)) {
                        Some(left) => room = left,
                        None => refused = json!({ "error": refusal.code().as_str() }),
                    }
                    merge(&mut row, refused);
                }
            }
            rows.push(row);
        }
        if !next.is_empty() {
            next.push("A note will give the outcome; do not send it again.");
        } else if rows.is_empty() {
            next.push("Nobody is in that group, so nothing was sent.");
        }
        let next = Some(next.join(" ")).filter(|next| !next.is_empty());
        merge(&mut result, without_nulls(json!({ "results": rows, "next": next })));
        Ok(result)
    }
}
