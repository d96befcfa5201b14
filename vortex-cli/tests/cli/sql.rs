//! `vtx sql`, alone and with workers.

mod formats;
mod limits;
mod worker;

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::time::Duration;

use vortex_testkit::tpch;

use crate::{Folder, Outcome, finish};

const TOKEN: &str = "0f6c1d9be2a74c58d3b1";
const TOKEN_VARIABLE: &str = "VTX_WORKER_TOKEN";

/// A `vtx worker` on a free port of 127.0.0.1.
struct Worker {
    process: Child,
    url: String,
}

impl Worker {
    fn start(folder: &Folder, options: &str) -> Self {
        let mut command = folder.command(&format!("worker --listen 127.0.0.1:0 {options}"));
        let mut process = command.env(TOKEN_VARIABLE, TOKEN).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stderr.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = line
            .trim()
            .strip_prefix("listening on ")
            .expect(&line)
            .into();
        Self { process, url }
    }

    /// The bytes that it has read from files, which leaves out sockets.
    #[cfg(target_os = "linux")]
    fn bytes_read(&self) -> u64 {
        let counts = std::fs::read_to_string(format!("/proc/{}/io", self.process.id())).unwrap();
        counts
            .lines()
            .find_map(|line| line.strip_prefix("rchar: "))
            .unwrap()
            .parse()
            .unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn ask(folder: &Folder, sql: &str, workers: Option<&str>) -> Outcome {
    let mut command = folder.command("sql --format csv --threads 2 --table lineitem=lineitem.vortex --table orders=orders.vortex --table customer=customer.vortex");
    match workers {
        // These files are too small to be shared out unasked.
        Some(workers) => command.args([
            "--workers",
            workers,
            &format!("SET distributed.file_scan_config_bytes_per_partition = 10000; {sql}"),
        ]),
        None => command.arg(sql),
    };
    finish(command.env(TOKEN_VARIABLE, TOKEN), b"")
}

#[test]
fn a_path_is_a_table() {
    let folder = Folder::with("t.csv", "n\n1\n2\n");
    folder.run("convert t.csv t.vortex").ok();
    assert_eq!(
        finish(
            folder
                .command("sql --format csv")
                .arg("SELECT sum(n) AS total FROM 't.vortex'"),
            b""
        )
        .ok()
        .stdout,
        "total\n3\n"
    );
    finish(folder.command("sql --table t=none/").arg("SELECT 1"), b"").fails(&["none/"]);
}

#[test]
fn two_workers_share_the_scan_and_a_dead_one_gives_no_short_result() {
    let folder = Folder::new();
    for (name, reader) in tpch::tables(0.02).into_iter().take(3) {
        vortex_file::write(
            folder.path(&format!("{name}.vortex")),
            reader.schema(),
            reader.map(Result::unwrap),
        )
        .unwrap();
    }
    let first = Worker::start(&folder, "--root .");
    let second = Worker::start(&folder, "--root .");
    let workers = format!("{},{}", first.url, second.url);
    #[cfg(target_os = "linux")]
    let before = [&first, &second].map(Worker::bytes_read);
    for sql in [1, 3, 6].map(tpch::query) {
        assert_eq!(
            ask(&folder, &sql, Some(&workers)).ok().stdout,
            ask(&folder, &sql, None).ok().stdout
        );
    }
    #[cfg(target_os = "linux")]
    assert!(first.bytes_read() > before[0] + 300_000 && second.bytes_read() > before[1] + 300_000);

    let right = ask(&folder, &tpch::query(1), None).stdout;
    for delay in [0, 60, 120, 250] {
        let doomed = Worker::start(&folder, "--root .");
        let workers = format!("{},{}", first.url, doomed.url);
        let folder = &folder;
        let outcome = std::thread::scope(|scope| {
            let query = scope.spawn(move || ask(folder, &tpch::query(1), Some(&workers)));
            std::thread::sleep(Duration::from_millis(delay));
            drop(doomed);
            query.join().unwrap()
        });
        if outcome.status != 1 {
            assert_eq!(outcome.ok().stdout, right);
        }
    }
}
