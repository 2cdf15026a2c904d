//! What the page keeps between requests: the last changes, and for a moment the list of names.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;
use zonewright_engine::{Activity, Engine, Report};

use crate::{Grade, Row, Tally};

const MAX_CHANGES: usize = 200;
/// A list is kept this many times as long as it took to make, which bounds the engine's time that
/// readers can take.
const KEPT_PER_COST: u32 = 20;
const LONGEST_KEPT: Duration = Duration::from_secs(30);

pub struct PageCache {
    pub engine: Engine,
    problems: super::Problems,
    /// Held while a page is rendered.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// Newest first.
    changes: Mutex<VecDeque<RecentChange>>,
    names: Mutex<Option<Arc<NameList>>>,
}

#[derive(Clone)]
pub struct RecentChange {
    pub at: Timestamp,
    pub activity: Arc<Activity>,
}

pub struct NameList {
    pub reports: Vec<Report>,
    /// Worst first.
    pub rows: Vec<Row>,
    /// Files, kinds, zones and objects that have no name to show their trouble. Worst first.
    pub problems: Vec<Row>,
    pub tally: Tally,
    pub taken: Timestamp,
    expires: Instant,
}

impl PageCache {
    pub fn start(engine: Engine, problems: super::Problems) -> Arc<Self> {
        let mut activity = engine.activity();
        let cache = Arc::new(Self {
            engine,
            problems,
            turn: Arc::default(),
            changes: Mutex::default(),
            names: Mutex::default(),
        });
        let weak = Arc::downgrade(&cache);
        tokio::spawn(async move {
            loop {
                match (activity.recv().await, weak.upgrade()) {
                    (Ok(activity), Some(cache)) => cache.record(activity),
                    (Err(RecvError::Lagged(_)), _) => {}
                    _ => return,
                }
            }
        });
        cache
    }

    fn record(&self, activity: Arc<Activity>) {
        if !activity.changes.is_empty() {
            let mut changes = self.changes.lock();
            changes.push_front(RecentChange {
                at: Timestamp::now(),
                activity,
            });
            changes.truncate(MAX_CHANGES);
        }
    }

    /// Newest first.
    pub fn changes(&self) -> Vec<RecentChange> {
        self.changes.lock().iter().cloned().collect()
    }

    pub fn names(&self) -> Arc<NameList> {
        let mut kept = self.names.lock();
        kept.take_if(|names| names.expires <= Instant::now());
        kept.get_or_insert_with(|| Arc::new(NameList::of(&self.engine, (self.problems)())))
            .clone()
    }

    /// Frees the list once it has expired, so that a process that nobody looks at does not carry
    /// it.
    pub fn forget_later(self: Arc<Self>) {
        tokio::spawn(async move {
            tokio::time::sleep(LONGEST_KEPT).await;
            if let Some(mut kept) = self.names.try_lock() {
                kept.take_if(|names| names.expires <= Instant::now());
            }
        });
    }
}

impl NameList {
    fn of(engine: &Engine, mut problems: Vec<Row>) -> Self {
        let started = Instant::now();
        let reports = engine.reports();
        let (nameless, mut rows): (Vec<_>, Vec<_>) = reports
            .iter()
            .flat_map(Row::all_of)
            .partition(|row| row.name == Row::NO_NAME);
        problems.extend(nameless);
        let unlisted = |(kind, error): (&zonewright_core::Kind, _)| {
            Row::nameless(
                Grade::Waiting,
                format!("Every {}", kind.name),
                "Stale",
                error,
            )
        };
        problems.extend(engine.list_errors().into_iter().map(unlisted));
        problems.sort_unstable();
        rows.sort_unstable();
        let expires = Instant::now() + (started.elapsed() * KEPT_PER_COST).min(LONGEST_KEPT);
        Self {
            reports,
            problems,
            tally: Tally::of(&rows),
            rows,
            taken: Timestamp::now(),
            expires,
        }
    }
}
