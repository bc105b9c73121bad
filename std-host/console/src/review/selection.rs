//! The selected branch: the version of it that the operator is reading, and the selected file.

use recado_api::{Diff, FileChange, Request, Response, ReviewedWork, request};

use super::diff_view::DiffView;
use crate::layer::Context;

/// The size after which one file's diff is cut short.
const DIFF_BYTES: usize = 512 << 10;

pub struct Selection {
    /// The request for the version that is wanted.
    pub request: request::Review,
    /// That version, or why it cannot be shown. It is replaced only when the operator asks.
    pub reviewed: Option<Result<ReviewedWork, String>>,
    /// Whether the version has been on the screen. Until then no key can land it.
    pub is_drawn: bool,
    pub file: usize,
    pub diff: Option<Result<DiffView, String>>,
}

impl Selection {
    pub fn open(session: &str, only_new: bool, cx: &mut Context) -> Self {
        let request = request::Review { work: session.into(), looking: true, only_new };
        cx.send(request.clone());
        Self { request, reviewed: None, is_drawn: false, file: 0, diff: None }
    }

    pub fn session(&self) -> &str {
        &self.request.work
    }

    pub fn reviewed(&self) -> Option<&ReviewedWork> {
        self.reviewed.as_ref()?.as_ref().ok()
    }

    pub fn files(&self) -> &[FileChange] {
        self.reviewed().map_or(&[], |it| &it.review.files)
    }

    pub fn diff_view(&mut self) -> Option<&mut DiffView> {
        self.diff.as_mut()?.as_mut().ok()
    }

    pub fn select_file(&mut self, index: usize, cx: &mut Context) {
        if index < self.files().len() && (index != self.file || self.diff.is_none()) {
            (self.file, self.diff) = (index, None);
            self.diff_request().into_iter().for_each(|request| cx.send(request));
        }
    }

    fn diff_request(&self) -> Option<request::ReadDiff> {
        let paths = self.files().get(self.file)?.paths().cloned().collect();
        Some(request::ReadDiff {
            work: self.session().into(),
            range: self.reviewed()?.range,
            paths,
            max_bytes: DIFF_BYTES,
        })
    }

    pub fn on_review(&mut self, request: &request::Review, response: Response, cx: &mut Context) {
        if *request == self.request && self.reviewed.is_none() {
            self.reviewed = Some(request::Review::decode(response).map_err(|it| it.message));
            self.select_file(0, cx);
        }
    }

    pub fn on_diff(&mut self, request: &request::ReadDiff, response: Response) {
        if self.diff.is_none() && self.diff_request().as_ref() == Some(request) {
            let view = |diff: Diff| DiffView::new(self.files()[self.file].path.clone(), diff);
            self.diff =
                Some(request::ReadDiff::decode(response).map(view).map_err(|it| it.message));
        }
    }
}
