//! Shares the cores with the rest of the build, through cargo's jobserver.

use crate::error::{Error, Result};
use jobserver::Client;
use std::process::Command;
use std::sync::{LazyLock, Mutex, mpsc};
use std::thread;

/// LLVM recurses deeply on long chains of instructions.
const WORKER_STACK: usize = 64 << 20;

// SAFETY: rustc has checked the same descriptors, and keeps them open.
static JOBSERVER: LazyLock<Option<Client>> =
    LazyLock::new(|| unsafe { Client::from_env_ext(true) }.client.ok());

/// Passes the jobserver on to `command`. It runs on this process's token, as this process waits for
/// it.
pub fn share_with(command: &mut Command) {
    command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS");
    if let Some(client) = &*JOBSERVER {
        client.configure(command);
    }
}

/// Applies `work` to each of `items`, on one thread and on one more for each token that comes.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Result<Vec<R>> {
    map_under(JOBSERVER.clone(), items, work)
}

fn map_under<T: Send, R: Send>(
    jobserver: Option<Client>,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync,
) -> Result<Vec<R>> {
    enum Event {
        Token(jobserver::Acquired),
        Drained,
    }
    let failed = |error| Error::environment(format!("a thread could not start: {error}"));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let extra = cores.min(items.len()).saturating_sub(1);
    let client = jobserver.map_or_else(|| Client::new(extra), Ok).map_err(failed)?;

    let (sender, events) = mpsc::channel();
    let tokens = sender.clone();
    let helper = client.into_helper_thread(move |token| {
        _ = token.map(|token| tokens.send(Event::Token(token)));
    });
    let helper = helper.map_err(failed)?;
    (0..extra).for_each(|_| helper.request_token());

    let (queue, results) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("no worker panicked").next();
    thread::scope(|scope| {
        let start = |token: Option<jobserver::Acquired>| {
            let (sender, next, work, results) = (sender.clone(), &next, &work, &results);
            thread::Builder::new().stack_size(WORKER_STACK).spawn_scoped(scope, move || {
                let drain = std::panic::AssertUnwindSafe(|| {
                    while let Some((index, item)) = next() {
                        let result = work(item);
                        results.lock().expect("no worker panicked").push((index, result));
                    }
                });
                let outcome = std::panic::catch_unwind(drain);
                drop(token);
                _ = sender.send(Event::Drained);
                outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            })
        };
        start(None)?;
        while let Ok(Event::Token(token)) = events.recv() {
            start(Some(token))?;
        }
        drop((helper, events));
        Ok(())
    })
    .map_err(failed)?;
    let mut results = results.into_inner().expect("no worker panicked");
    results.sort_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_token_to_spare_one_thread_does_all() {
        let work = |item| {
            thread::sleep(std::time::Duration::from_millis(2));
            (item, thread::current().id())
        };
        let done = map_under(Client::new(0).ok(), Vec::from_iter(0..20), work).unwrap();
        assert_eq!(done, Vec::from_iter((0..20).map(|item| (item, done[0].1))));
    }
}
