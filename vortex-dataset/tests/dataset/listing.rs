//! Which files a source stands for, and what is kept of them.

use std::sync::atomic::Ordering::Relaxed;

use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::{ErrorKind, OpenOptions, Session, SessionOptions};

use crate::{folder_of, numbered, texts, write};

const NAMES: [&str; 8] = [
    "a.vortex",
    "my dir/b.vortex",
    "my dir/deep/c.vortex",
    "t=12%3A30/d#1.vortex",
    "x[1]/e.vortex",
    "_temporary/f.vortex",
    "my dir/.g.vortex",
    "my dir/h.bin",
];

#[test]
fn folders_and_globs_give_their_files_in_order() {
    let folder = folder_of(NAMES.into_iter().zip((0..).map(numbered)));
    let root = folder.path().display().to_string();
    for (source, expected) in [
        ("", "01234"),
        ("/", "01234"),
        ("/*.vortex", "0"),
        ("/*/*.vortex", "134"),
        ("/**/[bc].vortex", "12"),
        ("/my dir/", "12"),
        ("/my*", "12"),
        ("/my dir/*.bin", "7"),
        ("/my dir/h.bin", "7"),
        ("/t=12%3A30", "3"),
        ("/t=12%3A30/d#1.vortex", "3"),
        ("/x[1]", "4"),
        ("/x[1]/e.vortex", "4"),
        ("/_temporary", "5"),
    ] {
        let found = |source: String| texts(Dataset::open(source).unwrap().scan(), "n").concat();
        assert_eq!(found(format!("{root}{source}")), expected, "{source}");
        if cfg!(all(unix, feature = "urls")) {
            let escaped = source.replace('%', "%25");
            assert_eq!(
                found(format!("file://{root}{escaped}")),
                expected,
                "URL {source}"
            );
        }
    }
    let in_odd_folder = Dataset::open(format!("{root}/x[1]/*.vortex")).unwrap();
    assert_eq!(texts(in_odd_folder.scan(), "n"), ["4"]);
    for source in ["/none", "/none*", "/none/*.vortex", "/my dir/*.csv"] {
        let error = Dataset::open(format!("{root}{source}")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
        assert!(error.to_string().contains(&root), "{error}");
    }
}

#[test]
fn a_list_keeps_its_order_and_has_the_partitions_below_what_it_shares() {
    let folder = folder_of([
        ("a=1/b=1/f.vortex", numbered(0)),
        ("a=1/b=2/f.vortex", numbered(1)),
    ]);
    let sources = ["a=1/b=2/f.vortex", "a=1/b=1"].map(|name| folder.path().join(name));
    let dataset = DatasetOptions::default().open(sources).unwrap();
    assert_eq!(dataset.schema().unwrap().fields().len(), 2);
    assert_eq!(texts(dataset.scan(), "b"), ["2", "1"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_a_circle() {
    let folder = folder_of([
        ("table/a.vortex", numbered(0)),
        ("other/b.vortex", numbered(1)),
    ]);
    let link = |target, name| std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    link("../other", "table/linked");
    link("../table", "other/back");
    link(".", "table/itself");
    link("nowhere", "table/broken");
    let dataset = Dataset::open(folder.path().join("table")).unwrap();
    assert_eq!(texts(dataset.scan(), "n"), ["0", "1"]);
}

fn options_with(session: SessionOptions) -> DatasetOptions {
    let files = OpenOptions {
        session: Session::new(session),
        ..OpenOptions::default()
    };
    DatasetOptions {
        opening: files,
        schema: None,
    }
}

#[cfg(target_os = "linux")]
#[test]
fn few_files_are_open_at_once_and_none_after_the_dataset() {
    let names: Vec<_> = (0..100)
        .map(|number| format!("{number:03}.vortex"))
        .collect();
    let folder = folder_of(names.iter().map(String::as_str).zip((0..).map(numbered)));
    let open_files = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap();
        let targets = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok());
        targets
            .filter(|target| target.starts_with(folder.path()))
            .count()
    };
    let options = options_with(SessionOptions {
        open_files: 5,
        ..SessionOptions::default()
    });
    let dataset = options.open([folder.path()]).unwrap();
    assert_eq!(texts(dataset.scan().threads(1), "n").len(), 100);
    assert_eq!(
        texts(dataset.scan().threads(1).take(&[99, 0, 50]), "n"),
        ["99", "0", "50"]
    );
    assert!((1..=5).contains(&open_files()), "{}", open_files());
    drop(dataset);
    assert_eq!(open_files(), 0);
}

#[test]
fn footers_are_read_once_and_again_when_a_file_changes() {
    let folder = folder_of([("a.vortex", numbered(0)), ("b.vortex", numbered(1))]);
    let options = options_with(SessionOptions::default());
    let reads_to_open = || {
        let dataset = options.open([folder.path()]).unwrap();
        let reads = dataset
            .opened_files()
            .map(|file| file.metrics().reads.load(Relaxed));
        (reads.collect::<Vec<_>>(), texts(dataset.scan(), "n"))
    };
    // A footer is kept only once its file is a little old.
    let is_cached = |_| {
        std::thread::sleep(std::time::Duration::from_millis(60));
        reads_to_open().0 == [0, 0]
    };
    assert!((0..100).any(is_cached));
    write(folder.path(), "b.vortex", &numbered(7));
    assert_eq!(reads_to_open(), (vec![0, 1], vec!["0".into(), "7".into()]));
}

#[test]
fn a_copy_from_bytes_reads_the_same_versions_or_fails() {
    let folder = folder_of([
        ("k=007/a.vortex", numbered(0)),
        ("k=1/a.vortex", numbered(1)),
    ]);
    let dataset = Dataset::open(folder.path()).unwrap();
    let copy = |dataset: &Dataset| {
        Dataset::from_bytes(&dataset.to_bytes().unwrap(), OpenOptions::default()).unwrap()
    };
    let second = copy(&dataset.subset(&[1]).unwrap());
    assert_eq!(second.take(&[0]).unwrap(), dataset.take(&[1]).unwrap());
    write(folder.path(), "k=1/a.vortex", &numbered(2));
    let message = copy(&dataset).scan().into_batch().unwrap_err().to_string();
    assert!(
        message.ends_with("a.vortex: the file was replaced or changed after it was found"),
        "{message}"
    );
}

#[test]
fn damage_is_blamed_on_its_file_also_in_a_take_across_files() {
    let noise = |seed: i64| {
        let values = (0..20_000i64).map(|row| (row + seed).wrapping_pow(9));
        let values = arrow_array::Int64Array::from_iter_values(values);
        vortex_testkit::batch([("n", std::sync::Arc::new(values) as _)])
    };
    let folder = folder_of([
        ("a.vortex", noise(1)),
        ("b.vortex", noise(2)),
        ("c.vortex", noise(3)),
    ]);
    let path = folder.path().join("b.vortex");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[1000..100_000].fill(0);
    std::fs::write(&path, bytes).unwrap();
    let dataset = Dataset::open(folder.path()).unwrap();
    for scan in [
        dataset.scan(),
        dataset.scan().take(&[45_000, 25_000, 5_000]),
    ] {
        let message = scan.into_batch().unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("{}: column \"n\"", path.display())),
            "{message}"
        );
    }
}
