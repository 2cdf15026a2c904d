//! From a packet to its reply.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;
use zonewright_core::{Field, MAX_TTL, Name, RecordType, name};

use crate::Builtin;
use crate::store::{Client, Found, MAX_CHAIN, Node, Record, Store, ZoneData};
use crate::wire::{CLASS_IN, Header, MAX_NAME_BYTES, MAX_UDP_BYTES, Query, Rcode, Reply, Section};

const MIN_UDP_BYTES: u16 = 512;
const CLASS_ANY: u16 = 255;
const TYPE_IXFR: u16 = 251;
const TYPE_AXFR: u16 = 252;
const TYPE_ANY: RecordType = RecordType::Other(255);
/// The most hosts whose addresses are added to an answer as a courtesy.
const MAX_ADDITIONAL_HOSTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
}

/// Answers queries one at a time, reusing its buffers.
pub struct Responder {
    store: Arc<RwLock<Store>>,
    transport: Transport,
    reply: Vec<u8>,
    /// The question's name, then each name that it leads to.
    chain: [String; MAX_CHAIN + 1],
    scratch: String,
}

impl Responder {
    pub fn new(zones: &Builtin, transport: Transport) -> Self {
        Self {
            store: zones.store(),
            transport,
            reply: Vec::new(),
            chain: Default::default(),
            scratch: String::new(),
        }
    }

    /// The reply to any bytes at all; nothing if they deserve none.
    pub fn respond(&mut self, packet: &[u8]) -> Option<&[u8]> {
        self.respond_with_code(packet, None).map(|(reply, _)| reply)
    }

    pub(crate) fn respond_with_code(
        &mut self,
        packet: &[u8],
        from: Option<IpAddr>,
    ) -> Option<(&[u8], Rcode)> {
        let header = Header::read(packet)?;
        let query = Query::read(packet);
        let limit = match (self.transport, query.as_ref().and_then(|query| query.edns)) {
            (Transport::Tcp, _) => u16::MAX,
            (Transport::Udp, Some(edns)) => edns.udp_bytes.clamp(MIN_UDP_BYTES, MAX_UDP_BYTES),
            (Transport::Udp, None) => MIN_UDP_BYTES,
        };
        let mut reply = Reply::new(&mut self.reply, header, query.as_ref(), limit.into());
        let rcode = admit(header, query).map_or_else(std::convert::identity, |query| {
            query.spell_name(&mut self.chain[0]);
            let store = &*self.store.read();
            let qtype = RecordType::from_code(query.qtype);
            let subnet = query
                .edns
                .and_then(|edns| edns.subnet)
                .filter(|_| store.geo_database.is_some());
            let address = subnet
                .filter(|subnet| subnet.bits > 0)
                .map(|subnet| subnet.address)
                .or(from);
            let client = &mut Client {
                geo_database: store.geo_database.as_ref(),
                address,
                is_located: false,
            };
            let rcode = match store.zone_for(&self.chain[0], qtype) {
                None => Rcode::Refused,
                Some(zone) if !zone.is_open => Rcode::ServFail,
                Some(zone) => Search {
                    store,
                    zone,
                    qtype,
                    transport: self.transport,
                    client,
                    reply: &mut reply,
                    scratch: &mut self.scratch,
                    redirects: SmallVec::new(),
                }
                .run(&mut self.chain),
            };
            if let Some(subnet) = subnet {
                reply.echo_subnet(subnet, if client.is_located { subnet.bits } else { 0 });
            }
            rcode
        });
        reply.finish(rcode);
        Some((&self.reply, rcode))
    }
}

fn admit(header: Header, query: Option<Query>) -> Result<Query, Rcode> {
    match query {
        _ if !header.is_standard_query() => Err(Rcode::NotImp),
        None => Err(Rcode::FormErr),
        Some(query) if query.edns.is_some_and(|edns| edns.version > 0) => Err(Rcode::BadVers),
        Some(query) if !matches!(query.class, CLASS_IN | CLASS_ANY) => Err(Rcode::Refused),
        Some(query) if matches!(query.qtype, TYPE_IXFR | TYPE_AXFR) => Err(Rcode::Refused),
        Some(query) => Ok(query),
    }
}

/// One question's way through one zone.
struct Search<'a, 'out, 'geo> {
    store: &'a Store,
    zone: &'a ZoneData,
    qtype: RecordType,
    transport: Transport,
    client: &'a mut Client<'geo>,
    reply: &'a mut Reply<'out>,
    scratch: &'a mut String,
    /// The DNAMEs that the answer holds already.
    redirects: SmallVec<[&'a Record; MAX_CHAIN]>,
}

enum Progress {
    Done(Rcode),
    /// Go on with the next name of the chain.
    Follow,
}

impl<'a> Search<'a, '_, '_> {
    fn run(mut self, chain: &mut [String]) -> Rcode {
        for length in 1..chain.len() {
            let (visited, rest) = chain.split_at_mut(length);
            let name = &visited[length - 1];
            let next = &mut rest[0];
            next.clear();
            if let Progress::Done(rcode) = self.step(name, next) {
                return rcode;
            }
            // The resolver follows a name in another zone itself, and sees a loop for what it is.
            let stays = self
                .store
                .zone_for(next, self.qtype)
                .is_some_and(|zone| std::ptr::eq(zone, self.zone));
            if !stays || visited.contains(next) {
                break;
            }
        }
        Rcode::NoError
    }

    fn step(&mut self, name: &str, next: &mut String) -> Progress {
        let found = self.zone.find(name, self.qtype, self.scratch);
        if !matches!(found, Found::Cut(..)) {
            self.reply.set_authoritative();
        }
        match found {
            Found::Node(node) => self.answer(name, node, next),
            Found::Empty => self.deny(Rcode::NoError, MAX_TTL),
            Found::Nothing => self.deny(Rcode::NxDomain, MAX_TTL),
            Found::Unknown => Progress::Done(Rcode::ServFail),
            Found::Cut(cut, node) => self.refer(cut, node),
            Found::Redirect(owner, dname) => self.redirect(name, owner, dname, next),
        }
    }

    fn answer(&mut self, name: &str, node: &'a Node, next: &mut String) -> Progress {
        if self.qtype == TYPE_ANY {
            return self.answer_any(name, node);
        }
        if let Some(alias) = node
            .first(RecordType::Alias)
            .filter(|_| self.qtype.is_address())
        {
            return match self.store.follow_alias(alias, self.client, self.scratch) {
                Ok((target, ttl)) => {
                    let records = target.map_or(&[][..], |node| node.pick(self.qtype, self.client));
                    self.answer_with(name, records, ttl)
                }
                Err(_) => Progress::Done(Rcode::ServFail),
            };
        }
        let cname = node.pick(RecordType::Cname, self.client);
        match cname.first().and_then(|cname| cname.value.target()) {
            Some(target) if self.qtype != RecordType::Cname => {
                self.reply.add(Section::Answer, name, cname, MAX_TTL);
                next.push_str(target.as_str());
                Progress::Follow
            }
            _ if self.qtype == RecordType::Alias => self.deny(Rcode::NoError, MAX_TTL),
            _ => {
                let records = node.pick(self.qtype, self.client);
                self.answer_with(name, records, MAX_TTL)
            }
        }
    }

    fn answer_with(&mut self, name: &str, records: &'a [Record], max_ttl: u32) -> Progress {
        if records.is_empty() {
            return self.deny(Rcode::NoError, max_ttl);
        }
        self.reply.add(Section::Answer, name, records, max_ttl);
        let mut added: SmallVec<[&str; MAX_ADDITIONAL_HOSTS]> = SmallVec::new();
        for host in records
            .iter()
            .take(MAX_ADDITIONAL_HOSTS)
            .filter_map(|record| host_of(name, record))
        {
            if !added.contains(&host) && self.is_authoritative_for(host) {
                self.add_addresses(host, false);
                added.push(host);
            }
        }
        Progress::Done(Rcode::NoError)
    }

    /// Over UDP, where the asker may be forged, one set is all that ANY gets (RFC 8482).
    fn answer_any(&mut self, name: &str, node: &Node) -> Progress {
        let most = if self.transport == Transport::Udp {
            1
        } else {
            usize::MAX
        };
        let mut sets = node
            .groups()
            .filter(|set| set[0].rtype != RecordType::Alias)
            .take(most)
            .peekable();
        if sets.peek().is_none() {
            return self.deny(Rcode::NoError, MAX_TTL);
        }
        for set in sets {
            self.reply.add(
                Section::Answer,
                name,
                node.pick(set[0].rtype, self.client),
                MAX_TTL,
            );
        }
        Progress::Done(Rcode::NoError)
    }

    /// The SOA's TTL says how long the denial may be cached (RFC 2308, section 3).
    fn deny(&mut self, rcode: Rcode, max_ttl: u32) -> Progress {
        let soa = self.zone.at_apex(RecordType::Soa);
        let minimum = soa
            .first()
            .and_then(|soa| soa.value.fields().last()?.number())
            .unwrap_or(0);
        self.reply.add(
            Section::Authority,
            self.zone.apex().as_str(),
            soa,
            minimum.min(max_ttl),
        );
        Progress::Done(rcode)
    }

    /// Addresses below the cut cannot be found any other way, so they must fit, and go first (RFC
    /// 9471).
    fn refer(&mut self, cut: &str, node: &Node) -> Progress {
        let servers = node.of(RecordType::Ns);
        self.reply.add(Section::Authority, cut, servers, MAX_TTL);
        for needed in [true, false] {
            for host in servers.iter().filter_map(|server| host_of(cut, server)) {
                if name::ancestors(host).any(|ancestor| ancestor == cut) == needed {
                    self.add_addresses(host, needed);
                }
            }
        }
        Progress::Done(Rcode::NoError)
    }

    /// RFC 6672, section 3.2.
    fn redirect(
        &mut self,
        name: &str,
        owner: &str,
        dname: &'a Record,
        next: &mut String,
    ) -> Progress {
        if !self.redirects.iter().any(|seen| std::ptr::eq(*seen, dname)) {
            self.redirects.push(dname);
            self.reply
                .add(Section::Answer, owner, std::slice::from_ref(dname), MAX_TTL);
        }
        next.push_str(&name[..name.len() - owner.len()]);
        next.push_str(dname.value.target().map_or("", Name::as_str));
        // An escape spells one byte with four characters.
        if next.len() + 2 - 3 * next.matches('\\').count() > MAX_NAME_BYTES {
            return Progress::Done(Rcode::YxDomain);
        }
        self.reply.add_cname(name, dname.ttl, next);
        if matches!(self.qtype, RecordType::Cname | TYPE_ANY) {
            Progress::Done(Rcode::NoError)
        } else {
            Progress::Follow
        }
    }

    fn is_authoritative_for(&mut self, host: &str) -> bool {
        self.store
            .zone_of(host)
            .is_some_and(|zone| std::ptr::eq(zone, self.zone))
            && matches!(
                self.zone.find(host, RecordType::A, self.scratch),
                Found::Node(_)
            )
    }

    fn add_addresses(&mut self, host: &str, needed: bool) {
        let Some(node) = self.zone.node(host) else {
            return;
        };
        for addresses in node.groups().filter(|set| set[0].rtype.is_address()) {
            let addresses = node.pick(addresses[0].rtype, self.client);
            if needed {
                self.reply
                    .add(Section::Additional, host, addresses, MAX_TTL);
            } else {
                self.reply
                    .add_if_room(Section::Additional, host, addresses, MAX_TTL);
            }
        }
    }
}

/// The host whose addresses a client will want next.
fn host_of<'a>(owner: &'a str, record: &'a Record) -> Option<&'a str> {
    let fields = record.value.fields();
    let host = record
        .value
        .target()
        .or_else(|| fields.iter().find_map(Field::name))?;
    match record.rtype {
        // Outside alias mode, the root stands for the owner (RFC 9460, section 2.5).
        RecordType::Https | RecordType::Svcb
            if host.is_root() && fields.first() != Some(&Field::U16(0)) =>
        {
            Some(owner)
        }
        RecordType::Ns
        | RecordType::Mx
        | RecordType::Srv
        | RecordType::Https
        | RecordType::Svcb => Some(host.as_str()),
        _ => None,
    }
}
