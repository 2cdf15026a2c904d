//! Controllers that live in crates of their own.

use std::sync::Arc;

use tokio::sync::watch;

use crate::Context;
use zonewright_runtime::Task;

pub(crate) type Extension = Box<dyn FnOnce(Arc<Context>, SyncGuard) -> Task + Send>;

/// Keeps the engine closed until it is dropped. A controller drops it once it has submitted its requests, or said that
/// their kind is unknown; otherwise their names would count as orphans.
pub struct SyncGuard {
    _held: watch::Receiver<()>,
}

impl SyncGuard {
    pub(crate) fn new(context: &Context) -> Self {
        Self { _held: context.preparing.subscribe() }
    }
}
