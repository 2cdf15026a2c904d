//! Sets whose answer depends on who asks, or on chance.

use std::net::IpAddr;

use maxminddb::{Reader, path};
use zonewright_core::routing::{Geo, Steering};
use zonewright_core::{Properties, RecordSet, RecordType};

use super::Record;

/// Says where addresses are: a MaxMind DB file.
pub type GeoDatabase = Reader<Vec<u8>>;

/// Whom an answer is for.
#[derive(Default)]
pub struct Client<'a> {
    pub geo_database: Option<&'a GeoDatabase>,
    pub address: Option<IpAddr>,
    /// The answer has depended on the address.
    pub is_located: bool,
}

#[derive(Clone, Debug)]
pub struct Steered {
    pub rtype: RecordType,
    pub properties: Properties,
    /// The most specific place first.
    choices: Box<[Choice]>,
}

#[derive(Clone, Debug)]
struct Choice {
    place: Geo,
    weight: u32,
    records: Box<[Record]>,
}

impl Steered {
    pub fn of(set: &RecordSet) -> Option<Self> {
        let steering = Steering::of(set)?;
        let choices = steering.branches().iter().map(|branch| Choice {
            place: branch.geo.clone().unwrap_or(Geo::Default),
            weight: branch.weight.unwrap_or(1).into(),
            records: Record::all(set, &branch.values).collect(),
        });
        Some(Self {
            rtype: set.rtype,
            properties: set.properties.clone(),
            choices: choices.collect(),
        })
    }

    /// `None` if no place takes the client.
    pub fn pick(&self, client: &mut Client<'_>) -> Option<&[Record]> {
        let has_places = self.choices.first()?.place != Geo::Default;
        let [country, continent] = if has_places {
            client.locate()
        } else {
            [None; 2]
        };
        let takes_client = |choices: &&[Choice]| match choices[0].place {
            Geo::Country(code) => country == Some(code),
            Geo::Continent(code) => continent == Some(code),
            Geo::Region(_) => false,
            Geo::Default => true,
        };
        let choices = self
            .choices
            .chunk_by(|a, b| a.place == b.place)
            .find(takes_client)?;
        let mut lot = fastrand::u32(
            ..choices
                .iter()
                .map(|choice| choice.weight)
                .sum::<u32>()
                .max(1),
        );
        for choice in choices {
            if lot < choice.weight {
                return Some(&choice.records);
            }
            lot -= choice.weight;
        }
        None
    }
}

impl<'a> Client<'a> {
    /// The codes of its country and its continent.
    fn locate(&mut self) -> [Option<&'a str>; 2] {
        self.is_located = true;
        let found = self
            .geo_database
            .zip(self.address)
            .and_then(|(geo_database, address)| geo_database.lookup(address.to_canonical()).ok());
        [path!["country", "iso_code"], path!["continent", "code"]]
            .map(|path| found.as_ref()?.decode_path(&path).ok()?)
    }
}
