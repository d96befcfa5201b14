//! Whom a worker answers, and what it reads. Every worker here is the test's own, on 127.0.0.1.

use std::fs;
use std::process::Command;

use super::{TOKEN, TOKEN_VARIABLE, Worker};
use crate::{Folder, Outcome, finish};

const FORMATS: [&str; 5] = ["vortex", "parquet", "csv", "json", "arrow"];
const OUTSIDE: &str = "outside the worker's allowed roots";
const ANSWER: &str = "k,n\n0,2000\n1,2000\n";

/// Has a table `FORMAT/` of four files in each of the folders `open` and `open-not`.
fn tables(formats: &[&str]) -> Folder {
    let folder = Folder::new();
    let mut sql = String::new();
    for parent in ["open", "open-not"] {
        for format in formats {
            for file in 0..4 {
                sql += &format!(
                    "COPY (SELECT value AS v FROM range(1000)) TO '{parent}/{format}/{file}.{format}';"
                );
            }
        }
    }
    finish(folder.command("sql").arg(sql), b"").ok();
    folder
}

/// A query whose scan runs on the workers, and whose rows they pass to each other.
fn query(folder: &Folder, workers: &[&Worker], format: &str, location: &str) -> Command {
    let urls: Vec<&str> = workers.iter().map(|worker| worker.url.as_str()).collect();
    let mut command = folder.command(&format!(
        "sql --format csv --threads 2 --workers {}",
        urls.join(",")
    ));
    command.env(TOKEN_VARIABLE, TOKEN).arg(format!(
        "SET distributed.file_scan_config_bytes_per_partition = 10;
         CREATE EXTERNAL TABLE t STORED AS {format} LOCATION '{location}';
         SELECT v % 2 AS k, count(*) AS n FROM t GROUP BY 1 ORDER BY 1"
    ));
    command
}

/// Whatever happens, the token is not shown.
fn run(command: &mut Command) -> Outcome {
    let outcome = finish(command, b"");
    assert!(!outcome.stdout.contains(TOKEN) && !outcome.stderr.contains(TOKEN));
    outcome
}

#[test]
fn a_worker_does_not_start_without_a_token_and_a_root() {
    let folder = Folder::with("file", "");
    let worker = |options: &str, token: &str| {
        let mut command = folder.command(&format!("worker --listen 127.0.0.1:0 {options}"));
        run(command.env(TOKEN_VARIABLE, token))
    };
    assert_eq!(worker("", TOKEN).says(&["--root"]).status, 2);
    worker("--root missing", TOKEN).fails(&["root missing"]);
    worker("--root file", TOKEN).fails(&["not a folder"]);
    worker("--root .", "").fails(&["token"]);
    worker("--root .", "short").fails(&["16"]);
    worker("--root . --token-file file", TOKEN).fails(&["token"]);
    worker(&format!("--root . --token-file {TOKEN}"), TOKEN).fails(&["token file"]);
    worker("--root . --tls-cert file --tls-key file", TOKEN).fails(&["no PEM certificate"]);
    let mut without_token = folder.command("worker --listen 127.0.0.1:0 --root .");
    run(without_token.env_remove(TOKEN_VARIABLE)).fails(&[TOKEN_VARIABLE]);
}

#[test]
fn nothing_goes_in_clear_beyond_loopback() {
    // Each command has a second fault, found later, so that it would not touch the network even if this check broke.
    let folder = Folder::new();
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:7070"] {
        let mut worker = folder.command(&format!("worker --listen {address} --root missing"));
        run(worker.env(TOKEN_VARIABLE, TOKEN)).fails(&["beyond loopback", "TLS"]);
    }
    for url in ["http://192.0.2.1:7070", "http://localhost.invalid:7070"] {
        let mut sql = folder.command(&format!("sql --workers {url} --tls-ca missing"));
        run(sql.arg("SELECT 1").env(TOKEN_VARIABLE, TOKEN)).fails(&["beyond loopback", "https://"]);
    }
}

#[test]
fn a_caller_needs_the_token() {
    let folder = tables(&["vortex"]);
    let workers = [
        &Worker::start(&folder, "--root open"),
        &Worker::start(&folder, "--root open"),
    ];
    let query = || query(&folder, &workers, "vortex", "open/vortex/");
    run(query().env_remove(TOKEN_VARIABLE)).fails(&[TOKEN_VARIABLE]);
    for wrong in [
        &TOKEN[..TOKEN.len() - 1],
        &TOKEN.to_uppercase(),
        &format!("{TOKEN}0"),
    ] {
        run(query().env(TOKEN_VARIABLE, wrong)).fails(&["refused the token"]);
    }
    fs::write(folder.path("token"), format!("{TOKEN}\n")).unwrap();
    let from_file = run(query()
        .env_remove(TOKEN_VARIABLE)
        .args(["--token-file", "token"]));
    assert_eq!(from_file.ok().stdout, ANSWER);
}

#[test]
fn every_format_is_read_only_under_the_roots() {
    let folder = tables(&FORMATS);
    let workers = [
        &Worker::start(&folder, "--root open"),
        &Worker::start(&folder, "--root open"),
    ];
    for format in FORMATS {
        let ask = |parent| {
            run(&mut query(
                &folder,
                &workers,
                format,
                &format!("{parent}/{format}/"),
            ))
        };
        assert_eq!(ask("open").ok().stdout, ANSWER);
        ask("open-not").fails(&[OUTSIDE]);
        ask("open/../open-not").fails(&[OUTSIDE]);
    }
}

#[test]
fn workers_read_partitions_and_files_that_differ() {
    let folder = Folder::new();
    let copies = "
        COPY (SELECT value::int AS v FROM range(1000)) TO 't/k=12%3A30/0.vortex';
        COPY (SELECT value AS v, 'x' AS s FROM range(2000)) TO 't/k=a b/0.vortex';
        COPY (SELECT 'y' AS s FROM range(3000)) TO 't/k=__HIVE_DEFAULT_PARTITION__/0.vortex'";
    finish(folder.command("sql").arg(copies), b"").ok();
    let workers = [
        Worker::start(&folder, "--root t"),
        Worker::start(&folder, "--root t"),
    ];
    let mut command = folder.command(&format!(
        "sql --format csv --threads 2 --workers {},{}",
        workers[0].url, workers[1].url
    ));
    command.env(TOKEN_VARIABLE, TOKEN).arg(
        "SET distributed.file_scan_config_bytes_per_partition = 10;
         SELECT k, sum(v) AS v, count(s) AS s FROM 't/' GROUP BY k ORDER BY k",
    );
    assert_eq!(
        run(&mut command).ok().stdout,
        "k,v,s\n12:30,499500,0\na b,1999000,2000\n,,3000\n"
    );
}

#[cfg(unix)]
#[test]
fn links_are_resolved_first() {
    let folder = tables(&["vortex"]);
    let link =
        |target, name| std::os::unix::fs::symlink(folder.path(target), folder.path(name)).unwrap();
    link("open", "root");
    link("open/vortex", "open/inward");
    link("open-not/vortex", "open/outward");
    let workers = [
        &Worker::start(&folder, "--root root"),
        &Worker::start(&folder, "--root root"),
    ];
    let ask = |location| run(&mut query(&folder, &workers, "vortex", location));
    assert_eq!(ask("root/inward/").ok().stdout, ANSWER);
    ask("open/outward/").fails(&[OUTSIDE]);
    link("open-not/vortex/0.vortex", "open/vortex/4.vortex");
    ask("open/vortex/").fails(&[OUTSIDE]);
}

#[cfg(unix)]
#[test]
fn workers_and_callers_speak_tls() {
    let folder = tables(&["vortex"]);
    let leaf = "basicConstraints=CA:FALSE\nsubjectAltName=IP:127.0.0.1\n";
    fs::write(folder.path("leaf.cnf"), leaf).unwrap();
    for arguments in [
        "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=authority",
        "req -x509 -newkey rsa:2048 -nodes -keyout other.key -out other.pem -subj /CN=other",
        "req -newkey rsa:2048 -nodes -keyout worker.key -out worker.csr -subj /CN=worker",
        "x509 -req -sha256 -in worker.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile leaf.cnf -out worker.pem",
    ] {
        let mut openssl = Command::new("openssl");
        let made = openssl
            .args(arguments.split(' '))
            .current_dir(folder.path(""))
            .output();
        assert!(
            made.expect("this test needs the openssl command")
                .status
                .success()
        );
    }
    let options = "--root open --tls-cert worker.pem --tls-key worker.key --tls-ca ca.pem";
    let workers = [
        &Worker::start(&folder, options),
        &Worker::start(&folder, options),
    ];
    assert!(workers[0].url.starts_with("https://127.0.0.1:"));

    let query = || query(&folder, &workers, "vortex", "open/vortex/");
    run(&mut query()).fails(&["certificate"]);
    run(query().args(["--tls-ca", "other.pem"])).fails(&["certificate"]);
    run(query()
        .args(["--tls-ca", "ca.pem"])
        .env(TOKEN_VARIABLE, TOKEN.to_uppercase()))
    .fails(&["refused the token"]);
    assert_eq!(
        run(query().args(["--tls-ca", "ca.pem"])).ok().stdout,
        ANSWER
    );
}
