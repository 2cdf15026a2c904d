//! Reads an arriving object once, and keeps only what is needed of it.

use std::sync::Arc;

use zonewright_core::{DesiredRecords, Hold, Interner, ObjectRef};

use super::dependents::Dependent;
use super::edits::Authored;
use crate::annotations::Annotations;
use crate::heritage::Lineage;
use crate::json::{self, Metadata};
use crate::kinds::records::{is_derived, retains};
use crate::kinds::{Asks, Feed};
use crate::pipeline::Pipeline;
use crate::store::{Broken, Cluster, Store, Stored, unreadable};
use crate::subject::{Object, Reader, Stop, Subject};
use crate::template::Templates;
use crate::{Config, Idle, Source};

/// An object on its way into the index.
pub(super) struct Item {
    pub namespace: Arc<str>,
    pub name: Box<str>,
    pub referent: Option<Stored>,
    pub asking: Asking,
    pub authored: Authored,
}

pub(super) enum Asking {
    Nothing,
    /// It depends on no other object.
    Settled(Arc<DesiredRecords>),
    Dependent(Box<Dependent>),
}

pub(super) struct Intake {
    pub config: Config,
    pub pipeline: Pipeline,
    pub templates: Option<Templates>,
    pub texts: Interner<str>,
}

/// An object with its metadata read, or the reason why that failed.
pub(super) struct Arrival<'a> {
    pub object: Object<'a>,
    fault: Option<Hold>,
}

impl Intake {
    pub fn open<'a>(&'a self, feed: &Feed, json: &'a str) -> Result<Arrival<'a>, Idle> {
        let (metadata, fault) = json::metadata(json);
        if metadata.name.is_empty() {
            return Err(Idle::Nameless);
        }
        let namespace = self.texts.share(match metadata.namespace.as_str() {
            _ if !feed.resource.namespaced => "",
            // Only a manifest in a file can lack its namespace.
            "" if !feed.resource.kind.is_empty() => "default",
            namespace => namespace,
        });
        let annotations = Annotations::read(&metadata.annotations, &self.config);
        Ok(Arrival {
            object: Object {
                json,
                metadata,
                namespace,
                annotations,
                config: &self.config,
                texts: &self.texts,
            },
            fault,
        })
    }

    pub fn digest(&self, feed: &Feed, version: &'static str, arrival: Arrival) -> Item {
        let namespace = arrival.object.namespace.clone();
        let name = Box::from(arrival.object.metadata.name.as_str());
        let referent = feed.refers.as_ref().and_then(|(_, read)| {
            arrival
                .fault
                .clone()
                .map_or_else(|| read(&arrival.object), Err)
                .unwrap_or_else(|fault| {
                    let message = format!("in {} {name}, {}", feed.resource.kind, fault.message);
                    Some(Box::new(Broken(unreadable(message))))
                })
        });
        let authored = feed
            .asks
            .map(|_| Authored::of(&arrival.object))
            .unwrap_or_default();
        let has_older = feed.asks.is_some() && arrival.object.annotations.older().is_some();
        let json = arrival.object.json;
        let mut reader = self.reader(feed, version, arrival);
        if has_older {
            let newer = self.open(feed, json).and_then(|mut arrival| {
                arrival.object.annotations = arrival.object.annotations.without_older();
                self.reader(feed, version, arrival)
            });
            reader = Dependent::of_both(reader, newer);
        }
        let asking = reader.map_or(Asking::Nothing, |reader| self.settle(reader));
        Item {
            namespace,
            name,
            referent,
            asking,
            authored,
        }
    }

    /// Tries the asker against an empty store: if it looks at nothing there, its answer is final.
    fn settle(&self, dependent: Dependent) -> Asking {
        let nothing = Store::default();
        let cluster = Cluster::new(&self.config, &nothing);
        let desired = dependent.evaluate(&cluster, &self.pipeline);
        if !cluster.into_reads().topics.is_empty() {
            return Asking::Dependent(Box::new(dependent));
        }
        desired.map_or(Asking::Nothing, |desired| {
            Asking::Settled(Arc::new(desired))
        })
    }

    pub fn reader(
        &self,
        feed: &Feed,
        version: &'static str,
        arrival: Arrival,
    ) -> Result<Dependent, Idle> {
        let Arrival { object, fault } = arrival;
        let asks = feed.asks.ok_or(Idle::NotASource)?;
        let authored = asks.source == Source::DnsRecord;
        if authored && is_derived(object.json) {
            return Err(Idle::Derived);
        }
        let only = self
            .config
            .namespace
            .as_deref()
            .filter(|_| asks.source != Source::Gloo);
        if !object.namespace.is_empty() && only.is_some_and(|only| *only != *object.namespace) {
            return Err(Idle::Filtered("--namespace"));
        }
        let read = fault.map_or_else(
            || admit(&object, asks).and_then(|()| (asks.read)(&object)),
            |fault| Err(fault.into()),
        );
        let reader: Reader = match read {
            Ok(reader) => reader,
            Err(Stop::Held(hold)) => Box::new(move |_, _, _| Err(hold.clone().into())),
            Err(Stop::Idle(Idle::OptedOut(_))) if authored => Box::new(|_, _, _| Ok(())),
            Err(Stop::Idle(idle)) => return Err(idle),
        };
        let templated = self
            .templates
            .as_ref()
            .and_then(|templates| templates.render(&object, asks, version));
        let lineage = Lineage::of(&object, asks.kind);
        let mut blank = blank_records(
            ObjectRef::new(asks.kind, object.namespace, object.metadata.name.as_str()),
            &object.metadata,
        );
        blank.version = version;
        blank.authored = authored;
        blank.retain = authored && retains(object.json);
        blank.deleting &= self.config.dialect().heeds_deletion_timestamps;
        Ok(Dependent {
            subject: Subject {
                blank,
                annotations: object.annotations,
                templated,
                lineage,
            },
            reader,
            newer: None,
        })
    }
}

fn blank_records(object: ObjectRef, metadata: &Metadata) -> DesiredRecords {
    let created = metadata
        .creation_timestamp
        .as_ref()
        .and_then(|text| text.parse::<jiff::Timestamp>().ok());
    DesiredRecords {
        uid: metadata.uid.as_str().into(),
        created: created.map_or(0, jiff::Timestamp::as_second),
        generation: metadata.generation,
        deleting: metadata.deletion_timestamp.is_some(),
        ..DesiredRecords::new(object)
    }
}

/// The checks that every kind shares.
fn admit(object: &Object, asks: Asks) -> Result<(), Stop> {
    let Object {
        metadata,
        annotations,
        config,
        ..
    } = object;
    if !config.label_filter.matches(&metadata.labels) {
        return Err(Idle::Filtered("--label-filter").into());
    }
    if !config.annotation_filter.matches(&metadata.annotations) {
        return Err(Idle::Filtered("--annotation-filter").into());
    }
    let heeds_controller = !matches!(
        asks.source,
        Source::DnsRecord | Source::Crd | Source::Ambassador
    );
    match annotations.get("controller").filter(|_| heeds_controller) {
        None | Some("dns-controller") => {}
        Some("zonewright") if config.dialect().answers_to_zonewright => {}
        Some(other) => return Err(Idle::OtherController(zonewright_core::excerpt(other)).into()),
    }
    annotations.opt_out()
}
