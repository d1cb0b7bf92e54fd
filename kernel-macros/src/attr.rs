//! The options inside `#[kernel(..)]`.

use kernel_image::Arch;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use std::ops::RangeInclusive;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Ident, Lit, Path, Result, Token};

enum Kind {
    Flag,
    Number(RangeInclusive<i64>),
    Path,
    /// A flag that may have a string.
    Name,
}

/// Each name but `export` and `crate` is a field of the runtime's `Options`.
const KNOWN: [(&str, Kind); 12] = [
    ("max_threads", Kind::Number(1..=1024)),
    ("min_blocks", Kind::Number(1..=32)),
    ("max_registers", Kind::Number(24..=255)),
    ("arch", Kind::Number(75..=121)),
    ("fma", Kind::Flag),
    ("fast_math", Kind::Flag),
    ("dependent_launch", Kind::Flag),
    ("line_info", Kind::Flag),
    ("debug", Kind::Flag),
    ("unchecked", Kind::Flag),
    ("export", Kind::Name),
    ("crate", Kind::Path),
];

/// What other tools call our options.
const SYNONYMS: [(&str, &str); 6] = [
    ("launch_bounds", "max_threads"),
    ("maxrregcount", "max_registers"),
    ("fmad", "fma"),
    ("use_fast_math", "fast_math"),
    ("boundscheck", "unchecked"),
    ("target", "arch"),
];

#[derive(Default)]
pub struct Options {
    /// Each field's name and its constant expression.
    pub fields: Vec<(Ident, TokenStream)>,
    pub runtime: Option<Path>,
    /// Set for an export, with its C name if that is not the function's.
    pub export: Option<Option<syn::LitStr>>,
}

struct Item {
    name: Ident,
    value: Option<Expr>,
}

impl Parse for Item {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.call(Ident::parse_any)?;
        let given = input.parse::<Option<Token![=]>>()?.is_some() || input.peek(syn::token::Paren);
        Ok(Self { name, value: given.then(|| input.parse()).transpose()? })
    }
}

impl Options {
    /// Keeps the good options, and adds an error for each bad one.
    pub fn parse(tokens: TokenStream, errors: &mut Vec<Error>) -> Self {
        let mut options = Self::default();
        match Punctuated::<Item, Token![,]>::parse_terminated.parse2(tokens) {
            Ok(items) => {
                errors.extend(items.into_iter().filter_map(|item| options.add(item).err()))
            }
            Err(error) => errors.push(error),
        }
        if let Some(name) = options.name("min_blocks").filter(|_| !options.has("max_threads")) {
            let message = "`min_blocks` needs `max_threads`, the size of those blocks";
            errors.push(Error::new(name.span(), message));
        }
        options
    }

    pub fn has(&self, name: &str) -> bool {
        self.name(name).is_some()
    }

    fn name(&self, name: &str) -> Option<&Ident> {
        self.fields.iter().map(|(field, _)| field).find(|field| *field == name)
    }

    fn add(&mut self, Item { name, value }: Item) -> Result<()> {
        let fail = |message: String| Err(Error::new(name.span(), message));
        let Some((text, kind)) = KNOWN.iter().find(|(known, _)| name == known) else {
            return fail(unknown(&name.to_string()));
        };
        if self.has(text) {
            return fail(format!("`{name}` is given twice"));
        }
        match (kind, value) {
            (Kind::Flag, None) => self.fields.push((name, quote!(true))),
            (Kind::Flag, Some(_)) => return fail(format!("`{name}` takes no value")),
            (Kind::Number(range), Some(value)) => {
                if *text == "arch" && named_arch(&value).is_some_and(|arch| arch.exact) {
                    self.fields.push((Ident::new("exact", name.span()), quote!(true)));
                }
                let value = number(text, range, &value)?;
                self.fields.push((name, value));
            }
            (Kind::Number(_), None) => return fail(format!("write `{name} = NUMBER`")),
            (Kind::Name, None) => self.export = Some(None),
            (Kind::Name, Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. }))) => {
                self.export = Some(Some(text))
            }
            (Kind::Name, _) => return fail(format!("write `{name}` or `{name} = \"c_name\"`")),
            (Kind::Path, Some(Expr::Path(value))) => self.runtime = Some(value.path),
            (Kind::Path, _) => return fail(format!("write `{name} = path::to::kernel_runtime`")),
        }
        Ok(())
    }
}

/// What follows `sm_` in a string such as `"sm_90a"`.
/// An architecture that is written as text.
fn named_arch(value: &Expr) -> Option<Arch> {
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = value else { return None };
    Arch::parse(&text.value())
}

fn number(name: &str, range: &RangeInclusive<i64>, value: &Expr) -> Result<TokenStream> {
    let (least, most) = (range.start(), range.end());
    let message = format!("`{name}` must be a number from {least} to {most}");
    let literal = match value {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => int.base10_parse().ok(),
        Expr::Lit(_) if name == "arch" => named_arch(value).map(|arch| arch.number.into()),
        Expr::Lit(_) => None,
        _ => {
            return Ok(quote_spanned! {value.span()=> {
                #[allow(clippy::unnecessary_cast, unused_parens)]
                let value = (#value) as i64;
                ::core::assert!(::core::matches!(value, #least..=#most), #message);
                value as u32
            }});
        }
    };
    let checked = literal.filter(|number| range.contains(number));
    checked
        .map(|n| (n as u32).into_token_stream())
        .ok_or_else(|| Error::new_spanned(value, message))
}

fn unknown(typed: &str) -> String {
    let spellings = KNOWN.iter().map(|(name, _)| (*name, *name)).chain(SYNONYMS);
    let likeness =
        |spelling| strsim::normalized_damerau_levenshtein(&typed.to_lowercase(), spelling);
    let nearest = spellings
        .map(|(spelling, name)| (likeness(spelling), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((0.5.., name)) => format!("unknown option `{typed}`: did you mean `{name}`?"),
        _ => {
            let names: Vec<_> = KNOWN.iter().map(|(name, _)| format!("`{name}`")).collect();
            format!("unknown option `{typed}`: the options are {}", names.join(", "))
        }
    }
}
