//! Listeners, and whom they admit.

use zonewright_core::{Hold, HoldCause, Name, excerpt};

use super::GROUP;
use super::acceptance::Acceptance;
use crate::json::shapes;
use crate::selector::LabelSelector;
use crate::store::{Cluster, unreadable};
use crate::{Namespace, Selector};

shapes! {
    #[derive(PartialEq)]
    pub(super) struct Listener {
        pub name: String,
        pub hostname: String,
        pub port: u16,
        protocol: String,
        allowed_routes: Admission,
        /// A Gateway's own listeners need no acceptance; a ListenerSet's do.
        #[serde(skip)]
        pub acceptance: Acceptance,
    }

    #[derive(PartialEq)]
    pub(super) struct Admission {
        namespaces: Namespaces,
        kinds: Vec<GroupKind>,
    }

    #[derive(PartialEq)]
    struct Namespaces {
        from: Option<String>,
        selector: Option<LabelSelector>,
    }

    #[derive(PartialEq)]
    struct GroupKind {
        group: String,
        kind: String,
    }
}

impl Admission {
    /// Whether an object in `guest` may attach to one in `home`.
    pub fn admits(
        &self,
        default: &str,
        home: &str,
        guest: &str,
        cluster: &Cluster,
    ) -> Result<bool, Hold> {
        Ok(
            match (
                self.namespaces.from.as_deref().unwrap_or(default),
                &self.namespaces.selector,
            ) {
                ("All", _) => true,
                ("Same", _) => home == guest,
                ("Selector", Some(selector)) => {
                    let selector = Selector::try_from(selector.clone()).map_err(|error| {
                        Hold::new(HoldCause::Invalid, format!("in its Gateway, {error}"))
                    })?;
                    // The Namespace may simply be later on its watch than the object in it.
                    let namespace = cluster.get::<Namespace>("", guest)?;
                    selector.matches(
                        &namespace
                            .ok_or_else(|| unreadable(format!("Namespace {guest} is not known")))?
                            .labels,
                    )
                }
                ("None", _) => false,
                (from, _) => {
                    let remedy = "give All, Same, or Selector with a selector";
                    let message = format!(
                        "in its Gateway, namespaces.from is {:?}; {remedy}",
                        excerpt(from)
                    );
                    return Err(Hold::new(HoldCause::Invalid, message));
                }
            },
        )
    }
}

impl Listener {
    pub fn is_attached(&self) -> bool {
        self.acceptance != Acceptance::NotAttached
    }

    /// The scheme and port by which a tunnel reaches it, if one can.
    pub fn scheme_and_port(&self) -> Option<(&'static str, u16)> {
        let schemes = [("HTTP", "http"), ("HTTPS", "https"), ("TLS", "tcp")];
        schemes
            .into_iter()
            .find(|(protocol, _)| *protocol == self.protocol)
            .map(|(_, scheme)| (scheme, self.port))
    }

    pub fn takes(
        &self,
        route_kind: &str,
        home: &str,
        guest: &str,
        cluster: &Cluster,
    ) -> Result<bool, Hold> {
        let speaks = matches!(
            (route_kind, self.protocol.as_str()),
            ("HTTPRoute" | "GRPCRoute", "HTTP" | "HTTPS")
                | ("TLSRoute" | "TCPRoute", "TLS")
                | ("TCPRoute", "TCP")
                | ("UDPRoute", "UDP")
        );
        let kinds = &self.allowed_routes.kinds;
        let listed = |one: &GroupKind| {
            one.kind == route_kind && (one.group.is_empty() || one.group == GROUP)
        };
        Ok(speaks
            && (kinds.is_empty() || kinds.iter().any(listed))
            && self.allowed_routes.admits("Same", home, guest, cluster)?)
    }
}

/// The narrower of two hostnames, if one covers the other.
pub(super) fn overlap<'a>(one: &'a Name, other: &'a Name) -> Option<&'a Name> {
    let covers = |wide: &Name, narrow: &Name| {
        wide.as_str()
            .strip_prefix('*')
            .map_or(wide == narrow, |suffix| narrow.as_str().ends_with(suffix))
    };
    covers(one, other)
        .then_some(other)
        .or_else(|| covers(other, one).then_some(one))
}
