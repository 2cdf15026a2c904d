//! Blind, seeded mutations of each target's seeds.

use std::panic::catch_unwind;

use fastrand::Rng;
use zonewright_fuzz::TARGETS;

/// Shared out by the size of the seeds, so that every target takes about as long.
const BYTES_PER_TARGET: usize = 150_000;
const SYNTAX: &[u8] = b"\0\t\n\r !\"#$%&'()*,-./0159:;<=>@[\\]{|}\xc0\xff";

fn mutate(input: &mut Vec<u8>, seeds: &[Vec<u8>], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let end = input.len().min(at + random.usize(..4));
    let other = &seeds[random.usize(..seeds.len())];
    let piece = match random.u8(..4) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2 => vec![SYNTAX[random.usize(..SYNTAX.len())]],
        _ => other
            .iter()
            .copied()
            .skip(random.usize(..=other.len()))
            .take(random.usize(..24))
            .collect(),
    };
    input.splice(at..end, piece);
}

#[test]
fn every_target_keeps_its_rules_on_damaged_seeds() {
    for target in TARGETS {
        let run = |input: &[u8]| {
            let outcome = catch_unwind(|| (target.check)(input));
            outcome
                .unwrap_or_else(|_| {
                    panic!("{} fails on b\"{}\"", target.name, input.escape_ascii())
                })
                .is_some()
        };
        let seeds = (target.seeds)();
        for seed in &seeds {
            assert!(
                run(seed),
                "{} refuses its seed b\"{}\"",
                target.name,
                seed.escape_ascii()
            );
        }
        let mut random = Rng::with_seed(1);
        let mut bytes = 0;
        let mut accepted = 0;
        while bytes < BYTES_PER_TARGET {
            let mut input = seeds[random.usize(..seeds.len())].clone();
            for _ in 0..random.u8(1..4) {
                mutate(&mut input, &seeds, &mut random);
            }
            bytes += input.len().max(32);
            accepted += usize::from(run(&input));
        }
        assert!(
            accepted >= 20,
            "only {accepted} mutations reach the rules of {}",
            target.name
        );
    }
}
