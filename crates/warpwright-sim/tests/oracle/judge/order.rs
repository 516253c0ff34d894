//! A partial order, kept as the full set of predecessors of each node.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(usize);

impl Node {
    /// Stands in until an event has its own node.
    pub const START: Node = Node(0);
}

#[derive(Default)]
pub struct Order {
    /// For each node, one bit for each earlier node.
    predecessors: Vec<Vec<u64>>,
}

impl Order {
    /// A new node that follows these, and all that they follow.
    pub fn add(&mut self, after: impl IntoIterator<Item = Node>) -> Node {
        let mut closure = vec![0; self.predecessors.len().div_ceil(64)];
        for Node(earlier) in after {
            closure[earlier / 64] |= 1 << (earlier % 64);
            for (word, inherited) in closure.iter_mut().zip(&self.predecessors[earlier]) {
                *word |= inherited;
            }
        }
        self.predecessors.push(closure);
        Node(self.predecessors.len() - 1)
    }

    pub fn precedes(&self, Node(earlier): Node, Node(later): Node) -> bool {
        earlier < later && self.predecessors[later][earlier / 64] >> (earlier % 64) & 1 == 1
    }
}
