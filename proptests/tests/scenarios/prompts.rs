//! Permission prompts.

use recado_core::limits::PROMPTS;
use recado_core::wire::{Ending, Report};
use recado_core::{Activity, Input, Need, PromptId, Refusal, SessionId};
use recado_proptests::sim::prompt_opened;
use recado_proptests::{LOCAL, TestHost, VM};

use crate::{pair, pair_on_two_machines};

fn open(host: &mut TestHost, id: SessionId, token: u64) -> PromptId {
    host.report(id, prompt_opened(token, true));
    host.set_activity(id, Activity::Dialog);
    host.broker().prompts(id).last().expect("a prompt").id
}

fn allow(host: &mut TestHost, prompt: PromptId) -> Result<(), Refusal> {
    host.input(Input::AnswerPrompt { prompt, allow: true }).map(drop)
}

#[test]
fn a_prompt_stands_for_its_dialog_and_is_answered_once() {
    let (mut host, ann, _) = pair();
    let prompt = open(&mut host, ann, 1);
    assert_eq!(host.needs(ann), [Need::Prompt]);
    assert_eq!(allow(&mut host, prompt), Ok(()));
    assert_eq!(host.needs(ann), []);
    host.report(ann, prompt_opened(1, true));
    assert_eq!(allow(&mut host, prompt), Err(Refusal::NotHeld));
    host.report(ann, Report::PromptClosed(1));
    assert_eq!(host.needs(ann), [Need::Dialog]);
}

#[test]
fn an_old_id_answers_nothing_after_its_prompt_or_its_link_is_gone() {
    type End = fn(&mut TestHost, SessionId);
    let ends: [End; 3] = [
        |host, id| host.report(id, Report::PromptClosed(1)),
        |host, _| {
            host.crash();
            host.connect(LOCAL);
        },
        |host, id| {
            host.ends(id, Ending::Lost);
            host.apply(Input::Resume(id));
        },
    ];
    for end in ends {
        let (mut host, ann, _) = pair();
        let old = open(&mut host, ann, 1);
        end(&mut host, ann);
        let new = open(&mut host, ann, 1);
        assert_eq!([old, new].map(|id| allow(&mut host, id)), [Err(Refusal::NotHeld), Ok(())]);
    }
}

#[test]
fn one_from_a_sync_outlasts_a_resume_that_comes_before_the_rest_of_that_sync() {
    let (mut host, ann, _) = pair();
    host.ends(ann, Ending::Exited(""));
    let prompt = open(&mut host, ann, 1);
    host.apply(Input::Resume(ann));
    assert_eq!(allow(&mut host, prompt), Ok(()));
}

#[test]
fn one_that_has_moved_to_the_terminal_stays_there() {
    let (mut host, ann, _) = pair();
    let prompt = open(&mut host, ann, 1);
    host.report(ann, prompt_opened(1, false));
    host.report(ann, prompt_opened(1, true));
    assert_eq!(allow(&mut host, prompt), Err(Refusal::InTerminal(ann)));
    assert_eq!(host.needs(ann), [Need::Prompt]);
}

#[test]
fn a_guest_opens_and_closes_only_its_own_sessions_prompts_and_only_so_many() {
    let (mut host, ann, bob) = pair_on_two_machines();
    open(&mut host, ann, 1);
    for lie in [prompt_opened(2, true), Report::PromptClosed(1)] {
        assert_eq!(host.input(Input::Report(VM, ann, lie)), Err(Refusal::NoIdentity));
    }
    assert_eq!(host.broker().prompts(ann).len(), 1);
    (0..100).for_each(|token| host.report(bob, prompt_opened(token, true)));
    assert_eq!(host.broker().prompts(bob).len(), PROMPTS);
}
