//! The kinds of ingress controllers and service meshes. Most are a list of hosts and a way to find
//! their targets.

mod gloo;
mod istio;
mod simple;
mod traefik;

use zonewright_core::Kind;

use super::Feed;
use crate::annotations::Settings;
use crate::store::Cluster;
use crate::subject::{Reader, Stop};
use crate::targets::Targets;
use crate::{Config, ConfigError, Source};

pub(super) fn feeds(config: &Config) -> Result<impl Iterator<Item = Feed>, ConfigError> {
    Ok(simple::feeds(config)?
        .into_iter()
        .chain(istio::feeds())
        .chain(traefik::feeds(config))
        .chain(gloo::feeds()))
}

const fn kind(
    id: &'static str,
    group: &'static str,
    name: &'static str,
    source: Source,
    resource: &'static str,
) -> Kind {
    Kind {
        id,
        name,
        group,
        source: source.as_str(),
        resource: Some(resource),
    }
}

/// How ExternalDNS reads a kind. Natively every kind takes the hostname annotation and every
/// setting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    /// Templates' names get the object's targets.
    Usual,
    WithoutHostnameAnnotation,
    /// Also without any setting but the TTL, and templates give their own targets.
    Bare,
}

/// Points `hosts` and the hostname annotation at the target annotation, or else at what `find`
/// gives.
fn hosts_at(
    hosts: Vec<String>,
    manner: Manner,
    find: impl Fn(&Cluster) -> Targets + Send + Sync + 'static,
) -> Result<Reader, Stop> {
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let annotations = &subject.annotations;
        let mut names = draft.names(&hosts, "spec");
        if manner == Manner::Usual || config.dialect().reads_every_annotation {
            names.extend(subject.annotated_names("hostname", config, draft));
        }
        if manner != Manner::Bare {
            names.extend(subject.template_names(
                !names.is_empty() || !draft.is_empty(),
                config,
                draft,
            ));
        }
        if !names.is_empty() {
            let settings = if manner == Manner::Bare {
                annotations.plain_settings(config)
            } else {
                annotations.settings(config)
            };
            draft.point(
                &names,
                &annotations.targets(config).unwrap_or_else(|| find(cluster)),
                &settings,
            );
        }
        if manner == Manner::Bare {
            subject.add_templates(&Ok(Settings::default()), config, draft);
        }
        Ok(())
    }))
}
