//! Rows as log records, with or without what agents wrote.

use prost::Message;
use recado_api::TimelineRow;
use recado_core::{Decision, Party};
use recado_store::{Entry, SYSTEM_KINDS};
use recado_sys::{clock, host_name};

use super::otlp::{
    self, ExportLogsServiceRequest, InstrumentationScope, KeyValue, LogRecord, Resource,
    ResourceLogs, ScopeLogs, Value,
};

const NANOS_PER_MILLI: u64 = 1_000_000;

/// The body of a request from the store with this `instance` number.
pub fn request(instance: u64, log_records: Vec<LogRecord>) -> Vec<u8> {
    let host = host_name();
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
    let mut entry = if include_text { entry.clone() } else { without_text(entry) };
    let body = entry.text.take().filter(|text| !text.is_empty()).unwrap_or_else(|| {
        let Entry { kind, from_name, to_name, decision, .. } = &entry;
        let to = if to_name.is_empty() { String::new() } else { format!(" to {to_name}") };
        format!("{kind} from {from_name}{to}: {decision}")
    });
    let (severity_number, severity_text) = match entry.decision {
        Decision::Relayed | Decision::Approved | Decision::Held | Decision::Landed => otlp::INFO,
        Decision::Withheld
        | Decision::Denied
        | Decision::Expired
        | Decision::Refused
        | Decision::Failed => otlp::WARN,
    };
    LogRecord {
        time_unix_nano: entry.time.0.saturating_mul(NANOS_PER_MILLI),
        observed_time_unix_nano: clock::now().0.saturating_mul(NANOS_PER_MILLI),
        severity_number,
        severity_text: severity_text.into(),
        body: Some(Value::String(body).into()),
        attributes: attributes(entry),
    }
}

/// The placeholder for a row that the collector refuses. It has no text and the current time,
/// because collectors refuse records for being too long or too old.
pub fn placeholder(entry: &Entry, cause: &str) -> LogRecord {
    let mut record = record(entry, false);
    record.time_unix_nano = record.observed_time_unix_nano;
    record.attributes.push(KeyValue::new("recado.stand_in", Value::String(cause.into())));
    record
}

/// The fields of `recado timeline --json`, and the ids that stay the same when a name changes.
fn attributes(entry: Entry) -> Vec<KeyValue> {
    let id = |party: Option<Party>| party.and_then(Party::session).map(|id| id.to_string());
    let more = [
        ("from_session", id(Some(entry.from))),
        ("to_session", id(entry.to)),
        ("to_machine", entry.to_machine.clone()),
    ];
    let mut row = serde_json::json!(TimelineRow::from(entry));
    more.into_iter().for_each(|(key, value)| row[key] = value.into());
    let fields = row.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let text = value.as_str().filter(|text| !text.is_empty());
        let value = text.map(|text| Value::String(text.into())).or(value.as_i64().map(Value::Int));
        Some(KeyValue::new(format!("recado.{key}"), value?))
    });
    fields.collect()
}

/// A copy of a row, without anything that an agent or a script wrote.
fn without_text(entry: &Entry) -> Entry {
    let is_system_row = SYSTEM_KINDS.contains(&entry.kind.as_str());
    Entry {
        text: entry.text.as_ref().filter(|_| is_system_row).cloned(),
        snippet: None,
        reason: entry.reason.as_ref().and_then(|it| it.split(':').next()).map(str::to_owned),
        // An address that matches no session is text that its sender typed.
        to_name: entry.to.map(|_| entry.to_name.clone()).unwrap_or_default(),
        ..entry.clone()
    }
}
