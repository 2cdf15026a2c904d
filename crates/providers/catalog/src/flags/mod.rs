//! The providers that `--provider` can name, and their flags.

mod context;
mod elsewhere;
pub(crate) mod translation;

use std::pin::Pin;
use std::sync::{Arc, LazyLock};

use anyhow::bail;
use zonewright_flags::{Flag, Group};
use zonewright_provider::Provider;

pub use self::context::Context;
pub(crate) use self::context::variable;
pub use self::translation::{Container, Translation};

/// How `external-dns` mode connects to one provider, and where ExternalDNS treats it specially.
pub struct Wiring {
    /// The group's `for` list has the values of `--provider` that choose this provider.
    pub(crate) flags: &'static Group,
    /// A provider error that time may cure, such as a missing credential, is waited out. Any other
    /// ends the process.
    pub connect: for<'a> fn(&'a Context) -> Connecting<'a>,
    /// Gives the DNSProvider that reaches the same zones.
    pub translate: fn(&Context) -> anyhow::Result<Translation>,
    /// Whether `connect` calls [`Context::tls`], so that `--tls-ca` and its kin apply.
    pub(crate) takes_tls_files: bool,
    pub(crate) zone_id_filter: ZoneIdFilter,
    /// A name goes to every private zone that could hold it, and not only to the closest.
    pub fills_every_private_zone: bool,
    /// Its calls are counted in ExternalDNS's `webhook_provider` metrics.
    pub has_webhook_metrics: bool,
}

type Connecting<'a> = Pin<Box<dyn Future<Output = anyhow::Result<Arc<dyn Provider>>> + Send + 'a>>;

/// What `--zone-id-filter` does for a provider.
#[derive(PartialEq)]
#[allow(
    dead_code,
    reason = "a build may leave out every provider that takes the flag"
)]
pub(crate) enum ZoneIdFilter {
    Ignored,
    /// Keeps the listed zones whose id ends in a value of the flag.
    Suffix {
        /// What users may write before an id, and the provider's ids lack.
        optional_prefix: &'static str,
    },
    /// `connect` hands [`Context::zone_ids`] to the provider, which lists only those zones.
    ByProvider,
}

impl Wiring {
    pub(crate) const fn new(
        flags: &'static Group,
        connect: for<'a> fn(&'a Context) -> Connecting<'a>,
        translate: fn(&Context) -> anyhow::Result<Translation>,
    ) -> Self {
        Self {
            flags,
            connect,
            translate,
            takes_tls_files: false,
            zone_id_filter: ZoneIdFilter::Ignored,
            fills_every_private_zone: false,
            has_webhook_metrics: false,
        }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.flags.providers.unwrap_or_default().iter().copied()
    }
}

fn wirings() -> impl Iterator<Item = &'static Wiring> {
    crate::EXTERNAL_DNS.iter().flatten()
}

/// The flags of all providers, in the order of the help.
pub fn groups() -> impl Iterator<Item = &'static Group> {
    static SHARED: LazyLock<[Group; 2]> = LazyLock::new(|| {
        [
            shared(context::TLS, |wiring| wiring.takes_tls_files),
            shared(context::ZONE_IDS, |wiring| {
                wiring.zone_id_filter != ZoneIdFilter::Ignored
            }),
        ]
    });
    // A provider that becomes built in takes its flags over by declaring them.
    static OTHERS: LazyLock<Group> = LazyLock::new(|| {
        let is_free = |flag: &&Flag| {
            wirings()
                .flat_map(|wiring| wiring.flags.flags)
                .all(|own| own.field != flag.field)
        };
        let flags: Vec<_> = elsewhere::FLAGS
            .flags
            .iter()
            .filter(is_free)
            .copied()
            .collect();
        Group {
            flags: flags.leak(),
            ..elsewhere::FLAGS
        }
    });
    SHARED
        .iter()
        .chain(wirings().map(|wiring| wiring.flags))
        .chain([&*OTHERS])
}

/// Limits a group of flags to the providers that take them.
fn shared(group: Group, takes: fn(&Wiring) -> bool) -> Group {
    let mut names: Vec<_> = wirings()
        .filter(|wiring| takes(wiring))
        .flat_map(Wiring::names)
        .collect();
    names.sort_unstable();
    Group {
        providers: Some(names.leak()),
        ..group
    }
}

/// The values of `--provider` that work in this build.
pub fn names() -> Vec<&'static str> {
    wirings().flat_map(Wiring::names).collect()
}

/// The provider that `--provider=name` chooses, or an error that says what to do instead.
pub fn find(name: &str) -> anyhow::Result<&'static Wiring> {
    let is_elsewhere =
        elsewhere::PROVIDERS.contains(&name) || crate::LEFT_OUT.concat().contains(&name);
    match wirings().find(|wiring| wiring.flags.applies_to(name)) {
        Some(wiring) => Ok(wiring),
        None if is_elsewhere => bail!("--provider={name} is refused. {}", elsewhere::ADVICE),
        None if name.is_empty() => {
            bail!("--provider is required; give one of {}", names().join(", "))
        }
        None => bail!("--provider: {name:?} is not one of {}", names().join(", ")),
    }
}
