//! All that it takes to run rustc on a crate again.

use super::invocation::Invocation;
use super::library::Library;
use super::record;
use crate::error::Result;
use crate::util::files::{about, modified};
use crate::util::rustc;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[derive(Clone, Serialize, Deserialize)]
pub struct RustcCommand {
    pub dir: PathBuf,
    /// The variables that differ from crate to crate. `None` unsets one.
    pub variables: BTreeMap<String, Option<String>>,
    pub invocation: Invocation,
}

/// Leaves this process's command beside its output, for the crates that depend on this one.
pub fn record_current(invocation: &Invocation) -> Result<()> {
    let file = record::file(&invocation.out_dir(), &invocation.unit());
    record::write(&file, &invocation.words()).map_err(about(&file))
}

impl RustcCommand {
    /// For the crate that this process, or the parent that it inherits from, is compiling.
    pub fn current(invocation: &Invocation) -> Result<Self> {
        let variables = record::crate_variables().into_iter();
        Ok(Self {
            dir: env::current_dir().map_err(about(".".as_ref()))?,
            variables: variables.map(|(name, value)| (name, Some(value))).collect(),
            invocation: invocation.clone(),
        })
    }

    pub(super) fn read(file: &Path) -> Option<Self> {
        let text = fs::read_to_string(file).ok()?;
        let mut fields = text.split_terminator('\0');
        let dir = fields.next()?.into();
        let variables = fields.by_ref().map_while(|field| field.split_once('='));
        let variables = variables.map(|(name, value)| (name.into(), Some(value.into()))).collect();
        Some(Self { dir, variables, invocation: Invocation::parse(fields.map(String::from)) })
    }

    /// What our macros or the wrapper recorded, if that was during the latest build of `library`.
    pub(super) fn recorded(library: &Library) -> Option<Self> {
        let file = record::file(&library.dir, &library.unit);
        let command = Self::read(&file)?;
        // Each macro that records also reads this variable.
        let by_macro = library.dep_info().variables.contains_key(rustc::NESTED);
        let by_wrapper = env::var_os(record::WRAPPED).is_some()
            && (library.is_pending() || modified(&file) >= modified(&library.dep_info_file()));
        (by_macro || by_wrapper).then(|| command.moved_to(library))
    }

    /// Follows the output from where it was recorded to where `library` is. The sources may have
    /// moved along with it, as in a copied project.
    fn moved_to(mut self, library: &Library) -> Self {
        let old = self.invocation.out_dir();
        let (mut from, mut to) = (&*old, &*library.dir);
        if from == to {
            return self;
        }
        while from.file_name().is_some() && from.file_name() == to.file_name() {
            (from, to) = (from.parent().unwrap_or(from), to.parent().unwrap_or(to));
        }
        let moved = |word: &str| {
            let start = word.find(from.to_str()?)?;
            let old = Path::new(&word[start..]);
            let new = to.join(old.strip_prefix(from).ok()?);
            let new: PathBuf = new.components().collect();
            (new.exists() || !old.exists()).then(|| format!("{}{}", &word[..start], new.display()))
        };
        let update = |word: &mut String| *word = moved(word).unwrap_or_else(|| word.clone());
        self.dir = self.dir.to_str().and_then(moved).map_or(self.dir.clone(), PathBuf::from);
        self.variables.values_mut().flatten().for_each(update);
        self.invocation.words_mut().for_each(update);
        self
    }

    /// Moves a replay's command from the `scratch` folder to the real build, where `library` is.
    pub(super) fn rebase(&mut self, scratch: &Path, library: &Library) {
        let depth =
            self.invocation.out_dir().strip_prefix(scratch).map_or(0, |it| it.iter().count());
        let root = library.dir.ancestors().nth(depth).unwrap_or(&library.dir);
        let (from, to) = (scratch.to_string_lossy(), root.to_string_lossy());
        let words = self.variables.values_mut().flatten().chain(self.invocation.words_mut());
        words.for_each(|word| *word = word.replace(&*from, &to));
    }

    /// Gives `env!` the values that it had in the real build of `library`. Cargo does not rebuild
    /// when only its own paths change, and those must lead to today's files.
    pub(super) fn with_variables_of(mut self, library: &Library) -> Self {
        for (name, value) in library.dep_info().variables {
            let ours = self.variables.get(&name).and_then(Option::as_deref);
            if !ours.is_some_and(|ours| Path::new(ours).is_absolute() && Path::new(ours).exists()) {
                self.variables.insert(name, value);
            }
        }
        self.variables.remove(rustc::NESTED);
        self
    }

    /// rustc, in this crate's folder and with its variables, but with no argument yet.
    pub(super) fn rustc(&self) -> Result<Command> {
        let mut command = rustc::command()?;
        without_crate_variables(command.current_dir(&self.dir));
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }
}

/// Keeps what cargo set for the current crate from reaching the build of another.
pub(super) fn without_crate_variables(command: &mut Command) {
    for name in record::crate_variables().keys() {
        command.env_remove(name);
    }
}
