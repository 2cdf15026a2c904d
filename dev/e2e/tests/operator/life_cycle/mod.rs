//! Random lives of a Secret, a provider, a zone, its delegated child and their records, held to the
//! design's promises.
//!
//! Each seed has a namespace and a domain. Several are played at once, so the operator stops in the
//! same rounds for all. A seed fixes the choices and not the timing, so a failure prints its steps.

mod promises;
mod world;

use std::ops::Range;
use std::time::Duration;

use futures::future::join_all;

use self::world::World;
use crate::rig::Rig;

const AT_ONCE: usize = 6;
const ROUNDS: usize = 12;
/// How long the promises are watched after each round. Some work is still under way when the next
/// begins.
const WATCH: Duration = Duration::from_millis(2500);

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("ZONEWRIGHT_ZONE_SEEDS") else {
        return 0..AT_ONCE as u64;
    };
    let (first, end) = text
        .split_once("..")
        .expect("ZONEWRIGHT_ZONE_SEEDS is a range, such as 0..60");
    first.parse().unwrap()..end.parse().unwrap()
}

#[tokio::test]
async fn any_life_of_zones_keeps_the_promises() {
    let rig = &Rig::start().await;
    for batch in seeds().collect::<Vec<_>>().chunks(AT_ONCE) {
        let mut worlds = join_all(batch.iter().map(|seed| World::new(rig, *seed))).await;
        for round in 0..ROUNDS {
            let is_down = round % 4 == 3;
            if is_down {
                rig.stop().await;
            }
            join_all(worlds.iter_mut().map(|world| world.play(round))).await;
            let is_killed = round % 4 == 1;
            if is_killed {
                rig.kill().await;
            }
            if is_down || is_killed {
                rig.resume().await;
            }
            join_all(worlds.iter_mut().map(|world| world.watch(WATCH))).await;
        }
        join_all(worlds.iter_mut().map(World::end)).await;
    }
}
