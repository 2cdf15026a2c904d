//! One name's changes, as separate conditional writes. Azure has no transactions.

use std::time::Duration;

use zonewright_core::{Change, ChangeGroup, RecordSet};
use zonewright_http::{Method, with_retries};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use crate::client::Condition;
use crate::client::LONGEST_WAIT;
use crate::pace::Operation;
use crate::{Azure, sets};

impl Azure {
    /// Gives the sets as stored. If Azure turns a step down, those before it are undone, so that a
    /// refused record leaves no mark, and a refused change of type keeps the old record.
    pub(crate) async fn write_group(
        &self,
        zone: &Zone,
        group: &ChangeGroup,
    ) -> Result<Vec<RecordSet>> {
        let mut undo: Vec<Change> = Vec::new();
        for change in group.in_order() {
            let is_halfway = !undo.is_empty();
            let outcome = match self.write(zone, change).await {
                Err(Error {
                    kind: ErrorKind::Throttled,
                    retry_after,
                    ..
                }) if is_halfway => {
                    tokio::time::sleep(
                        retry_after
                            .unwrap_or(Duration::from_secs(1))
                            .min(LONGEST_WAIT),
                    )
                    .await;
                    self.write(zone, change).await
                }
                outcome => outcome,
            };
            match outcome {
                Ok(stored) => undo.extend(Change::between(stored, change.before().cloned())),
                Err(error) if !is_halfway => return Err(error),
                Err(error) => {
                    let are_records_done = undo.len() >= group.mark.len() + group.records.len();
                    // After a write that may have landed, the mark must stay.
                    let is_turned_down = matches!(
                        error.kind,
                        ErrorKind::Refused
                            | ErrorKind::Full
                            | ErrorKind::Stale
                            | ErrorKind::Credentials
                    );
                    let is_undone =
                        is_turned_down && !are_records_done && self.undo(zone, &undo).await.is_ok();
                    return Err(if is_undone {
                        error
                    } else {
                        Error {
                            kind: ErrorKind::Unavailable,
                            ..error
                        }
                    });
                }
            }
        }
        Ok(undo.iter().filter_map(Change::before).cloned().collect())
    }

    /// Last step first, so that at no point is a record without its mark.
    async fn undo(&self, zone: &Zone, steps: &[Change]) -> Result<()> {
        for step in steps.iter().rev() {
            with_retries(|| self.write(zone, step)).await?;
        }
        Ok(())
    }

    async fn write(&self, zone: &Zone, change: &Change) -> Result<Option<RecordSet>> {
        let set = change.set();
        let failure =
            |kind, why: &str| Error::new(kind, format!("{} {}: {why}", set.name, set.rtype));
        let url = self.url_of_set(zone, &set.name, set.rtype);
        let url = url.ok_or_else(|| failure(ErrorKind::Refused, "it is not in this zone"))?;
        let condition = match change
            .before()
            .map(|old| old.token.as_deref().filter(|etag| !etag.is_empty()))
        {
            None => Condition::Absent,
            Some(Some(etag)) => Condition::Etag(etag),
            Some(None) => return Err(failure(ErrorKind::Stale, "its etag is not known")),
        };
        let operation = match (change.before(), change.after()) {
            (None, _) => Operation::Create,
            (_, None) => Operation::Delete,
            _ => Operation::Update,
        };
        self.pace.wait(zone, operation).await;
        let Some(new) = change.after() else {
            let was_absent = self
                .client
                .call(Method::DELETE, &url, condition, None)
                .await?
                .status
                == 204;
            self.known_sets.forget(zone, &(set.name.clone(), set.rtype));
            return if was_absent {
                Err(failure(ErrorKind::Stale, "it is gone already"))
            } else {
                Ok(None)
            };
        };
        let body = sets::body(new, zone).map_err(|why| failure(ErrorKind::Refused, &why))?;
        self.known_sets.note(zone, [(new.name.clone(), new.rtype)]);
        let reply = self
            .client
            .call(Method::PUT, &url, condition, Some(&body))
            .await;
        // The error for a full zone is not documented, but the quota is.
        let is_full =
            operation == Operation::Create && self.known_sets.count(zone) > most_sets(zone);
        let reply = reply.map_err(|error| match error.kind {
            ErrorKind::Refused if is_full => Error {
                kind: ErrorKind::Full,
                ..error
            },
            _ => error,
        });
        Ok(Some(sets::read(&reply?.json()?, zone)))
    }
}

fn most_sets(zone: &Zone) -> usize {
    if zone.private { 25_000 } else { 10_000 }
}
