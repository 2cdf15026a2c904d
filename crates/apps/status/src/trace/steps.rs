//! A trace in words, link by link.

use serde::Serialize;
use zonewright_core::{Reason, Severity};

use super::{Answer, Stored, Trace, Zone};
use crate::Health;
use crate::row::served_state;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Link {
    Source,
    Zone,
    Provider,
    NameServers,
}

impl Link {
    pub fn title(self) -> &'static str {
        match self {
            Self::Source => "Source",
            Self::Zone => "Zone",
            Self::Provider => "Provider",
            Self::NameServers => "Name servers",
        }
    }

    pub fn noun(self) -> String {
        self.title().to_lowercase()
    }
}

pub struct Step {
    pub link: Link,
    /// Links after the first broken one are neutral.
    pub health: Health,
    pub lines: Vec<Line>,
}

pub enum Line {
    /// An object, a zone, a provider or a server.
    Subject(String),
    /// A fact about the subject before it.
    Detail(String),
}

use Line::{Detail, Subject};

impl Trace {
    pub fn steps(&self) -> [Step; 4] {
        let diagnosis = self.diagnosis();
        let is_verified = self.winner().is_some_and(|asker| served_state(&asker.served).is_some());
        let step = |link, lines| {
            let health = match diagnosis.link {
                Some(broken) if link == broken => diagnosis.health,
                Some(broken) if link > broken => Health::Neutral,
                _ if link == Link::NameServers && !is_verified => Health::Neutral,
                _ => Health::Good,
            };
            Step { link, health, lines }
        };
        [
            step(Link::Source, self.source_lines()),
            step(Link::Zone, self.zone_lines()),
            step(Link::Provider, self.zones.iter().flat_map(|zone| self.provider_lines(zone)).collect()),
            step(Link::NameServers, self.server_lines()),
        ]
    }

    fn source_lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for asker in &self.askers {
            lines.push(Subject(asker.object.clone()));
            lines.extend(asker.wants.iter().map(|set| Detail(format!("asks for {set}"))));
            lines.extend(asker.hold.iter().map(|hold| Detail(format!("is on hold: {hold}"))));
            if self.askers.len() > 1 && asker.hold.is_none() {
                lines.push(Detail(match asker.outcome.severity() {
                    Severity::Done => "has the name".to_owned(),
                    _ if asker.outcome.message.is_empty() => asker.outcome.reason.to_string(),
                    _ => format!("{}: {}", asker.outcome.reason, asker.outcome.message),
                }));
            }
        }
        for idle in &self.bystanders {
            lines.extend([Subject(idle.object.clone()), Detail(format!("does not ask for it: {}", idle.why))]);
        }
        if lines.is_empty() {
            lines.push(Subject("none".into()));
            lines.extend(self.similar.iter().map(|other| Detail(format!("similar: {other}"))));
        }
        lines
    }

    fn zone_lines(&self) -> Vec<Line> {
        let describe = |zone: &Zone| match zone.id.0.trim_end_matches('.') == zone.apex.as_str() {
            true => Subject(zone.apex.to_string()),
            false => Subject(format!("{} ({})", zone.apex, zone.id)),
        };
        let mut lines: Vec<_> = self.zones.iter().map(describe).collect();
        if lines.is_empty() {
            let reported = self.winner().and_then(|asker| asker.zone.as_ref());
            lines.push(Subject(reported.map_or("none".into(), ToString::to_string)));
        }
        lines
    }

    fn provider_lines(&self, zone: &Zone) -> Vec<Line> {
        let subject = zone.provider.clone().unwrap_or_else(|| format!("the provider of {}", zone.id));
        let mut lines = vec![Subject(subject)];
        match &zone.stored {
            Some(sets) if sets.is_empty() => lines.push(Detail("stores nothing at this name".into())),
            Some(sets) => lines.extend(sets.iter().map(stored_line)),
            None => lines.push(Detail("was not read".into())),
        }
        let trouble = zone.trouble.iter().filter(|trouble| !trouble.message.is_empty());
        lines.extend(trouble.map(|trouble| Detail(trouble.message.to_string())));
        lines
    }

    fn server_lines(&self) -> Vec<Line> {
        let answer_lines = |Answer { server, says, .. }: &Answer| [Subject(server.clone()), Detail(says.clone())];
        let lines: Vec<_> = self.zones.iter().flat_map(|zone| &zone.answers).flat_map(answer_lines).collect();
        if !lines.is_empty() {
            return lines;
        }
        let programmed = self.winner().filter(|asker| asker.outcome.reason == Reason::Programmed);
        match programmed.and_then(|asker| served_state(&asker.served)) {
            Some((_, state, "")) => vec![Subject(state.into()), Detail("each answers with these records".into())],
            Some((_, state, message)) => vec![Subject(state.into()), Detail(message.into())],
            None => vec![Subject("not asked".into())],
        }
    }
}

fn stored_line(stored: &Stored) -> Line {
    let owner = match &stored.owner {
        Some(owner) => format!(", owned by {owner}"),
        None if stored.is_ours => ", ours".into(),
        None => String::new(),
    };
    Detail(format!("stores {}{owner}", stored.record))
}
