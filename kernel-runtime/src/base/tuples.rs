//! Implements a trait for tuples.

/// Calls a macro for each size of tuple up to eight, with a type name and the index of each part.
macro_rules! for_each_tuple {
    ($each:ident) => {
        $each!();
        $each!(P0 0);
        $each!(P0 0, P1 1);
        $each!(P0 0, P1 1, P2 2);
        $each!(P0 0, P1 1, P2 2, P3 3);
        $each!(P0 0, P1 1, P2 2, P3 3, P4 4);
        $each!(P0 0, P1 1, P2 2, P3 3, P4 4, P5 5);
        $each!(P0 0, P1 1, P2 2, P3 3, P4 4, P5 5, P6 6);
        $each!(P0 0, P1 1, P2 2, P3 3, P4 4, P5 5, P6 6, P7 7);
    };
}
pub(crate) use for_each_tuple;
