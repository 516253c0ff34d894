//! Executable graphs: copies whose shape is fixed, and whose nodes' parameters may still change.

use std::collections::{BTreeSet, HashMap};

use super::run::Branches;
use super::{Action, Graphs, invalid, missing};
use crate::device::Served;
use crate::protocol::{Code, Handle, NodeKind, Update, UpdateResult};

pub struct Executable {
    source: Handle,
    pub steps: Vec<Step>,
    pub flags: u64,
    pub branches: Branches,
}

/// A node, in a list in which it follows all that it depends on.
pub struct Step {
    /// The node of the graph that was instantiated.
    node: Handle,
    pub action: Action,
    pub tag: u64,
    /// Indices in the same list.
    pub after: Vec<usize>,
    pub is_enabled: bool,
    /// Those of a child graph.
    pub inner: Vec<Step>,
}

const SUCCESS: Update = Update { result: UpdateResult::Success, node: 0 };

impl Executable {
    fn step(&mut self, node: Handle) -> Served<&mut Step> {
        let step = self.steps.iter_mut().find(|step| step.node == node);
        step.ok_or_else(|| invalid("the node is not of the graph that was instantiated"))
    }
}

fn compare(old: &[Step], new: &[Step]) -> Update {
    if old.len() != new.len() {
        return Update { result: UpdateResult::ShapeChanged, node: 0 };
    }
    let differences = old.iter().zip(new).map(|(old, new)| match () {
        _ if old.after != new.after => Update { result: UpdateResult::ShapeChanged, node: new.node },
        _ if old.action.kind() != new.action.kind() => {
            Update { result: UpdateResult::KindChanged, node: new.node }
        }
        _ => compare(&old.inner, &new.inner),
    });
    differences.into_iter().find(|update| update.result != UpdateResult::Success).unwrap_or(SUCCESS)
}

/// For lists that compare as equal.
fn take_parameters(old: &mut [Step], new: Vec<Step>) {
    for (old, new) in old.iter_mut().zip(new) {
        (old.action, old.tag) = (new.action, new.tag);
        take_parameters(&mut old.inner, new.inner);
    }
}

impl Graphs {
    pub fn instantiate(&mut self, source: Handle, flags: u64) -> Served<Handle> {
        let steps = self.steps_of(source)?;
        if steps.iter().any(|step| step.action.manages_memory())
            && self.executables.values().any(|other| other.source == source)
        {
            let reason = "a graph that allocates or frees memory can have only one executable at a time";
            return Err(Code::NOT_SUPPORTED.because(reason).into());
        }
        let handle = self.new_handle();
        self.executables.insert(handle, Executable { source, steps, flags, branches: Branches::default() });
        Ok(handle)
    }

    /// Its launches go on.
    pub fn destroy_executable(&mut self, handle: Handle) -> Served {
        self.executable(handle)?;
        self.executables.remove(&handle);
        Ok(())
    }

    pub fn executable_flags(&mut self, handle: Handle) -> Served<u64> {
        Ok(self.executable(handle)?.flags)
    }

    /// Takes the parameters of a graph of the same shape. Any other changes nothing.
    pub fn update(&mut self, handle: Handle, graph: Handle) -> Served<Update> {
        let new = self.steps_of(graph)?;
        let old = &mut self.executable(handle)?.steps;
        let update = compare(old, &new);
        if update.result == UpdateResult::Success {
            take_parameters(old, new);
        }
        Ok(update)
    }

    /// Whether a node runs, for the caller to read or to change.
    pub fn switch_of(&mut self, executable: Handle, node: Handle) -> Served<&mut bool> {
        let step = self.executable(executable)?.step(node)?;
        match step.action.kind() {
            NodeKind::Kernel | NodeKind::Copy | NodeKind::Fill => Ok(&mut step.is_enabled),
            _ => Err(invalid("only a kernel, a copy or a fill can be disabled")),
        }
    }

    pub(super) fn set_step(&mut self, executable: Handle, node: Handle, action: Action, tag: u64) -> Served {
        let inner = self.inner_steps(&action)?;
        self.discard(0, action.clone());
        let step = self.executable(executable)?.step(node)?;
        action.check_replaces(&step.action)?;
        if compare(&step.inner, &inner).result != UpdateResult::Success {
            return Err(Code::UPDATE_FAILURE.because("the new child graph has another shape").into());
        }
        take_parameters(&mut step.inner, inner);
        (step.action, step.tag) = (action, tag);
        Ok(())
    }

    pub(super) fn executable(&mut self, handle: Handle) -> Served<&mut Executable> {
        self.executables.get_mut(&handle).ok_or_else(|| missing("executable graph"))
    }

    fn inner_steps(&self, action: &Action) -> Served<Vec<Step>> {
        if let Action::Child(child) = *action { self.steps_of(child) } else { Ok(Vec::new()) }
    }

    /// Of the nodes that are ready, the oldest comes first.
    fn steps_of(&self, graph: Handle) -> Served<Vec<Step>> {
        let graph = self.graph(graph)?;
        let mut dependents = HashMap::<_, Vec<_>>::new();
        for (&handle, node) in graph {
            node.after.iter().for_each(|&earlier| dependents.entry(earlier).or_default().push(handle));
        }
        let mut awaited: HashMap<_, _> =
            graph.iter().map(|(&handle, node)| (handle, node.after.len())).collect();
        let mut ready: BTreeSet<_> = graph.keys().copied().filter(|handle| awaited[handle] == 0).collect();
        let (mut steps, mut indices) = (Vec::new(), HashMap::new());
        while let Some(handle) = ready.pop_first() {
            let node = &graph[&handle];
            indices.insert(handle, steps.len());
            steps.push(Step {
                node: handle,
                action: node.action.clone(),
                tag: node.tag,
                after: node.after.iter().map(|earlier| indices[earlier]).collect(),
                is_enabled: true,
                inner: self.inner_steps(&node.action)?,
            });
            for later in dependents.remove(&handle).unwrap_or_default() {
                if *awaited.entry(later).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.insert(later);
                }
            }
        }
        if steps.len() == graph.len() { Ok(steps) } else { Err(invalid("the graph's edges form a cycle")) }
    }
}
