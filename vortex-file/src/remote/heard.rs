//! What our own transport learns from a server, and the client of `object_store` in between does not pass on.

// Without URLs there is no such transport, and nothing is ever heard.
#![cfg_attr(not(feature = "urls"), allow(dead_code))]

use std::cell::RefCell;

use bytes::Bytes;

/// Azure may answer a request to copy before it has done so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyStatus {
    /// Or the server has not spoken of a copy.
    #[default]
    Done,
    Pending,
    Failed,
}

#[derive(Default)]
pub struct Heard {
    /// A write got no answer, or one that leaves open whether it was carried out.
    pub is_write_in_doubt: bool,
    pub copy_status: CopyStatus,
    /// All of an object, if it had to be downloaded to learn its size.
    pub whole_object: Option<Bytes>,
}

tokio::task_local! {
    static HEARD: RefCell<Heard>;
}

/// The outcome of `requests`, and what was heard during them.
pub async fn listen<T>(requests: impl Future<Output = T>) -> (T, Heard) {
    let listening = async {
        let outcome = requests.await;
        (outcome, HEARD.with(RefCell::take))
    };
    HEARD.scope(RefCell::default(), listening).await
}

/// Tells the caller of [`listen`], if there is one.
pub fn note(change: impl FnOnce(&mut Heard)) {
    let _ = HEARD.try_with(|heard| change(&mut heard.borrow_mut()));
}
