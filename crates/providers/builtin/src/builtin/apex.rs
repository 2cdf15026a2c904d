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

/// The settings with all that they leave out filled in, as for a new zone.
pub fn with_defaults(apex: &Name, mut settings: ZoneSettings) -> ZoneSettings {
    let in_zone = |label| apex.child(label).unwrap_or_else(|_| apex.clone());
    if settings.name_servers.is_empty() {
        settings.name_servers.push(in_zone("ns"));
    }
    let soa = settings.soa.get_or_insert_default();
    soa.primary
        .get_or_insert_with(|| settings.name_servers[0].clone());
    soa.mailbox.get_or_insert_with(|| in_zone("hostmaster"));
    soa.ttl.get_or_insert(APEX_TTL);
    soa.refresh.get_or_insert(REFRESH);
    soa.retry.get_or_insert(RETRY);
    soa.expire.get_or_insert(EXPIRE);
    soa.negative_ttl.get_or_insert(NEGATIVE_TTL);
    settings
}

/// Applies the settings that are given, and says whether anything changed. A new zone needs all of
/// them.
pub fn configure(zone: &mut ZoneData, settings: &ZoneSettings) -> bool {
    let [old_servers, old_soa] =
        [RecordType::Ns, RecordType::Soa].map(|rtype| zone.at_apex(rtype).to_vec());
    let servers = &settings.name_servers;
    if !servers.is_empty() {
        put(
            zone,
            RecordType::Ns,
            APEX_TTL,
            servers.iter().cloned().map(Rdata::Target),
        );
    }
    let Soa {
        primary,
        mailbox,
        ttl,
        refresh,
        retry,
        expire,
        negative_ttl,
    } = settings.soa.clone().unwrap_or_default();
    let old_fields = old_soa.first().map_or(&[][..], |soa| soa.value.fields());
    // A primary that was one of the name servers goes when that server does.
    let was_listed = |name: &&Name| {
        old_servers
            .iter()
            .any(|server| server.value.target() == Some(name))
    };
    let is_dropped = old_fields
        .first()
        .and_then(Field::name)
        .filter(was_listed)
        .is_some_and(|old| !servers.contains(old));
    let primary = primary.or_else(|| servers.first().filter(|_| is_dropped).cloned());
    let names = [primary, mailbox].map(|name| name.map(Field::Name));
    let numbers = [None, refresh, retry, expire, negative_ttl].map(|number| number.map(Field::U32));
    let given = names.into_iter().chain(numbers).enumerate();
    let fields = given.map(|(at, given)| {
        given
            .or_else(|| old_fields.get(at).cloned())
            .unwrap_or(Field::U32(0))
    });
    let ttl = ttl
        .or(old_soa.first().map(|soa| soa.ttl))
        .unwrap_or(APEX_TTL);
    put(
        zone,
        RecordType::Soa,
        ttl,
        [Rdata::Fields(fields.collect())],
    );
    old_servers != zone.at_apex(RecordType::Ns) || old_soa != zone.at_apex(RecordType::Soa)
}

/// The serial keeps up with the clock, so that it also rises across a restart.
pub fn raise_serial(zone: &mut ZoneData) {
    let Some(soa) = zone.at_apex(RecordType::Soa).first() else {
        return;
    };
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs() as u32);
    let ttl = soa.ttl;
    let mut fields = soa.value.fields().to_vec();
    if let Some(Field::U32(serial)) = fields.get_mut(SERIAL_FIELD) {
        *serial = serial.wrapping_add(1).max(now);
    }
    put(zone, RecordType::Soa, ttl, [Rdata::Fields(fields.into())]);
}

fn put(zone: &mut ZoneData, rtype: RecordType, ttl: u32, values: impl IntoIterator<Item = Rdata>) {
    let set = RecordSet::new(zone.apex().clone(), rtype, ttl, values);
    zone.put(&set.name, rtype, Some(&set));
}
