//! Asks a zone's authoritative servers, from where the command runs.

use std::net::SocketAddr;

use futures::future::join_all;
use zonewright_core::{Mirror, Name, Rdata, RecordSet, RecordType, Served, Values};
use zonewright_engine::Verify;
use zonewright_engine::query::{self, Recursion};
use zonewright_operator::Settings;
use zonewright_page::trace::Answer;

use crate::preview::{Preview, Zone};

const MAX_SERVERS: usize = 13;
const MAX_ADDRESSES: usize = 4;

pub struct Server {
    name: String,
    addresses: Vec<SocketAddr>,
}

/// Fails with `Served::Off` if there is nobody to ask.
pub async fn of(preview: &Preview, zone: &Zone, settings: &Settings) -> Result<Vec<Server>, Served> {
    let resolver = match &zone.verify {
        Verify::Off => return Err(Served::Off),
        Verify::Servers(addresses) => {
            return Ok(addresses.iter().map(|at| Server { name: at.to_string(), addresses: vec![*at] }).collect());
        }
        Verify::NameServers { resolver, .. } => resolver.map_or_else(query::system_resolver, Ok),
    };
    let unknown = |why: String| Served::Unknown(format!("the name servers cannot be found from here: {why}").into());
    let resolver = resolver.map_err(|error| unknown(error.to_string()))?;
    let resolve = async |name: &Name, rtype| match query::ask(resolver, name, rtype, Recursion::Yes).await {
        Ok(reply) if reply.is_definite => Ok(reply),
        Ok(reply) => Err(unknown(format!("{resolver} answers {} for {name}", reply.code))),
        Err(error) => Err(unknown(format!("{resolver}: {error}"))),
    };
    let mirror = preview.mirror(zone).unwrap_or_default();
    let (apex, own) = (zone.apex(), own_servers(zone, &mirror));
    check_delegation(apex, &own, &resolve(apex, RecordType::Ns).await?.values(apex, RecordType::Ns))?;
    // A tenant chooses these addresses.
    let (egress, mut servers) = (settings.egress(zone.object.home()), Vec::new());
    for name in own.iter().take(MAX_SERVERS) {
        let stored = mirror.at(name.as_str()).iter().flat_map(|set| set.values.iter());
        let mut found: Vec<_> = stored.filter_map(Rdata::address).collect();
        if found.is_empty() {
            for rtype in [RecordType::A, RecordType::Aaaa] {
                found.extend(resolve(name, rtype).await?.addresses());
            }
        }
        let open = found.into_iter().filter(|address| egress.check(*address).is_ok()).take(MAX_ADDRESSES);
        servers.push(Server { name: name.to_string(), addresses: open.map(|address| (address, 53).into()).collect() });
    }
    Ok(servers)
}

fn own_servers(zone: &Zone, mirror: &Mirror) -> Vec<Name> {
    match mirror.get(zone.apex(), &RecordType::Ns.into()) {
        Some(set) => set.values.iter().filter_map(Rdata::target).cloned().collect(),
        None => zone
            .object
            .status
            .iter()
            .flat_map(|status| &status.name_servers)
            .map(|name| Name::from_stored(name))
            .collect(),
    }
}

/// `public` are the NS records that a resolver finds.
fn check_delegation(apex: &Name, own: &[Name], public: &Values) -> Result<(), Served> {
    if own.is_empty() {
        return Err(Served::Unknown(format!("the name servers of {apex} are not known").into()));
    }
    if public.iter().filter_map(Rdata::target).any(|name| own.contains(name)) {
        return Ok(());
    }
    let found = if public.is_empty() { "no name server".to_owned() } else { public.to_string() };
    let own: Vec<_> = own.iter().map(Name::as_str).collect();
    Err(Served::NotDelegated(format!("{apex} is delegated to {found}, not to {}", own.join(", ")).into()))
}

impl Server {
    async fn ask(&self, name: &Name, rtype: RecordType) -> Result<query::Answer, String> {
        let mut why = "it has no address that may be asked".to_owned();
        for address in &self.addresses {
            match query::ask(*address, name, rtype, Recursion::No).await {
                Ok(answer) => return Ok(answer),
                Err(error) => why = error.to_string(),
            }
        }
        Err(format!("cannot be asked from here: {why}"))
    }

    /// What it answers for the types of `ours`, and whether that is what they hold. With none, for addresses.
    pub async fn compare(&self, name: &Name, ours: &[&RecordSet]) -> Answer {
        let mut types: Vec<_> = ours.iter().map(|set| asked_as(set)).collect();
        types.extend(ours.is_empty().then_some(RecordType::A));
        types.sort_unstable();
        types.dedup();
        let (mut said, mut agrees) = (Vec::new(), true);
        for (rtype, reply) in types.iter().zip(join_all(types.iter().map(|rtype| self.ask(name, *rtype))).await) {
            let reply = match reply {
                Ok(reply) => reply,
                Err(says) => return Answer { server: self.name.clone(), says, agrees: None },
            };
            agrees &= ours.iter().filter(|set| asked_as(set) == *rtype).all(|set| serves(&reply, set));
            said.push(describe(&reply, name, *rtype));
        }
        let agrees = Some(agrees).filter(|_| !ours.is_empty());
        Answer { server: self.name.clone(), says: format!("answers {}", said.join("; ")), agrees }
    }

    /// Why it does not answer for the zone.
    pub async fn fault(&self, apex: &Name) -> Option<Served> {
        match self.ask(apex, RecordType::Soa).await {
            Ok(reply) if reply.is_authoritative && !reply.values(apex, RecordType::Soa).is_empty() => None,
            Ok(reply) => Some(Served::Mismatch(format!("{} does not serve {apex}: {}", self.name, reply.code).into())),
            Err(why) => Some(Served::Unknown(format!("{} {why}", self.name).into())),
        }
    }
}

/// The provider answers with addresses of its own choosing.
fn is_opaque(set: &RecordSet) -> bool {
    let is_proxied = set.properties.iter().any(|(key, value)| key.ends_with("proxied") && value == "true");
    let is_alias = set.rtype.is_address() && set.values.iter().any(|value| value.address().is_none());
    is_proxied || is_alias || matches!(set.rtype, RecordType::Alias | RecordType::Lua)
}

fn asked_as(set: &RecordSet) -> RecordType {
    if is_opaque(set) && set.rtype != RecordType::Aaaa { RecordType::A } else { set.rtype }
}

fn serves(reply: &query::Answer, set: &RecordSet) -> bool {
    let values = reply.values(&set.name, set.rtype);
    match &set.set_id {
        _ if is_opaque(set) => reply.addresses().next().is_some(),
        // The provider picks one of the sets.
        Some(_) => !values.is_empty(),
        None => values == set.values,
    }
}

fn describe(reply: &query::Answer, name: &Name, rtype: RecordType) -> String {
    let found = [rtype, RecordType::Cname].map(|rtype| (rtype, reply.values(name, rtype)));
    match found.iter().find(|(_, values)| !values.is_empty()) {
        Some((rtype, values)) => format!("{rtype} {values}"),
        None if reply.is_referral => "with a referral".to_owned(),
        None if reply.code == "NOERROR" => format!("no {rtype}"),
        None => reply.code.clone(),
    }
}
