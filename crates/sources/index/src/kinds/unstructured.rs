//! Any resource at all, named by a flag and read through annotations and templates.

use zonewright_core::Kind;

use super::Feed;
use crate::intern;
use crate::subject::{Object, Reader, Stop};
use crate::{Config, ConfigError, Idle, Resource, Source};

pub(super) fn feeds(config: &Config) -> Result<Vec<Feed>, ConfigError> {
    let mut feeds: Vec<Feed> = Vec::new();
    for text in &config.unstructured_resources {
        let mut parts = text.splitn(3, '.').map(intern::text);
        let [plural, version, group] = [(); 3].map(|()| parts.next().unwrap_or_default());
        if plural.is_empty() || !version.starts_with('v') {
            let remedy = "give plural.version.group, such as certificates.v1.cert-manager.io or \
                          configmaps.v1";
            return Err(ConfigError(format!(
                "--unstructured-resource {text:?} names no resource; {remedy}"
            )));
        }
        feeds.retain(|feed| (feed.resource.group, feed.resource.plural) != (group, plural));
        let feed = Feed::new(group, intern::version(version), plural, "");
        let guessed = kind(&feed.resource, &singular(plural));
        feeds.push(feed.asks(Source::Unstructured, guessed, read));
    }
    Ok(feeds)
}

pub(crate) fn kind(resource: &Resource, name: &str) -> &'static Kind {
    intern::kind(Kind {
        id: intern::text(&resource.to_string()),
        name: intern::text(name),
        group: resource.group,
        source: Source::Unstructured.as_str(),
        resource: Some(intern::text(&name.to_lowercase())),
    })
}

/// While a resource is absent, its records can be told only by a resource label that has its kind.
fn singular(plural: &str) -> String {
    let endings = [
        ("ies", "y"),
        ("sses", "ss"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("xes", "x"),
        ("s", ""),
    ];
    let singular = endings
        .iter()
        .find_map(|(many, one)| Some(format!("{}{one}", plural.strip_suffix(many)?)));
    singular.unwrap_or_else(|| plural.to_owned())
}

fn read(_: &Object) -> Result<Reader, Stop> {
    Ok(Box::new(|subject, cluster, draft| {
        let config = cluster.config;
        let settings = subject.annotations.plain_settings(cluster.config);
        if let Some(targets) = subject.annotations.targets(config) {
            let names = draft.names(
                &subject.annotations.list("hostname"),
                "the hostname annotation",
            );
            draft.point(&names, &targets, &settings);
        }
        subject.add_templates(&settings, config, draft);
        let needs = "hostname and target annotations, or templates that give both";
        if draft.is_empty() {
            Err(Idle::NotOptedIn(needs).into())
        } else {
            Ok(())
        }
    }))
}
