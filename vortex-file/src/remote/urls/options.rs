//! The options that a caller gives, and how they combine with the environment's.

use std::collections::BTreeMap;
use std::fmt;

use vortex_array::{Result, ensure};

use super::service::{PROFILE, Service};

/// Options by name, or variables by their names in lower case.
pub type Settings = BTreeMap<String, String>;

const VARIABLE_PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];

/// The one that a client prefers comes first.
pub const S3_ENDPOINTS: &[&str] = &["aws_endpoint_url_s3", "aws_endpoint"];
pub const S3_REGIONS: &[&str] = &["aws_region", "aws_default_region"];
pub const S3_KEYS: &[&str] = &["aws_access_key_id", "aws_secret_access_key"];

/// Each group settles one matter. If the caller gives any option of a group, the environment has no say in it: its
/// session token would spoil the caller's keys, and its key would be preferred to the caller's signature.
const GROUPS: &[&[&str]] = &[
    S3_ENDPOINTS,
    S3_REGIONS,
    &[
        "aws_access_key_id",
        "aws_secret_access_key",
        "aws_session_token",
        "aws_skip_signature",
        PROFILE,
    ],
    &[
        "azure_storage_account_key",
        "azure_storage_sas_key",
        "azure_storage_token",
        "azure_storage_client_secret",
        "azure_federated_token_file",
        "azure_fabric_session_token",
        "azure_use_azure_cli",
        "azure_skip_signature",
    ],
    &[
        "google_service_account",
        "google_service_account_key",
        "google_application_credentials",
        "google_skip_signature",
    ],
];

/// The AWS crates take these only from variables and profiles. Passing over one would sign as someone else.
const NOT_FOR_CALLERS: &[&str] = &[
    "aws_role_arn",
    "aws_role_session_name",
    "aws_web_identity_token_file",
    "aws_endpoint_url_sts",
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
    "aws_container_authorization_token_file",
];

/// These go into headers and URLs, where the client panics at what does not belong.
const WORDS: &[&str] = &[
    "access_key_id",
    "secret_access_key",
    "account_name",
    "account_key",
    "token",
    "region",
    "endpoint",
    "endpoint_url_s3",
];

/// How to reach object stores: keys, a region, an endpoint, an AWS `profile`, timeouts. They win over the environment.
///
/// The names are those of the `object_store` crate, in any case. A cloud passes over those that start with the name of
/// another, such as `aws_region`, and refuses any other that it does not have.
///
/// ```
/// use vortex_file::{OpenOptions, Session, StorageOptions};
///
/// let storage = StorageOptions::new([("profile", "analysis"), ("region", "eu-north-1")])?;
/// let session = Session::default().with_storage_options(storage);
/// let options = OpenOptions { session, ..OpenOptions::default() };
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct StorageOptions(Settings);

impl StorageOptions {
    /// It fails for a name that no store has.
    pub fn new(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<String>)>,
    ) -> Result<Self> {
        let mut options = Settings::new();
        for (name, value) in pairs {
            let name = name.as_ref().to_lowercase();
            let is_known = [Service::S3, Service::Gcs, Service::Azure]
                .iter()
                .any(|service| service.option_named(&name).is_some());
            ensure!(is_known, Invalid, "there is no storage option {name:?}");
            if let Some(own) = Service::S3.option_named(&name) {
                ensure!(
                    !NOT_FOR_CALLERS.contains(&own.as_str()),
                    Invalid,
                    "{name:?} is no storage option: put it in an AWS profile, or set {}",
                    own.to_uppercase()
                );
            }
            options.insert(name, value.into());
        }
        Ok(Self(options))
    }

    /// Those that are for `service`, by its own names.
    pub(super) fn of(&self, service: Service) -> Result<Settings> {
        // Passing over a key or an endpoint would send the request elsewhere, or as someone else.
        if matches!(service, Service::S3 | Service::Gcs | Service::Azure) {
            for name in self.0.keys() {
                ensure!(
                    names_a_cloud(&name.to_uppercase()) || service.option_named(name).is_some(),
                    Invalid,
                    "the storage option {name:?} is for another kind of store"
                );
            }
        }
        Ok(known_to(service, &self.0))
    }

    /// With the values, which may be secret.
    pub(super) fn settings(&self) -> &Settings {
        &self.0
    }
}

/// Only the names, since a value may be secret.
impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

fn names_a_cloud(variable: &str) -> bool {
    let mut prefixes = VARIABLE_PREFIXES.iter();
    prefixes.any(|prefix| variable.starts_with(prefix))
}

fn known_to(service: Service, settings: &Settings) -> Settings {
    let mut known = Settings::new();
    for (name, value) in settings {
        if let Some(name) = service.option_named(name) {
            known.insert(name, value.clone());
        }
    }
    known
}

/// The clouds' variables, as they are now. An empty one counts as unset, as it does for the AWS tools.
pub fn variables() -> Settings {
    let mut variables = Settings::new();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && names_a_cloud(name)
            && !value.is_empty()
        {
            variables.insert(name.to_lowercase(), value.to_owned());
        }
    }
    variables
}

/// The value of the first of these `names` that is set.
pub fn first_of<'a>(settings: &'a Settings, names: &[&str]) -> Option<&'a String> {
    names.iter().find_map(|&name| settings.get(name))
}

/// Whether `text` is one of the ways in which `object_store` lets an option be turned on.
pub fn is_on(text: &str) -> bool {
    matches!(
        &*text.to_ascii_lowercase(),
        "1" | "true" | "on" | "yes" | "y"
    )
}

/// The options that were `given` for `service`, and what the `variables` add to them.
pub fn combined(service: Service, given: &Settings, variables: &Settings) -> Settings {
    let mut options = known_to(service, variables);
    // `anon=False` only says that there are to be credentials, and not which.
    let settles = |name: &&str| match given.get(*name) {
        Some(value) => !name.ends_with("skip_signature") || is_on(value),
        None => false,
    };
    for group in GROUPS.iter().filter(|group| group.iter().any(settles)) {
        // With other keys, the profile still gives the region and the endpoint.
        options.retain(|name, _| name == PROFILE || !group.contains(&name.as_str()));
    }
    options.extend(given.clone());
    options
}

/// Fails for a key, a token, a region or an endpoint that cannot be one, as when it was read with its line's end.
pub fn check_words(options: &Settings) -> Result<()> {
    for (name, value) in options {
        let is_word = WORDS.iter().any(|word| name.ends_with(word));
        ensure!(
            !is_word || value.bytes().all(|byte| byte.is_ascii_graphic()),
            Invalid,
            "the storage option or variable {name} has a space, a line's end or a letter beyond ASCII in it"
        );
        let is_url = name.contains("endpoint") && value.contains("://");
        ensure!(
            !is_url || value.parse::<http::Uri>().is_ok(),
            Invalid,
            "the storage option or variable {name} is no valid URL"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(pairs: &[(&str, &str)]) -> Settings {
        let pairs = pairs.iter();
        pairs
            .map(|&(name, value)| (name.into(), value.into()))
            .collect()
    }

    #[test]
    fn a_given_credential_shuts_out_those_of_the_environment() {
        let variables = settings(&[
            ("azure_storage_access_key", "theirs"),
            ("azure_storage_account_name", "a"),
            ("aws_region", "for another cloud"),
        ]);
        let given = StorageOptions::new([("SAS_TOKEN", "ours")]).unwrap();
        let expected = settings(&[
            ("azure_storage_sas_key", "ours"),
            ("azure_storage_account_name", "a"),
        ]);
        let found = combined(
            Service::Azure,
            &given.of(Service::Azure).unwrap(),
            &variables,
        );
        assert_eq!(found, expected);
    }

    #[test]
    fn an_option_of_another_cloud_must_name_that_cloud() {
        let named = StorageOptions::new([("aws_region", "r"), ("timeout", "1s")]).unwrap();
        assert_eq!(named.of(Service::Gcs).unwrap().len(), 1);
        let bare = StorageOptions::new([("token", "t")]).unwrap();
        let error = bare.of(Service::Gcs).unwrap_err().to_string();
        assert!(error.contains(r#""token" is for another kind"#), "{error}");
    }

    #[test]
    fn debug_shows_no_value() {
        let options = StorageOptions::new([("secret", "hunter2")]).unwrap();
        assert_eq!(format!("{options:?}"), r#"{"secret"}"#);
    }
}
