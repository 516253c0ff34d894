//! Graphs: work that is recorded once, with its dependencies, and launched many times.
//!
//! A node's work comes from the calls that put the same work on a stream: either that stream is being captured
//! (`capture`), or it is the draft stream, whose latest work becomes an explicit node. `executable` fixes a graph,
//! and `run` deals its nodes out to streams of their own, so that nothing but the edges orders them.

mod capture;
mod executable;
mod inquiry;
mod run;

use std::collections::{BTreeMap, HashMap};

use super::backlog::Work;
use super::{Device, Failure, Served};
use crate::protocol::{Code, EventHandle, Handle, NodeKind};
pub use capture::CapturedEvent;

/// Far from the handles of streams and events.
const FIRST_HANDLE: Handle = 2 << 32;

#[derive(Clone)]
pub enum Action {
    Empty,
    Work(Work),
    Record(EventHandle),
    Wait(EventHandle),
    /// A graph that the node owns.
    Child(Handle),
}

#[derive(Clone)]
struct Node {
    action: Action,
    /// The call that gave it its action.
    tag: u64,
    after: Vec<Handle>,
    /// The node that it is a clone of, or 0.
    original: Handle,
}

/// The nodes by their handles, which rise in the order of creation.
type Graph = BTreeMap<Handle, Node>;

#[derive(Default)]
pub struct Graphs {
    handles: u64,
    graphs: HashMap<Handle, Graph>,
    /// The graph of each node.
    homes: HashMap<Handle, Handle>,
    /// The latest action on each thread's draft stream.
    drafts: HashMap<u64, Action>,
    captures: capture::Captures,
    executables: HashMap<Handle, executable::Executable>,
}

impl Action {
    fn kind(&self) -> NodeKind {
        match self {
            Action::Work(Work::Launch(_) | Work::Blas(_)) => NodeKind::Kernel,
            Action::Work(Work::Transfer(transfer)) if transfer.is_fill() => NodeKind::Fill,
            Action::Work(Work::Transfer(_)) => NodeKind::Copy,
            Action::Work(Work::Callback(_)) => NodeKind::Host,
            Action::Work(Work::AllocateAgain(_)) => NodeKind::Allocation,
            Action::Work(Work::Free(_)) => NodeKind::Release,
            Action::Work(Work::Record(_) | Work::Wait(_) | Work::Claim(_)) | Action::Empty => NodeKind::Empty,
            Action::Record(_) => NodeKind::Record,
            Action::Wait(_) => NodeKind::Wait,
            Action::Child(_) => NodeKind::Child,
        }
    }

    fn manages_memory(&self) -> bool {
        matches!(self.kind(), NodeKind::Allocation | NodeKind::Release)
    }

    /// For an action that is to take the place of `old`.
    fn check_replaces(&self, old: &Action) -> Served {
        if self.kind() == old.kind() { Ok(()) } else { Err(invalid("the node is of another type")) }
    }
}

fn invalid(reason: &str) -> Failure {
    Code::INVALID_VALUE.because(reason).into()
}

fn missing(noun: &str) -> Failure {
    let refusal = Code::INVALID_VALUE.because(format!("the {noun} was never created, or has been destroyed"));
    refusal.help("check that the call which makes it succeeded, and destroy it after its last use").into()
}

impl Graphs {
    pub fn create(&mut self) -> Handle {
        let handle = self.new_handle();
        self.graphs.insert(handle, Graph::new());
        handle
    }

    pub fn destroy(&mut self, graph: Handle) -> Served {
        if self.captures.is_into(graph) {
            return Err(Code::ILLEGAL_STATE.because("a capture into the graph has not ended").into());
        }
        let nodes = self.graphs.remove(&graph).ok_or_else(|| missing("graph"))?;
        nodes.into_iter().for_each(|(handle, node)| self.discard(handle, node.action));
        Ok(())
    }

    pub fn duplicate(&mut self, graph: Handle) -> Served<Handle> {
        let originals = self.graph(graph)?.clone();
        if originals.values().any(|node| node.action.manages_memory()) {
            let reason = "a graph that allocates or frees memory cannot be cloned, or be another's child";
            return Err(Code::NOT_SUPPORTED.because(reason).into());
        }
        let clone = self.create();
        let twins: HashMap<_, _> = originals.keys().map(|&original| (original, self.new_handle())).collect();
        for (original, mut node) in originals {
            if let Action::Child(child) = &mut node.action {
                *child = self.duplicate(*child)?;
            }
            node.after.iter_mut().for_each(|earlier| *earlier = twins[earlier]);
            self.insert(clone, twins[&original], Node { original, ..node })?;
        }
        Ok(clone)
    }

    pub fn destroy_node(&mut self, handle: Handle) -> Served {
        let action = self.node(handle)?.action.clone();
        if action.manages_memory() {
            return Err(Code::NOT_SUPPORTED.because("the node allocates or frees memory").into());
        }
        let graph = self.graph_mut(self.homes[&handle])?;
        graph.remove(&handle);
        graph.values_mut().for_each(|node| node.after.retain(|&earlier| earlier != handle));
        self.discard(handle, action);
        Ok(())
    }

    /// Adds or removes the edges from each of `starts` to its partner in `ends`.
    pub fn change_edges(&mut self, graph: Handle, starts: &[Handle], ends: &[Handle], adds: bool) -> Served {
        self.check_members(graph, &[starts, ends].concat())?;
        for (&start, &end) in starts.iter().zip(ends) {
            let after = &mut self.node_mut(end)?.after;
            match (after.contains(&start), adds) {
                _ if start == end => return Err(invalid("a node cannot depend on itself")),
                (true, true) => return Err(invalid("the graph has the edge already")),
                (false, false) => return Err(invalid("the graph has no such edge")),
                (false, true) => after.push(start),
                (true, false) => after.retain(|&earlier| earlier != start),
            }
        }
        Ok(())
    }

    fn add(&mut self, graph: Handle, action: Action, tag: u64, after: Vec<Handle>) -> Served<Handle> {
        self.check_members(graph, &after)?;
        let mut distinct = after.clone();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() < after.len() {
            return Err(invalid("it names a dependency twice"));
        }
        let handle = self.new_handle();
        self.insert(graph, handle, Node { action, tag, after, original: 0 }).map(|()| handle)
    }

    fn insert(&mut self, graph: Handle, handle: Handle, node: Node) -> Served {
        self.graph_mut(graph)?.insert(handle, node);
        self.homes.insert(handle, graph);
        Ok(())
    }

    fn discard(&mut self, node: Handle, action: Action) {
        self.homes.remove(&node);
        if let Action::Child(child) = action {
            // It fails only if the program has destroyed what it did not own.
            let _ = self.destroy(child);
        }
    }

    fn check_members(&self, graph: Handle, nodes: &[Handle]) -> Served {
        let members = self.graph(graph)?;
        match nodes.iter().all(|node| members.contains_key(node)) {
            true => Ok(()),
            false => Err(invalid("it names a node that is not in the graph")),
        }
    }

    fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        FIRST_HANDLE + self.handles
    }

    fn graph(&self, handle: Handle) -> Served<&Graph> {
        self.graphs.get(&handle).ok_or_else(|| missing("graph"))
    }

    fn graph_mut(&mut self, handle: Handle) -> Served<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or_else(|| missing("graph"))
    }

    fn home(&self, node: Handle) -> Served<Handle> {
        self.homes.get(&node).copied().ok_or_else(|| missing("node"))
    }

    fn node(&self, handle: Handle) -> Served<&Node> {
        Ok(&self.graph(self.home(handle)?)?[&handle])
    }

    fn node_mut(&mut self, handle: Handle) -> Served<&mut Node> {
        self.graph_mut(self.home(handle)?)?.get_mut(&handle).ok_or_else(|| missing("node"))
    }
}

impl Device<'_> {
    /// Drafts a node that holds a copy of a graph, or with none an empty node.
    pub fn draft_child(&mut self, graph: Option<Handle>) -> Served {
        let child = graph.map(|graph| self.graphs.duplicate(graph)).transpose()?;
        self.graphs.drafts.insert(self.caller.thread, child.map_or(Action::Empty, Action::Child));
        Ok(())
    }

    pub fn add_node(&mut self, graph: Handle, after: Vec<Handle>) -> Served<Handle> {
        let action = self.take_draft()?;
        self.graphs.add(graph, action, self.caller.tag, after)
    }

    /// Gives a node the draft's action: in its graph, or if `executable` is not null, there alone.
    pub fn set_node(&mut self, executable: Handle, handle: Handle) -> Served {
        let (action, tag) = (self.take_draft()?, self.caller.tag);
        if executable != 0 {
            return self.graphs.set_step(executable, handle, action, tag);
        }
        let node = self.graphs.node_mut(handle)?;
        action.check_replaces(&node.action)?;
        (node.action, node.tag) = (action, tag);
        Ok(())
    }

    /// A call that has nothing to do leaves none.
    fn take_draft(&mut self) -> Served<Action> {
        self.graphs.drafts.remove(&self.caller.thread).ok_or_else(|| invalid("the node's size is zero"))
    }
}
