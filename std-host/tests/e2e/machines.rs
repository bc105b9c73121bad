//! Machines behind sockets: their listeners, their links, and work that crosses to them.

use serde_json::json;

use crate::kit::*;

#[test]
fn agents_on_two_machines_ask_each_other() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (web, api) = (team.start("web"), lab.start("api"));
    assert_eq!(api.run(&["printenv", "HOME"]), lab.path("home").to_str().unwrap());
    api.idle();

    let asking = web.begin("request", json!({"to": "api", "text": "Which port?"}));
    api.await_notices(1);
    assert_has!(api.receive(), {"kind": "request", "from": "@web"});
    api.call("deliver", json!({"summary": "8080"}));
    assert_has!(asking.finish(), {"replied": true, "reply": "8080"});

    let listen = format!("unix:{}", lab.socket.display());
    let version = env!("CARGO_PKG_VERSION");
    assert_has!(lab.row(), {"listen": listen, "sessions": 1, "version": version});
}
