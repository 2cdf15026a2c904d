//! Random histories of objects, zones and faults against the real engine, on a paused clock.
//!
//! `ZONEWRIGHT_SEEDS=0..100000` runs more of them, and `ZONEWRIGHT_SEEDS=17..18` replays one with
//! its steps printed. The invariants rest on the simulation's own ledger, and use none of the
//! engine's planning or ownership.
#![allow(clippy::unwrap_used)]

mod features;
mod invariants;
mod ledger;
mod objects;
mod provider;
mod sharing;
mod site;
mod steps;
mod store;
mod world;
mod zones;

use world::World;

const STEPS: usize = 30;
const SEEDS_IN_CI: &str = "0..400";
/// Each thread stops after so many failing seeds.
const MOST_FAILURES: usize = 20;

fn fails(history: impl Future<Output = ()>) -> bool {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(history))).is_err()
}

#[test]
fn the_promises_hold_under_faults() {
    try_seeds(history_with_faults);
}

#[test]
fn a_lost_reply_in_one_view_gives_the_name_to_nobody_else() {
    for seed in [8855, 18827] {
        assert!(!fails(history_with_faults(seed, false)), "seed {seed}");
    }
}

async fn history_with_faults(seed: u64, is_replay: bool) {
    let mut world = World::new(seed, is_replay).await;
    for _ in 0..STEPS {
        world.step().await;
    }
    world.come_to_an_end().await;
}

#[test]
fn nothing_crosses_over_between_views_providers_and_tenants() {
    try_seeds(async |seed, is_replay| {
        let mut world = sharing::World::new(seed, is_replay).await;
        for _ in 0..STEPS {
            world.step().await;
        }
        world.come_to_an_end().await;
    });
}

fn try_seeds(history: impl AsyncFn(u64, bool) + Sync) {
    let history = &history;
    let seeds = std::env::var("ZONEWRIGHT_SEEDS").unwrap_or_else(|_| SEEDS_IN_CI.into());
    let (first, end) = seeds
        .split_once("..")
        .expect("ZONEWRIGHT_SEEDS is FIRST..END");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let is_replay = seeds.end - seeds.start == 1;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let failed: Vec<_> = std::thread::scope(|scope| {
        let share = |first| {
            seeds
                .clone()
                .skip(first)
                .step_by(cores)
                .filter(move |seed| fails(history(*seed, is_replay)))
        };
        let shares = (0..cores).map(|first| share(first).take(MOST_FAILURES));
        let threads: Vec<_> = shares
            .map(|failed| scope.spawn(|| failed.collect::<Vec<_>>()))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        failed.is_empty(),
        "these seeds fail: {failed:?}; replay seed N with ZONEWRIGHT_SEEDS=N..N+1"
    );
}
