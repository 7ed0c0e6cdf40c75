//! The manual's commands work as typed, and print what it shows.

use std::fs;
use std::path::Path;

use crate::rig::command;

#[test]
fn the_manual_shows_what_the_commands_print() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let manual = fs::read_to_string(root.join("docs/cli.md")).unwrap().replace("\r\n", "\n");
    let sessions: Vec<_> = manual.split("```console\n$ stormgate ").skip(1).collect();
    assert!(sessions.len() >= 2);
    for session in sessions {
        let (typed, shown) = session.split_once("```").unwrap().0.split_once('\n').unwrap();
        let printed =
            String::from_utf8(command(typed).current_dir(&root).output().unwrap().stdout).unwrap();
        // A line of three dots stands for whatever the manual leaves out.
        for part in shown.split("...\n") {
            assert!(printed.contains(part), "stormgate {typed} printed:\n{printed}");
        }
    }
}
