//! A write is all or nothing.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use arrow_array::RecordBatch;
use vortex_file::{ErrorKind, File, WriteOptions, Writer};
use vortex_testkit::batch;

use crate::{counting, line_items};

fn write(path: &Path, table: &RecordBatch) {
    vortex_file::write(path, table.schema(), [table.clone()]).unwrap();
}

#[test]
fn a_failed_or_abandoned_write_leaves_the_old_file_and_nothing_else() {
    let (folder, old, new) = (
        tempfile::tempdir().unwrap(),
        batch([("v", counting(3))]),
        line_items(100),
    );
    let path = folder.path().join("t.vortex");
    write(&path, &old);
    for fails in [true, false] {
        let mut writer = Writer::create(&path, new.schema()).unwrap();
        (0..3).for_each(|_| writer.write(&new).unwrap());
        if fails {
            assert!(
                writer
                    .write(&old)
                    .unwrap_err()
                    .to_string()
                    .ends_with("a batch has 1 columns, and the schema 16")
            );
            assert!(writer.finish().is_err());
        }
    }
    assert_eq!(
        (
            vortex_file::read(&path).unwrap(),
            folder.path().read_dir().unwrap().count()
        ),
        (vec![old], 1)
    );
}

#[test]
fn a_full_disk_is_reported_as_such() {
    struct Full;
    impl Write for Full {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let writer = WriteOptions::default()
        .writer(
            Box::new(Full) as Box<dyn Write + Send>,
            line_items(1).schema(),
        )
        .unwrap();
    assert_eq!(
        writer.finish().err().unwrap().kind(),
        ErrorKind::Io(io::ErrorKind::StorageFull)
    );
}

#[test]
fn a_file_can_be_written_from_a_scan_of_itself() {
    let (folder, table) = (tempfile::tempdir().unwrap(), line_items(50_000));
    let path = folder.path().join("t.vortex");
    write(&path, &table);
    vortex_file::write(
        &path,
        table.schema(),
        File::open(&path)
            .unwrap()
            .scan()
            .batches()
            .unwrap()
            .map(Result::unwrap),
    )
    .unwrap();
    assert!(File::open(&path).unwrap().scan().into_batch().unwrap() == table);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, table) = (tempfile::tempdir().unwrap(), batch([("v", counting(3))]));
    let [link, target, usual] = ["link", "target", "usual"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("target", &link).unwrap();
    write(&link, &table.slice(0, 1));
    fs::write(&usual, "").unwrap();
    assert_eq!(mode(&target), mode(&usual));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    write(&link, &table);
    assert_eq!(
        (
            link.is_symlink(),
            mode(&target),
            vortex_file::read(&target).unwrap()
        ),
        (true, 0o640, vec![table])
    );
}
