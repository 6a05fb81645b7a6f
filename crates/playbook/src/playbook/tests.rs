use std::fs;
use std::path::Path;

use super::*;
use crate::action::Catalog;
use crate::template::{Dialect, Templar};
use crate::value::Position;
use crate::vars::magic::Invocation;
use muster_vars::inventory::Inventory;

fn project() -> Project {
    let (config, loader, extra) = Default::default();
    let templar = Templar::new(Dialect::V218, Arc::clone(&config), Arc::clone(&loader));
    let inventory = Inventory::load(&["a,".into()], &config, &loader, &templar, &extra).unwrap();
    let variables =
        Variables::new(config, loader, templar, inventory, extra, &Invocation::default());
    Project::new(&Catalog::ANSIBLE, variables.unwrap())
}

fn read_task(project: &Project, folder: &Path, task: &str) -> Arc<Task> {
    let file = folder.join("play.yml");
    fs::write(&file, format!("- hosts: a\n  tasks: [{task}]")).unwrap();
    match &load(project, &file).unwrap()[0].sections[1][..] {
        [Step::Task(task)] => task.clone(),
        _ => panic!("{task} is not one task"),
    }
}

#[test]
fn only_an_includes_arguments_can_hold_apply() {
    let folder = tempfile::tempdir().unwrap();
    for (written, is_applied) in [
        ("{include_tasks: {file: x.yml, apply: {become: true}}}", true),
        ("{include_tasks: x.yml, args: {apply: {become: true}}}", true),
        ("{action: {module: include_tasks, file: x.yml, apply: {become: true}}}", true),
        ("{include_tasks: x.yml, with_dict: {apply: {become: true}}}", false),
        ("{include_tasks: x.yml, with_dict: {plan: 1, apply: 2}}", false),
        ("{include_tasks: x.yml, vars: {apply: {become: true}}}", false),
    ] {
        let task = read_task(&project(), folder.path(), written);
        let Kind::IncludeTasks(include) = &task.kind else { panic!("{written}") };
        let applied = include.context.keywords.written(Setting::Become);
        assert_eq!(applied.is_some(), is_applied, "{written}");
    }
}

#[test]
fn a_builtin_name_leaves_the_sites_module_unread() {
    let (project, folder) = (project(), tempfile::tempdir().unwrap());
    let module = folder.path().join("library/stat.py");
    fs::create_dir(folder.path().join("library")).unwrap();
    fs::write(&module, "#!/bin/sh\n").unwrap();
    read_task(&project, folder.path(), "{ansible.builtin.stat: {path: /}}");

    // A module that had been read would be remembered without its file.
    fs::remove_file(&module).unwrap();
    let short = project.resolve("stat", &[], &Position::of_file("play.yml")).unwrap();
    let Implementation::Unavailable(reason) = short.implementation else { panic!("it was read") };
    assert!(reason.message.starts_with("cannot read"), "{reason}");
}
