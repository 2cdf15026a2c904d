//! The engine's zones as the operator would give them, for commands that only look. Nothing here
//! writes.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{DNSProvider, DNSZone};
use zonewright_core::{DesiredRecords, Outcome, Reason};
use zonewright_engine::ZoneSetup;
use zonewright_index::Index;
use zonewright_kube::{Api, ApiError};

use crate::zones::delegation;
pub use crate::zones::delegation::KIND as DELEGATION_KIND;
use crate::zones::place;
pub use crate::zones::place::{Located, LookupError, NamespaceLabels, ZoneLookup};
use crate::zones::publicity;
use crate::zones::self_service::{self, Surroundings};
use crate::{ProviderClient, ProviderKey, Settings};
use zonewright_catalog::Secrets;
use zonewright_engine::{Publicity, Verify};
use zonewright_runtime::Key;

/// One DNSZone, and what was found for it.
pub struct PreviewedZone {
    pub zone: Arc<DNSZone>,
    pub place: ZoneLookup,
    /// For `Engine::set_zones`, in the order given; `None` if the zone's domain is not a name.
    pub setup: Option<ZoneSetup>,
    /// For `Engine::submit`, without which the delegation would count as an orphan.
    pub delegation: Option<DesiredRecords>,
}

/// Objects that count in place of the cluster's, such as those of a pull request.
#[derive(Default)]
pub struct Proposed {
    pub providers: HashMap<Key, DNSProvider>,
    pub secrets: HashMap<Key, Secret>,
}

/// Looks for each zone at its provider. `namespaces` come from [`labels_of`].
pub async fn look_up_zones(
    api: &(impl Clone + Into<Api>),
    settings: &Settings,
    mut zones: Vec<Arc<DNSZone>>,
    namespaces: Option<&NamespaceLabels>,
    proposed: &Proposed,
) -> Vec<PreviewedZone> {
    place::oldest_first(&mut zones);
    let mut clients = HashMap::new();
    for holder in zones.iter().map(|zone| ProviderKey::of(zone)) {
        if !clients.contains_key(&holder) {
            clients.insert(
                holder.clone(),
                client(&api.clone().into(), settings, &holder, proposed).await,
            );
        }
    }
    let all = zones.clone();
    let api: &Api = &api.clone().into();
    let one = async |zone: Arc<DNSZone>| {
        let around = Surroundings {
            settings,
            parent: zone
                .parent_id()
                .and_then(|id| all.iter().find(|parent| parent.id() == id))
                .map(Arc::as_ref),
            labels: namespaces.and_then(|labels| labels.get(zone.home())),
            zones: &|| all.clone(),
        };
        let place = locate(api, &zone, &around, &clients).await;
        let mut setup = place::setup(&zone, &place, settings, namespaces);
        let is_unknown = setup
            .as_ref()
            .is_some_and(|setup| setup.publicity == Publicity::NotLookedUp);
        let mut details = None;
        if let Ok(located) = &place
            && (is_unknown || zone.spec.parent_ref.is_some())
        {
            details = located
                .connection
                .account
                .describe_zone(&located.zone)
                .await
                .ok();
            if let Some((setup, details)) =
                setup.as_mut().zip(details.as_ref()).filter(|_| is_unknown)
            {
                let found = publicity::look_up(&zone, located, details, settings).await;
                setup.publicity = publicity::with_finding(Publicity::NotLookedUp, found.as_ref());
            }
        }
        let delegation = delegation::desired(&zone, details.as_ref(), |_| None);
        PreviewedZone {
            zone,
            place,
            setup,
            delegation,
        }
    };
    futures::future::join_all(zones.into_iter().map(one)).await
}

/// `None` while namespaces cannot be read.
pub fn labels_of(index: &Index) -> Option<NamespaceLabels> {
    let namespaces = index.namespaces()?.iter();
    let owned = |(key, value): (&_, &_)| (ToString::to_string(key), ToString::to_string(value));
    Some(
        namespaces
            .map(|(name, namespace)| (name.clone(), namespace.labels.iter().map(owned).collect()))
            .collect(),
    )
}

async fn locate(
    api: &Api,
    zone: &DNSZone,
    around: &Surroundings<'_>,
    clients: &HashMap<ProviderKey, Option<ProviderClient>>,
) -> ZoneLookup {
    let settings = around.settings;
    let wanted = place::wanted(zone, settings)?;
    let terms = self_service::terms(zone, around)?;
    let holder = ProviderKey::of(zone);
    let connection = clients
        .get(&holder)
        .cloned()
        .flatten()
        .ok_or_else(|| LookupError::no_provider(&holder))??;
    let found = place::find(zone, &wanted.apex, &connection, settings)
        .await?
        .ok_or_else(|| LookupError::no_zone(zone))?;
    place::check_creator(zone, Some(&found), terms.as_ref(), &connection, settings).await?;
    Ok(Located {
        connection,
        zone: found,
        terms,
        txt_key: place::txt_key(api, zone).await?,
    })
}

/// A zone that is not read, so that the engine still knows its view.
pub fn unread(
    zone: &DNSZone,
    settings: &Settings,
    namespaces: Option<&NamespaceLabels>,
) -> Option<ZoneSetup> {
    let setup = place::setup(
        zone,
        &Err(LookupError::pending("the zone was not read")),
        settings,
        namespaces,
    )?;
    Some(ZoneSetup {
        verify: Verify::Off,
        ..setup
    })
}

async fn client(
    api: &Api,
    settings: &Settings,
    holder: &ProviderKey,
    proposed: &Proposed,
) -> Option<ProviderClient> {
    if holder.kind != ProviderKind::DNSProvider {
        return Some(Err(Outcome::new(
            Reason::Unsupported,
            "only the operator can reach the zones of a DNSConnector",
        )));
    }
    let connect = async {
        let providers = api.objects::<DNSProvider>(Some(&holder.key.namespace));
        let provider = match proposed.providers.get(&holder.key) {
            Some(provider) => Some(provider.clone()),
            None => providers.get(&holder.key.name).await?,
        };
        let Some(provider) = provider else {
            return Ok(None);
        };
        let stored = api.objects::<Secret>(Some(&holder.key.namespace));
        let mut secrets = Secrets::new();
        for name in provider.spec.secret_names() {
            let secret = match proposed
                .secrets
                .get(&Key::new(&*holder.key.namespace, &*name))
            {
                Some(secret) => Some(secret.clone()),
                None => stored.get(&name).await?,
            };
            secrets.extend(secret.map(|secret| (name, Arc::new(secret))));
        }
        Ok::<_, ApiError>(Some(
            settings.connect(&provider, &secrets).await.map(Arc::new),
        ))
    };
    connect.await.unwrap_or_else(|error| {
        let message = format!(
            "DNSProvider {} or its Secret cannot be read: {error}",
            holder.key
        );
        Some(Err(Outcome::new(Reason::CredentialsMissing, message)))
    })
}
