//! ELF: reading objects and shared libraries, and writing those that we make ourselves.

mod alone;
mod header;
mod kinds;
mod library;
mod machine;
mod object;
mod root;
mod symbolize;

pub use self::alone::link_alone;
pub use self::library::{Library, needed_libraries, static_bytes};
pub use self::object::{made_inert, read_object};
pub use self::root::root;
pub use self::symbolize::locate;
