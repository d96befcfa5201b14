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
    let folder = tempfile::tempdir().unwrap();
    let old = batch([("v", counting(3))]);
    let new = line_items(100);
    let path = folder.path().join("t.vortex");
    write(&path, &old);
    let half_written = || {
        let mut writer = Writer::create(&path, new.schema()).unwrap();
        for _ in 0..3 {
            writer.write(&new).unwrap();
        }
        writer
    };

    let mut failing = half_written();
    let message = failing.write(&old).unwrap_err().to_string();
    assert!(
        message.ends_with("a batch has 1 columns, and the schema 16"),
        "{message}"
    );
    assert!(failing.finish().is_err());

    let abandoned = half_written();
    drop(abandoned);

    assert_eq!(vortex_file::read(&path).unwrap(), [old]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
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
    let sink: Box<dyn Write + Send> = Box::new(Full);
    let writer = WriteOptions::default().writer(sink, line_items(1).schema());
    let error = writer.unwrap().finish().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::StorageFull));
}

#[test]
fn a_file_can_be_written_from_a_scan_of_itself() {
    let folder = tempfile::tempdir().unwrap();
    let table = line_items(50_000);
    let path = folder.path().join("t.vortex");
    write(&path, &table);
    let batches = File::open(&path).unwrap().scan().batches().unwrap();
    vortex_file::write(&path, table.schema(), batches.map(Result::unwrap)).unwrap();
    assert!(File::open(&path).unwrap().scan().into_batch().unwrap() == table);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let table = batch([("v", counting(3))]);
    let [link, target, usual] = ["link", "target", "usual"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;

    // A link to nowhere gets its target, with the permissions of any new file.
    symlink("target", &link).unwrap();
    write(&link, &table.slice(0, 1));
    fs::write(&usual, "").unwrap();
    assert_eq!(mode(&target), mode(&usual));

    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    write(&link, &table);
    assert!(link.is_symlink());
    assert_eq!(mode(&target), 0o640);
    assert_eq!(vortex_file::read(&target).unwrap(), [table]);
}
