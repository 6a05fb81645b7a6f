//! Reading the state file.

use std::path::Path;

use serde::Deserialize;

use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::plan::state::{FORMAT, State};
use crate::value::Position;

const HINT: &str = "preflight.yml writes one when kube_state_file is set";

impl State {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = loader::read_text(path)?;
        let unreadable = |error: serde_json::Error| {
            Diagnostic::new(format!("this is not a state file: {error}"))
                .at(&Position::of_file(path).at(error.line() as u32, error.column() as u32))
                .hint(HINT)
        };
        let Versioned { format } = serde_json::from_str(&text).map_err(unreadable)?;
        if format != FORMAT {
            let path = path.display();
            let message = format!("{path} has format {format}, and this muster reads {FORMAT}");
            return Err(Diagnostic::new(message));
        }
        let state: Self = serde_json::from_str(&text).map_err(unreadable)?;
        if state.version.is_none() {
            let error = Diagnostic::new("this is not a state file: it names no version");
            return Err(error.at(&Position::of_file(path)).hint(HINT));
        }
        Ok(state)
    }
}
