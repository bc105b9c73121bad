//! Rows as log records, with or without what agents wrote.

use prost::Message;
use recado_core::{Decision, Party};
use recado_shim::os;

use super::otlp::{
    self, ExportLogsServiceRequest, InstrumentationScope, KeyValue, LogRecord, Resource,
    ResourceLogs, ScopeLogs, Value,
};
use crate::store::Entry;
use crate::wording;

const NANOS_PER_MILLI: u64 = 1_000_000;

/// The body of a request from the store with this `instance` number.
pub fn request(instance: u64, log_records: Vec<LogRecord>) -> Vec<u8> {
    let host = os::host_name();
    let attributes = [
        ("service.name", "recado"),
        ("service.version", env!("CARGO_PKG_VERSION")),
        ("service.instance.id", &format!("{instance:016x}")),
        ("host.name", &host),
    ];
    let attributes = attributes.map(|(key, text)| KeyValue::new(key, Value::String(text.into())));
    let scope = Some(InstrumentationScope { name: "recado.timeline".into() });
    let resource_logs = vec![ResourceLogs {
        resource: Some(Resource { attributes: attributes.into() }),
        scope_logs: vec![ScopeLogs { scope, log_records }],
    }];
    ExportLogsServiceRequest { resource_logs }.encode_to_vec()
}

/// A row's record. Its body is the row's text, or failing that a line that sums it up.
pub fn record(entry: &Entry, include_text: bool) -> LogRecord {
    let mut entry = if include_text { entry.clone() } else { wording::without_text(entry) };
    let body = entry.text.take().filter(|text| !text.is_empty()).unwrap_or_else(|| {
        let Entry { kind, from_name, to_name, decision, .. } = &entry;
        let to = if to_name.is_empty() { String::new() } else { format!(" to {to_name}") };
        format!("{kind} from {from_name}{to}: {decision}")
    });
    let (severity_number, severity_text) = match entry.decision {
        Decision::Relayed | Decision::Approved | Decision::Held => otlp::INFO,
        Decision::Withheld | Decision::Denied | Decision::Expired | Decision::Refused => otlp::WARN,
    };
    LogRecord {
        time_unix_nano: entry.time.0.saturating_mul(NANOS_PER_MILLI),
        observed_time_unix_nano: os::now().0.saturating_mul(NANOS_PER_MILLI),
        severity_number,
        severity_text: severity_text.into(),
        body: Some(Value::String(body).into()),
        attributes: attributes(entry),
    }
}

/// The record for a row that the collector will not take: without text, and dated now, since it
/// is for their length and their age that collectors turn records down.
pub fn stand_in(entry: &Entry, cause: &str) -> LogRecord {
    let mut record = record(entry, false);
    record.time_unix_nano = record.observed_time_unix_nano;
    record.attributes.push(KeyValue::new("recado.stand_in", Value::String(cause.into())));
    record
}

/// The fields of `recado timeline --json`, and the ids that outlast a change of name.
fn attributes(entry: Entry) -> Vec<KeyValue> {
    let id = |party: Option<Party>| party.and_then(Party::session).map(|id| id.to_string());
    let more = [
        ("from_session", id(Some(entry.from))),
        ("to_session", id(entry.to)),
        ("to_machine", entry.to_machine.clone()),
    ];
    let mut row = wording::row(entry);
    more.into_iter().for_each(|(key, value)| row[key] = value.into());
    let fields = row.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let text = value.as_str().filter(|text| !text.is_empty());
        let value = text.map(|text| Value::String(text.into())).or(value.as_i64().map(Value::Int));
        Some(KeyValue::new(format!("recado.{key}"), value?))
    });
    fields.collect()
}
