//! The dialogs that take typing, and the parts that they and the pages are made of.
//!
//! | module | job |
//! |---|---|
//! | `composer`, `palette` | a message to a session, and the sessions that it may mention |
//! | `new_session` | starting a session |
//! | `nickname` | naming one |
//! | `field`, `buttons`, `rows` | a place to type, keys for the mouse, and a list |
//!
//! A form stays open until the host has agreed, so a refusal never loses what was typed.

mod buttons;
mod composer;
mod field;
mod new_session;
mod nickname;
mod palette;
mod rows;

use ratatui::text::Text;

pub use self::buttons::{Buttons, click_in, wheel_in};
pub use self::composer::Composer;
pub use self::field::Field;
pub use self::new_session::NewSession;
pub use self::nickname::Nickname;
pub use self::rows::Rows;
use super::{text, theme};

/// The lines of a refusal, or none.
pub fn complaint(refusal: Option<&str>, width: u16) -> Text<'static> {
    let lines = refusal.into_iter().flat_map(|refusal| text::wrap(refusal, width.into()));
    Text::from_iter(lines.take(4)).style(theme::BAD)
}
