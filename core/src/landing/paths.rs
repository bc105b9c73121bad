//! Which paths are protected, and which lie in a delegation's scope.
//!
//! A path is relative to the top of its repository, with `/` between its names. A pattern that
//! matches a folder covers everything in it. In a pattern, `*` and `?` match within one name, and
//! `**` matches any number of names.

use core::iter;

/// The paths that are protected in every project, written as in `.gitignore`.
pub const PROTECTED: &[&str] = &[
    // What agents obey.
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".claude",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".agents",
    ".opencode",
    "opencode.json*",
    ".pi",
    ".github/copilot*",
    ".github/agents",
    ".github/extensions",
    ".github/hooks",
    ".github/instructions",
    ".github/skills",
    ".github/lsp.json",
    ".github/mcp.json",
    // What Recado and git obey.
    ".recado.toml",
    ".worktreeinclude",
    ".gitattributes",
    ".gitmodules",
    // Git hooks.
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.*",
    ".lefthook*",
    // CI workflows.
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".buildkite",
    ".circleci",
    ".travis.yml",
    ".woodpecker*",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
];

/// Whether a path is protected by default, or by one of the `added` patterns.
///
/// As in `.gitignore`, a pattern with no `/` before its end matches at any depth. Letter case is
/// ignored, since some file systems ignore it.
pub fn is_protected<'a>(path: &str, added: impl IntoIterator<Item = &'a str>) -> bool {
    PROTECTED.iter().copied().chain(added).any(|pattern| {
        let at_any_depth = !pattern.trim().trim_end_matches('/').contains('/');
        names(pattern.trim()).next().is_some()
            && covers(pattern, at_any_depth, path, |a, b| a.eq_ignore_ascii_case(&b))
    })
}

/// Whether a path lies in a scope. An empty scope has every path.
///
/// A pattern starts at the top of the repository, unless it is a single name that begins with `*`.
pub fn is_in_scope<'a>(path: &str, scope: impl IntoIterator<Item = &'a str>) -> bool {
    let mut scope = scope.into_iter().peekable();
    scope.peek().is_none()
        || scope.any(|pattern| {
            let at_any_depth = pattern.trim().starts_with('*') && !pattern.contains('/');
            covers(pattern, at_any_depth, path, |a, b| a == b)
        })
}

fn names(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// Whether a pattern matches a path, or a folder above it.
fn covers(pattern: &str, at_any_depth: bool, path: &str, is_same: fn(char, char) -> bool) -> bool {
    let matches_name = |pattern: &str, name: &str| {
        matches(pattern.chars(), name.chars(), |it| it == '*', |a, b| a == '?' || is_same(a, b))
    };
    let above = at_any_depth.then_some("**").into_iter();
    let pattern = above.chain(names(pattern.trim())).chain(iter::once("**"));
    matches(pattern, names(path), |it| it == "**", matches_name)
}

/// Wildcard matching that backtracks only to the latest star, so no pattern takes more than
/// quadratic time.
fn matches<T: Copy>(
    mut pattern: impl Iterator<Item = T> + Clone,
    mut text: impl Iterator<Item = T> + Clone,
    is_star: impl Fn(T) -> bool,
    matches_one: impl Fn(T, T) -> bool,
) -> bool {
    let mut after_star = None;
    loop {
        match pattern.next() {
            Some(wanted) if is_star(wanted) => after_star = Some((pattern.clone(), text.clone())),
            Some(wanted) if text.next().is_some_and(|found| matches_one(wanted, found)) => {}
            None if text.next().is_none() => return true,
            _ => {
                // Let the latest star take one more item, and try the rest again.
                let Some((rest, untaken)) = &mut after_star else { return false };
                if untaken.next().is_none() {
                    return false;
                }
                (pattern, text) = (rest.clone(), untaken.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_agents_hooks_and_ci_obey_is_protected_at_any_depth_and_in_any_case() {
        for path in [
            "CLAUDE.md",
            "web/agents.MD",
            "a/.claude/settings.json",
            ".codex",
            "opencode.jsonc",
            ".pi/extensions/a.ts",
            ".github/copilot-instructions.md",
            ".husky/pre-commit",
            ".github/workflows/ci.yml",
        ] {
            assert!(is_protected(path, []), "{path}");
        }
        for path in ["README.md", "NOT-CLAUDE.md", ".claudex/a", ".github/CODEOWNERS"] {
            assert!(!is_protected(path, ["", " ", "/"]), "{path}");
        }
    }

    #[test]
    fn added_patterns_read_as_in_gitignore() {
        for (pattern, path, expected) in [
            ("migrations/", "api/migrations/1.sql", true),
            ("/migrations", "api/migrations/1.sql", false),
            ("./db/*.sql", "db/1.sql", true),
            ("db/*.sql", "db/old/1.sql", false),
            ("db/**/*.sql", "db/old/1.sql", true),
            ("*.lock", "web/yarn.lock", true),
        ] {
            assert_eq!(is_protected(path, [pattern]), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_scope_is_read_as_agents_write_it() {
        for (pattern, path, expected) in [
            ("src", "src/a/b.rs", true),
            ("./src/", "src/a.rs", true),
            ("src/**", "src/a/b.rs", true),
            (".", "a", true),
            ("src", "src2/a.rs", false),
            ("src", "web/src/a.rs", false),
            ("src", "SRC/a.rs", false),
            ("*.md", "docs/a.md", true),
            ("app/[id]/page.ts?", "app/[id]/page.tsx", true),
            ("../other", "other/a", false),
        ] {
            assert_eq!(is_in_scope(path, [pattern]), expected, "{pattern} {path}");
        }
        assert!(is_in_scope("anything", []));
    }

    #[test]
    fn many_stars_do_not_take_exponential_time() {
        assert!(!is_in_scope(&"a".repeat(200), [&*("*a".repeat(60) + "b")]));
        assert!(!is_in_scope(&"a/".repeat(200), [&*("**/a/".repeat(60) + "b")]));
    }
}
