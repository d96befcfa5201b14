//! S3's credentials where no keys are given: found as the AWS tools find them, kept, and renewed before they expire.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

/// An instance has new credentials this long before its old ones expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
/// Those without an expiry are looked up this often, since another program may rotate the keys in a file.
const TIME_BETWEEN_LOOKUPS: Duration = Duration::from_secs(15 * 60);
/// After a renewal has failed, credentials that are still valid serve for this long before the next try.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// A `credential_process` may wait for its user to touch a key.
const MOST_TIME_TO_FIND: Duration = Duration::from_secs(120);

const NONE_FOUND: &str = "no AWS credentials were found: give keys or a profile, or for a public bucket, \
    the option skip_signature or AWS_SKIP_SIGNATURE=true";

/// An error and its causes, on one line. The AWS crates leave all that matters to the causes.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let text = chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The proxy that `HTTPS_PROXY` names, which the crate's plain client would ignore.
///
/// Plain HTTP is spoken only to the container's or the instance's own service, whose answers no proxy may see.
fn proxy() -> ProxyConfig {
    let variable = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase()));
    let address = variable("HTTPS_PROXY").or_else(|_| variable("ALL_PROXY"));
    match address.ok().and_then(|url| ProxyConfig::https(url).ok()) {
        Some(proxy) => proxy.no_proxy(variable("NO_PROXY").unwrap_or_default()),
        None => ProxyConfig::disabled(),
    }
}

/// Where to look.
#[derive(Clone, Debug)]
pub struct Search {
    pub profile: Option<String>,
    /// Whether the caller named the profile. Nothing else is then tried.
    pub is_only_in_profile: bool,
    /// The one in which roles are assumed.
    pub region: String,
    /// In place of the instance's usual address.
    pub metadata_endpoint: Option<String>,
}

impl Search {
    fn config(&self) -> ProviderConfig {
        let client = Builder::new().build_with_connector_fn(|settings, components| {
            let mut connector = Connector::builder().proxy_config(proxy());
            connector.set_connector_settings(settings.cloned());
            connector.set_sleep_impl(components.and_then(|own| own.sleep_impl()));
            connector
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .build()
        });
        ProviderConfig::without_region()
            .with_region(Some(Region::new(self.region.clone())))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_http_client(client)
    }

    /// The providers are made anew each time, since they would keep what they have once read from the files.
    async fn ask_providers(&self) -> Result<Credentials, CredentialsError> {
        let config = self.config();
        let profile = self.profile.as_deref().unwrap_or("default");
        if self.is_only_in_profile {
            let builder = ProfileFileCredentialsProvider::builder().configure(&config);
            let provider = builder.profile_name(profile).build();
            return provider.provide_credentials().await;
        }
        let mut chain = DefaultCredentialsChain::builder()
            .configure(config.clone())
            .region(Region::new(self.region.clone()));
        if self.profile.is_some() {
            chain = chain.profile_name(profile);
        }
        if let Some(endpoint) = &self.metadata_endpoint {
            let client = imds::Client::builder()
                .configure(&config)
                .endpoint(endpoint);
            let client = client.map_err(CredentialsError::invalid_configuration)?;
            chain = chain.imds_client(client.build());
        }
        chain.build().await.provide_credentials().await
    }

    async fn run(&self) -> Result<Credentials, String> {
        let found = tokio::time::timeout(MOST_TIME_TO_FIND, self.ask_providers()).await;
        match found.unwrap_or_else(|_| Err(CredentialsError::provider_timed_out(MOST_TIME_TO_FIND)))
        {
            Ok(credentials) => Ok(credentials),
            Err(CredentialsError::CredentialsNotLoaded(_)) => Err(match &self.profile {
                Some(name) => format!("the AWS profile {name:?} has no credentials"),
                None => NONE_FOUND.into(),
            }),
            Err(cause) => Err(with_causes(&cause)),
        }
    }
}

#[derive(Debug)]
struct Kept {
    /// Its `Debug` hides the secret and the token.
    credential: Arc<AwsCredential>,
    expiry: Option<SystemTime>,
    /// By the wall clock, which also runs while the machine sleeps.
    renew_at: SystemTime,
}

impl Kept {
    fn new(found: &Credentials) -> Self {
        let now = SystemTime::now();
        let renew_at = match found.expiry() {
            // Those that live for less than the margin must not be renewed for each request.
            Some(expiry) => {
                let lifetime = expiry.duration_since(now).unwrap_or_default();
                expiry - RENEWAL_MARGIN.min(lifetime / 2)
            }
            None => now + TIME_BETWEEN_LOOKUPS,
        };
        let credential = AwsCredential {
            key_id: found.access_key_id().into(),
            secret_key: found.secret_access_key().into(),
            token: found.session_token().map(String::from),
        };
        Self {
            credential: Arc::new(credential),
            expiry: found.expiry(),
            renew_at,
        }
    }

    /// Puts off the renewal, and says whether they are still valid.
    fn serve_longer(&mut self) -> bool {
        let now = SystemTime::now();
        let later = now + PAUSE_AFTER_FAILURE;
        self.renew_at = self.expiry.map_or(later, |expiry| expiry.min(later));
        now < self.renew_at
    }
}

#[derive(Debug, Default)]
struct State {
    kept: Option<Kept>,
    /// When the last search failed, and why.
    failure: Option<(Instant, String)>,
}

/// Gives a client its credentials. The first request looks for them, and the others wait for it.
#[derive(Debug)]
pub struct FoundCredentials {
    search: Search,
    state: Mutex<State>,
}

impl FoundCredentials {
    pub fn new(search: Search) -> Self {
        Self {
            search,
            state: Mutex::default(),
        }
    }

    async fn current(&self) -> Result<Arc<AwsCredential>, String> {
        let asked_at = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(kept) = &state.kept
            && SystemTime::now() < kept.renew_at
        {
            return Ok(kept.credential.clone());
        }
        // All who waited for a search share its failure, or each would wait out the same timeouts in turn.
        if let Some((failed_at, reason)) = &state.failure
            && *failed_at > asked_at
        {
            return Err(reason.clone());
        }
        let reason = match self.search.run().await {
            Ok(found) => return Ok(state.kept.insert(Kept::new(&found)).credential.clone()),
            Err(reason) => reason,
        };
        if let Some(kept) = &mut state.kept
            && kept.serve_longer()
        {
            return Ok(kept.credential.clone());
        }
        state.failure = Some((Instant::now(), reason.clone()));
        Err(reason)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for FoundCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.current().await;
        found.map_err(|reason| object_store::Error::Unauthenticated {
            path: "in S3".into(),
            source: reason.into(),
        })
    }
}
