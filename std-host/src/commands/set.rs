//! `recado set`

use anyhow::Result;
use recado_api::{Setting, request};
use recado_ipc::home::Home;
use serde_json::Value;

use crate::connection;
use crate::output::Output;
use crate::table::{Column, table};

/// Change one message setting for one session, or say what access it has
#[derive(clap::Args)]
pub struct Args {
    /// The session's name or id
    session: String,
    /// inbound, send, list, isolate_machines, screening, hold_expiry, renotify_after or class
    key: String,
    /// The new value; `unset` clears it
    value: String,
}

const COLUMNS: &[Column<(String, Setting)>] = &[
    Column::exact("SETTING", |(key, _)| key.clone()),
    Column::exact("VALUE", |(_, setting)| match &setting.value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }),
    Column::exact("SOURCE", |(_, setting)| setting.source.clone()),
];

/// Prints every setting with its source, because another scope may override the one just set.
pub fn run(Args { session, key, value }: Args, home: &Home, out: Output) -> Result<()> {
    let result = connection::connect(home)?.call(request::Set { session, key, value })?;
    out.result(&result, |it| table(COLUMNS, &Vec::from_iter(it.settings.clone())))
}
