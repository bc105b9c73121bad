//! Tests of states that would take too long to reach with a real host.

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use recado_api::{Command, Snapshot, request};
use serde_json::json;

use crate::app::{App, Effect};

/// A delegate whose question has been open for long enough to need the operator.
fn snapshot() -> Snapshot {
    let party = |id| json!({"id": id, "name": id, "machine": "local"});
    let session = |id, parent: Option<&str>| {
        json!({
            "session_id": id, "name": id, "title": "決済 🚀", "agent": "claude", "machine": "local",
            "folder": "/srv", "state": "waiting", "parent": parent, "unread": 1,
        })
    };
    let need = json!({
        "session": party("api"), "need": "question", "reason": "it has a question",
        "text": "Which port?", "message": "q", "exchange": "e",
    });
    let exchange = json!({
        "id": "e", "title": "The client", "request": false, "status": "asking", "since": 0,
        "asker": party("web"), "worker": party("api"), "branch": "client", "last": "Which port?",
        "questions": [{"id": "q", "text": "Which port? ".repeat(30), "asked": 0}],
    });
    Snapshot {
        sessions: serde_json::from_value(json!([
            session("web", None),
            session("api", Some("web"))
        ]))
        .unwrap(),
        needs: vec![serde_json::from_value(need).unwrap()],
        exchanges: vec![serde_json::from_value(exchange).unwrap()],
        ..Snapshot::default()
    }
}

fn app() -> App {
    let mut app = App::default();
    app.update(snapshot());
    app
}

fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            _ => KeyCode::Char(key),
        };
        app.input(&Event::Key(code.into()));
    }
}

fn draw(app: &mut App, width: u16, height: u16) -> String {
    let Ok(mut screen) = Terminal::new(TestBackend::new(width, height));
    let Ok(_) = screen.draw(|frame| app.draw(frame));
    screen.backend().to_string()
}

#[test]
fn enter_on_a_question_answers_it() {
    let mut app = app();
    press(&mut app, "!");
    let [Effect::Send(_, command)] = &app.take_effects()[..] else { panic!("not one command") };
    assert_eq!(**command, Command::Show(request::Show { id: "q".into() }));
    press(&mut app, "\n8080\n\n");
    let [Effect::Send(_, command)] = &app.take_effects()[..] else { panic!("not one command") };
    assert_eq!(
        **command,
        Command::Answer(request::Answer { ask: "q".into(), text: "8080".into() })
    );
}

#[test]
fn typing_stays_in_the_answer_field_after_the_question_closes() {
    let (mut app, mut answered) = (app(), snapshot());
    press(&mut app, "!\nuse ");
    answered.needs.clear();
    answered.exchanges[0].questions.clear();
    app.update(answered);
    app.take_effects();
    press(&mut app, "xyq");
    assert!(app.take_effects().is_empty());
    let screen = draw(&mut app, 80, 24);
    assert!(screen.contains("no longer open") && screen.contains("Answer: use xyq"), "{screen}");
}

#[test]
fn another_hosts_sessions_and_exchanges_are_read_only() {
    let mut mirrored = Snapshot { needs: Vec::new(), ..snapshot() };
    mirrored.sessions.iter_mut().for_each(|it| it.host = Some("build".into()));
    (mirrored.exchanges[0].host, mirrored.exchanges[0].read_only) = (Some("build".into()), true);
    for keys in ["a", "x", "r", "@", "\ta", "\tx", "\t\n"] {
        let mut app = App::default();
        app.update(mirrored.clone());
        app.take_effects();
        press(&mut app, keys);
        assert!(app.take_effects().is_empty(), "{keys:?}");
        let screen = draw(&mut app, 80, 24);
        assert!(screen.contains("read-only here; it belongs to build"), "{keys:?}\n{screen}");
    }
}

#[test]
fn a_text_field_stays_visible_at_any_terminal_size() {
    for (keys, field) in [("a8080", "Answer: 8080"), ("/we", "/we")] {
        let mut app = app();
        press(&mut app, keys);
        for (width, height) in [(60, 14), (61, 15), (60, 17), (80, 24), (200, 14), (60, 50)] {
            let screen = draw(&mut app, width, height);
            assert!(screen.contains(field), "{screen}");
        }
        assert!(draw(&mut app, 59, 24).contains("too small"));
    }
}
