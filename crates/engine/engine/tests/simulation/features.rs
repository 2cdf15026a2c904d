//! What a seed exercises besides edits, restarts and provider errors. It picks few, so that they
//! meet often.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A second zone of the same domain.
    Views,
    /// A zone below the first, and its delegation.
    Child,
    Grants,
    /// A second installation, which shares names with ours.
    Peer,
    /// The cluster is rebuilt with another owner id, and takes over.
    Rebuild,
    Rename,
    /// DNSZones are deleted, with and without `Retain`.
    ZoneDeletion,
    Adoption,
    Retain,
    /// Many objects, which are lost together and return in waves.
    Fleet,
    HoldLimit,
    /// Somebody's MX stands beside our addresses, where it blocks a CNAME.
    Blocked,
    LateWrites,
    /// Credentials that do not see the zone.
    Blind,
    /// Credentials that may write only some names.
    Denied,
    /// A provider that cannot list its zone.
    Unlisted,
    ObserveOnly,
    TwoLeaders,
    /// Somebody deletes our records.
    Tampering,
}

use Feature::*;

const UNDER_ANY_RULES: [Feature; 12] = [
    Child,
    Rebuild,
    Fleet,
    HoldLimit,
    Blocked,
    LateWrites,
    Blind,
    Denied,
    Unlisted,
    ObserveOnly,
    TwoLeaders,
    Tampering,
];
const UNDER_OUR_RULES: [Feature; 7] = [Views, Grants, Peer, Rename, ZoneDeletion, Adoption, Retain];

pub fn pick(rng: &mut Rng, is_native: bool) -> Vec<Feature> {
    let mut all = UNDER_ANY_RULES.to_vec();
    all.extend(UNDER_OUR_RULES.iter().filter(|_| is_native));
    rng.shuffle(&mut all);
    all.truncate(rng.usize(1..=3));
    // Only a fleet is large enough for most of the brake's rules.
    if !all.contains(&Fleet) && (all.contains(&Adoption) || rng.u8(..5) == 0) {
        all.push(Fleet);
    }
    // Another writer's marks can be found only in a listing.
    if all.contains(&Unlisted) {
        all.retain(|feature| ![Peer, Rebuild, Rename].contains(feature));
    }
    // With the zone of its view gone, an object's choice counts as a typo, which the ledger does
    // not follow.
    if all.contains(&Views) {
        all.retain(|feature| *feature != ZoneDeletion);
    }
    // A replaced cluster's shares stay until somebody removes that owner.
    if all.contains(&Peer) {
        all.retain(|feature| *feature != Rebuild);
    }
    all
}
