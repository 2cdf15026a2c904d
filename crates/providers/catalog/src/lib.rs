//! Every provider that zonewright can connect to.
//!
//! ```text
//! DNSProvider + Secrets ---> connect ------> from_spec --+
//!                                                        +--> the provider's client
//! --provider=NAME ---------> flags::find --> from_flags -+
//! ```
//!
//! A back end is one module, named in the one list below. The module has a `from_spec`, and a
//! constant `EXTERNAL_DNS` with its flags and its `from_flags`, or `None` if it has no flags.
//! `docs/develop/add-a-provider.md` has the steps.

#![warn(missing_docs)]

pub mod flags;
mod spec;

#[cfg(feature = "azure")]
mod azure;
mod builtin;
#[cfg(feature = "cloudflare")]
mod cloudflare;
mod etcd;
#[cfg(feature = "google")]
mod google;
mod powerdns;
mod rfc2136;
#[cfg(feature = "route53")]
mod route53;
mod webhook;

pub use spec::{Connection, Host, Secrets, invalid, outcome_of};
use zonewright_api::{DNSProvider, DNSProviderSpec};
use zonewright_core::Outcome;

/// A row is `VariantOfTheSpec => module`. For a back end that a build may leave out, it goes on
/// with the cargo feature, and the values of `--provider` that such a build refuses.
macro_rules! catalog {
    ($($variant:ident => $module:ident $(if $feature:literal else $names:expr)?,)*) => {
        /// Checks a DNSProvider's settings and makes its client, without calling the provider.
        pub async fn connect(provider: &DNSProvider, secrets: &Secrets, host: &Host) -> Result<Connection, Outcome> {
            let namespace = provider.metadata.namespace.as_deref().unwrap_or_default();
            let access = spec::Access { namespace, secrets, host };
            match &provider.spec {$(
                $(#[cfg(feature = $feature)])?
                DNSProviderSpec::$variant(spec) => $module::from_spec(spec, &access),
                $(#[cfg(not(feature = $feature))]
                DNSProviderSpec::$variant(_) => Err(Outcome::new(
                    zonewright_core::Reason::Unsupported,
                    "this build of zonewright leaves that back end out",
                )),)?
            )*}
        }

        const EXTERNAL_DNS: &[Option<flags::Wiring>] = &[$($(#[cfg(feature = $feature)])? $module::EXTERNAL_DNS,)*];
        const LEFT_OUT: &[&[&str]] = &[$($(#[cfg(not(feature = $feature))] &$names,)?)*];
    };
}

// In the order of `external-dns --help`.
catalog! {
    PowerDns => powerdns,
    Rfc2136 => rfc2136,
    Webhook => webhook,
    Etcd => etcd,
    Cloudflare => cloudflare if "cloudflare" else ["cloudflare"],
    Route53 => route53 if "route53" else ["aws"],
    Google => google if "google" else ["google"],
    Azure => azure if "azure" else ["azure", "azure-dns", "azure-private-dns"],
    Builtin => builtin,
}
