//! Reading what systemctl says.

use std::path::Path;

use crate::value::Map;

pub fn is_systemd_running() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// The output of `systemctl show`. Only an `Exec…={ … }` value can span lines.
pub fn properties(output: &str) -> Map {
    let mut properties = Map::new();
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        let Some((key, value)) = line.split_once('=') else { continue };
        let mut value = value.to_owned();
        let is_block = key.starts_with("Exec") && value.trim_start().starts_with('{');
        while is_block && !value.trim_end().ends_with('}') {
            let Some(next) = lines.next() else { break };
            value.extend(["\n", next]);
        }
        properties.insert(key, value.trim());
    }
    properties
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_span_lines() {
        let shown =
            properties("Description={odd\nExecStart={ path=/bin/sh ; a\nb=c }\nId=x.service\n");
        assert_eq!(shown.len(), 3);
        assert_eq!(shown.get("ExecStart").unwrap().as_str(), Some("{ path=/bin/sh ; a\nb=c }"));
    }
}
