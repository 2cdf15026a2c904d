//! What sources tell the engine: for each object, one intent per name.

use std::sync::Arc;

use arcstr::ArcStr;

use crate::routing::Routing;
use crate::{Claim, Name, ObjectRef, Properties, RecordType, SetId, SetKey, Values};

/// The most names that one object may ask for.
pub const MAX_NAMES_PER_OBJECT: usize = 20_000;

/// A record set that somebody wants at some name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WantedSet {
    /// As asked for. The planner may still turn a CNAME into an ALIAS.
    pub rtype: RecordType,
    /// From the `set-identifier` annotation, or a DNSEndpoint's `setIdentifier`.
    pub set_id: Option<SetId>,
    /// `None` leaves it to the zone's default.
    pub ttl: Option<u32>,
    /// Never empty: an object without values holds its name instead.
    pub values: Values,
    /// Dropped unless the provider [`adjusts`](crate::Capabilities::adjusts) claims.
    pub properties: Properties,
    /// Further labels for ExternalDNS's ownership record.
    pub labels: Properties,
    /// A PTR made from an address: it lists the names of every object that has that address.
    pub pooled: bool,
    /// The values were found in some status, and no person wrote them.
    pub discovered: bool,
    /// `None` for a set with one owner and no health check.
    pub routing: Option<Arc<Routing>>,
}

impl WantedSet {
    /// An ordinary set, without identifier, properties or routing.
    pub fn new(rtype: RecordType, ttl: Option<u32>, values: Values) -> Self {
        let none = Properties::default;
        Self {
            rtype,
            set_id: None,
            ttl,
            values,
            properties: none(),
            labels: none(),
            pooled: false,
            discovered: false,
            routing: None,
        }
    }

    /// Whether it is an address set that the provider resolves from a name.
    pub(crate) fn is_provider_alias(&self) -> bool {
        self.rtype.is_address() && self.values.iter().any(|value| value.target().is_some())
    }

    /// Whether other owners may add their values to the set.
    pub fn is_shared(&self) -> bool {
        self.routing
            .as_ref()
            .is_some_and(|routing| routing.is_shared())
    }

    /// That of the stored set that it would become.
    pub fn key(&self) -> SetKey {
        SetKey {
            rtype: self.rtype,
            set_id: self.set_id.clone(),
        }
    }
}

/// Why what is published must stay as it is for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoldCause {
    /// A successful read shows no address. The only hold that runs out.
    NoAddress,
    /// Something that the object refers to could not be read.
    Unreadable,
    /// A typo.
    Invalid,
}

/// Leaves what is published at a name as it is, because we cannot tell what is wanted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    /// Decides whether the hold can run out, and the reason that is reported.
    pub cause: HoldCause,
    /// Names the field and the fix; the object is named by whoever reports it.
    pub message: ArcStr,
}

impl Hold {
    /// `message` should name the field and the fix.
    pub fn new(cause: HoldCause, message: impl AsRef<str>) -> Self {
        Self {
            cause,
            message: message.as_ref().into(),
        }
    }
}

/// What one object wants at one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    /// The name is to have these sets.
    Publish(Claim),
    /// The name is to keep what the object has published there.
    Hold(Hold),
}

/// A hostname that is not a name, as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misspelled {
    /// Cut short if it is long.
    pub text: String,
    /// Names the field and the mistake.
    pub message: String,
}

/// Which zones an object may be published in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneChoice {
    /// Only this zone.
    pub zone: Option<crate::ZoneId>,
    /// Among zones of one domain, those of these views. With none, those that have no view.
    pub views: Vec<String>,
    /// Why the choice cannot be told. The names are then held wherever they are.
    pub doubt: Option<Hold>,
}

/// An annotation that is in force for an object, and where it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Setting {
    /// Without its prefix.
    pub key: &'static str,
    /// As it was written.
    pub value: String,
    /// Such as `IngressClass internal`; `None` for the object itself.
    pub from: Option<String>,
}

/// What an object would ask for without its annotations under ExternalDNS's older prefix, which
/// v0.22 ignores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewerReading {
    /// Only the names that differ, sorted.
    pub claims: Vec<(Name, Claim)>,
    /// For a name that is published as this reading has it: a forgotten annotation must not change
    /// it.
    pub hold: Hold,
}

impl NewerReading {
    /// What the object would ask for at `name`, if that differs.
    pub fn claim(&self, name: &Name) -> Option<&Claim> {
        self.claims
            .binary_search_by(|(listed, _)| listed.cmp(name))
            .ok()
            .map(|at| &self.claims[at].1)
    }
}

/// Everything that one object asks for. A name that is not listed is not wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredRecords {
    /// The object that asks.
    pub object: ObjectRef,
    /// Tells the object from an earlier one of the same name.
    pub uid: Arc<str>,
    /// The API version that the object was read at, such as `v1`.
    pub version: &'static str,
    /// Seconds since 1970. Of two objects that ask for a free name, the older wins.
    pub created: i64,
    /// The `metadata.generation` that these records were read from.
    pub generation: i64,
    /// Sorted by name, each name once.
    pub intents: Vec<(Name, Intent)>,
    /// Reported as invalid. Each may be a typo for a published name, so any acts as `hold_all`.
    pub misspelled: Vec<Misspelled>,
    /// The object's names could not all be worked out, so whatever else it has published is held.
    pub hold_all: Option<Hold>,
    /// Set if annotations under ExternalDNS's older prefix change what the object asks for.
    pub newer_reading: Option<Box<NewerReading>>,
    /// `None` if the object names no zone and no view.
    pub zones: Option<Box<ZoneChoice>>,
    /// Those that can be inherited, for people to read.
    pub settings: Option<Arc<Vec<Setting>>>,
    /// Take over records that nobody owns.
    pub adopt: bool,
    /// Its records stay when it is deleted.
    pub retain: bool,
    /// The object is a record resource, so a name outside every zone is a fault and not merely
    /// somebody else's job.
    pub authored: bool,
    /// The namespace has proved that it owns the names, and we chose their targets.
    pub domain_verified: bool,
    /// The object is a self-service DNSZone, whose delegation needs no further grant.
    pub self_service: bool,
    /// The object or its namespace is being deleted: its names go.
    pub deleting: bool,
}

impl DesiredRecords {
    /// No names yet, and every switch off.
    pub fn new(object: ObjectRef) -> Self {
        Self {
            object,
            uid: Arc::default(),
            version: "",
            created: 0,
            generation: 0,
            intents: Vec::new(),
            misspelled: Vec::new(),
            hold_all: None,
            newer_reading: None,
            zones: None,
            settings: None,
            self_service: false,
            adopt: false,
            retain: false,
            authored: false,
            domain_verified: false,
            deleting: false,
        }
    }

    /// The namespace whose grants apply; empty for one that counts as the administrator's.
    pub fn grantee(&self) -> &str {
        if self.self_service {
            ""
        } else {
            &self.object.namespace
        }
    }

    /// What the object wants at `name`; `None` if it does not list the name.
    pub fn intent(&self, name: &Name) -> Option<&Intent> {
        self.intents
            .binary_search_by(|(listed, _)| listed.cmp(name))
            .ok()
            .map(|at| &self.intents[at].1)
    }

    /// Whether the object affects records that it published at `name` earlier, because it is being
    /// deleted or its hostnames could not all be worked out.
    pub fn speaks_for_unlisted(&self, name: &Name) -> bool {
        self.deleting || (self.intent(name).is_none() && self.hold_on(name).is_some())
    }

    /// The hold on `name`, whether the object lists the name or not.
    pub fn hold_of(&self, name: &Name) -> Option<Hold> {
        match self.intent(name) {
            Some(Intent::Hold(hold)) => Some(hold.clone()),
            Some(Intent::Publish(_)) => None,
            None => self.hold_on(name),
        }
    }

    /// The hold on `name`, which the object does not list, if it has published it.
    pub fn hold_on(&self, name: &Name) -> Option<Hold> {
        let reading = self
            .newer_reading
            .as_ref()
            .filter(|reading| reading.claim(name).is_some());
        self.hold_on_unlisted()
            .or_else(|| Some(reading?.hold.clone()))
    }

    /// The hold on names that the object published and does not list now.
    pub fn hold_on_unlisted(&self) -> Option<Hold> {
        let typo = || {
            self.misspelled
                .first()
                .map(|name| Hold::new(HoldCause::Invalid, name.message.as_str()))
        };
        self.hold_all.clone().or_else(typo)
    }
}

/// How we came to know that something is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// From absence in a list, a change of configuration or a removed CRD. The brake may stop such
    /// deletes.
    Inferred,
    /// We watched it happen.
    Witnessed,
}

/// A change that the sources report to the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// What the object asks for now, in place of what it asked for before.
    Apply(Arc<DesiredRecords>, Certainty),
    /// The object is gone, or asks for nothing.
    Withdraw(ObjectRef, Certainty),
    /// Objects of this kind cannot be listed, for this reason, so the names that they own are held.
    KindUnknown(&'static crate::Kind, Arc<str>),
    /// Every object of this kind has been reported.
    KindKnown(&'static crate::Kind),
}
