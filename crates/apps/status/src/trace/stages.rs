//! A trace in words, stage by stage.

use serde::Serialize;
use zonewright_core::Severity;

use super::{ServerAnswer, StoredSet, Trace, TracedZone};
use crate::Grade;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Source,
    Zone,
    Provider,
    NameServers,
}

impl Stage {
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

/// What happens to the name at one stage.
pub struct StageReport {
    pub stage: Stage,
    /// Stages after the first broken one are neutral.
    pub grade: Grade,
    pub lines: Vec<Line>,
}

pub enum Line {
    /// An object, a zone, a provider or a server.
    Subject(String),
    /// A name that may have been meant.
    Similar(String),
    /// A fact about the subject before it.
    Detail(String),
}

use Line::{Detail, Subject};

impl Trace {
    pub fn stages(&self) -> [StageReport; 4] {
        let diagnosis = self.diagnosis();
        let is_verified = self
            .worst()
            .is_some_and(|claimant| claimant.served != zonewright_core::Served::Off);
        let report = |stage, lines| {
            let grade = match diagnosis.stage {
                Some(broken) if stage == broken => diagnosis.grade,
                Some(broken) if stage > broken => Grade::Neutral,
                _ if stage == Stage::Provider
                    && self.zones.iter().any(|zone| zone.stored.is_none()) =>
                {
                    Grade::Neutral
                }
                _ if stage == Stage::NameServers && !is_verified => Grade::Neutral,
                _ => Grade::Good,
            };
            StageReport {
                stage,
                grade,
                lines,
            }
        };
        [
            report(Stage::Source, self.source_lines()),
            report(Stage::Zone, self.zone_lines()),
            report(
                Stage::Provider,
                self.zones
                    .iter()
                    .flat_map(|zone| self.provider_lines(zone))
                    .collect(),
            ),
            report(Stage::NameServers, self.server_lines()),
        ]
    }

    fn source_lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for claimant in &self.claimants {
            lines.push(Subject(claimant.object.clone()));
            lines.extend(
                claimant
                    .wants
                    .iter()
                    .map(|set| Detail(format!("asks for {set}"))),
            );
            lines.extend(claimant.settings.iter().map(|setting| {
                Detail(format!(
                    "{}: {}, from {}",
                    setting.key,
                    setting.value,
                    setting.from.as_deref().unwrap_or("its own annotation")
                ))
            }));
            lines.extend(
                claimant
                    .hold
                    .iter()
                    .map(|hold| Detail(format!("is on hold: {hold}"))),
            );
            if self.claimants.len() > 1 && claimant.hold.is_none() {
                lines.push(Detail(match claimant.outcome.severity() {
                    Severity::Done => "has the name".to_owned(),
                    _ if claimant.outcome.message.is_empty() => claimant.outcome.reason.to_string(),
                    _ => format!("{}: {}", claimant.outcome.reason, claimant.outcome.message),
                }));
            }
        }
        for idle in &self.idle_objects {
            lines.extend([
                Subject(idle.object.clone()),
                Detail(format!("does not ask for it: {}", idle.why)),
            ]);
        }
        if lines.is_empty() {
            lines.push(Subject("none".into()));
            lines.extend(self.similar.iter().cloned().map(Line::Similar));
        }
        lines
    }

    fn zone_lines(&self) -> Vec<Line> {
        let describe =
            |zone: &TracedZone| match zone.id.0.trim_end_matches('.') == zone.apex.as_str() {
                true => Subject(zone.apex.to_string()),
                false => Subject(format!("{} ({})", zone.apex, zone.id)),
            };
        let with_its_cut = |zone| [Some(describe(zone)), zone.cut.clone().map(Detail)];
        let mut lines: Vec<_> = self.zones.iter().flat_map(with_its_cut).flatten().collect();
        if lines.is_empty() {
            let reported = self.worst().and_then(|claimant| claimant.zone.as_ref());
            lines.push(Subject(reported.map_or("none".into(), ToString::to_string)));
        }
        lines
    }

    fn provider_lines(&self, zone: &TracedZone) -> Vec<Line> {
        let subject = zone
            .provider
            .clone()
            .unwrap_or_else(|| format!("the provider of {}", zone.id));
        let mut lines = vec![Subject(subject)];
        match &zone.stored {
            Some(sets) if sets.is_empty() => {
                lines.push(Detail("stores nothing at this name".into()))
            }
            Some(sets) => lines.extend(sets.iter().map(stored_line)),
            None => lines.push(Detail("was not read".into())),
        }
        let error = zone
            .read_error
            .iter()
            .filter(|error| !error.message.is_empty());
        lines.extend(error.map(|error| Detail(error.message.to_string())));
        lines
    }

    fn server_lines(&self) -> Vec<Line> {
        let answer_lines = |ServerAnswer { server, says, .. }: &ServerAnswer| {
            [Subject(server.clone()), Detail(says.clone())]
        };
        let lines: Vec<_> = self
            .zones
            .iter()
            .flat_map(|zone| &zone.answers)
            .flat_map(answer_lines)
            .collect();
        if !lines.is_empty() {
            return lines;
        }
        let verdict = self.worst().map(|claimant| claimant.verdict());
        match verdict.filter(|verdict| {
            verdict.state == "Served" || verdict.stage == Some(Stage::NameServers)
        }) {
            Some(verdict) if verdict.message.is_empty() => vec![
                Subject(verdict.state),
                Detail("each answers with these records".into()),
            ],
            Some(verdict) => vec![Subject(verdict.state), Detail(verdict.message)],
            None => vec![Subject("not asked".into())],
        }
    }
}

fn stored_line(stored: &StoredSet) -> Line {
    let owner = match &stored.owner {
        Some(owner) => format!(", owned by {owner}"),
        None if stored.is_ours => ", ours".into(),
        None => String::new(),
    };
    Detail(format!("stores {}{owner}", stored.record))
}
