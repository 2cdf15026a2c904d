//! An object in its part as an asker.

use std::sync::Arc;

use zonewright_core::{Hold, Name, Request};

use crate::annotations::Annotations;
use crate::draft::Draft;
use crate::json::Metadata;
use crate::pipeline::Pipeline;
use crate::store::View;
use crate::{Config, Idle};

/// An object as it arrives.
pub(crate) struct Object<'a> {
    pub json: &'a str,
    pub metadata: Metadata,
    pub namespace: Arc<str>,
    pub annotations: Annotations,
    pub config: &'a Config,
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
pub(crate) type Asker = Box<dyn Fn(&Subject, &View, &mut Draft) -> Result<(), Stop> + Send + Sync>;

/// What every asker knows of itself.
pub(crate) struct Subject {
    /// A request for nothing, which says who asks.
    pub blank: Request,
    pub annotations: Annotations,
}

impl Subject {
    pub fn annotated_names(&self, key: &str, config: &Config, draft: &mut Draft) -> Vec<Name> {
        if config.ignore_hostname_annotation {
            return Vec::new();
        }
        draft.names(&self.annotations.list(key), &format!("the {key} annotation"))
    }

    pub fn evaluate(&self, asker: &Asker, view: &View, pipeline: &Pipeline) -> Result<Request, Idle> {
        let mut draft = Draft::default();
        if view.config.is_native() {
            draft.zones.views = self.annotations.list("view");
        }
        let idle = match asker(self, view, &mut draft) {
            Ok(()) => draft.is_empty().then_some(Idle::NoHostname),
            Err(Stop::Idle(idle)) => Some(idle),
            Err(Stop::Held(hold)) => {
                draft.unlisted = Some(hold);
                None
            }
        };
        let request = pipeline.finish(draft, self.blank.clone(), view.config);
        let asks = !request.verdicts.is_empty() || request.hold_on_unlisted().is_some();
        if asks || (request.authored && idle != Some(Idle::Derived)) {
            return Ok(request);
        }
        Err(idle.unwrap_or(Idle::Filtered("--target-net-filter or --exclude-target-net")))
    }
}
