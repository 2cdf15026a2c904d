//! Reads one name by queries. Prerequisites prove that no type was left out, and that the sets are
//! this zone's.

use zonewright_core::{Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result};

use super::connection::Connection;
use super::prerequisites::{Expect, exceptions, is_stored};
use super::transfer::is_servers_own;
use super::wire::{ANY, Response};
use zonewright_provider::sets;

const UNREADABLE: &str = "values that cannot be read without zone transfers";

/// Whether only the existence of the set is known.
pub(super) fn is_unreadable(set: &RecordSet) -> bool {
    set.values
        .iter()
        .any(|value| matches!(value, Rdata::Opaque(text) if &**text == UNREADABLE))
}

fn unreadable(name: &Name, rtype: RecordType) -> RecordSet {
    RecordSet::new(name.clone(), rtype, 0, [Rdata::Opaque(UNREADABLE.into())])
}

/// Every set at a name that is in use. `before` is what was last read or sent there.
pub(super) async fn sets_at(
    connection: &mut Connection<'_>,
    apex: &Name,
    name: &Name,
    before: &[RecordSet],
) -> Result<Vec<RecordSet>> {
    let response = connection.query(name, ANY).await?;
    let mut sets = if is_from_zone(connection, apex, name, &response).await? {
        answered(connection, apex, name, response).await?
    } else {
        hidden(connection, apex, name, before).await?
    };
    if sets.is_empty() {
        // A type that we do not know, and so cannot ask for.
        sets.push(unreadable(name, RecordType::Other(0)));
    }
    Ok(sets)
}

/// Not if the answer is a referral, comes through a DNAME, or is from a child zone on the same
/// server.
async fn is_from_zone(
    connection: &mut Connection<'_>,
    apex: &Name,
    name: &Name,
    response: &Response,
) -> Result<bool> {
    let is_redirected = response
        .answers
        .iter()
        .any(|set| set.rtype == RecordType::Dname && name.is_below(&set.name));
    if !response.is_authoritative || is_redirected {
        return Ok(false);
    }
    // A query for the SOA would follow a CNAME into some other zone.
    if let Some(alias) = response
        .answers
        .iter()
        .find(|set| set.name == *name && set.rtype == RecordType::Cname)
    {
        return is_stored(connection, apex, alias).await;
    }
    let names_the_zone = |response: &Response| {
        let mut sets = response.answers.iter().chain(&response.authority);
        sets.any(|set| set.name == *apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns))
    };
    Ok(names_the_zone(response) || names_the_zone(&connection.query(name, RecordType::Soa).await?))
}

/// A server may answer ANY with a single type, or with a made-up HINFO (RFC 8482).
async fn answered(
    connection: &mut Connection<'_>,
    apex: &Name,
    name: &Name,
    response: Response,
) -> Result<Vec<RecordSet>> {
    let mut records = response.answers;
    records
        .retain(|set| set.name == *name && set.rtype != RecordType::Hinfo && !is_servers_own(set));
    for rtype in other_types(connection, apex, name, &records).await? {
        let mut more = connection.query(name, rtype).await?.answers;
        more.retain(|set| set.name == *name && set.rtype == rtype);
        if more.is_empty() {
            let why = format!(
                "it has {name} {rtype}, but does not answer with it; queries and updates must \
                 reach the same view"
            );
            return Err(Error::new(ErrorKind::Unavailable, why));
        }
        records.append(&mut more);
    }
    Ok(sets::merged(records))
}

/// At and below a cut, what was sent, referrals and the child's answers only suggest values, which
/// are then checked.
async fn hidden(
    connection: &mut Connection<'_>,
    apex: &Name,
    name: &Name,
    before: &[RecordSet],
) -> Result<Vec<RecordSet>> {
    let mut found = Vec::new();
    for rtype in other_types(connection, apex, name, &[]).await? {
        let response = connection.query(name, rtype).await?;
        let is_it = |set: &RecordSet| set.name == *name && set.rtype == rtype;
        let sections = [response.answers, response.authority, response.additional];
        let shown = sections
            .into_iter()
            .flat_map(|section| sets::merged(section.into_iter().filter(is_it).collect()));
        let shown: Vec<_> = shown.collect();
        let earlier = before
            .iter()
            .rev()
            .filter(|set| is_it(set) && !is_unreadable(set));
        // Prerequisites do not compare TTLs, and a child zone's TTL is not the one that we wrote.
        let guesses: Vec<_> = match response.is_authoritative {
            true => earlier.chain(&shown).collect(),
            false => shown.iter().chain(earlier).collect(),
        };
        let stored = first_stored(connection, apex, &guesses).await?;
        found.push(stored.unwrap_or_else(|| unreadable(name, rtype)));
    }
    Ok(found)
}

async fn first_stored(
    connection: &mut Connection<'_>,
    apex: &Name,
    sets: &[&RecordSet],
) -> Result<Option<RecordSet>> {
    for &set in sets {
        if is_stored(connection, apex, set).await? {
            return Ok(Some(set.clone()));
        }
    }
    Ok(None)
}

/// The types that the name has beyond those of `found`, among the types that can be published.
async fn other_types(
    connection: &mut Connection<'_>,
    apex: &Name,
    name: &Name,
    found: &[RecordSet],
) -> Result<Vec<RecordType>> {
    let types = RecordType::publishable()
        .chain([RecordType::Soa])
        .filter(|rtype| *rtype != RecordType::Alias);
    let unseen = types.filter(|rtype| found.iter().all(|set| set.rtype != *rtype));
    let unseen: Vec<_> = unseen.map(|rtype| (name, rtype)).collect();
    let present = exceptions(connection, apex, &unseen, Expect::Absent).await?;
    Ok(present.into_iter().map(|(_, rtype)| rtype).collect())
}
