//! Gateways behind a tunnel, and their routes.

use std::collections::BTreeMap;

use zonewright_core::{Hold, HoldCause, Name};

use super::acceptance::Acceptance;
use super::listener::{Listener, overlap};
use super::parent::Parent;
use crate::annotations::Annotations;
use crate::draft::Draft;
use crate::kinds::tunnel::{Choice, Front, HOSTNAME, TunnelTarget};
use crate::store::{Cluster, unreadable};
use crate::subject::Subject;

/// How one name gets from a tunnel into a Gateway.
pub(super) struct Entrance<'a> {
    choice: Choice,
    front: Front<'a>,
    annotations: Annotations,
    /// The scheme and port of each listener that takes the name.
    listeners: Vec<(&'static str, u16)>,
}

impl<'a> Entrance<'a> {
    pub fn new(choice: &Choice, front: Front<'a>, annotations: &Annotations) -> Self {
        Self {
            choice: choice.clone(),
            front,
            annotations: annotations.clone(),
            listeners: Vec::new(),
        }
    }

    /// Notes a listener that takes the name, unless it is of another Gateway.
    pub fn add(&mut self, of: Front, listener: &Listener, is_accepted: bool) {
        let is_same = (of.namespace, of.name) == (self.front.namespace, self.front.name);
        self.listeners.extend(
            listener
                .scheme_and_port()
                .filter(|_| is_same && is_accepted),
        );
    }

    pub fn ask(
        &self,
        name: &Name,
        paths: &Result<Vec<String>, Hold>,
        subject: &Subject,
        cluster: &Cluster,
        draft: &mut Draft,
    ) {
        let kind = subject.blank.object.kind.name;
        let tunnel_target = if matches!(kind, "GRPCRoute" | "TCPRoute" | "UDPRoute") {
            let message = format!(
                "a tunnel cannot carry a {kind}; annotate it with zonewright.dev/tunnel: \"false\""
            );
            Err(Hold::new(HoldCause::Invalid, message))
        } else if self.listeners.is_empty() {
            let Front {
                namespace, name, ..
            } = self.front;
            Err(unreadable(format!(
                "no HTTP, HTTPS or TLS listener of Gateway {namespace}/{name} has accepted it yet"
            )))
        } else {
            let origin = self
                .front
                .origin(&self.listeners, &self.annotations, cluster);
            origin.and_then(|origin| {
                Ok(TunnelTarget {
                    origin,
                    paths: paths.clone()?,
                })
            })
        };
        self.choice
            .carry(name, tunnel_target, &self.annotations, cluster, draft);
    }
}

/// The names of a Gateway or a ListenerSet itself.
pub(super) fn ask_for_listeners(
    choice: &Choice,
    parent: &Parent,
    subject: &Subject,
    cluster: &Cluster,
    draft: &mut Draft,
) {
    let listeners = parent
        .listeners
        .iter()
        .filter(|listener| listener.is_attached());
    let listeners: Vec<_> = listeners
        .map(|listener| {
            (
                listener,
                draft
                    .names(std::slice::from_ref(&listener.hostname), "spec.listeners")
                    .pop(),
            )
        })
        .collect();
    let annotated = subject.annotated_names(HOSTNAME, cluster.config, draft);
    let mut entrances = BTreeMap::new();
    for name in annotated
        .iter()
        .chain(listeners.iter().filter_map(|(_, name)| name.as_ref()))
    {
        let mut entrance = Entrance::new(choice, parent.front, &draft.annotations);
        let takes = |own: &Option<Name>| {
            own.as_ref()
                .is_none_or(|own| overlap(own, name) == Some(name))
        };
        // An annotated name may be a mere stop on the way to names that the listeners do take.
        let is_taken = listeners.iter().any(|(_, own)| takes(own));
        for (listener, _) in listeners.iter().filter(|(_, own)| takes(own) || !is_taken) {
            entrance.add(
                parent.front,
                listener,
                listener.acceptance == Acceptance::Accepted,
            );
        }
        entrances.insert(name, entrance);
    }
    let exposed = subject.annotated_names("hostname", cluster.config, draft);
    let message = format!(
        "hostname would publish the address that its tunnel hides; rename it to {HOSTNAME}"
    );
    let hold = Hold::new(HoldCause::Invalid, message);
    for (name, entrance) in &entrances {
        let paths = if exposed.contains(name) {
            Err(hold.clone())
        } else {
            Ok(Vec::new())
        };
        entrance.ask(name, &paths, subject, cluster, draft);
    }
    for name in exposed {
        if !entrances.contains_key(&name) {
            draft.hold(name, hold.clone());
        }
    }
}
