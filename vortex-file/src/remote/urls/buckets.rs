//! All the buckets at one host, as a store whose paths start with the bucket.
//!
//! A client serves one bucket, but DataFusion tells stores apart by a URL's authority alone.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::runtime::process::lock;

/// As many as the clients of `object_store` that delete one object at a time.
const DELETES_AT_ONCE: usize = 10;

type Connect = dyn Fn(&str) -> Result<Arc<dyn ObjectStore>> + Send + Sync;

#[derive(Clone)]
pub struct Buckets {
    connect: Arc<Connect>,
    known: Arc<Mutex<HashMap<Path, Bucket>>>,
}

#[derive(Clone)]
struct Bucket {
    name: Path,
    client: Arc<dyn ObjectStore>,
}

impl Bucket {
    fn path_of(&self, key: &Path) -> Path {
        self.name.parts().chain(key.parts()).collect()
    }

    fn with_full_path(&self, mut meta: ObjectMeta) -> ObjectMeta {
        meta.location = self.path_of(&meta.location);
        meta
    }
}

fn refusal(message: &str) -> Error {
    Error::Generic {
        store: "URL",
        source: message.into(),
    }
}

impl Buckets {
    /// `connect` gives the client for the bucket with a name.
    pub fn new(
        connect: impl Fn(&str) -> Result<Arc<dyn ObjectStore>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            connect: Arc::new(connect),
            known: Arc::default(),
        }
    }

    /// The bucket that `path` starts with, and the key in it.
    fn split(&self, path: &Path) -> Result<(Bucket, Path)> {
        let mut parts = path.parts();
        let Some(first) = parts.next() else {
            return Err(refusal("the URL names no bucket"));
        };
        let name = Path::from_iter([first]);
        let mut known = lock(&self.known);
        if !known.contains_key(&name) {
            let bucket = Bucket {
                client: (self.connect)(name.as_ref())?,
                name: name.clone(),
            };
            known.insert(name.clone(), bucket);
        }
        Ok((known[&name].clone(), parts.collect()))
    }

    async fn delete_one(self, path: Result<Path>) -> Result<Path> {
        let path = path?;
        let (bucket, key) = self.split(&path)?;
        bucket.client.delete(&key).await?;
        Ok(path)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Buckets {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let (bucket, key) = self.split(path)?;
        let mut answer = bucket.client.get_opts(&key, options).await?;
        answer.meta.location = path.clone();
        Ok(answer)
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let (bucket, key) = self.split(path)?;
        bucket.client.put_opts(&key, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let (bucket, key) = self.split(path)?;
        bucket.client.put_multipart_opts(&key, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let buckets = self.clone();
        let deletes = paths.map(move |path| buckets.clone().delete_one(path));
        deletes.buffered(DELETES_AT_ONCE).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        match self.split(prefix.unwrap_or(&Path::default())) {
            Ok((bucket, key)) => {
                let objects = bucket.client.list(Some(&key));
                objects
                    .map_ok(move |meta| bucket.with_full_path(meta))
                    .boxed()
            }
            Err(error) => futures::stream::iter([Err(error)]).boxed(),
        }
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let (bucket, key) = self.split(prefix.unwrap_or(&Path::default()))?;
        let found = bucket.client.list_with_delimiter(Some(&key)).await?;
        let folders = found.common_prefixes.iter();
        let objects = found.objects.into_iter();
        Ok(ListResult {
            common_prefixes: folders.map(|key| bucket.path_of(key)).collect(),
            objects: objects.map(|meta| bucket.with_full_path(meta)).collect(),
        })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let (bucket, from) = self.split(from)?;
        let (other, to) = self.split(to)?;
        if bucket.name != other.name {
            return Err(refusal("cannot copy from one bucket to another"));
        }
        bucket.client.copy_opts(&from, &to, options).await
    }
}

impl fmt::Display for Buckets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Buckets")
    }
}

impl fmt::Debug for Buckets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;

    use super::*;
    use crate::runtime::block_on::block_on;

    #[test]
    fn a_path_keeps_its_bucket_and_the_bucket_sees_only_the_key() {
        let first = Arc::new(InMemory::new());
        let client = first.clone();
        let buckets = Buckets::new(move |name| match name {
            "first" => Ok(client.clone() as Arc<dyn ObjectStore>),
            _ => Ok(Arc::new(InMemory::new())),
        });
        let path = Path::parse("first/a%20b/c").unwrap();
        block_on(async {
            buckets.put(&path, "text".into()).await.unwrap();
            first.head(&Path::parse("a%20b/c").unwrap()).await.unwrap();
            assert_eq!(buckets.head(&path).await.unwrap().location, path);
            let listed = buckets.list(Some(&"first".into())).next().await;
            assert_eq!(listed.unwrap().unwrap().location, path);
            let folders = buckets.list_with_delimiter(Some(&"first".into())).await;
            assert_eq!(folders.unwrap().common_prefixes[0].as_ref(), "first/a%20b");
            assert!(buckets.list(Some(&"second".into())).next().await.is_none());
            assert!(buckets.copy(&path, &"second/c".into()).await.is_err());
            buckets.delete(&path).await.unwrap();
            assert!(first.list(None).next().await.is_none());
        });
    }
}
