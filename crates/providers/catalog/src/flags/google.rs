//! `--provider=google`.

use std::sync::Arc;
use std::time::Duration;

use zonewright_google::{Config, Credentials, Google};
use zonewright_provider::Provider;

use super::{Context, Wiring};

pub(super) const WIRING: Wiring = Wiring { flags: &FLAGS, connect: |context| Box::pin(connect(context)) };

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

async fn connect(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    // The SDK reads the file. This has it waited for, and a rotated key picked up.
    if let Some(path) = std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty()) {
        context.read_named_file("GOOGLE_APPLICATION_CREDENTIALS", path.as_ref())?;
    }
    Ok(Arc::new(Google::new(Config {
        project: flags.google_project,
        endpoint: flags.google_endpoint,
        zone_ids: context.zone_ids()?,
        private: flags.google_zone_visibility.map(|visibility| visibility == "private"),
        batch_size: flags.google_batch_change_size,
        ..Config::new(Credentials::Ambient)
    })?))
}
