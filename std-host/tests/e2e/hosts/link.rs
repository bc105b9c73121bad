//! Dialling, and what a quiet link costs.

use std::array;

use recado_core::limits::PING;
use recado_core::wire::GuestToHost;

use super::*;

fn command(script: &str) -> String {
    format!("[hosts.build]\ncommand = {}", json!(["sh", "-c", script]))
}

#[test]
fn a_link_starts_the_far_host_but_not_after_it_was_stopped() {
    let (near, far) = (Team::new(), Team::new());
    let _wire = near.mirror("build", &far);
    far.recado(&["stop"]);
    let refused = far.recado_fails(&["link"]);
    assert!(refused.contains("stop"), "{refused}");
    near.await_no_link("build");

    far.recado(&["sessions"]);
    near.await_link("build");
}

#[test]
fn an_agent_cannot_open_a_link() {
    let far = Team::new();
    let finished = far.start("builder").try_run(&["recado", "link"]);
    assert!(!finished.success && finished.stderr.contains("operator"), "{}", finished.stderr);
}

#[test]
fn dialling_backs_off_and_keeps_the_cause() {
    let near = Team::new();
    let times = near.path("times");
    near.configure(&command(&format!(
        "date +%s%3N >>{}; echo 'No route' >&2; exit 255",
        times.display()
    )));
    await_problem(&near, "No route");

    let times = eventually("six attempts", || {
        let times = fs::read_to_string(&times).ok()?;
        let times: Vec<u64> = times.lines().map(|line| line.parse().unwrap()).collect();
        Some(times).filter(|times| times.len() >= 6)
    });
    // Load only lengthens a pause.
    assert!(times[5] - times[4] >= 1_000, "{times:?}");
    assert_eq!(near.rows(&["timeline", "--kind", "host"]).len(), 1);
}

#[test]
fn a_login_script_that_prints_is_named() {
    let near = Team::with(&command("echo 'Welcome to build!'; exec cat >/dev/null"));
    await_problem(&near, "login scripts");
}

#[test]
fn a_destination_is_never_an_option() {
    let near = Team::with("[hosts.build]\nssh = '-oProxyCommand=touch ran'");
    assert_has!(near.host("build"), null);
    until("the mistake", || near.recado(&["status"]).to_string().contains("hosts.build"));
}

#[test]
fn ten_mirrors_of_a_hundred_sessions_cost_only_keep_alives() {
    /// The bytes of a keep-alive each way, with their framing, and room to spare.
    const ROUND: usize = 100;
    let near = Team::new();
    let fars: [_; 10] = array::from_fn(|_| Team::new());
    let mut guests = Vec::new();
    let keep_up = |guests: &mut Vec<Played>| {
        guests.iter_mut().for_each(|guest| guest.send(&GuestToHost::Pong));
    };
    for far in &fars {
        let lab = far.machine("lab");
        far.configure(&lab.settings(""));
        let mut guest = lab.play();
        for number in 0..100 {
            guest.join("puppet", &format!("/work/job{number}")).unwrap();
            keep_up(&mut guests);
        }
        guests.push(guest);
    }
    let wires: [_; 10] = array::from_fn(|n| near.wire(&format!("host{n}"), &fars[n]));
    near.configure(&wires.iter().map(Wire::settings).collect::<String>());
    until("a thousand sessions", || {
        keep_up(&mut guests);
        near.mirrored().iter().filter(|row| row["state"] == "busy").count() == 1_000
    });

    // Looking is no change, at either end.
    let before = wires.each_ref().map(Wire::carried);
    let began = std::time::Instant::now();
    fars.iter().for_each(|far| assert_eq!(far.rows(&["sessions"]).len(), 100));
    assert_eq!(near.mirrored().len(), 1_000);
    let round = std::time::Duration::from_millis(PING.as_millis());
    until("two rounds of keep-alives", || {
        keep_up(&mut guests);
        began.elapsed() > 2 * round && wires.iter().zip(before).all(|(it, old)| it.carried() > old)
    });
    let spent: Vec<_> = wires.iter().zip(before).map(|(it, old)| it.carried() - old).collect();
    let rounds = began.elapsed().div_duration_f32(round) as usize + 1;
    println!("bytes on each link in {:?}: {spent:?}", began.elapsed());
    assert!(spent.iter().all(|&bytes| bytes <= rounds * ROUND), "{spent:?} in {rounds} rounds");
    assert_eq!(wires.each_ref().map(Wire::calls), [1; 10]);
}
