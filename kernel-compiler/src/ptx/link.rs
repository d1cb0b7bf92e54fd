//! Joins modules into one.

use super::parse::{is_name, tokens};
use super::{Item, Kind, Linkage, Unit};
use crate::error::{Error, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// The functions that the driver supplies. A name with underscores stands for all that start so.
const SYSTEM: [&str; 7] =
    ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__cuda_syscall", "__profile"];

/// A unit's index, and an item's within it.
type Place = (usize, usize);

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
/// it also keeps and shows every function that a library shows.
pub fn link(own: &[&Unit], libraries: &[&Unit], open: bool) -> Result<Linked> {
    let linker = Linker::new([own, libraries].concat());
    let is_root = |&place: &Place| {
        let item = linker.item(place);
        let is_shown = item.kind == Kind::Function && item.linkage != Linkage::Private;
        if item.kind == Kind::Other {
            return place.0 < own.len();
        }
        let is_chosen = item.is_definition() && linker.resolve(place.0, &item.name) == Some(place);
        is_chosen && (place.0 < own.len() || open && is_shown)
    };
    let kept = linker.reach(linker.places().filter(is_root).collect())?;
    linker.write(&kept, |place| match linker.item(place).linkage {
        Linkage::Extern => ".extern ",
        Linkage::Private => "",
        Linkage::Visible if place.0 < own.len() => ".visible ",
        _ if place.0 < own.len() || open => ".weak ",
        _ => "",
    })
}

struct Linker<'a> {
    units: Vec<&'a Unit>,
    /// For each unit, the item that each name means: its definition, if it has one.
    scopes: Vec<HashMap<&'a str, usize>>,
    /// Each name's items that are not private: strong definitions, weak ones, then declarations.
    shared: HashMap<&'a str, Vec<Place>>,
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
        for places in shared.values_mut() {
            places.sort_by_key(|&(unit, index)| {
                let item = &units[unit].items[index];
                (!item.is_definition(), item.linkage == Linkage::Weak)
            });
        }
        Self { units, scopes, shared }
    }

    fn item(&self, (unit, index): Place) -> &'a Item {
        &self.units[unit].items[index]
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let units = self.units.iter().enumerate();
        units.flat_map(|(unit, it)| (0..it.items.len()).map(move |index| (unit, index)))
    }

    /// The item that `name` stands for in `unit`.
    fn resolve(&self, unit: usize, name: &str) -> Option<Place> {
        let local = (unit, *self.scopes[unit].get(name)?);
        let is_private = self.item(local).linkage == Linkage::Private;
        Some(if is_private { local } else { self.shared[name][0] })
    }

    fn reach(&self, mut pending: Vec<Place>) -> Result<BTreeSet<Place>> {
        let (mut kept, mut checked) = (BTreeSet::new(), HashSet::new());
        while let Some(place) = pending.pop() {
            if !kept.insert(place) {
                continue;
            }
            for name in tokens(&self.item(place).text).filter(|token| is_name(token)) {
                if let Some(target) = self.resolve(place.0, name)
                    && checked.insert((place.0, name))
                {
                    self.check((place.0, self.scopes[place.0][name]), target)?;
                    pending.push(target);
                }
            }
        }
        Ok(kept)
    }

    /// Whether `target` is the only thing that `local` could mean, and is what that expects.
    fn check(&self, local: Place, target: Place) -> Result<()> {
        let (expected, found) = (self.item(local), self.item(target));
        let (name, here, there) =
            (&found.name, &self.units[local.0].name, &self.units[target.0].name);
        let is_strong = |place: &&Place| {
            self.item(**place).is_definition() && self.item(**place).linkage == Linkage::Visible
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

    /// A name for each item. A private one gives way to all others.
    fn names(&self, kept: &BTreeSet<Place>) -> HashMap<Place, String> {
        let mut taken: HashSet<_> = self.shared.keys().map(|name| name.to_string()).collect();
        let mut name_of = |place: Place| {
            let Item { name, linkage, .. } = self.item(place);
            let numbered = (place.0..).map(|number| format!("{name}${number}"));
            let mut names = std::iter::once(name.clone()).chain(numbered);
            names.find(|name| *linkage != Linkage::Private || taken.insert(name.clone()))
        };
        let named = kept.iter().filter(|&&place| self.item(place).kind != Kind::Other);
        named.map(|&place| (place, name_of(place).expect("the numbers don't end"))).collect()
    }

    fn write(
        &self,
        kept: &BTreeSet<Place>,
        linkage: impl Fn(Place) -> &'static str,
    ) -> Result<Linked> {
        let used: BTreeSet<_> = kept.iter().map(|place| place.0).collect();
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
        let mut add = |place: Place, text: &str, end: &str| {
            let renamed = |token| {
                let target = is_name(token).then(|| self.resolve(place.0, token)).flatten();
                target.and_then(|target| names.get(&target)).map_or(token, String::as_str)
            };
            ptx.extend(
                ["\n", linkage(place)]
                    .into_iter()
                    .chain(tokens(text).map(renamed))
                    .chain([end, "\n"]),
            );
        };
        // PTX wants each name declared ahead of its uses.
        let of = |kinds: &'static [Kind]| {
            let items = kept.iter().map(|&place| (place, self.item(place)));
            items.filter(|(_, item)| kinds.contains(&item.kind))
        };
        of(&[Kind::Function]).for_each(|(place, item)| add(place, item.head(), ";"));
        of(&[Kind::Variable]).for_each(|(place, item)| add(place, &item.text, ""));
        let bodies = of(&[Kind::Function, Kind::Entry]).filter(|(_, item)| item.is_definition());
        bodies.chain(of(&[Kind::Other])).for_each(|(place, item)| add(place, &item.text, ""));

        let is_undefined = |item: &Item| {
            let is_dynamic_shared = item.kind == Kind::Variable && item.text.starts_with(".shared");
            let is_system = SYSTEM.iter().any(|name| {
                item.name == *name || name.starts_with("__") && item.name.starts_with(name)
            });
            !(item.is_definition() || is_dynamic_shared || is_system)
        };
        let undefined = of(&[Kind::Function, Kind::Entry, Kind::Variable])
            .filter(|(_, item)| is_undefined(item))
            .map(|(place, item)| (item.name.clone(), self.units[place.0].name.clone()));
        Ok(Linked { undefined: undefined.collect(), ptx, isa, arch: *arch, exact: suffix == "a" })
    }
}
