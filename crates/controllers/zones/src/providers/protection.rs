//! The finalizers that keep a DNSProvider and its Secrets for as long as a zone or a tunnel may
//! need them to clean up.
//!
//! A Secret is noted in the provider's status before it gets its finalizer, and struck out only
//! after it has lost it. Its zones note the names too, for when the provider is forced away and
//! takes its status along. If they were forced away as well, a label leads to the Secret, where we
//! may list. So the other Secrets are never read.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;

use kube::core::PartialObjectMeta;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{DNSProvider, DNSProviderSpec, DNSZone, IN_USE_FINALIZER};
use zonewright_kube::ApiErrorKind;

use crate::{Context, ProviderKey};
use zonewright_catalog::Secrets;
use zonewright_runtime::{Key, Lifecycle, Result};

fn is_needed(context: &Context, provider: &DNSProvider) -> bool {
    let key = Key::of(&provider.metadata);
    let is_used = !context.users_of(&ProviderKey::provider(&key)).is_empty()
        || !context.tunnels_of(&key).is_empty();
    let may_be_used = provider.metadata.has_finalizer(IN_USE_FINALIZER)
        && unknown_user(context, provider).is_some();
    !provider.metadata.is_abandoned() && (is_used || may_be_used)
}

/// Why we cannot tell whether some zone or tunnel still needs the provider.
pub fn unknown_user(context: &Context, provider: &DNSProvider) -> Option<String> {
    let namespace = Key::of(&provider.metadata).namespace;
    let zone = context
        .zones
        .undecodable_keys()
        .into_iter()
        .find(|zone| zone.namespace == namespace);
    if let Some(zone) = zone {
        return Some(format!("DNSZone {zone} cannot be decoded"));
    }
    if !matches!(provider.spec, DNSProviderSpec::Cloudflare(_)) {
        return None;
    }
    match context.tunnels.sync_state() {
        Err(Some(error)) if error.kind != ApiErrorKind::Absent => {
            Some(format!("CloudflareTunnels cannot be read: {error}"))
        }
        _ => context
            .tunnels
            .undecodable_keys()
            .first()
            .map(|key| format!("CloudflareTunnel {key} cannot be decoded")),
    }
}

/// The Secrets of a provider that cannot be decoded could be any in its namespace.
fn has_unknown_provider(context: &Context, namespace: &str) -> bool {
    context
        .providers
        .undecodable_keys()
        .iter()
        .any(|provider| *provider.namespace == *namespace)
}

/// Brings the finalizers in line. Returns whether the provider is still needed.
pub async fn protect(
    context: &Context,
    provider: &mut DNSProvider,
    secrets: &Secrets,
) -> Result<bool> {
    let needed = is_needed(context, provider);
    let wanted = if needed {
        provider.spec.secret_names()
    } else {
        BTreeSet::new()
    };
    let noted: BTreeSet<_> = provider
        .status
        .iter()
        .flat_map(|status| status.protected_secrets.clone())
        .collect();
    if needed {
        context
            .writer
            .set_finalizer(provider, IN_USE_FINALIZER, true)
            .await?;
        note(context, provider, &noted | &wanted).await?;
        for secret in secrets.values() {
            context
                .writer
                .set_labelled_finalizer(&mut Secret::clone(secret), IN_USE_FINALIZER, true)
                .await?;
        }
    }
    for name in noted.difference(&wanted) {
        release_secret(
            context,
            &Key::new(Key::of(&provider.metadata).namespace, name.as_str()),
        )
        .await?;
    }
    note(context, provider, wanted).await?;
    context
        .writer
        .set_finalizer(provider, IN_USE_FINALIZER, needed)
        .await?;
    Ok(needed)
}

async fn note(
    context: &Context,
    provider: &mut DNSProvider,
    secrets: BTreeSet<String>,
) -> Result<()> {
    let noted = &mut provider.status.get_or_insert_default().protected_secrets;
    if !noted.iter().eq(&secrets) {
        *noted = secrets.into_iter().collect();
        *provider = context.writer.replace_status(provider).await?;
    }
    Ok(())
}

/// The Secrets for the zone to note. If its provider is gone, those that it had noted are let go.
pub async fn track_secrets(context: &Context, zone: &DNSZone) -> Result<Vec<String>> {
    let holder = ProviderKey::of(zone);
    let noted = zone
        .status
        .iter()
        .flat_map(|status| &status.provider_secrets);
    let is_unknown = context.providers.sync_state().is_err()
        || context.providers.undecodable(&holder.key).is_some();
    if holder.kind != ProviderKind::DNSProvider || zone.is_self_service() || is_unknown {
        return Ok(noted.cloned().collect());
    }
    if let Some(provider) = context.providers.get(&holder.key) {
        return Ok(provider.spec.secret_names().into_iter().collect());
    }
    for name in noted {
        release_secret(context, &Key::new(zone.home(), name.as_str())).await?;
    }
    Ok(Vec::new())
}

/// Lets go of the labelled Secrets that no provider needs: in every namespace if we may list them,
/// or else in our own.
pub async fn release_forgotten(context: &Context) -> Result<()> {
    for namespace in [None, Some(context.settings.namespace.as_str())] {
        let secrets = context
            .api()
            .objects::<PartialObjectMeta<Secret>>(namespace);
        let listed = match secrets.list(&[("labelSelector", IN_USE_FINALIZER)]).await {
            Err(error) if error.kind == ApiErrorKind::Forbidden => continue,
            listed => listed?,
        };
        let mut released = Ok(());
        for secret in &listed {
            released = released.and(release_secret(context, &Key::of(&secret.metadata)).await);
        }
        return released;
    }
    Ok(())
}

/// Lets the Secret go, unless some provider still needs it.
pub async fn release_secret(context: &Context, key: &Key) -> Result<()> {
    if has_unknown_provider(context, &key.namespace) {
        return Ok(());
    }
    let neighbours = context
        .providers
        .filter(|provider| provider.metadata.namespace.as_deref() == Some(&key.namespace));
    if neighbours.iter().any(|provider| {
        provider.spec.secret_names().contains(&*key.name) && is_needed(context, provider)
    }) {
        return Ok(());
    }
    match context.writer.get::<Secret>(key).await {
        Ok(Some(mut secret)) => {
            context
                .writer
                .set_labelled_finalizer(&mut secret, IN_USE_FINALIZER, false)
                .await
        }
        // A Secret that we may not even read cannot be ours to release.
        Err(error) if error.kind != ApiErrorKind::Forbidden => Err(error),
        _ => Ok(()),
    }
}
