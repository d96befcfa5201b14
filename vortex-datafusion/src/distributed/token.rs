//! The secret that workers share with their callers.

use std::fmt;
use std::path::Path;

use datafusion::common::{Result, config_datafusion_err, config_err};
use subtle::ConstantTimeEq;
use tonic::codegen::http::HeaderValue;

/// Sixteen random letters are too many to guess over a network.
const MIN_LENGTH: usize = 16;
/// Well within the 16 KiB that the HTTP/2 server allows for all of a request's headers.
const MAX_LENGTH: usize = 4096;

/// The secret that workers share with their callers. Nothing prints it.
///
/// ```
/// use vortex_datafusion::distributed::Token;
///
/// assert_eq!(format!("{:?}", Token::new("0f6c1d9be2a74c58")?), "Token(..)");
/// assert!(Token::new("short").is_err());
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// ```
#[derive(Clone)]
pub struct Token {
    /// The value of the `authorization` header.
    header: HeaderValue,
}

impl Token {
    /// The environment variable that [`Token::from_env`] reads.
    pub const VARIABLE: &str = "VTX_WORKER_TOKEN";

    /// From 16 to 4,096 visible ASCII characters. White space around them is dropped.
    pub fn new(secret: &str) -> Result<Self> {
        let secret = secret.trim();
        let is_visible = secret.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_visible || !(MIN_LENGTH..=MAX_LENGTH).contains(&secret.len()) {
            return config_err!(
                "a worker token has {MIN_LENGTH} to {MAX_LENGTH} ASCII characters, and no spaces"
            );
        }
        let mut header = HeaderValue::try_from(format!("Bearer {secret}"))
            .map_err(|_| config_datafusion_err!("a worker token must fit an HTTP header"))?;
        header.set_sensitive(true);
        Ok(Self { header })
    }

    /// The token in `VTX_WORKER_TOKEN`.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os(Self::VARIABLE) {
            Some(secret) => Self::new(&secret.to_string_lossy()),
            None => config_err!(
                "workers need a shared token: set {}, or name a token file",
                Self::VARIABLE
            ),
        }
    }

    /// The token that a file holds.
    pub fn from_file(path: &Path) -> Result<Self> {
        // The path stays out of the message, in case the token itself was given in its place.
        let secret = std::fs::read_to_string(path)
            .map_err(|cause| config_datafusion_err!("cannot read the token file: {cause}"))?;
        Self::new(&secret)
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.header.clone()
    }

    /// Whether a request's header has this token. The time taken does not tell how much of it was right.
    pub(super) fn matches(&self, header: &[u8]) -> bool {
        self.header.as_bytes().ct_eq(header).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
