//! PowerDNS accepts a record at a name that a child zone on the same server hides, and never
//! answers with it.

use std::time::{Duration, Instant};

use zonewright_core::{Change, ChangeGroup, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Provider, Result, Zone};

use super::PowerDns;

/// How long the list of zones is believed, so that a burst of creates asks for it once.
const LIST_LASTS: Duration = Duration::from_secs(10);

impl PowerDns {
    pub(super) async fn refuse_hidden_names(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
    ) -> Result<()> {
        let is_new =
            |change: &&Change| matches!(change, Change::Create(set) if !set.rtype.is_delegation());
        let created: Vec<_> = groups
            .iter()
            .flat_map(|group| &group.records)
            .filter(is_new)
            .map(Change::set)
            .collect();
        if created.is_empty() {
            return Ok(());
        }
        for child in self.children_of(zone).await? {
            for set in created.iter().filter(|set| set.name.is_within(&child.apex)) {
                if self.is_hidden_by(&child, set).await? {
                    let why = format!(
                        "the zone {} on the same server hides this name; publish it there",
                        child.apex
                    );
                    return Err(Error::new(ErrorKind::Refused, why));
                }
            }
        }
        Ok(())
    }

    async fn children_of(&self, zone: &Zone) -> Result<Vec<Zone>> {
        let mut listed = self.listed.lock().await;
        if listed
            .as_ref()
            .is_none_or(|(at, _)| at.elapsed() > LIST_LASTS)
        {
            *listed = Some((Instant::now(), self.list_zones().await?));
        }
        Ok(listed
            .iter()
            .flat_map(|(_, zones)| zones)
            .filter(|other| other.apex.is_below(&zone.apex))
            .cloned()
            .collect())
    }

    /// Not if the child has gone since it was listed, or if the set is its glue.
    async fn is_hidden_by(&self, child: &Zone, set: &RecordSet) -> Result<bool> {
        let at_apex = match self.sets_at(child, &child.apex).await {
            Err(error) if error.kind == ErrorKind::NoSuchZone => return Ok(false),
            other => other?,
        };
        let lists_it = |ns: &RecordSet| {
            ns.rtype == RecordType::Ns && ns.values.contains(&Rdata::Target(set.name.clone()))
        };
        Ok(!(set.rtype.is_address() && at_apex.iter().any(lists_it)))
    }
}
