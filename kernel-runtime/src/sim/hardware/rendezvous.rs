//! The operands and result of an instruction that a whole warp or warpgroup runs, such as an MMA.

use std::cell::{OnceCell, Ref, RefCell};

/// One thread's operand registers.
pub(crate) type Operands = [u32; 6];

/// One run of such an instruction, which all its threads share.
pub(crate) struct Rendezvous {
    operands: RefCell<Vec<Operands>>,
    result: OnceCell<Vec<f64>>,
}

impl Rendezvous {
    pub fn new(threads: usize) -> Self {
        Self { operands: RefCell::new(vec![[0; 6]; threads]), result: OnceCell::new() }
    }

    pub fn set_operands(&self, member: usize, operands: Operands) {
        self.operands.borrow_mut()[member] = operands;
    }

    /// Each thread's operands, in the order of their ranks.
    pub fn operands(&self) -> Ref<'_, Vec<Operands>> {
        self.operands.borrow()
    }

    /// The instruction's result. The first thread to ask computes it from the operands.
    pub fn once(&self, work: impl FnOnce(&[Operands]) -> Vec<f64>) -> &[f64] {
        self.result.get_or_init(|| work(&self.operands()))
    }
}
