//! Changes to sets, as one call to the batch endpoint.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zonewright_core::RecordType;
use zonewright_core::{Change, RecordSet};
use zonewright_provider::{Error, ErrorKind, Result};

use crate::record::{self, Record};
use crate::settings::Settings;
use crate::zones::Plan;

/// Cloudflare runs these lists in this order, in one transaction.
#[derive(Default, Serialize)]
pub struct Batch {
    deletes: Vec<Value>,
    puts: Vec<Value>,
    posts: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Written {
    puts: Option<Vec<Record>>,
    posts: Option<Vec<Record>>,
}

impl Batch {
    pub fn new<'a>(changes: impl Iterator<Item = &'a Change>, plan: Plan) -> Result<Self> {
        let mut batch = Self::default();
        let mut changes: Vec<_> = changes.collect();
        // A DS needs an NS at its name, so it goes first and comes last.
        changes.sort_by_key(|change| match (change.set().rtype, change.after()) {
            (RecordType::Ds, None) => 0,
            (RecordType::Ds, Some(_)) => 2,
            _ => 1,
        });
        for change in changes {
            let unknown = || {
                Error::new(
                    ErrorKind::Stale,
                    format!("the record ids of {} are not known", change.set().name),
                )
            };
            let mut spare = change
                .before()
                .map_or(Some(Vec::new()), record::ids)
                .ok_or_else(unknown)?;
            if let Some(set) = change.after() {
                batch.write(set, &mut spare, plan);
            }
            batch.deletes.extend(
                spare
                    .into_iter()
                    .map(|(_, id)| json!({"id": record::bare_id(id)})),
            );
        }
        Ok(batch)
    }

    /// Overwrites old records where it can. The edge gets a batch piece by piece, so a delete and a
    /// create leave a gap.
    fn write(
        &mut self,
        set: &RecordSet,
        spare: &mut Vec<(&zonewright_core::Rdata, &str)>,
        plan: Plan,
    ) {
        let settings = Settings::of(set.rtype, &set.properties);
        let set = RecordSet {
            ttl: plan.nearest_ttl(set.ttl),
            ..set.clone()
        };
        let mut keep = |value| {
            spare
                .iter()
                .position(|(old, _)| *old == value)
                .map(|at| spare.swap_remove(at).1)
        };
        let kept: Vec<_> = set.values.iter().map(&mut keep).collect();
        for (value, id) in set.values.iter().zip(kept) {
            let mut body = record::body(&set, value, &settings);
            // A spare record with a value that stays is deleted, not reused: Cloudflare could see a
            // duplicate.
            let dropped = || spare.iter().position(|(old, _)| !set.values.contains(old));
            match id.or_else(|| dropped().map(|at| spare[at].1)) {
                Some(id) => {
                    spare.retain(|(_, other)| *other != id);
                    record::overwrite(&mut body, id, settings.proxied);
                    self.puts.push(body);
                }
                None => self.posts.push(body),
            }
        }
    }

    pub fn operations(&self) -> usize {
        self.deletes.len() + self.puts.len() + self.posts.len()
    }
}

impl Written {
    /// Whole sets, since every value of a changed set is written.
    pub fn into_sets(self) -> Vec<RecordSet> {
        record::into_sets(self.puts.into_iter().chain(self.posts).flatten())
    }
}
