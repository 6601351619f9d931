//! The commands for plugin authors.

mod dev;
mod kit;
mod project;
mod scenario;
mod toolchain;
mod trial;

pub use dev::dev;
pub use kit::new;
pub use project::{Language, build};
pub use scenario::test;
pub use trial::{call, check, describe, inspect};
