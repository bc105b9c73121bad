//! Machine images outlive hosts, so a line of `version2.jsonl` never changes. Each has a request, and then
//! responses to it. A new field must be optional, so that the line can still be read.

use std::collections::HashSet;
use std::mem::discriminant;

use serde_json::{Value, json};

use super::*;

/// Whether `now` is `released`, apart from added fields.
fn extends(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => {
            released.iter().all(|(key, value)| now.get(key).is_some_and(|it| extends(it, value)))
        }
        (Value::Array(now), Value::Array(released)) => {
            now.len() == released.len()
                && now.iter().zip(released).all(|(now, it)| extends(now, it))
        }
        _ => now == released,
    }
}

#[test]
fn every_request_and_response_keeps_its_json() {
    let mut covered = HashSet::new();
    for line in include_str!("version2.jsonl").lines() {
        let values: Vec<Value> = serde_json::from_str(line).unwrap();
        let request = AnyRequest::deserialize(&values[0]).expect(line);
        assert!(extends(&json!(request), &values[0]), "{line}");
        for response in &values[1..] {
            assert!(extends(&request.round_trip(response).expect(line), response), "{line}");
        }
        covered.insert(discriminant(&request));
    }
    assert_eq!(covered.len(), AnyRequest::COUNT, "a request has no line");
}
