//! A run's events as a document: a page for people, or JUnit for a CI server.

mod history;
pub mod html;
pub mod junit;
mod markup;
mod stream;

pub use history::History;
pub use stream::{Listener, read, was_check};
