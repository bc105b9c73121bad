use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use recado_api::LOCAL;
use recado_core::{Config, Inbound, Policy, Screening, Span};
use recado_ipc::home::Home;

use super::source::Sources;
use super::*;

const HOLD: &str = "[messages]\ninbound = \"hold\"\n";
const REFUSE: &str = "[messages]\ninbound = \"refuse\"\n";
const BROKEN: &str = "[messages]\ninbound = \n";
const COMPLETE: &str = r#"notify_command = ["notify-send", "{session}", "atenção"]
keep = "30d"

[messages]
inbound = "hold"
send = false
hold_expiry = "never"

[limits]
burst = 5
duplicate_window = 0

[agents.mine]
command = ["my-agent", "{prompt}"]

[agents.claude]
command = ["/opt/claude"]

[machines.local]
reach = ["LAB"]

[machines.lab]
listen = "unix:/run/lab.sock"
start = ["virsh", "start", "lab"]
"#;

#[test]
fn a_complete_file_is_parsed() {
    let settings = user::parse(COMPLETE.as_bytes()).unwrap();
    let Config { user, brakes, .. } = settings.config;
    assert_eq!((user.inbound, user.send, user.list), (Some(Inbound::Hold), Some(false), None));
    assert_eq!((user.hold_expiry, settings.keep), (Some(Span::FOREVER), Span::minutes(43_200)));
    assert_eq!((brakes.burst, brakes.duplicate_window, brakes.ping_pong), (5, Span::ZERO, 40));
    assert_eq!(settings.notify_command[2], "atenção");
    assert_eq!(Vec::from_iter(settings.agents.keys())[..2], ["claude", "codex"]);
    assert_eq!(settings.agents["mine"].command.len(), 2);
    let (claude, built_in) = (&settings.agents["claude"], &recado_profile::built_in()["claude"]);
    assert_eq!((claude.command.len(), &claude.hooks), (1, &built_in.hooks));
    assert_eq!(settings.machines[LOCAL].reach, Some(vec!["lab".to_owned()]));
    assert_eq!(settings.machines["lab"].listen, Some(Listen::Unix("/run/lab.sock".into())));
    assert_eq!(user::parse(b""), Ok(Settings::default()));
}

#[test]
fn a_bom_crlf_utf16_or_loose_spelling_gives_the_same_settings() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{COMPLETE}").encode_utf16().flat_map(bytes).collect()
    };
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{COMPLETE}").into(),
        COMPLETE.replace('\n', "\r\n").into(),
        COMPLETE.replace("\"hold\"", "\" Hold\"").replace("30d", "30 Days").into(),
        COMPLETE.replace("false", "\"False\"").replace("= 5", "= \"5\"").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let clean = user::parse(COMPLETE.as_bytes()).unwrap();
    for bytes in variants {
        assert_eq!(user::parse(&bytes).unwrap(), clean);
    }
}

#[test]
fn an_error_names_its_line_its_key_and_the_fix() {
    let cases = [
        ("inbound =", "inbund =", "line 5: messages.inbund: ", "did you mean `inbound`?"),
        ("\"hold\"", "\"hodl\"", "line 5: messages.inbound: ", "did you mean `hold`?"),
        ("\"hold\"", "\"ask me\"", "line 5: messages.inbound: ", "accept, hold, refuse"),
        ("\"hold\"", "hold", "line 5: messages.inbound: ", "quoted"),
        ("[limits]", "[limit]", "line 9: limit: ", "did you mean `limits`?"),
        ("burst = 5", "burst = -5", "line 10: limits.burst: ", "whole number"),
        ("\"30d\"", "30", "line 2: keep: ", "like \"30s\""),
        ("\"30d\"", "\"0s\"", "line 2: keep: ", "like \"30s\""),
        ("command = [\"my", "comand = [\"my", "line 14: agents.mine.comand: ", "`command`?"),
        ("command = [\"my", "resume = [\"my", "line 13: agents.mine: ", "`command` is missing"),
        ("\"LAB\"", "\"labs\"", "line 20: machines.local.reach: ", "did you mean `lab`?"),
        ("reach =", "start =", "line 20: machines.local.start: ", "only `reach`"),
        ("unix:/run", "tcp:/run", "line 23: machines.lab.listen: ", "vsock:CID"),
        ("listen =", "# listen =", "line 22: machines.lab.listen: ", "missing"),
        (r#"["virsh", "start", "lab"]"#, "'virsh'", "line 24: machines.lab.start: ", "a list"),
        (
            "[machines.lab]",
            "[machines.vm]\nlisten = 'unix:/run/lab.sock'\n[machines.lab]",
            "line 23: machines.vm.listen: ",
            "`lab` has the same listener",
        ),
    ];
    for (right, wrong, place, advice) in cases {
        let message =
            user::parse(COMPLETE.replace(right, wrong).as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(place) && message.contains(advice), "{wrong}: {message}");
    }
    let latin = user::parse(b"\nnotify_command = ['aten\xe7\xe3o']").unwrap_err().to_string();
    assert!(latin.starts_with("line 2: notify_command: this is not UTF-8"), "{latin}");
}

#[test]
fn a_project_cannot_set_what_is_the_operators_alone() {
    assert_eq!(parse_project(HOLD.as_bytes()).unwrap().inbound, Some(Inbound::Hold));
    assert_eq!(parse_project(b"notify_command = ['sh']").unwrap_err().key, "notify_command");
    assert_eq!(parse_project(b"landing = 'auto'").unwrap_err().key, "landing");
}

#[test]
fn set_changes_one_key_and_a_policy_round_trips_through_text() {
    let mut policy = Policy::default();
    for (key, value) in [
        ("messages.inbound", "Refuse"),
        ("send", "false"),
        ("list", "true"),
        ("isolate-machines", "TRUE"),
        ("screening", "log"),
        ("hold_expiry", "never"),
        ("renotify_after", "1s 500ms"),
    ] {
        set(&mut policy, key, value).unwrap();
    }
    let all = Policy {
        inbound: Some(Inbound::Refuse),
        send: Some(false),
        list: Some(true),
        isolate_machines: Some(true),
        screening: Some(Screening::Log),
        hold_expiry: Some(Span::FOREVER),
        renotify_after: Some(Span::millis(1500)),
    };
    assert_eq!(policy, all);
    assert_eq!(policy_from_text(&policy_to_text(&all)), Ok(all));

    assert!(set(&mut policy, "sedn", "unset").unwrap_err().cause.contains("`send`?"));
    assert!(set(&mut policy, "send", "maybe").unwrap_err().cause.contains("true, false"));
    set(&mut policy, "send", "default").unwrap();
    assert_eq!(policy, Policy { send: None, ..all });
}

/// A Recado folder that also holds a managed file and its fallback.
struct Host(tempfile::TempDir);

impl Host {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn sources(&self) -> Sources {
        let managed = ["etc/recado/config.toml", "stand-in.toml"].map(|name| self.path(name));
        Sources::with_managed(&Home::at(self.0.path()), managed)
    }

    fn watch(&self) -> (Receiver<Settings>, WatchGuard) {
        let (changed, changes) = mpsc::channel();
        (changes, watch::start(self.sources(), move |it| drop(changed.send(it))).unwrap().1)
    }
}

fn next(changes: &Receiver<Settings>) -> Settings {
    changes.recv_timeout(Duration::from_secs(30)).expect("the settings change")
}

#[test]
fn the_last_good_settings_outlive_a_restart_but_not_their_file() {
    let host = Host::new();
    host.write("config.toml", HOLD);
    assert_eq!(host.sources().load().problems, [""; 0]);

    host.write("config.toml", BROKEN);
    let settings = host.sources().load();
    assert_eq!(settings.config.user.inbound, Some(Inbound::Hold));
    let place = format!("{}, line 2: ", host.path("config.toml").display());
    assert!(settings.problems[0].starts_with(&place), "{:?}", settings.problems);

    fs::remove_file(host.path("config.toml")).unwrap();
    assert_eq!(host.sources().load(), Settings::default());
    host.write("config.toml", BROKEN);
    assert_eq!(host.sources().load().config.user, Policy::default());
}

#[test]
fn nothing_loosens_a_managed_file() {
    let host = Host::new();
    host.write("stand-in.toml", "messages.inbound = 'accept'");
    assert_eq!(host.sources().load().config.managed.inbound, Some(Inbound::Accept));
    host.write("etc/recado/config.toml", BROKEN);
    assert_eq!(host.sources().load().config.managed, Policy::UNREADABLE);
    for text in [REFUSE, BROKEN] {
        host.write("etc/recado/config.toml", text);
        assert_eq!(host.sources().load().config.managed.inbound, Some(Inbound::Refuse));
    }
}

#[test]
fn every_way_of_saving_is_noticed() {
    let host = Host::new();
    let (changes, _watch) = host.watch();
    let inbound = || next(&changes).config.user.inbound;
    let replace = |name, make: &dyn Fn(&Path)| {
        make(&host.path("new"));
        fs::rename(host.path("new"), host.path(name)).unwrap();
    };

    host.write("config.toml", HOLD);
    assert_eq!(inbound(), Some(Inbound::Hold));
    replace("config.toml", &|new| fs::write(new, REFUSE).unwrap());
    assert_eq!(inbound(), Some(Inbound::Refuse));

    host.write("dotfiles/recado.toml", HOLD);
    replace("config.toml", &|new| symlink("dotfiles/recado.toml", new).unwrap());
    assert_eq!(inbound(), Some(Inbound::Hold));
    host.write("dotfiles/recado.toml", REFUSE);
    assert_eq!(inbound(), Some(Inbound::Refuse));
    replace("dotfiles/recado.toml", &|new| fs::write(new, HOLD).unwrap());
    assert_eq!(inbound(), Some(Inbound::Hold));

    fs::remove_file(host.path("config.toml")).unwrap();
    assert_eq!(inbound(), None);
    symlink("dotfiles/recado.toml", host.path("config.toml")).unwrap();
    assert_eq!(inbound(), Some(Inbound::Hold));
    host.write("config.toml", "");
    assert_eq!(inbound(), None);

    host.write("etc/recado/config.toml", REFUSE);
    assert_eq!(next(&changes).config.managed.inbound, Some(Inbound::Refuse));
}

#[test]
fn a_half_written_file_is_never_applied() {
    let host = Host::new();
    host.write("config.toml", HOLD);
    let (changes, _watch) = host.watch();

    let mut file = fs::File::create(host.path("config.toml")).unwrap();
    file.write_all(b"[messages]\n").unwrap();
    // Once another file's change arrives, the watcher has also seen the write above.
    host.write("stand-in.toml", HOLD);
    assert_eq!(next(&changes).config.user.inbound, Some(Inbound::Hold));
    file.write_all(b"inbound = 'refuse'\n").unwrap();
    drop(file);
    assert_eq!(next(&changes).config.user.inbound, Some(Inbound::Refuse));

    for _ in 0..200 {
        host.write("config.toml", REFUSE);
    }
    host.write("config.toml", HOLD);
    assert_eq!(next(&changes).config.user.inbound, Some(Inbound::Hold));
}
