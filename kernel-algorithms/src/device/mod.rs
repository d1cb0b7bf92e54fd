//! Operations on whole buffers, one to a module.

pub(crate) mod any;
pub(crate) mod by_key;
pub(crate) mod extremum;
pub(crate) mod gather;
pub(crate) mod histogram;
pub(crate) mod merge_sort;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod search;
pub(crate) mod segmented;
pub(crate) mod segmented_sort;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod top_k;
