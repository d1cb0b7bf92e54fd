//! Joins modules into one.

use super::parse::{is_name, tokens};
use super::{Item, Kind, Linkage, Unit};
use crate::error::{Error, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// The functions that the driver supplies. A name with underscores stands for all that start so.
const SYSTEM: [&str; 7] =
    ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__cuda_syscall", "__profile"];

/// A unit's index, and an item's within it.
type ItemId = (usize, usize);

pub struct Linked {
    pub ptx: String,
    pub isa: u32,
    pub arch: u32,
    /// Whether it runs on that architecture alone.
    pub exact: bool,
    /// Each symbol that nothing here defines, with the first unit that needs it.
    pub undefined: BTreeMap<String, String>,
}

/// Keeps all of `own`, and what it reaches of `libraries`. If the result is `open` to more code,
/// every visible function of a library also stays, and stays visible.
pub fn link(own: &[&Unit], libraries: &[&Unit], open: bool) -> Result<Linked> {
    let linker = Linker::new([own, libraries].concat());
    let is_root = |&id: &ItemId| {
        let item = linker.item(id);
        let is_shown = item.kind == Kind::Function && item.linkage != Linkage::Private;
        if item.kind == Kind::Other {
            return id.0 < own.len();
        }
        let is_chosen = item.is_definition() && linker.resolve(id.0, &item.name) == Some(id);
        is_chosen && (id.0 < own.len() || open && is_shown)
    };
    let kept = linker.reach(linker.ids().filter(is_root).collect())?;
    linker.write(&kept, |id| match linker.item(id).linkage {
        Linkage::Extern => ".extern ",
        Linkage::Private => "",
        Linkage::Visible if id.0 < own.len() => ".visible ",
        _ if id.0 < own.len() || open => ".weak ",
        _ => "",
    })
}

struct Linker<'a> {
    units: Vec<&'a Unit>,
    /// For each unit, the item that each name means: its definition, if it has one.
    scopes: Vec<HashMap<&'a str, usize>>,
    /// Each name's items that are not private: strong definitions, weak ones, then declarations.
    shared: HashMap<&'a str, Vec<ItemId>>,
}

impl<'a> Linker<'a> {
    fn new(units: Vec<&'a Unit>) -> Self {
        let (mut scopes, mut shared) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (number, unit) in units.iter().enumerate() {
            let mut scope = HashMap::new();
            for (index, item) in unit.items.iter().enumerate().filter(|it| it.1.kind != Kind::Other)
            {
                if item.is_definition() || !scope.contains_key(&*item.name) {
                    scope.insert(&*item.name, index);
                }
            }
            for (&name, &index) in
                scope.iter().filter(|it| unit.items[*it.1].linkage != Linkage::Private)
            {
                shared.entry(name).or_default().push((number, index));
            }
            scopes.push(scope);
        }
        for ids in shared.values_mut() {
            ids.sort_by_key(|&(unit, index)| {
                let item = &units[unit].items[index];
                (!item.is_definition(), item.linkage == Linkage::Weak)
            });
        }
        Self { units, scopes, shared }
    }

    fn item(&self, (unit, index): ItemId) -> &'a Item {
        &self.units[unit].items[index]
    }

    fn ids(&self) -> impl Iterator<Item = ItemId> {
        let units = self.units.iter().enumerate();
        units.flat_map(|(unit, it)| (0..it.items.len()).map(move |index| (unit, index)))
    }

    /// The item that `name` stands for in `unit`.
    fn resolve(&self, unit: usize, name: &str) -> Option<ItemId> {
        let local = (unit, *self.scopes[unit].get(name)?);
        let is_private = self.item(local).linkage == Linkage::Private;
        Some(if is_private { local } else { self.shared[name][0] })
    }

    fn reach(&self, mut pending: Vec<ItemId>) -> Result<BTreeSet<ItemId>> {
        let (mut kept, mut checked) = (BTreeSet::new(), HashSet::new());
        while let Some(id) = pending.pop() {
            if !kept.insert(id) {
                continue;
            }
            for name in tokens(&self.item(id).text).filter(|token| is_name(token)) {
                if let Some(target) = self.resolve(id.0, name)
                    && checked.insert((id.0, name))
                {
                    self.check((id.0, self.scopes[id.0][name]), target)?;
                    pending.push(target);
                }
            }
        }
        Ok(kept)
    }

    /// Whether `target` is the only thing that `local` could mean, and is what that expects.
    fn check(&self, local: ItemId, target: ItemId) -> Result<()> {
        let (expected, found) = (self.item(local), self.item(target));
        let (name, here, there) =
            (&found.name, &self.units[local.0].name, &self.units[target.0].name);
        let is_strong = |id: &&ItemId| {
            self.item(**id).is_definition() && self.item(**id).linkage == Linkage::Visible
        };
        if found.linkage != Linkage::Private
            && let Some(second) = self.shared[&**name].iter().filter(is_strong).nth(1)
        {
            return Err(Error::user(format!(
                "`{name}` is defined by both {there} and {}",
                self.units[second.0].name
            )));
        }
        if expected.kind != found.kind {
            let [wanted, kind] = [expected.kind, found.kind].map(|kind| match kind {
                Kind::Function => "a `__device__` function",
                Kind::Entry => "a `__global__` function",
                _ => "a variable",
            });
            return Err(Error::user(format!(
                "`{name}` is {wanted} in {here}, but {kind} in {there}"
            )));
        }
        if found.kind == Kind::Function && expected.signature() != found.signature() {
            return Err(Error::user(format!(
                "the signatures of `{name}` do not match:\n    {} in {here}\n    {} in {there}",
                expected.signature(),
                found.signature()
            )));
        }
        Ok(())
    }

    /// A name for each item. On a clash, the private item is renamed.
    fn names(&self, kept: &BTreeSet<ItemId>) -> HashMap<ItemId, String> {
        let mut taken: HashSet<_> = self.shared.keys().map(|name| name.to_string()).collect();
        let mut name_of = |id: ItemId| {
            let Item { name, linkage, .. } = self.item(id);
            let numbered = (id.0..).map(|number| format!("{name}${number}"));
            let mut names = std::iter::once(name.clone()).chain(numbered);
            names.find(|name| *linkage != Linkage::Private || taken.insert(name.clone()))
        };
        let named = kept.iter().filter(|&&id| self.item(id).kind != Kind::Other);
        named.map(|&id| (id, name_of(id).expect("the numbers don't end"))).collect()
    }

    fn write(
        &self,
        kept: &BTreeSet<ItemId>,
        linkage: impl Fn(ItemId) -> &'static str,
    ) -> Result<Linked> {
        let used: BTreeSet<_> = kept.iter().map(|id| id.0).collect();
        let used = || used.iter().map(|&unit| self.units[unit]);
        let newest = used().max_by_key(|unit| (unit.arch, !unit.suffix.is_empty()));
        let newest = newest.ok_or_else(|| Error::internal("there is nothing to link"))?;
        if let Some(bound) = used().find(|unit| !unit.suffix.is_empty() && unit.arch != newest.arch)
        {
            let Unit { name, arch, suffix, .. } = bound;
            return Err(Error::user(format!(
                "{name} is only for sm_{arch}{suffix}, but {} needs sm_{}",
                newest.name, newest.arch
            )));
        }
        let isa = used().map(|unit| unit.isa).max().unwrap_or(newest.isa);
        let debug = if used().any(|unit| unit.debug) { ", debug" } else { "" };
        let (major, minor, Unit { arch, suffix, .. }) = (isa / 10, isa % 10, newest);
        let mut ptx = format!(
            ".version {major}.{minor}\n.target sm_{arch}{suffix}{debug}\n.address_size 64\n"
        );

        let names = self.names(kept);
        let mut add = |id: ItemId, text: &str, end: &str| {
            let renamed = |token| {
                let target = is_name(token).then(|| self.resolve(id.0, token)).flatten();
                target.and_then(|target| names.get(&target)).map_or(token, String::as_str)
            };
            ptx.extend(
                ["\n", linkage(id)].into_iter().chain(tokens(text).map(renamed)).chain([end, "\n"]),
            );
        };
        // PTX wants each name declared ahead of its uses.
        let of = |kinds: &'static [Kind]| {
            let items = kept.iter().map(|&id| (id, self.item(id)));
            items.filter(|(_, item)| kinds.contains(&item.kind))
        };
        of(&[Kind::Function]).for_each(|(id, item)| add(id, item.head(), ";"));
        of(&[Kind::Variable]).for_each(|(id, item)| add(id, &item.text, ""));
        let bodies = of(&[Kind::Function, Kind::Entry]).filter(|(_, item)| item.is_definition());
        bodies.chain(of(&[Kind::Other])).for_each(|(id, item)| add(id, &item.text, ""));

        let is_undefined = |item: &Item| {
            let is_dynamic_shared = item.kind == Kind::Variable && item.text.starts_with(".shared");
            let is_system = SYSTEM.iter().any(|name| {
                item.name == *name || name.starts_with("__") && item.name.starts_with(name)
            });
            !(item.is_definition() || is_dynamic_shared || is_system)
        };
        let undefined = of(&[Kind::Function, Kind::Entry, Kind::Variable])
            .filter(|(_, item)| is_undefined(item))
            .map(|(id, item)| (item.name.clone(), self.units[id.0].name.clone()));
        Ok(Linked { undefined: undefined.collect(), ptx, isa, arch: *arch, exact: suffix == "a" })
    }
}
