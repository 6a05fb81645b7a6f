//! What the controller and the agent share: values, YAML, errors, small system helpers, the HTTP
//! client, and the messages and job records that pass between them.

pub mod diagnostic;
pub mod http;
pub mod protocol;
pub mod spool;
pub mod sys;
pub mod value;
pub mod yaml;
