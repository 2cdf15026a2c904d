//! What a provider must make of its stand-in's permissions, quota and rates. The zone is
//! `example.com`.

use futures::StreamExt;
use zonewright_provider::{ErrorKind, Provider, Zone};
use zonewright_testkit::stand_in::{Console, StandIn};

use crate::fixtures::{ZONE, apply, create, marked, stored_at};

async fn error_of(provider: &dyn Provider, zone: &Zone, line: &str) -> Option<ErrorKind> {
    apply(provider, zone, [create(line)])
        .await
        .err()
        .map(|error| error.kind)
}

/// The first row of the page's permissions finds a zone, and publishes and removes a name with its
/// mark. It makes no zone.
pub async fn the_least_permissions_suffice<A: Console>(
    cloud: &StandIn<A>,
    provider: &dyn Provider,
) {
    cloud.grant_the_least();
    let zone = &crate::fixtures::find_zone(provider, ZONE).await;
    provider.describe_zone(zone).await.expect("a description");
    provider
        .apply(zone, &[marked("least.example.com 60 A 192.0.2.1")], None)
        .await
        .expect("a write");
    assert_eq!(cloud.api().records(ZONE).len(), 2);
    let stored = provider.read(zone).await.expect("a read").sets;
    for set in stored.into_iter().filter(|set| set.name != zone.apex) {
        apply(provider, zone, [zonewright_core::Change::Delete(set)])
            .await
            .expect("a delete");
    }
    assert_eq!(cloud.api().records(ZONE), [""; 0]);
    let refused = provider
        .delete_zone(zone)
        .await
        .expect_err("no right to delete zones");
    assert_eq!(refused.kind, ErrorKind::Credentials);
}

/// A denied name or type fails as `Credentials`, leaves nothing behind, and stops nothing else.
pub async fn a_denial_stops_only_its_write<A: Console>(
    cloud: &StandIn<A>,
    provider: &dyn Provider,
    zone: &Zone,
) {
    cloud.deny("admin.example.com");
    cloud.deny("MX");
    let before = cloud.api().records(ZONE);
    for line in [
        "admin.example.com 60 A 192.0.2.1",
        "mail.example.com 60 MX 1 mx.example.net",
    ] {
        let error = provider
            .apply(zone, &[marked(line)], None)
            .await
            .expect_err("a denial");
        assert_eq!(error.kind, ErrorKind::Credentials, "{error}");
    }
    assert_eq!(cloud.api().records(ZONE), before);
    assert_eq!(
        error_of(provider, zone, "shop.example.com 60 A 192.0.2.1").await,
        None
    );
}

/// A full zone fails as `expected`, and takes a record again once one has gone.
pub async fn a_full_zone_takes_nothing_more<A: Console>(
    cloud: &StandIn<A>,
    provider: &dyn Provider,
    zone: &Zone,
    expected: ErrorKind,
) {
    assert_eq!(
        error_of(provider, zone, "last.example.com 60 A 192.0.2.1").await,
        None
    );
    cloud.api().fill_up(ZONE);
    assert_eq!(
        error_of(provider, zone, "more.example.com 60 A 192.0.2.1").await,
        Some(expected)
    );
    let last = stored_at(provider, zone, "last.example.com")
        .await
        .remove(0);
    apply(provider, zone, [zonewright_core::Change::Delete(last)])
        .await
        .expect("a delete");
    assert_eq!(
        error_of(provider, zone, "more.example.com 60 A 192.0.2.1").await,
        None
    );
}

/// `unpaced` has no rate limit of its own, and is told so as `Throttled`. `paced` has the usual
/// one, and in a burst stays under the maker's.
pub async fn rates_are_kept<A: Console>(
    cloud: &StandIn<A>,
    paced: &dyn Provider,
    unpaced: &dyn Provider,
    zone: &Zone,
) {
    const MOST_CALLS: usize = 5000;
    cloud.enforce_rates();
    let burst = async {
        for _ in 0..MOST_CALLS {
            paced.read(zone).await.expect("a read");
        }
    };
    let _ = tokio::time::timeout(std::time::Duration::from_secs(2), burst).await;
    assert_eq!(cloud.throttled(), 0);
    let reads = futures::stream::iter(0..MOST_CALLS)
        .map(|_| unpaced.read(zone))
        .buffer_unordered(16);
    let first_error = std::pin::pin!(reads.filter_map(async |read| read.err()))
        .next()
        .await;
    assert_eq!(
        first_error.map(|error| error.kind),
        Some(ErrorKind::Throttled)
    );
}
