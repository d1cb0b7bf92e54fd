//! What runs on the host.

/// The memory that an argument reaches.
pub struct Access<'a>(std::marker::PhantomData<&'a ()>);

pub(crate) mod prelude {}
