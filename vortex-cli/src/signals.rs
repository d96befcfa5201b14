//! Signals that would end the command on the spot, and leave its temporary files behind.

use anyhow::Result;

/// A shell reports death by a signal as this plus the signal's number.
const SIGNAL_STATUS: i32 = 128;
const SIGINT: i32 = 2;

/// Must run before any thread starts, because a thread inherits the set of blocked signals.
pub fn install() -> Result<()> {
    #[cfg(unix)]
    watch_unix_signals()?;
    // This covers SIGTERM and SIGHUP too.
    ctrlc::set_handler(|| {
        vortex_file::remove_temporary_files(|| std::process::exit(SIGNAL_STATUS + SIGINT))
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
            std::process::exit(SIGNAL_STATUS + signal as i32)
        });
    })?;
    Ok(())
}
