//! `DNSRecordsProgrammed` on a generated Gateway, whose status is its own controller's.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use zonewright_api::condition::{self, Condition, ConditionUpdate, Observed, RECORDS_PROGRAMMED};

use zonewright_runtime::{Key, Next, Result};

use super::children::{Children, GATEWAY};
use super::items;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A condition that has stood this long was not removed in answer to our writing it.
const PEACE: Duration = Duration::from_secs(60);

/// Our last write to a Gateway.
struct Written {
    update: Option<ConditionUpdate>,
    at: Instant,
    /// Before the same is written again. Some controllers drop every condition that they do not
    /// know.
    pause: Duration,
    is_dropped: bool,
}

#[derive(Default)]
pub struct Echoes(Mutex<HashMap<Key, Written>>);

impl Echoes {
    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    pub async fn write(
        &self,
        children: &Children<'_>,
        key: &Key,
        update: Option<ConditionUpdate>,
    ) -> Result<Next> {
        let Some(gateway) = children.of(&GATEWAY, key) else {
            return Ok(Next::OnChange);
        };
        let listed = items(&gateway["status"]["conditions"]).iter().cloned();
        let (ours, mut conditions): (Vec<Value>, Vec<_>) =
            listed.partition(|found| found["type"] == RECORDS_PROGRAMMED);
        let old: Vec<Condition> = serde_json::from_value(ours.into()).unwrap_or_default();
        let generation = gateway["metadata"]["generation"]
            .as_i64()
            .unwrap_or_default();
        let mut new = old.clone();
        condition::set(
            &mut new,
            RECORDS_PROGRAMMED,
            update.clone(),
            Observed {
                generation,
                now: jiff::Timestamp::now(),
            },
        );
        if new == old {
            return Ok(Next::OnChange);
        }
        let pause = match self.turn(key, &update, old.is_empty()) {
            Ok(pause) => pause,
            Err(wait) => return Ok(Next::After(wait)),
        };
        conditions.extend(new.iter().map(|condition| json!(condition)));
        let version = &gateway["metadata"]["resourceVersion"];
        let patch =
            json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}});
        children
            .objects(&GATEWAY, &key.namespace)
            .patch(&format!("{}/status", key.name), &patch)
            .await?;
        self.0.lock().insert(
            key.clone(),
            Written {
                update,
                at: Instant::now(),
                pause,
                is_dropped: false,
            },
        );
        Ok(Next::OnChange)
    }

    /// The pause that follows a write now, or how long to wait first.
    fn turn(
        &self,
        key: &Key,
        update: &Option<ConditionUpdate>,
        is_absent: bool,
    ) -> Result<Duration, Duration> {
        let mut written = self.0.lock();
        let Some(last) = written
            .get_mut(key)
            .filter(|last| is_absent && last.update == *update)
        else {
            return Ok(FIRST_PAUSE);
        };
        last.is_dropped |= last.at.elapsed() < PEACE;
        match last.pause.checked_sub(last.at.elapsed()) {
            _ if !last.is_dropped => Ok(FIRST_PAUSE),
            Some(wait) => Err(wait),
            None => Ok(LONGEST_PAUSE.min(last.pause * 2)),
        }
    }
}
