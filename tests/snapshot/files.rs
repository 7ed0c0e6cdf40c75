//! `save` and `load`, on real files.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use stormgate::{Quota, RestoreError};
use tempfile::tempdir;

use crate::layout::preamble;
use crate::rig::*;

fn loaded(path: &Path) -> Life {
    let mut limiter = start(FIXED);
    assert!(limiter.load(path).unwrap());
    limiter
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(name).collect()
}

#[test]
fn a_first_start_finds_no_file_and_later_ones_the_last_save() {
    let folder = tempdir().unwrap();
    let (path, mut limiter) = (folder.path().join("my budgets é"), start(FIXED));
    assert!(!limiter.load(&path).unwrap());
    for left in [7, 4] {
        assert!(limiter.try_take_n("k", 3));
        limiter.save(&path).unwrap();
        assert_eq!(loaded(&path).available("k"), left);
    }
    assert_eq!(names_in(folder.path()), ["my budgets é"]);
}

#[test]
fn files_go_by_the_systems_time() {
    let folder = tempdir().unwrap();
    let (path, before) = (folder.path().join("budgets"), start(Quota::per_day(1).with_burst(10)));
    let (now, days) = (SystemTime::UNIX_EPOCH.elapsed().unwrap(), 84 * HOUR);
    assert!(before.try_take_n("k", 10));

    fs::write(&path, before.snapshot(now - days)).unwrap();
    assert_eq!(loaded(&path).available("k"), 3);

    before.save(&path).unwrap();
    let mut after = start(FIXED);
    after.restore(&fs::read(&path).unwrap(), now + days).unwrap();
    assert_eq!(after.available("k"), 3);
}

#[test]
fn a_bad_file_is_an_error_that_names_its_cause() {
    let folder = tempdir().unwrap();
    let (path, good) = (folder.path().join("budgets"), crowd(start(FIXED), 0..9).snapshot(NOON));
    for (bytes, cause) in [
        (vec![], RestoreError::Truncated),
        (good[..good.len() - 1].to_vec(), RestoreError::Truncated),
        (preamble(1, u64::MAX), RestoreError::Truncated),
        (preamble(1, 0), RestoreError::TrailingBytes),
        ([&good[..], b"\n"].concat(), RestoreError::TrailingBytes),
        (b"quota = 2/day\n".repeat(9), RestoreError::NotASnapshot),
    ] {
        fs::write(&path, bytes).unwrap();
        let mut limiter = start(FIXED);
        let error = limiter.load(&path).unwrap_err();
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::InvalidData, cause.to_string()));
        assert_eq!(error.downcast::<RestoreError>().unwrap(), cause);
        assert_eq!(limiter.stats().keys, 0);
    }
}

#[test]
fn a_path_that_cannot_be_a_file_is_an_error() {
    let (folder, mut limiter) = (tempdir().unwrap(), start(FIXED));
    assert!(limiter.load(folder.path()).is_err());
    assert_eq!(limiter.save(folder.path()).unwrap_err().kind(), ErrorKind::InvalidInput);
    let lost = folder.path().join("no such folder/budgets");
    assert_eq!(limiter.save(lost).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(names_in(folder.path()).is_empty());
}

#[cfg(unix)]
mod on_unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_new_file_is_private_and_an_old_one_keeps_its_mode() {
        let folder = tempdir().unwrap();
        let path = folder.path().join("budgets");
        let mode_after_save = || {
            start(FIXED).save(&path).unwrap();
            fs::metadata(&path).unwrap().permissions().mode() & 0o777
        };
        assert_eq!(mode_after_save(), 0o600);
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        assert_eq!(mode_after_save(), 0o640);
    }

    #[test]
    fn a_link_is_followed_even_before_its_file_exists() {
        let (folder, limiter) = (tempdir().unwrap(), start(FIXED));
        let at = |name| folder.path().join(name);
        fs::create_dir(at("volume")).unwrap();
        symlink("volume/budgets", at("near")).unwrap();
        symlink(at("near"), at("far")).unwrap();
        for left in [9, 8] {
            assert!(limiter.try_take("k"));
            limiter.save(at("far")).unwrap();
            assert_eq!(loaded(&at("volume/budgets")).available("k"), left);
        }
        assert!(at("far").is_symlink() && at("near").is_symlink());

        symlink("loop", at("loop")).unwrap();
        assert_eq!(limiter.save(at("loop")).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

/// A limit on a file's size stops a second process in the middle of its write. Under an emulator
/// the tests cannot start themselves, so skip these there.
#[cfg(unix)]
mod cut_short {
    use std::process::{Command, Output};

    use super::*;

    const PATH: &str = "STORMGATE_TEST_SAVE_TO";

    /// Runs `test` again in a process whose files cannot pass a few KiB, where it only saves.
    fn save_in_another_process(test: &str, shell_setup: &str) -> Option<(Output, Vec<String>)> {
        if let Some(path) = std::env::var_os(PATH) {
            let error = crowd(start(FIXED), 0..4000).save(path).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::FileTooLarge);
            return None;
        }
        let folder = tempdir().unwrap();
        let path = folder.path().join("budgets");
        crowd(start(FIXED), 0..9).save(&path).unwrap();
        let earlier = fs::read(&path).unwrap();
        let output = Command::new("sh")
            .args(["-c", &format!("ulimit -c 0; ulimit -f 8; {shell_setup} exec \"$0\" {test}")])
            .arg(std::env::current_exe().unwrap())
            .env(PATH, &path)
            .output()
            .unwrap();
        assert_eq!(fs::read(&path).unwrap(), earlier);
        let names = names_in(folder.path());
        // Whatever was left behind is in nobody's way.
        crowd(start(FIXED), 0..20).save(&path).unwrap();
        assert_eq!(loaded(&path).stats().keys, 20);
        Some((output, names))
    }

    #[test]
    fn a_save_that_is_killed_leaves_the_earlier_file() {
        if let Some((output, _)) = save_in_another_process("a_save_that_is_killed", "") {
            assert_eq!(output.status.code(), None, "it should die of SIGXFSZ: {output:?}");
        }
    }

    #[test]
    fn a_save_with_no_room_leaves_only_the_earlier_file() {
        let outcome = save_in_another_process("a_save_with_no_room", "trap '' XFSZ;");
        if let Some((output, names)) = outcome {
            assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
            assert_eq!(names, ["budgets"]);
        }
    }
}
