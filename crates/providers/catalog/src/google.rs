//! Google Cloud DNS: `google` in a DNSProvider, and `--provider=google`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::Outcome;
use zonewright_google::{Config, Credentials, Google};
use zonewright_provider::Provider;

use crate::flags::Translation;
use crate::flags::translation::AMBIENT;
use crate::flags::{Context, Wiring, ZoneIdFilter};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Google, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match &spec.key_secret_ref {
        Some(key) => Credentials::ServiceAccountKey(access.secret(key)?),
        None => access
            .ambient(spec.ambient)
            .map(|()| Credentials::Ambient)?,
    };
    let mut config = Config {
        project: spec.project.clone(),
        endpoint: spec.url.clone(),
        ..Config::new(credentials)
    };
    config.http.egress = access.egress();
    Google::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    // A zone has both a name and a number, and the filter may give either.
    zone_id_filter: ZoneIdFilter::ByProvider,
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

zonewright_flags::group! {
    const FLAGS = "Google Cloud DNS" for ["google"];
    struct Flags {
        google_project: Option<String> => "The zones' project. Default: GOOGLE_CLOUD_PROJECT, or the one that the \
            process runs in.";
        google_zone_visibility: Option<String> ["", "public", "private"] => "Manages only zones of this kind.";
        google_batch_change_size: usize = "1000" => "The most changes in one call, up to 1,000.";
        google_endpoint: Option<String> => "The API's URL, such as a private endpoint's. Not in ExternalDNS.";
    }
    needless {
        google_batch_change_interval: Duration = "1s" => "Calls are paced by the project's rate budget.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    // The SDK reads the file. This has it waited for, and a rotated key picked up.
    if let Some(path) =
        std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty())
    {
        context.read_named_file("GOOGLE_APPLICATION_CREDENTIALS", path.as_ref())?;
    }
    Ok(Arc::new(Google::new(Config {
        project: flags.google_project,
        endpoint: flags.google_endpoint,
        zone_ids: context.zone_ids()?,
        private: flags
            .google_zone_visibility
            .map(|visibility| visibility == "private"),
        batch_size: flags.google_batch_change_size,
        ..Config::new(Credentials::Ambient)
    })?))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let private = flags
        .google_zone_visibility
        .map(|visibility| visibility == "private");
    let mut out = Translation {
        private,
        ..Translation::default()
    };
    let key = out.file(
        context,
        "key.json",
        context.variable("GOOGLE_APPLICATION_CREDENTIALS"),
    );
    out.note_if(key.is_none(), AMBIENT);
    let project = flags
        .google_project
        .or_else(|| context.variable("GOOGLE_CLOUD_PROJECT"));
    out.spec = json!({"google": {"ambient": key.is_none().then_some(true), "keySecretRef": key, "project": project, "url": flags.google_endpoint}});
    Ok(out)
}
