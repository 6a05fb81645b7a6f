use super::*;
use crate::sys::fuzz;
use crate::value::Value;

fn read(text: &str, variables: &[(&str, &str)]) -> Result<(Config, Vec<String>)> {
    let file = Path::new("/site/ansible.cfg");
    let environment =
        |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
    let (settings, warnings) = Settings::read(&Ini::parse(text, file)?, &environment)?;
    Ok((
        Config::new(Some(file.into()), settings),
        warnings.iter().map(ToString::to_string).collect(),
    ))
}

#[test]
fn the_defaults_are_ansibles() {
    let config = Config::default();
    assert!(config.host_key_checking && config.inject_facts_as_vars && config.forks.is_none());
    assert_eq!((config.strategy.as_str(), config.timeout.as_secs()), ("linear", 10));
    assert!(config.roles_path[0].is_absolute() && config.roles_path[0].ends_with(".ansible/roles"));
}

#[test]
fn every_row_of_the_table_is_well_formed() {
    let defaults = Config::default().settings;
    for row in settings::definitions() {
        assert!(
            ["used", "accepted", "unsupported", "refused"].contains(&row.support),
            "{}",
            row.name
        );
        assert!(row.variables().count() + row.keys().count() > 0, "{}", row.name);
        assert!(
            row.default.is_empty() || !defaults.get(row.name).unwrap().is_null(),
            "{}",
            row.name
        );
    }
}

#[test]
fn the_manual_names_every_setting_that_is_used_or_warned_of() {
    let manual = concat!(
        include_str!("../../../../docs/configuration.md"),
        include_str!("../../../../docs/containers.md")
    );
    for row in settings::definitions().filter(|row| row.support != "accepted") {
        let keys = row.keys().map(|(_, key)| key.to_owned());
        let mut spellings = keys.chain(row.variables());
        assert!(spellings.any(|it| manual.contains(&format!("`{it}`"))), "{}", row.name);
    }
}

#[test]
fn a_variable_beats_the_file_and_a_narrow_section_beats_a_wide_one() {
    let text = "[defaults]\nforks = 9\nTimeout: 1\nremote_user = 'me' ; comment\n\
                [ssh_connection]\ntimeout=2\nssh_args = -a\n  -b\n[sudo_become_plugin]\nflags=-i";
    let (config, warnings) = read(text, &[("ANSIBLE_FORKS", "20")]).unwrap();
    assert_eq!((config.forks, config.timeout.as_secs()), (Some(20), 2));
    assert_eq!((config.remote_user.unwrap(), config.ssh_args), ("me".into(), "-a\n-b".into()));
    assert_eq!(config.become_flags.unwrap(), "-i");
    assert_eq!(config.settings.origin("DEFAULT_FORKS"), Some("env: ANSIBLE_FORKS"));
    assert_eq!(config.settings.get("DEFAULT_TIMEOUT"), Some(&Value::Int(2)));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn paths_start_from_the_files_folder() {
    let (config, _) =
        read("[defaults]\nroles_path = ./roles:../$UNSET_HERE/x\ninventory = a, /b", &[]).unwrap();
    assert_eq!(config.roles_path, ["/site/roles", "/$UNSET_HERE/x"].map(PathBuf::from));
    assert_eq!(config.inventory, ["/site/a", "/b"]);
}

#[test]
fn only_a_setting_that_would_matter_warns() {
    let text = "[defaults]\nnocows = 1\nretired_key = 1\nstdout_callback = ansible.builtin.default\n\
                retry_files_enabled = no\nenable_task_debugger = yes\nhost_key_checking = True # always";
    let (config, warnings) = read(text, &[]).unwrap();
    let [unsupported, doubtful] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(
        unsupported.starts_with("/site/ansible.cfg:6: enable_task_debugger = yes is not supported")
    );
    assert!(doubtful.contains("counts as false") && !config.host_key_checking);
}

#[test]
fn errors_name_the_line() {
    for (text, expected) in [
        ("forks = 1", ":1: this setting is in no section"),
        ("[defaults]\nforks", ":2: expected 'name = value'"),
        ("[defaults]\nforks = 1\nforks = 2", ":3: 'forks' is set twice"),
        ("[defaults]\nforks = 5 # few", ":2: forks must be a whole number, not '5 # few' (after"),
        ("[defaults]\ngathering = often", ":2: gathering must be one of implicit, explicit, smart"),
    ] {
        let said = read(text, &[]).unwrap_err().to_string();
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn a_password_is_not_in_the_debug_form() {
    let (config, _) = read("", &[("ANSIBLE_BECOME_PASS", "hunter2")]).unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
}

#[test]
fn a_mutated_file_is_read_or_refused_with_its_line() {
    let sample = "[defaults]\nforks = 9 ; x\nlibrary = ~/a:${B}/$C\n  more\n[tags]\nrun: 'a', b\n";
    for mut rng in fuzz::rounds(300) {
        let text = fuzz::mutant(&mut rng, &[sample]);
        if let Err(error) = read(&text, &[]) {
            assert!(error.position.is_some_and(|position| position.line > 0), "{text:?}");
        }
    }
}
