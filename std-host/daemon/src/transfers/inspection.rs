//! Screens a transfer as it streams: the names of its entries, and the excerpts of its text files.

use recado_core::transfer::Piece;
use recado_screening::{Error, Screener, ScreeningResult};
use recado_store::FileFindings;
use recado_transfer::LeftOut;

use crate::screening::FileScreener;

/// Names are screened in batches of this size, as the listing that a recipient might print.
const BATCH_BYTES: usize = 8 * 1024;

/// What screening found in a message with files.
pub struct Findings {
    /// The result for its own texts and its files' names.
    pub texts: ScreeningResult,
    /// Whether a file that was attached by name is flagged.
    pub flagged_file: bool,
    pub files: FileFindings,
}

/// Screens the pieces of a valid stream.
pub struct Inspection<'a> {
    screener: &'a Screener,
    texts: ScreeningResult,
    /// The names and link targets that are not screened yet.
    names: String,
    files: FileScreener<'a>,
    /// The names of the folders that are open, outermost first.
    folders: Vec<String>,
    /// The beginning of the next file.
    excerpt: Vec<u8>,
}

impl<'a> Inspection<'a> {
    /// Starts from the result of screening the message's own texts.
    pub fn new(screener: &'a Screener, texts: ScreeningResult) -> Self {
        let (names, folders, excerpt) = Default::default();
        Self { screener, texts, names, files: FileScreener::new(screener), folders, excerpt }
    }

    pub fn add_piece(&mut self, piece: Piece<'_>) -> Result<(), Error> {
        match piece {
            Piece::Excerpt(excerpt) => self.excerpt = excerpt.to_vec(),
            Piece::File { name, size, .. } => {
                self.add_name(name)?;
                self.add_file(name, size)?;
            }
            Piece::Folder { name, .. } => {
                self.add_name(name)?;
                self.folders.push(String::from_utf8_lossy(name).into_owned());
            }
            Piece::Up => _ = self.folders.pop(),
            Piece::Link { name, target } => {
                self.add_name(name)?;
                self.add_name(target)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Screens the paths that were left out, which the message will name, and returns the result.
    pub fn finish(mut self, left_out: &LeftOut) -> Result<Findings, Error> {
        left_out.paths.iter().try_for_each(|it| self.add_name(it.replace('/', " ").as_bytes()))?;
        self.screen_names()?;
        let flagged_file = self.files.has_flagged_file();
        Ok(Findings { texts: self.texts, flagged_file, files: self.files.finish() })
    }

    fn add_file(&mut self, name: &[u8], size: u64) -> Result<(), Error> {
        let (name, excerpt) = (String::from_utf8_lossy(name), std::mem::take(&mut self.excerpt));
        let path =
            Vec::from_iter(self.folders.iter().map(String::as_str).chain([&*name])).join("/");
        let (text, ..) = encoding_rs::UTF_8.decode(&excerpt);
        let had_time =
            text.is_empty() || self.files.screen(&path, &text, self.folders.is_empty())?;
        if !had_time || size > excerpt.len() as u64 {
            self.files.leave_unscreened(&path);
        }
        Ok(())
    }

    fn add_name(&mut self, name: &[u8]) -> Result<(), Error> {
        // In a file name, these characters stand for spaces.
        self.names += &String::from_utf8_lossy(name).replace(['_', '-'], " ");
        self.names.push('\n');
        if self.names.len() < BATCH_BYTES { Ok(()) } else { self.screen_names() }
    }

    /// A list of names is no prose, so doubt about it marks nothing.
    fn screen_names(&mut self) -> Result<(), Error> {
        if !self.texts.flagged
            && let result @ ScreeningResult { flagged: true, .. } =
                self.screener.screen(&self.names)?
        {
            self.texts =
                ScreeningResult { secrets: std::mem::take(&mut self.texts.secrets), ..result };
        }
        self.names.clear();
        Ok(())
    }
}
