//! Plain types that every other layer uses.

mod device_info;
mod dim;
mod element;
mod pointer;
mod resources;
mod scope;
mod shape;
mod startup;
pub(crate) mod swizzle;
mod sync;
mod tuples;
pub(crate) mod vector;

pub use device_info::DeviceInfo;
pub use dim::Dim3;
pub use element::Element;
pub use pointer::DevicePtr;
pub(crate) use resources::Resources;
pub use scope::Scope;
pub(crate) use shape::Shape;
pub(crate) use sync::{lock, push_weak};
pub(crate) use tuples::for_each_tuple;
pub use vector::{Lane, Vector1, Vector2, Vector3, Vector4};
