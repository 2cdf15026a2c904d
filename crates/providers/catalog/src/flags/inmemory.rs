//! `--provider=inmemory`: zones that last as long as the process, for trying flags out.

use std::sync::Arc;

use anyhow::Context as _;
use zonewright_builtin::Builtin;
use zonewright_core::Name;
use zonewright_provider::{Provider, ZoneSettings};

use super::{Context, Wiring};

pub(super) const WIRING: Wiring = Wiring { flags: &FLAGS, connect: |context| Box::pin(connect(context)) };

zonewright_flags::group! {
    const FLAGS = "In memory" for ["inmemory"];
    struct Flags {
        inmemory_zone: Vec<String> => "A zone to keep in memory. Its changes are logged; `zonewright serve` answers DNS.";
    }
}

async fn connect(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let builtin = Builtin::new();
    for zone in Flags::read(&context.given)?.inmemory_zone {
        let apex = Name::parse(&zone).with_context(|| format!("--inmemory-zone={zone}"))?;
        builtin.create_zone(&apex, &ZoneSettings::default(), "").await?;
    }
    Ok(Arc::new(builtin))
}
