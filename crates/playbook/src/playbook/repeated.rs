//! Dependencies that a role has brought in already. Each mention of a role has its own copy of the
//! tasks, which runs only on hosts that skipped the earlier ones; so where roles share many
//! dependencies, the copies double with each role. These are read only if a host needs them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::role::Dependencies;
use super::{Context, Handler, Reader, Step};
use crate::diagnostic::Result;
use crate::journal::identity::Occurrences;
use crate::value::Text;

/// Fewer copies of roles than this are simply read again.
const MANY_COPIES: usize = 32;

pub struct Repeated {
    dependencies: Arc<Dependencies>,
    context: Context,
    /// As the reader had them, so that the tasks get the identities that they would have had.
    tasks_read: Occurrences,
    known: KnownCopies,
    first: Arc<FirstCopy>,
}

/// By the address of the dependencies.
#[derive(Clone, Default)]
pub(super) struct KnownCopies(Arc<HashMap<usize, Arc<FirstCopy>>>);

struct FirstCopy {
    /// Keeps the address from being used again.
    _dependencies: Arc<Dependencies>,
    tasks: Occurrences,
    /// The identities of the roles that have tasks.
    roles: HashSet<Text>,
}

impl Repeated {
    /// A host that has done all these has nothing to do here.
    pub fn roles(&self) -> impl Iterator<Item = &Text> {
        self.first.roles.iter()
    }
}

impl Reader<'_> {
    pub fn read_repeated(&mut self, repeated: &Repeated) -> Result<Vec<Step>> {
        self.tasks_read = repeated.tasks_read.clone();
        self.known_copies = repeated.known.clone();
        self.each_dependency(&repeated.dependencies, &repeated.context, &mut Vec::new())
    }

    pub(super) fn dependency_steps(
        &mut self,
        dependencies: &Arc<Dependencies>,
        context: &Context,
        handlers: &mut Vec<Handler>,
    ) -> Result<Vec<Step>> {
        let has_templated_tag = context.keywords.tags.iter().any(|tag| tag.contents().unrendered);
        if !self.project.defers_repeats || dependencies.copies < MANY_COPIES || has_templated_tag {
            return self.each_dependency(dependencies, context, handlers);
        }
        let address = Arc::as_ptr(dependencies).addr();
        if let Some(first) = self.known_copies.0.get(&address).cloned() {
            let tasks_read = self.tasks_read.among(&first.tasks);
            self.tasks_read.add(&first.tasks);
            let (dependencies, context, known) =
                (dependencies.clone(), context.clone(), self.known_copies.clone());
            return Ok(vec![Step::Repeated(Arc::new(Repeated {
                dependencies,
                context,
                tasks_read,
                known,
                first,
            }))]);
        }
        // Handlers and imported roles join the play, and a templated name may differ in each copy.
        let side_effects = |reader: &Self, handlers: &[Handler]| {
            (handlers.len(), reader.found.roles.len(), reader.templated_names.get())
        };
        let (tasks_before, before) = (self.tasks_read.clone(), side_effects(self, handlers));
        let steps = self.each_dependency(dependencies, context, handlers)?;
        let mut roles = HashSet::new();
        if side_effects(self, handlers) == before
            && run_once(dependencies, &mut HashSet::new(), &mut roles)
        {
            let tasks = self.tasks_read.since(&tasks_before);
            let first = FirstCopy { _dependencies: dependencies.clone(), tasks, roles };
            Arc::make_mut(&mut self.known_copies.0).insert(address, Arc::new(first));
        }
        Ok(steps)
    }

    fn each_dependency(
        &mut self,
        dependencies: &Dependencies,
        context: &Context,
        handlers: &mut Vec<Handler>,
    ) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for role in &dependencies.direct {
            steps.extend(self.role_steps(role, context, handlers)?);
        }
        Ok(steps)
    }
}

/// Whether none of them, at any depth, allows duplicates. Adds those that have tasks to `roles`.
fn run_once(
    dependencies: &Arc<Dependencies>,
    visited: &mut HashSet<usize>,
    roles: &mut HashSet<Text>,
) -> bool {
    !visited.insert(Arc::as_ptr(dependencies).addr())
        || dependencies.direct.iter().all(|role| {
            if role.tasks.is_some() || role.validation.is_some() {
                roles.insert(role.identity.clone());
            }
            !role.allow_duplicates && run_once(&role.dependencies, visited, roles)
        })
}
