//! libFuzzer on the target that `ZONEWRIGHT_FUZZ_TARGET` names. Without one, it lists the targets.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use zonewright_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let wanted = env::var("ZONEWRIGHT_FUZZ_TARGET").ok();
    TARGETS
        .iter()
        .find(|target| Some(target.name) == wanted.as_deref())
        .unwrap_or_else(|| {
            if let Some(name) = &wanted {
                eprintln!("there is no target {name:?}; give one of these");
            }
            for target in &TARGETS {
                println!("{}", target.name);
            }
            process::exit(wanted.is_some().into())
        })
});

fn write_seeds(target: &Target) {
    let Some(corpus) = env::var_os("ZONEWRIGHT_FUZZ_CORPUS").map(PathBuf::from) else {
        return;
    };
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed)
            .expect("the corpus folder can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&TARGET), |input: &[u8]| {
    (TARGET.check)(input);
});
