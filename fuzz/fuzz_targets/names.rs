//! Any texts as names, ids, folders, titles and addresses, checked against a plain statement of the
//! rules.
//!
//! Each line is one text. Its first character selects what is done with it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::{
    Access, Address, Input, Name, NewSession, Party, Prefix, Refusal, Session, SessionId,
};
use recado_proptests::{LOCAL, MemoryWorld, Size, TestHost};

fuzz_target!(|bytes: &[u8]| {
    let mut host = TestHost::new(Size::Large);
    let mut ids = vec![host.run("ann")];
    for line in String::from_utf8_lossy(bytes).split('\n').take(24) {
        let mut characters = line.chars();
        let (choice, text) = (characters.next().map_or(0, |c| c as usize), characters.as_str());
        let id = ids[choice / 6 % ids.len()];
        check_name(text);
        check_id(text);
        match choice % 6 {
            0 => {
                let (machine, access) = (LOCAL, Access::Prompts);
                let opening = NewSession { machine, folder: text, nickname: None, access };
                ids.extend(host.input(Input::Run(opening)).unwrap());
            }
            1 => _ = host.input(Input::Name(id, Some(text))),
            2 => _ = host.input(Input::Archive(id)),
            3 => _ = host.input(Input::Restore(id)),
            4 => check_title(&mut host, id, text),
            _ => check_address(&host, text),
        }
        host.broker().sessions().for_each(|session| check_session(&host, session));
    }
});

fn bare(text: &str) -> &str {
    text.trim().strip_prefix('@').unwrap_or(text).trim()
}

fn check_name(text: &str) {
    let lower = bare(text).to_ascii_lowercase();
    let valid = (1..=32).contains(&lower.len())
        && lower.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it))
        && !["operator", "script", "recado", "."].contains(&&*lower);
    let name = text.parse::<Name>();
    assert_eq!(name.as_ref().ok().map(Name::as_str), valid.then_some(bare(text)), "{text:?}");
}

fn check_id(text: &str) {
    let digits = text.trim().to_ascii_lowercase();
    let valid = (6..=12).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_hexdigit());
    let prefix = Prefix::parse(text);
    assert_eq!(prefix.map(|it| it.to_string()).as_ref(), valid.then_some(&digits));
    assert_eq!(text.parse::<SessionId>().is_ok(), valid && digits.len() == 12);
    if let Some(prefix) = prefix {
        let whole = format!("{digits:f<12}");
        let id: SessionId = whole.parse().unwrap();
        assert!(id.to_string() == whole && id.starts_with(prefix), "{whole}");
    }
}

fn resolve(host: &TestHost, address: &str) -> Result<SessionId, Refusal> {
    host.broker().resolve(Party::Operator, Address::new(address), &mut MemoryWorld::default())
}

/// Checks that a session's names are valid, and that each of them and its id resolves to it.
fn check_session(host: &TestHost, session: &Session) {
    assert_eq!(session.name.as_str().parse().as_ref(), Ok(&session.name));
    for address in [session.name.as_str(), session.label().as_str(), &session.id.to_string()] {
        let sloppy = format!(" @{} ", address.to_ascii_uppercase());
        assert_eq!(resolve(host, &sloppy), Ok(session.id), "{address} means another");
    }
}

/// Checks that an address finds only a session that it matches.
fn check_address(host: &TestHost, text: &str) {
    let address = bare(text);
    let is_called = |it: &&Session| it.is_called(address);
    let fits_loosely = |it: &&Session| {
        let digits = address.to_ascii_lowercase();
        let folder = !address.is_empty() && it.folder == recado_core::Digest::caseless(address);
        (digits.len() >= 6 && it.id.to_string().starts_with(&digits))
            || (folder && it.life.is_alive())
    };
    let sessions = host.broker().sessions();
    let loose = Vec::from_iter(sessions.clone().filter(fits_loosely).map(|it| it.id));
    let by_id = sessions.clone().find(|it| it.id.to_string().eq_ignore_ascii_case(address));
    let expected = match (by_id.or(sessions.clone().find(is_called)), &loose[..]) {
        _ if address == "." => Err(Refusal::NoIdentity),
        _ if address.contains('@') => Err(Refusal::UnknownSession),
        (Some(session), _) => Ok(session.id),
        (None, []) => Err(Refusal::UnknownSession),
        (None, [only]) => Ok(*only),
        (None, _) => Err(Refusal::AmbiguousSession),
    };
    assert_eq!(resolve(host, text), expected, "{text:?}");
}

/// Checks that the nickname proposed for a title can be given to the session.
fn check_title(host: &mut TestHost, id: SessionId, title: &str) {
    if let Some(name) = host.broker().propose_nickname(id, title, |_| false) {
        host.input(Input::Name(id, Some(name.as_str()))).unwrap();
    }
}
