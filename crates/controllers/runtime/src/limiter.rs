//! Works off a backlog one call at a time, with the API server left alone for as long as each call
//! took.
//!
//! So a backlog takes at most half of one thread's time there, and less of its work the busier it
//! is.

use std::time::Duration;

use tokio::time::Instant;

/// A call that hangs holds up the others no longer than this, and earns no longer a pause.
const LONGEST: Duration = Duration::from_secs(1);
/// Timers are coarser than the work that needs no call, so its pauses are gathered.
const SHORTEST: Duration = Duration::from_millis(2);

pub struct BacklogLimiter {
    pub next_start: Instant,
    owed: Duration,
}

impl BacklogLimiter {
    pub fn new() -> Self {
        Self {
            next_start: Instant::now(),
            owed: Duration::ZERO,
        }
    }

    pub fn started(&mut self) {
        self.next_start = Instant::now() + LONGEST;
    }

    pub fn finished(&mut self, took: Duration) {
        self.owed += took.min(LONGEST);
        let pause = if self.owed < SHORTEST {
            Duration::ZERO
        } else {
            std::mem::take(&mut self.owed)
        };
        self.next_start = Instant::now() + pause;
    }
}
