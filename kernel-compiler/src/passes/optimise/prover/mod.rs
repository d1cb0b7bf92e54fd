//! Finds conditions that can be tested ahead of a region, under which its checks can't fail and its
//! integers fit in fewer bits.
//!
//! Each integer becomes a polynomial that equals it modulo its type's size (`values`, `induction`).
//! The polynomial's symbols are invariant in the region, or they vary. The branches that dominate a
//! block give facts (`conditions`), with which `bounds` eliminates the symbols that vary. What is
//! left is an assumption, to be tested at run time: a polynomial in invariants that must not be
//! negative.
//!
//! Every step holds for whole numbers. Arithmetic is taken not to wrap only under an assumption or
//! an IR flag that says so. Heuristics choose only between sound proofs.

mod bounds;
mod conditions;
mod induction;
pub mod polynomial;
pub mod symbols;
mod values;

use crate::ir::flow::{Flow, Loop};
use crate::llvm::{Block, Value};
use conditions::Path;
use polynomial::{Interval, Polynomial};
use std::collections::HashMap;
use std::rc::Rc;
use symbols::{Assumptions, Symbols, Term};

/// The most instructions in a region, so that the time stays bounded and the symbols can be counted.
pub const MAX_INSTRUCTIONS: usize = 1200;

#[derive(Clone, Copy)]
pub enum Region<'a> {
    /// The whole entry. Its invariants are the arguments and the launch's dimensions.
    Kernel,
    /// Its invariants are the values from outside it.
    Loop(&'a Loop),
}

/// The index of a list of facts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Known(usize);

pub struct Prover<'a> {
    pub symbols: Symbols,
    flow: &'a Flow,
    region: Region<'a>,
    terms: HashMap<Value, Term>,
    /// The symbol for each loop's count of iterations, by its header.
    counters: HashMap<Block, polynomial::Symbol>,
    /// The symbol for each index of a thread or a block, by the symbol for its limit.
    indices: HashMap<polynomial::Symbol, polynomial::Symbol>,
    paths: HashMap<Block, Rc<Path>>,
    known: Vec<Vec<Term>>,
    bounds: HashMap<(Polynomial, bounds::Step), Option<Term>>,
    fuel: u32,
    region_fuel: u32,
    /// How deep the reading of operands has gone.
    depth: u32,
}

impl<'a> Prover<'a> {
    pub fn new(flow: &'a Flow, region: Region<'a>) -> Self {
        Self {
            symbols: Symbols::default(),
            flow,
            region,
            terms: HashMap::new(),
            counters: HashMap::new(),
            indices: HashMap::new(),
            paths: HashMap::new(),
            known: vec![Vec::new()],
            bounds: HashMap::new(),
            fuel: 0,
            region_fuel: bounds::REGION_FUEL,
            depth: 0,
        }
    }

    /// The assumptions under which `value`, read as signed or not as `range` suggests, lies in
    /// `range` at `block`.
    pub fn in_range(&mut self, value: Value, range: Interval, block: Block) -> Option<Assumptions> {
        let (term, known) = (self.term(value), self.path(block).known);
        self.within(&term, range, known)
    }

    fn extend(&mut self, known: Known, facts: Vec<Term>) -> Known {
        if facts.is_empty() {
            return known;
        }
        self.known.push([self.known[known.0].clone(), facts].concat());
        Known(self.known.len() - 1)
    }
}
