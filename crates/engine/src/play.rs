//! A play: its hosts, cut into batches.

use std::sync::Arc;

use super::Run;
use super::batch::{Batch, PlayOptions, Strategy};
use super::execution::if_written;
use super::steps::ExecutionPath;
use crate::diagnostic::{Diagnostic, Result};
use crate::event::Event;
use crate::journal::identity::Key;
use crate::playbook::{Located, Play};
use crate::template::{Renderer, ReplayLog, never_reread};
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, PlayLayers, Stack, TaskLayers, Variables};

pub enum AfterPlay {
    NextPlay,
    /// Every host of a batch failed, or the operator interrupted.
    Stop,
    TooManyFailed,
}

/// A play's own keywords, rendered.
pub struct RenderedPlay {
    pub name: String,
    pub patterns: Vec<String>,
    /// Has the play's variables, and no host's.
    stack: Stack,
}

impl RenderedPlay {
    pub fn of(play: &Play, own_layers: &PlayLayers, variables: &Arc<Variables>) -> Result<Self> {
        Self::recorded(play, own_layers, variables, None)
    }

    fn recorded(
        play: &Play,
        own_layers: &PlayLayers,
        variables: &Arc<Variables>,
        replay_log: Option<Arc<dyn ReplayLog>>,
    ) -> Result<Self> {
        variables.enter_playbook_folder(&play.folder);
        let mut layers = own_layers.clone();
        play.found.add_to(&mut layers);
        let mut stack = variables.stack(&layers, &TaskLayers::default(), None)?;
        if let Some(replay_log) = replay_log {
            stack = stack.with_replay_log(replay_log);
        }
        let renderer = stack.renderer();
        let hosts = play.hosts.render(&renderer)?;
        let patterns: Vec<_> = hosts.one_or_many().iter().map(Value::to_string).collect();
        let name = match &play.name {
            Some(name) => name.render(&renderer).unwrap_or_else(|_| name.value.clone()).to_string(),
            None => patterns.join(","),
        };
        Ok(Self { name, patterns, stack })
    }

    fn name_variable(&self) -> Map {
        // Braces in the rendered name may have come from a node.
        Map::new().with("ansible_play_name", never_reread(&Text::trusted(&*self.name).into()))
    }

    /// What the play's keywords and tags are rendered with, once its hosts are known.
    pub fn renderer(&self, hosts: &[Text]) -> Renderer {
        let mut magic = self.name_variable();
        let hosts: Value = hosts.iter().collect();
        let lists =
            ["ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch", "play_hosts"];
        magic.extend(lists.map(|name| (name, &hosts)));
        self.stack.with(&Arc::new(Layer::from_map(&magic, None))).into_renderer()
    }
}

impl Run {
    pub(super) async fn play(self: &Arc<Self>, play: Arc<Play>) -> Result<AfterPlay> {
        let known_by = Key::default().then_value(&play.name.as_ref().unwrap_or(&play.hosts).value);
        let key = self.plays_started.lock().distinct(known_by);
        let replay_log: Arc<dyn ReplayLog> = self.journal.step(key, false, false);
        let mut layers = play.layers.clone();
        self.variables().enter_playbook_folder(&play.folder);
        self.ask_prompts(&play, &mut layers, &replay_log).await?;
        let rendered =
            RenderedPlay::recorded(&play, &layers, self.variables(), Some(replay_log.clone()))?;
        let RenderedPlay { name, patterns, .. } = &rendered;
        let selected =
            self.variables().inventory().select_list(patterns.iter().map(String::as_str));
        let mut hosts = selected.map_err(|error| error.at(&play.hosts.position))?;
        layers.magic.push(Arc::new(Layer::from_map(&rendered.name_variable(), None)));
        let all_hosts = Arc::new(Vec::from_iter(hosts.iter().map(Value::from)).into());
        let renderer = rendered.renderer(&hosts);
        put_in_order(&mut hosts, play.order.as_ref(), &renderer, &*replay_log)?;
        let options = self.play_options(&play, &renderer)?;
        let sizes = batch_sizes(play.serial.as_ref(), hosts.len(), &renderer)?;
        let check_mode = self.options.invocation.check_mode;
        let describe = &|| super::description::of_play(&play, name, patterns, check_mode);
        if hosts.is_empty() {
            self.operator.tell(&Event::PlayStarted { name, describe });
            self.operator.tell(&Event::NoHostsMatched);
        }

        let mut waiting = &hosts[..];
        for (index, size) in sizes.into_iter().enumerate() {
            let (hosts, rest) = waiting.split_at(size);
            waiting = rest;
            self.operator.tell(&Event::PlayStarted { name, describe });
            let batch = Batch::new(self, &play, layers.clone(), options, hosts, &all_hosts);
            batch.run(ExecutionPath::of_batch(key, index), &renderer).await?;
            let ending = batch.conclude();
            if self.operator.has_interrupted() {
                return Ok(AfterPlay::Stop);
            }
            if let Some(after) = ending {
                return Ok(after);
            }
        }
        Ok(AfterPlay::NextPlay)
    }

    fn play_options(&self, play: &Play, renderer: &Renderer) -> Result<PlayOptions> {
        let config = &self.variables().config;
        let flag = |keyword| if_written(keyword, Located::flag, renderer);
        let text = |keyword| if_written(keyword, Located::text, renderer);
        let name = text(&play.strategy)?.unwrap_or_else(|| config.strategy.clone());
        let position = play.strategy.as_ref().map_or(&play.position, |written| &written.position);
        let strategy = Strategy::named(&name).map_err(|error| error.at(position))?;
        let percentage = |text: String| {
            text.trim().trim_end_matches('%').parse().map_err(|_| {
                Diagnostic::syntax(
                    format!("'max_fail_percentage' must be a number, not '{text}'"),
                    &play.position,
                )
            })
        };
        Ok(PlayOptions {
            strategy,
            gather_facts: flag(&play.gather_facts)?,
            force_handlers: flag(&play.force_handlers)?.unwrap_or(config.force_handlers),
            max_fail_percentage: text(&play.max_fail_percentage)?.map(percentage).transpose()?,
        })
    }
}

fn put_in_order(
    hosts: &mut [Text],
    order: Option<&Located>,
    renderer: &Renderer,
    replay_log: &dyn ReplayLog,
) -> Result<()> {
    let Some(order) = order else {
        return Ok(());
    };
    match order.text(renderer)?.as_deref() {
        None | Some("inventory") => {}
        Some("reverse_inventory") => hosts.reverse(),
        Some("sorted") => hosts.sort_by(|left, right| left.cmp(right)),
        Some("reverse_sorted") => hosts.sort_by(|left, right| right.cmp(left)),
        Some("shuffle") => {
            let question = "shuffle".into();
            let seed = replay_log.recall(&question, &Value::Null).and_then(|seed| seed.as_int());
            let seed = seed.unwrap_or_else(|| {
                let seed = fastrand::i64(..);
                replay_log.record(&question, &Value::Null, &seed.into());
                seed
            });
            hosts.sort_by_cached_key(|host| {
                Key::default().then(seed.to_be_bytes()).then(&**host).number()
            });
        }
        Some(other) => {
            return Err(Diagnostic::options(format!(
                "invalid 'order' specified for inventory hosts: {other}"
            ))
            .at(&order.position)
            .hint("use inventory, reverse_inventory, sorted, reverse_sorted or shuffle"));
        }
    }
    Ok(())
}

fn batch_sizes(serial: Option<&Located>, hosts: usize, renderer: &Renderer) -> Result<Vec<usize>> {
    let Some(serial) = serial else {
        return Ok(split(&[], hosts));
    };
    let value = serial.render(renderer)?;
    let entries = value.one_or_many().iter().filter(|entry| !entry.is_null() && !entry.is_omit());
    let wanted = entries.map(|entry| {
        batch_size(&entry.to_string(), hosts).ok_or_else(|| {
            let message = format!("'serial' takes whole numbers and percentages, not '{entry}'");
            Diagnostic::syntax(message, &serial.position)
        })
    });
    Ok(split(&wanted.collect::<Result<Vec<_>>>()?, hosts))
}

/// Zero means all that are left. A percentage rounds down, but never to nothing.
fn batch_size(entry: &str, hosts: usize) -> Option<usize> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    Some(match entry.strip_suffix('%') {
        // In Ansible's order of operations, whose rounding decides the edge cases.
        Some(percentage) => ((number(percentage)? / 100.0 * hosts as f64) as usize).max(1),
        None => number(entry)? as usize,
    })
}

/// The last wanted size repeats until no host is left.
fn split(wanted: &[usize], mut left: usize) -> Vec<usize> {
    let mut sizes = Vec::new();
    while left > 0 {
        let size = wanted.get(sizes.len()).or(wanted.last()).copied().unwrap_or(0);
        let size = if size == 0 { left } else { size.min(left) };
        sizes.push(size);
        left -= size;
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_cuts_hosts_into_batches() {
        let table: [(&[&str], usize, &[usize]); 8] = [
            (&[], 3, &[3]),
            (&["2"], 5, &[2, 2, 1]),
            (&["20%"], 11, &[2, 2, 2, 2, 2, 1]),
            (&["1%"], 2, &[1, 1]),
            (&["1", "50%"], 6, &[1, 3, 2]),
            (&["1", "0"], 4, &[1, 3]),
            (&["-1"], 4, &[4]),
            (&["3"], 0, &[]),
        ];
        for (serial, hosts, expected) in table {
            let wanted: Vec<_> =
                serial.iter().map(|entry| batch_size(entry, hosts).unwrap()).collect();
            assert_eq!(split(&wanted, hosts), expected, "{serial:?} of {hosts}");
        }
        assert_eq!(batch_size("half", 4), None);
    }
}
