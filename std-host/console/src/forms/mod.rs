//! The dialogs that take text input, and the widgets that they share with the pages.
//!
//! | module | job |
//! |---|---|
//! | `composer`, `audience` | writing a message, a steer or a reason, and whom that is for |
//! | `palette` | completing an `@` mention in the composer |
//! | `new_session` | starting a session |
//! | `nickname` | setting a session's nickname |
//! | `text_field`, `buttons`, `list_view` | widgets |
//!
//! A form stays open until the host accepts its command, so a refusal never loses what was typed.

mod audience;
mod buttons;
mod composer;
mod list_view;
mod new_session;
mod nickname;
mod palette;
mod text_field;

use ratatui::text::Text;

pub use self::audience::Audience;
pub use self::buttons::{Buttons, clicked_row, wheel_direction};
pub use self::composer::Composer;
pub use self::list_view::ListView;
pub use self::new_session::NewSessionForm;
pub use self::nickname::NicknameForm;
pub use self::text_field::TextField;
use super::{text, theme};

/// Wraps and styles an error message. The result is empty if there is no error.
pub fn error_text(error: Option<&str>, width: u16) -> Text<'static> {
    let lines = error.into_iter().flat_map(|error| text::wrap(error, width.into()));
    Text::from_iter(lines.take(4)).style(theme::BAD)
}
