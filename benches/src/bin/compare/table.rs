//! The rows, in Markdown, and the arithmetic behind them.

use std::fmt::Display;
use std::time::Instant;

/// Repeated measurements of one thing.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|&it| it < sample), sample);
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// The least sample that so many in a hundred do not exceed.
    pub fn percentile(&self, rank: usize) -> f64 {
        self.0[(self.0.len() * rank).div_ceil(100) - 1]
    }
}

pub fn milliseconds(from: Instant, to: Instant) -> f64 {
    (to - from).as_secs_f64() * 1000.0
}

pub fn begin() {
    println!("| measure | Recado | beside it | target |\n|---|---|---|---|");
}

pub fn row(measure: &str, figure: impl Display, beside: impl Display, target: &str, met: bool) {
    let verdict = if met { "" } else { ", **missed**" };
    println!("| {measure} | {figure} | {beside} | {target}{verdict} |");
}

/// A row for a time that is to be at most so many times another's. Both are in milliseconds.
pub fn ratio(measure: &str, time: f64, (other, base): (&str, f64), most: f64) {
    let beside = format!("{:.2} × {other} {base:.2} ms", time / base);
    row(measure, format!("{time:.2} ms"), beside, &format!("{most} ×"), time <= most * base);
}
