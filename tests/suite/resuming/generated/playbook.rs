//! Makes a playbook from a seed.
//!
//! Each task leaves `out/TASK[.PART].BATCH-HOST`, where the host is `all` if it runs once for all. A
//! command appends a line, so its file gives both how often it ran and what it saw the last time.

use fastrand::Rng;

use crate::site::Site;

pub const HOSTS: [&str; 3] = ["a", "b", "c"];
const HANDLERS_PER_PLAY: usize = 2;
const MAX_DEPTH: usize = 2;
const FIRST_HOST: &str = "ansible_play_batch | first | default('a')";

#[derive(Default)]
pub struct Playbook {
    lines: Vec<String>,
    included: Vec<(String, String)>,
    pub tasks: Vec<Task>,
    /// A file of one of these names in `faults` makes a command fail once, before it has an effect.
    pub faults: Vec<String>,
}

pub struct Task {
    pub name: String,
    /// It has `run_once`, and writes what other tasks wrote, as every handler does.
    pub is_once: bool,
    pub is_handler: bool,
    /// The first line of each block that repeats the task if it starts again.
    pub blocks: Vec<usize>,
}

impl Playbook {
    pub fn generate(random: &mut Rng) -> Self {
        let mut playbook = Self::default();
        let (plays, least_steps) = if random.usize(..4) == 0 { (2, 2) } else { (1, 3) };
        for _ in 0..plays {
            Play::write(&mut playbook, random, least_steps);
        }
        playbook
    }

    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    pub fn site(&self) -> Site {
        let site = Site::with(&[
            ("hosts", &HOSTS.join("\n")),
            ("play.yml", &self.text()),
            ("peers.j2", "{% include 'hosts.j2' %}"),
            ("hosts.j2", "{{ ansible_play_hosts | join(',') }}\n"),
        ]);
        self.included.iter().for_each(|(name, content)| site.write(name, content));
        for folder in ["out", "faults", "scratch"] {
            std::fs::create_dir(site.path(folder)).unwrap();
        }
        site
    }
}

struct Play<'a> {
    playbook: &'a mut Playbook,
    random: &'a mut Rng,
    is_linear: bool,
    handlers: Vec<String>,
    /// The latest command that runs on each host.
    latest_command: Option<String>,
    /// The places of its `flush_handlers`.
    flushes: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// A failure here would rightly send the run another way.
    is_rescuable: bool,
    /// The first line of the outermost block that has a `rescue` or an `always`.
    block: Option<usize>,
}

impl<'a> Play<'a> {
    fn write(playbook: &'a mut Playbook, random: &'a mut Rng, least_steps: usize) {
        let is_linear = random.usize(..4) > 0;
        let serial = random.choice([1, 2, 2, 3, 3, 3]).unwrap();
        let is_fatal = is_linear && random.usize(..6) == 0;
        let first = playbook.lines.len();
        playbook.lines.extend([
            format!("- name: play at {first}"),
            "  hosts: all".into(),
            "  connection: local".into(),
            "  gather_facts: false".into(),
            format!("  strategy: {}", if is_linear { "linear" } else { "free" }),
            format!("  serial: {serial}"),
            format!("  any_errors_fatal: {is_fatal}"),
            format!("  force_handlers: {}", random.usize(..6) == 0),
            "  vars:".into(),
            format!("    batch: '{{{{ groups.all.index(inventory_hostname) // {serial} }}}}'"),
            "    here: '{{ batch }}-{{ inventory_hostname }}'".into(),
            "  tasks:".into(),
        ]);
        let handlers = (0..HANDLERS_PER_PLAY).map(|number| format!("h{first}n{number}")).collect();
        let (latest_command, flushes) = Default::default();
        let mut play = Self { playbook, random, is_linear, handlers, latest_command, flushes };
        let steps = least_steps + play.random.usize(..2);
        play.steps(steps, Place::default());
        play.handlers();
    }

    fn handlers(&mut self) {
        self.playbook.lines.push("  handlers:".into());
        for name in self.handlers.clone() {
            let is_once = self.is_linear && self.random.bool();
            let whose = if is_once { "{{ batch }}-*" } else { "{{ here }}" };
            let seen = format!("$(tail -qn1 out/*.{name}.{whose} 2>/dev/null)");
            let rescuable = self.flushes.iter().find(|place| place.is_rescuable).copied();
            let command = self.shell(&name, "", &seen, is_once, rescuable.unwrap_or_default());
            self.line(0, format!("- {{ name: {name}, {command}, run_once: {is_once} }}"));
            let blocks = self.flushes.iter().filter_map(|place| place.block).collect();
            self.playbook.tasks.push(Task { name, is_once, is_handler: true, blocks });
        }
    }

    fn steps(&mut self, count: usize, place: Place) {
        for _ in 0..count {
            match self.random.usize(..20) {
                0..4 if place.depth < MAX_DEPTH => self.block(place),
                4..6 if self.is_linear => self.run_once(place),
                6 if self.is_linear => self.on_first_host(place),
                7..9 => self.template(place),
                9 => self.chain_of_changes(place),
                10 => self.background_job(place),
                11 => self.chance(place),
                12 => self.include(place),
                13 | 14 => {
                    self.flushes.push(place);
                    self.line(place.depth, "- meta: flush_handlers".into());
                }
                _ => self.command(place),
            }
        }
    }

    fn block(&mut self, place: Place) {
        let (has_rescue, has_always) = (self.random.usize(..3) == 0, self.random.bool());
        self.line(place.depth, "- block:".into());
        let own_line = (has_rescue || has_always).then_some(self.playbook.lines.len() + 1);
        let inner = Place { depth: place.depth + 1, block: place.block.or(own_line), ..place };
        let body = Place { is_rescuable: place.is_rescuable || has_rescue, ..inner };
        // A resume names a block by its first task.
        self.line(inner.depth, "- debug:".into());
        let count = self.random.usize(1..4);
        self.steps(count, body);
        if has_rescue {
            let host = self.random.choice(HOSTS).unwrap();
            let failing = format!("- {{ command: 'false', when: inventory_hostname == '{host}' }}");
            self.line(inner.depth, failing);
            self.line(place.depth, "  rescue:".into());
            self.steps(1, inner);
        }
        if has_always {
            self.line(place.depth, "  always:".into());
            self.steps(1, inner);
        }
    }

    fn command(&mut self, place: Place) {
        let (name, (tag, notify)) = (self.new_task(place, false), self.notification());
        let (part, value, keywords) = match self.random.usize(..8) {
            0 => (".{{ item }}", "{{ item }}", ", loop: [x, y]".into()),
            1 => ("", "{{ ansible_play_hosts | length }}", String::new()),
            2 => ("", "delegated", format!(r#", delegate_to: "{{{{ {FIRST_HOST} }}}}""#)),
            3 => ("", "polled", ", async: 600, poll: 1".into()),
            4 => ("", "some", ", when: inventory_hostname != 'b'".into()),
            _ => ("", "plain", String::new()),
        };
        let value = format!("{name} {value} {{{{ here }}}}");
        let command = self.shell(&name, &format!("{part}{tag}"), &value, false, place);
        self.line(place.depth, format!("- {{ name: {name}, {command}{keywords}{notify} }}"));
        self.latest_command = Some(name);
    }

    fn run_once(&mut self, place: Place) {
        let (name, (tag, notify)) = (self.new_task(place, true), self.notification());
        let seen = self.latest_command.as_ref().map(|it| format!("out/{it}.*{{{{ batch }}}}-?"));
        let command = self.shell(&name, &tag, &seen.unwrap_or_default(), true, place);
        self.line(place.depth, format!("- {{ name: {name}, {command}, run_once: true{notify} }}"));
    }

    fn on_first_host(&mut self, place: Place) {
        let name = self.new_task(place, false);
        let command = self.shell(&name, "", "{{ inventory_hostname }}", true, place);
        let when = format!(r#"when: "inventory_hostname == {FIRST_HOST}""#);
        self.line(place.depth, format!("- {{ name: {name}, {command}, {when} }}"));
    }

    fn template(&mut self, place: Place) {
        let (name, (tag, notify)) = (self.new_task(place, false), self.notification());
        let template =
            format!("template: {{ src: peers.j2, dest: 'out/{name}{tag}.{{{{ here }}}}' }}");
        self.line(place.depth, format!("- {{ name: {name}, {template}{notify} }}"));
    }

    /// The file is there when its task runs again, but what follows from the change is still to do.
    fn chain_of_changes(&mut self, place: Place) {
        let (first, (tag, notify)) = (self.new_task(place, false), self.notification());
        let copy = format!("copy: {{ content: new, dest: 'out/{first}{tag}.{{{{ here }}}}' }}");
        self.line(place.depth, format!("- {{ name: {first}, {copy}, register: {first}{notify} }}"));
        let name = self.new_task(place, false);
        let command = self.shell(&name, "", "followed", false, place);
        self.line(
            place.depth,
            format!("- {{ name: {name}, {command}, when: {first} is changed }}"),
        );
    }

    fn background_job(&mut self, place: Place) {
        let name = self.new_task(place, false);
        let command = self.shell(&name, "", "background", false, place);
        let start = format!("name: {name}, {command}, async: 600, poll: 0, register: {name}");
        self.line(place.depth, format!("- {{ {start} }}"));
        let job = format!("jid: '{{{{ {name}.ansible_job_id }}}}'");
        let wait = "register: job, until: job.finished, retries: 9999, delay: 0.05";
        self.line(place.depth, format!("- {{ async_status: {{ {job} }}, {wait} }}"));
        if self.random.bool() {
            self.line(place.depth, format!("- async_status: {{ {job}, mode: cleanup }}"));
        }
    }

    fn chance(&mut self, place: Place) {
        let name = self.new_task(place, false);
        let file = format!("scratch/{name}.{{{{ here }}}}");
        self.line(place.depth, format!("- set_fact: {{ {name}: '{{{{ 999999999 | random }}}}' }}"));
        self.line(
            place.depth,
            format!("- copy: {{ content: '{{{{ {name} }}}}', dest: '{file}' }}"),
        );
        let seen = format!("$(grep -c {{{{ {name} }}}} {file})");
        let command = self.shell(&name, "", &seen, false, place);
        self.line(place.depth, format!("- {{ name: {name}, {command} }}"));
    }

    fn include(&mut self, place: Place) {
        let name = self.new_task(place, false);
        let command = self.shell(&name, ".{{ item }}", "included", false, place);
        let task = format!("- {{ name: {name}, {command} }}");
        self.playbook.included.push((format!("{name}.yml"), task));
        self.line(place.depth, format!("- {{ include_tasks: {name}.yml, loop: [x, y] }}"));
    }

    fn new_task(&mut self, place: Place, is_once: bool) -> String {
        let (name, blocks) =
            (format!("t{}", self.playbook.tasks.len()), Vec::from_iter(place.block));
        let task = Task { name: name.clone(), is_once, is_handler: false, blocks };
        self.playbook.tasks.push(task);
        name
    }

    /// The part of the file's name by which the handler finds it, and the keyword; or nothing.
    fn notification(&mut self) -> (String, String) {
        match self.random.choice(&self.handlers).filter(|_| self.random.bool()) {
            Some(handler) => (format!(".{handler}"), format!(", notify: {handler}")),
            None => Default::default(),
        }
    }

    fn shell(&mut self, name: &str, part: &str, value: &str, is_once: bool, at: Place) -> String {
        let (host, hosts) = match is_once {
            true => ("all", &["all"][..]),
            false => ("{{ inventory_hostname }}", &HOSTS[..]),
        };
        if !at.is_rescuable {
            self.playbook.faults.extend(hosts.iter().map(|host| format!("{name}.{host}")));
        }
        let fault =
            format!("if [ -e faults/{name}.{host} ]; then rm faults/{name}.{host}; exit 1; fi");
        format!("shell: '{fault}; echo {value} >>out/{name}{part}.{{{{ batch }}}}-{host}'")
    }

    fn line(&mut self, depth: usize, text: String) {
        self.playbook.lines.push(format!("{}{text}", "  ".repeat(depth + 1)));
    }
}
