//! The DNSConnector controller: keeps a worker for each, with its status and finalizer, and offers
//! it to its zones.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::view::View;
use crate::worker::{Connector, Desired, Settings, Task};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate, READY, Status};
use zonewright_api::connector::ProvisionedZone;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{ABANDON_ANNOTATION, CLEANUP_FINALIZER, DNSConnector, DNSZone};
use zonewright_core::{Outcome, Reason};
use zonewright_engine::Account;
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::zones::{self as gate, Unplugging};

use zonewright_catalog::Connection;
use zonewright_runtime::{EventType, Key, Lifecycle, Next, Queue, Result, digest, target};
use zonewright_zones::{Context, ProviderClient, ProviderKey, may_hold_records};

const RETRY_UNPLUGGING: Duration = Duration::from_secs(2);

struct Connectors {
    context: Arc<Context>,
    queue: Queue,
    running: Mutex<HashMap<Key, Running>>,
}

struct Running {
    uid: Option<String>,
    worker: Connector,
    /// Kept across offers, so that the engine keeps its mirrors when pods come and go.
    account: Arc<Account>,
    /// Of what the last offer was made from.
    client_basis: Option<u64>,
}

pub async fn run(context: Arc<Context>) {
    let connectors = Connectors {
        context: context.clone(),
        queue: Queue::default(),
        running: Mutex::default(),
    };
    let queue = &connectors.queue;
    let watched = target("dnsconnectors");
    let follow = context
        .connectors
        .follow_whole(context.api().clone(), watched, |key, _, _| {
            queue.add(key.clone())
        });
    let work = queue.run("DNSConnector", usize::MAX, |key| connectors.reconcile(key));
    tokio::join!(
        follow,
        work,
        context
            .leader
            .on_change(|| queue.extend(context.connectors.keys()))
    );
}

fn holder(key: &Key) -> ProviderKey {
    ProviderKey {
        kind: ProviderKind::DNSConnector,
        key: key.clone(),
    }
}

impl Connectors {
    async fn reconcile(&self, key: Key) -> Result<Next> {
        let context = &*self.context;
        let Some(mut connector) = context.connectors.get(&key).as_deref().cloned() else {
            self.running.lock().remove(&key);
            context.set_client(&holder(&key), None);
            return Ok(Next::OnChange);
        };
        if !context.settings.honours_connectors_in(&key.namespace) {
            return self.refuse(&key, connector).await;
        }
        let unplugging = connector
            .metadata
            .is_deleting()
            .then(|| self.unplugging(&key));
        let view = self.drive(
            &key,
            &connector,
            unplugging
                .as_ref()
                .and_then(|verdict| verdict.as_ref().ok()),
        );
        if !context.leader.is_leading() {
            return Ok(Next::OnChange);
        }
        let is_abandoned = connector.metadata.is_abandoned();
        if view.is_unplugged || is_abandoned {
            context
                .writer
                .set_finalizer(&mut connector, CLEANUP_FINALIZER, false)
                .await?;
            if !view.is_unplugged {
                let message = "whatever was added to CoreDNS stays there";
                context.events.emit(
                    connector.object_ref(&()),
                    EventType::Warning,
                    "Abandoned",
                    message,
                );
            }
            return Ok(Next::OnChange);
        }
        if let Some(Err(why)) = unplugging {
            let message = format!(
                "{why}; or annotate this object with {ABANDON_ANNOTATION}=true to leave CoreDNS \
                 as it is"
            );
            self.write_status(
                connector,
                ConditionReason::InUse,
                message,
                self.provisioned(&key, &view),
            )
            .await?;
            return Ok(Next::After(RETRY_UNPLUGGING));
        }
        if view.can_plug_in {
            context
                .writer
                .set_finalizer(&mut connector, CLEANUP_FINALIZER, true)
                .await?;
        }
        if let Some(found) = view
            .readiness
            .as_ref()
            .filter(|found| Some(found.generation) == connector.metadata.generation)
        {
            let is_blocked =
                connector.metadata.is_deleting() && found.state == ConditionReason::Error;
            let way_out = format!(
                "; to leave CoreDNS as it is, annotate this object with {ABANDON_ANNOTATION}=true"
            );
            let message = found.message.clone() + if is_blocked { &way_out } else { "" };
            self.write_status(
                connector,
                found.state.clone(),
                message,
                self.provisioned(&key, &view),
            )
            .await?;
        }
        Ok(Next::OnChange)
    }

    /// Whether the connector may take its zones with it, or why not yet.
    fn unplugging(&self, key: &Key) -> Result<Cleared<Unplugging>, String> {
        let context = &*self.context;
        if let Some(zone) = context
            .zones
            .undecodable_keys()
            .iter()
            .find(|zone| context.settings.honours_connectors_in(&zone.namespace))
        {
            return Err(format!(
                "it serves on while DNSZone {zone} cannot be decoded; correct that"
            ));
        }
        // The status's count lags, and the engine has none until it has read the zone.
        let names = |zone: &DNSZone| {
            let noted = zone
                .status
                .as_ref()
                .and_then(|status| usize::try_from(status.names?).ok());
            noted
                .max(
                    context
                        .engine
                        .zone_report(&zone.id())
                        .map(|report| report.names),
                )
                .unwrap_or_default()
        };
        let mut zones = context.zones_of(&holder(key));
        zones.retain(|zone| may_hold_records(context, &zone.id()));
        gate::unplugging(
            &context.engine,
            zones.iter().map(|zone| (zone.id(), names(zone))).collect(),
        )
        .map_err(|zones| {
            let zones: Vec<_> = zones.iter().map(ToString::to_string).collect();
            format!(
                "it serves on while these DNSZones have names: {}; delete them first",
                zones.join(", ")
            )
        })
    }

    /// A tenant's connector gets no worker, and so can make us touch nothing.
    async fn refuse(&self, key: &Key, mut connector: DNSConnector) -> Result<Next> {
        let Context {
            settings,
            leader,
            writer,
            ..
        } = &*self.context;
        let mut places = vec![settings.namespace.as_str(), &settings.coredns_namespace];
        places.dedup();
        let message = format!(
            "DNSConnectors are honoured only in {}; move {key} there",
            places.join(" or ")
        );
        self.context.set_client(
            &holder(key),
            Some(Err(Outcome::new(Reason::NotAllowed, message.as_str()))),
        );
        if leader.is_leading() && connector.metadata.is_deleting() {
            writer
                .set_finalizer(&mut connector, CLEANUP_FINALIZER, false)
                .await?;
        } else if leader.is_leading() {
            self.write_status(connector, ConditionReason::Error, message, Vec::new())
                .await?;
        }
        Ok(Next::OnChange)
    }

    /// Gives the worker its order, starting it if need be, and passes on to the zones what it
    /// offers.
    fn drive(
        &self,
        key: &Key,
        connector: &DNSConnector,
        unplugging: Option<&Cleared<Unplugging>>,
    ) -> View {
        let metadata = &connector.metadata;
        let task = match metadata.has_finalizer(CLEANUP_FINALIZER) {
            _ if !self.context.leader.is_leading() => Task::Follow,
            false => Task::Inspect,
            true if unplugging.is_some() => Task::Unplug,
            true => Task::Serve,
        };
        let desired = Desired {
            spec: connector.spec.clone(),
            generation: metadata.generation.unwrap_or_default(),
            task,
        };
        let mut all = self.running.lock();
        all.retain(|other, running| other != key || running.uid == metadata.uid);
        let running = all
            .entry(key.clone())
            .or_insert_with(|| self.start(key, connector, desired.clone()));
        running.worker.set_desired(desired);
        let view = running.worker.view();
        let client = client(key, running, &view);
        let basis = Some(digest((
            &view.servers,
            view.clashes(),
            client.as_ref().err().map(|outcome| &outcome.message),
        )));
        if running.client_basis != basis {
            running.client_basis = basis;
            self.context.set_client(&holder(key), Some(client));
        }
        view
    }

    fn start(&self, key: &Key, connector: &DNSConnector, desired: Desired) -> Running {
        let queue = self.queue.clone();
        let changed = key.clone();
        let settings = Settings {
            api: self.context.api().clone(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            coredns_namespace: self.context.settings.coredns_namespace.clone(),
            leader: self.context.leader.clone(),
        };
        let worker = Connector::start(settings, desired, move || queue.add(changed.clone()));
        Running {
            uid: connector.uid(),
            account: Account::new(worker.provider()),
            worker,
            client_basis: None,
        }
    }

    /// A zone that was retained has no DNSZone, and so no name.
    fn provisioned(&self, key: &Key, view: &View) -> Vec<ProvisionedZone> {
        let objects = self.context.zones_of(&holder(key));
        let trusted = || {
            objects
                .iter()
                .filter(|object| self.context.settings.trusts(object))
        };
        let listed = view.served_zones().map(|zone| ProvisionedZone {
            name: trusted()
                .find(|object| object.apex().as_ref() == Ok(&zone.apex))
                .map(|object| object.name_any())
                .unwrap_or_default(),
            domain: zone.apex.fqdn(),
            serial_number: zone.serial.to_string(),
        });
        listed.collect()
    }

    async fn write_status(
        &self,
        mut connector: DNSConnector,
        state: ConditionReason,
        message: String,
        zones: Vec<ProvisionedZone>,
    ) -> Result<()> {
        let old = connector.status.clone().unwrap_or_default();
        let observed = connector.metadata.observed();
        let mut status = old.clone();
        let is_news =
            condition::find(&old.conditions, READY).is_none_or(|ready| ready.reason != state);
        if is_news || zones != old.provisioned_zones {
            status.last_change_time = Some(Time(observed.now));
        }
        status.provisioned_zones = zones;
        let holds = if state == ConditionReason::Active {
            Status::True
        } else {
            Status::False
        };
        condition::set(
            &mut status.conditions,
            READY,
            Some(ConditionUpdate::new(holds, state.clone(), message.as_str())),
            observed,
        );
        if status != old {
            connector.status = Some(status);
            self.context.writer.replace_status(&connector).await?;
            if is_news && matches!(state, ConditionReason::UpdateError | ConditionReason::Error) {
                self.context.events.emit(
                    connector.object_ref(&()),
                    EventType::Warning,
                    &state,
                    &message,
                );
            }
        }
        Ok(())
    }
}

fn client(key: &Key, running: &Running, view: &View) -> ProviderClient {
    if view.is_plugged_in() {
        let mut connection = Connection::shared(running.worker.provider());
        connection.account = running.account.clone();
        connection.always_creates = true;
        connection.servers = Some(view.servers.clone());
        return Ok(Arc::new(connection));
    }
    Err(match &view.readiness {
        Some(found)
            if matches!(
                found.state,
                ConditionReason::UpdateError | ConditionReason::Error
            ) =>
        {
            Outcome::new(
                Reason::ProviderUnavailable,
                format!("the DNSConnector {key}: {}", found.message),
            )
        }
        _ => Outcome::new(
            Reason::Pending,
            format!("the DNSConnector {key} is not plugged in yet"),
        ),
    })
}
