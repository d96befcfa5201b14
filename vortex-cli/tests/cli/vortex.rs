//! Converting to Vortex, and scanning, inspecting and verifying it.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::{Folder, finish};

fn with_file(csv: &str) -> Folder {
    let folder = Folder::with("t.csv", csv);
    folder.run("convert t.csv t.vortex").ok();
    folder
}

fn numbers(rows: usize) -> String {
    (0..rows).fold("n,word\n".into(), |text, n| {
        text + &format!("{n},w{}\n", n * n % 1009)
    })
}

#[test]
fn tables_go_through_vortex_and_pipes_unchanged() {
    let folder = with_file(&numbers(3000));
    folder.run("convert t.vortex small.vortex --compact").ok();
    assert_eq!(folder.read("small.vortex"), folder.read("t.csv"));
    let piped = finish(
        &mut folder.command("convert - - --from vortex --to csv"),
        &fs::read(folder.path("t.vortex")).unwrap(),
    );
    assert_eq!(piped.ok().stdout, numbers(3000));
    assert_eq!(folder.run("convert t.csv t.parquet --compact").status, 2);
}

#[test]
fn scan_computes_columns() {
    let folder = with_file(&numbers(100));
    let computed =
        folder.run("scan t.vortex --select upper(word),-n*2 --where n%50=7 --format csv");
    assert_eq!(
        computed.ok().stdout,
        "upper(word),'-n*2\nW49,-14\nW222,-114\n"
    );
    folder
        .run("scan t.vortex --select n,uper(word)")
        .fails(&["column 3", "the nearest is \"upper\""]);
    assert_eq!(folder.run("scan t.vortex --select n --columns n").status, 2);
}

#[test]
fn scan_takes_all_its_options() {
    let folder = with_file(&numbers(100));
    assert_eq!(
        folder
            .run("scan t.vortex --columns word,n --where n>3 --rows 5,1,5,7 --limit 2 --format csv")
            .ok()
            .stdout,
        "word,n\nw25,5\nw25,5\n"
    );
    folder.run("scan t.vortex --limit 1 -o one.jsonl").ok();
    assert_eq!(
        fs::read_to_string(folder.path("one.jsonl")).unwrap(),
        "{\"n\":0,\"word\":\"w0\"}\n"
    );
    folder
        .run("scan t.vortex -o one.jsonl")
        .fails(&["one.jsonl", "--force"]);
    folder
        .run("scan t.vortex --columns wrod")
        .fails(&["t.vortex", "the nearest is \"word\""]);
    folder
        .run("scan t.vortex --rows 100")
        .fails(&["row 100 is out of bounds"]);
}

#[test]
fn missing_cut_foreign_and_damaged_files_are_named_in_one_line() {
    let folder = with_file(&numbers(3000));
    let mut bytes = fs::read(folder.path("t.vortex")).unwrap();
    fs::write(folder.path("cut.vortex"), &bytes[..bytes.len() - 1]).unwrap();
    fs::copy(folder.path("t.csv"), folder.path("text.vortex")).unwrap();
    bytes[900] ^= 1;
    fs::write(folder.path("damaged.vortex"), &bytes).unwrap();
    for (name, cause) in [
        ("none.vortex", "No such file"),
        ("cut.vortex", "its end is missing"),
        ("text.vortex", "not a Vortex file: it seems to be CSV"),
        ("damaged.vortex", "column \"word\""),
    ] {
        for command in ["scan", "verify"] {
            let outcome = folder.run(&format!("{command} {name}"));
            assert_eq!(
                outcome.stderr.matches(name).count(),
                1,
                "{}",
                outcome.stderr
            );
            outcome.fails(&[cause]);
        }
    }
    let several = folder.run("verify damaged.vortex t.vortex");
    assert!(
        several.status == 1
            && several
                .stdout
                .starts_with("t.vortex: ok, 3,000 rows, every byte")
    );
    let foreign = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../vortex-file/tests/fixtures/reference/uuid.0.97.0.default.vortex"
    );
    assert!(
        finish(&mut folder.command("verify -"), &fs::read(foreign).unwrap())
            .ok()
            .stdout
            .contains("no checksums")
    );
}

#[test]
fn inspect_reports_and_hostile_text_stays_text() {
    let hostile = "</title><script>alert(1)</script>\u{1b}[2J";
    let folder = with_file(&(0..30_000).fold(format!("n,{hostile}\n"), |text, n| {
        text + &format!("{n},<img src=x onerror={}>\n", n / 9000)
    }));
    let report: serde_json::Value =
        serde_json::from_str(&folder.run("inspect t.vortex --json").ok().stdout).unwrap();
    let (n, text) = (&report["columns"][0], &report["columns"][1]);
    assert!(
        report["rows"] == 30_000
            && n["max"] == "29999"
            && n["sorted"] == true
            && text["name"] == hostile
    );
    assert!(n["encodings"]["sequence"].is_u64());
    assert!(
        !folder
            .run("inspect t.vortex")
            .ok()
            .stdout
            .contains('\u{1b}')
    );
    folder.run("inspect t.vortex --html t.html").ok();
    let page = fs::read_to_string(folder.path("t.html")).unwrap();
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("from row 8,192: &lt;img")
            && !page.contains("<script")
            && !page.contains("<img")
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_the_old_file_and_no_other() {
    let folder = with_file(&numbers(3));
    let (old, files) = (fs::read(folder.path("t.vortex")).unwrap(), || {
        folder.path("").read_dir().unwrap().count()
    });
    let (mut child, started) = (
        folder
            .command("convert - t.vortex --from csv --force")
            .spawn()
            .unwrap(),
        Instant::now(),
    );
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"n\n1\n").unwrap();
    while files() == 2 && started.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(files(), 3);
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(
        (
            child.wait().unwrap().code(),
            files(),
            fs::read(folder.path("t.vortex")).unwrap()
        ),
        (Some(130), 2, old)
    );
}

#[cfg(unix)]
#[test]
fn the_largest_stack_limit_does_no_harm() {
    let folder = Folder::with("t.csv", "n\n1\n");
    let script = r#"ulimit -s "$(ulimit -H -s)" && "$0" convert t.csv t.vortex --threads 2"#;
    let mut shell = std::process::Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_vtx")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(folder.read("t.vortex").num_rows(), 1);
}

#[test]
fn every_instruction_set_writes_the_same_bytes() {
    let folder = with_file(&(0..20_000u64).fold("i,f,s\n".into(), |text: String, n| {
        text + &format!("{},{}.{},text {}\n", n * n % 4001, n % 977, n % 89, n * n)
    }));
    let stored = fs::read(folder.path("t.vortex")).unwrap();
    let scanned = folder.run("scan t.vortex --format csv").stdout;
    for setting in ["off", "avx2"] {
        let run =
            |arguments: &str| finish(folder.command(arguments).env("VORTEX_SIMD", setting), b"");
        let name = format!("{setting}.vortex");
        run(&format!("convert t.csv {name} --threads 1")).ok();
        assert!(fs::read(folder.path(&name)).unwrap() == stored, "{setting}");
        assert!(
            run("scan t.vortex --format csv").ok().stdout == scanned,
            "{setting}"
        );
    }
}
