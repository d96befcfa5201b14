//! Where a fold's work runs.

use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::physical_plan::metrics::{Count, Time};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use crate::util::join;

/// With fewer rows in both inputs together, a fold stays on the calling thread.
pub const MIN_PARALLEL_ROWS: usize = 65_536;

#[derive(Clone)]
pub struct Threads {
    pub count: usize,
    /// Metrics: the tasks that were spawned, and the time that all work took.
    pub tasks: Count,
    pub time: Time,
}

impl Threads {
    /// Starts `work` as a task. With one thread, it runs when its result is awaited.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let time = self.time.clone();
        let timed = async move {
            let _timer = time.timer();
            work()
        };
        if self.count == 1 {
            return timed.boxed();
        }
        self.tasks.add(1);
        join(SpawnedTask::spawn(timed)).boxed()
    }

    /// Runs `work` on each item. All have ended, and so have freed their memory, before an error is returned.
    pub async fn map<I: Send + 'static, T: Send + 'static, const N: usize>(
        &self,
        items: [I; N],
        work: impl Fn(I) -> Result<T> + Clone + Send + 'static,
    ) -> Result<[T; N]> {
        let runs = items.map(move |item| {
            let work = work.clone();
            self.run(move || work(item))
        });
        let results: Vec<T> = join_all(runs).await.into_iter().collect::<Result<_>>()?;
        Ok(results.try_into().ok().expect("a result for each item"))
    }
}
