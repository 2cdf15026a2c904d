//! How the costs grow with ten times the names, in one zone and in many.

use std::path::Path;

use zonewright_testkit::Program;

use crate::lab::Lab;
use crate::{measure, table};

const CHANGES: u32 = 21;

#[derive(clap::Args)]
pub struct Options {
    /// How many Ingresses there are in the end
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(10..))]
    names: u32,
    /// How many zones count as many
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    zones: u32,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let mut lab = Lab::start(0, options.zones as usize).await?;
    let mut columns = Vec::new();
    for names in [options.names as usize / 10, options.names as usize] {
        lab.grow_to(names).await?;
        for is_split in [false, true] {
            lab.is_split = is_split;
            let title = format!("{names} names, zones: {}", lab.zones());
            eprintln!("measuring {title}");
            lab.empty_zones(false).await?;
            let program = lab.as_external_dns(Program::new(zonewright).arg("external-dns"));
            let (process, first_sync) = measure::first_sync(&lab, &program).await?;
            let mut figures = measure::single_changes(&lab, &process, CHANGES)
                .await?
                .to_vec();
            figures.extend([measure::memory(&process)?, first_sync]);
            columns.push((title, figures));
        }
    }
    table::print(&columns);
    Ok(())
}
