//! What the program may ask about a graph.

use super::{Action, Graphs, invalid};
use crate::device::backlog::Work;
use crate::device::launch::Order;
use crate::device::{Device, Served};
use crate::protocol::{Handle, KernelNodeFacts, NodeFacts, Relation, TransferFacts};

const POINTER_BYTES: u64 = 8;
/// The most that a kernel's parameter is aligned to.
const PARAMETER_ALIGNMENT: u64 = 128;

impl Graphs {
    pub fn describe_node(&self, node: Handle) -> Served<NodeFacts> {
        let action = &self.node(node)?.action;
        let (object, bytes) = match *action {
            Action::Record(handle) | Action::Wait(handle) | Action::Child(handle) => (handle, 0),
            Action::Work(Work::Callback(closure)) => (closure, 0),
            Action::Work(Work::AllocateAgain(region) | Work::Free(region)) => (region.address, region.width),
            _ => (0, 0),
        };
        Ok(NodeFacts { kind: action.kind(), object, bytes })
    }

    pub fn describe_transfer(&self, node: Handle) -> Served<TransferFacts> {
        match &self.node(node)?.action {
            Action::Work(Work::Transfer(transfer)) => Ok(transfer.facts()),
            _ => Err(invalid("the node is of another type")),
        }
    }

    pub fn find_in_clone(&self, original: Handle, clone: Handle) -> Served<Handle> {
        let found = self.graph(clone)?.iter().find(|(_, node)| original != 0 && node.original == original);
        found.map(|(&handle, _)| handle).ok_or_else(|| invalid("the graph has no clone of the node"))
    }

    /// Each with its start first.
    fn edges(&self, graph: Handle) -> Served<impl Iterator<Item = (Handle, Handle)>> {
        Ok(self
            .graph(graph)?
            .iter()
            .flat_map(|(&end, node)| node.after.iter().map(move |&start| (start, end))))
    }
}

impl Device<'_> {
    /// `of` is a graph, a node or a stream, as the relation needs.
    pub fn list_nodes(&mut self, relation: Relation, of: Handle) -> Served<Vec<Handle>> {
        let graphs = &self.graphs;
        Ok(match relation {
            Relation::Members => graphs.graph(of)?.keys().copied().collect(),
            Relation::Roots => graphs
                .graph(of)?
                .iter()
                .filter(|(_, node)| node.after.is_empty())
                .map(|(&root, _)| root)
                .collect(),
            Relation::EdgeStarts => graphs.edges(of)?.map(|(start, _)| start).collect(),
            Relation::EdgeEnds => graphs.edges(of)?.map(|(_, end)| end).collect(),
            Relation::Dependencies => graphs.node(of)?.after.clone(),
            Relation::Dependents => graphs
                .edges(graphs.home(of)?)?
                .filter(|&(start, _)| start == of)
                .map(|(_, end)| end)
                .collect(),
            Relation::CaptureEnds => self.capture_ends(of)?,
        })
    }

    /// Unless `room` is null, it gets a pointer to each argument, and then the arguments.
    pub fn describe_kernel_node(&mut self, node: Handle, room: u64) -> Served<KernelNodeFacts> {
        let Order { entry, stub, grid, block, shared_bytes, parameters, .. } =
            match &self.graphs.node(node)?.action {
                Action::Work(Work::Launch(order)) => &**order,
                Action::Work(Work::Blas(_)) => {
                    return Err(self.unsupported("a look at one of cuBLAS's kernels"));
                }
                _ => return Err(invalid("the node is not a kernel")),
            };
        let places = &self.gpu.kernel_info(entry.kernel).parameters;
        let table_bytes = POINTER_BYTES * places.len() as u64;
        if room != 0 {
            let values = (room + table_bytes).next_multiple_of(PARAMETER_ALIGNMENT);
            let table = places.iter().flat_map(|place| (values + place.offset as u64).to_ne_bytes());
            self.process.write(room, &table.collect::<Vec<_>>())?;
            self.process.write(values, parameters)?;
        }
        Ok(KernelNodeFacts {
            stub: *stub,
            grid: (*grid).into(),
            block: (*block).into(),
            shared_bytes: *shared_bytes,
            room_bytes: table_bytes + PARAMETER_ALIGNMENT + parameters.len() as u64,
        })
    }
}
