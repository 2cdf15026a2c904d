//! UPDATE messages. Prerequisites make each a compare-and-swap.

use std::collections::HashMap;

use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use super::connection::{Connection, code, no_such_zone, unexpected};
use super::lookup::is_unreadable;
use super::wire::{ANY, Class, Request, Section};
use zonewright_provider::sets;

pub(super) const PREREQUISITE: Section = Section::Answer;
const UPDATE: Section = Section::Authority;

pub(super) fn message(zone: &Zone, groups: &[ChangeGroup]) -> Result<Request> {
    let mut by_name = HashMap::<&Name, Vec<&Change>>::new();
    for change in sets::changes(groups) {
        by_name.entry(&change.set().name).or_default().push(change);
    }
    let mut request = Request::update(&zone.apex);
    for change in sets::changes(groups) {
        let at_name = &by_name[&change.set().name];
        sets::check(zone, change)?;
        refuse_what_servers_drop(zone, change, at_name)?;
        if let Some(new) = change.after().filter(|new| is_unreadable(new)) {
            return Err(sets::refusal(
                new,
                "a zone cut hides its present values from queries; turn transfers on",
            ));
        }
        match change.before() {
            Some(old) => require_unchanged(&mut request, old),
            None => require_room(&mut request, change.set(), at_name),
        }
    }
    for change in sets::deletes_first(groups) {
        write(&mut request, zone, change);
    }
    Ok(request)
}

/// A server answers NOERROR to these, and stores nothing.
fn refuse_what_servers_drop(zone: &Zone, change: &Change, at_name: &[&Change]) -> Result<()> {
    let Some(new) = change.after() else {
        return Ok(());
    };
    let why = match new.rtype {
        RecordType::Cname if new.name == zone.apex => "a CNAME cannot stand at a zone's apex",
        RecordType::Cname if at_name.iter().filter_map(|other| other.after()).count() > 1 => {
            "a CNAME cannot stand beside other records"
        }
        RecordType::Ns if new.name.is_wildcard() => "a wildcard cannot be delegated",
        RecordType::Ds if new.name == zone.apex => "a zone's DS belongs in its parent zone",
        rtype if rtype.is_singular() && new.values.len() > 1 => "it can have only one value",
        _ => return Ok(()),
    };
    Err(sets::refusal(new, why))
}

fn require_unchanged(request: &mut Request, old: &RecordSet) {
    if old
        .values
        .iter()
        .any(|value| matches!(value, Rdata::Opaque(_)))
    {
        request.push_bare(PREREQUISITE, &old.name, old.rtype, Class::Any);
    } else {
        request.push_values(PREREQUISITE, old, Class::In, 0);
    }
}

/// The set must be absent, and so must whatever would make the server drop it in silence.
fn require_room(request: &mut Request, new: &RecordSet, at_name: &[&Change]) {
    let replaced: Vec<_> = at_name
        .iter()
        .filter_map(|change| change.before())
        .map(|old| old.rtype)
        .collect();
    let absent = match new.rtype {
        RecordType::Cname if replaced.is_empty() => vec![ANY],
        // No prerequisite says "nothing but these", so each other type is ruled out.
        RecordType::Cname => RecordType::publishable()
            .filter(|rtype| *rtype != RecordType::Alias)
            .collect(),
        rtype => vec![rtype, RecordType::Cname],
    };
    for rtype in absent.into_iter().filter(|rtype| !replaced.contains(rtype)) {
        request.push_bare(PREREQUISITE, &new.name, rtype, Class::None);
    }
}

fn write(request: &mut Request, zone: &Zone, change: &Change) {
    match change {
        // Servers ignore the removal of the whole set, so its values go one by one, once the new
        // ones are in.
        Change::Update { old, new } if old.rtype == RecordType::Ns && old.name == zone.apex => {
            request.push_values(UPDATE, new, Class::In, new.ttl);
            let dropped = RecordSet {
                values: old.values.without(&new.values),
                ..old.clone()
            };
            request.push_values(UPDATE, &dropped, Class::None, 0);
        }
        _ => {
            if let Some(old) = change.before() {
                request.push_bare(UPDATE, &old.name, old.rtype, Class::Any);
            }
            if let Some(new) = change.after() {
                request.push_values(UPDATE, new, Class::In, new.ttl);
            }
        }
    }
}

pub(super) async fn send(
    connection: &mut Connection<'_>,
    apex: &Name,
    request: Request,
) -> Result<()> {
    let failure = match code_of(connection, apex, request).await? {
        code::NOERROR => return Ok(()),
        // Knot says this of a zone that it has, too, when its ACL denies the update.
        code::NOTAUTH if !connection.serves(apex).await? => return Err(no_such_zone(apex)),
        code::NXDOMAIN | code::YXDOMAIN..=code::NXRRSET => {
            return Err(Error::new(
                ErrorKind::Stale,
                "the records have changed since they were read",
            ));
        }
        failure => failure,
    };
    // The same codes stand for a bad record and for a zone that takes no updates. An empty update
    // tells which.
    match code_of(connection, apex, Request::update(apex)).await? {
        code::NOERROR => Err(refusal(failure)),
        code::REFUSED | code::NOTAUTH => Err(Error::new(
            ErrorKind::Credentials,
            format!(
                "it refuses updates to {apex}; permit our key in the zone's update-policy or \
                 allow-update"
            ),
        )),
        _ => Err(unexpected(failure, "an update")),
    }
}

async fn code_of(connection: &mut Connection<'_>, apex: &Name, update: Request) -> Result<u8> {
    let reply = connection.ask_if_permitted(apex, update).await?;
    Ok(reply.map_or(code::REFUSED, |reply| reply.code))
}

fn refusal(failure: u8) -> Error {
    let causes = match failure {
        code::REFUSED | code::NOTAUTH => {
            "; the name, or its ownership record under _zw, may be outside the key's grant. Or it \
             may break check-names, or be an MX or NS whose host has no address"
        }
        code::SERVFAIL => "; the set may have more records than the server allows (100 in BIND)",
        _ => "",
    };
    Error::new(
        ErrorKind::Refused,
        format!(
            "it answered the update with {}{causes}. Its log says why",
            code::name(failure)
        ),
    )
}
