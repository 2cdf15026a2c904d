//! Azure's limits on the calls that concern one zone's record sets.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use zonewright_http::RateLimiter;
use zonewright_provider::Zone;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    List,
    Get,
    Create,
    Update,
    Delete,
}

impl Operation {
    /// As published, for each zone.
    pub fn per_minute(self, is_private: bool) -> u32 {
        match (self, is_private) {
            (Self::List, false) => 60,
            (Self::List, true) => 100,
            (Self::Get, false) => 2000,
            (Self::Get, true) | (_, false) => 200,
            (_, true) => 60,
        }
    }
}

#[derive(Default)]
pub struct Pace {
    limiters: Mutex<HashMap<(String, Operation), Arc<RateLimiter>>>,
    /// The caller has brought a limit of its own, which replaces these.
    is_off: bool,
}

impl Pace {
    pub fn new(is_off: bool) -> Self {
        Self {
            is_off,
            ..Self::default()
        }
    }

    pub async fn wait(&self, zone: &Zone, operation: Operation) {
        if self.is_off {
            return;
        }
        // The burst and a minute's refill together stay under the limit.
        let limit = operation.per_minute(zone.private);
        let new = || {
            Arc::new(RateLimiter::new(
                limit * 6 / 10,
                Duration::from_secs(60),
                limit * 35 / 100,
            ))
        };
        let limiter = self
            .limiters
            .lock()
            .entry((zone.id.clone(), operation))
            .or_insert_with(new)
            .clone();
        limiter.take(1).await;
    }
}
