//! A zone that another replica serves, and its passing from one replica to the next.

use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Outcome, Reason};

use super::{Part, Zone};
use crate::state::World;
use crate::subscription::News;
use crate::{Backend, Verify, ZoneMode, ZoneSetup};

/// How long a departure still counts as witnessed if the zone comes to us. We never see its records go.
const DEPARTURES_KEPT: Duration = Duration::from_secs(600);

impl Zone {
    /// Takes on the setup's duty, and strikes from the setup what that rules out.
    pub(super) fn take_duty(&mut self, setup: &mut ZoneSetup, news: &News) {
        if setup.mode == ZoneMode::Standby {
            setup.backend = Backend::Waiting(Outcome::new(Reason::Pending, "this replica does not serve the zone"));
            setup.verify = Verify::Off;
        }
        if std::mem::replace(&mut self.mode, setup.mode) == setup.mode {
            return;
        }
        match setup.mode {
            ZoneMode::Standby => self.keep_only_askers(setup),
            ZoneMode::Write => self.distrust_mirror(),
            ZoneMode::ReadOnly => {}
        }
        self.announce_all(news);
    }

    fn keep_only_askers(&mut self, setup: &ZoneSetup) {
        let blank = Self { post: self.post.clone(), config: self.config.clone(), ..Self::new(setup) };
        let old = std::mem::replace(self, blank);
        (self.pace.is_calling, self.pace.is_calling_to_write) = (old.pace.is_calling, old.pace.is_calling_to_write);
        for (name, slot) in old.slots {
            slot.askers.iter().for_each(|asker| self.place(&name, &asker.request, asker.part, false));
        }
    }

    /// Whether a write is in flight to a provider outside this process.
    pub fn is_writing_elsewhere(&self) -> bool {
        self.pace.is_calling_to_write && !self.capabilities.in_process
    }

    /// Stands in for planning, which is what drops an asker that has gone. Returns when it is next due.
    pub(super) fn forget_departures(&mut self, world: &World<'_>) -> Option<Instant> {
        while self.timers.first().is_some_and(|(at, _)| *at <= world.now)
            && let Some((_, name)) = self.timers.pop_first()
        {
            let Some(slot) = self.slots.get_mut(&name) else { continue };
            slot.askers.retain(|asker| {
                let object = &asker.request.object;
                let is_leaving = || world.state.objects.get(object).is_some_and(|known| known.request.deleting);
                matches!(asker.part, Part::Asks(_)) || is_leaving()
            });
            if slot.askers.is_empty() {
                self.slots.swap_remove(&name);
            }
            self.dirty.insert(name);
        }
        for name in std::mem::take(&mut self.dirty) {
            if self.askers(&name).iter().any(|asker| matches!(asker.part, Part::Gone(_))) {
                self.timers.insert((world.now + DEPARTURES_KEPT, name));
            }
        }
        self.timers.first().map(|(at, _)| *at)
    }
}
