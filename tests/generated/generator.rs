//! Turns a list of choices into the source of a safe function. Zero is always the simplest choice,
//! and every list gives a function, so a failure shrinks by editing its list.

use crate::grammar::{self, Rules};
use crate::random::Random;
use std::ops::Range;

const MAX_DEPTH: usize = 6;
/// The rules that one result may use.
const FUEL: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Integer { signed: bool, bits: u32 },
    Small { signed: bool, bits: u32 },
    Usize,
    Index,
    Float { bits: u32, exact: bool },
    Bool,
}

const WIDTHS: [u32; 10] = [32, 64, 8, 16, 32, 64, 16, 32, 64, 128];
const U32: Type = Type::Integer { signed: false, bits: 32 };

impl Type {
    fn name(self) -> String {
        match self {
            Self::Integer { signed, bits } | Self::Small { signed, bits } => {
                format!("{}{bits}", if signed { 'i' } else { 'u' })
            }
            Self::Usize | Self::Index => "usize".into(),
            Self::Float { bits, .. } => format!("f{bits}"),
            Self::Bool => "bool".into(),
        }
    }

    fn bits(self) -> u32 {
        match self {
            Self::Integer { bits, .. } | Self::Small { bits, .. } | Self::Float { bits, .. } => {
                bits
            }
            _ => 64,
        }
    }

    /// The same Rust type, with any value.
    fn plain(self) -> Self {
        match self {
            Self::Small { signed, bits } => Self::Integer { signed, bits },
            _ => self,
        }
    }
}

pub struct Function {
    pub choices: Vec<u32>,
    /// The choices of each expression, with its type.
    pub expressions: Vec<(Range<usize>, Type)>,
    /// A block whose value is three words.
    pub body: String,
}

impl Function {
    pub fn from_seed(seed: u64) -> Self {
        Generator::new(Vec::new(), Some(Random(seed))).function()
    }

    pub fn from_choices(choices: &[u32]) -> Self {
        Generator::new(choices.iter().rev().copied().collect(), None).function()
    }
}

/// The choices that give a result this type, if one can have it.
pub fn choices_of_result(ty: Type) -> Option<Vec<u32>> {
    match ty {
        Type::Integer { signed, bits } => {
            Some(vec![0, WIDTHS.iter().position(|&it| it == bits)? as u32, signed.into()])
        }
        Type::Float { bits, exact: true } => Some(vec![4, (bits == 64).into()]),
        _ => None,
    }
}

struct Generator {
    /// The last is the next.
    given: Vec<u32>,
    random: Option<Random>,
    made: Vec<u32>,
    expressions: Vec<(Range<usize>, Type)>,
    scope: Vec<(String, Type)>,
    /// Inside a helper function, where the function's own parameters are out of reach.
    in_helper: bool,
    names: usize,
    fuel: usize,
}

impl Generator {
    fn new(given: Vec<u32>, random: Option<Random>) -> Self {
        let word = Type::Integer { signed: false, bits: 64 };
        let scope = ["a", "b", "c", "d"].map(|name| (name.to_owned(), word)).into();
        Self {
            given,
            random,
            made: Vec::new(),
            expressions: Vec::new(),
            scope,
            in_helper: false,
            names: 0,
            fuel: 0,
        }
    }

    fn choose(&mut self, options: usize) -> usize {
        let drawn = self.random.as_mut().map(|random| random.below(options));
        self.record(drawn, options)
    }

    fn record(&mut self, drawn: Option<usize>, options: usize) -> usize {
        let choice = drawn.unwrap_or_else(|| self.given.pop().unwrap_or(0) as usize % options);
        self.made.push(choice as u32);
        choice
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.choose(options.len())]
    }

    fn integer(&mut self) -> Type {
        Type::Integer { bits: self.pick(&WIDTHS), signed: self.choose(2) == 1 }
    }

    fn function(mut self) -> Function {
        let results = [(); 3].map(|()| {
            self.fuel = FUEL;
            let ty = match self.choose(5) {
                4 => Type::Float { bits: self.pick(&[32, 64]), exact: true },
                _ => self.integer(),
            };
            format!("{}.word()", self.expression(ty, 0))
        });
        Function {
            choices: self.made,
            expressions: self.expressions,
            body: format!("{{ [\n{}\n] }}", results.join(",\n")),
        }
    }

    fn constant(&mut self, ty: Type) -> String {
        let name = ty.name();
        if let Type::Float { .. } = ty {
            let numbers = [
                "0.0",
                "1.0",
                "0.0",
                "1.0",
                "-1.0",
                "-0.0",
                "0.5",
                "2.0",
                "3.0",
                "0.1",
                "255.0",
                "1e-40",
                "4294967296.0",
            ];
            return match self.choose(numbers.len() + 4).checked_sub(numbers.len()) {
                Some(special) => {
                    format!("{name}::{}", ["NAN", "INFINITY", "MIN", "MIN_POSITIVE"][special])
                }
                None => format!("({}_{name})", numbers[self.made[self.made.len() - 1] as usize]),
            };
        }
        let power = 1_u128 << self.shift(ty);
        let value = match self.choose(6) {
            0 => self.choose(4) as u128,
            1 => self.choose(300) as u128,
            2 => power,
            3 => power - 1,
            4 => power.wrapping_neg(),
            _ => (Random(self.choose(1 << 16) as u64).next() as u128).wrapping_mul(power | 1),
        };
        let unsigned = value & u128::MAX >> (128 - ty.bits());
        if ty == Type::Bool {
            (value & 1 == 1).to_string()
        } else {
            format!("({unsigned:#x}_u{} as {name})", ty.bits())
        }
    }

    /// Half are at an edge.
    fn shift(&mut self, ty: Type) -> u32 {
        let (bits, any) = (ty.bits(), self.choose(ty.bits() as usize) as u32);
        self.pick(&[any, bits - 1, any, 1, any, bits / 2, any, bits - 1])
    }

    fn leaf(&mut self, ty: Type) -> String {
        if ty == Type::Index {
            return format!("({} % 37)", self.leaf(Type::Usize));
        }
        if let Type::Small { .. } = ty {
            return format!("({} % 2)", self.leaf(ty.plain()));
        }
        let age = self.choose(8);
        if age == 7 {
            return self.constant(ty);
        }
        // The newest variables are the likeliest.
        let (name, found) =
            self.scope[self.scope.len() - 1 - age % self.scope.len().min(2 + age)].clone();
        match (found, ty) {
            _ if found == ty => name,
            (Type::Float { .. }, Type::Float { exact: true, .. })
            | (Type::Bool, Type::Float { .. }) => self.constant(ty),
            (Type::Float { .. }, Type::Bool) => format!("({name} < 1.0)"),
            (_, Type::Bool) => format!("({name} & 1 == 1)"),
            (Type::Integer { .. } | Type::Usize, Type::Float { bits, .. }) => {
                format!("f{bits}::from_bits({name} as u{bits})")
            }
            (Type::Integer { bits: 64, .. }, Type::Integer { bits: 128, .. }) if age % 2 == 1 => {
                format!(
                    "((({name} as u128) << 64 | {name}.rotate_left(17) as u64 as u128) as {})",
                    ty.name()
                )
            }
            _ => format!("({name} as {})", ty.name()),
        }
    }

    fn expression(&mut self, ty: Type, depth: usize) -> String {
        let own: &[Rules] = match ty {
            Type::Integer { signed: true, .. } => {
                &[grammar::INTEGER, grammar::SIGNED, grammar::WIDENED, grammar::ANY]
            }
            U32 => &[grammar::INTEGER, grammar::WIDENED, grammar::ANY, grammar::LOOPS],
            Type::Integer { .. } | Type::Usize => {
                &[grammar::INTEGER, grammar::WIDENED, grammar::ANY]
            }
            Type::Small { .. } => &[grammar::SMALL],
            Type::Index => &[grammar::INDEX],
            Type::Float { exact: true, .. } => &[grammar::EXACT_FLOAT, &grammar::ANY[..1]],
            Type::Float { .. } => &[grammar::FLOAT, &grammar::ANY[..5]],
            Type::Bool => &[grammar::BOOL, &grammar::ANY[..2]],
        };
        let in_helper = self.in_helper;
        let is_usable = |rule: &&(u32, &str)| {
            !(in_helper && ["data", "out["].iter().any(|it| rule.1.contains(it)))
        };
        let weighted = own.iter().copied().flatten().filter(is_usable);
        let rules = Vec::from_iter(
            weighted.flat_map(|&(weight, rule)| std::iter::repeat_n(rule, weight as usize)),
        );

        // Only a fresh function is held to the budget, so that an edited one keeps its other parts.
        let (start, may_grow) = (self.made.len(), self.fuel > 0 && depth < MAX_DEPTH);
        let drawn = self.random.as_mut().map(|random| match may_grow && random.below(9) >= depth {
            true => 1 + random.below(rules.len()),
            false => 0,
        });
        let text = match self.record(drawn, rules.len() + 1) {
            0 => self.leaf(ty),
            choice => {
                self.fuel = self.fuel.saturating_sub(1);
                format!("({})", self.expand(rules[choice - 1], ty, depth))
            }
        };
        self.expressions.push((start..self.made.len(), ty));
        text
    }

    fn expand(&mut self, rule: &str, own: Type, depth: usize) -> String {
        let mentions = |letters: &[&str]| letters.iter().any(|it| rule.contains(it));
        let u = if mentions(&["$U", "%U"]) { self.integer() } else { U32 };
        let v = if mentions(&["$V"]) { self.integer() } else { U32 };
        let float = if mentions(&["$F", "$R"]) { self.pick(&[32, 64]) } else { 32 };
        let signed = mentions(&["$S"]) && self.choose(2) == 1;
        let ty = |letter| match letter {
            'S' => Type::Small { signed, bits: (own.bits() / 2).max(8) },
            'I' => own.plain(),
            'T' => own,
            'U' => u,
            'V' => v,
            'W' => Type::Integer { signed: false, bits: own.bits() },
            'F' | 'R' => Type::Float { bits: float, exact: letter == 'R' },
            'b' => Type::Bool,
            'n' => U32,
            'z' => Type::Usize,
            _ => Type::Index,
        };
        self.names += 1;
        let (helper, outer, was_in_helper) =
            (format!("helper{}", self.names), self.scope.clone(), self.in_helper);
        let (mut text, mut declared, mut in_scope) =
            (String::new(), Vec::<(String, Type)>::new(), 0);
        let (mut characters, mut has_entered) = (rule.chars().peekable(), false);
        while let Some(mark) = characters.next() {
            let letter =
                characters.next_if(|next| "$@~%#".contains(mark) && next.is_ascii_alphanumeric());
            match (mark, letter) {
                ('$', Some(letter)) => text += &self.expression(ty(letter), depth + 1),
                ('@', Some('B')) => text += &own.bits().to_string(),
                ('@', Some('H')) => {
                    text += &format!("{}fn {helper}", self.pick(&["", "#[inline(never)] "]))
                }
                ('@', Some('N')) => text += &helper,
                ('@', Some(letter)) => text += &ty(letter).name(),
                ('~', Some('s')) => text += &self.shift(own).to_string(),
                ('~', Some('h')) => text += &self.shift(ty('S')).to_string(),
                ('~', Some(letter)) => text += &self.constant(ty(letter)),
                ('%', Some(letter)) => {
                    self.names += 1;
                    declared.push((format!("v{}", self.names), ty(letter)));
                    text += &declared[declared.len() - 1].0;
                }
                ('#', Some(digit)) => text += &declared[digit as usize - '0' as usize].0,
                ('`', _) => {
                    self.scope.extend_from_slice(&declared[in_scope..]);
                    in_scope = declared.len();
                }
                // A helper's body stands between two of these.
                ('!', _) if text.ends_with('\n') => {
                    has_entered = !has_entered;
                    (self.scope, self.in_helper) = if has_entered {
                        (Vec::new(), true)
                    } else {
                        (outer.clone(), was_in_helper)
                    };
                }
                _ => text.push(mark),
            }
        }
        self.scope = outer;
        text
    }
}
