//! A zone's SOA and NS records.

use std::time::{SystemTime, UNIX_EPOCH};

use zonewright_core::{Field, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Soa, ZoneSettings};

use crate::store::ZoneData;

const APEX_TTL: u32 = 3600;
const REFRESH: u32 = 7200;
const RETRY: u32 = 1800;
const EXPIRE: u32 = 1_209_600;
/// Short, because names come and go with deployments.
const NEGATIVE_TTL: u32 = 30;
const SERIAL_FIELD: usize = 2;

/// Applies the settings that are given, fills in what a new zone lacks, and says whether anything changed.
pub fn configure(zone: &mut ZoneData, settings: &ZoneSettings) -> bool {
    let apex = zone.apex().clone();
    let before = [RecordType::Ns, RecordType::Soa].map(|rtype| zone.at_apex(rtype).to_vec());
    let in_zone = |label| apex.child(label).unwrap_or_else(|_| apex.clone());
    let mut servers = settings.name_servers.clone();
    if servers.is_empty() && before[0].is_empty() {
        servers.push(in_zone("ns"));
    }
    if !servers.is_empty() {
        put(zone, RecordType::Ns, APEX_TTL, servers.iter().cloned().map(Rdata::Target));
    }

    let given = settings.soa.clone().unwrap_or_default();
    let old = before[1].first();
    let old_field = |at: usize| old.and_then(|old| old.value.fields().get(at));
    let name = |given: Option<Name>, at, default| {
        Field::Name(given.or(old_field(at).and_then(Field::name).cloned()).unwrap_or(default))
    };
    let number = |given: Option<u32>, at, default| {
        Field::U32(given.or(old_field(at).and_then(Field::number)).unwrap_or(default))
    };
    let Soa { primary, mailbox, ttl, refresh, retry, expire, negative_ttl } = given;
    // A primary that was merely the first name server follows the name servers.
    let old_primary = old_field(0).and_then(Field::name);
    let was_listed = before[0].iter().any(|ns| ns.value.target() == old_primary);
    let is_dropped = was_listed && !servers.iter().any(|server| Some(server) == old_primary);
    let successor = servers.first().filter(|_| old.is_none() || is_dropped).cloned();
    let fields = [
        name(primary.or(successor), 0, apex.clone()),
        name(mailbox, 1, in_zone("hostmaster")),
        number(None, SERIAL_FIELD, 0),
        number(refresh, 3, REFRESH),
        number(retry, 4, RETRY),
        number(expire, 5, EXPIRE),
        number(negative_ttl, 6, NEGATIVE_TTL),
    ];
    put(zone, RecordType::Soa, ttl.or(old.map(|old| old.ttl)).unwrap_or(APEX_TTL), [Rdata::Fields(fields.into())]);
    before[0] != zone.at_apex(RecordType::Ns) || before[1] != zone.at_apex(RecordType::Soa)
}

/// The serial keeps up with the clock, so that it also rises across a restart.
pub fn raise_serial(zone: &mut ZoneData) {
    let Some(soa) = zone.at_apex(RecordType::Soa).first() else { return };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as u32);
    let (ttl, mut fields) = (soa.ttl, soa.value.fields().to_vec());
    if let Some(Field::U32(serial)) = fields.get_mut(SERIAL_FIELD) {
        *serial = serial.wrapping_add(1).max(now);
    }
    put(zone, RecordType::Soa, ttl, [Rdata::Fields(fields.into())]);
}

fn put(zone: &mut ZoneData, rtype: RecordType, ttl: u32, values: impl IntoIterator<Item = Rdata>) {
    let set = RecordSet::new(zone.apex().clone(), rtype, ttl, values);
    zone.put(&set.name, rtype, Some(&set));
}
