//! Refuses by-value arguments that point into the host. No trait bound can: `&'static T` and `fn()`
//! are `Copy + Send + 'static`. So this reads the types in the debug info.

use crate::llvm::{Node, Opcode, Value};
use std::collections::HashSet;

/// The errors in the captures of the closure that `entry` calls, or `None` if its type can't be
/// read.
pub fn check(entry: Value) -> Option<Vec<String>> {
    let mut callees =
        entry.instructions().filter(|call| call.opcode() == Opcode::Call).filter_map(Value::callee);
    let closure = callees.find_map(|callee| {
        let receiver = callee.is_function().then(|| callee.first_parameter_type())??;
        let closure = *receiver.parts().first().filter(|_| receiver.is_pointer())?;
        closure.name().starts_with("{closure_env").then_some(closure)
    })?;
    let check_argument = |argument: Node| {
        let (path, ty) = first_pointer(argument, "", &mut HashSet::new())?;
        let advice = if ty.contains("fn(") {
            "a GPU can't call host code: pass a closure, or a function by its name to a generic \
             parameter"
        } else {
            "a GPU can't read host memory: copy the value itself, with `move` for a closure, or \
             upload it and take `&[T]`"
        };
        Some(format!("has an argument that points into the host: `{path}` is a `{ty}`\n{advice}"))
    };
    Some(
        closure
            .parts()
            .into_iter()
            .filter(|part| part.is_field())
            .filter_map(check_argument)
            .collect(),
    )
}

/// The path to a pointer within `node`, and the name of its type.
fn first_pointer(node: Node, path: &str, clean: &mut HashSet<Node>) -> Option<(String, String)> {
    let name = node.name();
    // A function passed by name is described as a pointer of size zero.
    if node.is_pointer() && node.is_empty() {
        return None;
    }
    // A reference to a slice, string or trait object is described as a struct.
    if node.is_pointer() || (!node.is_field() && name.starts_with(['&', '*'])) {
        return Some((path.into(), name));
    }
    if !clean.insert(node) {
        return None;
    }
    let field = name.trim_start_matches("_ref__").trim_start_matches("__");
    let path = match (node.is_field() && !field.is_empty(), path) {
        (false, _) => path.into(),
        (true, "") => field.into(),
        (true, _) => format!("{path}.{field}"),
    };
    node.parts().into_iter().find_map(|part| first_pointer(part, &path, clean))
}
