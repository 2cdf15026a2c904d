//! For a provider's own tests: writing chosen record sets, with the checks that the suite makes.

use std::time::Duration;

use zonewright_core::routing::Steering;
use zonewright_core::{Change, Name, RecordSet, RecordType};
use zonewright_http::{HttpOptions, RateLimiter};
use zonewright_provider::{Provider, Receipt, Result, Zone};

use crate::driver::Driver;
use crate::{Suite, fixtures, plan};

/// A set from a line of `name ttl TYPE value`.
pub fn record(line: &str, properties: &[(&str, &str)]) -> RecordSet {
    RecordSet {
        properties: properties.iter().copied().collect(),
        ..fixtures::set(line)
    }
}

/// A steered set from branches such as `values:192.0.2.1,192.0.2.2;geo:EU;weight:80`.
pub fn steered(name: &str, rtype: RecordType, ttl: u32, branches: &[&str]) -> RecordSet {
    let mut set = RecordSet::new(Name::from_stored(name), rtype, ttl, []);
    set.properties = set.properties.with(Steering::PROPERTY, &branches.join(" "));
    let steering = Steering::new(Steering::of(&set).expect("branches").branches().to_vec());
    RecordSet {
        values: steering.values(),
        properties: steering.onto(&set.properties),
        ..set
    }
}

/// Options whose rate limit never runs out, though it can be paused.
pub fn unlimited() -> HttpOptions {
    HttpOptions {
        rate_limiter: Some(RateLimiter::new(1_000_000, Duration::from_secs(1), 1_000_000).into()),
        ..Default::default()
    }
}

/// Writes to one zone of a provider, as a test asks.
pub struct ZoneEditor<'a>(Suite<'a>);

impl<'a> ZoneEditor<'a> {
    /// An editor that gives up at the first error.
    pub fn new(provider: &'a dyn Provider, zone: &Zone) -> Self {
        Self(Suite::new(provider, zone.clone()))
    }

    /// Makes the adjusted sets all that the zone holds beside its SOA and apex NS, and asserts that
    /// a read agrees.
    pub async fn publish(&self, sets: &[RecordSet]) {
        let mut driver = Driver::start(&self.0).await.expect("a read");
        driver
            .foreign
            .retain(|_, set| set.rtype == RecordType::Ns && set.name == self.0.zone.apex);
        driver.refresh().await.expect("a read");
        driver.publish(sets).await.expect("publishing");
    }

    /// Why `adjust` will not take the set.
    pub async fn refusal(&self, set: RecordSet) -> String {
        let driver = Driver::start(&self.0).await.expect("a read");
        driver
            .try_adjust(&[set])
            .await
            .expect("adjusting")
            .expect_err("a refusal")
    }

    /// Applies the changes as they are. A set at `_mark.NAME` goes as the mark of NAME.
    pub async fn apply(&self, changes: impl IntoIterator<Item = Change>) -> Result<Receipt> {
        self.0
            .provider
            .apply(
                &self.0.zone,
                &plan::groups(changes.into_iter().collect()),
                None,
            )
            .await
    }

    /// The stored set of this name and type.
    pub async fn stored(&self, name: &str, rtype: RecordType) -> RecordSet {
        let sets = self
            .0
            .provider
            .read(&self.0.zone)
            .await
            .expect("a read")
            .sets;
        sets.into_iter()
            .find(|set| set.name.as_str() == name && set.rtype == rtype)
            .expect("a stored set")
    }
}
