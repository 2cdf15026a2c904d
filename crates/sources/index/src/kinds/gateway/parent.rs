//! Gateways and ListenerSets: what routes attach to, and natively askers of their own.

use zonewright_core::Hold;

use super::acceptance::Acceptance;
use super::listener::{Admission, Listener};
use super::{GATEWAY, GROUP, LISTENER_SET, tunnel};
use crate::annotations::Annotations;
use crate::annotations::{Publish, Rank};
use crate::draft::Draft;
use crate::json::{self, Body, shapes};
use crate::kinds::Condition;
use crate::kinds::class;
use crate::kinds::tunnel::Front;
use crate::store::{Cluster, Collection, Referent};
use crate::subject::{Object, Reader, Stop, Subject};
use crate::targets::Targets;
use crate::{Config, Idle};

shapes! {
    struct Spec {
        gateway_class_name: String,
        listeners: Vec<Listener>,
        allowed_listeners: Admission,
        parent_ref: ParentRef,
    }

    struct Status {
        addresses: Vec<Address>,
        conditions: Vec<Condition>,
        listeners: Vec<ListenerStatus>,
    }

    struct Address {
        r#type: String,
        value: String,
    }

    struct ListenerStatus {
        name: String,
        conditions: Vec<Condition>,
    }

    #[derive(PartialEq)]
    pub(super) struct ParentRef {
        group: Option<String>,
        kind: Option<String>,
        namespace: Option<String>,
        name: String,
        pub section_name: Option<String>,
        pub port: Option<u16>,
    }
}

impl ParentRef {
    /// Its group, kind, namespace and name, for an object in `home`.
    pub fn target<'a>(&'a self, home: &'a str) -> [&'a str; 4] {
        let or = |given: &'a Option<String>, default| {
            given
                .as_deref()
                .filter(|text| !text.is_empty())
                .unwrap_or(default)
        };
        [
            or(&self.group, GROUP),
            or(&self.kind, GATEWAY.name),
            or(&self.namespace, home),
            &self.name,
        ]
    }
}

#[derive(PartialEq)]
pub(super) struct Gateway {
    namespace: String,
    name: String,
    class: String,
    annotations: Annotations,
    listeners: Vec<Listener>,
    allowed_listeners: Admission,
    addresses: Targets,
}

impl Referent for Gateway {
    const COLLECTION: Collection = Collection::Gateway;
}

#[derive(PartialEq)]
pub(super) struct ListenerSet {
    annotations: Annotations,
    listeners: Vec<Listener>,
    gateway: ParentRef,
    acceptance: Acceptance,
}

impl Referent for ListenerSet {
    const COLLECTION: Collection = Collection::ListenerSet;
}

/// A Gateway, or a ListenerSet together with its Gateway.
pub(super) struct Parent<'a> {
    /// A ListenerSet's own over its Gateway's.
    pub annotations: Annotations,
    pub listeners: &'a [Listener],
    pub addresses: &'a Targets,
    class: &'a str,
    pub front: Front<'a>,
    /// Why the Gateway refuses the ListenerSet.
    refusal: Option<String>,
}

impl<'a> Parent<'a> {
    /// `annotations` with those of the Gateway's class, which the draft goes by from now on.
    pub fn with_class(
        &self,
        annotations: &Annotations,
        cluster: &Cluster,
        draft: &mut Draft,
    ) -> Annotations {
        let of_class = class::of_gateway(self.class, cluster).map_err(|hold| draft.doubt(hold));
        let annotations = annotations.over(&of_class.unwrap_or_default());
        draft.heed(&annotations);
        annotations
    }

    pub fn find(reference: &ParentRef, home: &str, cluster: &Cluster<'a>) -> Result<Self, Stop> {
        match reference.target(home) {
            [GROUP, "Gateway", namespace, name] => {
                Ok(find_gateway(namespace, name, cluster)?.as_parent())
            }
            [GROUP, "ListenerSet", namespace, name] if cluster.config.gateway_listener_sets => {
                let set = cluster.get::<ListenerSet>(namespace, name)?;
                set.ok_or_else(|| {
                    detached(format!("ListenerSet {namespace}/{name} does not exist"))
                })?
                .as_parent(namespace, cluster)
            }
            [GROUP, "ListenerSet", ..] => Err(Idle::NotOptedIn("--gateway-listener-sets").into()),
            [_, kind, ..] => Err(detached(format!("its parent is a {kind}, not a Gateway"))),
        }
    }
}

pub(super) fn detached(reason: String) -> Stop {
    Idle::Detached(reason).into()
}

fn find_gateway<'a>(
    namespace: &str,
    name: &str,
    cluster: &Cluster<'a>,
) -> Result<&'a Gateway, Stop> {
    let gateway = cluster.get::<Gateway>(namespace, name)?;
    gateway.ok_or_else(|| {
        detached(format!(
            "Gateway {namespace}/{name} is gone, or a --gateway-* flag leaves it out"
        ))
    })
}

impl Gateway {
    fn read(object: &Object) -> Result<Self, Hold> {
        let Body { mut spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
        for listener in &mut spec.listeners {
            // Not every implementation reports on each listener, so only a refusal counts.
            let entry = status
                .listeners
                .iter()
                .find(|entry| entry.name == listener.name);
            listener.acceptance = match entry
                .map(|entry| Acceptance::of(&entry.conditions, object.metadata.generation))
            {
                Some(refused @ Acceptance::Refused(_)) => refused,
                _ => Acceptance::Accepted,
            };
        }
        let field = format!(
            "status.addresses of Gateway {}/{}",
            object.namespace, object.metadata.name
        );
        Ok(Self {
            namespace: object.namespace.to_string(),
            name: object.metadata.name.clone(),
            class: spec.gateway_class_name,
            annotations: object.annotations.clone(),
            listeners: spec.listeners,
            allowed_listeners: spec.allowed_listeners,
            addresses: Targets::parse(
                // A NamedAddress, or an implementation's own type, is no host name.
                status
                    .addresses
                    .iter()
                    .filter(|address| {
                        matches!(address.r#type.as_str(), "" | "IPAddress" | "Hostname")
                    })
                    .map(|address| &address.value),
                &field,
            ),
        })
    }

    fn as_parent(&self) -> Parent<'_> {
        let front = Front {
            namespace: &self.namespace,
            name: &self.name,
            annotations: &self.annotations,
        };
        Parent {
            annotations: self.annotations.clone(),
            listeners: &self.listeners,
            addresses: &self.addresses,
            class: &self.class,
            front,
            refusal: None,
        }
    }
}

impl ListenerSet {
    fn read(object: &Object) -> Result<Self, Hold> {
        let Body { mut spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
        let generation = object.metadata.generation;
        let acceptance = Acceptance::of(&status.conditions, generation);
        for listener in &mut spec.listeners {
            let entry = status
                .listeners
                .iter()
                .find(|entry| entry.name == listener.name);
            listener.acceptance = match acceptance {
                Acceptance::Accepted => entry
                    .map(|entry| Acceptance::of(&entry.conditions, generation))
                    .unwrap_or_default(),
                _ => acceptance.clone(),
            };
        }
        Ok(Self {
            annotations: object.annotations.clone(),
            listeners: spec.listeners,
            gateway: spec.parent_ref,
            acceptance,
        })
    }

    fn as_parent<'a>(&'a self, namespace: &str, cluster: &Cluster<'a>) -> Result<Parent<'a>, Stop> {
        let [_, _, home, name] = self.gateway.target(namespace);
        let gateway = find_gateway(home, name, cluster)?;
        if !gateway
            .allowed_listeners
            .admits("None", home, namespace, cluster)?
        {
            return Err(detached(format!(
                "Gateway {home}/{name} allows no {} from {namespace}",
                LISTENER_SET.name
            )));
        }
        if self.acceptance == Acceptance::NotAttached {
            return Err(detached(format!(
                "Gateway {home}/{name} has rejected the ListenerSet"
            )));
        }
        let annotations = self.annotations.over(
            &gateway
                .annotations
                .lent(Rank::Gateway, || format!("Gateway {home}/{name}")),
        );
        let refusal = self
            .acceptance
            .obstacle(&format!("Gateway {home}/{name}"), "the ListenerSet");
        let refusal = refusal.filter(|_| matches!(self.acceptance, Acceptance::Refused(_)));
        Ok(Parent {
            annotations,
            refusal,
            listeners: &self.listeners,
            ..gateway.as_parent()
        })
    }
}

fn is_deleting(object: &Object) -> bool {
    object.config.dialect().heeds_deletion_timestamps
        && object.metadata.deletion_timestamp.is_some()
}

fn is_chosen(object: &Object) -> bool {
    let Config {
        gateway_name,
        gateway_namespace,
        gateway_label_filter,
        ..
    } = object.config;
    gateway_name
        .as_ref()
        .is_none_or(|name| *name == object.metadata.name)
        && gateway_namespace
            .as_deref()
            .is_none_or(|namespace| *namespace == *object.namespace)
        && gateway_label_filter.matches(&object.metadata.labels)
}

pub(super) fn gateway(object: &Object) -> Result<Option<Gateway>, Hold> {
    (is_chosen(object) && !is_deleting(object))
        .then(|| Gateway::read(object))
        .transpose()
}

pub(super) fn listener_set(object: &Object) -> Result<Option<ListenerSet>, Hold> {
    (!is_deleting(object))
        .then(|| ListenerSet::read(object))
        .transpose()
}

pub(super) fn read_gateway(object: &Object) -> Result<Reader, Stop> {
    if !is_chosen(object) {
        return Err(Idle::Filtered("a --gateway-* flag").into());
    }
    let gateway = Gateway::read(object)?;
    Ok(Box::new(move |subject, cluster, draft| {
        ask(&gateway.as_parent(), subject, cluster, draft)
    }))
}

pub(super) fn read_listener_set(object: &Object) -> Result<Reader, Stop> {
    let set = ListenerSet::read(object)?;
    Ok(Box::new(move |subject, cluster, draft| {
        ask(
            &set.as_parent(subject.namespace(), cluster)?,
            subject,
            cluster,
            draft,
        )
    }))
}

fn ask(
    parent: &Parent,
    subject: &Subject,
    cluster: &Cluster,
    draft: &mut Draft,
) -> Result<(), Stop> {
    let annotations = &parent.with_class(
        &subject.annotations.over(&parent.annotations),
        cluster,
        draft,
    );
    annotations.opt_out()?;
    let config = cluster.config;

    if let Some(choice) = parent.front.choice(annotations, config)? {
        tunnel::ask_for_listeners(&choice, parent, subject, cluster, draft);
        return Ok(());
    }
    let settings = annotations.settings(config);
    let addresses = || {
        annotations
            .targets(config)
            .unwrap_or_else(|| parent.addresses.clone())
    };
    let targets = parent
        .refusal
        .as_ref()
        .map_or_else(addresses, Targets::missing);
    let names = subject.annotated_names("hostname", config, draft);
    draft.point(&names, &targets, &settings);
    if annotations.publish()? != Some(Publish::Yes) {
        return if draft.is_empty() {
            Err(Idle::needs_hostname_or_publish().into())
        } else {
            Ok(())
        };
    }
    for listener in parent
        .listeners
        .iter()
        .filter(|listener| listener.is_attached())
    {
        let names = draft.names(std::slice::from_ref(&listener.hostname), "spec.listeners");
        let waiting = listener
            .acceptance
            .obstacle("its Gateway", "the listener")
            .map(Targets::missing);
        draft.point(&names, waiting.as_ref().unwrap_or(&targets), &settings);
    }
    Ok(())
}
