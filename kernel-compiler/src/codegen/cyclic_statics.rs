//! Emits statics that point at each other. LLVM orders variables by their references and aborts on
//! a cycle, though PTX can declare one ahead of its definition.

use crate::llvm::{Linkage, Module, Value};
use crate::util::graph;

const DEFINITION: &str = "cyclic_";
const DECLARATION: &str = "declared_cyclic_";

/// Has each reference to a variable on a cycle name a declaration instead.
pub fn break_in(module: &Module) {
    let variables = Vec::from_iter(module.variables());
    let pointees = |variable: Value| {
        Vec::from_iter(variable.references().into_iter().filter(|it| it.is_variable()))
    };
    let components = graph::components(&variables, pointees);
    for (number, variable) in
        graph::on_cycles(&components, |it| pointees(it).contains(&it)).into_iter().enumerate()
    {
        let (ty, space) = (variable.value_type(), variable.address_space());
        let declaration =
            module.add_variable(&format!("{DECLARATION}{number}"), ty, space, variable.alignment());
        declaration.set_read_only();
        variable.replace_uses(declaration);
        variable.set_name(&format!("{DEFINITION}{number}"));
        variable.set_linkage(Linkage::External);
    }
}

/// Makes those declarations forward declarations of the variables themselves.
pub fn close_in(ptx: String) -> String {
    if !ptx.contains(DECLARATION) {
        return ptx;
    }
    let declares = |line: &str, prefix| {
        line.starts_with('.')
            && line.split('=').next().is_some_and(|it| it.contains(&format!(" {prefix}")))
    };
    // The two must agree on the type, and LLVM declares everything as bytes.
    let definitions = ptx.lines().filter(|line| declares(line, DEFINITION));
    let forward = definitions.filter_map(|line| {
        Some(format!(".extern{};\n", line.strip_prefix(".visible")?.split_once(" =")?.0))
    });
    let mut forward = Some(String::from_iter(forward));
    let line = |line: &str| match declares(line, DECLARATION) {
        true => forward.take().unwrap_or_default(),
        false => line.replace(DECLARATION, DEFINITION) + "\n",
    };
    ptx.lines().map(line).collect()
}
