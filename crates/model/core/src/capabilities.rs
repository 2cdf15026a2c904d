//! What a provider declares about itself. The planner, the engine, the tests and the docs all read
//! this.

use std::time::Duration;

use crate::RecordType;
use crate::routing::SteeringSupport;

/// How a provider publishes an address that follows another name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AliasSupport {
    /// It has no such thing, so a CNAME at the apex is `Unsupported`.
    None,
    /// A type of its own, ALIAS, which also stands in for a CNAME at the apex.
    Record,
    /// The provider's `adjust` turns an ALIAS, or a CNAME at the apex, into what it has, or refuses
    /// it.
    Adjusted,
}

/// What a provider can store and how it may be called. Start from [`Self::basic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The types that the provider stores. A claim for any other is `Unsupported`.
    pub types: Vec<RecordType>,
    /// Types without a name are stored too, in the generic form of RFC 3597.
    pub generic_types: bool,
    /// Decides what becomes of an ALIAS, and of a CNAME at the apex.
    pub alias: AliasSupport,
    /// A CNAME may stand at the apex, beside types other than addresses, and is answered with
    /// addresses.
    pub flattens_apex_cname: bool,
    /// One `apply` is all or nothing. Otherwise it gets one group at a time, unless it has
    /// `partial_batches`.
    pub atomic: bool,
    /// `apply` takes many groups without a transaction. It fails as stale if only some of them
    /// land.
    pub partial_batches: bool,
    /// `apply` fails as stale if a set differs from the `old` that the change gives, or exists
    /// though it is created.
    pub compare_and_swap: bool,
    /// `read_names` works, and costs far less than reading the zone.
    pub reads_names: bool,
    /// `read` shows the whole zone. Otherwise it shows only the names that `read_names` or `apply`
    /// were given before, and the engine asks for each name before it concludes anything about it.
    pub lists_zone: bool,
    /// Claims must pass through `adjust`. Without it, their properties are dropped.
    pub adjusts: bool,
    /// Several sets of one name and type can be stored, each under its own [`SetId`](crate::SetId).
    pub set_identifiers: bool,
    /// The weights, places and health checks that the provider's servers can apply.
    pub steering: SteeringSupport,
    /// Names such as `a-*.example.com` can be stored.
    pub star_inside_label: bool,
    /// The provider can create and delete zones, and not only find them.
    pub creates_zones: bool,
    /// A zone that the provider does not call private is on the internet.
    pub hosts_public_zones: bool,
    /// The provider gives each zone its name servers, and its NS set takes others beside them.
    pub assigns_name_servers: bool,
    /// The provider can sign a zone and report its DS records.
    pub dnssec: bool,
    /// The zone lives in this process, so every replica writes it and nobody else does. The
    /// provider keeps each set's [`InlineOwner`](crate::ownership::InlineOwner).
    pub in_process: bool,
    /// The TTL of a set that names none.
    pub default_ttl: u32,
    /// The most changes in one `apply`. An update counts as two.
    pub max_changes: usize,
    /// The most value bytes in one `apply`, old and new, with [`Self::CHANGE_OVERHEAD`] and the
    /// name for each value.
    pub max_bytes: usize,
    /// What the client allows itself. Retries of refused names get a tenth of it.
    pub calls_per_minute: u32,
    /// How often to `probe` a zone; `None` if only a full read shows drift.
    pub probe_every: Option<Duration>,
    /// How often to read a whole zone regardless.
    pub read_every: Duration,
    /// The longest that one call may take, paging and waiting for the rate budget included.
    pub deadline: Duration,
}

impl Capabilities {
    /// What a value is assumed to cost in a request, beyond its name and its own bytes.
    pub const CHANGE_OVERHEAD: usize = 16;

    /// Whether one `apply` may carry the change groups of several names.
    pub fn takes_batches(&self) -> bool {
        self.atomic || self.partial_batches
    }

    /// The least that a provider can do; each names what it does better.
    pub fn basic() -> Self {
        Self {
            types: RecordType::publishable()
                .filter(|rtype| *rtype != RecordType::Alias)
                .collect(),
            generic_types: false,
            alias: AliasSupport::None,
            flattens_apex_cname: false,
            atomic: false,
            partial_batches: false,
            compare_and_swap: false,
            reads_names: false,
            lists_zone: true,
            adjusts: false,
            set_identifiers: false,
            steering: SteeringSupport::default(),
            star_inside_label: false,
            creates_zones: false,
            hosts_public_zones: false,
            assigns_name_servers: false,
            dnssec: false,
            in_process: false,
            default_ttl: 300,
            max_changes: 1000,
            max_bytes: 200_000,
            calls_per_minute: 6000,
            probe_every: None,
            read_every: Duration::from_secs(60),
            deadline: Duration::from_secs(60),
        }
    }
}
