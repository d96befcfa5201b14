//! Limits and signals end the command without leaving a temporary file.

use std::fs;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Folder;

fn file_count(folder: &Folder) -> usize {
    fs::read_dir(folder.path("")).unwrap().count()
}

#[test]
fn a_limit_on_file_size_is_an_error() {
    let rows: String = (0..50_000_u64)
        .map(|row| format!("{}\n", row.pow(3) % 1_000_003))
        .collect();
    let folder = Folder::with("in.csv", format!("a\n{rows}"));
    for output in ["out.vortex", "out.parquet", "out.arrow", "out.csv"] {
        let done = Command::new("sh")
            .args(["-c", "ulimit -f 8; exec \"$0\" convert in.csv \"$1\""])
            .args([env!("CARGO_BIN_EXE_vtx"), output])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        let message = String::from_utf8(done.stderr).unwrap();
        assert_eq!(done.status.code(), Some(1), "{message}");
        assert!(message.contains(output), "{message}");
        assert!(message.contains("File too large"), "{message}");
        assert_eq!(file_count(&folder), 1);
    }
}

#[test]
fn a_fatal_signal_removes_the_temporary_file() {
    for (signal, status) in [
        (Signal::SIGINT, 130),
        (Signal::SIGTERM, 130),
        (Signal::SIGHUP, 130),
        (Signal::SIGXCPU, 1),
        (Signal::SIGQUIT, 131),
        (Signal::SIGALRM, 142),
        (Signal::SIGUSR1, 128 + Signal::SIGUSR1 as i32),
    ] {
        let folder = Folder::new();
        // The command opens its output, and then waits for input that never comes.
        let mut command = folder.command("convert - out.vortex --from csv");
        let mut child = command.spawn().unwrap();
        let _open_pipe = child.stdin.take();
        while file_count(&folder) == 0 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(5));
        }
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status), "{signal}");
        assert_eq!(file_count(&folder), 0, "{signal}");
    }
}
