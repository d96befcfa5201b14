//! One query on several machines, with `datafusion-distributed`.
//!
//! A [`Worker`] answers only callers that have its [`Token`], and reads only under its roots. It must see the files at
//! the same paths or URLs as the session does.

mod client;
mod codec;
mod folds;
mod resize;
mod roots;
mod stages;
mod token;
mod transport;
mod worker;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_distributed::{DistributedExt, SessionStateBuilderExt, WorkerResolver};
use url::Url;

pub use self::client::Credentials;
use self::client::{Channels, worker_url};
pub use self::codec::VortexCodec;
use self::folds::FoldCodec;
use self::stages::{StagePlanner, limit_tasks};
pub use self::token::Token;
pub use self::transport::Identity;
pub use self::worker::{Worker, WorkerOptions};
use crate::options::VortexOptions;
use crate::session::register;
use crate::stores::runtime_with_urls;

/// A session with the Vortex format and URLs, which shares its queries among these workers if there are any.
///
/// Their token is [`Token::from_env`]. [`session_with_credentials`] takes another, or a certificate authority.
pub fn session(config: SessionConfig, workers: &[String]) -> Result<SessionContext> {
    if workers.is_empty() {
        return register(state_builder(config)?.build().into());
    }
    session_with_credentials(config, workers, Credentials::new(Token::from_env()?))
}

/// A session with the Vortex format and URLs, which shares its queries among these workers.
///
/// A worker's URL starts with `https://`, or with `http://` if it is on this machine's loopback.
pub fn session_with_credentials(
    config: SessionConfig,
    workers: &[String],
    credentials: Credentials,
) -> Result<SessionContext> {
    let urls = workers.iter().map(|text| worker_url(text));
    let workers = FixedWorkers(urls.collect::<Result<_>>()?);
    let switches = VortexOptions::of(config.options());
    let mut builder = state_builder(config)?
        .with_distributed_option_extension(switches)
        .with_distributed_worker_resolver(workers)
        .with_distributed_channel_resolver(Channels::new(credentials)?)
        .with_distributed_user_codec(VortexCodec::default())
        .with_distributed_user_codec(FoldCodec)
        .with_distributed_desired_task_count_handler(limit_tasks)
        .with_distributed_planner();
    if let Some(planner) = builder.query_planner() {
        *planner = Arc::new(StagePlanner(planner.clone()));
    }
    register(builder.build().into())
}

fn state_builder(config: SessionConfig) -> Result<SessionStateBuilder> {
    Ok(SessionStateBuilder::new()
        .with_default_features()
        .with_runtime_env(runtime_with_urls()?)
        .with_config(config))
}

struct FixedWorkers(Vec<Url>);

impl WorkerResolver for FixedWorkers {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(self.0.clone())
    }
}
