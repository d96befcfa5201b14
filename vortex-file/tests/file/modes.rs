//! The model test, over many stripes and in each way that a file can be written and scanned.

use vortex_file::Compressor;
use vortex_testkit::{Mode, files_agree_in_mode, for_seeds};

const THREADS: [usize; 3] = [1, 2, 8];

/// Runs the model in random modes that `change` has had its say on, and adds up the budgets' refusals.
fn run(seeds: u64, change: impl Fn(&mut Mode)) -> [usize; 2] {
    let refusals = std::cell::Cell::new([0, 0]);
    for_seeds(seeds, |rng| {
        let mut mode = Mode::random(rng);
        change(&mut mode);
        let [of_writes, of_scans] = files_agree_in_mode(rng, &mode);
        let so_far = refusals.get();
        refusals.set([so_far[0] + of_writes, so_far[1] + of_scans]);
    });
    refusals.get()
}

#[test]
fn on_any_number_of_threads() {
    for threads in THREADS {
        run(50, |mode| mode.threads = threads);
    }
}

#[test]
fn with_tight_budgets() {
    for threads in THREADS {
        let [of_writes, of_scans] = run(30, |mode| {
            mode.threads = threads;
            mode.has_tight_budget = true;
        });
        // The budget is what one thread needs, so several have to give way.
        assert!(threads == 1 || of_writes > 0 && of_scans > 0);
    }
}

#[test]
fn from_a_source_with_latency() {
    for threads in THREADS {
        run(15, |mode| {
            mode.threads = threads;
            mode.has_latency = true;
            mode.has_tight_budget = threads == 2;
        });
    }
}

#[test]
fn with_each_encoding_forced() {
    for name in Compressor::FORCIBLE {
        println!("{name}");
        run(12, |mode| {
            mode.threads = 2;
            mode.compressor = Compressor::forcing(name);
        });
    }
}

#[test]
fn with_the_shortcuts_off() {
    run(40, |mode| {
        mode.threads = 2;
        mode.tuning.shortcuts = false;
    });
}
