//! The resource usage of processes, read from `/proc`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// Linux's `USER_HZ` is 100 on every architecture that Recado runs on.
const TICK: Duration = Duration::from_millis(10);

/// The combined usage of some processes. Memory is in MiB.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub resident: f64,
    /// The anonymous part of `resident`, which is where a leak would show.
    pub heap: f64,
    /// The sum of the processes' peak resident sizes.
    pub peak: f64,
    pub descriptors: usize,
    pub threads: usize,
    /// Processor time so far.
    pub time: Duration,
}

impl Usage {
    /// Reads the usage of these processes, which must be running.
    pub fn of(pids: &[u32]) -> Result<Self> {
        let mut sum = Self::default();
        for &pid in pids {
            let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
            let field = |name| {
                let value = status.lines().find_map(|line| line.strip_prefix(name));
                let value = value.with_context(|| format!("process {pid} has ended"))?;
                anyhow::Ok(value.trim_end_matches("kB").trim().parse::<u32>()?)
            };
            sum.resident += f64::from(field("VmRSS:")?) / 1024.0;
            sum.heap += f64::from(field("RssAnon:")?) / 1024.0;
            sum.peak += f64::from(field("VmHWM:")?) / 1024.0;
            sum.threads += field("Threads:")? as usize;
            sum.descriptors += fs::read_dir(format!("/proc/{pid}/fd"))?.count();
            sum.time += Self::time_of(pid)?;
        }
        Ok(sum)
    }

    /// Reads the processor time of one process. This also works for a zombie.
    pub fn time_of(pid: u32) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let fields = stat.rsplit_once(") ").context("no name")?.1.split(' ');
        fields.skip(11).take(2).map(|ticks| Ok(TICK * ticks.parse::<u32>()?)).sum()
    }
}
