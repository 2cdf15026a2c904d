//! Writes go side by side, unless the server shows that it cannot take that.
//!
//! On SQLite a write fails while another runs, in whichever zone. The API does not tell its back
//! end, so the sign is a server error for a write that had company.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockWriteGuard};
use tokio::time::Instant;
use zonewright_http::{Reply, StatusCode};
use zonewright_provider::Result;

/// One server error may be chance, so writes are tried side by side again after this.
const SERIAL_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Turns {
    lock: RwLock<()>,
    begun: AtomicUsize,
    serial_until: Mutex<Option<Instant>>,
}

impl Turns {
    /// For the rare writes that change a zone itself.
    pub async fn alone(&self) -> RwLockWriteGuard<'_, ()> {
        self.lock.write().await
    }

    /// Sends a write, and again alone if it has collided with another.
    pub async fn run<F: Future<Output = Result<Reply>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Result<Reply> {
        let is_serial = self
            .serial_until
            .lock()
            .is_some_and(|until| Instant::now() < until);
        if !is_serial {
            let had_company = self.lock.try_write().is_err();
            let turn = self.lock.read().await;
            let number = self.begun.fetch_add(1, Ordering::Relaxed) + 1;
            let result = write().await;
            drop(turn);
            let had_company = had_company || self.begun.load(Ordering::Relaxed) != number;
            if !(had_company && result.as_ref().is_ok_and(may_be_a_collision)) {
                return result;
            }
            tracing::info!("PowerDNS failed a write beside another, so writes take turns for now");
            *self.serial_until.lock() = Some(Instant::now() + SERIAL_FOR);
        }
        let _turn = self.alone().await;
        write().await
    }
}

/// PowerDNS's own answer, so the write has been rolled back.
fn may_be_a_collision(reply: &Reply) -> bool {
    reply.status == StatusCode::INTERNAL_SERVER_ERROR
        || String::from_utf8_lossy(&reply.body).contains("database is locked")
}
