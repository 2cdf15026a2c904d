//! Finds or creates a DNSZone's zone at its provider, and keeps its settings.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_api::condition::ConditionReason;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CLEANUP_FINALIZER, DNSProviderSpec, DNSZone, DNSZoneStatus};
use zonewright_core::{Name, Outcome, Reason};
use zonewright_provider::{ErrorKind, Zone};

use super::cache::Entry;
use super::place::{self, Located, LookupError, Wanted, ZoneLookup};
use super::publicity;
use super::self_service::{self, Surroundings, Terms};
use super::{notes, remembered, signatures};
use crate::{Context, ProviderClient, ProviderKey};
use zonewright_catalog::{Connection, outcome_of};
use zonewright_core::ownership::EncryptionKey;
use zonewright_runtime::{Key, Lifecycle, Result, Term};

/// Objects that are applied together arrive in any order, so for this long a missing one is not a
/// failure.
const ARRIVAL: Duration = Duration::from_secs(5);
const REFRESH_PENDING: Duration = Duration::from_secs(1);
const REFRESH_TROUBLED: Duration = Duration::from_secs(10);
const REFRESH_LOOKUP: Duration = Duration::from_secs(60);
const REFRESH_WORKING: Duration = Duration::from_secs(300);

/// When, and from what, a zone was last provisioned.
#[derive(Clone)]
pub struct Attempt {
    pub uid: Option<String>,
    pub view: Option<String>,
    first: Instant,
    latest: Instant,
    generation: Option<i64>,
    client: Option<ProviderClient>,
    terms: Result<Option<Terms>, LookupError>,
    /// A pass that a lapse of the Lease has cut short is repeated in the next term.
    term: Option<Term>,
    /// The spec or the provider has changed since the last pass.
    is_renewed: bool,
    /// Where it was last found, whatever has gone wrong since.
    located: Option<Located>,
}

impl Attempt {
    pub fn new(
        context: &Context,
        zone: &DNSZone,
        term: Option<Term>,
        previous: Option<&Self>,
    ) -> Self {
        let attempt = Self {
            uid: zone.metadata.uid.clone(),
            view: zone.spec.view.clone(),
            first: previous.map_or_else(Instant::now, |previous| previous.first),
            latest: Instant::now(),
            generation: zone.metadata.generation,
            client: context.client_of(&ProviderKey::of(zone)),
            terms: terms(context, zone),
            term,
            is_renewed: false,
            located: previous.and_then(|previous| previous.located.clone()),
        };
        Self {
            is_renewed: previous.is_some_and(|previous| !previous.has_same_task(&attempt)),
            ..attempt
        }
    }

    /// Whether the term that the pass began in goes on.
    pub fn is_held(&self, context: &Context, zone: &DNSZone) -> bool {
        self.term.is_some() && context.zone_cache.term(&zone.id()) == self.term
    }

    /// Ends when the pass may no longer write to the provider.
    pub async fn lapse(&self, context: &Context) {
        context.leader.ended(self.term).await;
    }

    pub fn in_process(&self) -> Option<&Located> {
        self.located
            .as_ref()
            .filter(|located| located.connection.capabilities().in_process)
    }

    pub fn has_same_inputs(&self, other: &Self) -> bool {
        self.has_same_task(other) && self.term == other.term
    }

    fn has_same_task(&self, other: &Self) -> bool {
        let same_client = match (&self.client, &other.client) {
            (Some(Ok(one)), Some(Ok(other))) => Arc::ptr_eq(one, other),
            (Some(Err(one)), Some(Err(other))) => one == other,
            (one, other) => one.is_none() && other.is_none(),
        };
        same_client && (self.generation, &self.terms) == (other.generation, &other.terms)
    }

    /// How long until another pass is due, if nothing changes.
    pub fn rest(&self, context: &Context, zone: &DNSZone) -> Duration {
        let entry = context.zone_cache.entry(zone);
        let period = match &entry.place {
            Err(error) if error.outcome.reason == Reason::Pending => REFRESH_PENDING,
            Ok(_) if entry.unconfigured.is_none() && !is_failing(context, zone) => {
                match entry.global_name_servers {
                    Some(Err(_)) => REFRESH_LOOKUP,
                    _ => REFRESH_WORKING,
                }
            }
            _ => REFRESH_TROUBLED,
        };
        period.saturating_sub(self.latest.elapsed())
    }
}

fn terms(context: &Context, zone: &DNSZone) -> Result<Option<Terms>, LookupError> {
    if !zone.is_self_service() {
        return Ok(None);
    }
    let parent = zone
        .parent_id()
        .and_then(|parent| context.zones.get(&Key::of_zone(&parent)));
    let labels = context
        .cluster
        .with_index(|index| Some(index.namespaces()?.get(zone.home())?.labels.clone()));
    let around = Surroundings {
        settings: &context.settings,
        parent: parent.as_deref(),
        labels: labels.as_ref(),
        zones: &|| context.zones.filter(|_| true),
    };
    self_service::terms(zone, &around)
}

/// A new zone would hide whatever its parent has at or below its domain.
fn check_parent(
    context: &Context,
    zone: &DNSZone,
    apex: &Name,
    attempt: &Attempt,
) -> Result<(), LookupError> {
    let Some(parent) = zone
        .parent_id()
        .filter(|_| zone.is_self_service() && !self_service::is_admitted(zone))
    else {
        return Ok(());
    };
    match context
        .engine
        .foreign_name_within(&parent, apex, zone.home())
        .filter(|_| attempt.is_held(context, zone))
    {
        None => Err(LookupError::pending(
            "the zone waits for its parent to be read",
        )),
        Some(None) => Ok(()),
        Some(Some(_)) => {
            let message = format!(
                "DNSZone {}: DNSZone {parent} has other people's records at, below or over {apex}; choose another domain",
                zone.id()
            );
            Err(LookupError::new(Reason::Conflict, None, message))
        }
    }
}

/// Checks all that can be checked without the provider.
async fn prepare(
    context: &Context,
    zone: &DNSZone,
    attempt: &Attempt,
) -> Result<Prepared, LookupError> {
    let mut wanted = place::wanted(zone, &context.settings)?;
    let terms = attempt.terms.clone()?;
    if let Some(terms) = &terms {
        wanted.settings.name_servers.clone_from(&terms.name_servers);
    }
    let connection = connection(context, zone, attempt)?;
    if !zone.metadata.is_deleting() {
        check_parent(context, zone, &wanted.apex, attempt)?;
    }
    let known = attempt
        .located
        .as_ref()
        .and_then(|located| located.txt_key.clone())
        .filter(|_| !attempt.is_renewed);
    let txt_key = match place::txt_key(context.api(), zone).await {
        // The key only reads, so clean-up can do without, and so can a zone that has it already.
        Err(_) if known.is_some() || zone.metadata.is_deleting() => known,
        key => key?,
    };
    Ok(Prepared {
        wanted,
        connection,
        terms,
        txt_key,
    })
}

struct Prepared {
    wanted: Wanted,
    connection: Arc<Connection>,
    terms: Option<Terms>,
    txt_key: Option<EncryptionKey>,
}

fn is_failing(context: &Context, zone: &DNSZone) -> bool {
    let error = context
        .engine
        .zone_report(&zone.id())
        .and_then(|report| report.error);
    error.is_some_and(|error| error.reason != Reason::Pending)
}

/// Returns when the engine knows the result.
pub async fn provision(context: &Context, zone: &mut DNSZone, attempt: &mut Attempt) -> Result<()> {
    let mut entry = context.zone_cache.entry(zone);
    let prepared = prepare(context, zone, attempt).await;
    if attempt.is_renewed
        && prepared.is_ok()
        && entry.place.is_err()
        && !zone.metadata.is_deleting()
    {
        // The old obstacle may be gone, and creating a zone can take long.
        entry.place = Err(LookupError::pending("the zone is being set up"));
        context.zone_cache.record(zone.id(), entry.clone()).await;
    }
    entry.place = match &prepared {
        Ok(prepared) => reach(context, zone, prepared, &mut entry, attempt).await?,
        Err(error) => Err(error.clone()),
    };
    if let (Ok(Prepared { wanted, .. }), Ok(located)) = (&prepared, entry.place.clone()) {
        attempt.located = Some(located.clone());
        // Names need not wait for the settings.
        context.zone_cache.record(zone.id(), entry.clone()).await;
        entry.unconfigured = configure(context, zone, wanted, &located, &mut entry, attempt)
            .await?
            .err();
        if let Some(details) = entry.details.clone() {
            context.zone_cache.record(zone.id(), entry.clone()).await;
            let found = publicity::look_up(zone, &located, &details, &context.settings).await;
            let is_known = matches!(
                (&found, &entry.global_name_servers),
                (Some(Err(_)), Some(Ok(_)))
            );
            if !is_known {
                entry.global_name_servers = found;
            }
        }
    }
    context.zone_cache.record(zone.id(), entry).await;
    attempt.latest = Instant::now();
    Ok(())
}

fn connection(
    context: &Context,
    zone: &DNSZone,
    attempt: &Attempt,
) -> Result<Arc<Connection>, LookupError> {
    let is_arriving = attempt.first.elapsed() < ARRIVAL;
    match attempt.client.clone() {
        Some(Ok(connection)) if connection.capabilities().in_process => {
            alone_in_builtin(context, zone).map(|()| connection)
        }
        Some(Ok(connection)) => Ok(connection),
        Some(Err(outcome)) if is_arriving && outcome.reason == Reason::CredentialsMissing => {
            Err(LookupError::pending(&outcome.message))
        }
        Some(Err(outcome)) => Err(outcome.into()),
        None if is_arriving => Err(LookupError::pending("the zone waits for its provider")),
        None => Err(without_client(context, &ProviderKey::of(zone))),
    }
}

/// Why nothing has been offered for the holder.
fn without_client(context: &Context, holder: &ProviderKey) -> LookupError {
    let undecodable = match holder.kind {
        ProviderKind::DNSProvider => context.providers.undecodable(&holder.key),
        ProviderKind::DNSConnector => context.connectors.undecodable(&holder.key),
    };
    if let Some(why) = undecodable {
        return LookupError::new(Reason::Invalid, None, why);
    }
    match holder.kind {
        ProviderKind::DNSProvider => match context.providers.sync_state() {
            Ok(()) if context.providers.get(&holder.key).is_none() => {
                LookupError::no_provider(holder)
            }
            Err(Some(error)) => LookupError::new(
                Reason::ProviderUnavailable,
                None,
                format!("DNSProviders cannot be read: {error}"),
            ),
            _ => LookupError::pending("the zone waits for its provider"),
        },
        ProviderKind::DNSConnector => match context.connectors.sync_state() {
            // Unplugging takes a connector's zones with it.
            Ok(()) if context.connectors.get(&holder.key).is_none() => LookupError {
                is_absent: true,
                ..LookupError::no_provider(holder)
            },
            Err(Some(error)) => {
                LookupError::pending(&format!("DNSConnectors cannot be read: {error}"))
            }
            _ => LookupError::pending("the zone waits for its connector"),
        },
    }
}

/// The DNSZones of a namespace that have the built-in server serve this domain.
pub fn in_builtin(context: &Context, namespace: &str, apex: &Name) -> Vec<Arc<DNSZone>> {
    let is_builtin = |key: &Key| {
        context
            .providers
            .get(key)
            .is_some_and(|found| matches!(found.spec, DNSProviderSpec::Builtin(_)))
    };
    let mut zones = context.zones.within(namespace);
    zones.retain(|zone| zone.apex().as_ref() == Ok(apex) && is_builtin(&ProviderKey::of(zone).key));
    zones
}

/// The built-in server has one zone for each domain, so a second DNSZone would mix its view into
/// the first's.
fn alone_in_builtin(context: &Context, zone: &DNSZone) -> Result<(), LookupError> {
    let mut rivals = in_builtin(
        context,
        zone.home(),
        &zone.apex().unwrap_or_else(|_| Name::root()),
    );
    // A renamed DNSZone takes the names over from the deleted one, in the same zone.
    rivals.retain(|other| {
        other.id() == zone.id()
            || !other.metadata.is_deleting()
            || other.spec.view != zone.spec.view
    });
    place::oldest_first(&mut rivals);
    rivals
        .first()
        .filter(|first| first.id() != zone.id())
        .map_or(Ok(()), |first| {
            let message = format!(
                "builtin serves this domain for DNSZone {} already; use another provider",
                first.id()
            );
            Err(LookupError::new(Reason::Conflict, None, message))
        })
}

fn may_write(
    context: &Context,
    zone: &DNSZone,
    attempt: &Attempt,
    connection: &Connection,
) -> bool {
    // Zones in this process start empty, so even one that is being deleted must be made before it
    // can be cleared.
    !zone.spec.observe_only
        && (connection.capabilities().in_process
            || (attempt.is_held(context, zone) && !zone.metadata.is_deleting()))
}

async fn reach(
    context: &Context,
    zone: &mut DNSZone,
    prepared: &Prepared,
    entry: &mut Entry,
    attempt: &Attempt,
) -> Result<ZoneLookup> {
    let Prepared {
        wanted,
        connection,
        terms,
        txt_key,
    } = prepared;
    let found = match find(context, zone, wanted, connection, entry).await {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    if let Err(refusal) = place::check_creator(
        zone,
        found.as_ref(),
        terms.as_ref(),
        connection,
        &context.settings,
    )
    .await
    {
        return Ok(Err(refusal));
    }
    let is_held = attempt.is_held(context, zone);
    let is_another = |id: &String| found.as_ref().is_none_or(|found| found.id != *id);
    if notes::of(zone).zone_id.as_ref().is_some_and(is_another) && !connection.always_creates {
        entry.details = None;
        if is_held {
            notes::write(context, zone, notes::forget_zone).await?;
        }
    }
    let creates = (zone.spec.create || connection.always_creates) && !zone.spec.observe_only;
    if found.is_none()
        && (!creates || (zone.metadata.is_deleting() && !connection.capabilities().in_process))
    {
        return Ok(Err(LookupError::no_zone(zone)));
    }
    // Before the first write, and no sooner: a zone that never worked can be deleted at once.
    let is_writer = is_held && !zone.spec.observe_only;
    if is_writer {
        context
            .writer
            .set_finalizer(zone, CLEANUP_FINALIZER, true)
            .await?;
    }
    let found = match found {
        Some(found) => Ok(found),
        None if may_write(context, zone, attempt, connection) => {
            create(context, zone, wanted, connection, attempt).await?
        }
        None => Err(LookupError::pending("the zone is being created")),
    };
    if let Some(found) = found
        .as_ref()
        .ok()
        .filter(|_| is_writer && !connection.capabilities().in_process)
    {
        notes::write(context, zone, |status| notes::set_place(status, found)).await?;
    }
    Ok(found.map(|zone| Located {
        connection: connection.clone(),
        zone,
        terms: terms.clone(),
        txt_key: txt_key.clone(),
    }))
}

/// Asks the provider only if the zone may not be where it was.
async fn find(
    context: &Context,
    zone: &DNSZone,
    wanted: &Wanted,
    connection: &Arc<Connection>,
    entry: &Entry,
) -> Result<Option<Zone>, LookupError> {
    let known = entry
        .place
        .as_ref()
        .ok()
        .filter(|old| Arc::ptr_eq(&old.connection, connection));
    let is_unconfigured = entry
        .unconfigured
        .as_ref()
        .is_some_and(|outcome| outcome.reason != Reason::Pending);
    if let Some(known) = known.filter(|_| !is_unconfigured && !is_failing(context, zone)) {
        return Ok(Some(known.zone.clone()));
    }
    match (
        place::find(zone, &wanted.apex, connection, &context.settings).await,
        known,
    ) {
        // The engine reports, and retries, whatever keeps it from a zone that is still there.
        (Err(error), Some(known)) if error.why != Some(ConditionReason::ZoneNotFound) => {
            Ok(Some(known.zone.clone()))
        }
        (found, _) => found,
    }
}

/// Cloudflare makes a zone in one call and notes its creator in the next, so the status says first
/// that it will be ours.
async fn create(
    context: &Context,
    zone: &mut DNSZone,
    wanted: &Wanted,
    connection: &Connection,
    attempt: &Attempt,
) -> Result<Result<Zone, LookupError>> {
    let was_asked_before = notes::of(zone).creating;
    if !connection.always_creates {
        let intent = |status: &mut DNSZoneStatus| {
            status.creating = true;
            // No parent can have a DS record for keys that are yet to be made.
            status.ds_ttl = status
                .ds_ttl
                .max(wanted.settings.dnssec.filter(|signs| *signs).map(|_| 0));
        };
        notes::write(context, zone, intent).await?;
    }
    tracing::info!(zone = %zone.id(), "creating the zone {}", wanted.apex);
    let lapse = attempt.lapse(context);
    let created = connection
        .account
        .create_zone(&wanted.apex, &wanted.settings, &wanted.creator, lapse)
        .await;
    if let Err(error) = &created {
        tracing::warn!(zone = %zone.id(), "cannot create the zone {}: {error}", wanted.apex);
    }
    if let (Ok(created), Some((builtin, _))) = (&created, &context.settings.builtin)
        && connection.capabilities().in_process
    {
        builtin.restore(created, &remembered::sets(zone, &context.settings.owner));
    }
    // A zone that somebody makes after a refusal is not ours.
    let is_refused = !was_asked_before
        && created
            .as_ref()
            .is_err_and(|error| error.kind != ErrorKind::Unavailable);
    if is_refused
        && connection
            .account
            .find_zones(&wanted.apex)
            .await
            .is_ok_and(|found| found.is_empty())
    {
        notes::write(context, zone, notes::forget_zone).await?;
    }
    Ok(created.map_err(LookupError::from))
}

/// The inner error is why the settings are not in force.
async fn configure(
    context: &Context,
    zone: &mut DNSZone,
    wanted: &Wanted,
    located: &Located,
    entry: &mut Entry,
    attempt: &Attempt,
) -> Result<Result<(), Outcome>> {
    let account = &located.connection.account;
    let writes = may_write(context, zone, attempt, &located.connection);
    let keeps_notes = attempt.is_held(context, zone) && !zone.spec.observe_only;
    if keeps_notes {
        signatures::note_first_signing(context, zone, located).await?;
    }
    let write = async {
        if writes && zone.spec.create {
            account
                .finish_zone(
                    &located.zone,
                    &wanted.settings,
                    &wanted.creator,
                    attempt.lapse(context),
                )
                .await?;
        }
        if writes {
            account
                .configure_zone(&located.zone, &wanted.settings, attempt.lapse(context))
                .await?;
        }
        Ok(())
    };
    let configured = write.await.map_err(|error| outcome_of(&error));
    let mut details = match signatures::describe(context, zone, located).await {
        Ok(details) => details,
        Err(error) => return Ok(configured.and(Err(outcome_of(&error)))),
    };
    let signed = if keeps_notes {
        signatures::keep(context, zone, located, &mut details, attempt).await?
    } else {
        Ok(())
    };
    entry.details = Some(details);
    entry.described = zone.metadata.generation;
    Ok(configured.and(signed))
}
