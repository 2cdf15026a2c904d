//! Steered sets as LUA records. All types of a name share one LUA set, which may hold other
//! people's values too.

mod code;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use serde::Deserialize;
use zonewright_core::routing::{Steering, SteeringSupport};
use zonewright_core::{Change, ChangeGroup, Properties, RecordSet, RecordType};
use zonewright_http::{Egress, Method};
use zonewright_provider::{Result, Zone};

use super::PowerDns;
use zonewright_provider::sets;

/// What the administrator says that the server's LUA records can do, beyond weights.
#[derive(Clone, Debug, Default)]
pub struct LuaOptions {
    /// It has a GeoIP database. Without one, every test of a country is silently false.
    pub geo_ip: bool,
    /// It may run health checks, of the addresses that this permits.
    pub checks: Option<Egress>,
}

impl LuaOptions {
    pub(super) fn support(&self) -> SteeringSupport {
        SteeringSupport {
            weights: true,
            countries: self.geo_ip,
            regions: false,
            weights_within_places: true,
            checks: self.checks.is_some(),
        }
    }
}

fn is_steered(set: &RecordSet) -> bool {
    set.properties.get(Steering::PROPERTY).is_some()
}

fn involves_steering(change: &Change) -> bool {
    change
        .before()
        .into_iter()
        .chain(change.after())
        .any(is_steered)
}

/// The stored sets, with each LUA value of ours as the set that it stands for.
pub(super) fn unfold(mut stored: Vec<RecordSet>) -> Vec<RecordSet> {
    let mut steered = Vec::new();
    stored.retain_mut(|lua| {
        if lua.rtype != RecordType::Lua || lua.values.is_empty() {
            return true;
        }
        let ours: Vec<_> = lua
            .values
            .iter()
            .filter_map(|value| code::read(&lua.name, value))
            .collect();
        lua.values = lua
            .values
            .iter()
            .filter(|value| code::read(&lua.name, value).is_none())
            .cloned()
            .collect();
        let has_our_ttl =
            !lua.values.is_empty() || ours.iter().map(|(set, _)| set.ttl).min() == Some(lua.ttl);
        steered.extend(ours.into_iter().map(|(set, is_intact)| {
            if is_intact && has_our_ttl {
                set
            } else {
                edited(set)
            }
        }));
        !lua.values.is_empty()
    });
    if steered.is_empty() {
        return sets::merged(stored);
    }
    stored.append(&mut steered);
    stored.sort_unstable();
    // PowerDNS adds plain records to a LUA answer. Two owners that write at once can leave both.
    let is_same = |a: &RecordSet, b: &RecordSet| a.name == b.name && a.rtype == b.rtype;
    for run in stored.chunk_by_mut(is_same).filter(|run| run.len() > 1) {
        run.sort_by_key(|set| !is_steered(set));
        if is_steered(&run[0]) && run[1..].iter().any(|set| !set.values.is_empty()) {
            let values = run
                .iter()
                .flat_map(|set| set.values.iter().cloned())
                .collect();
            run[0] = RecordSet {
                values,
                ..edited(run[0].clone())
            };
        }
        if is_steered(&run[0]) {
            let whole = run[0].clone();
            run.fill(whole);
        }
    }
    sets::merged(stored)
}

/// Equal to no set that is wanted, so that it is written anew.
fn edited(set: RecordSet) -> RecordSet {
    RecordSet {
        properties: Properties::default().with(Steering::PROPERTY, "edited"),
        ..set
    }
}

impl PowerDns {
    /// The groups as changes to what PowerDNS stores; `None` if they are that already. The caller
    /// holds the write lock.
    pub(super) async fn fold(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
    ) -> Result<Option<ChangeGroup>> {
        let steering = || sets::changes(groups).filter(|change| involves_steering(change));
        let names: BTreeSet<_> = steering().map(|change| &change.set().name).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let plain = sets::changes(groups).map(|change| match change.after() {
            Some(new) if is_steered(new) => Change::Delete(new.clone()),
            _ => change.clone(),
        });
        let mut changes: Vec<_> = plain.collect();
        for new in steering()
            .filter_map(Change::after)
            .filter(|new| is_steered(new))
        {
            self.check_steered(zone, new).await?;
        }
        for name in names {
            let stored = self
                .sets_at(zone, name)
                .await?
                .into_iter()
                .find(|set| set.rtype == RecordType::Lua);
            let here: Vec<_> = steering()
                .filter(|change| change.set().name == *name)
                .collect();
            let new = lua_set(stored.as_ref(), &here)?;
            changes.extend(Change::between(stored, new));
        }
        changes
            .iter()
            .try_for_each(|change| sets::check(zone, change))?;
        Ok(Some(ChangeGroup::new(zone.apex.clone(), changes)))
    }

    async fn check_steered(&self, zone: &Zone, set: &RecordSet) -> Result<()> {
        let steering = Steering::of(set);
        let watched = steering
            .iter()
            .flat_map(Steering::branches)
            .filter(|branch| branch.watch.is_some());
        for address in watched
            .flat_map(|branch| branch.values.iter())
            .filter_map(|value| value.address())
        {
            let egress = self
                .lua
                .checks
                .as_ref()
                .ok_or_else(|| sets::refusal(set, "PowerDNS may not run checks"))?;
            egress
                .check(address)
                .map_err(|refusal| sets::refusal(set, refusal))?;
        }
        if self.is_lua_off(zone).await? {
            return Err(sets::refusal(
                set,
                "steering needs LUA records; set enable-lua-records=yes in PowerDNS",
            ));
        }
        Ok(())
    }

    /// With LUA records off, PowerDNS takes one and then denies that its name exists.
    async fn is_lua_off(&self, zone: &Zone) -> Result<bool> {
        #[derive(Deserialize)]
        struct Setting {
            name: String,
            value: serde_json::Value,
        }
        #[derive(Deserialize)]
        struct Metadata {
            kind: String,
            metadata: Vec<String>,
        }

        if self.has_lua.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let reply = self
            .api
            .exchange(self.api.request(Method::GET, &["config"]))
            .await?;
        if reply.status.is_server_error()
            || reply.status == zonewright_http::StatusCode::TOO_MANY_REQUESTS
        {
            return Err(reply.error());
        }
        // A proxy may hide the settings. Then verification is what shows a fault.
        let settings: Vec<Setting> = reply.json().unwrap_or_default();
        let is_off = |it: &Setting| {
            it.name == "enable-lua-records" && (it.value == "no" || it.value == "off")
        };
        if !settings.iter().any(is_off) {
            self.has_lua.store(true, Ordering::Relaxed);
            return Ok(false);
        }
        let request = self
            .api
            .request(Method::GET, &["zones", &zone.id, "metadata"]);
        let metadata: Vec<Metadata> = self.api.call(zone, request).await?.json()?;
        Ok(!metadata
            .iter()
            .any(|entry| entry.kind == "ENABLE-LUA-RECORDS" && entry.metadata == ["1"]))
    }
}

/// The LUA set of a name after these changes to it. Beside other people's values it keeps its TTL.
fn lua_set(stored: Option<&RecordSet>, changes: &[&Change]) -> Result<Option<RecordSet>> {
    let name = &changes[0].set().name;
    let is_replaced =
        |set: &RecordSet| changes.iter().any(|change| change.set().rtype == set.rtype);
    let mut values = Vec::new();
    for value in stored.iter().flat_map(|stored| stored.values.iter()) {
        if code::read(name, value).is_none_or(|(set, _)| !is_replaced(&set)) {
            values.push(value.clone());
        }
    }
    for new in changes
        .iter()
        .filter_map(|change| change.after())
        .filter(|new| is_steered(new))
    {
        values.push(code::write(new).map_err(|why| sets::refusal(new, why))?);
    }
    let own_ttls: Option<Vec<_>> = values
        .iter()
        .map(|value| Some(code::read(name, value)?.0.ttl))
        .collect();
    let ttl = own_ttls.map_or(stored.map(|stored| stored.ttl), |ttls| {
        ttls.into_iter().min()
    });
    Ok(ttl.map(|ttl| RecordSet::new(name.clone(), RecordType::Lua, ttl, values)))
}
