//! A graph while it is being recorded.
//!
//! The closure gets a recorder: a second handle to the parent stream, which keeps work and does not
//! run it. But arrays and other handles remember the parent itself. So for the recording thread the
//! parent acts as the recorder too, and work on any other stream, which the graph would miss, is an
//! error.

use crate::base::lock;
use crate::error::{Error, Result};
use crate::exec::command::Command;
use crate::host::{Stream, slow_path};
use std::cell::Cell;
use std::fmt::Display;
use std::ptr;
use std::sync::Mutex;

thread_local! {
    /// The recorder whose closure this thread is running, or null.
    static ACTIVE: Cell<*const Stream> = const { Cell::new(ptr::null()) };
}

/// Runs `work` with this as the thread's recorder.
pub(crate) fn with_active<R>(recorder: Option<&Stream>, work: impl FnOnce() -> R) -> R {
    struct Restore(*const Stream);

    impl Drop for Restore {
        fn drop(&mut self) {
            ACTIVE.set(self.0);
        }
    }
    let _restore = Restore(ACTIVE.replace(recorder.map_or(ptr::null(), ptr::from_ref)));
    if recorder.is_some() { slow_path::force(work) } else { work() }
}

#[inline]
pub(crate) fn is_active() -> bool {
    !ACTIVE.get().is_null()
}

#[inline]
pub(crate) fn active() -> Option<Stream> {
    // SAFETY: `with_active` borrows the stream for as long as the pointer is set.
    unsafe { ACTIVE.get().as_ref() }.cloned()
}

/// A range that is open in this thread's recording. Dropping it closes it.
pub(crate) struct RecordedRange(Stream);

impl RecordedRange {
    /// `None` if the thread is not recording.
    pub fn new(name: &dyn Display) -> Option<Self> {
        let recorder = active()?;
        recorder.run(Command::EnterRange(name.to_string().into())).ok()?;
        Some(Self(recorder))
    }
}

impl Drop for RecordedRange {
    fn drop(&mut self) {
        // Only a finished recording refuses a command, and this one outlasts the range.
        let _ = self.0.run(Command::ExitRange);
    }
}

/// The commands so far, or `None` once the graph is made.
pub(crate) struct Recording(Mutex<Option<Vec<Command>>>);

impl Recording {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub fn push(&self, command: Command) -> Result<()> {
        let ended = || Error::Invalid("this stream recorded a graph that is now finished".into());
        let mut commands = lock(&self.0);
        let commands = commands.as_mut().ok_or_else(ended)?;
        command.count_recordings(1);
        match (commands.last(), command) {
            // A range with no work in it is left out.
            (Some(Command::EnterRange(_)), Command::ExitRange) => _ = commands.pop(),
            (_, command) => commands.push(command),
        }
        Ok(())
    }

    pub fn finish(&self) -> Vec<Command> {
        let commands = lock(&self.0).take().unwrap_or_default();
        commands.iter().for_each(|command| command.count_recordings(-1));
        commands
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.finish();
    }
}
