//! Imports run one way.
//!
//! A module's `// Layers: a, b+c` line lists its children, lowest first. A child may name only what its
//! own layer or a lower one defines, however many re-exports lie between. Tests are exempt.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// A path from the crate's root.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Crate {
    /// For each module that has layers, the layer of each child.
    layers: BTreeMap<ItemPath, BTreeMap<String, usize>>,
    /// What each imported name stands for.
    imports: BTreeMap<ItemPath, ItemPath>,
    /// Each module that names something, and what it names.
    mentions: Vec<(ItemPath, ItemPath)>,
    modules: Vec<ItemPath>,
}

fn child(parent: &[String], name: impl ToString) -> ItemPath {
    [parent, &[name.to_string()]].concat()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    matches!(token, Some(token @ (TokenTree::Ident(_) | TokenTree::Punct(_))) if token.to_string() == text)
}

fn is_test_only(attribute: &str) -> bool {
    attribute == "cfg (test)" || attribute.starts_with("cfg (all (test ,")
}

/// The full paths in the path or `use` tree that starts `tokens`, each with the name that it binds.
fn paths(prefix: &[String], tokens: &[TokenTree]) -> Vec<(ItemPath, String)> {
    match tokens {
        [TokenTree::Group(list), ..] if list.delimiter() == Delimiter::Brace => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let trees = list.split(|token| is(Some(token), ","));
            trees.filter(|tree| !tree.is_empty()).flat_map(|tree| paths(prefix, tree)).collect()
        }
        [TokenTree::Ident(segment), rest @ ..] => {
            let path = match segment.to_string().as_str() {
                "crate" => Vec::new(),
                "self" => prefix.to_vec(),
                "super" => prefix[..prefix.len() - 1].to_vec(),
                name => child(prefix, name),
            };
            if is(rest.first(), ":") && is(rest.get(1), ":") {
                return paths(&path, &rest[2..]);
            }
            let renamed = is(rest.first(), "as").then(|| rest[1].to_string());
            let name = renamed.or(path.last().cloned()).unwrap_or_default();
            vec![(path, name)]
        }
        _ => vec![(prefix.to_vec(), String::new())],
    }
}

impl Crate {
    /// Reads the module in `file`, whose children are in `folder`.
    fn read(&mut self, module: &[String], file: &Path, folder: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        if let Some(line) = text.lines().find_map(|line| line.strip_prefix("// Layers: ")) {
            let ranked = line.split(", ").enumerate();
            let ranks = ranked
                .flat_map(|(rank, layer)| layer.split('+').map(move |name| (name.into(), rank)));
            self.layers.insert(module.to_vec(), ranks.collect());
        }
        self.scan(module, text.parse().unwrap(), file, folder);
    }

    fn scan(&mut self, module: &[String], tokens: TokenStream, file: &Path, folder: &Path) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is_body = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        let (mut at, mut moved) = (0, None);
        while let Some(token) = tokens.get(at) {
            let (before, rest) = (tokens[..at].last(), &tokens[at + 1..]);
            match token {
                TokenTree::Group(group) if is_test_only(&group.stream().to_string()) => {
                    at += 1 + rest
                        .iter()
                        .position(|token| is_body(token) || is(Some(token), ";"))
                        .unwrap_or(0);
                }
                TokenTree::Group(group) if is(before, "#") => {
                    if let Some(path) = group.stream().to_string().strip_prefix("path = ") {
                        moved = Some(file.with_file_name(path.trim_matches('"')));
                    }
                }
                TokenTree::Group(group) => self.scan(module, group.stream(), file, folder),
                _ if is(Some(token), "macro_rules") => {
                    // An exported macro's path is at the root.
                    let name = &rest[1];
                    self.imports.entry(child(&[], name)).or_insert(child(module, name));
                }
                _ if is(Some(token), "mod") && matches!(rest[0], TokenTree::Ident(_)) => {
                    let (module, folder) =
                        (child(module, &rest[0]), folder.join(rest[0].to_string()));
                    if let TokenTree::Group(body) = &rest[1] {
                        self.scan(&module, body.stream(), file, &folder);
                    } else {
                        let folder =
                            moved.as_deref().and_then(Path::parent).map_or(folder, Into::into);
                        let nested = Some(folder.join("mod.rs")).filter(|file| file.exists());
                        let file = moved.take().or(nested).unwrap_or(folder.with_extension("rs"));
                        self.read(&module, &file, &folder);
                        self.modules.push(module);
                    }
                    at += 2;
                }
                // `$crate` is for the macro's user to resolve.
                _ if is(before, "$") || is(before, ":") && is(tokens[..at - 1].last(), ":") => {}
                _ if is(before, "use") => {
                    for (path, name) in paths(module, &tokens[at..]) {
                        self.imports.insert(child(module, name), path.clone());
                        self.mentions.push((module.to_vec(), path));
                    }
                    at += rest.iter().position(|token| is(Some(token), ";")).unwrap_or(0);
                }
                TokenTree::Ident(_) if is(rest.first(), ":") && is(rest.get(1), ":") => {
                    let named = paths(module, &tokens[at..]).into_iter();
                    self.mentions.extend(named.map(|(path, _)| (module.to_vec(), path)));
                }
                _ => {}
            }
            at += 1;
        }
    }

    /// Where the item at `path` is defined.
    fn definition(&self, path: &[String]) -> ItemPath {
        path.iter().fold(Vec::new(), |parent, segment| {
            let path = child(&parent, segment);
            match self.imports.get(&path) {
                Some(source) if !source.starts_with(&path) && !self.modules.contains(&path) => {
                    self.definition(source)
                }
                _ => path,
            }
        })
    }

    fn violations(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (parent, ranks) in &self.layers {
            let rank = |path: &[String]| ranks.get(path.strip_prefix(&parent[..])?.first()?);
            let children =
                self.modules.iter().filter(|module| module[..module.len() - 1] == parent[..]);
            let unlisted = children.filter(|module| rank(module).is_none());
            found.extend(unlisted.map(|module| format!("{} has no layer", module.join("::"))));
            for (user, named) in &self.mentions {
                let item = self.definition(named);
                if rank(user).zip(rank(&item)).is_some_and(|(user, item)| user < item) {
                    found.push(format!("{} imports {}", user.join("::"), item.join("::")));
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

fn violations(source: &Path) -> Vec<String> {
    let mut found = Crate::default();
    found.read(&[], &source.join("lib.rs"), source);
    assert!(found.layers.contains_key(&Vec::new()), "{} has no layers", source.display());
    found.violations()
}

#[test]
fn each_crate_imports_only_from_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let crates = ["kernel-compiler", "kernel-runtime", "kernel-array", "kernel-python"];
    let found = crates.map(|name| (name, violations(&root.join(name).join("src"))));
    assert!(found.iter().all(|(_, violations)| violations.is_empty()), "{found:#?}");
}

#[test]
fn a_re_export_hides_no_upward_import() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "lib.rs",
            "// Layers: low, high\nmod low; mod high; mod stray; pub use high::{A, B as C};",
        ),
        ("high.rs", "use crate::low::f; pub struct A; pub struct B; pub struct D; pub struct E;"),
        (
            "low.rs",
            "use crate::{A}; fn f(_: crate::C, _: super::high::D) {} #[cfg(test)] use crate::high::E;",
        ),
        ("stray.rs", ""),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let expected =
        ["low imports high::A", "low imports high::B", "low imports high::D", "stray has no layer"];
    assert_eq!(violations(folder.path()), expected);
}
