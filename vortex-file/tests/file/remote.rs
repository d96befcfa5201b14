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
use vortex_file::{Destination, File, OpenOptions, WriteOptions, column};
use vortex_testkit::file_bytes;

use crate::line_items;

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
        let (is_head, mut result) = (options.head, self.inner.get_opts(path, options).await?);
        self.bytes.fetch_add(
            if is_head {
                0
            } else {
                result.range.end - result.range.start
            },
            Relaxed,
        );
        if self.cuts_short.load(Relaxed) {
            result.payload =
                GetResultPayload::Stream(futures::stream::iter([Ok(vec![0].into())]).boxed());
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

impl Store {
    fn with(batches: &[RecordBatch]) -> (Arc<Self>, File) {
        let store = Arc::new(Self::default());
        let mut writer = WriteOptions::default()
            .writer(
                Destination::object(store.clone(), "t".into()),
                batches[0].schema(),
            )
            .unwrap();
        batches
            .iter()
            .for_each(|batch| writer.write(batch).unwrap());
        writer.finish().unwrap();
        (
            store.clone(),
            wait(OpenOptions::default().open_object(store, &"t".into())).unwrap(),
        )
    }

    /// The requests and the bytes since the last call.
    fn traffic(&self) -> (u64, u64) {
        (self.requests.swap(0, Relaxed), self.bytes.swap(0, Relaxed))
    }
}

#[test]
fn a_small_file_takes_two_requests_or_one_where_its_size_is_known() {
    let table = line_items(100);
    let (store, file) = Store::with(std::slice::from_ref(&table));
    assert_eq!(
        (file.scan().into_batch().unwrap(), store.traffic().0),
        (table.clone(), 2)
    );
    let meta = wait(store.inner.head(&"t".into())).unwrap();
    let file = wait(OpenOptions::default().open_listed(store.clone(), meta)).unwrap();
    assert_eq!(
        (file.scan().into_batch().unwrap(), store.traffic().0),
        (table, 1)
    );
}

#[test]
fn requests_are_merged_and_only_fetch_what_is_needed() {
    let table = line_items(131_072);
    let (store, file) = Store::with(&vec![table.clone(); 24]);
    store.traffic();
    assert_eq!(
        (
            file.scan()
                .filter(column("key").lt(0))
                .into_batch()
                .unwrap()
                .num_rows(),
            store.traffic()
        ),
        (0, (0, 0))
    );

    let rows = wait(async {
        file.scan()
            .stream()
            .unwrap()
            .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
            .await
    });
    let (requests, bytes) = store.traffic();
    assert!(
        rows.unwrap() == file.rows() && requests <= 3 * 24 && bytes <= file.size(),
        "{requests} requests, {bytes} of {} bytes",
        file.size()
    );

    assert!(file.take(&Vec::from_iter(131_072..131_082)).unwrap() == table.slice(0, 10));
    assert!(store.traffic().1 < file.size() / 20);

    // A consumer that stops after one batch has not caused the whole file to be fetched.
    assert!(wait(async { file.scan().stream().unwrap().next().await }).is_some());
    assert!(store.traffic().1 < file.size() / 4);
}

#[test]
fn failed_reads_short_reads_and_a_replaced_object_are_errors() {
    let (store, file) = Store::with(&[line_items(20_000)]);
    let message = || file.scan().into_batch().unwrap_err().to_string();
    for (fault, words) in [
        (&store.fails, "out of order"),
        (&store.cuts_short, "the store sent 1 bytes"),
    ] {
        fault.store(true, Relaxed);
        assert!(
            message().starts_with("t: ") && message().contains(words),
            "{}",
            message()
        );
        fault.store(false, Relaxed);
    }
    file.verify().unwrap();
    wait(store.put(
        &"t".into(),
        file_bytes(&[line_items(20_000)], WriteOptions::default()).into(),
    ))
    .unwrap();
    assert!(message().ends_with("the object was replaced while it was open"));
}
