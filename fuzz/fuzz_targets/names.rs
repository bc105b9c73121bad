//! Any texts as names, ids, folders, titles and addresses, against a plain statement of the rules.
//!
//! Each line is one text. Its first character says what is done with it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::{
    Access, Address, Input, Mentionable, Name, Opening, Party, Prefix, Refusal, Session, SessionId,
    State,
};
use recado_proptests::{LOCAL, Scene, Size, Store};

fuzz_target!(|bytes: &[u8]| {
    let mut scene = Scene::new(Size::Roomy);
    let mut ids = vec![scene.run("ann")];
    for line in String::from_utf8_lossy(bytes).split('\n').take(24) {
        let mut characters = line.chars();
        let (roll, text) = (characters.next().map_or(0, |c| c as usize), characters.as_str());
        let id = ids[roll / 6 % ids.len()];
        check_name(text);
        check_id(text);
        match roll % 6 {
            0 => {
                let (machine, access) = (LOCAL, Access::Prompts);
                let opening = Opening { machine, folder: text, nickname: None, access };
                ids.extend(scene.input(Input::Run(opening)).unwrap());
            }
            1 => _ = scene.input(Input::Name(id, Some(text))),
            2 => _ = scene.input(Input::Archive(id)),
            3 => _ = scene.input(Input::Restore(id)),
            4 => check_title(&mut scene, id, text),
            _ => check_address(&scene, text),
        }
        scene.broker().sessions().for_each(|session| check_session(&scene, session));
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

fn resolve(scene: &Scene, address: &str) -> Result<SessionId, Refusal> {
    scene.broker().resolve(Party::Operator, Address::new(address), &mut Store::default())
}

/// Its names are valid, and each of them and its id means it and no other.
fn check_session(scene: &Scene, session: &Session) {
    assert_eq!(session.name.as_str().parse().as_ref(), Ok(&session.name));
    for address in [session.name.as_str(), session.label().as_str(), &session.id.to_string()] {
        let sloppy = format!(" @{} ", address.to_ascii_uppercase());
        assert_eq!(resolve(scene, &sloppy), Ok(session.id), "{address} means another");
    }
}

/// An address finds only a session that it fits, and one that fits none finds none.
fn check_address(scene: &Scene, text: &str) {
    let address = bare(text);
    let is_called = |it: &&Session| it.is_called(address);
    let fits_loosely = |it: &&Session| {
        let digits = address.to_ascii_lowercase();
        let folder = !address.is_empty() && it.folder == recado_core::Digest::caseless(address);
        (digits.len() >= 6 && it.id.to_string().starts_with(&digits))
            || (folder && it.life.is_alive())
    };
    let sessions = scene.broker().sessions();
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
    assert_eq!(resolve(scene, text), expected, "{text:?}");
}

/// The palette finds a session by its title, and proposes a nickname that it can be given.
fn check_title(scene: &mut Scene, id: SessionId, title: &str) {
    let mentionable = Mentionable { name: "a", proposal: None, title, state: State::Idle };
    let ending = &title[title.ceil_char_boundary(title.len().saturating_sub(16))..];
    assert!(mentionable.rank(ending).is_some(), "{title:?} is not found by {ending:?}");
    if let Some(name) = scene.broker().propose_nickname(id, title, |_| false) {
        scene.input(Input::Name(id, Some(name.as_str()))).unwrap();
    }
}
