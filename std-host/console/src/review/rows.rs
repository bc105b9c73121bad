//! The text of the review page's two lists, and of the summary between them.

use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use recado_api::{FileChange, LineCounts, Review, ReviewedWork, WorkRow};
use recado_core::LandingStatus;

use crate::{text, theme};

/// The width of the widest status.
const STATUS_WIDTH: usize = 10;

/// The most rows that the reason for a landing's status takes.
const REASON_ROWS: usize = 2;

/// The letter of each of a file's [marks](Review::marks), and its style.
fn mark(name: &str) -> (&'static str, Style) {
    match name {
        "conflict" => ("C", theme::BAD),
        "secret" => ("S", theme::BAD),
        "protected" => ("P", theme::WARN),
        "left out" => ("L", theme::WARN),
        _ => ("O", theme::WARN),
    }
}

/// A branch's row: the state of its landing or else of its delegation, its author, and its size.
pub fn work_row(row: &WorkRow, name_width: usize, width: usize) -> Line<'static> {
    let (status, style) = match (&row.landing, row.status) {
        (Some(landing), _) => (landing.status.as_str(), theme::landing(landing.status)),
        (None, Some(status)) => (status.as_str(), theme::status(status)),
        (None, None) => ("yours", theme::PLAIN),
    };
    let size = row.changed.map(|size| format!(" {}", LineCounts(size))).unwrap_or_default();
    let title_width = width.saturating_sub(STATUS_WIDTH + name_width + 2 + size.len());
    Line::from(vec![
        Span::styled(text::pad(status, STATUS_WIDTH), style),
        Span::styled(text::pad(&format!("@{}", row.name), name_width) + "  ", theme::BOLD),
        Span::raw(text::pad(&row.title, title_width)),
        Span::styled(size, theme::DIM),
    ])
}

/// A file's row: git's letter for the change, its path, its marks, its comments and its counts.
pub fn file_row(
    file: &FileChange,
    review: &Review,
    comments: usize,
    width: usize,
) -> Line<'static> {
    let mut end: Vec<_> = review
        .marks(file)
        .into_iter()
        .map(mark)
        .map(|(letter, style)| Span::styled(format!(" {letter}"), style))
        .collect();
    end.extend((comments > 0).then(|| Span::styled(format!(" »{comments}"), theme::WARN)));
    end.push(Span::styled(format!(" {}", file.counts()), theme::DIM));
    let path_width = width.saturating_sub(2 + end.iter().map(Span::width).sum::<usize>());
    let style = match file.status.as_str() {
        "A" => theme::GOOD,
        "D" => theme::BAD,
        _ => theme::ACCENT,
    };
    let start = [
        Span::styled(text::pad(&file.status, 2), style),
        text::pad(&text::fit_end(&file.path, path_width), path_width).into(),
    ];
    start.into_iter().chain(end).collect()
}

/// What is known about the selected branch as a whole.
pub fn summary(
    row: &WorkRow,
    reviewed: Option<&ReviewedWork>,
    only_new: bool,
    width: usize,
) -> Text<'static> {
    let mut lines = Text::default();
    let mut push = |line: &str, style, rows| {
        lines.extend(
            text::wrap_within(line, width, rows).into_iter().map(|it| Line::styled(it, style)),
        );
    };
    if let Some(ReviewedWork { review, has_earlier, .. }) = reviewed {
        let into = row.landing.as_ref().map(|it| &it.into).or(review.into.as_ref());
        let into = into.map_or("no branch", String::as_str);
        push(&format!("Into {into}: {}, from {}", review.summary(), review.branch), theme::BOLD, 1);
        let marked = review.marked_paths().into_iter().filter(|(_, paths)| !paths.is_empty());
        let marked: Vec<_> = marked
            .map(|(name, paths)| format!("{} {name}: {}", mark(name).0, paths.len()))
            .collect();
        push(&marked.join(" · "), theme::WARN, 1);
        match (row.head.is_some_and(|head| head != review.head), has_earlier) {
            (true, _) => push("The branch has moved on. r shows it as it is now.", theme::WARN, 1),
            (_, true) if only_new => push(
                "This is only what is new since you last looked. n shows all.",
                theme::ACCENT,
                1,
            ),
            (_, true) => {
                push("It has changed since you last looked. n shows only that.", theme::ACCENT, 1)
            }
            _ => {}
        }
    }
    if let Some(landing) = &row.landing {
        let state = match (landing.status, &landing.reason, &landing.cleanup) {
            (LandingStatus::Held, Some(why), _) => {
                let verb = if landing.squash { "squash" } else { "land" };
                let message =
                    landing.message.as_ref().map(|it| format!(" Its message: {}", text::line(it)));
                format!(
                    "{} asks to {verb} it. It is held because {why}.{}",
                    landing.requested_by,
                    message.unwrap_or_default()
                )
            }
            (status, Some(why), _) => format!("{status}: {why}."),
            (_, _, Some(cleanup)) => format!("It has landed. {cleanup}"),
            _ => String::new(),
        };
        push(&state, theme::landing(landing.status), REASON_ROWS);
    }
    lines
}
