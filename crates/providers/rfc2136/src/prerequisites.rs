//! Questions put as updates that have prerequisites and no changes.
//!
//! They write nothing. Unlike queries they are about one zone's own data, so no wildcard, alias or
//! child zone answers.

use zonewright_core::{Name, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result};

use super::connection::Connection;
use super::update::{self, PREREQUISITE};
use super::wire::{Class, Request};

/// So many of the longest names fit in one message.
const MOST_IN_A_MESSAGE: usize = 240;

#[derive(Clone, Copy)]
pub(super) enum Expect {
    Present,
    Absent,
}

/// Those of the sets that are not as expected. The type ANY stands for the whole name.
pub(super) async fn exceptions<'a>(
    connection: &mut Connection<'_>,
    apex: &Name,
    sets: &[(&'a Name, RecordType)],
    expected: Expect,
) -> Result<Vec<(&'a Name, RecordType)>> {
    let class = match expected {
        Expect::Present => Class::Any,
        Expect::Absent => Class::None,
    };
    let mut found = Vec::new();
    let mut open: Vec<_> = sets.chunks(MOST_IN_A_MESSAGE).collect();
    while let Some(some) = open.pop() {
        let mut request = Request::update(apex);
        for (name, rtype) in some {
            request.push_bare(PREREQUISITE, name, *rtype, class);
        }
        if are_met(connection, apex, request).await? {
            continue;
        }
        // The server does not say which one failed.
        match some {
            [one] => found.push(*one),
            _ => open.extend(some.chunks(some.len().div_ceil(2))),
        }
    }
    Ok(found)
}

/// Whether the zone has this set with exactly these values.
pub(super) async fn is_stored(
    connection: &mut Connection<'_>,
    apex: &Name,
    set: &RecordSet,
) -> Result<bool> {
    let mut request = Request::update(apex);
    request.push_values(PREREQUISITE, set, Class::In, 0);
    are_met(connection, apex, request).await
}

async fn are_met(connection: &mut Connection<'_>, apex: &Name, request: Request) -> Result<bool> {
    match update::send(connection, apex, request).await {
        Ok(()) => Ok(true),
        Err(error) if error.kind == ErrorKind::Stale => Ok(false),
        // A read is never refused.
        Err(error) if error.kind == ErrorKind::Refused => Err(Error {
            kind: ErrorKind::Unavailable,
            ..error
        }),
        Err(error) => Err(error),
    }
}
