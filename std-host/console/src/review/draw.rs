//! The layout of the review page.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use recado_api::WorkRow;

use super::{Editor, Focus, ReviewPage, rows};
use crate::layer::Context;
use crate::pages::{draw_empty_state, panel};
use crate::text;

/// Below this width, the diff takes the place of the files while it has the focus.
const NARROW: u16 = 110;

/// The greatest width of the column of names.
const MAX_NAME_WIDTH: usize = 20;

impl ReviewPage {
    pub(super) fn draw_page(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let (work, selected) = (&cx.snapshot.work, self.position(cx));
        let Some((row, selection)) =
            selected.map(|index| &work[index]).zip(self.selection.as_ref())
        else {
            let inner = panel(frame, area, "Review", true);
            return draw_empty_state(
                frame,
                inner,
                "No branch is here to review. Each delegate's branch appears here, and that of each `recado run --worktree`.",
            );
        };
        self.output.follow(row.landing.as_ref(), cx);
        let summary = rows::summary(
            row,
            selection.reviewed(),
            selection.request.only_new,
            usize::from(area.width) - 2,
        );
        let listed = if self.focus == Focus::Work {
            work.len().min(usize::from(area.height / 4))
        } else {
            1
        };
        let heights = [listed + 2, summary.height(), 0, if self.editor.is_some() { 3 } else { 0 }];
        let mut heights = heights.map(|rows| Constraint::Length(rows as u16));
        heights[2] = Constraint::Fill(1);
        let [list, about, mut body, editor] = Layout::vertical(heights).areas(area);

        self.draw_work(frame, list, work, selected);
        frame.render_widget(summary, about.inner(Margin::new(1, 0)));
        if !self.output.is_empty() && (self.focus == Focus::Work || self.is_output_large) {
            let height = if self.is_output_large { body.height } else { body.height / 2 };
            body.height -= height;
            self.output.draw(frame, Rect { y: body.bottom(), height, ..body });
        }
        self.draw_change(frame, body);
        if let Some(Editor { anchor, field, .. }) = &self.editor {
            let title =
                anchor.as_ref().map_or(format!("Send it back to @{}, saying", row.name), |it| {
                    format!("Comment on {it}")
                });
            let inner = panel(frame, editor, &title, true);
            field.draw(frame, inner, true);
        }
    }

    fn draw_work(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        work: &[WorkRow],
        selected: Option<usize>,
    ) {
        let queued = work
            .iter()
            .filter_map(|it| it.landing.as_ref())
            .filter(|it| !it.status.is_final())
            .count();
        let queued = if queued > 0 { format!(" · {queued} to land") } else { String::new() };
        let inner = panel(
            frame,
            area,
            &format!("Branches ({}){queued}", work.len()),
            self.focus == Focus::Work,
        );
        let name_width =
            work.iter().map(|it| text::width(&it.name) + 1).max().unwrap_or(0).min(MAX_NAME_WIDTH);
        self.work_list.draw(frame, inner, work.len(), selected, |index| {
            rows::work_row(&work[index], name_width, inner.width.into())
        });
    }

    /// Draws the files, and the diff of the selected one.
    fn draw_change(&mut self, frame: &mut Frame, area: Rect) {
        let Some(selection) = &mut self.selection else { return };
        let comments = self.comments.entry(selection.session().into()).or_default();
        let review = match &selection.reviewed {
            Some(Ok(it)) if !it.review.files.is_empty() => &it.review,
            other => {
                let why = match other {
                    None => "…",
                    Some(Ok(_)) => {
                        "It changes no file. A delegate's files are committed when it delivers."
                    }
                    Some(Err(why)) => why,
                };
                selection.is_drawn |= other.is_some();
                let inner = panel(frame, area, "Files", self.focus != Focus::Work);
                return draw_empty_state(frame, inner, why);
            }
        };
        selection.is_drawn |= !area.is_empty();
        let files_width = if self.focus == Focus::Diff && area.width < NARROW {
            0
        } else {
            (area.width * 2 / 5).min(56)
        };
        let [left, right] = area
            .layout(&Layout::horizontal([Constraint::Length(files_width), Constraint::Fill(1)]));

        let (files, all) = (&review.files, review.changed.files);
        let title = if all > files.len() as u64 {
            format!("Files (first {} of {all})", files.len())
        } else {
            format!("Files ({all})")
        };
        let inner = panel(frame, left, &title, self.focus == Focus::Files);
        self.file_list.draw(frame, inner, files.len(), Some(selection.file), |index| {
            rows::file_row(
                &files[index],
                review,
                comments.count_on(&files[index].path),
                inner.width.into(),
            )
        });

        let file = &files[selection.file];
        let marks: String = review.marks(file).iter().map(|mark| format!(" · {mark}")).collect();
        let title =
            text::fit_end(&(file.name() + &marks), usize::from(right.width).saturating_sub(4));
        let inner = panel(frame, right, &title, self.focus == Focus::Diff);
        match &mut selection.diff {
            Some(Ok(view)) => view.draw(frame, inner, comments, self.focus == Focus::Diff),
            Some(Err(why)) => draw_empty_state(frame, inner, why),
            None => {}
        }
    }
}
