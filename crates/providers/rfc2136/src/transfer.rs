//! Whole and incremental zone transfers.

use zonewright_core::{Field, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result, Step};

use super::connection::{Connection, code, no_such_zone, unexpected};
use super::wire::{self, AXFR, Class, IXFR, Request, Response, Section};
use zonewright_provider::sets;

/// Bounds the memory that a transfer can take, and ends one of endless signatures.
const MAX_TRANSFER_BYTES: usize = 256 << 20;

/// What a server keeps for DNSSEC by itself: signatures, the NSEC and NSEC3 chains, and BIND's
/// signing state.
pub(super) fn is_servers_own(set: &RecordSet) -> bool {
    matches!(
        set.rtype,
        RecordType::Rrsig | RecordType::Nsec | RecordType::Other(50 | 51 | 65534)
    )
}

/// The records of a transfer, one at a time.
struct Records<'c, 'k> {
    connection: &'c mut Connection<'k>,
    unread: std::vec::IntoIter<RecordSet>,
    bytes: usize,
}

impl<'c, 'k> Records<'c, 'k> {
    fn new(connection: &'c mut Connection<'k>, first: Response) -> Self {
        Self {
            connection,
            unread: first.answers.into_iter(),
            bytes: 0,
        }
    }

    async fn next(&mut self) -> Result<RecordSet> {
        loop {
            let Some(record) = self.unread.next() else {
                let response = self.connection.receive().await?;
                if response.code != code::NOERROR {
                    return Err(unexpected(response.code, "a part of the transfer"));
                }
                self.unread = response.answers.into_iter();
                continue;
            };
            let value_bytes: usize = record.values.iter().map(Rdata::wire_len).sum();
            self.bytes += size_of::<RecordSet>() + record.name.as_str().len() + value_bytes;
            if self.bytes > MAX_TRANSFER_BYTES {
                let why = format!(
                    "the transfer is over the limit of {} MiB; split the zone",
                    MAX_TRANSFER_BYTES >> 20
                );
                return Err(Error::new(ErrorKind::Unavailable, why));
            }
            if !is_servers_own(&record) {
                return Ok(record);
            }
        }
    }

    async fn opening_soa(&mut self) -> Result<(RecordSet, u32)> {
        let soa = self.next().await?;
        let serial = wire::serial(&soa)
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "its transfer has no SOA"))?;
        Ok((soa, serial))
    }
}

/// The zone's sets and serial. A transfer that breaks off gives no sets at all.
pub(super) async fn whole(
    connection: &mut Connection<'_>,
    apex: &Name,
) -> Result<(Vec<RecordSet>, u32)> {
    let denied = || {
        let why = format!(
            "it refuses to transfer {apex}; permit our key in allow-transfer, or turn \
             transfers off"
        );
        Error::new(ErrorKind::Credentials, why)
    };
    let first = connection
        .ask_if_permitted(apex, Request::query(apex, AXFR))
        .await?
        .ok_or_else(denied)?;
    match first.code {
        code::NOERROR => {}
        code::NOTAUTH if !connection.serves(apex).await? => return Err(no_such_zone(apex)),
        code::REFUSED | code::NOTAUTH => return Err(denied()),
        other => return Err(unexpected(other, "a request for a transfer")),
    }
    let mut records = Records::new(connection, first);
    let (soa, serial) = records.opening_soa().await?;
    let mut sets = vec![soa];
    loop {
        match records.next().await? {
            closing if closing.rtype == RecordType::Soa => break,
            record => sets.push(record),
        }
    }
    connection.finish()?;
    Ok((sets::merged(sets), serial))
}

/// The steps since a serial, and the serial that they lead to; `None` if the server does not have
/// them.
pub(super) async fn steps(
    connection: &mut Connection<'_>,
    apex: &Name,
    since: u32,
) -> Result<Option<(Vec<Step>, u32)>> {
    let mut request = Request::query(apex, IXFR);
    let fields = [Name::root(), Name::root()]
        .map(Field::Name)
        .into_iter()
        .chain([since, 0, 0, 0, 0].map(Field::U32));
    let seen = RecordSet::new(
        apex.clone(),
        RecordType::Soa,
        0,
        [Rdata::Fields(fields.collect())],
    );
    request.push_values(Section::Authority, &seen, Class::In, 0);
    let first = connection.ask(request).await?;
    if first.code != code::NOERROR {
        return Ok(None);
    }
    let mut records = Records::new(connection, first);
    let (_, latest) = records.opening_soa().await?;
    // A lone SOA answers a serial that is current, and also one that is ahead, as after a restore.
    if (latest.wrapping_sub(since) as i32) <= 0 {
        return Ok((latest == since).then_some((Vec::new(), since)));
    }
    let mut steps = Vec::new();
    let mut is_adding = true;
    let mut reached = since;
    loop {
        let record = records.next().await?;
        match wire::serial(&record) {
            Some(_) if is_adding && reached == latest => break,
            Some(serial) if !is_adding || serial == reached => {
                is_adding = !is_adding;
                reached = serial;
            }
            None if !steps.is_empty() => {}
            // The whole zone, or steps that do not join up.
            _ => return Ok(None),
        }
        steps.push(if is_adding {
            Step::Added(record)
        } else {
            Step::Removed(record)
        });
    }
    connection.finish()?;
    Ok(Some((steps, latest)))
}
