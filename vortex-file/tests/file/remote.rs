//! Object stores, through one in memory that counts requests and can be made to fail.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arrow_array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use vortex_file::{Destination, File, OpenOptions, Session, SessionOptions, WriteOptions, column};

use crate::{bytes_of, line_items};

#[derive(Debug, Default)]
struct Store {
    inner: InMemory,
    requests: AtomicU64,
    bytes: AtomicU64,
    fails: AtomicBool,
    cuts_short: AtomicBool,
}

impl std::fmt::Display for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a test store")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Store {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.requests.fetch_add(1, Relaxed);
        if self.fails.load(Relaxed) {
            return Err(Error::Generic {
                store: "test",
                source: "out of order".into(),
            });
        }
        let is_head = options.head;
        let mut result = self.inner.get_opts(path, options).await?;
        if !is_head {
            let len = result.range.end - result.range.start;
            self.bytes.fetch_add(len, Relaxed);
        }
        if self.cuts_short.load(Relaxed) {
            let one_byte = futures::stream::iter([Ok(vec![0].into())]);
            result.payload = GetResultPayload::Stream(one_byte.boxed());
        }
        Ok(result)
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    vortex_file::remote::runtime().unwrap().block_on(work)
}

#[derive(Debug, Default, PartialEq)]
struct Traffic {
    requests: u64,
    bytes: u64,
}

impl Store {
    /// A store with these batches in the object `t`, and that object opened.
    fn with(batches: &[RecordBatch]) -> (Arc<Self>, File) {
        let store = Arc::new(Self::default());
        let destination = Destination::object(store.clone(), "t".into());
        let mut writer = WriteOptions::default()
            .writer(destination, batches[0].schema())
            .unwrap();
        for batch in batches {
            writer.write(batch).unwrap();
        }
        writer.finish().unwrap();
        let file = wait(OpenOptions::default().open_object(store.clone(), &"t".into())).unwrap();
        (store, file)
    }

    /// What was read since the last call.
    fn take_traffic(&self) -> Traffic {
        Traffic {
            requests: self.requests.swap(0, Relaxed),
            bytes: self.bytes.swap(0, Relaxed),
        }
    }
}

#[test]
fn a_small_file_takes_one_request() {
    let table = line_items(100);
    let (store, file) = Store::with(std::slice::from_ref(&table));
    assert_eq!(file.scan().into_batch().unwrap(), table);
    assert_eq!(store.take_traffic().requests, 1);

    let meta = wait(store.inner.head(&"t".into())).unwrap();
    let options = OpenOptions {
        session: Session::new(SessionOptions::default()),
        ..OpenOptions::default()
    };
    let file = wait(options.open_listed(store.clone(), meta)).unwrap();
    assert_eq!(file.scan().into_batch().unwrap(), table);
    assert_eq!(store.take_traffic().requests, 1);
}

#[test]
fn requests_are_merged_and_only_fetch_what_is_needed() {
    const STRIPE_ROWS: usize = 131_072;
    const STRIPES: usize = 24;
    let table = line_items(STRIPE_ROWS);
    let (store, file) = Store::with(&vec![table.clone(); STRIPES]);
    store.take_traffic();

    // The file's statistics settle this filter.
    let nothing = file.scan().filter(column("key").lt(0));
    assert_eq!(nothing.into_batch().unwrap().num_rows(), 0);
    assert_eq!(store.take_traffic(), Traffic::default());

    let rows = wait(async {
        let batches = file.scan().stream().unwrap();
        batches
            .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
            .await
    });
    assert_eq!(rows.unwrap(), STRIPES * STRIPE_ROWS);
    let traffic = store.take_traffic();
    assert!(traffic.requests <= 3 * STRIPES as u64, "{traffic:?}");
    assert!(traffic.bytes <= file.size(), "{traffic:?}");

    let start_of_second_stripe = Vec::from_iter(STRIPE_ROWS..STRIPE_ROWS + 10);
    assert!(file.take(&start_of_second_stripe).unwrap() == table.slice(0, 10));
    assert!(store.take_traffic().bytes < file.size() / 20);

    // A consumer that stops after one batch has not caused the whole file to be fetched.
    assert!(wait(async { file.scan().stream().unwrap().next().await }).is_some());
    assert!(store.take_traffic().bytes < file.size() / 4);
}

#[test]
fn failed_reads_short_reads_and_a_replaced_object_are_errors() {
    let (store, file) = Store::with(&[line_items(20_000)]);
    let scan_error = || file.scan().into_batch().unwrap_err().to_string();
    for (fault, words) in [
        (&store.fails, "out of order"),
        (&store.cuts_short, "the store sent 1 bytes"),
    ] {
        fault.store(true, Relaxed);
        let message = scan_error();
        assert!(message.starts_with("t: "), "{message}");
        assert!(message.contains(words), "{message}");
        fault.store(false, Relaxed);
    }
    file.verify().unwrap();

    let replacement = bytes_of(&line_items(20_000));
    wait(store.put(&"t".into(), replacement.into())).unwrap();
    assert!(scan_error().ends_with("the object was replaced while it was open"));
}

#[test]
fn an_object_that_is_opened_again_costs_one_request_until_it_is_replaced() {
    let table = line_items(100_000);
    let (store, file) = Store::with(std::slice::from_ref(&table));
    let take_again = || {
        let file = wait(OpenOptions::default().open_object(store.clone(), &"t".into())).unwrap();
        file.take(&[77_777]).unwrap()
    };
    assert_eq!(file.take(&[77_777]).unwrap(), table.slice(77_777, 1));
    drop(file);
    store.take_traffic();
    assert_eq!(take_again(), table.slice(77_777, 1));
    assert_eq!(store.take_traffic().requests, 1);

    wait(store.put(&"t".into(), bytes_of(&table.slice(1, 99_999)).into())).unwrap();
    assert_eq!(take_again(), table.slice(77_778, 1));
}

#[cfg(feature = "urls")]
#[test]
fn parts_that_may_not_replace_an_object_never_show_a_stand_in() {
    use std::io::Write;

    use vortex_file::Sink;

    let folder = tempfile::tempdir().unwrap();
    let large = vec![7; 17 << 20];
    let upload = |name: &str| {
        let url = format!("file://{}/{name}", folder.path().display());
        let mut destination = Destination::create(url, false).unwrap();
        destination.write_all(&large).unwrap();
        destination
    };
    upload("free").commit().unwrap();
    assert!(std::fs::read(folder.path().join("free")).unwrap() == large);

    let mut loser = upload("taken");
    std::fs::write(folder.path().join("taken"), "theirs").unwrap();
    assert!(
        loser
            .commit()
            .unwrap_err()
            .to_string()
            .contains("already exists")
    );
    assert_eq!(
        std::fs::read(folder.path().join("taken")).unwrap(),
        b"theirs"
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}
