//! A store in memory that lets a test step in at each call.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::channel::oneshot;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use vortex_file::remote::object_store::memory::InMemory;
use vortex_file::remote::object_store::path::Path;
use vortex_file::remote::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

/// What becomes of one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Succeeds,
    Fails,
    /// It takes effect, and the caller gets an error.
    LosesItsAnswer,
}

type Hook = dyn Fn(usize) -> Fate + Send + Sync;

#[derive(Clone)]
pub struct WatchedStore {
    objects: Arc<InMemory>,
    calls: Arc<AtomicUsize>,
    /// Gets the number of each call, before it is made.
    hook: Arc<Hook>,
    /// Objects that listings show as two days older than they are.
    aged: Arc<Mutex<Vec<Path>>>,
}

impl fmt::Debug for WatchedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WatchedStore")
    }
}

impl fmt::Display for WatchedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

fn injected() -> Error {
    Error::Generic {
        store: "test",
        source: "an injected failure".into(),
    }
}

impl WatchedStore {
    pub fn new() -> Self {
        Self {
            objects: Arc::default(),
            calls: Arc::default(),
            hook: Arc::new(|_| Fate::Succeeds),
            aged: Arc::default(),
        }
    }

    /// Other objects, which are now the same.
    pub fn fork(&self) -> Self {
        Self {
            objects: Arc::new(self.objects.fork()),
            ..Self::new()
        }
    }

    /// The same objects, through a client with this hook.
    pub fn with_hook(&self, hook: impl Fn(usize) -> Fate + Send + Sync + 'static) -> Self {
        Self {
            calls: Arc::default(),
            hook: Arc::new(hook),
            ..self.clone()
        }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }

    pub fn paths(&self) -> Vec<Path> {
        let paths = self.objects.list(None).map_ok(|object| object.location);
        vortex_file::block_on(paths.try_collect()).unwrap()
    }

    pub fn let_two_days_pass(&self) {
        *self.aged.lock().unwrap() = self.paths();
    }

    /// The hook runs on a thread of its own, so that it may use a store too.
    async fn next_fate(&self) -> Fate {
        let number = self.calls.fetch_add(1, SeqCst);
        let hook = self.hook.clone();
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || sender.send(hook(number)));
        receiver.await.expect("the hook has panicked")
    }

    async fn call<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.next_fate().await {
            Fate::Succeeds => work.await,
            Fate::Fails => Err(injected()),
            Fate::LosesItsAnswer => work.await.and(Err(injected())),
        }
    }

    /// One folder at a time, each by a call of its own, so that a listing is not of one moment.
    async fn list_slowly(self, prefix: Option<Path>) -> Result<Vec<ObjectMeta>> {
        let mut objects = Vec::new();
        let mut folders = vec![prefix];
        while let Some(folder) = folders.pop() {
            let found = self.list_with_delimiter(folder.as_ref()).await?;
            objects.extend(found.objects);
            folders.extend(found.common_prefixes.into_iter().rev().map(Some));
        }
        let aged = self.aged.lock().unwrap();
        for object in &mut objects {
            if aged.contains(&object.location) {
                object.last_modified -= Duration::from_secs(2 * 24 * 60 * 60);
                // Readers would otherwise take it for another object.
                assert!(object.e_tag.is_some());
            }
        }
        Ok(objects)
    }
}

#[async_trait]
impl ObjectStore for WatchedStore {
    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        let put = async {
            let result = self.objects.put_opts(path, bytes, how).await?;
            self.aged.lock().unwrap().retain(|old| old != path);
            Ok(result)
        };
        self.call(put).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.call(self.objects.put_multipart_opts(path, how)).await
    }

    async fn get_opts(&self, path: &Path, how: GetOptions) -> Result<GetResult> {
        self.call(self.objects.get_opts(path, how)).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move {
                store.call(store.objects.delete(&path)).await?;
                Ok(path)
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        futures::stream::once(self.clone().list_slowly(prefix.cloned()))
            .map_ok(|objects| futures::stream::iter(objects).map(Ok))
            .try_flatten()
            .boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(self.objects.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.call(self.objects.copy_opts(from, to, how)).await
    }
}
