//! What the config and credentials files of the AWS tools say of S3, apart from the credentials.

use std::path::PathBuf;

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::EnvConfigValue;
use vortex_array::{Result, ensure, error};

use super::credentials::with_causes;
use super::options::Settings;
use crate::runtime::block_on::block_on;
use crate::source::Version;

/// The variables that name the two files, and their usual places in the home folder.
const FILES: [(&str, &str); 2] = [
    ("aws_config_file", ".aws/config"),
    ("aws_shared_credentials_file", ".aws/credentials"),
];

/// What changes when one of the files is rewritten, as by a new login.
pub fn versions_of_files(variables: &Settings) -> [Option<Version>; 2] {
    FILES.map(|(variable, usual)| {
        let path = match variables.get(variable) {
            Some(path) => PathBuf::from(path),
            None => std::env::home_dir()?.join(usual),
        };
        Some(Version::of_file(&path.metadata().ok()?))
    })
}

/// One of the profiles in the files.
pub struct Profile(ProfileSet);

impl Profile {
    /// The one with this name, which must be there. Without a name it is the default one, which need not be.
    pub fn load(name: Option<&str>) -> Result<Self> {
        let (disk, environment, files) = Default::default();
        let selected = name.unwrap_or("default").to_owned();
        // This reads the files in place, and so needs no runtime.
        let loading = aws_config::profile::load(&disk, &environment, &files, Some(selected.into()));
        let profiles = block_on(loading)
            .map_err(|cause| error!(Invalid, "the AWS profiles: {}", with_causes(&cause)))?;
        if let Some(name) = name {
            let is_there = name == "default" || profiles.get_profile(name).is_some();
            ensure!(is_there, Invalid, "there is no AWS profile {name:?}");
        }
        Ok(Self(profiles))
    }

    pub fn get(&self, setting: &str) -> Option<&str> {
        self.0.get(setting)
    }

    /// The one for S3 in its `services` section, or else the one for all services.
    pub fn endpoint(&self) -> Option<String> {
        let setting = EnvConfigValue::new()
            .profile("endpoint_url")
            .service_id("S3");
        let environment = Default::default();
        let (endpoint, _) = setting.load(&environment, Some(&self.0))?;
        Some(endpoint.into_owned())
    }
}
