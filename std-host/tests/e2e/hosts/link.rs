//! Connecting to another host, and the traffic on an idle link.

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
    let _ssh = near.mirror("build", &far);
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
fn reconnecting_backs_off_and_reports_the_cause() {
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
    // Only a lower bound is checked, since load can lengthen a pause.
    assert!(times[5] - times[4] >= 1_000, "{times:?}");
    assert_eq!(near.rows(&["timeline", "--kind", "host"]).len(), 1);
}

#[test]
fn a_login_script_that_prints_is_named_as_the_cause() {
    let near = Team::with(&command("echo 'Welcome to build!'; exec cat >/dev/null"));
    await_problem(&near, "login scripts");
}

#[test]
fn an_ssh_destination_that_looks_like_an_option_is_rejected() {
    let near = Team::with("[hosts.build]\nssh = '-oProxyCommand=touch ran'");
    assert_has!(near.host_row("build"), null);
    until("the mistake", || near.recado(&["status"]).to_string().contains("hosts.build"));
}

#[test]
fn ten_mirrors_of_a_hundred_sessions_cost_only_keep_alives() {
    /// The bytes of one keep-alive in each direction, with framing and some slack.
    const BYTES_PER_ROUND: usize = 100;
    let near = Team::new();
    let far_hosts: [_; 10] = array::from_fn(|_| Team::new());
    let mut guests = Vec::new();
    let answer_pings = |guests: &mut Vec<FakeGuest>| {
        guests.iter_mut().for_each(|guest| guest.send(&GuestToHost::Pong));
    };
    for far in &far_hosts {
        let lab = far.machine("lab");
        far.configure(&lab.settings(""));
        let mut guest = lab.fake_guest();
        for number in 0..100 {
            guest.join("puppet", &format!("/work/job{number}")).unwrap();
            answer_pings(&mut guests);
        }
        guests.push(guest);
    }
    let transports: [_; 10] = array::from_fn(|n| near.fake_ssh(&format!("host{n}"), &far_hosts[n]));
    near.configure(&transports.iter().map(FakeSsh::settings).collect::<String>());
    until("a thousand sessions", || {
        answer_pings(&mut guests);
        near.mirrored_sessions().iter().filter(|row| row["state"] == "busy").count() == 1_000
    });

    // Listing sessions at either end must cause no traffic.
    let before = transports.each_ref().map(FakeSsh::bytes_relayed);
    let began = std::time::Instant::now();
    far_hosts.iter().for_each(|far| assert_eq!(far.rows(&["sessions"]).len(), 100));
    assert_eq!(near.mirrored_sessions().len(), 1_000);
    let round = std::time::Duration::from_millis(PING.as_millis());
    until("two rounds of keep-alives", || {
        answer_pings(&mut guests);
        began.elapsed() > 2 * round
            && transports.iter().zip(before).all(|(it, old)| it.bytes_relayed() > old)
    });
    let spent: Vec<_> =
        transports.iter().zip(before).map(|(it, old)| it.bytes_relayed() - old).collect();
    let rounds = began.elapsed().div_duration_f32(round) as usize + 1;
    println!("bytes on each link in {:?}: {spent:?}", began.elapsed());
    assert!(
        spent.iter().all(|&bytes| bytes <= rounds * BYTES_PER_ROUND),
        "{spent:?} in {rounds} rounds"
    );
    assert_eq!(transports.each_ref().map(FakeSsh::connections), [1; 10]);
}
