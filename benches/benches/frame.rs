//! Times the console with 1,000 sessions on a 200x50 screen: the frame after a key press, and the
//! frame after a new snapshot. Each includes layout, drawing and the diff against the previous
//! frame.

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use recado_api::{Exchange, NeedRow, Party, Session, Snapshot};
use recado_console::App;
use recado_core::{Access, Class, Need, State, Status};

const SESSIONS: usize = 1000;
/// One session in this many is an asker, and the others are its delegates.
const TEAM: usize = 5;

fn party(number: usize) -> Party {
    let (id, name) = (format!("{number:012x}"), format!("agent-{number}"));
    Party { id: Some(id), name, machine: "local".to_owned() }
}

fn snapshot() -> Snapshot {
    let mut snapshot = Snapshot::default();
    for number in 0..SESSIONS {
        let (own, asker) = (party(number), party(number - number % TEAM));
        let title = format!("決済 🚀 Mend the refund flow, part {number}");
        snapshot.sessions.push(Session {
            unseen: false,
            since: String::new(),
            model: None,
            effort: None,
            tokens: Some(12_300),
            tree_tokens: None,
            last_words: None,
            id: own.id.clone().unwrap_or_default(),
            short_name: own.name.clone(),
            automatic_name: own.name.clone(),
            remote_address: None,
            shim: Some(true),
            class: Class::Prompts,
            access: Access::Prompts,
            outdated: false,
            needs_you: None,
            wakeable: true,
            nickname: Some(own.name.clone()),
            proposal: None,
            title: title.clone(),
            agent: "claude".to_owned(),
            machine: own.machine.clone(),
            host: None,
            folder: "/srv/shop".to_owned(),
            branch: None,
            warning: None,
            state: State::Busy,
            parent: asker.id.clone().filter(|_| asker != own),
            unread: number % 3,
        });
        if asker == own {
            snapshot.needs.push(NeedRow {
                id: format!("need {}", snapshot.needs.len()),
                since: 0,
                decidable: false,
                session: own,
                need: Need::Dialog,
                reason: "it has a dialog up".to_owned(),
                text: title,
                message: None,
                exchange: None,
                author: None,
            });
        } else {
            snapshot.exchanges.push(Exchange {
                id: format!("{:012x}", SESSIONS + number),
                title,
                request: false,
                status: Status::Working,
                asker,
                worker: own,
                host: None,
                read_only: false,
                branch: Some(format!("recado/part-{number}")),
                last: "The tests pass; the docs are next.".to_owned(),
                changed: None,
                landed: false,
                after: Vec::new(),
                questions: Vec::new(),
                since: 0,
            });
        }
    }
    snapshot
}

fn frame(criterion: &mut Criterion) {
    let Ok(mut screen) = Terminal::new(TestBackend::new(200, 50));
    let (mut app, snapshot) = (App::default(), snapshot());
    app.update(snapshot.clone());
    let mut draw = |app: &mut App| {
        let Ok(_) = screen.draw(|frame| app.draw(frame));
    };

    // Jumping between the two ends of the list changes every row.
    let mut keys = [KeyCode::End, KeyCode::Home].into_iter().cycle();
    criterion.bench_function("frame/key", |bencher| {
        bencher.iter(|| {
            app.input(&Event::Key(keys.next().expect("a cycle").into()));
            draw(&mut app);
        });
    });
    criterion.bench_function("frame/snapshot", |bencher| {
        let show = |snapshot| {
            app.update(snapshot);
            draw(&mut app);
        };
        bencher.iter_batched(|| snapshot.clone(), show, BatchSize::LargeInput);
    });
}

criterion_group!(benches, frame);
criterion_main!(benches);
