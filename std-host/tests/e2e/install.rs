//! `install` changes only what it shows, and `uninstall` reverts exactly that.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Stdio;

use recado_testkit::{JsonExt, Sandbox, Team, assert_has, eventually, json_has, stdout_of};
use serde_json::{Value, json};

const STATE: &str = ".claude.json";
const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";

const OWN_JSON: &str = r#"{
	// Mine.
	"env": {"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "5", "KEY": "s3cret"},
	"hooks": {
		"Stop": [
			{"hooks": [{"type": "command", "command": "say done"}]}
		]
	},
	"big": 1.50e400
}
"#;
const OWN_TOML: &str = r#"# Mine.
model   =   'o9'

[features]
daemon_auto_start = true  # on purpose

[[hooks.Stop]]
[[hooks.Stop.hooks]]
type = "command"
command = "say done"

[mcp_servers.other]
env = { KEY = "s3cret" }
"#;

fn home_path(sandbox: &Sandbox, file: &str) -> PathBuf {
    sandbox.path("home").join(file)
}

fn write(sandbox: &Sandbox, file: &str, text: &str) {
    fs::create_dir_all(home_path(sandbox, file).parent().unwrap()).unwrap();
    fs::write(home_path(sandbox, file), text).unwrap();
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(home_path(sandbox, file)).unwrap()
}

fn codex(sandbox: &Sandbox) -> Value {
    json!(read(sandbox, CODEX).parse::<toml::Table>().unwrap())
}

/// Whether `after` is `before` with insertions only.
fn has_only_insertions(before: &str, after: &str) -> bool {
    let mut after = after.bytes();
    before.bytes().all(|byte| after.any(|it| it == byte))
}

/// Returns a text as different editors would save it.
fn encodings(text: &str) -> [String; 4] {
    let (crlf, mixed) = (text.replace('\n', "\r\n"), text.replacen('\n', "\r\n", 2));
    [text.into(), format!("\u{feff}{crlf}"), mixed, text.trim_end().into()]
}

#[test]
fn install_preserves_the_rest_of_a_file_and_uninstall_restores_it_exactly() {
    let one_line = r#"{"env":{"KEY":"s3cret"},"permissions":{"allow":["Bash"]},"z":[ 1 ]}"#;
    let inline = "hooks = { Stop = [] }\nmcp_servers.other.command = 's3cret'\n";
    for (agent, file, text) in [
        ("claude", CLAUDE, OWN_JSON),
        ("claude", CLAUDE, one_line),
        ("codex", CODEX, OWN_TOML),
        ("codex", CODEX, inline),
    ] {
        for before in encodings(text) {
            let sandbox = Sandbox::new();
            write(&sandbox, file, &before);
            let shown = stdout_of(sandbox.command("recado").args(["install", agent]));
            assert!(shown.contains(file) && shown.contains("+ hooks.Stop: "), "{shown}");
            assert!(!shown.contains("s3cret"), "{shown}");

            let after = read(&sandbox, file);
            let replaced = before.replace("\"5\"", "\"0\"").replace("= true", "= false");
            assert!(has_only_insertions(&replaced, &after), "{after}");
            if before.starts_with('\u{feff}') && before.contains('\n') {
                assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
            }
            let again = sandbox.recado(&["install", agent]);
            assert!(again.list("files").iter().all(|it| it["changes"] == json!([])), "{again}");
            assert_eq!(read(&sandbox, file), after);

            sandbox.recado(&["uninstall", agent]);
            assert_eq!(read(&sandbox, file), before);
            assert!(!sandbox.path("recado/host.sock").exists());
        }
    }
}

#[test]
fn uninstall_keeps_later_edits_and_restores_replaced_values() {
    for (agent, file, own) in [("claude", CLAUDE, OWN_JSON), ("codex", CODEX, OWN_TOML)] {
        let sandbox = Sandbox::new();
        let edit = |text: &str| text.replace("say done", "say finished");
        write(&sandbox, file, own);
        sandbox.recado(&["install", agent]);
        write(&sandbox, file, &edit(&read(&sandbox, file)));
        sandbox.recado(&["install", agent]);
        sandbox.recado(&["uninstall", agent]);
        assert_eq!(read(&sandbox, file), edit(own));
    }
}

#[test]
fn a_repeated_install_does_not_move_a_hook_that_codex_trusts_by_position() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["install", "codex"]);
    let later = read(&sandbox, CODEX) + "[[hooks.Stop]]\nhooks = [{ command = 'say done' }]\n";
    write(&sandbox, CODEX, &later);
    sandbox.recado(&["install", "codex"]);
    assert_eq!(read(&sandbox, CODEX), later);
}

#[test]
fn uninstall_removes_the_files_that_install_created_unless_they_have_other_settings() {
    let sandbox = Sandbox::new();
    for agent in ["claude", "codex"] {
        sandbox.recado(&["install", agent]);
        sandbox.recado(&["uninstall", agent]);
        assert_has!(sandbox.recado(&["uninstall", agent]), {"files": []});
    }
    let left = fs::read_dir(sandbox.path("home")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), [".gitconfig"]);
    assert!(!sandbox.path("recado/installs").exists());

    sandbox.recado(&["install", "codex"]);
    let more = "[mcp_servers.recado.tools.wait]\nx = 1\n[mcp_servers.other]\ncommand = 'o'\n";
    write(&sandbox, CODEX, &(read(&sandbox, CODEX) + more));
    sandbox.recado(&["uninstall", "codex"]);
    assert_eq!(codex(&sandbox), json!({"mcp_servers": {"other": {"command": "o"}}}));
}

#[test]
fn a_file_that_is_all_recados_never_replaces_the_users_text() {
    let (sandbox, file) = (Sandbox::new(), ".config/opencode/plugins/recado.js");
    for _ in 0..2 {
        sandbox.recado(&["install", "opencode"]);
    }
    let plugin = sandbox.home.plugins().join("opencode");
    assert!(read(&sandbox, file).contains(plugin.to_str().unwrap()));
    assert!(plugin.join("opencode.mjs").exists());
    sandbox.recado(&["uninstall", "opencode"]);
    assert!(!home_path(&sandbox, ".config").exists());

    sandbox.recado(&["install", "opencode"]);
    write(&sandbox, file, "// Mine.");
    for command in ["install", "uninstall"] {
        assert!(sandbox.recado_fails(&[command, "opencode"]).contains("moved away"));
        assert_eq!(read(&sandbox, file), "// Mine.");
    }
}

#[test]
fn a_new_guest_brings_an_installed_plugin_up_to_date() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["install", "pi"]);
    let script = sandbox.home.plugins().join("pi/pi.mjs");
    let current = fs::read(&script).unwrap();
    fs::write(&script, "// An earlier release.").unwrap();
    sandbox.recado(&["restart"]);
    eventually("the plugin to be rewritten", || fs::read(&script).ok().filter(|it| *it == current));
}

#[test]
fn install_from_a_moved_binary_replaces_the_old_path() {
    let sandbox = Sandbox::new();
    write(&sandbox, CODEX, OWN_TOML);
    sandbox.recado(&["install", "codex"]);
    let moved = sandbox.folder("it's new").join("recado");
    // `cp` makes the copy. If this process did, a concurrent fork could hold it open, and running
    // it would fail with ETXTBSY.
    stdout_of(sandbox.command("cp").arg(env!("CARGO_BIN_EXE_recado")).arg(&moved));
    stdout_of(sandbox.command(&moved).args(["install", "codex"]));

    assert!(!read(&sandbox, CODEX).contains(env!("CARGO_BIN_EXE_recado")));
    let settings = codex(&sandbox);
    let server = json!({"command": moved, "env": {"RECADO_HOME": sandbox.path("recado")}});
    assert!(json_has(&settings["mcp_servers"]["recado"], &server), "{settings:#}");
    assert_eq!(settings["hooks"].list("Stop").len(), 2);
    let key = format!("{}:stop:1:0", home_path(&sandbox, CODEX).display());
    assert!(settings["hooks"]["state"][key].is_object(), "{settings:#}");
    sandbox.recado(&["uninstall", "codex"]);
    assert_eq!(read(&sandbox, CODEX), OWN_TOML);
}

#[test]
fn install_keeps_symlinks_and_modes_and_honours_claude_config_dir() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLAUDE_CONFIG_DIR", sandbox.folder("home/work"));
    write(&sandbox, "dotfiles/claude.json", "{}\n");
    let (real, link) =
        (home_path(&sandbox, "dotfiles/claude.json"), home_path(&sandbox, "work/settings.json"));
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/claude.json", &link).unwrap();

    sandbox.recado(&["install", "claude"]);
    assert!(link.is_symlink() && read(&sandbox, "dotfiles/claude.json").contains("mcp__recado"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(read(&sandbox, "work/.claude.json").contains("mcpServers"));
    assert!(!home_path(&sandbox, STATE).exists() && !home_path(&sandbox, CLAUDE).exists());
}

#[test]
fn install_changes_no_file_if_one_is_invalid_or_read_only() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("{\n\"a\": 1\n\"b\": 2}", "line"),
        ("[]", "not a JSON object"),
        (r#"{"hooks": {"Stop": "x"}}"#, "`hooks.Stop` is not a list"),
    ] {
        write(&sandbox, CLAUDE, text);
        let error = sandbox.recado_fails(&["install", "claude"]);
        assert!(error.contains(CLAUDE) && error.contains(cause), "{error}");
        assert_eq!(read(&sandbox, CLAUDE), text);
        assert!(!home_path(&sandbox, STATE).exists());
    }
    write(&sandbox, CODEX, "a = 1\nb = \n");
    assert!(sandbox.recado_fails(&["install", "codex"]).contains("line 2"));
    write(&sandbox, CODEX, "");
    fs::set_permissions(home_path(&sandbox, CODEX), Permissions::from_mode(0o444)).unwrap();
    assert!(sandbox.recado_fails(&["install", "codex"]).contains("read-only"));
    assert!(sandbox.recado_fails(&["install", "clod"]).contains("claude, codex"));
}

#[test]
fn a_custom_profile_can_be_installed_but_not_by_an_agent() {
    let team = Team::with(
        r#"[agents.mine]
        command = ["mine"]
        install = [{ file = "mine.json", settings = '{"servers": {"recado": [{home:json}]}}' }]"#,
    );
    let web = team.start("web");
    assert!(web.try_run(&["recado", "install", "mine"]).stderr.contains("the operator's"));
    assert!(!home_path(&team, "mine.json").exists());

    team.recado(&["install", "mine"]);
    let settings: Value = serde_json::from_str(&read(&team, "mine.json")).unwrap();
    assert_eq!(settings, json!({"servers": {"recado": [team.path("recado")]}}));
    assert!(web.try_run(&["recado", "uninstall", "mine"]).stderr.contains("the operator's"));
}

#[test]
fn an_agent_outside_tmux_is_listed_as_one_that_cannot_be_woken() {
    let team = Team::new();
    let web = team.start("web");
    let [program, arguments @ ..] = team.puppet_command();
    let mut command = team.command(program);
    command.args(arguments).current_dir(team.folder("notes"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();

    let notes = team.next_agent();
    assert_has!(team.session(&notes.id), {"wakeable": false, "unread": 0});
    assert_has!(team.session(&web.id), {"wakeable": true});
    let table = stdout_of(team.command("recado").arg("sessions"));
    assert!(table.contains(&format!("@{} cannot be woken", notes.name)), "{table}");
    notes.exit(0);
    child.wait().unwrap();
}

#[test]
fn a_hook_that_comes_before_the_shim_counts() {
    let team = Team::with("[agents.early]\ncommand = [\"early\"]");
    team.start("web");
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "", "version": ""},
    }});
    let hook = r#"echo '{"session_id": "c1"}' | recado hook idle"#;
    write(&team, "notes/early", &format!("{hook}; (echo '{hello}'; cat) | recado mcp"));
    let open = || {
        let mut command = team.command("sh");
        command.arg("early").current_dir(home_path(&team, "notes"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let is_it = |row: &Value| row["agent"] == "early" && row["state"] == "idle";
        let row = eventually("it to be idle", || team.rows(&["sessions"]).into_iter().find(is_it));
        child.wait().unwrap();
        team.await_state(row.text("session_id"), "ended");
        row.text("session_id").to_owned()
    };
    assert_eq!(open(), open(), "the conversation that the hook named was lost");
}

#[test]
fn install_warns_of_a_running_agent_that_may_overwrite_its_settings() {
    let sandbox = Sandbox::new();
    write(&sandbox, "claude", "echo ready; read -r line");
    let mut command = sandbox.command("sh");
    command.arg(home_path(&sandbox, "claude")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut claude = command.spawn().unwrap();
    claude.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let pid = claude.id().to_string();
    let warns = |command| {
        let result = sandbox.recado(&[command, "claude"]);
        let warning = result.text("message").split_once("claude is running").unwrap_or_default().1;
        warning.contains(STATE) && warning.split([' ', ',', ')']).any(|word| word == pid)
    };

    assert!(warns("install"));
    assert!(!warns("install"), "nothing changed");
    assert!(warns("uninstall"));
    claude.wait().unwrap();
    assert!(!warns("install"));
}
