//! What kind of store a URL names, and how its client is set up. Nothing here sends a request.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use http::HeaderValue;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{ClientOptions, ObjectStore, ObjectStoreScheme};
use url::{Position, Url};
use vortex_array::Result;

use super::address::invalid;
use super::buckets::Buckets;
use super::transport::Connector;
use super::web::{WebConnector, login_in};
use crate::remote::multipart::Existing;
use crate::remote::upload::PartSizes;

const VARIABLE_PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];
/// Without any of these options, a client would ask the machine's metadata service who it is.
const S3_CREDENTIALS: &[&str] = &[
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_web_identity_token_file",
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
];
const AZURE_CREDENTIALS: &[&str] = &[
    "azure_storage_account_key",
    "azure_storage_access_key",
    "azure_storage_master_key",
    "azure_storage_sas_key",
    "azure_storage_sas_token",
    "azure_storage_token",
    "azure_storage_client_id",
    "azure_client_id",
    "azure_use_azure_cli",
    "azure_msi_endpoint",
    "azure_identity_endpoint",
    "azure_fabric_session_token",
];
const S3_ENDPOINTS: &[&str] = &["aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint"];
/// With [`S3_ENDPOINTS`], the options that send a request elsewhere than an `https://` URL says.
const OTHER_ROUTES: &[&str] = &[
    "aws_virtual_hosted_style_request",
    "azure_storage_endpoint",
    "azure_endpoint",
    "azure_storage_use_emulator",
    "azure_use_fabric_endpoint",
];
/// S3's oldest host, which names no region.
const GLOBAL_S3_HOST: &str = "s3.amazonaws.com";
const R2_DOMAIN: &str = ".r2.cloudflarestorage.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Service {
    S3,
    Gcs,
    Azure,
    Web,
    /// A local folder, or memory.
    InProcess,
}

/// Where a URL has its bucket or container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BucketPlace {
    /// Or it has none.
    InAuthority,
    InPath,
}

/// All that a client is made from.
#[derive(Clone)]
pub struct StoreConfig {
    /// Without a login, since a client puts its URL in its errors.
    root: Url,
    login: Option<HeaderValue>,
    service: Service,
    bucket_place: BucketPlace,
    /// By the names that `object_store` has for them.
    options: BTreeMap<String, String>,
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

fn service_of_scheme(root: &Url) -> Result<Service> {
    let (scheme, _) = ObjectStoreScheme::parse(root).map_err(invalid)?;
    Ok(match scheme {
        ObjectStoreScheme::AmazonS3 => Service::S3,
        ObjectStoreScheme::GoogleCloudStorage => Service::Gcs,
        ObjectStoreScheme::MicrosoftAzure => Service::Azure,
        ObjectStoreScheme::Http => Service::Web,
        _ => Service::InProcess,
    })
}

fn without_login(url: &Url) -> Url {
    let mut bare = url.clone();
    // These fail only for a URL that can have no login.
    let _ = bare.set_password(None);
    // Azure's own schemes have the container in the user's place.
    if !matches!(url.scheme(), "az" | "abfs" | "abfss") {
        let _ = bare.set_username("");
    }
    bare
}

impl StoreConfig {
    /// For the store at `root`, which has no path, as the environment now configures it.
    pub fn from_environment(root: &Url) -> Result<Self> {
        let mut options = BTreeMap::new();
        for (key, value) in std::env::vars_os() {
            if let (Some(key), Some(value)) = (key.to_str(), value.to_str())
                && VARIABLE_PREFIXES
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
            {
                options.insert(key.to_lowercase(), value.to_owned());
            }
        }
        Self::new(root, options)
    }

    fn new(root: &Url, options: BTreeMap<String, String>) -> Result<Self> {
        let login = login_in(root);
        let root = without_login(root);
        let is_https = root.scheme() == "https";
        let (service, bucket_place) = if is_https {
            service_at(root.host_str().unwrap_or_default())
        } else {
            (service_of_scheme(&root)?, BucketPlace::InAuthority)
        };
        let mut config = Self {
            root,
            login,
            service,
            bucket_place,
            options,
        };
        if is_https {
            for &key in S3_ENDPOINTS.iter().chain(OTHER_ROUTES) {
                config.options.remove(key);
            }
            config.be_anonymous_without_credentials();
        }
        Ok(config)
    }

    fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    fn first_of(&self, keys: &[&str]) -> Option<&String> {
        keys.iter().find_map(|&key| self.options.get(key))
    }

    fn set_default(&mut self, key: &str, value: String) {
        self.options.entry(key.into()).or_insert(value);
    }

    /// A web address at a cloud is often a public link, which needs no credentials.
    fn be_anonymous_without_credentials(&mut self) {
        match self.service {
            Service::S3 if self.first_of(S3_CREDENTIALS).is_none() => {
                self.set_default("aws_skip_signature", "true".into());
                // The client would make up a host for its default region, which need not be the bucket's.
                let own = self.root[..Position::BeforePath].to_owned();
                self.set_default("aws_endpoint", own);
            }
            Service::Azure => {
                let account = self.host().split('.').next().unwrap_or_default();
                let named = self.options.get("azure_storage_account_name");
                let is_other_account = named.is_some_and(|named| named != account);
                if is_other_account || self.first_of(AZURE_CREDENTIALS).is_none() {
                    self.set_default("azure_skip_signature", "true".into());
                }
            }
            _ => {}
        }
    }

    /// Text that two configurations share only if one client serves both. It may hold secrets.
    pub fn fingerprint(&self) -> String {
        let login = self.login.as_ref().map(HeaderValue::as_bytes);
        format!("{} {login:?} {:?}", self.root, self.options)
    }

    /// How an upload leaves an object alone that is there already.
    pub fn way_to_keep(&self) -> Existing {
        match self.service {
            Service::S3 | Service::Web => Existing::KeepByHeader,
            // GCS takes no condition when it joins parts, and Azure's would have to be signed.
            Service::Gcs | Service::Azure | Service::InProcess => Existing::Keep,
        }
    }

    pub fn part_sizes(&self) -> PartSizes {
        let endpoint = self.first_of(S3_ENDPOINTS);
        let server = endpoint.map_or(self.host(), String::as_str);
        if self.service == Service::S3 && server.contains(R2_DOMAIN) {
            PartSizes::Equal
        } else {
            PartSizes::Growing
        }
    }

    /// Gives a builder the options that it knows.
    fn configured<B, K: FromStr>(&self, mut builder: B, set: impl Fn(B, K, String) -> B) -> B {
        for (key, value) in &self.options {
            if let Ok(key) = key.parse() {
                builder = set(builder, key, value.clone());
            }
        }
        builder
    }

    /// The URL of a bucket that comes first in the path, as its client's builder understands it.
    fn url_of_bucket(&self, bucket: &str) -> String {
        if self.host() == GLOBAL_S3_HOST {
            format!("s3://{bucket}")
        } else {
            format!("{}{bucket}", self.root)
        }
    }

    /// A client whose paths are all that follows a URL's authority.
    pub fn connect(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        if self.bucket_place == BucketPlace::InAuthority {
            return self.connect_to(self.root.as_str());
        }
        let config = self.clone();
        let connect = move |bucket: &str| config.connect_to(&config.url_of_bucket(bucket));
        Ok(Arc::new(Buckets::new(connect)))
    }

    fn connect_to(&self, url: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
        Ok(match self.service {
            Service::S3 => {
                let builder = self.configured(AmazonS3Builder::new(), AmazonS3Builder::with_config);
                Arc::new(
                    builder
                        .with_url(url)
                        .with_http_connector(Connector)
                        .build()?,
                )
            }
            Service::Gcs => {
                let builder = GoogleCloudStorageBuilder::new();
                let builder = self.configured(builder, GoogleCloudStorageBuilder::with_config);
                Arc::new(
                    builder
                        .with_url(url)
                        .with_http_connector(Connector)
                        .build()?,
                )
            }
            Service::Azure => {
                let builder = MicrosoftAzureBuilder::new();
                let builder = self.configured(builder, MicrosoftAzureBuilder::with_config);
                Arc::new(
                    builder
                        .with_url(url)
                        .with_http_connector(Connector)
                        .build()?,
                )
            }
            Service::Web => {
                let options = ClientOptions::new().with_allow_http(self.root.scheme() == "http");
                let builder = HttpBuilder::new()
                    .with_url(&self.root[..Position::BeforePath])
                    .with_client_options(options);
                let login = self.login.clone();
                Arc::new(
                    builder
                        .with_http_connector(WebConnector { login })
                        .build()?,
                )
            }
            Service::InProcess => object_store::parse_url(&self.root)?.0.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey;
    use object_store::azure::AzureConfigKey;

    use super::BucketPlace::{InAuthority, InPath};
    use super::Service::{Azure, Gcs, S3, Web};
    use super::*;

    fn config(root: &str, options: &[(&str, &str)]) -> StoreConfig {
        let options = options
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        StoreConfig::new(&root.parse().unwrap(), options.collect()).unwrap()
    }

    /// Whether the cloud's own builder is told to send no credentials.
    fn is_anonymous(config: &StoreConfig) -> bool {
        let skips_signature = match config.service {
            S3 => config
                .configured(AmazonS3Builder::new(), AmazonS3Builder::with_config)
                .get_config_value(&AmazonS3ConfigKey::SkipSignature),
            _ => config
                .configured(
                    MicrosoftAzureBuilder::new(),
                    MicrosoftAzureBuilder::with_config,
                )
                .get_config_value(&AzureConfigKey::SkipSignature),
        };
        skips_signature.unwrap() == "true"
    }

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
        ] {
            let found = config(root, &[]);
            assert_eq!(
                (found.service, found.bucket_place),
                (service, bucket_place),
                "{root}"
            );
        }
    }

    #[test]
    fn a_web_address_at_a_cloud_is_signed_only_with_credentials_that_are_given() {
        let s3 = "https://b.s3.amazonaws.com";
        let public = config(s3, &[]);
        assert!(is_anonymous(&public));
        assert_eq!(public.first_of(S3_ENDPOINTS).unwrap(), s3);
        assert!(!is_anonymous(&config(
            s3,
            &[("aws_access_key_id", "dummy")]
        )));
        assert!(!is_anonymous(&config(
            s3,
            &[("aws_skip_signature", "false")]
        )));
        assert!(!is_anonymous(&config("s3://b", &[])));

        let azure = "https://a.blob.core.windows.net";
        let key = ("azure_storage_account_key", "dummy");
        let account = |name| ("azure_storage_account_name", name);
        assert!(is_anonymous(&config(azure, &[])));
        assert!(is_anonymous(&config(azure, &[key, account("other")])));
        assert!(!is_anonymous(&config(azure, &[key, account("a")])));
    }

    #[test]
    fn a_bucket_in_the_path_gets_a_client_of_its_own() {
        for (root, client) in [
            ("https://s3.amazonaws.com", "AmazonS3(b)"),
            ("https://s3.eu-west-1.amazonaws.com", "AmazonS3(b)"),
            ("https://a.r2.cloudflarestorage.com", "AmazonS3(b)"),
            ("https://a.blob.core.windows.net", "container: b"),
        ] {
            let config = config(root, &[]);
            assert_eq!(config.connect().unwrap().to_string(), "Buckets");
            let own = config.connect_to(&config.url_of_bucket("b")).unwrap();
            assert!(own.to_string().contains(client), "{own}");
        }
    }

    #[test]
    fn the_host_of_a_web_address_wins_over_an_endpoint() {
        let elsewhere = "http://127.0.0.1:1";
        let options = [
            ("aws_access_key_id", "dummy"),
            ("aws_secret_access_key", "dummy"),
            ("aws_endpoint_url", elsewhere),
            ("aws_endpoint_url_s3", elsewhere),
            ("azure_storage_endpoint", elsewhere),
        ];
        let mentions_endpoint = |root| config(root, &options).fingerprint().contains(elsewhere);
        assert!(mentions_endpoint("s3://b"));
        assert!(!mentions_endpoint("https://s3.eu-west-1.amazonaws.com"));
        assert!(!mentions_endpoint("https://a.r2.cloudflarestorage.com"));
        assert!(!mentions_endpoint("https://a.blob.core.windows.net"));
    }

    #[test]
    fn only_r2_gets_equal_parts() {
        let r2 = "https://a.r2.cloudflarestorage.com";
        assert_eq!(config(r2, &[]).part_sizes(), PartSizes::Equal);
        let through_endpoint = config("s3://b", &[("aws_endpoint_url", r2)]);
        assert_eq!(through_endpoint.part_sizes(), PartSizes::Equal);
        assert_eq!(config("s3://b", &[]).part_sizes(), PartSizes::Growing);
    }
}
