//! The metadata that instructions carry for the optimiser.

use super::api::{self, Ref};
use super::enums::{MetadataKind, enums};
use super::{Context, Value};
use std::ptr::{null, null_mut};

/// An alias scope: a set of accesses that others can be declared not to overlap.
#[derive(Clone, Copy, PartialEq)]
pub struct Scope(Ref);

impl Scope {
    /// Scopes with one name are the same. All lie in one domain.
    pub fn named(context: &Context, name: &str) -> Self {
        let context = context.raw;
        let domain = node(context, &[string(context, "parameters")]);
        Self(node(context, &[string(context, name), domain]))
    }
}

fn string(context: Ref, text: &str) -> Ref {
    api::MDStringInContext2(context, text.as_ptr(), text.len())
}

fn node(context: Ref, operands: &[Ref]) -> Ref {
    api::MDNodeInContext2(context, operands.as_ptr(), operands.len())
}

impl Value {
    fn metadata_id(self, name: &str) -> u32 {
        api::GetMDKindIDInContext(self.context(), name.as_ptr(), name.len() as u32)
    }

    fn metadata(self, name: &str) -> Option<Value> {
        Value::present(api::GetMetadata(self.0, self.metadata_id(name)))
    }

    fn set_metadata(self, name: &str, node: Ref) {
        api::SetMetadata(
            self.0,
            self.metadata_id(name),
            api::MetadataAsValue(self.context(), node),
        );
    }

    /// Tells LLVM that what this load reads does not change while the kernel runs.
    pub fn set_invariant(self) {
        self.set_metadata("invariant.load", node(self.context(), &[]));
    }

    /// Puts this access in the scope `own`, and declares that it overlaps none in `others`.
    pub fn add_scopes(self, own: Option<Scope>, others: &[Scope]) {
        for (name, scopes) in [("alias.scope", own.as_slice()), ("noalias", others)] {
            let mut all = Vec::new();
            if let Some(list) = self.metadata(name) {
                all.resize(api::GetMDNodeNumOperands(list.0) as usize, null_mut());
                api::GetMDNodeOperands(list.0, all.as_mut_ptr());
                all.iter_mut().for_each(|scope| *scope = api::ValueAsMetadata(*scope));
            }
            all.extend(scopes.iter().map(|scope| scope.0));
            if !all.is_empty() {
                self.set_metadata(name, node(self.context(), &all));
            }
        }
    }

    /// Gives this access the scopes of `model`.
    pub fn copy_scopes(self, model: Value) {
        for name in ["alias.scope", "noalias"] {
            if let Some(list) = model.metadata(name) {
                self.set_metadata(name, api::ValueAsMetadata(list.0));
            }
        }
    }

    /// Whether the loop that this branch closes has a property whose name starts with `prefix`.
    pub fn has_loop_property(self, prefix: &str) -> bool {
        let Some(list) = self.metadata("llvm.loop") else { return false };
        let mut properties = vec![null_mut(); api::GetMDNodeNumOperands(list.0) as usize];
        api::GetMDNodeOperands(list.0, properties.as_mut_ptr());
        let quoted = format!("!\"{prefix}");
        let is_tuple = |property: Ref| {
            enums().metadata.decode(api::GetMetadataKind(api::ValueAsMetadata(property)))
                == MetadataKind::Tuple
        };
        let name = |property: Ref| {
            let mut parts = vec![null_mut(); api::GetMDNodeNumOperands(property) as usize];
            api::GetMDNodeOperands(property, parts.as_mut_ptr());
            Some(Value::present(*parts.first()?)?.to_string())
        };
        let properties = properties.into_iter().skip(1).filter(|&it| !it.is_null() && is_tuple(it));
        properties.filter_map(name).any(|name| name.contains(&quoted))
    }

    /// Gives the loop whose back edges are `branches` one property, such as `llvm.loop.unroll.full`.
    pub fn set_loop_property(branches: &[Value], name: &str, value: Option<Value>) {
        let context = branches[0].context();
        let mut property = vec![string(context, name)];
        property.extend(value.map(|value| api::ValueAsMetadata(value.0)));
        Self::set_loop_properties(branches, &[node(context, &property)]);
    }

    /// Has LLVM unroll the loop that this branch closes, and leaves ptxas free to go further.
    pub fn set_unroll_count(self, count: Value) {
        let context = self.context();
        let property =
            |name, value: &[Ref]| node(context, &[&[string(context, name)], value].concat());
        let afterwards = property("llvm.loop.unroll.runtime.disable", &[]);
        let properties = [
            property("llvm.loop.unroll.count", &[api::ValueAsMetadata(count.0)]),
            property("llvm.loop.unroll.followup_unrolled", &[afterwards]),
        ];
        Self::set_loop_properties(&[self], &properties);
    }

    fn set_loop_properties(branches: &[Value], properties: &[Ref]) {
        let context = branches[0].context();
        // A loop's node starts with itself.
        let itself = api::TemporaryMDNode(context, null(), 0);
        let list = node(context, &[&[itself], properties].concat());
        api::MetadataReplaceAllUsesWith(itself, list);
        branches.iter().for_each(|branch| branch.set_metadata("llvm.loop", list));
    }
}
