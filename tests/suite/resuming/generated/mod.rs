//! A resumed run ends as an undisturbed one does, or stops and says what differs.
//!
//! Each round takes a generated playbook through commands that fail once and signals at random
//! points, and compares it with an undisturbed run. The seed fixes all but the signals' exact moments.

mod playbook;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;

use self::playbook::{Playbook, Task};
use super::{RUN, assert_spool_empties, signal};
use crate::site::Site;

const SEEDS_IN_CI: Range<u64> = 0..32;
const ROUNDS_PER_PLAYBOOK: u64 = 4;
const MAX_INVOCATIONS: usize = 20;
const SIGNALS: [Signal; 4] = [Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT];
const STOP: &str = "stopped, because the resume differs from the run";

/// The lines of each file in `out`.
type EndState = BTreeMap<String, Vec<String>>;

/// `MUSTER_SEEDS=0..2000` chooses the rounds.
#[test]
fn a_resumed_run_ends_as_an_undisturbed_one_or_says_what_differs() {
    let seeds = std::env::var("MUSTER_SEEDS").map_or(SEEDS_IN_CI, |range| {
        let (start, end) = range.split_once("..").expect("MUSTER_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (mut signals, mut failures, mut stops, mut failed_seeds) = (0, 0, 0, Vec::new());
    let mut reference = Reference::of(seeds.start / ROUNDS_PER_PLAYBOOK);
    for seed in seeds.clone() {
        if seed > seeds.start && seed % ROUNDS_PER_PLAYBOOK == 0 {
            reference = Reference::of(seed / ROUNDS_PER_PLAYBOOK);
        }
        match std::panic::catch_unwind(|| Round::play(seed, &reference)) {
            Ok(round) => {
                signals += round.signals;
                failures += round.failures();
                stops += usize::from(round.has_stopped);
            }
            Err(_) => failed_seeds.push(seed),
        }
    }
    println!(
        "seeds {seeds:?}: {signals} signals, {failures} failures, {stops} rounds that stopped"
    );
    assert_eq!(failed_seeds, [] as [u64; 0], "the rounds with these seeds failed");
}

/// A playbook, and its undisturbed run.
struct Reference {
    playbook: Playbook,
    end_state: EndState,
    lines_printed: usize,
}

impl Reference {
    fn of(seed: u64) -> Self {
        let playbook = Playbook::generate(&mut Rng::with_seed(seed));
        let site = playbook.site();
        let lines_printed = site.run(RUN).succeeded().lines().count();
        Self { playbook, end_state: end_state(&site), lines_printed }
    }
}

struct Round<'a> {
    seed: u64,
    playbook: &'a Playbook,
    undisturbed: &'a EndState,
    site: Site,
    faults: BTreeSet<String>,
    /// The output of all the invocations so far.
    said: String,
    signals: usize,
    has_stopped: bool,
}

impl<'a> Round<'a> {
    fn play(seed: u64, reference: &'a Reference) -> Self {
        let Reference { playbook, end_state: undisturbed, lines_printed } = reference;
        let random = &mut Rng::with_seed(!seed);
        let faults = (0..random.usize(..4)).filter_map(|_| random.choice(&playbook.faults));
        let faults: BTreeSet<_> = faults.cloned().collect();
        let site = playbook.site();
        faults.iter().for_each(|fault| site.write(&format!("faults/{fault}"), ""));
        let said = String::new();
        let mut round = Self {
            seed,
            playbook,
            site,
            undisturbed,
            faults,
            said,
            signals: 0,
            has_stopped: false,
        };
        round.go_on_to_success(random, *lines_printed);
        round.compare();
        assert_spool_empties(&round.site);
        round
    }

    /// `length` is the number of lines that a whole run prints.
    fn go_on_to_success(&mut self, random: &mut Rng, length: usize) {
        let signals = random.usize(usize::from(self.faults.is_empty())..4);
        for invocation in 0..MAX_INVOCATIONS {
            let arguments = match (invocation, self.has_stopped) {
                (0, _) => RUN,
                (_, false) => "resume",
                (_, true) => "resume --accept-changes",
            };
            let disturbance = (self.signals < signals).then(|| Disturbance {
                after_lines: random.usize(1..=length),
                and_after: Duration::from_micros(random.u64(..10_000)),
                signal: random.choice(SIGNALS).unwrap(),
            });
            let (succeeded, said) = self.sit(arguments, disturbance);
            let (said, difference) = said.split_once(STOP).unwrap_or((&said, ""));
            self.said += &format!("\n$ muster {arguments}\n{said}");
            if succeeded || said.contains("succeeded, so there is nothing to resume") {
                return;
            }
            if !difference.is_empty() {
                self.check_stop(difference);
            }
        }
        self.check(false, "the run never succeeded");
    }

    fn sit(&mut self, arguments: &str, disturbance: Option<Disturbance>) -> (bool, String) {
        let (output, input) = std::io::pipe().unwrap();
        let mut command = self.site.command(arguments);
        let mut child = command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        drop(command);
        let (mut output, mut said) = (BufReader::new(output), String::new());
        if let Some(disturbance) = disturbance
            && (0..disturbance.after_lines).all(|_| output.read_line(&mut said).unwrap() > 0)
        {
            std::thread::sleep(disturbance.and_after);
            signal(&child, disturbance.signal);
            self.signals += 1;
        }
        output.read_to_string(&mut said).unwrap();
        (child.wait().unwrap().success(), said)
    }

    /// Only a host that fell behind is a reason to stop, and the stop comes before any harm.
    fn check_stop(&mut self, difference: &str) {
        self.check(self.failures() > 0, &format!("it stopped without a reason{difference}"));
        self.check(!self.has_stopped, &format!("it stopped in spite of consent{difference}"));
        self.check(difference.contains("already ran"), &format!("it named no task{difference}"));
        for (file, lines) in end_state(&self.site) {
            let is_repeated = lines.len() > self.undisturbed.get(&file).map_or(1, Vec::len);
            let is_excused = self.task_of(&file).is_handler || self.was_named(&file);
            self.check(!is_repeated || is_excused, &format!("{file} ran again before the stop"));
        }
        self.said += &format!("{STOP}{difference}");
        self.has_stopped = true;
    }

    fn compare(&self) {
        let resumed = end_state(&self.site);
        for file in BTreeSet::from_iter(resumed.keys().chain(self.undisturbed.keys())) {
            let [expected, found] = [self.undisturbed, &resumed]
                .map(|state| state.get(file).map_or(&[][..], Vec::as_slice));
            let problem = format!("{file} is {found:?}, and {expected:?} when undisturbed");
            let is_named = self.failures() > 0 && self.was_named(file);
            // What the operator has accepted may differ, and so may whatever reads that.
            let Task { is_once, is_handler, .. } = *self.task_of(file);
            let may_differ = self.has_stopped && (is_named || is_once || is_handler);
            self.check(found.last() == expected.last() || may_differ, &problem);
            let may_repeat = is_named && (found.len() > expected.len() || self.has_stopped);
            self.check(found.len() == expected.len() || may_repeat, &problem);
        }
    }

    /// Whether a resume has said that the file's task runs again, or differs.
    fn was_named(&self, file: &str) -> bool {
        let (task, host) = (self.task_of(file), file.rsplit_once('-').unwrap().1);
        let names_it = |notice: &str| {
            notice.contains(&format!("'{}' (", task.name))
                && ["again", "already ran"].iter().any(|words| notice.contains(words))
        };
        let restarts_it = |notice: &str| {
            let Some((block, rest)) = notice.split_once(" starts again from its top on ") else {
                return false;
            };
            let hosts = rest.split_once(':').unwrap().0;
            task.blocks.iter().any(|line| block.contains(&format!("play.yml:{line}:")))
                && (hosts.contains(host) || (host == "all" && !task.is_once))
        };
        self.said.lines().any(|line| names_it(line) || restarts_it(line))
    }

    fn task_of(&self, file: &str) -> &Task {
        let name = file.split_once('.').unwrap().0;
        self.playbook.tasks.iter().find(|task| task.name == name).unwrap()
    }

    fn failures(&self) -> usize {
        self.faults.iter().filter(|it| !self.site.path(&format!("faults/{it}")).exists()).count()
    }

    #[track_caller]
    fn check(&self, holds: bool, problem: &str) {
        let Self { seed, playbook, faults, said, .. } = self;
        assert!(holds, "seed {seed}: {problem}\nfaults: {faults:?}\n{}\n{said}", playbook.text());
    }
}

struct Disturbance {
    after_lines: usize,
    and_after: Duration,
    signal: Signal,
}

fn end_state(site: &Site) -> EndState {
    let files = fs::read_dir(site.path("out")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    // A module's staged file, which a job that outlives its controller may just be writing.
    let names = names.filter(|name| !name.starts_with('.'));
    let lines = |name: &str| site.read(&format!("out/{name}")).lines().map(String::from).collect();
    names.map(|name| (name.clone(), lines(&name))).collect()
}
