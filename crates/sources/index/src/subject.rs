//! An object in its part as an asker.

use std::sync::Arc;

use zonewright_core::{DesiredRecords, Hold, Interner, Name};

use crate::Source;
use crate::annotations::TEMPLATE;
use crate::annotations::{Annotations, Settings};
use crate::draft::Draft;
use crate::heritage::{self, Lineage};
use crate::json::Metadata;
use crate::pipeline::Pipeline;
use crate::store::Cluster;
use crate::targets::Targets;
use crate::template::Templated;
use crate::{Config, Idle};

/// An object as it arrives.
pub(crate) struct Object<'a> {
    pub json: &'a str,
    pub metadata: Metadata,
    pub namespace: Arc<str>,
    pub annotations: Annotations,
    pub config: &'a Config,
    pub texts: &'a Interner<str>,
}

/// Why reading or evaluating an object ended early.
pub(crate) enum Stop {
    Idle(Idle),
    /// Its names cannot be worked out.
    Held(Hold),
}

impl From<Idle> for Stop {
    fn from(idle: Idle) -> Self {
        Self::Idle(idle)
    }
}

impl From<Hold> for Stop {
    fn from(hold: Hold) -> Self {
        Self::Held(hold)
    }
}

/// Works out what one object asks for. It owns just the fields that it needs.
pub(crate) type Reader =
    Box<dyn Fn(&Subject, &Cluster, &mut Draft) -> Result<(), Stop> + Send + Sync>;

/// What every asker knows of itself.
#[derive(Clone)]
pub(crate) struct Subject {
    /// Names the object, and has no names yet.
    pub blank: DesiredRecords,
    pub annotations: Annotations,
    pub templated: Option<Arc<Templated>>,
    pub lineage: Lineage,
}

impl Subject {
    pub fn namespace(&self) -> &str {
        &self.blank.object.namespace
    }

    pub fn name(&self) -> &str {
        &self.blank.object.name
    }

    /// What `hostname-template` or `--fqdn-template` gives, if the object has no names `so_far` or
    /// templates add to them.
    pub fn template_names(&self, so_far: bool, config: &Config, draft: &mut Draft) -> Vec<Name> {
        if !so_far
            && config.dialect().inherits_settings
            && draft.annotations.get(TEMPLATE).is_some()
        {
            let texts = heritage::templated(&draft.annotations, self.name(), self.namespace());
            let texts = draft.or_hold(&texts);
            return draft.names(texts, &format!("what the {TEMPLATE} annotation gives"));
        }
        let templated = self
            .templated
            .as_ref()
            .filter(|_| config.combine_fqdn_annotation || !so_far);
        let texts = templated
            .map(|templated| draft.or_hold(&templated.names))
            .unwrap_or_default();
        draft.names(texts, "the output of --fqdn-template")
    }

    /// Adds what `--fqdn-target-template` gives, if the object has given no records or templates
    /// add to them.
    pub fn add_template_pairs(
        &self,
        settings: &Result<Settings, Hold>,
        config: &Config,
        draft: &mut Draft,
    ) {
        let Some(templated) = self
            .templated
            .as_ref()
            .filter(|_| config.combine_fqdn_annotation || draft.is_barren())
        else {
            return;
        };
        let field = "the output of --fqdn-target-template";
        for (host, target) in draft
            .or_hold(&templated.pairs)
            .iter()
            .filter_map(|pair| pair.split_once(':'))
        {
            let names = draft.names(&[host.trim().to_owned()], field);
            draft.point(&names, &Targets::parse([target.trim()], field), settings);
        }
    }

    /// Adds the pairs, and then the templates' names with the templates' targets.
    pub fn add_templates(
        &self,
        settings: &Result<Settings, Hold>,
        config: &Config,
        draft: &mut Draft,
    ) {
        self.add_template_pairs(settings, config, draft);
        let Some(templated) = self
            .templated
            .as_ref()
            .filter(|_| !config.target_templates.is_empty())
        else {
            return;
        };
        let names = self.template_names(!draft.is_barren(), config, draft);
        let field = "the output of --target-template";
        let targets = templated
            .targets
            .clone()
            .map_or_else(Targets::held, |texts| Targets::parse(texts, field));
        draft.point(&names, &targets, settings);
    }

    pub fn annotated_names(&self, key: &str, config: &Config, draft: &mut Draft) -> Vec<Name> {
        if config.ignore_hostname_annotation {
            return Vec::new();
        }
        draft.names(
            &self.annotations.list(key),
            &format!("the {key} annotation"),
        )
    }

    pub fn evaluate(
        &self,
        reader: &Reader,
        cluster: &Cluster,
        pipeline: &Pipeline,
    ) -> Result<DesiredRecords, Idle> {
        let mut draft = Draft::default();
        let inherited = self
            .lineage
            .inherited(self.namespace(), cluster)
            .unwrap_or_else(|hold| {
                draft.doubt(hold);
                Annotations::default()
            });
        let heir = (!inherited.is_empty()).then(|| Self {
            annotations: self.annotations.over(&inherited),
            ..self.clone()
        });
        let subject = heir.as_ref().unwrap_or(self);
        draft.heed(&subject.annotations);
        // A Gateway or its class may say otherwise than the Namespace.
        let has_a_gateway = self
            .blank
            .object
            .kind
            .source
            .starts_with(Source::Gateway.as_str());
        let opted_in = if has_a_gateway {
            Ok(())
        } else {
            subject.annotations.opt_out()
        };
        let idle = match opted_in.and_then(|()| reader(subject, cluster, &mut draft)) {
            Ok(()) => draft.is_empty().then_some(Idle::NoHostname),
            Err(Stop::Idle(idle)) => Some(idle),
            Err(Stop::Held(hold)) => {
                draft.hold_all = Some(hold);
                None
            }
        };
        let desired = pipeline.finish(draft, self.blank.clone(), cluster.config);
        let asks = !desired.intents.is_empty() || desired.hold_on_unlisted().is_some();
        if asks || desired.authored {
            return Ok(desired);
        }
        Err(idle.unwrap_or(Idle::Filtered(
            "--target-net-filter or --exclude-target-net",
        )))
    }
}
