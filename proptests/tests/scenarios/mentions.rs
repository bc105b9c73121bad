//! Who the palette offers, in which order, and under which name.

use recado_core::{Input, Mentionable, Name, Refusal, State};
use recado_proptests::LOCAL;

use crate::pair;

fn offered(query: &str) -> Vec<&'static str> {
    let session = |name, proposal, title, state| Mentionable { name, proposal, title, state };
    let mut sessions = [
        session("shop-3f", Some("payments-page"), "The payments page", State::Idle),
        session("pay-7c", Some("tidy"), "Tidy", State::Idle),
        session("docs", None, "Été: how to PAY, 支払い", State::Busy),
        session("repay", None, "", State::Idle),
        session("payroll", None, "", State::Ended),
        session("payments", None, "", State::Idle),
        session("pay", None, "", State::Idle),
        session("paid", None, "pay", State::Archived),
    ];
    sessions.sort_by_key(|it| it.rank(query));
    sessions.iter().filter(|it| it.rank(query).is_some()).map(|it| it.name).collect()
}

#[test]
fn names_come_before_titles_and_the_named_before_the_unnamed() {
    let order = ["pay", "payments", "payroll", "repay", "pay-7c", "docs", "shop-3f"];
    assert_eq!(offered("@Pay"), order);
    assert_eq!(offered(""), ["docs", "repay", "payments", "pay", "payroll", "shop-3f", "pay-7c"]);
    assert_eq!([offered("éTÉ"), offered("支払")], [["docs"]; 2]);
    assert_eq!(offered("payments-p"), ["shop-3f"]);
    assert!(offered("paid").is_empty());
}

#[test]
fn a_proposal_is_made_from_the_title_and_can_be_taken_up() {
    let (mut scene, ann, _) = pair();
    let id = scene.run_in(LOCAL, "/src/Shop", None);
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
        let proposal = scene.broker().propose_nickname(id, title, |_| false).unwrap();
        assert_eq!(proposal.as_str(), name);
        scene.happen(Input::Name(id, Some(name)));
        scene.happen(Input::Name(id, None));
    }
    assert_eq!(scene.broker().propose_nickname(ann, "Named already", |_| false), None);
}

#[test]
fn a_crowd_with_one_title_gets_different_proposals() {
    let (mut scene, ..) = pair();
    let id = scene.run_in(LOCAL, "/src/shop", None);
    let mut names: Vec<Name> = Vec::new();
    for _ in 0..10 {
        let name = scene.broker().propose_nickname(id, "Review", |name| names.contains(name));
        names.extend(name);
    }
    assert_eq!([names[0].as_str(), names[8].as_str()], ["review", "review-9"]);
    assert_eq!(names[9].as_str(), format!("review-{}", &id.to_string()[..4]));
}

#[test]
fn a_check_says_whose_a_nickname_is() {
    let (mut scene, ann, bob) = pair();
    assert_eq!(scene.broker().check_nickname(ann, "BOB"), Err(Refusal::NameTaken(bob)));
    assert_eq!(scene.broker().check_nickname(ann, " @Ann ").unwrap().as_str(), "Ann");
    scene.happen(Input::Archive(ann));
    assert_eq!(scene.broker().check_nickname(ann, "ann"), Err(Refusal::Archived(ann)));
}
