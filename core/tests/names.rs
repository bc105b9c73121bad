//! Ids, names, addresses and the targets of links.

use std::collections::HashSet;

use recado_core::transfer::stays_within;
use recado_core::{
    Address, Class, Digest, InvalidId, InvalidName, MessageId, Name, Prefix, SessionId,
};

#[test]
fn an_id_reads_back_from_its_text() {
    for number in (0..10_000).chain([1 << 24, (1 << 48) - 1]) {
        let text = MessageId(number).to_string();
        assert_eq!(text.len(), 12);
        assert_eq!(text.parse(), Ok(MessageId(number)));
        assert_eq!(format!(" {} ", text.to_uppercase()).parse(), Ok(MessageId(number)));
    }
}

/// People and agents have written ids down, so their text must stay stable.
#[test]
fn the_text_of_an_id_never_changes() {
    assert_eq!(
        [1, 2].map(|number| SessionId(number).to_string()),
        ["5c9bc9286f6f", "10ee57b386c0"]
    );
}

#[test]
fn only_twelve_hex_digits_are_an_id() {
    for text in ["", "abcdef", "abcdef0123456", "abcdef01234g", "+bcdef012345", "éééééé"] {
        assert_eq!(text.parse::<SessionId>(), Err(InvalidId), "{text}");
    }
}

#[test]
fn a_prefix_of_six_digits_or_more_stands_for_an_id() {
    let text = SessionId(1).to_string();
    assert_eq!(Prefix::parse(&text[..5]), None);
    for digits in 6..=12 {
        let prefix = Prefix::parse(&text[..digits]).unwrap();
        assert!(SessionId(1).starts_with(prefix) && !SessionId(2).starts_with(prefix));
        assert_eq!(prefix.whole(), (digits == 12).then_some(1));
    }
    assert_eq!(Prefix::parse("0000AB").unwrap().to_string(), "0000ab");
}

#[test]
fn neighbouring_ids_have_different_prefixes() {
    let prefixes = (1..=1024).map(|number| SessionId(number).to_string()[..6].to_owned());
    assert_eq!(prefixes.collect::<HashSet<_>>().len(), 1024);
}

#[test]
fn a_name_keeps_its_letter_case_and_ignores_it() {
    let name: Name = " @Pay.ments-2_x ".parse().unwrap();
    assert_eq!(name.as_str(), "Pay.ments-2_x");
    assert!(name.is("PAY.MENTS-2_X") && !name.is("pay"));
    assert!("x".repeat(32).parse::<Name>().is_ok());
}

#[test]
fn what_is_no_name_says_why() {
    for (text, why) in [
        ("", InvalidName::Length),
        ("@", InvalidName::Length),
        (&"x".repeat(33), InvalidName::Length),
        ("a b", InvalidName::Character(' ')),
        ("a@b", InvalidName::Character('@')),
        ("\u{43e}perator", InvalidName::Character('\u{43e}')),
        ("Operator", InvalidName::Reserved),
        ("@script", InvalidName::Reserved),
        ("RECADO ", InvalidName::Reserved),
        (".", InvalidName::Reserved),
    ] {
        assert_eq!(text.parse::<Name>(), Err(why), "{text}");
    }
}

#[test]
fn an_address_loses_its_at_sign_and_its_spaces() {
    for text in ["api", "@api", " @ api\n"] {
        assert_eq!(Address::new(text).as_str(), "api");
    }
    assert_eq!(Address::new("@api@build").as_str(), "api@build");
}

#[test]
fn a_digest_tells_where_each_text_ends() {
    assert_eq!(Digest::of(["ab", "c"]), Digest::of(["ab", "c"]));
    assert_ne!(Digest::of(["ab", "c"]), Digest::of(["a", "bc"]));
    assert_ne!(Digest::of(["a"]), Digest::of(["A"]));
    assert_eq!(Digest::caseless("Été"), Digest::caseless("éTÉ"));
}

#[test]
fn a_word_is_read_in_any_case_and_a_wrong_one_lists_the_right_ones() {
    assert_eq!(" Bypass".parse(), Ok(Class::Bypass));
    let error = "root".parse::<Class>().unwrap_err();
    assert_eq!(error.to_string(), "expected one of: prompts, bypass");
}

#[test]
fn a_link_may_climb_only_within_the_folder_that_is_sent() {
    for (target, depth) in [("a", 1), ("./a//b", 1), ("../a", 2), ("../..", 3)] {
        assert!(stays_within(target.as_bytes(), depth), "{target} at {depth}");
    }
    for (target, depth) in [("a", 0), ("..", 1), ("../../a", 1), ("a/../b", 3), ("/a", 1), ("", 1)]
    {
        assert!(!stays_within(target.as_bytes(), depth), "{target} at {depth}");
    }
}
