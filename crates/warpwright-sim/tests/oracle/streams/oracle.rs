//! What CUDA orders among calls, from "API synchronization" in PTX's memory model and the runtime's rules for the
//! legacy stream. Every call is a node, and every pair of them is tried.

use std::collections::{BTreeSet, HashMap};

use super::calls::{Call, Kernel, Queue, Rows, STREAMS, Use};
use crate::judge::order::{Node, Order};

struct Access {
    call: usize,
    node: Node,
    rows: Rows,
    does: Use,
}

#[derive(Default)]
struct Graph {
    order: Order,
    /// The last task of each queue.
    ends: HashMap<Queue, Node>,
    /// The last task that was put on each queue itself.
    own_ends: HashMap<Queue, Node>,
    events: HashMap<usize, Node>,
    /// Where the latest kernel lets a programmatic launch start.
    trigger: Option<Node>,
    accesses: Vec<Access>,
}

/// For each call, the earlier ones that it races with, and whether the race is more than an idiom.
pub fn races(calls: &[Call]) -> Vec<BTreeSet<(usize, bool)>> {
    let mut graph = Graph::default();
    calls.iter().enumerate().for_each(|(index, &call)| graph.add(index, call));
    let mut races = vec![BTreeSet::new(); calls.len()];
    for later in &graph.accesses {
        for earlier in graph.accesses.iter().filter(|earlier| earlier.call < later.call) {
            let both = |does| earlier.does == does && later.does == does;
            let morally_strong = both(Use::Atomic) && earlier.rows.width == later.rows.width;
            let conflict = !both(Use::Read) && !bytes(earlier.rows).is_disjoint(&bytes(later.rows));
            if conflict && !morally_strong && !graph.order.precedes(earlier.node, later.node) {
                races[later.call].insert((earlier.call, !both(Use::Atomic)));
            }
        }
    }
    races
}

fn bytes(Rows { buffer, offset, width, count, pitch }: Rows) -> BTreeSet<(usize, u32)> {
    (0..count).flat_map(|row| (0..width).map(move |byte| (buffer, offset + row * pitch + byte))).collect()
}

/// A task of the legacy stream is a barrier in every blocking stream too.
fn joined_by(queue: Queue) -> Vec<Queue> {
    let blocking =
        STREAMS.into_iter().filter(|other| queue == Queue::Legacy && matches!(other, Queue::Blocking(_)));
    blocking.chain([queue]).collect()
}

impl Graph {
    fn add(&mut self, index: usize, call: Call) {
        let mut work = |queue, accesses: &[(Rows, Use)]| {
            let node = self.task(queue, None);
            self.accesses.extend(accesses.iter().map(|&(rows, does)| Access {
                call: index,
                node,
                rows,
                does,
            }));
        };
        match call {
            Call::Upload(queue, rows) | Call::Fill(queue, rows) => work(queue, &[(rows, Use::Write)]),
            Call::Download(queue, rows) => work(queue, &[(rows, Use::Read)]),
            Call::Copy(queue, rows) => {
                work(queue, &[(rows, Use::Read), (rows.in_other_buffer(), Use::Write)])
            }
            Call::Touch(queue, rows, does) => work(queue, &[(rows, does)]),
            Call::Launch(queue, kernel) => self.launch(index, queue, kernel),
            Call::Record(queue, event) => {
                let node = self.task(queue, None);
                self.events.insert(event, node);
            }
            Call::Wait(queue, event) => {
                self.task(queue, self.events.get(&event).copied());
            }
            Call::SynchronizeEvent(event) => {
                self.task(Queue::Host, self.events.get(&event).copied());
            }
            Call::SynchronizeStream(queue) => self.synchronize(queue),
            Call::SynchronizeDevice => STREAMS.into_iter().for_each(|queue| self.synchronize(queue)),
        }
    }

    /// Adds a task, which follows the host and its queue.
    fn task(&mut self, queue: Queue, also_after: Option<Node>) -> Node {
        let queues = joined_by(queue);
        let ends = queues.iter().chain([&Queue::Host]).filter_map(|queue| self.ends.get(queue));
        let node = self.order.add(ends.copied().chain(also_after));
        self.ends.extend(queues.into_iter().map(|queue| (queue, node)));
        self.own_ends.insert(queue, node);
        node
    }

    /// The wait for a blocking stream is no task of it, so it does not wait for the legacy stream's later work.
    fn synchronize(&mut self, queue: Queue) {
        if queue == Queue::Legacy {
            self.task(queue, None);
        }
        self.task(Queue::Host, self.own_ends.get(&queue).copied());
    }

    fn launch(&mut self, call: usize, queue: Queue, kernel: Kernel) {
        let in_turn = self.task(queue, None);
        let start = if kernel.programmatic { self.trigger.expect("a kernel before it") } else { in_turn };
        let ready = if kernel.waits { in_turn } else { start };
        let node = self.order.add([ready]);
        self.accesses.push(Access { call, node, rows: kernel.rows, does: kernel.does });
        self.task(queue, Some(node));
        // A kernel's end triggers too. By then it has done its reads, but its writes need not be visible.
        self.trigger = Some(match (kernel.triggers, kernel.does) {
            (true, _) => start,
            (false, Use::Read) => node,
            (false, _) => ready,
        });
    }
}
