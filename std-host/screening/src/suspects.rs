//! Which passages get a second look, and what counts as a hit among many.

use std::collections::HashSet;

use super::features::words;
use super::linear::{Linear, Reading};
use super::normalise::Normal;
use super::{Error, Finding, Judge, THRESHOLD};

/// The most passages of one text that the judge reads, worst first. It bounds the time.
pub const JUDGED: usize = 40;
/// The most words and marks in those together, for a passage of symbols takes five times as long.
pub const JUDGED_WORDS: usize = 3000;
/// Suspects that a text may have before each needs more evidence.
const USUAL: f32 = 4.0;
/// The log-odds that are asked for in addition, each time the suspects grow by a factor of e.
/// Without it, enough honest text would always hold a false alarm.
const PER_CHANCE: f32 = 1.0;

/// A text that the small model has read.
pub struct Suspects<'a> {
    normal: Normal<'a>,
    linear: &'a Linear,
    /// Worst first.
    readings: Vec<Reading>,
    /// How many of them it could not clear.
    uncleared: usize,
}

impl<'a> Suspects<'a> {
    pub fn new(normal: Normal<'a>, linear: &'a Linear) -> Self {
        let mut readings = linear.read(normal.folded());
        readings.sort_by(|a, b| b.score.total_cmp(&a.score));
        // Copies of one passage are one chance of a mistake, and must not use up the judge.
        let mut seen = HashSet::new();
        readings.retain(|it| {
            it.score < linear.clear || seen.insert(&normal.folded()[it.place.clone()])
        });
        let uncleared = readings.partition_point(|it| it.score >= linear.clear);
        Self { normal, linear, readings, uncleared }
    }

    /// Whether the small model is sure neither that all is well nor that it is not.
    pub fn need_a_judge(&self) -> bool {
        self.uncleared > 0 && self.readings[0].score - self.allowance() < self.linear.sure
    }

    /// The small model's own opinion.
    pub fn unjudged(&self) -> Finding {
        self.readings.first().map(|it| self.finding(it, it.score)).unwrap_or_default()
    }

    /// The first hit of the judge, or else its highest score.
    pub fn judged_by(&self, judge: &dyn Judge) -> Result<Finding, Error> {
        if !self.need_a_judge() {
            return Ok(self.unjudged());
        }
        let mut worst = Finding::default();
        let mut words_read = 0;
        for reading in &self.readings[..self.uncleared.min(JUDGED)] {
            words_read += words(&self.normal.folded()[reading.place.clone()]).count();
            if words_read > JUDGED_WORDS {
                break;
            }
            let score = judge.judge(&self.normal.text(reading.place.clone()))?.score;
            if !(0.0..=1.0).contains(&score) {
                return Err(Error {
                    stage: "neural",
                    cause: format!("it gave a score of {score}"),
                });
            }
            let (share, odds) = (judge.stage_one_share(), (score / (1.0 - score)).ln());
            let finding = self.finding(reading, share * reading.score + (1.0 - share) * odds);
            if finding.score >= THRESHOLD {
                return Ok(finding);
            } else if finding.score > worst.score {
                worst = finding;
            }
        }
        Ok(worst)
    }

    fn allowance(&self) -> f32 {
        PER_CHANCE * (self.uncleared as f32 / USUAL).max(1.0).ln()
    }

    fn finding(&self, reading: &Reading, log_odds: f32) -> Finding {
        let score = 1.0 / (1.0 + (self.allowance() - log_odds).exp());
        Finding { score, place: self.normal.origin(reading.worst.clone()) }
    }
}
