//! Routes, whose names and addresses come from the listeners that have accepted them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use zonewright_core::{Hold, HoldCause, Name};

use super::acceptance::Acceptance;
use super::listener::{Listener, overlap};
use super::parent::{Parent, ParentRef, detached};
use super::tunnel::Entrance;
use crate::Idle;
use crate::annotations::{Annotations, mistyped};
use crate::annotations::{Rank, TEMPLATE};
use crate::draft::Draft;
use crate::json::{self, Body, shapes};
use crate::kinds::Condition;
use crate::kinds::tunnel::{self, Access, Choice, Exposure};
use crate::store::Cluster;
use crate::subject::{Object, Reader, Stop, Subject};
use crate::targets::Targets;

shapes! {
    struct Spec {
        hostnames: Vec<String>,
        parent_refs: Vec<ParentRef>,
    }

    struct Status {
        parents: Vec<ParentStatus>,
    }

    struct ParentStatus {
        parent_ref: ParentRef,
        conditions: Vec<Condition>,
    }
}

/// One of `spec.parentRefs`, and its controller's answer.
struct Attachment {
    parent: ParentRef,
    acceptance: Acceptance,
}

pub(super) fn read(object: &Object) -> Result<Reader, Stop> {
    let Body { spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
    let attachments = spec.parent_refs.into_iter().map(|parent| {
        let acceptance = answer(&parent, &status.parents, object);
        Attachment { parent, acceptance }
    });
    let attachments: Vec<_> = attachments.collect();
    let hostnames = spec.hostnames;
    let paths = if object.config.dialect().has_tunnels {
        tunnel::paths(object.json)
    } else {
        Ok(Vec::new())
    };
    Ok(Box::new(move |subject, cluster, draft| {
        let mut evaluation = RouteEvaluation {
            hostnames: &hostnames,
            paths: &paths,
            subject,
            cluster,
            targets: BTreeMap::new(),
            tunnelled: BTreeMap::new(),
            annotations: None,
        };
        let mut idle = Idle::Detached("it has no parentRefs".into());
        for attachment in &attachments {
            match evaluation.attach(attachment, draft) {
                Ok(()) => {
                    idle = Idle::Detached(
                        "no listener that admits it shares a hostname with it".into(),
                    )
                }
                Err(Stop::Idle(reason)) => idle = reason,
                Err(held) => return Err(held),
            }
        }
        evaluation.finish(draft);
        if draft.is_empty() {
            Err(idle.into())
        } else {
            Ok(())
        }
    }))
}

/// Status for another listener is left over from before an edit, and says nothing of this one.
fn answer(parent: &ParentRef, statuses: &[ParentStatus], route: &Object) -> Acceptance {
    fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
        one.is_none() || other.is_none() || one == other
    }
    let home = &*route.namespace;
    let ranked = statuses.iter().filter_map(
        |ParentStatus {
             parent_ref: other,
             conditions,
         }| {
            let concerns_it = other.target(home) == parent.target(home)
                && agree(&other.section_name, &parent.section_name)
                && agree(&other.port, &parent.port);
            let is_exact = (&other.section_name, other.port) == (&parent.section_name, parent.port);
            concerns_it.then(|| {
                (
                    is_exact,
                    Acceptance::of(conditions, route.metadata.generation),
                )
            })
        },
    );
    ranked
        .max()
        .map(|(_, acceptance)| acceptance)
        .unwrap_or_default()
}

/// One evaluation of a route.
struct RouteEvaluation<'a> {
    hostnames: &'a [String],
    paths: &'a Result<Vec<String>, Hold>,
    subject: &'a Subject,
    cluster: &'a Cluster<'a>,
    targets: BTreeMap<Name, Vec<Rc<Targets>>>,
    /// Each by the first parent whose tunnel carries it. No other parent's address is published
    /// there.
    tunnelled: BTreeMap<Name, Entrance<'a>>,
    /// The settings in force: natively, with those of the first parent that gives a name.
    annotations: Option<Annotations>,
}

impl RouteEvaluation<'_> {
    fn attach(&mut self, attachment: &Attachment, draft: &mut Draft) -> Result<(), Stop> {
        let config = self.cluster.config;
        let namespace = self.subject.namespace();
        let [_, parent_kind, home, parent_name] = attachment.parent.target(namespace);
        let parent = Parent::find(&attachment.parent, namespace, self.cluster)?;
        let own = &self.subject.annotations;
        let inherited = self.cluster.inherited(&parent.annotations);
        let annotations = if config.dialect().routes_inherit_annotations {
            let rank = if parent_kind == "Gateway" {
                Rank::Gateway
            } else {
                Rank::ListenerSet
            };
            let lent = inherited.lent(rank, || format!("{parent_kind} {home}/{parent_name}"));
            parent.with_class(&own.over(&lent), self.cluster, draft)
        } else {
            own.clone()
        };
        let choice = parent.front.choice(&annotations, config)?;
        if choice.is_none() {
            self.stay_out_of_tunnel(attachment, &parent)?;
        }
        annotations.opt_out()?;
        if config.dialect().needs_opt_in && annotations.publish()?.is_none() && choice.is_none() {
            return Err(Idle::NotOptedIn(
                "zonewright.dev/publish: \"true\", on itself, its Gateway, its class or its Namespace",
            )
            .into());
        }
        if attachment.acceptance == Acceptance::NotAttached {
            return Err(detached(format!(
                "{parent_kind} {home}/{parent_name} has rejected it"
            )));
        }
        let chosen = if config.dialect().routes_inherit_annotations {
            &annotations
        } else {
            &inherited
        }
        .targets(config);
        let targets = Rc::new(chosen.unwrap_or_else(|| parent.addresses.clone()));
        let obstacle = attachment
            .acceptance
            .obstacle(&format!("{parent_kind} {home}/{parent_name}"), "it");
        let waiting = obstacle.map(|why| Rc::new(Targets::missing(why)));
        let (candidates, inherits) = self.candidates(&annotations, draft)?;
        let mut gives_names = false;
        for listener in parent
            .listeners
            .iter()
            .filter(|listener| attachment.points_at(listener))
        {
            if listener.takes(
                self.subject.blank.object.kind.name,
                home,
                namespace,
                self.cluster,
            )? {
                let waiting = waiting.clone().or_else(|| {
                    let obstacle = listener
                        .acceptance
                        .obstacle("the Gateway", "its ListenerSet's listener");
                    obstacle.map(|why| Rc::new(Targets::missing(why)))
                });
                let targets = waiting.as_ref().unwrap_or(&targets);
                for name in shared_names(listener, &candidates, inherits, draft) {
                    gives_names = true;
                    if let Some(choice) = &choice {
                        let new = || Entrance::new(choice, parent.front, &annotations);
                        self.tunnelled.entry(name).or_insert_with(new).add(
                            parent.front,
                            listener,
                            waiting.is_none(),
                        );
                        continue;
                    }
                    let known = self.targets.entry(name).or_default();
                    known.extend(
                        (!known.iter().any(|other| Rc::ptr_eq(other, targets)))
                            .then(|| targets.clone()),
                    );
                }
            }
        }
        if gives_names {
            self.take_settings(annotations)
        } else {
            Ok(())
        }
    }

    /// A listener's own hostname would otherwise carry the route's requests.
    fn stay_out_of_tunnel(&self, attachment: &Attachment, parent: &Parent) -> Result<(), Stop> {
        let Ok(Some(choice)) = Choice::read(
            parent.front.annotations,
            parent.front.namespace,
            self.cluster.config,
        ) else {
            return Ok(());
        };
        let kind = self.subject.blank.object.kind.name;
        let namespace = self.subject.namespace();
        let [_, _, home, _] = attachment.parent.target(namespace);
        let own: Vec<_> = self
            .hostnames
            .iter()
            .filter_map(|hostname| Name::parse(hostname).ok())
            .collect();
        let mut blocked = BTreeSet::new();
        for listener in parent.listeners.iter().filter(|listener| {
            attachment.points_at(listener) && listener.scheme_and_port().is_some()
        }) {
            if !listener.takes(kind, home, namespace, self.cluster)? {
                continue;
            }
            match Name::parse(&listener.hostname) {
                Ok(hostname) if self.hostnames.is_empty() => blocked.extend([hostname]),
                Ok(hostname) => blocked.extend(
                    own.iter()
                        .filter_map(|name| overlap(name, &hostname))
                        .cloned(),
                ),
                Err(_) => blocked.extend(own.iter().cloned()),
            }
        }
        for hostname in blocked {
            self.cluster.expose(Exposure {
                tunnel: choice.tunnel.clone(),
                on_demand: false,
                hostname,
                access: Access::Blocked(self.paths.clone().unwrap_or_default()),
            });
        }
        Ok(())
    }

    /// An object has one list of views, and one parent's address must not show in another's view.
    fn take_settings(&mut self, annotations: Annotations) -> Result<(), Stop> {
        let views = annotations.list("view");
        let first = self.annotations.get_or_insert(annotations);
        if first.list("view") == views {
            return Ok(());
        }
        let message = "its parents have different views; use one route for each, or annotate the \
                       route's own view";
        Err(Hold::new(HoldCause::Invalid, message).into())
    }

    /// The names that the route offers, and whether it also takes those of its listeners.
    fn candidates(
        &self,
        annotations: &Annotations,
        draft: &mut Draft,
    ) -> Result<(Vec<Name>, bool), Hold> {
        let config = self.cluster.config;
        let key = "gateway-hostname-source";
        let (defined, annotated) =
            match annotations.get(key).map(str::to_ascii_lowercase).as_deref() {
                Some("defined-hosts-only") => (true, false),
                Some("annotation-only") => (false, true),
                Some(other) if config.dialect().holds_on_typos => {
                    return Err(mistyped(
                        key,
                        other,
                        "annotation-only or defined-hosts-only",
                    ));
                }
                _ => (true, true),
            };
        let mut names = Vec::new();
        if defined {
            names.extend(draft.names(self.hostnames, "spec.hostnames"));
            names.extend(
                self.subject
                    .template_names(!self.hostnames.is_empty(), config, draft),
            );
        }
        if annotated {
            names.extend(self.subject.annotated_names("hostname", config, draft));
        }
        names.retain(|name| {
            !name.as_str().contains('_') && name.as_str().parse::<IpAddr>().is_err()
        });
        Ok((
            names,
            defined
                && annotated
                && self.hostnames.is_empty()
                && annotations.get(TEMPLATE).is_none(),
        ))
    }

    fn finish(mut self, draft: &mut Draft) {
        let Some(annotations) = self.annotations else {
            return;
        };
        draft.heed(&annotations);
        let settings = annotations.settings(self.cluster.config);
        for (name, entrance) in &self.tunnelled {
            self.targets.remove(name);
            entrance.ask(name, self.paths, self.subject, self.cluster, draft);
        }
        for (name, targets) in self.targets {
            if draft.is_full() {
                return;
            }
            draft.point(
                &[name],
                &Targets::union(targets.into_iter().map(Rc::unwrap_or_clone), "its Gateway"),
                &settings,
            );
        }
    }
}

impl Attachment {
    fn points_at(&self, listener: &Listener) -> bool {
        listener.is_attached()
            && self
                .parent
                .section_name
                .as_ref()
                .is_none_or(|section| *section == listener.name)
            && self.parent.port.is_none_or(|port| port == listener.port)
    }
}

fn shared_names(
    listener: &Listener,
    candidates: &[Name],
    inherits: bool,
    draft: &mut Draft,
) -> Vec<Name> {
    if listener.hostname.is_empty() {
        return candidates.to_vec();
    }
    let Some(own) = draft.name(&listener.hostname, "its listener") else {
        return Vec::new();
    };
    candidates
        .iter()
        .filter_map(|name| overlap(name, &own))
        .chain(inherits.then_some(&own))
        .cloned()
        .collect()
}
