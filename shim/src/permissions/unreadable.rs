//! The files that an agent's own settings forbid it to read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fast_glob::glob_match;
use serde::{Deserialize, Serialize};

/// Glob patterns for absolute paths. One that matches a folder covers all that is in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unreadable(BTreeSet<String>);

impl Unreadable {
    /// `pattern`, starting at `folder`.
    pub(super) fn under(folder: &Path, pattern: &str) -> String {
        let folder = escape(folder.to_string_lossy().trim_end_matches('/'));
        format!("{folder}/{}", pattern.trim_matches('/'))
    }

    /// `pattern` as a `.gitignore` in `folder` would mean it: a bare name matches at any depth.
    pub(super) fn as_gitignore(folder: &Path, pattern: &str) -> String {
        let is_anchored = pattern.trim_end_matches("**").trim_end_matches('/').contains('/');
        Self::under(folder, &format!("{}{pattern}", if is_anchored { "" } else { "**/" }))
    }

    /// Whether it covers no file.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A test of a path that has no links in it.
    pub fn matcher(&self) -> impl Fn(&Path) -> bool + Send + use<> {
        let patterns =
            self.0.iter().flat_map(|pattern| [Some(pattern.clone()), without_links(pattern)]);
        // A pattern is also tried as a plain name, which may have a bracket in it.
        let globs: Vec<_> = (patterns.flatten().map(|it| it.to_lowercase()))
            .flat_map(|pattern| [escape(&pattern), pattern])
            .collect();
        move |path| {
            let mut paths = path.ancestors().map(|it| it.to_string_lossy().to_lowercase());
            paths.any(|path| globs.iter().any(|glob| glob_match(glob, &path)))
        }
    }
}

impl Extend<String> for Unreadable {
    fn extend<I: IntoIterator<Item = String>>(&mut self, patterns: I) {
        self.0.extend(patterns);
    }
}

impl IntoIterator for Unreadable {
    type Item = String;
    type IntoIter = std::collections::btree_set::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The pattern that matches just this text.
fn escape(text: &str) -> String {
    let escaped = |c| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// The same pattern, with the links followed that come before its first wildcard.
fn without_links(pattern: &str) -> Option<String> {
    let is_plain = |part: &&str| !part.contains(['*', '?', '[', '{']);
    let parts: Vec<_> = pattern.split('/').collect();
    let (plain, rest) = parts.split_at(parts.iter().copied().take_while(is_plain).count());
    let real = PathBuf::from(plain.join("/")).canonicalize().ok()?;
    Some(Unreadable::under(&real, &rest.join("/")).trim_end_matches('/').to_owned())
}
