//! Names that are reached through a Cloudflare Tunnel.
//!
//! Each is a proxied CNAME in its object's desired records, and an [`Exposure`] for whoever keeps
//! the tunnel's ingress rules.

mod choice;
mod origin;
mod paths;

use std::sync::Arc;

pub(crate) use choice::{Choice, FOREIGN_KEYS, HOSTNAME, OWN_KEYS};
pub use origin::Origin;
pub(crate) use origin::{Front, Port, service_origin};
pub(crate) use paths::paths;
use zonewright_core::{Hold, Kind, Name, Properties, Rdata};

use super::Feed;
use crate::annotations::{Annotations, Settings};
use crate::draft::Draft;
use crate::json::{self, Body, Unread, shapes};
use crate::store::{Cluster, Collection, Referent, unreadable};
use crate::subject::Object;
use crate::targets::Basis;
use crate::targets::Targets;
use crate::{Config, Source};

const READERS: &[Source] = &[
    Source::Service,
    Source::Gateway,
    Source::HttpRoute,
    Source::TlsRoute,
];

/// Names a CloudflareTunnel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TunnelRef {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

/// What an object wants of a tunnel for one hostname.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exposure {
    pub tunnel: TunnelRef,
    /// The tunnel is to be made if it does not exist.
    pub on_demand: bool,
    pub hostname: Name,
    pub access: Access,
}

/// What the tunnel is to do with a hostname's requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Carried(TunnelTarget),
    /// Its present rules stay.
    Held,
    /// A route has opted out, so no wider rule may take these paths. None stands for every path.
    Blocked(Vec<String>),
}

/// Which requests go where.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TunnelTarget {
    pub origin: Origin,
    /// Regular expressions, as cloudflared takes them. None stands for every path.
    pub paths: Vec<String>,
}

/// The kind of this name, if its objects can use a tunnel.
pub fn tunnel_user_kind(name: &str) -> Option<&'static Kind> {
    super::gateway::kinds()
        .chain([&super::service::KIND])
        .find(|kind| kind.name == name)
}

shapes! {
    #[derive(PartialEq)]
    struct Tunnel {
        #[serde(rename = "tunnelID")]
        id: String,
    }
}

impl Referent for Tunnel {
    const COLLECTION: Collection = Collection::Tunnel;
}

pub(super) fn feeds(config: &Config) -> Vec<Feed> {
    if !config.dialect().has_tunnels {
        return Vec::new();
    }
    let read = |object: &Object| {
        Ok(Some(
            json::parse::<Body<Unread, Tunnel>>(object.json)?.status,
        ))
    };
    let tunnels = Feed::new(
        "zonewright.dev",
        &["v1alpha1"],
        "cloudflaretunnels",
        "CloudflareTunnel",
    );
    std::iter::once(tunnels.refers(READERS, read))
        .chain(origin::feeds())
        .collect()
}

impl Choice {
    /// Asks for the name. Whatever is wrong holds both its record and its rules, and for as long as
    /// it lasts.
    pub fn carry(
        &self,
        hostname: &Name,
        tunnel_target: Result<TunnelTarget, Hold>,
        annotations: &Annotations,
        cluster: &Cluster,
        draft: &mut Draft,
    ) {
        let target = self.target(cluster);
        let settings = annotations.settings(cluster.config).and_then(|settings| {
            draft.adopt |= choice::switch(annotations, choice::ADOPT)?;
            Ok(Settings {
                properties: settings.properties.with(Properties::PROXIED, "true"),
                ..settings
            })
        });
        let target = Targets(
            tunnel_target
                .as_ref()
                .map_err(Clone::clone)
                .and(target)
                .map(Into::into),
            Basis::Written,
        );
        draft.point(std::slice::from_ref(hostname), &target, &settings);
        cluster.expose(Exposure {
            tunnel: self.tunnel.clone(),
            on_demand: self.on_demand,
            hostname: hostname.clone(),
            access: tunnel_target
                .ok()
                .filter(|_| target.0.is_ok() && settings.is_ok())
                .map_or(Access::Held, Access::Carried),
        });
    }

    fn target(&self, cluster: &Cluster) -> Result<Rdata, Hold> {
        let TunnelRef { namespace, name } = &self.tunnel;
        let lacking =
            |what: &str| unreadable(format!("CloudflareTunnel {namespace}/{name} {what}"));
        match cluster.get::<Tunnel>(namespace, name)? {
            None if self.on_demand => Err(lacking(
                "has not been made yet; the operator needs the rights for tunnels",
            )),
            None => Err(lacking(
                "does not exist; create it, or correct the tunnel annotation",
            )),
            Some(Tunnel { id }) => Name::parse(&format!("{id}.cfargotunnel.com"))
                .ok()
                .filter(|_| !id.is_empty())
                .map(Rdata::Target)
                .ok_or_else(|| lacking("has no id yet; see its Ready condition")),
        }
    }
}
