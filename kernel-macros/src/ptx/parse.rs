//! The arguments of `ptx!`.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, Ident, Lit, Result, Token, parenthesized, token};

pub struct Input {
    /// The `$crate` of the runtime's own macro.
    pub runtime: TokenTree,
    pub template: Vec<(String, Span)>,
    pub operands: Vec<Operand>,
    pub pure: bool,
    /// `nomem`, `readonly` or `memory`.
    pub memory: String,
    pub simulator: Option<Block>,
}

pub struct Operand {
    pub name: Option<Ident>,
    pub kind: Kind,
    pub value: Expr,
}

pub enum Kind {
    In,
    Out,
    /// With the place after `=>`, if there is one.
    InOut(Option<Box<Expr>>),
    Const,
}

impl Kind {
    /// How the compiler knows it.
    pub fn letter(&self) -> char {
        match self {
            Self::In => 'i',
            Self::Out => 'o',
            Self::InOut(_) => 'b',
            Self::Const => 'c',
        }
    }
}

impl Parse for Input {
    fn parse(input: ParseStream) -> Result<Self> {
        let (runtime, mut options) = (input.parse()?, Vec::new());
        let (mut template, mut operands, mut simulator) = (Vec::new(), Vec::new(), None);
        while !input.is_empty() {
            let word = input.fork().call(Ident::parse_any).ok().filter(|_| !input.peek2(Token![!]));
            match word {
                None if operands.is_empty() => {
                    let line: Expr = input.parse()?;
                    template.push((text(&line, true)?, line.span()));
                }
                Some(word) if word == "options" && input.peek2(token::Paren) => {
                    let list;
                    input.parse::<Ident>()?;
                    parenthesized!(list in input);
                    options.extend(Punctuated::<Ident, Token![,]>::parse_terminated(&list)?);
                }
                Some(word) if word == "simulator" && input.peek2(token::Brace) => {
                    input.parse::<Ident>()?;
                    if simulator.replace(input.parse()?).is_some() {
                        return Err(Error::new(word.span(), "`simulator` is given twice"));
                    }
                }
                _ if template.is_empty() => break,
                _ => operands.push(input.parse()?),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if template.is_empty() {
            return Err(input.error("`ptx!` must begin with its template, a string literal"));
        }
        let (pure, memory) = read_options(&options, &operands)?;
        Ok(Self { runtime, template, operands, pure, memory, simulator })
    }
}

/// A string literal, or a `concat!` of literals, which is how a macro builds a template.
fn text(expr: &Expr, whole: bool) -> Result<String> {
    match expr {
        Expr::Group(group) => text(&group.expr, whole),
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(string) => Ok(string.value()),
            Lit::Int(number) if !whole => Ok(number.base10_digits().into()),
            other => Err(Error::new_spanned(other, "a template must be a string")),
        },
        Expr::Macro(call) if call.mac.path.is_ident("stringify") => {
            Ok(call.mac.tokens.to_token_stream().to_string())
        }
        Expr::Macro(call) if call.mac.path.is_ident("concat") => {
            let parts =
                call.mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
            parts.iter().map(|part| text(part, false)).collect()
        }
        _ => Err(Error::new_spanned(
            expr,
            "a template must be a string literal, or a `concat!` of them",
        )),
    }
}

fn read_options(options: &[Ident], operands: &[Operand]) -> Result<(bool, String)> {
    let (mut pure, mut memory) = (None, None);
    for option in options {
        let (earlier, clash) = match option.to_string().as_str() {
            "pure" => (pure.replace(option), "`pure` is given twice"),
            "nomem" | "readonly" => (memory.replace(option), "give `nomem` or `readonly`, once"),
            _ => (Some(option), "the options are `pure`, `nomem` and `readonly`"),
        };
        if earlier.is_some() {
            return Err(Error::new(option.span(), clash));
        }
    }
    let gives = |operand: &Operand| matches!(operand.kind, Kind::Out | Kind::InOut(_));
    match pure {
        Some(pure) if memory.is_none() => {
            Err(Error::new(pure.span(), "`pure` needs `nomem` or `readonly` too"))
        }
        Some(pure) if !operands.iter().any(gives) => {
            Err(Error::new(pure.span(), "`pure` PTX with no output would be removed"))
        }
        _ => Ok((pure.is_some(), memory.map_or("memory".into(), Ident::to_string))),
    }
}

impl Parse for Operand {
    fn parse(input: ParseStream) -> Result<Self> {
        const FORMS: &str = "expected `in(reg)`, `out(reg)`, `inout(reg)`, `const`, `options(..)` \
                             or `simulator { .. }`";
        let mut name = None;
        if input.peek2(Token![=]) {
            name = Some(input.call(Ident::parse_any)?.unraw());
            input.parse::<Token![=]>()?;
        }
        let word = input.call(Ident::parse_any).map_err(|error| Error::new(error.span(), FORMS))?;
        let mut kind = match word.to_string().as_str() {
            "const" => return Ok(Self { name, kind: Kind::Const, value: input.parse()? }),
            "in" => Kind::In,
            // Outputs never share a register with an input, so `late` changes nothing.
            "out" | "lateout" => Kind::Out,
            "inout" | "inlateout" => Kind::InOut(None),
            _ => return Err(Error::new(word.span(), FORMS)),
        };
        let class;
        parenthesized!(class in input);
        if class.parse::<Ident>().ok().is_none_or(|class| class != "reg") || !class.is_empty() {
            let message = format!("write `{word}(reg)`: the operand's type chooses the register");
            return Err(Error::new(word.span(), message));
        }
        let value = register(input)?;
        if matches!(kind, Kind::InOut(_)) && input.parse::<Option<Token![=>]>>()?.is_some() {
            kind = Kind::InOut(Some(Box::new(register(input)?)));
        }
        Ok(Self { name, kind, value })
    }
}

fn register(input: ParseStream) -> Result<Expr> {
    if input.peek(Token![_]) {
        let advice = "`_` has no type; declare scratch registers with `.reg`, inside `{{ }}`";
        return Err(input.error(advice));
    }
    input.parse()
}
