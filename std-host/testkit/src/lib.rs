//! Sandboxes and scripted agents for black-box tests of Recado.
//!
//! The kit sees only what a user sees: the `recado` [`program`], its folder, its sockets and its
//! tmux server. Helpers panic when a step fails, so a test reads as a list of steps:
//!
//! ```no_run
//! use recado_testkit::{Team, assert_has};
//!
//! let team = Team::new();
//! let [web, api] = team.start_all(["web", "api"]);
//! web.send("api", "The schema changed.");
//! team.kill_host();
//! assert_has!(api.receive(), {"from": "@web", "text": "The schema changed."});
//! ```
//!
//! | to | use |
//! |---|---|
//! | run commands against an isolated Recado | [`Sandbox`] |
//! | start scripted agents in it, and call tools as them | [`Team`], [`Agent`] |
//! | send raw MCP messages, or replace an agent's shim | [`Puppet`] |
//! | use the console, or attach to an agent | [`Console`], [`Terminal`] |
//! | add a machine with a real guest | [`Machine`] |
//! | speak the wire protocol directly | [`FakeGuest`], [`FrameStream`] |
//! | link two hosts, and stall or cut the link | [`FakeSsh`] |
//! | test proxy settings | [`Proxy`] |
//! | wait for a condition | [`until`], [`eventually`], [`poll_for`] |
//! | check a result | [`assert_has!`], [`JsonExt`], [`assert_says`] |

#![warn(missing_docs)]

mod agent;
mod arguments;
mod console;
mod fake_guest;
mod fake_ssh;
mod json;
mod machine;
mod poll;
mod process;
mod proxy;
mod sandbox;
mod team;
mod terminal;
mod text;

pub use agent::{Agent, PendingCall};
pub use arguments::{fake_token, message, request};
pub use console::{Console, SHELL_PROMPT};
pub use fake_guest::{FakeGuest, FrameStream};
pub use fake_ssh::{FakeSsh, NEAR_NAME};
pub use json::{JsonExt, json_has};
pub use machine::Machine;
pub use poll::{TIMEOUT, eventually, poll_for, until};
pub use process::{is_alive, kill, signal};
pub use proxy::Proxy;
pub use recado_scripted_agent::{
    AgentInfo as PuppetInfo, CommandOutput, PendingRequest, ScriptedAgent as Puppet, ToolResult,
};
pub use sandbox::{Sandbox, program, stdout_of};
pub use team::{NO_BRAKES, Team};
pub use terminal::Terminal;
pub use text::assert_says;
