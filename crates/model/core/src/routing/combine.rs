//! Adds the shares of all owners up to one set. Every owner computes the same, so their writes
//! converge.

use super::{Branch, Geo, Liveness, Share, Steering};
use crate::{RecordType, Values};

/// The weight of a share that names none, beside some that do.
const DEFAULT_WEIGHT: u8 = 100;

pub(crate) struct Combined {
    pub ttl: u32,
    pub values: Values,
    pub steering: Option<Steering>,
}

/// `stored` are the set's values now, and `reported` those that fail by another owner's word.
/// `None` if no share has a value.
pub(crate) fn combine(
    rtype: RecordType,
    shares: &[(&Share, Liveness)],
    stored: &Values,
    reported: &Values,
) -> Option<Combined> {
    let with_values = || {
        shares
            .iter()
            .filter(|(share, _)| !share.branch.values.is_empty())
    };
    let counts = |(share, liveness): &&(&Share, Liveness)| match liveness {
        Liveness::Alive => true,
        Liveness::Doubtful => is_published(share, shares, stored),
        Liveness::Expired => false,
    };
    let mut live: Vec<_> = with_values()
        .filter(counts)
        .map(|(share, _)| *share)
        .collect();
    if live.is_empty() {
        live.extend(with_values().map(|(share, _)| *share));
    }
    let ttl = live.iter().map(|share| share.ttl).min()?;
    let healthy = live.iter().map(|share| Branch {
        values: share.branch.values.without(&share.down).without(reported),
        ..share.branch.clone()
    });
    let mut branches: Vec<_> = healthy.filter(|branch| !branch.values.is_empty()).collect();
    if branches.is_empty() {
        // More likely the checks are wrong than that everything is down.
        branches.extend(live.iter().map(|share| Branch {
            priority: None,
            ..share.branch.clone()
        }));
    }
    let branches = normalize(rtype, branches);
    let is_steered = branches.len() > 1 || branches.iter().any(|branch| branch.watch.is_some());
    let steering = Steering::new(branches);
    Some(Combined {
        ttl,
        values: steering.values(),
        steering: is_steered.then_some(steering),
    })
}

/// Whether the set shows the share: by a value that no live owner lists, if it has one.
fn is_published(share: &Share, shares: &[(&Share, Liveness)], stored: &Values) -> bool {
    let alive = shares
        .iter()
        .filter(|(_, liveness)| *liveness == Liveness::Alive);
    let own = alive.fold(share.branch.values.clone(), |values, (other, _)| {
        values.without(&other.branch.values)
    });
    own.is_empty() || own.iter().any(|value| stored.contains(value))
}

fn normalize(rtype: RecordType, mut branches: Vec<Branch>) -> Vec<Branch> {
    let any = |test: fn(&Branch) -> bool| branches.iter().any(test);
    let has_places = any(|branch| branch.geo.is_some());
    let has_weights = any(|branch| branch.weight.is_some());
    let provider_fails_over = any(|branch| branch.watch.is_some());
    for branch in &mut branches {
        branch.geo = branch.geo.take().or(has_places.then_some(Geo::Default));
        branch.weight = branch.weight.or(has_weights.then_some(DEFAULT_WEIGHT));
        branch.priority = branch.priority.or(Some(0));
    }
    branches.sort();
    let mut serving = Vec::new();
    for place in branches.chunk_by(|a, b| a.geo == b.geo) {
        let tiers = place.chunk_by(|a, b| a.priority == b.priority);
        for tier in tiers.take(if provider_fails_over { usize::MAX } else { 1 }) {
            let mut tier = of_one_tier(rtype, tier);
            for branch in &mut tier {
                branch.priority = branch.priority.filter(|_| provider_fails_over);
            }
            serving.append(&mut tier);
        }
    }
    serving
}

fn of_one_tier(rtype: RecordType, tier: &[Branch]) -> Vec<Branch> {
    let is_drained = |branch: &Branch| branch.weight == Some(0);
    if tier.iter().all(is_drained) {
        return tier
            .iter()
            .map(|branch| Branch {
                weight: Some(1),
                ..branch.clone()
            })
            .collect();
    }
    if tier[0].weight.is_some() {
        return tier
            .iter()
            .filter(|branch| !is_drained(branch))
            .cloned()
            .collect();
    }
    let all: Values = tier
        .iter()
        .flat_map(|branch| branch.values.iter().cloned())
        .collect();
    let values = if rtype.is_singular() {
        all.iter().take(1).cloned().collect()
    } else {
        all
    };
    vec![Branch {
        values,
        watch: tier.iter().find_map(|branch| branch.watch.clone()),
        ..tier[0].clone()
    }]
}
