//! What can happen in a story.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use recado_core::{Kind, MachineId};
use recado_proptests::{LAB, LOCAL, VM};

pub const MACHINES: [MachineId; 3] = [LOCAL, VM, LAB];

#[derive(Clone, Debug)]
pub enum Step {
    Rule(MachineId, Option<Vec<MachineId>>),
    Open(Kind, Index, Index, Form, Way),
    Script(MachineId, Index),
    Speak(Kind, Index, Way),
    /// Every message on its way is screened, approved and copied.
    Arrive,
    Archive(Index),
    Restore(Index),
    Hours(u64),
    Crash,
}

/// How a session is addressed.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Id,
    Name,
    Prefix,
    Folder,
}

/// What a message meets on its way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Nothing,
    Screening,
    Hold,
    Copy,
}

/// The machine of each session, and what happens.
pub fn stories() -> impl Strategy<Value = (Vec<MachineId>, Vec<Step>)> {
    use {Kind::*, Way::*};
    let (machine, index) = (|| select(&MACHINES[..]), any::<Index>);
    let way = || select(&[Nothing, Nothing, Nothing, Screening, Hold, Copy][..]);
    let form = select(&[Form::Id, Form::Name, Form::Prefix, Form::Folder][..]);
    let opening = select(&[Message, Message, Message, Request, Brief][..]);
    let named = prop::option::weighted(0.8, prop::collection::vec(machine(), 0..3));
    let step = prop_oneof![
        3 => (machine(), named).prop_map(|it| Step::Rule(it.0, it.1)),
        14 => (opening, index(), index(), form, way()).prop_map(|it| Step::Open(it.0, it.1, it.2, it.3, it.4)),
        1 => (machine(), index()).prop_map(|it| Step::Script(it.0, it.1)),
        5 => (select(&[Report, Deliver, Steer][..]), index(), way()).prop_map(|it| Step::Speak(it.0, it.1, it.2)),
        2 => Just(Step::Arrive),
        1 => index().prop_map(Step::Archive),
        2 => index().prop_map(Step::Restore),
        1 => select(&[1, 12, 24][..]).prop_map(Step::Hours),
        1 => Just(Step::Crash),
    ];
    (prop::collection::vec(machine(), 2..6), prop::collection::vec(step, 0..120))
}
