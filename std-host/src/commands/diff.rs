//! `recado diff`

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use recado_api::{Diff, Review, ReviewedWork, request};
use recado_ipc::home::Home;
use recado_text::diff::{self, LineKind};
use recado_text::printable_line;
use serde::Serialize;

use crate::output::{Output, warn};
use crate::{connection, pager};

/// Show what a delegation's or a session's branch would change
#[derive(clap::Args)]
pub struct Args {
    /// A delegation's or a landing's id, or a session's name or id
    id: String,
    /// List the changed files only
    #[arg(long)]
    stat: bool,
    /// Show only what has changed since the version that you looked at before
    #[arg(long)]
    new: bool,
    /// Show the diff of only these files and folders, named from the repository's top
    #[arg(last = true)]
    paths: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    review: Review,
    #[serde(flatten)]
    diff: Option<Diff>,
}

pub fn run(Args { id, stat, new, paths }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let request = request::Review { work: id, looking: !stat && !out.json, only_new: new };
    let ReviewedWork { review, session_id: work, range, .. } = host.call(request)?;
    let diff = (!stat)
        .then(|| host.call(request::ReadDiff { work, range, paths, max_bytes: usize::MAX }))
        .transpose()?;
    if out.json {
        return out.value(&Report { review, diff });
    }
    let (summary, Diff { diff, truncated }) = (summarise(&review), diff.unwrap_or_default());
    let summary = summary.iter().map(|(style, line)| (*style, line.as_str()));
    let gap = (!diff.is_empty()).then_some((Style::new(), ""));
    pager::page(
        summary.chain(gap).chain(diff::lines(&diff).map(|it| (style(it.kind), it.text))),
        out,
    )?;
    if truncated {
        warn("the diff is too long, and was cut short; name some of its files after `--`");
    }
    Ok(())
}

fn style(kind: LineKind) -> Style {
    match kind {
        LineKind::Header => Style::new().bold(),
        LineKind::Hunk => AnsiColor::Cyan.on_default(),
        LineKind::Added => AnsiColor::Green.on_default(),
        LineKind::Removed => AnsiColor::Red.on_default(),
        LineKind::Context => Style::new(),
    }
}

/// A heading, and a line for each file.
fn summarise(review: &Review) -> Vec<(Style, String)> {
    let Review { branch, head, files, changed, .. } = review;
    let into = review.into.as_ref().map(|into| format!(" → {into}")).unwrap_or_default();
    let mut lines =
        vec![(Style::new().bold(), format!("{branch}{into} at {head:.12}: {}", review.summary()))];
    if let Some(landing) = &review.landing {
        lines.push((Style::new(), super::landings::describe(landing)));
    }
    let width = files.iter().map(|it| it.counts().len()).max().unwrap_or(0);
    for file in files {
        let line = format!("  {} {:width$}  {}", file.status, file.counts(), file.name());
        lines.push(match review.marks(file).join(", ").as_str() {
            "" => (Style::new(), line),
            marks => (AnsiColor::Yellow.on_default().bold(), format!("{line}  ({marks})")),
        });
    }
    if let more @ 1.. = changed.files.saturating_sub(files.len() as u64) {
        lines.push((Style::new(), format!("  and {more} more")));
    }
    // These are among the files that are not listed.
    for (mark, paths) in review.marked_paths() {
        let unlisted = paths
            .iter()
            .filter(|path| !files.iter().flat_map(|it| it.paths()).any(|it| it == *path));
        lines
            .extend(unlisted.map(|path| {
                (AnsiColor::Yellow.on_default().bold(), format!("  {path}  ({mark})"))
            }));
    }
    lines.into_iter().map(|(style, line)| (style, printable_line(&line).into())).collect()
}
