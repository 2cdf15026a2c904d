//! Amazon Route 53: `route53` in a DNSProvider, and `--provider=aws`.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::Outcome;
use zonewright_provider::Provider;
use zonewright_route53::{Aliases, BatchLimits, Config, Credentials, Profiles, Role, Route53};

use crate::flags::Translation;
use crate::flags::translation::AMBIENT;
use crate::flags::{Context, Wiring, ZoneIdFilter};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Route53, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match &spec.access_key {
        Some(key) => Credentials::Keys {
            access_key_id: access.text(&key.id_secret_ref)?,
            secret_access_key: access.secret(&key.key_secret_ref)?,
            session_token: key
                .session_token_secret_ref
                .as_ref()
                .map(|token| access.secret(token))
                .transpose()?,
        },
        None => access
            .ambient(spec.ambient)
            .map(|()| Credentials::Ambient { profile: None })?,
    };
    let mut config = Config {
        role: spec.role.clone().map(|role| Role {
            arn: role.arn,
            external_id: role.external_id,
        }),
        region: spec.region.clone(),
        endpoint: spec.url.clone(),
        sts_endpoint: spec.sts_url.clone(),
        aliases: Aliases {
            prefer_cname: spec.prefer_cname == Some(true),
            evaluate_target_health: spec.evaluate_target_health != Some(false),
        },
        ..Config::new(credentials)
    };
    config.http.egress = access.egress();
    Route53::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    zone_id_filter: ZoneIdFilter::Suffix {
        optional_prefix: "/hostedzone/",
    },
    fills_every_private_zone: true,
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

zonewright_flags::group! {
    const FLAGS = "Amazon Route 53" for ["aws"];
    struct Flags {
        aws_zone_type: Option<String> ["", "public", "private"] => "Manages only zones of this kind.";
        aws_zone_tags: Vec<String> => "Manages only zones with this tag, given as key or key=value.";
        aws_profile: Vec<String> => "Uses this profile. With several, the zones of all are managed.";
        aws_assume_role: Option<String> => "The ARN of a role to assume.";
        aws_assume_role_external_id: Option<SecretString> => "The external id that the role asks for.";
        aws_prefer_cname: bool => "Keeps a CNAME to an AWS host name, where it would become an alias.";
        aws_evaluate_target_health: bool = "true" => "Aliases follow their target's health, unless they say otherwise.";
        aws_batch_change_size: usize = "1000" => "The most changes in one call, up to 1,000.";
        aws_batch_change_size_values: usize = "1000" => "The most values in one call, up to 1,000.";
        aws_batch_change_size_bytes: usize = "32000" => "The most characters of values in one call, up to 32,000.";
    }
    needless {
        aws_batch_change_interval: Duration = "1s" => "Calls are paced by the account's rate budget.";
        aws_api_retries: i32 = "3" => "A failed call is tried again, with backoff, until it works.";
        aws_zones_cache_duration: Duration = "0s" => "Zones are listed once per --interval, never for a change.";
        aws_zone_match_parent: bool => "The zone that holds a --domain-filter is always found.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let external_id = flags
        .aws_assume_role_external_id
        .map(|id| id.expose_secret().to_owned());
    let config = Config {
        role: flags.aws_assume_role.map(|arn| Role { arn, external_id }),
        private: flags.aws_zone_type.map(|kind| kind == "private"),
        zone_tags: flags.aws_zone_tags,
        aliases: Aliases {
            prefer_cname: flags.aws_prefer_cname,
            evaluate_target_health: flags.aws_evaluate_target_health,
        },
        batch: BatchLimits {
            changes: flags.aws_batch_change_size,
            values: flags.aws_batch_change_size_values,
            characters: flags.aws_batch_change_size_bytes,
        },
        ..Config::new(Credentials::Ambient { profile: None })
    };
    let account = |profile| {
        Route53::new(Config {
            credentials: Credentials::Ambient { profile },
            ..config.clone()
        })
    };
    let mut profiles = flags.aws_profile.into_iter();
    let first = account(profiles.next())?;
    Ok(Arc::new(Profiles::new(
        first,
        profiles
            .map(|profile| account(Some(profile)))
            .collect::<Result<_, _>>()?,
    )))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let mut out = Translation {
        private: flags.aws_zone_type.map(|kind| kind == "private"),
        ..Translation::default()
    };
    let mut reference = |key, name| out.secret(key, name, context.variable(name));
    let keys = context.variable("AWS_ACCESS_KEY_ID").map(|_| json!({"idSecretRef": reference("access-key-id", "AWS_ACCESS_KEY_ID"), "keySecretRef": reference("secret-access-key", "AWS_SECRET_ACCESS_KEY")}));
    let external_id = flags
        .aws_assume_role_external_id
        .as_ref()
        .map(ExposeSecret::expose_secret);
    out.note_if(keys.is_none(), AMBIENT);
    out.note_if(
        !flags.aws_profile.is_empty(),
        "--aws-profile: make one DNSProvider for each account.",
    );
    out.note_if(
        !flags.aws_zone_tags.is_empty(),
        "--aws-zone-tags: DNSZones take its place. Remove those of zones without the tags.",
    );
    out.spec = json!({"route53": {
     "ambient": keys.is_none().then_some(true),
     "accessKey": keys,
     "role": flags.aws_assume_role.map(|arn| json!({"arn": arn, "externalID": external_id})),
     "region": context.variable("AWS_REGION").or_else(|| context.variable("AWS_DEFAULT_REGION")),
     "url": context.variable("AWS_ENDPOINT_URL_ROUTE_53").or_else(|| context.variable("AWS_ENDPOINT_URL")),
     "preferCNAME": flags.aws_prefer_cname.then_some(true),
     "evaluateTargetHealth": (!flags.aws_evaluate_target_health).then_some(false),
    }});
    Ok(out)
}
