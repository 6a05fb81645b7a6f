//! `vars_prompt` and `--step`.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Run;
use super::execution::if_written;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::Event;
use crate::playbook::{Located, Play, Prompt};
use crate::template::ReplayLog;
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, PlayLayers, Stack, TaskLayers};

impl Run {
    /// Adds the answers to the play's variables.
    pub(super) async fn ask_prompts(
        &self,
        play: &Play,
        layers: &mut PlayLayers,
        replay_log: &Arc<dyn ReplayLog>,
    ) -> Result<()> {
        if play.prompts.is_empty() {
            return Ok(());
        }
        let mut known = layers.clone();
        play.found.add_to(&mut known);
        let stack = self
            .variables()
            .stack(&known, &TaskLayers::default(), None)?
            .with_replay_log(replay_log.clone());
        let mut answers = Layer::default();
        for prompt in &play.prompts {
            let name = prompt.name.render(&stack.renderer())?.to_string();
            if !self.variables().is_extra(&name) {
                let answer = self.answer(prompt, &name, &stack, &**replay_log).await?;
                answers.set(Text::trusted(name), answer, Some(&prompt.name.position));
            }
        }
        layers.vars.push(Arc::new(answers));
        Ok(())
    }

    async fn answer(
        &self,
        prompt: &Prompt,
        name: &str,
        stack: &Stack,
        replay_log: &dyn ReplayLog,
    ) -> Result<Value> {
        let renderer = stack.renderer();
        let value = |keyword: &Option<Located>| {
            keyword.as_ref().map(|value| value.render(&renderer)).transpose()
        };
        let flag = |keyword| if_written(keyword, Located::flag, &renderer);
        let default = value(&prompt.default)?;
        let mut question =
            value(&prompt.prompt)?.map_or_else(|| name.to_owned(), |text| text.to_string());
        if let Some(default) = &default {
            question += &format!(" [{default}]");
        }
        question.push_str(": ");

        let (hidden, confirm) =
            (flag(&prompt.private)? != Some(false), flag(&prompt.confirm)? == Some(true));
        // A hidden answer is a password, which a resumed run asks for again.
        let topic = vec!["prompt", name].into();
        let typed = match replay_log.recall(&topic, &Value::Null) {
            Some(earlier) => Some(earlier.to_string()),
            None => self.ask_confirmed(&question, hidden, confirm).await.inspect(|typed| {
                if !hidden {
                    replay_log.record(&topic, &Value::Null, &typed.as_str().into());
                }
            }),
        };
        if hidden && !self.operator.has_interrupted() {
            let hint = format!("resume on a terminal, or with -e {name}=VALUE");
            require_hidden_answer_again(replay_log, name, typed.is_some())
                .map_err(|error| error.at(&prompt.name.position).hint(hint))?;
        }
        let answer = match typed.filter(|typed| !typed.is_empty() || default.is_none()) {
            Some(typed) if flag(&prompt.is_unsafe)? == Some(true) || prompt.encrypt.is_some() => {
                typed.into()
            }
            Some(typed) => Value::authored(&typed, &prompt.name.position),
            None => default.unwrap_or_else(|| "None".into()),
        };
        let Some(scheme) = value(&prompt.encrypt)? else {
            return Ok(answer);
        };
        let inputs = Map::new()
            .with("secret", answer)
            .with("scheme", scheme)
            .with("salt", value(&prompt.salt)?)
            .with("size", value(&prompt.salt_size)?);
        let hashing =
            Text::trusted("secret | string | password_hash(scheme, salt=salt, salt_size=size)");
        let renderer = stack.with(&Arc::new(Layer::from_map(&inputs, None))).into_renderer();
        renderer.expression(&hashing).map_err(|error| error.diagnostic.at(&prompt.name.position))
    }

    async fn ask_confirmed(&self, question: &str, hidden: bool, confirm: bool) -> Option<String> {
        loop {
            let Some(first) = self.operator.ask(question, hidden).await else {
                diagnostic::warn(Diagnostic::new(
                    "Not prompting as we are not in interactive mode",
                ));
                return None;
            };
            if !confirm
                || first == self.operator.ask(&format!("confirm {question}"), hidden).await?
            {
                return Some(first);
            }
            self.operator.tell(&Event::Note("***** VALUES ENTERED DO NOT MATCH ****"));
        }
    }

    /// Whether the task is to run; with `--step`, the operator decides.
    pub(super) async fn may_step(&self, title: &str) -> Result<bool> {
        if !self.stepping.load(Ordering::Relaxed) {
            return Ok(true);
        }
        let question = format!("Perform task: TASK: {title} (N)o/(y)es/(c)ontinue: ");
        let Some(answer) = self.operator.ask_even_a_pipe(&question).await else {
            return if self.operator.has_interrupted() {
                Ok(false)
            } else {
                Err(Diagnostic::new("--step needs an answer, but the input has ended"))
            };
        };
        let answer = answer.trim().to_lowercase();
        let carry_on = matches!(answer.as_str(), "c" | "continue");
        self.stepping.store(!carry_on, Ordering::Relaxed);
        Ok(carry_on || matches!(answer.as_str(), "y" | "yes"))
    }
}

/// The journal keeps only the fact of a hidden answer. A resume must not go on with a default
/// instead.
pub fn require_hidden_answer_again(
    replay_log: &dyn ReplayLog,
    name: &str,
    is_given: bool,
) -> Result<()> {
    let topic = vec!["hidden answer", name].into();
    match (replay_log.recall(&topic, &Value::Null), is_given) {
        (None, true) => replay_log.record(&topic, &Value::Null, &true.into()),
        (Some(_), false) => {
            let problem =
                format!("the run was given a hidden answer for '{name}', which is not kept");
            return Err(Diagnostic::new(problem));
        }
        _ => {}
    }
    Ok(())
}
