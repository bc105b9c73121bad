//! Addresses that mean several sessions.

use super::{Address, Refusal, SessionId, string_enum};

string_enum! {
    /// A group of sessions, whose address is its name after a colon.
    pub enum Group {
        /// The workers of a session's open delegations; for the operator or a script, of all.
        Delegates = "delegates",
        /// The sessions that work in the same repository, or else in the same folder.
        Project = "project",
        /// Every session in reach.
        All = "all",
    }
}

/// One item of a list of recipients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient<'a> {
    /// One session.
    Session(Address<'a>),
    /// A group. `:delegates:lead` means the group as that session would see it.
    Group(Group, Option<Address<'a>>),
}

/// A `to` that is a group, or a list of sessions and groups with commas between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipients<'a>(&'a str);

impl<'a> Recipients<'a> {
    /// Returns `None` if `to` is the address of one session. A final comma makes a list of one.
    pub fn parse(to: &'a str) -> Option<Self> {
        (Address::new(to).as_str().starts_with(':') || to.contains(',')).then_some(Self(to))
    }

    /// The text of each item.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        self.0.split(',').map(|it| Address::new(it).as_str()).filter(|it| !it.is_empty())
    }

    /// Each item, in order.
    pub fn iter(self) -> impl Iterator<Item = Result<Recipient<'a>, Refusal>> {
        self.texts().map(|text| {
            let Some(rest) = text.strip_prefix(':') else {
                return Ok(Recipient::Session(Address::new(text)));
            };
            let (name, of) = rest.split_once(':').map_or((rest, None), |it| (it.0, Some(it.1)));
            let group = name.parse().map_err(|_| Refusal::UnknownGroup)?;
            Ok(Recipient::Group(group, of.map(Address::new)))
        })
    }
}

/// Whom one result of a group send is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    /// A session.
    Session(SessionId),
    /// The item of the list at this index, which means no session.
    Unknown(usize),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_sessions_and_groups() {
        assert_eq!(Recipients::parse(" @api@build "), None);
        let items = Recipients::parse("@api, :ALL,,@:delegates:@lead ,:everyone").unwrap().iter();
        assert!(items.eq([
            Ok(Recipient::Session(Address::new("api"))),
            Ok(Recipient::Group(Group::All, None)),
            Ok(Recipient::Group(Group::Delegates, Some(Address::new("lead")))),
            Err(Refusal::UnknownGroup),
        ]));
    }
}
