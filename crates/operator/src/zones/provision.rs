//! Finds or creates a DNSZone's zone at its provider, and keeps its settings.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CLEANUP_FINALIZER, DNSProviderSpec, DNSZone};
use zonewright_core::{Outcome, Reason};

use super::book::Entry;
use super::place::{self, Located, Obstacle, Place, Wanted};
use super::unsigning::Unsigning;
use crate::providers::{Connection, outcome_of};
use crate::runtime::{Key, Lifecycle, Result};
use crate::{Context, Holder, Offer};

/// Objects that are applied together arrive in any order, so for this long a missing one is not a failure.
const ARRIVAL: Duration = Duration::from_secs(5);
const REFRESH_PENDING: Duration = Duration::from_secs(1);
const REFRESH_TROUBLED: Duration = Duration::from_secs(10);
const REFRESH_WORKING: Duration = Duration::from_secs(300);

/// When, and from what, a zone was last provisioned.
#[derive(Clone)]
pub struct Pass {
    pub uid: Option<String>,
    first: Instant,
    last: Instant,
    generation: Option<i64>,
    offer: Option<Offer>,
    /// A pass that a lapse of the Lease has cut short is repeated in the next term.
    term: Option<u64>,
    /// The spec or the provider has changed since the last pass.
    is_renewed: bool,
    unsigning: Unsigning,
    /// Where it was last found, whatever has gone wrong since.
    located: Option<Located>,
}

impl Pass {
    pub fn new(context: &Context, zone: &DNSZone, term: Option<u64>, previous: Option<&Self>) -> Self {
        let pass = Self {
            uid: zone.metadata.uid.clone(),
            first: previous.map_or_else(Instant::now, |previous| previous.first),
            last: Instant::now(),
            generation: zone.metadata.generation,
            offer: context.offered(&Holder::of(zone)),
            term,
            is_renewed: false,
            unsigning: previous.map(|previous| previous.unsigning).unwrap_or_default(),
            located: previous.and_then(|previous| previous.located.clone()),
        };
        Self { is_renewed: previous.is_some_and(|previous| !previous.has_same_task(&pass)), ..pass }
    }

    /// Whether the term that the pass began in goes on.
    pub fn is_held(&self, context: &Context, zone: &DNSZone) -> bool {
        self.term.is_some() && context.share.term(&zone.id()) == self.term
    }

    pub fn in_process(&self) -> Option<&Located> {
        self.located.as_ref().filter(|located| located.connection.capabilities().in_process)
    }

    pub fn has_same_inputs(&self, other: &Self) -> bool {
        self.has_same_task(other) && self.term == other.term
    }

    fn has_same_task(&self, other: &Self) -> bool {
        let same_offer = match (&self.offer, &other.offer) {
            (Some(Ok(one)), Some(Ok(other))) => Arc::ptr_eq(one, other),
            (Some(Err(one)), Some(Err(other))) => one == other,
            (one, other) => one.is_none() && other.is_none(),
        };
        same_offer && self.generation == other.generation
    }

    /// How long until another pass is due, if nothing changes.
    pub fn rest(&self, context: &Context, zone: &DNSZone) -> Duration {
        let entry = context.book.entry(zone);
        let period = match &entry.place {
            Err(obstacle) if obstacle.outcome.reason == Reason::Pending => REFRESH_PENDING,
            Ok(_) if entry.unconfigured.is_none() && !is_failing(context, zone) => REFRESH_WORKING,
            _ => REFRESH_TROUBLED,
        };
        period.saturating_sub(self.last.elapsed())
    }
}

fn is_failing(context: &Context, zone: &DNSZone) -> bool {
    let trouble = context.engine.zone_report(&zone.id()).and_then(|report| report.trouble);
    trouble.is_some_and(|trouble| trouble.reason != Reason::Pending)
}

/// Returns when the engine knows the result.
pub async fn provision(context: &Context, zone: &mut DNSZone, pass: &mut Pass) -> Result<()> {
    let mut entry = context.book.entry(zone);
    let prepared =
        place::wanted(zone, &context.settings).and_then(|wanted| Ok((wanted, connection(context, zone, pass)?)));
    if pass.is_renewed && prepared.is_ok() && entry.place.is_err() && !zone.metadata.is_deleting() {
        // The old obstacle may be gone, and creating a zone can take long.
        entry.place = Err(Obstacle::pending("the zone is being set up"));
        context.book.record(zone.id(), entry.clone()).await;
    }
    entry.place = match &prepared {
        Ok((wanted, connection)) => reach(context, zone, wanted, connection, &entry.place, pass).await?,
        Err(obstacle) => Err(obstacle.clone()),
    };
    if let (Ok((wanted, _)), Ok(located)) = (&prepared, entry.place.clone()) {
        pass.located = Some(located.clone());
        // Names need not wait for the settings.
        context.book.record(zone.id(), entry.clone()).await;
        entry.unconfigured = configure(context, zone, wanted, &located, &mut entry, pass).await.err();
    }
    context.book.record(zone.id(), entry).await;
    pass.last = Instant::now();
    Ok(())
}

fn connection(context: &Context, zone: &DNSZone, pass: &Pass) -> Result<Arc<Connection>, Obstacle> {
    let is_arriving = pass.first.elapsed() < ARRIVAL;
    match pass.offer.clone() {
        Some(Ok(connection)) if connection.capabilities().in_process => {
            alone_in_builtin(context, zone).map(|()| connection)
        }
        Some(Ok(connection)) => Ok(connection),
        Some(Err(outcome)) if is_arriving && outcome.reason == Reason::CredentialsMissing => {
            Err(Obstacle::pending(&outcome.message))
        }
        Some(Err(outcome)) => Err(outcome.into()),
        None if is_arriving => Err(Obstacle::pending("the zone waits for its provider")),
        None => Err(without_offer(context, &Holder::of(zone))),
    }
}

/// Why nothing has been offered for the holder.
fn without_offer(context: &Context, holder: &Holder) -> Obstacle {
    match holder.kind {
        ProviderKind::DNSProvider => match context.providers.wholeness() {
            Ok(()) if context.providers.get(&holder.key).is_none() => Obstacle::no_provider(holder),
            Err(Some(trouble)) => {
                Obstacle::new(Reason::ProviderUnavailable, None, format!("DNSProviders cannot be read: {trouble}"))
            }
            _ => Obstacle::pending("the zone waits for its provider"),
        },
        ProviderKind::DNSConnector => match context.connectors.wholeness() {
            // Unplugging takes a connector's zones with it.
            Ok(()) if context.connectors.get(&holder.key).is_none() => {
                Obstacle { is_absent: true, ..Obstacle::no_provider(holder) }
            }
            Err(Some(trouble)) => Obstacle::pending(&format!("DNSConnectors cannot be read: {trouble}")),
            _ => Obstacle::pending("the zone waits for its connector"),
        },
    }
}

/// The built-in server has one zone for each domain, so a second DNSZone would mix its view into the first's.
fn alone_in_builtin(context: &Context, zone: &DNSZone) -> Result<(), Obstacle> {
    let is_builtin =
        |key: &Key| context.providers.get(key).is_some_and(|found| matches!(found.spec, DNSProviderSpec::Builtin(_)));
    let mut rivals = context.zones.filter(|other| other.home() == zone.home() && other.apex() == zone.apex());
    rivals.retain(|other| is_builtin(&Holder::of(other).key));
    place::oldest_first(&mut rivals);
    rivals.first().filter(|first| first.id() != zone.id()).map_or(Ok(()), |first| {
        let message = format!("builtin serves this domain for DNSZone {} already; use another provider", first.id());
        Err(Obstacle::new(Reason::Conflict, None, message))
    })
}

fn may_write(context: &Context, zone: &DNSZone, pass: &Pass, connection: &Connection) -> bool {
    // Zones in this process start empty, so even one that is being deleted must be made before it can be cleared.
    !zone.spec.observe_only
        && (connection.capabilities().in_process || (pass.is_held(context, zone) && !zone.metadata.is_deleting()))
}

async fn reach(
    context: &Context,
    zone: &mut DNSZone,
    wanted: &Wanted,
    connection: &Arc<Connection>,
    old: &Place,
    pass: &Pass,
) -> Result<Place> {
    let known = old.as_ref().ok().filter(|old| Arc::ptr_eq(&old.connection, connection));
    let found = match known {
        Some(known) if !is_failing(context, zone) => Ok(Some(known.zone.clone())),
        // The engine reports, and retries, whatever keeps it from a zone that is still there.
        Some(known) => place::find(zone, &wanted.apex, connection).await.or(Ok(Some(known.zone.clone()))),
        None => place::find(zone, &wanted.apex, connection).await,
    };
    let creates = (zone.spec.create || connection.always_creates) && !zone.spec.observe_only;
    let found = match found {
        Ok(None) if !creates || (zone.metadata.is_deleting() && !connection.capabilities().in_process) => {
            return Ok(Err(Obstacle::no_zone(zone)));
        }
        Ok(found) => found,
        Err(obstacle) => return Ok(Err(obstacle)),
    };
    // Before the first write, and no sooner: a zone that never worked can be deleted at once.
    if pass.is_held(context, zone) && !zone.spec.observe_only {
        context.share_writer.set_finalizer(zone, CLEANUP_FINALIZER, true).await?;
    }
    let found = match found {
        Some(found) => Ok(found),
        None if may_write(context, zone, pass, connection) => {
            tracing::info!(zone = %zone.id(), "creating the zone {}", wanted.apex);
            let create = connection.provider().create_zone(&wanted.apex, &wanted.settings, &wanted.creator);
            connection.call(create).await.map_err(Obstacle::from)
        }
        None => Err(Obstacle::pending("the zone is being created")),
    };
    Ok(found.map(|zone| Located { connection: connection.clone(), zone }))
}

async fn configure(
    context: &Context,
    zone: &DNSZone,
    wanted: &Wanted,
    located: &Located,
    entry: &mut Entry,
    pass: &mut Pass,
) -> Result<(), Outcome> {
    let connection = &located.connection;
    let describe = || connection.call(connection.provider().describe_zone(&located.zone));
    let (mut settings, mut wait) = (wanted.settings.clone(), pass.unsigning.wait(context, zone, &wanted.apex));
    if wait.is_some() && (zone.spec.observe_only || describe().await.is_ok_and(|details| details.ds.is_empty())) {
        wait = None;
    }
    settings.dnssec.take_if(|_| wait.is_some());
    let configured = if may_write(context, zone, pass, connection) {
        let write = async {
            if zone.spec.create {
                connection.call(connection.provider().finish_zone(&located.zone, &settings, &wanted.creator)).await?;
            }
            connection.call(connection.provider().configure_zone(&located.zone, &settings)).await
        };
        write.await
    } else {
        Ok(())
    };
    let described = describe().await.map(|details| entry.details = Some(details));
    configured.and(described).map_err(|error| outcome_of(&error))?;
    wait.map_or(Ok(()), Err)
}
