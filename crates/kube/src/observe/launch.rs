//! The command line that the kubelet will get at its next start, from its unit's files on disk.

use std::collections::HashMap;

use super::text;

pub const FLAGS_FILE: &str = "/var/lib/kubelet/kubeadm-flags.env";

/// An argument, and the file that gives it.
pub type Word = (String, String);

fn split(text: &str) -> Vec<String> {
    shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect())
}

fn assignments(text: &str) -> Vec<(String, String)> {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
    let joined = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    let pairs = joined.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect()
}

/// `unit` is what `systemctl cat` prints. There is no answer if the unit starts a wrapper.
pub fn arguments(unit: &str, read: &dyn Fn(&str) -> String) -> Option<Vec<Word>> {
    let mut variables: HashMap<String, Word> = HashMap::new();
    let (mut environment_files, mut start) = (Vec::new(), None);
    for part in format!("\n\n{unit}").split("\n\n# /").skip(1) {
        let (file, content) = part.split_once('\n').unwrap_or((part, ""));
        let file = format!("/{file}");
        for (key, value) in assignments(content) {
            match key.as_str() {
                "ExecStart" => start = Some((value, file.clone())),
                "EnvironmentFile" if value.is_empty() => environment_files.clear(),
                "EnvironmentFile" => {
                    environment_files.push(value.trim_start_matches('-').to_owned())
                }
                "Environment" => variables.extend(split(&value).iter().filter_map(|pair| {
                    let (name, value) = pair.split_once('=')?;
                    Some((name.to_owned(), (value.to_owned(), file.clone())))
                })),
                _ => {}
            }
        }
    }
    for file in environment_files {
        for (name, value) in assignments(&read(&file)) {
            let is_quoted = value.starts_with(['"', '\'']);
            let value = if is_quoted { split(&value).join(" ") } else { value };
            variables.insert(name, (value, file.clone()));
        }
    }
    let (line, file) = start?;
    let mut words = split(&line).into_iter();
    words.next().filter(|program| program.ends_with("kubelet"))?;
    let expanded = words.flat_map(|word| match word.strip_prefix('$') {
        None => vec![(word, file.clone())],
        Some(name) => {
            let (value, file) =
                variables.get(name.trim_matches(['{', '}'])).cloned().unwrap_or_default();
            split(&value).into_iter().map(|word| (word, file.clone())).collect()
        }
    });
    Some(expanded.collect())
}

pub fn flag_name(word: &str) -> Option<&str> {
    word.strip_prefix("--")?.split('=').next()
}

/// The arguments in kubeadm's own file.
pub fn stored_flags(content: &str) -> Vec<String> {
    let value = assignments(content).into_iter().find(|(name, _)| name == "KUBELET_KUBEADM_ARGS");
    let value = value.map(|(_, value)| value).unwrap_or_default();
    text::unquote(&value).split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_is_traced_to_its_file() {
        let unit = "# /lib/kubelet.service\n[Service]\nExecStart=/usr/bin/kubelet --gone\n\n\
                    # /etc/10.conf\n[Service]\n# /not/a/header\nEnvironment=\"A=--a=1 --b 2\" X=--overridden\n\
                    EnvironmentFile=-/flags\nExecStartPre=mount --make-rshared /\nExecStart=\n\
                    ExecStart=/usr/bin/kubelet --own \\\n  $A $X $UNSET\n";
        let read = |_: &str| "# X=--old\r\nX=\"--x=1 \\\r\n --y\"".to_owned();
        let found = arguments(unit, &read).unwrap();
        let found: Vec<_> = found.iter().map(|(word, file)| format!("{word} {file}")).collect();
        let expected = [
            "--own /etc/10.conf",
            "--a=1 /etc/10.conf",
            "--b /etc/10.conf",
            "2 /etc/10.conf",
            "--x=1 /flags",
            "--y /flags",
        ];
        assert_eq!(found, expected);
        assert_eq!(arguments("# /u\nExecStart=/bin/sh -c kubelet\n", &read), None);
    }
}
