//! Whose credentials a tunnel may use.

use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CloudflareTunnel, DNSProvider, DNSProviderSpec};
use zonewright_core::{Reason, ZoneId};

use crate::gated::Account;
use crate::{Halt, SOON};
use zonewright_runtime::{Key, Lifecycle};
use zonewright_zones::{Context, ProviderKey};

fn wait(reason: impl Into<ConditionReason>, message: String) -> Halt {
    Halt::Wait(ConditionUpdate::no(reason, message), SOON)
}

/// The provider that the tunnel may exist at.
pub fn pinned(tunnel: &CloudflareTunnel) -> Option<Key> {
    let (namespace, name) = tunnel.status.as_ref()?.provider.as_ref()?.split_once('/')?;
    Some(Key::new(namespace, name))
}

pub fn choose(context: &Context, tunnel: &CloudflareTunnel) -> Result<(Key, Account), Halt> {
    let home = Key::of(&tunnel.metadata).namespace;
    let named = (tunnel.spec.provider_ref.as_ref()).map(|named| {
        Key::new(
            named.namespace.as_deref().unwrap_or(&home),
            named.name.as_str(),
        )
    });
    let key = match (pinned(tunnel), named) {
        (Some(pinned), Some(named)) if pinned != named => {
            return Err(wait(
                Reason::Invalid,
                format!("the tunnel is at the DNSProvider {pinned}; restore providerRef"),
            ));
        }
        (Some(key), _) | (_, Some(key)) => key,
        (None, None) => only_candidate(context, &home)?,
    };
    if key.namespace != home
        && !context
            .providers
            .get(&key)
            .is_some_and(|provider| lends(context, &provider, &home))
    {
        let own = &context.settings.namespace;
        let remedy =
            format!("it must be in the namespace {own}, and list {home} in tunnelNamespaces");
        return Err(wait(
            Reason::NotAllowed,
            format!("the DNSProvider {key} is not lent to this namespace; {remedy}"),
        ));
    }
    connect(context, tunnel, &key).map(|account| (key, account))
}

/// Asks for no grant, so that a tenant's tunnel can still be deleted when its grant has ended.
pub fn connect(context: &Context, tunnel: &CloudflareTunnel, key: &Key) -> Result<Account, Halt> {
    if is_borrowed(tunnel, key)
        && (tunnel.spec.adopt.is_some() || *key.namespace != context.settings.namespace)
    {
        return Err(wait(
            Reason::NotAllowed,
            "to adopt a tunnel, use a DNSProvider of this namespace".into(),
        ));
    }
    if context.providers.get(key).is_none() {
        return Err(wait(
            ConditionReason::ProviderNotFound,
            format!("the DNSProvider {key} does not exist; create it"),
        ));
    }
    match context
        .client_of(&ProviderKey::provider(key))
        .unwrap_or(Err(Reason::Pending.into()))
    {
        Err(outcome) => Err(Halt::Wait((&outcome).into(), SOON)),
        Ok(connection) => connection
            .tunnels
            .clone()
            .map(|tunnels| Account::new(tunnels, context.leader.clone()))
            .ok_or_else(|| {
                wait(
                    Reason::Invalid,
                    format!("the DNSProvider {key} must be of Cloudflare, and have an accountID"),
                )
            }),
    }
}

pub fn is_borrowed(tunnel: &CloudflareTunnel, provider: &Key) -> bool {
    tunnel.metadata.namespace.as_deref() != Some(&provider.namespace)
}

fn lends(context: &Context, provider: &DNSProvider, namespace: &str) -> bool {
    let DNSProviderSpec::Cloudflare(spec) = &provider.spec else {
        return false;
    };
    provider.metadata.namespace.as_ref() == Some(&context.settings.namespace)
        && spec
            .tunnel_namespaces
            .iter()
            .any(|listed| listed == "*" || listed == namespace)
}

fn only_candidate(context: &Context, home: &str) -> Result<Key, Halt> {
    let usable = context.providers.filter(|provider| {
        matches!(&provider.spec, DNSProviderSpec::Cloudflare(spec) if spec.account_id.is_some())
            && !provider.metadata.is_deleting()
    });
    let (own, others): (Vec<_>, Vec<_>) = usable
        .iter()
        .partition(|provider| provider.metadata.namespace.as_deref() == Some(home));
    let lent = others
        .into_iter()
        .filter(|provider| lends(context, provider, home));
    match if own.is_empty() { lent.collect() } else { own }.as_slice() {
        [only] => Ok(Key::of(&only.metadata)),
        [] => {
            let remedy = "create one here, or have this namespace listed in the tunnelNamespaces \
                          of the operator's";
            Err(wait(
                ConditionReason::ProviderNotFound,
                format!("no Cloudflare DNSProvider has an accountID for it; {remedy}"),
            ))
        }
        _ => Err(wait(
            Reason::Invalid,
            "several Cloudflare DNSProviders could hold it; give providerRef".into(),
        )),
    }
}

/// Whether the zone is known to be at another provider, where a CNAME to a tunnel leads nowhere.
pub fn is_elsewhere(context: &Context, zone: &ZoneId) -> bool {
    let Some(ProviderKey { kind, key }) = context
        .zones
        .get(&Key::of_zone(zone))
        .map(|zone| ProviderKey::of(&zone))
    else {
        return false;
    };
    kind == ProviderKind::DNSConnector
        || context
            .providers
            .get(&key)
            .is_some_and(|provider| !matches!(provider.spec, DNSProviderSpec::Cloudflare(_)))
}
