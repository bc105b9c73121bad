//! Statistics, and the rows of the Markdown table.

use std::fmt::Display;
use std::time::Instant;

/// Repeated measurements of one quantity, kept sorted.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|&it| it < sample), sample);
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// Returns a percentile, by the nearest-rank method.
    pub fn percentile(&self, rank: usize) -> f64 {
        recado_benches::percentile(&self.0, rank)
    }
}

pub fn milliseconds(from: Instant, to: Instant) -> f64 {
    (to - from).as_secs_f64() * 1000.0
}

pub fn header() {
    println!("| measure | Recado | comparison |\n|---|---|---|");
}

pub fn row(measure: &str, figure: impl Display, comparison: impl Display) {
    println!("| {measure} | {figure} | {comparison} |");
}

/// Prints a row with a time and its ratio to another time. Both are in milliseconds.
pub fn ratio(measure: &str, time: f64, (other, base): (&str, f64)) {
    let comparison = format!("{:.2} × {other} {base:.2} ms", time / base);
    row(measure, format!("{time:.2} ms"), comparison);
}
