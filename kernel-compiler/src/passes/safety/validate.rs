//! Refuses what is left after optimisation that a GPU can't do, and says how the kernel gets there.

use crate::error::{Error, Result};
use crate::ir::address_space::SHARED_SPACE;
use crate::ir::entry::Entry;
use crate::ir::fmt::formatter;
use crate::link::HOST_ASSEMBLY;
use crate::link::shims::maths::MATH;
use crate::llvm::{Module, Value};
use crate::names;
use kernel_image::Location;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

const HOST_INTRINSICS: [&str; 3] = ["llvm.x86.", "llvm.aarch64.", "llvm.ppc."];

/// `original` is the kernel's bitcode before any pass, which still has every call.
pub fn check(
    module: &Module,
    original: &[u8],
    entry: &Entry,
    unresolved: &BTreeMap<String, Error>,
) -> Result<()> {
    let is_missing = |global: &Value| {
        let name = global.name();
        let ours = name.starts_with("llvm.")
            || (name.starts_with("kernel.") && !name.starts_with(MATH))
            || global.address_space() == SHARED_SPACE;
        let refused = name == HOST_ASSEMBLY
            || unresolved.contains_key(&name)
            || HOST_INTRINSICS.iter().any(|prefix| name.starts_with(prefix));
        global.is_declaration() && !global.users().is_empty() && (refused || !ours)
    };
    let missing: HashSet<_> = module.globals().filter(is_missing).map(Value::name).collect();
    if missing.is_empty() {
        return Ok(());
    }

    let original = module.context.parse(original)?;
    let root = original.function(&entry.symbol).expect("the module was cut out for it");
    let mut errors = BTreeMap::new();
    // Blame a drop only if nothing else fails: the code that made the value is the likelier cause.
    let is_drop = |link: &Link| {
        ["core::ptr::drop_in_place", "core::ptr::drop_glue"]
            .contains(&&*names::path(&link.global.name()))
    };
    let (drops, others): (Vec<_>, Vec<_>) =
        chains(root, &missing).into_iter().partition(|chain| chain.iter().any(is_drop));
    for chain in if others.is_empty() { drops } else { others } {
        let (location, sentence) = explain(&chain, unresolved);
        // One line of the user's often leads to many missing symbols. Report only the nearest.
        errors.entry(location).or_insert(sentence);
    }
    if errors.is_empty() {
        let names: Vec<_> = missing.iter().map(|name| names::demangle(name)).collect();
        return Err(Error::internal(format!("nothing defines {}", names.join(", "))));
    }
    Err(Error::Kernel(errors.into_values().collect()))
}

/// A global, and the line of the previous link's code that refers to it.
#[derive(Clone)]
struct Link {
    global: Value,
    line: Option<Location>,
}

/// The shortest chain from `root` to each of the `targets`, shortest first.
fn chains(root: Value, targets: &HashSet<String>) -> Vec<Vec<Link>> {
    let mut previous = HashMap::from([(root, None)]);
    let (mut queue, mut chains) = (VecDeque::from([root]), Vec::new());
    while let Some(global) = queue.pop_front() {
        if targets.contains(&global.name()) {
            let mut chain = Vec::new();
            let mut at = global;
            while let Some((from, line)) = previous[&at].clone() {
                chain.insert(0, Link { global: at, line });
                at = from;
            }
            chains.push(chain);
            continue;
        }
        let users: Vec<_> =
            if global.is_function() { global.instructions().collect() } else { vec![global] };
        for user in users {
            let mut named = Vec::new();
            user.operands().for_each(|operand| operand.named_globals(&mut named));
            // Formatters never run on the device, so the host code that they reach is no error.
            for next in named
                .into_iter()
                .filter(|&next| user.callee() == Some(next) || !formatter::is_formatter(next))
            {
                previous.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    let frame = user.is_instruction().then(|| user.frames().last()).flatten();
                    Some((global, frame.map(|frame| frame.location())))
                });
            }
        }
    }
    chains
}

/// The user's line at which the chain starts, and the error message.
fn explain(
    chain: &[Link],
    unresolved: &BTreeMap<String, Error>,
) -> (Option<(String, u32)>, String) {
    let target = chain[chain.len() - 1].global;
    let path = |link: &Link| names::path(&link.global.name());
    // The first link is the launch's closure, and the second is the kernel.
    let named: Vec<_> =
        chain.iter().skip(1).filter(|link| !link.global.name().is_empty()).collect();
    let users = named.iter().rposition(|link| {
        !link.global.is_declaration() && link.global.is_function() && !names::is_std(&path(link))
    });
    let shown = &named[..users.map_or(named.len(), |last| named.len().min(last + 2))];
    let last = shown.last().copied().unwrap_or(&chain[0]);
    let passes = |prefixes: &[&str]| {
        let starts = |path: String| {
            prefixes.iter().any(|prefix| path.trim_start_matches('<').starts_with(prefix))
        };
        chain.iter().map(path).any(starts)
    };

    let (symbol, called) = (target.name(), path(last));
    let is_thread_local = names::path(&symbol).ends_with("::__RUST_STD_INTERNAL_VAL")
        || passes(&["std::thread::local::", "std::sys::thread_local::"]);
    let headline = if let Some(reason) = unresolved.get(&symbol) {
        format!("needs `{}`, whose code could not be obtained: {reason}", names::demangle(&symbol))
    } else if symbol == HOST_ASSEMBLY || symbol.starts_with("llvm.") {
        "uses the CPU's own instructions, which a GPU doesn't have\n\
         call portable code, or build without a `target-cpu` that has a crate pick them"
            .into()
    } else if is_thread_local {
        "uses a thread-local, which a GPU doesn't have\nkeep the value in a local variable".into()
    } else if target.is_variable() && !passes(&["std::", "alloc::"]) {
        format!(
            "uses `{}`, a static of the host's that can change\n\
             pass its value as an argument, or declare it with `device_static!`",
            names::path(&symbol)
        )
    } else if passes(&["alloc::", "__rustc::"])
        && !called.trim_start_matches('<').starts_with("std::")
    {
        format!("calls `{called}`, which needs a heap\nuse an array, shared memory or a buffer")
    } else if names::is_mangled(&symbol) || called != symbol {
        format!(
            "calls `{called}`, which needs the operating system\ndo that on the host, and pass the result"
        )
    } else {
        format!("calls `{called}`, a foreign function with no code for a GPU")
    };

    let mut text = headline + "\nthe call chain:";
    for (position, link) in shown.iter().enumerate() {
        let mut name = if link.global.name() == HOST_ASSEMBLY { "asm!".into() } else { path(link) };
        if position == 0 && name.ends_with("::__call") {
            // What an export expands to.
            continue;
        } else if position == 0 {
            // The user's function sits inside the host function of the same name.
            name = name.rsplit_once("::").map_or(name.clone(), |(outer, _)| outer.into());
        }
        let line = link.line.as_ref().filter(|line| position > 0 && !line.is_std());
        let line = line.map(|line| format!(", at {line}")).unwrap_or_default();
        // What `thread_local!` expands to is of no interest.
        if let Some((key, _)) = name.split_once("::{{constant}}").filter(|_| is_thread_local) {
            text += &format!("\n    {key}{line}");
            break;
        }
        if !name.starts_with("core::ops::function::") {
            text += &format!("\n    {name}{line}");
        }
    }
    (last.line.clone().map(|line| (line.file, line.line)), text)
}
