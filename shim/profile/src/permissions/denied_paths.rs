//! The files that an agent's own settings forbid it to read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fast_glob::glob_match;
use serde::{Deserialize, Serialize};

/// Glob patterns for absolute paths. A pattern that matches a folder covers everything in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeniedPaths(BTreeSet<String>);

impl DeniedPaths {
    /// Makes `pattern` relative to `folder`.
    pub(super) fn under(folder: &Path, pattern: &str) -> String {
        let folder = escape(folder.to_string_lossy().trim_end_matches('/'));
        format!("{folder}/{}", pattern.trim_matches('/'))
    }

    /// Interprets `pattern` as a `.gitignore` in `folder` would: a bare name matches at any depth.
    pub(super) fn as_gitignore(folder: &Path, pattern: &str) -> String {
        let is_anchored = pattern.trim_end_matches("**").trim_end_matches('/').contains('/');
        Self::under(folder, &format!("{}{pattern}", if is_anchored { "" } else { "**/" }))
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a test of whether a canonical path is denied.
    pub fn matcher(&self) -> impl Fn(&Path) -> bool + Send + use<> {
        let patterns =
            self.0.iter().flat_map(|pattern| [Some(pattern.clone()), without_links(pattern)]);
        // Each pattern is also tried literally, because a file name may contain brackets.
        let globs: Vec<_> = (patterns.flatten().map(|it| it.to_lowercase()))
            .flat_map(|pattern| [escape(&pattern), pattern])
            .collect();
        move |path| {
            let mut paths = path.ancestors().map(|it| it.to_string_lossy().to_lowercase());
            paths.any(|path| globs.iter().any(|glob| glob_match(glob, &path)))
        }
    }
}

impl Extend<String> for DeniedPaths {
    fn extend<I: IntoIterator<Item = String>>(&mut self, patterns: I) {
        self.0.extend(patterns);
    }
}

impl IntoIterator for DeniedPaths {
    type Item = String;
    type IntoIter = std::collections::btree_set::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Escapes text so that it matches only itself.
fn escape(text: &str) -> String {
    let escaped = |c| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// Resolves the symbolic links in the part of a pattern before its first wildcard.
fn without_links(pattern: &str) -> Option<String> {
    let is_plain = |part: &&str| !part.contains(['*', '?', '[', '{']);
    let parts: Vec<_> = pattern.split('/').collect();
    let (plain, rest) = parts.split_at(parts.iter().copied().take_while(is_plain).count());
    let real = PathBuf::from(plain.join("/")).canonicalize().ok()?;
    Some(DeniedPaths::under(&real, &rest.join("/")).trim_end_matches('/').to_owned())
}
