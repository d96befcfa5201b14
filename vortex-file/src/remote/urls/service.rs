//! What kind of store a URL names, and what its client calls its options.

use std::str::FromStr;

use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use object_store::{ClientConfigKey, ObjectStoreScheme};
use url::Url;
use vortex_array::Result;

use super::address::invalid;

/// The one option that is ours, and not a client's.
pub const PROFILE: &str = "aws_profile";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    S3,
    Gcs,
    Azure,
    Web,
    /// A local folder, or memory.
    InProcess,
}

/// Where a URL has its bucket or container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketPlace {
    /// Or it has none.
    InAuthority,
    InPath,
}

/// The store at the host of an `https://` URL. The clouds have many other hosts, which are web servers like any.
fn service_at(host: &str) -> (Service, BucketPlace) {
    let labels: Vec<_> = host.split('.').collect();
    match labels[..] {
        ["s3", "amazonaws", "com"]
        | ["s3", _, "amazonaws", "com"]
        | [_, "r2", "cloudflarestorage", "com"] => (Service::S3, BucketPlace::InPath),
        [_, "s3", "amazonaws", "com"] | [_, "s3", _, "amazonaws", "com"] => {
            (Service::S3, BucketPlace::InAuthority)
        }
        [_, "blob" | "dfs", "core", "windows", "net"]
        | [_, "blob" | "dfs", "fabric", "microsoft", "com"] => {
            (Service::Azure, BucketPlace::InPath)
        }
        _ => (Service::Web, BucketPlace::InAuthority),
    }
}

/// The name that a client with keys of the type `K` has for one that it knows under several.
fn own_name<K: FromStr + AsRef<str>>(name: &str) -> Option<String> {
    Some(name.parse::<K>().ok()?.as_ref().into())
}

impl Service {
    /// The service at `root`, which is a URL without a path, or a presigned one.
    pub fn at(root: &Url) -> Result<(Self, BucketPlace)> {
        // A signature in the query is all that a cloud needs, and a second one would be refused.
        if root.query().is_some() {
            return Ok((Self::Web, BucketPlace::InAuthority));
        }
        if root.scheme() == "https" {
            return Ok(service_at(root.host_str().unwrap_or_default()));
        }
        let service = match ObjectStoreScheme::parse(root).map_err(invalid)?.0 {
            ObjectStoreScheme::AmazonS3 => Self::S3,
            ObjectStoreScheme::GoogleCloudStorage => Self::Gcs,
            ObjectStoreScheme::MicrosoftAzure => Self::Azure,
            ObjectStoreScheme::Http => Self::Web,
            _ => Self::InProcess,
        };
        Ok((service, BucketPlace::InAuthority))
    }

    /// The one name of an option that goes by several, if this service has it.
    pub fn option_named(self, name: &str) -> Option<String> {
        // People bring these from s3fs and its kin, through pandas and Dask.
        let name = match (self, name) {
            (Self::S3, "profile" | "profile_name" | PROFILE) => return Some(PROFILE.into()),
            (Self::S3, "key") => "access_key_id",
            (Self::S3, "secret") => "secret_access_key",
            (Self::S3, "region_name") => "region",
            (_, "anon") => "skip_signature",
            _ => name,
        };
        match self {
            Self::S3 => own_name::<AmazonS3ConfigKey>(name),
            Self::Gcs => own_name::<GoogleConfigKey>(name),
            Self::Azure => own_name::<AzureConfigKey>(name),
            Self::Web => own_name::<ClientConfigKey>(name),
            Self::InProcess => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::BucketPlace::{InAuthority, InPath};
    use super::Service::{Azure, Gcs, S3, Web};
    use super::*;

    #[test]
    fn a_host_tells_its_service_and_where_the_bucket_is() {
        for (root, service, bucket_place) in [
            ("s3://b", S3, InAuthority),
            ("gs://b", Gcs, InAuthority),
            ("http://s3.amazonaws.com", Web, InAuthority),
            ("https://s3.amazonaws.com", S3, InPath),
            ("https://s3.eu-west-1.amazonaws.com", S3, InPath),
            ("https://s3-logs.s3.amazonaws.com", S3, InAuthority),
            ("https://b.s3.eu-west-1.amazonaws.com", S3, InAuthority),
            ("https://a.r2.cloudflarestorage.com", S3, InPath),
            ("https://a.blob.core.windows.net", Azure, InPath),
            ("https://onelake.dfs.fabric.microsoft.com", Azure, InPath),
            ("https://a.b.s3.amazonaws.com", Web, InAuthority),
            (
                "https://x.execute-api.eu-west-1.amazonaws.com",
                Web,
                InAuthority,
            ),
            ("https://notamazonaws.com", Web, InAuthority),
            ("https://storage.googleapis.com", Web, InAuthority),
            ("https://s3.amazonaws.com/b/t?Signature=1", Web, InAuthority),
        ] {
            let found = Service::at(&root.parse().unwrap()).unwrap();
            assert_eq!(found, (service, bucket_place), "{root}");
        }
    }
}
