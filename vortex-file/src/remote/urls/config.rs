//! How the client of a store is set up. Nothing here sends a request.

use std::str::FromStr;
use std::sync::Arc;

use http::HeaderValue;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{ClientOptions, ObjectStore};
use url::{Position, Url};
use vortex_array::{Result, ensure};

use super::address::invalid;
use super::buckets::Buckets;
use super::credentials::{FoundCredentials, Search};
use super::options::{
    S3_ENDPOINTS, S3_KEYS, S3_REGIONS, Settings, StorageOptions, check_words, combined, first_of,
    is_on,
};
use super::profile::Profile;
use super::service::{BucketPlace, PROFILE, Service};
use super::transport::Connector;
use super::web::{Connections, WebConnector, login_in};
use crate::remote::multipart::Existing;
use crate::remote::upload::PartSizes;

/// With any of these, an `https://` URL at the cloud is signed.
const S3_CREDENTIALS: &[&str] = &[
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_web_identity_token_file",
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
];
const AZURE_CREDENTIALS: &[&str] = &[
    "azure_storage_account_key",
    "azure_storage_sas_key",
    "azure_storage_token",
    "azure_storage_client_id",
    "azure_use_azure_cli",
    "azure_msi_endpoint",
    "azure_fabric_session_token",
];
/// With [`S3_ENDPOINTS`], the options that send a request elsewhere than an `https://` URL says.
const OTHER_ROUTES: &[&str] = &[
    "aws_virtual_hosted_style_request",
    "azure_storage_endpoint",
    "azure_storage_use_emulator",
    "azure_use_fabric_endpoint",
];
/// S3's oldest host, which names no region.
const GLOBAL_S3_HOST: &str = "s3.amazonaws.com";
const DEFAULT_S3_REGION: &str = "us-east-1";
const R2_DOMAIN: &str = ".r2.cloudflarestorage.com";

/// All that a client is made from. It has no `Debug`, since much of it is secret.
#[derive(Clone)]
pub struct StoreConfig {
    /// Without a login or a query, since a client puts its URL in its errors.
    root: Url,
    login: Option<HeaderValue>,
    presigned: Option<http::Uri>,
    service: Service,
    bucket_place: BucketPlace,
    /// By the names that `object_store` has for them.
    options: Settings,
    /// Those of them that the caller gave.
    given: Settings,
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
    /// For the store at `root`, which is a URL without a path, or a presigned one.
    pub fn new(root: &Url, given: &StorageOptions, variables: &Settings) -> Result<Self> {
        let login = login_in(root);
        ensure!(
            matches!(root.scheme(), "http" | "https") || without_login(root) == *root,
            Invalid,
            "only a web URL can have a login: give keys as storage options or variables"
        );
        let mut root = without_login(root);
        let (service, bucket_place) = Service::at(&root)?;
        let mut presigned = None;
        if root.query().is_some() {
            presigned = Some(root.as_str().parse().map_err(invalid)?);
            root.set_query(None);
            root.set_path("");
        }
        let given = given.of(service)?;
        let mut config = Self {
            root,
            login,
            presigned,
            service,
            bucket_place,
            options: combined(service, &given, variables),
            given,
        };
        check_words(&config.options)?;
        if config.names_its_host() {
            for &key in S3_ENDPOINTS.iter().chain(OTHER_ROUTES) {
                config.options.remove(key);
            }
            config.be_anonymous_without_credentials();
        }
        Ok(config)
    }

    /// Adds the region and the endpoint of S3's profile, where nothing else has set them.
    pub fn add_profile(&mut self, variables: &Settings) -> Result<()> {
        if self.service != Service::S3 {
            return Ok(());
        }
        if let Some(name) = variables.get("aws_default_profile") {
            self.set_default(PROFILE, name.clone());
        }
        let profile = match Profile::load(self.options.get(PROFILE).map(String::as_str)) {
            Ok(profile) => Some(profile),
            // A job that has keys of its own must not fail over the files of whoever runs it.
            Err(_) if !self.looks_for_credentials() && !self.given.contains_key(PROFILE) => None,
            Err(error) => return Err(error),
        };
        let setting = |name| profile.as_ref().and_then(|profile| profile.get(name));
        if self.first_of(S3_REGIONS).is_none()
            && let Some(region) = setting("region")
        {
            self.set_default("aws_region", region.into());
        }
        if self.names_its_host() {
            return Ok(());
        }

        let ignoring = variables.get("aws_ignore_configured_endpoint_urls");
        let ignoring = ignoring.map(String::as_str);
        if ignoring
            .or(setting("ignore_configured_endpoint_urls"))
            .is_some_and(is_on)
        {
            let is_configured =
                |name: &str| S3_ENDPOINTS.contains(&name) && !self.given.contains_key(name);
            self.options.retain(|name, _| !is_configured(name));
        } else if self.first_of(S3_ENDPOINTS).is_none()
            && let Some(endpoint) = profile.as_ref().and_then(Profile::endpoint)
        {
            self.set_default("aws_endpoint", endpoint);
        }
        // To the AWS tools, an endpoint's scheme is reason enough to do without TLS.
        if let Some(endpoint) = self.first_of(S3_ENDPOINTS)
            && endpoint.starts_with("http://")
        {
            self.set_default("allow_http", "true".into());
        }
        Ok(())
    }

    /// Whether requests go to the URL's own host, whatever the options say.
    fn names_its_host(&self) -> bool {
        self.root.scheme() == "https"
    }

    fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    fn first_of(&self, keys: &[&str]) -> Option<&String> {
        first_of(&self.options, keys)
    }

    fn is_on(&self, key: &str) -> bool {
        self.options.get(key).is_some_and(|value| is_on(value))
    }

    /// Whether S3's credentials are left to the AWS crates.
    fn looks_for_credentials(&self) -> bool {
        // Those crates cannot speak to an instance in the first version of its protocol, and the client can.
        let is_old_instance =
            self.is_on("aws_imdsv1_fallback") && !self.options.contains_key(PROFILE);
        self.first_of(S3_KEYS).is_none() && !self.is_on("aws_skip_signature") && !is_old_instance
    }

    fn search_for_credentials(&self) -> Search {
        let region = self.first_of(S3_REGIONS);
        Search {
            profile: self.options.get(PROFILE).cloned(),
            is_only_in_profile: self.given.contains_key(PROFILE),
            region: region.map_or(DEFAULT_S3_REGION, String::as_str).into(),
            metadata_endpoint: self.options.get("aws_metadata_endpoint").cloned(),
        }
    }

    fn set_default(&mut self, key: &str, value: String) {
        self.options.entry(key.into()).or_insert(value);
    }

    /// A web address at a cloud is often a public link, which needs no credentials.
    fn be_anonymous_without_credentials(&mut self) {
        match self.service {
            Service::S3
                if self.first_of(S3_CREDENTIALS).is_none() && !self.given.contains_key(PROFILE) =>
            {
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
    pub fn connect(&self, connections: &Connections) -> object_store::Result<Arc<dyn ObjectStore>> {
        if self.service == Service::Web {
            return self.connect_to_web(connections);
        }
        if self.bucket_place == BucketPlace::InAuthority {
            return self.connect_to(self.root.as_str());
        }
        let config = self.clone();
        let connect = move |bucket: &str| config.connect_to(&config.url_of_bucket(bucket));
        Ok(Arc::new(Buckets::new(connect)))
    }

    fn connect_to_web(
        &self,
        connections: &Connections,
    ) -> object_store::Result<Arc<dyn ObjectStore>> {
        let options = ClientOptions::new().with_allow_http(self.root.scheme() == "http");
        let connector = WebConnector {
            connections: connections.clone(),
            login: self.login.clone(),
            presigned: self.presigned.clone(),
        };
        let builder = HttpBuilder::new()
            .with_url(&self.root[..Position::BeforePath])
            .with_client_options(self.configured(options, ClientOptions::with_config))
            .with_http_connector(connector);
        Ok(Arc::new(builder.build()?))
    }

    fn connect_to(&self, url: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
        Ok(match self.service {
            Service::S3 => {
                let mut builder =
                    self.configured(AmazonS3Builder::new(), AmazonS3Builder::with_config);
                if self.looks_for_credentials() {
                    let credentials = FoundCredentials::new(self.search_for_credentials());
                    builder = builder.with_credentials(Arc::new(credentials));
                }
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
            Service::Web | Service::InProcess => object_store::parse_url(&self.root)?.0.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey;
    use object_store::azure::AzureConfigKey;

    use super::*;

    fn config(root: &str, options: &[(&str, &str)]) -> StoreConfig {
        let options = options
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        let given = StorageOptions::default();
        StoreConfig::new(&root.parse().unwrap(), &given, &options.collect()).unwrap()
    }

    /// Whether the cloud's own builder is told to send no credentials.
    fn is_anonymous(config: &StoreConfig) -> bool {
        let skips_signature = match config.service {
            Service::S3 => config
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
            let all = config.connect(&Connections::default()).unwrap();
            assert_eq!(all.to_string(), "Buckets");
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
        let mentions_endpoint = |root| {
            config(root, &options)
                .options
                .values()
                .any(|value| value == elsewhere)
        };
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
