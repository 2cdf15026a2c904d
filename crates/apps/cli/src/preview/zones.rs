//! The zones of a preview, and how each can be reached from here.

use std::collections::HashMap;
use std::sync::Arc;

use zonewright_api::zone::{ProviderKind, Verification};
use zonewright_api::{DNSProvider, DNSProviderSpec, DNSZone};
use zonewright_builtin::Builtin;
use zonewright_core::{DesiredRecords, Name, Outcome, ZoneId};
use zonewright_engine::Publicity;
use zonewright_engine::{Account, Backend, Verify, ZoneSetup};
use zonewright_provider::Provider;
use zonewright_runtime::Key;
use zonewright_zones::ProviderKey;
use zonewright_zones::preview::{Located, LookupError, PreviewedZone};

pub struct PreviewZone {
    pub object: Arc<DNSZone>,
    /// Verification is off in it, so that the engine asks no server.
    pub setup: ZoneSetup,
    /// Whom a command can ask from here.
    pub verify: Verify,
    /// Names its DNSProvider or DNSConnector.
    pub provider: String,
    pub access: ZoneAccess,
    pub delegation: Option<DesiredRecords>,
}

pub enum ZoneAccess {
    Provider(Located),
    /// Only the operator can read it, and it holds just what the cluster asks for. A copy is made
    /// from that.
    InsideOperator,
    /// The operator would create it. An empty zone stands in.
    ToBeCreated,
    Blocked(Outcome),
}

impl PreviewZone {
    /// Nothing if its domain is not a name.
    pub async fn new(
        previewed: PreviewedZone,
        providers: &HashMap<Key, DNSProvider>,
    ) -> Option<Self> {
        let PreviewedZone {
            zone: object,
            place,
            setup,
            delegation,
        } = previewed;
        let mut setup = setup?;
        let provider_key = ProviderKey::of(&object);
        let spec = providers
            .get(&provider_key.key)
            .map(|provider| &provider.spec);
        let spec = spec.filter(|_| provider_key.kind == ProviderKind::DNSProvider);
        let is_inside = provider_key.kind == ProviderKind::DNSConnector
            || spec.is_some_and(DNSProviderSpec::is_in_process);
        let mut access = match (place, &setup.backend) {
            (Err(error), _)
                if is_inside && error.outcome.reason == zonewright_core::Reason::Unsupported =>
            {
                ZoneAccess::InsideOperator
            }
            (
                Err(LookupError {
                    is_absent: true, ..
                }),
                _,
            ) if object.spec.create => ZoneAccess::ToBeCreated,
            (Ok(located), Backend::Ready { .. }) => ZoneAccess::Provider(located),
            (_, Backend::Waiting(outcome)) => ZoneAccess::Blocked(outcome.clone()),
            (Err(error), _) => ZoneAccess::Blocked(error.outcome),
        };
        if matches!(access, ZoneAccess::InsideOperator | ZoneAccess::ToBeCreated) {
            match stand_in(&object, &setup.config.apex).await {
                Ok(backend) => {
                    setup.backend = backend;
                    if setup.publicity == Publicity::NotLookedUp {
                        setup.publicity = Publicity::NotByItsServers;
                    }
                }
                Err(error) => access = ZoneAccess::Blocked(error.outcome),
            }
        }
        // Whom the operator asks by default depends on what it found at the provider.
        let is_unknown = !matches!(access, ZoneAccess::Provider(_))
            && matches!(object.verification(), Ok(Verification::Default));
        let verify = if is_unknown {
            Verify::Off
        } else {
            setup.verify
        };
        setup.verify = Verify::Off;
        let backend = spec
            .map(|spec| format!(" ({})", spec.backend_name()))
            .unwrap_or_default();
        let provider = format!("{:?} {}{backend}", provider_key.kind, provider_key.key);
        Some(Self {
            object,
            setup,
            verify,
            provider,
            access,
            delegation,
        })
    }

    pub fn id(&self) -> &ZoneId {
        &self.setup.config.id
    }

    pub fn apex(&self) -> &Name {
        &self.setup.config.apex
    }

    pub fn located(&self) -> Option<&Located> {
        if let ZoneAccess::Provider(located) = &self.access {
            Some(located)
        } else {
            None
        }
    }

    /// Whether its provider shows only the names that it is asked for, as RFC 2136 does without
    /// transfers.
    pub fn is_unlistable(&self) -> bool {
        self.located()
            .is_some_and(|located| !located.connection.capabilities().lists_zone)
    }

    /// For an engine that writes: only the copy of a zone inside the operator can be reached.
    pub fn setup_for_copying(&self) -> ZoneSetup {
        match self.access {
            ZoneAccess::InsideOperator => self.setup.clone(),
            _ => ZoneSetup::new(
                self.setup.config.clone(),
                Backend::Waiting(zonewright_core::Reason::Pending.into()),
            ),
        }
    }
}

async fn stand_in(object: &DNSZone, apex: &Name) -> Result<Backend, LookupError> {
    let mut settings = zonewright_provider::ZoneSettings::default();
    if let Ok(wanted) = object.settings() {
        settings.name_servers = wanted.name_servers;
        settings.soa = wanted.soa;
    }
    let memory = Builtin::new();
    let zone = memory.create_zone(apex, &settings, "").await?;
    Ok(Backend::Ready {
        account: Account::new(Arc::new(memory)),
        zone,
    })
}
