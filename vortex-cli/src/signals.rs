//! Signals that would end the command on the spot, and leave its temporary files behind.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use vortex_file::{Error, ErrorKind, Interrupt};

/// A shell reports death by a signal as this plus the signal's number.
const SIGNAL_STATUS: u8 = 128;
const SIGINT: u8 = 2;
pub const INTERRUPTED_STATUS: u8 = SIGNAL_STATUS + SIGINT;
/// How long a change has to undo itself. It may be waiting for its input, and not notice at all.
const TIME_TO_UNDO: Duration = Duration::from_secs(3);

static STOPS_GENTLY: AtomicBool = AtomicBool::new(false);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C first makes the result fail, so that the work which asks it can tidy up.
pub fn stop_gently() -> Interrupt {
    STOPS_GENTLY.store(true, SeqCst);
    Interrupt::new(|| {
        if is_stopping() {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    })
}

pub fn is_stopping() -> bool {
    IS_STOPPING.load(SeqCst)
}

/// Must run before any thread starts, because a thread inherits the set of blocked signals.
pub fn install() -> Result<()> {
    #[cfg(unix)]
    watch_unix_signals()?;
    // This covers SIGTERM and SIGHUP too.
    ctrlc::set_handler(|| {
        IS_STOPPING.store(true, SeqCst);
        if STOPS_GENTLY.load(SeqCst) {
            std::thread::sleep(TIME_TO_UNDO);
        }
        vortex_file::remove_temporary_files(|| std::process::exit(INTERRUPTED_STATUS.into()))
    })?;
    Ok(())
}

#[cfg(unix)]
fn watch_unix_signals() -> Result<()> {
    use nix::sys::signal::{SigSet, Signal};

    // With this signal blocked, a write past `ulimit -f` fails as one to a full disk does.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;

    // SIGPROF is left to profilers, and the signals of a crash to the system.
    let fatal = SigSet::from_iter([
        Signal::SIGXCPU,
        Signal::SIGQUIT,
        Signal::SIGALRM,
        Signal::SIGVTALRM,
        Signal::SIGUSR1,
        Signal::SIGUSR2,
    ]);
    fatal.thread_block()?;
    std::thread::Builder::new().spawn(move || {
        let signal = fatal.wait().expect("the set holds only valid signals");
        vortex_file::remove_temporary_files(|| {
            if signal == Signal::SIGXCPU {
                crate::report::say("error: the limit on CPU time was reached; see ulimit -t");
                std::process::exit(1);
            }
            std::process::exit(i32::from(SIGNAL_STATUS) + signal as i32)
        });
    })?;
    Ok(())
}
