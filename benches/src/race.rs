//! Times jobs against each other.

use std::hint::black_box;
use std::time::Instant;

use rand::prelude::*;

/// The median seconds of each job. They take turns, so that a noisy machine hurts all alike.
pub fn race<const N: usize>(rounds: usize, mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut seconds = [const { Vec::new() }; N];
    let rng = &mut StdRng::seed_from_u64(1);
    for _ in 0..rounds {
        // A job pays for the caches and the freed memory that the one before it left, so the order varies.
        let mut order: [usize; N] = std::array::from_fn(|job| job);
        order.shuffle(rng);
        for job in order {
            let started = Instant::now();
            black_box(&mut jobs[job])();
            seconds[job].push(started.elapsed().as_secs_f64());
        }
    }
    seconds.map(median)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[values.len() / 2]
}
