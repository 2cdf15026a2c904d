//! Prometheus's standard `process_*` metrics. Where there is no `/proc`, they are left out.

use std::{fmt, fs};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::metrics::gauge;

/// Linux's `USER_HZ`, whatever the kernel's own rate.
const TICKS_PER_SECOND: f64 = 100.0;
/// Fields of `/proc/self/stat`, as proc(5) numbers them.
const FIRST_AFTER_NAME: usize = 3;
const USER_TIME: usize = 14;
const SYSTEM_TIME: usize = 15;
const START_TIME: usize = 22;

#[derive(Debug)]
pub(super) struct Usage;

impl Collector for Usage {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
        if let Some((user, system)) = seconds(&stat, USER_TIME).zip(seconds(&stat, SYSTEM_TIME)) {
            let cpu = encoder.encode_descriptor(
                "process_cpu_seconds",
                "CPU time used",
                None,
                MetricType::Counter,
            )?;
            ConstCounter::new(user + system).encode(cpu)?;
        }
        let start = number_after("/proc/stat", "btime")
            .zip(seconds(&stat, START_TIME))
            .map(|(boot, up)| boot + up);
        let bytes =
            |key| number_after("/proc/self/status", key).map(|kibibytes| kibibytes * 1024.0);
        let open = fs::read_dir("/proc/self/fd")
            .ok()
            .map(|entries| entries.count() as f64);
        [
            (
                "process_start_time_seconds",
                "When the process started",
                start,
            ),
            (
                "process_resident_memory_bytes",
                "Resident memory",
                bytes("VmRSS:"),
            ),
            (
                "process_virtual_memory_bytes",
                "Virtual memory",
                bytes("VmSize:"),
            ),
            ("process_open_fds", "Open file descriptors", open),
            (
                "process_max_fds",
                "The limit on file descriptors",
                number_after("/proc/self/limits", "Max open files"),
            ),
        ]
        .into_iter()
        .try_for_each(|(name, help, value)| {
            value.map_or(Ok(()), |value| gauge(&mut encoder, name, help, value))
        })
    }
}

/// The program's name comes before the fields, in parentheses, and may hold any character.
fn seconds(stat: &str, field: usize) -> Option<f64> {
    let ticks: f64 = stat
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(field - FIRST_AFTER_NAME)?
        .parse()
        .ok()?;
    Some(ticks / TICKS_PER_SECOND)
}

fn number_after(path: &str, key: &str) -> Option<f64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(key))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
