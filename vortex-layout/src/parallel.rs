//! Work on several threads, which are the caller's to provide.

use std::sync::OnceLock;

/// Calls a function once with each number below a count, perhaps on several threads.
pub type ParallelFor<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

/// The results of `work` for each number below `count`, in order.
pub fn parallel_map<T: Send + Sync>(
    parallel_for: ParallelFor<'_>,
    count: usize,
    work: impl Fn(usize) -> T + Sync,
) -> impl Iterator<Item = T> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    parallel_for(count, &|index| {
        results[index].get_or_init(|| work(index));
    });
    results.into_iter().filter_map(OnceLock::into_inner)
}
