use std::fs;
use std::path::Path;

use super::*;
use crate::action::Catalog;
use crate::journal::identity::Key;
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

#[test]
fn a_dependency_that_is_read_late_has_the_identities_that_journals_know() {
    fn identities(steps: &[Step], project: &Project, late: &mut usize) -> Vec<Key> {
        let of_step = |step: &Step| match step {
            Step::Task(task) => vec![task.identity],
            Step::Block(block) => identities(&block.body, project, late),
            Step::RoleEnd(_) => Vec::new(),
            Step::Repeated(repeated) => {
                *late += 1;
                let mut reader = Reader::new(project, Path::new("."), Default::default());
                identities(&reader.read_repeated(repeated).unwrap(), project, late)
            }
        };
        steps.iter().flat_map(of_step).collect()
    }
    let folder = tempfile::tempdir().unwrap();
    let write = |name: String, text: String| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    for number in 0..9 {
        let earlier = Vec::from_iter((0..number).map(|it| format!("r{it}")));
        write(format!("roles/r{number}/meta/main.yml"), format!("dependencies: {earlier:?}"));
        write(format!("roles/r{number}/tasks/main.yml"), format!("- debug: msg={}", number % 3));
    }
    write("play.yml".into(), "- {hosts: all, roles: [r8], tasks: [debug: msg=0]}".into());
    let (mut project, mut late) = (project(), 0);
    let mut read = |project: &Project| {
        let plays = load(project, &folder.path().join("play.yml")).unwrap();
        identities(&plays[0].sections[1], project, &mut late)
    };
    let at_once = read(&project);
    project.defer_repeats();
    assert_eq!(read(&project), at_once);
    assert!(at_once.len() == 257 && late > 0);
}
