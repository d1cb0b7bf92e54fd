//! Finds the cargo that is running this build.

use crate::toolchain::invocation::Invocation;
use std::path::{Path, PathBuf};
use sysinfo::UpdateKind::Always;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Its folder and arguments.
///
/// It is an ancestor of this process, unless a server such as sccache started rustc. Then it is an
/// ancestor of the server's client, which has the same arguments as rustc.
pub fn outer_cargo(invocation: &Invocation) -> Option<(PathBuf, Vec<String>)> {
    let mut system = System::new().ok()?;
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_cmd(Always).with_cwd(Always).with_exe(Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);

    let out_dir = invocation.out_dir();
    let metadata = invocation.metadata().map(|hash| format!("metadata={hash}"));
    let is_client = |process: &&Process| {
        let has = |wanted: &Path| process.cmd().iter().any(|word| word == wanted.as_os_str());
        metadata.as_ref().is_some_and(|word| has(word.as_ref())) && has(&out_dir)
    };
    let clients = system.processes().values().filter(is_client);
    let starts = clients.chain(system.process(sysinfo::get_current_pid().ok()?));

    let named = std::env::var_os("CARGO").and_then(|cargo| std::fs::canonicalize(cargo).ok());
    let is_cargo = |process: &&Process| {
        process.exe().is_some_and(|exe| {
            exe.file_stem() == Some("cargo".as_ref()) || Some(exe) == named.as_deref()
        })
    };
    // Windows reuses the number of a parent that has ended, which can make a cycle.
    let ancestors = |start| {
        let parent = |process: &&Process| system.process(process.parent()?);
        std::iter::successors(Some(start), parent).take(64).enumerate()
    };
    // A server may itself have been started by an earlier, unrelated cargo.
    let found = starts.filter_map(|start| ancestors(start).find(|(_, process)| is_cargo(process)));
    let (_, cargo) = found.min_by_key(|&(distance, _)| distance)?;
    let words = cargo.cmd().iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    Some((cargo.cwd()?.into(), words.collect()))
}
