//! Reads a unified diff, as git prints it, for display.

/// What a line of a diff is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// A line before a file's first hunk.
    Header,
    /// The `@@` line that begins a hunk.
    Hunk,
    /// A line that only the new file has.
    Added,
    /// A line that only the old file has.
    Removed,
    /// A line that both have, or git's remark on a missing newline.
    Context,
}

/// One line of a diff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiffLine<'a> {
    /// What it is.
    pub kind: LineKind,
    /// Its number in the new file, or in the old one if it was removed.
    pub number: Option<u64>,
    /// The whole line, with its sign. It may hold any character but a newline.
    pub text: &'a str,
}

/// The lines of a diff. Inside a hunk only the first character counts, so a file's own text is never
/// taken for a header.
pub fn lines(diff: &str) -> impl Iterator<Item = DiffLine<'_>> {
    let (mut is_in_hunk, mut old, mut new) = (false, 0, 0);
    diff.split_terminator('\n').map(move |text| {
        let next = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        let (kind, number) = match text.chars().next() {
            Some('@') => {
                let mut ranges = text.split(' ').skip(1);
                let mut start = || ranges.next()?.get(1..)?.split(',').next()?.parse().ok();
                (is_in_hunk, old, new) = (true, start().unwrap_or(0), start().unwrap_or(0));
                (LineKind::Hunk, None)
            }
            Some('+') if is_in_hunk => (LineKind::Added, next(&mut new)),
            Some('-') if is_in_hunk => (LineKind::Removed, next(&mut old)),
            Some(' ') | None if is_in_hunk => {
                (LineKind::Context, next(&mut old).and(next(&mut new)))
            }
            Some('\\') if is_in_hunk => (LineKind::Context, None),
            _ => {
                is_in_hunk = false;
                (LineKind::Header, None)
            }
        };
        DiffLine { kind, number, text }
    })
}

#[cfg(test)]
mod tests {
    use super::LineKind::*;
    use super::*;

    #[test]
    fn lines_are_numbered_and_text_that_looks_like_a_header_stays_text() {
        let diff = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -7,2 +9,2 @@ fn main\n same\n--- a/g\n+++ b/g\r\n\
                    \\ No newline at end of file\ndiff --git a/g b/g\n+++ b/g\n@@ -0,0 +1 @@\n+new\n";
        let read: Vec<_> = lines(diff).map(|it| (it.kind, it.number)).collect();
        let expected = [
            (Header, None),
            (Header, None),
            (Header, None),
            (Hunk, None),
            (Context, Some(9)),
            (Removed, Some(8)),
            (Added, Some(10)),
            (Context, None),
            (Header, None),
            (Header, None),
            (Hunk, None),
            (Added, Some(1)),
        ];
        assert_eq!(read, expected);
    }
}
