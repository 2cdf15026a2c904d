//! Names that several owners serve, and how clients are spread over their addresses.

mod combine;
mod disputes;
mod geo;
mod share;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use combine::combine;
pub use disputes::{Disputes, Reports};
pub use geo::{Geo, GeoError};
pub use share::{Branch, Share, Steering};

use crate::Rdata;
use crate::ownership::Writer;

/// How one object's values take part in a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Routing {
    /// Other owners may add their values. Weight, geography and priority imply it.
    pub shared: bool,
    /// Relative to the other weights of the same place and priority. 0 drains the values.
    pub weight: Option<u8>,
    /// The clients that get these values.
    pub geo: Option<Geo>,
    /// Of each place, the lowest number that has a healthy address serves. None counts as 0.
    pub priority: Option<u16>,
    /// A value that fails it is withdrawn, unless all fail.
    pub check: Option<HealthCheck>,
}

impl Routing {
    /// Whether `shared` is set or implied.
    pub fn is_shared(&self) -> bool {
        self.shared || self.weight.is_some() || self.geo.is_some() || self.priority.is_some()
    }
}

/// What a probe speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    /// A GET request.
    Http,
    /// A GET request over TLS.
    Https,
    /// Only a connection.
    Tcp,
}

/// How each address is probed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HealthCheck {
    /// With TCP, `path`, `host` and the headers are unused.
    pub protocol: Protocol,
    /// The same on every address.
    pub port: u16,
    /// Starts with `/`, and is percent-encoded.
    pub path: String,
    /// For Host and SNI; by default the record's name.
    pub host: Option<crate::Name>,
    /// Between two probes of one address.
    pub interval: Duration,
    /// For one probe; at most the interval.
    pub timeout: Duration,
    /// This many failures in a row withdraw an address.
    pub failure_threshold: u8,
    /// This many passes in a row bring it back.
    pub success_threshold: u8,
    /// HTTPS accepts any certificate.
    pub skip_verify: bool,
    /// A Secret in the object's namespace, each key of which is a header.
    pub headers_secret: Option<String>,
    /// The provider's servers probe, so that failover outlives this cluster.
    pub by_provider: bool,
}

impl HealthCheck {
    /// What the provider is to probe for `name`: `tcp:8080`, or a URL.
    pub fn watch(&self, name: &crate::Name) -> String {
        let host = self.host.as_ref().unwrap_or(name);
        let Self { port, path, .. } = self;
        match self.protocol {
            Protocol::Tcp => format!("tcp:{port}"),
            Protocol::Http => format!("http://{host}:{port}{path}"),
            Protocol::Https => format!("https://{host}:{port}{path}"),
        }
    }
}

/// Whether each value passed its check, be it our own or another owner's.
/// One that is not listed keeps the state that our mark gives it.
pub type Health = BTreeMap<Rdata, bool>;

/// The steering that a provider can do. Priorities need none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SteeringSupport {
    /// Answers can be drawn by weight.
    pub weights: bool,
    /// Countries, continents and a default.
    pub countries: bool,
    /// A cloud's own regions.
    pub regions: bool,
    /// Weights within a place.
    pub weights_within_places: bool,
    /// Its servers can run health checks.
    pub checks: bool,
}

impl SteeringSupport {
    /// What `branches` need and the provider lacks.
    pub(crate) fn lacks<'a>(
        self,
        branches: impl Iterator<Item = &'a Branch> + Clone,
    ) -> Option<&'static str> {
        let any = |test: fn(&Branch) -> bool| branches.clone().any(test);
        let weighs = any(|branch| branch.weight.is_some());
        let places = any(|branch| branch.geo.is_some());
        let needs = [
            (weighs && !self.weights, "weights"),
            (
                any(|branch| matches!(branch.geo, Some(Geo::Region(_)))) && !self.regions,
                "cloud regions",
            ),
            (
                any(|branch| !matches!(branch.geo, None | Some(Geo::Region(_)))) && !self.countries,
                "countries or continents",
            ),
            (
                places && any(|branch| branch.geo.is_none()) && !self.countries,
                "a default place for shares without a geo",
            ),
            (
                weighs && places && !self.weights_within_places,
                "weights together with geography",
            ),
            (
                any(|branch| branch.watch.is_some()) && !self.checks,
                "health checks of its own",
            ),
        ];
        needs
            .into_iter()
            .find(|(is_lacking, _)| *is_lacking)
            .map(|(_, what)| what)
    }
}

/// An owner's sign of life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// How often we renew our heartbeat record.
    pub period: Duration,
    /// At least twice the period.
    pub expiry: Duration,
}

/// What we have seen of another owner's heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// Its heartbeat is renewed in time, or it has promised none.
    Alive,
    /// It is late, or we have not watched for long. Others may already have withdrawn its values,
    /// so these are neither added nor removed.
    Doubtful,
    /// Its heartbeat has not changed for its whole expiry, so its values are withdrawn.
    Expired,
}

/// What we have learned of the others that write to a zone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Peers {
    /// Owners that are not listed are alive.
    pub liveness: BTreeMap<Writer, Liveness>,
    /// Other installations that were seen to write under our owner id. Their marks are not ours.
    pub duplicate_owners: BTreeSet<Arc<str>>,
}

impl Peers {
    /// Every peer is alive, and nobody else has our owner id.
    pub const NONE: &Self = &Self {
        liveness: BTreeMap::new(),
        duplicate_owners: BTreeSet::new(),
    };
}
