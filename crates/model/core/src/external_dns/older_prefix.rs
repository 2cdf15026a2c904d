//! Tells an annotation under ExternalDNS's older prefix that is in use from one that was forgotten.

use crate::ownership::{Owner, Ownership};
use crate::plan::fit;
use crate::{Claim, DesiredRecords, Hold, Name, WantedSet, ZoneView};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    None,
    /// Other objects may have added the rest of the values.
    Part,
    Whole,
}

/// The hold on `name`, if what is published there looks more like the newer prefix's reading than
/// like `claim`.
pub fn hold_for_older_prefix(
    zone: ZoneView<'_>,
    name: &Name,
    ownership: &Ownership,
    desired: &DesiredRecords,
    claim: &Claim,
) -> Option<Hold> {
    let reading = desired.newer_reading.as_ref()?;
    let newer = fit(zone, name, desired, reading.claim(name)?).ok()?;
    let both = fit(zone, name, desired, claim).ok()?;
    // What the readings agree on is no evidence, and may have been changed by hand or by the
    // provider.
    let differ_in_ttl = newer.first()?.ttl != both.first()?.ttl;
    let differ_in_properties = newer.first()?.properties != both.first()?.properties;
    let likeness = |wanted: &WantedSet| {
        let is_ours = matches!(
            ownership.owner(&wanted.key()),
            Owner::Ours | Owner::Takeable(_)
        );
        match ownership
            .records
            .iter()
            .find(|stored| is_ours && stored.has_key(&wanted.key()))
        {
            Some(stored)
                if differ_in_ttl && stored.ttl != wanted.ttl.unwrap_or(zone.default_ttl()) =>
            {
                Likeness::None
            }
            Some(stored) if differ_in_properties && stored.properties != wanted.properties => {
                Likeness::None
            }
            Some(stored) if stored.values == wanted.values => Likeness::Whole,
            Some(stored)
                if wanted
                    .values
                    .iter()
                    .all(|value| stored.values.contains(value)) =>
            {
                Likeness::Part
            }
            _ => Likeness::None,
        }
    };
    // Equally alike, the reading with fewer sets would drop the other family's address.
    let score = |sets: &[WantedSet]| {
        (
            sets.iter().map(likeness).min().unwrap_or(Likeness::None),
            sets.len(),
        )
    };
    let newer = score(&newer);
    (newer.0 > Likeness::None && newer > score(&both)).then(|| reading.hold.clone())
}
