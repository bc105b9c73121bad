//! Proposing and checking nicknames.

use recado_core::{Input, Name, Refusal};
use recado_proptests::LOCAL;

use crate::pair;

#[test]
fn a_proposal_is_made_from_the_title_and_can_be_taken_up() {
    let (mut host, ann, _) = pair();
    let id = host.run_in(LOCAL, "/src/Shop", None);
    let cases = [
        ("Fix the flaky login test, again", "fix-flaky-login"),
        ("Don't break Café Größe", "dont-break-cafe"),
        ("ＡＰＩの認証を直す", "api"),
        ("第3章を書く 🎉", "shop"),
        ("", "shop"),
        ("Operator", "operator-2"),
        ("ANN", "ann-2"),
        (&"x".repeat(200), &"x".repeat(24)),
    ];
    for (title, name) in cases {
        let proposal = host.broker().propose_nickname(id, title, |_| false).unwrap();
        assert_eq!(proposal.as_str(), name);
        host.apply(Input::Name(id, Some(name)));
        host.apply(Input::Name(id, None));
    }
    assert_eq!(host.broker().propose_nickname(ann, "Named already", |_| false), None);
}

#[test]
fn a_crowd_with_one_title_gets_different_proposals() {
    let (mut host, ..) = pair();
    let id = host.run_in(LOCAL, "/src/shop", None);
    let mut names: Vec<Name> = Vec::new();
    for _ in 0..10 {
        let name = host.broker().propose_nickname(id, "Review", |name| names.contains(name));
        names.extend(name);
    }
    assert_eq!([names[0].as_str(), names[8].as_str()], ["review", "review-9"]);
    assert_eq!(names[9].as_str(), format!("review-{}", &id.to_string()[..4]));
}

#[test]
fn checking_a_taken_nickname_names_its_owner() {
    let (mut host, ann, bob) = pair();
    assert_eq!(host.broker().check_nickname(ann, "BOB"), Err(Refusal::NameTaken(bob)));
    assert_eq!(host.broker().check_nickname(ann, " @Ann ").unwrap().as_str(), "Ann");
    host.apply(Input::Archive(ann));
    assert_eq!(host.broker().check_nickname(ann, "ann"), Err(Refusal::Archived(ann)));
}
