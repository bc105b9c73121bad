//! Converts core's types to and from SQL values. Core does not depend on SQLite, so the conversions
//! are on newtypes.

use std::fmt::{self, Display};
use std::str::FromStr;

use recado_core::{Digest, Hold, HoldSet, MachineId, Party, Time};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Result, Row, RowIndex, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Stores an enum, a name or an id as text, through `Display` and `FromStr`.
pub struct Text<T>(pub T);

impl<T: Display> ToSql for Text<T> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.0.to_string().into())
    }
}

impl<T: FromStr<Err: std::error::Error + Send + Sync + 'static>> FromSql for Text<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}

/// Stores a value as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        Ok(text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into())
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Stores the reasons to hold a message as their names, separated by spaces.
pub struct Findings(pub HoldSet);

impl ToSql for Findings {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.0.iter().map(Hold::as_str).collect::<Vec<_>>().join(" ").into())
    }
}

impl FromSql for Findings {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let holds = value.as_str()?.split_whitespace().map(str::parse::<Hold>);
        holds.collect::<std::result::Result<_, _>>().map(Self).map_err(FromSqlError::other)
    }
}

/// Stores a sender or a recipient as text.
pub struct PartyText(pub Party);

impl Display for PartyText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Party::Session(id) => id.fmt(f),
            Party::Script(machine) => write!(f, "script:{}", machine.0),
            Party::Operator => f.write_str("operator"),
            Party::Recado => f.write_str("recado"),
        }
    }
}

impl ToSql for PartyText {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for PartyText {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        Ok(Self(match (text, text.strip_prefix("script:")) {
            ("operator", _) => Party::Operator,
            ("recado", _) => Party::Recado,
            (_, Some(machine)) => {
                Party::Script(MachineId(machine.parse().map_err(FromSqlError::other)?))
            }
            (id, None) => Party::Session(id.parse().map_err(FromSqlError::other)?),
        }))
    }
}

/// Reinterprets a digest's 64 bits as SQLite's signed integer.
pub fn digest_bits(digest: Digest) -> i64 {
    digest.0.cast_signed()
}

/// Reads columns as core's types.
pub trait Columns {
    fn text<T>(&self, column: impl RowIndex) -> Result<T>
    where
        Text<T>: FromSql;

    fn optional_text<T>(&self, column: impl RowIndex) -> Result<Option<T>>
    where
        Text<T>: FromSql;

    fn party(&self, column: impl RowIndex) -> Result<Party>;

    fn time(&self, column: impl RowIndex) -> Result<Time>;

    fn digest(&self, column: impl RowIndex) -> Result<Option<Digest>>;
}

impl Columns for Row<'_> {
    fn text<T>(&self, column: impl RowIndex) -> Result<T>
    where
        Text<T>: FromSql,
    {
        self.get(column).map(|Text(value)| value)
    }

    fn optional_text<T>(&self, column: impl RowIndex) -> Result<Option<T>>
    where
        Text<T>: FromSql,
    {
        Ok(self.get::<_, Option<_>>(column)?.map(|Text(value)| value))
    }

    fn party(&self, column: impl RowIndex) -> Result<Party> {
        self.get(column).map(|PartyText(party)| party)
    }

    fn time(&self, column: impl RowIndex) -> Result<Time> {
        self.get(column).map(Time)
    }

    fn digest(&self, column: impl RowIndex) -> Result<Option<Digest>> {
        Ok(self
            .get::<_, Option<i64>>(column)?
            .map(|digest_bits| Digest(digest_bits.cast_unsigned())))
    }
}
