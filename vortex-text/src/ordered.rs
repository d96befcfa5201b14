//! Maps a sequence on several threads, and gives the results in order.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

/// How many results may wait for the consumer. With two, a thread seldom waits for a slower one.
const RESULTS_PER_THREAD: usize = 2;

pub type Sequence<T> = Box<dyn Iterator<Item = T> + Send>;
/// The promise of one result, or of `None` at the end.
type Ticket<U> = Receiver<Option<U>>;

/// The threads take turns at `items`, so each maps what it has just read while that is in its cache. They stop soon
/// after the result is dropped.
pub fn map_ordered<T: Send + 'static, U: Send + 'static>(
    items: impl Iterator<Item = T> + Send + 'static,
    threads: usize,
    map: impl Fn(T) -> U + Send + Sync + 'static,
) -> io::Result<Sequence<U>> {
    // No more threads are started than there are items.
    let mut items = items.fuse();
    let first_items: Vec<T> = items.by_ref().take(threads).collect();
    let threads = first_items.len();
    let items = first_items.into_iter().chain(items);
    if threads <= 1 {
        return Ok(Box::new(items.map(map)));
    }

    let (sender, tickets) = sync_channel(RESULTS_PER_THREAD * threads);
    let work = Arc::new(Work {
        items: Mutex::new(Box::new(items)),
        tickets: sender,
        map,
    });
    for _ in 0..threads {
        let work = work.clone();
        let thread = std::thread::Builder::new().name("vortex-text".into());
        thread.spawn(move || work.run())?;
    }
    // A thread that died must not pass for the end of the input.
    let redeem = |ticket: Ticket<U>| ticket.recv().expect("a thread that reads text panicked");
    Ok(Box::new(tickets.into_iter().map_while(redeem).fuse()))
}

struct Work<T, U, F> {
    items: Mutex<Sequence<T>>,
    tickets: SyncSender<Ticket<U>>,
    map: F,
}

impl<T, U, F: Fn(T) -> U> Work<T, U, F> {
    fn run(&self) {
        // A ticket is issued under the same lock as its item is taken, which puts the tickets in the items' order.
        while let Ok(mut items) = self.items.lock() {
            let (promise, ticket) = sync_channel(1);
            if self.tickets.send(ticket).is_err() {
                return;
            }
            let item = items.next();
            drop(items);

            let is_at_end = item.is_none();
            if promise.send(item.map(&self.map)).is_err() || is_at_end {
                return;
            }
        }
    }
}
