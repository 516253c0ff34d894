//! The requests about captures and graphs, each as a call on the device.

use super::runtime::handle;
use crate::device::{Device, Served};
use crate::protocol::{Code, Handle, Handles, ListNodes, Request};

/// No graph has so many nodes: such a count is negative or garbage.
const ABSURD_COUNT: u64 = 1 << 28;

pub fn answer(device: &mut Device, request: Request) -> Served<Vec<u64>> {
    handle! { request,
        BeginCapture(begin) => {
            let after = read_handles(device, begin.after)?;
            device.begin_capture(begin.stream, begin.mode, begin.graph, after)?
        },
        EndCapture(end) => device.end_capture(end.stream)?,
        DescribeCapture(asked) => device.describe_capture(asked.stream)?,
        SetCaptureEnds(set) => {
            let nodes = read_handles(device, set.nodes)?;
            device.set_capture_ends(set.stream, &nodes, set.replaces)?
        },
        ExchangeCaptureMode(exchange) => device.exchange_capture_mode(exchange.mode),

        CreateGraph(_) => device.graphs.create(),
        CloneGraph(clone) => device.graphs.duplicate(clone.graph)?,
        DestroyGraph(destroy) => device.graphs.destroy(destroy.graph)?,
        DraftEmpty(_) => device.draft_child(None)?,
        DraftChild(child) => device.draft_child(Some(child.graph))?,
        AddNode(add) => {
            let after = read_handles(device, add.after)?;
            device.add_node(add.graph, after)?
        },
        SetNode(set) => device.set_node(set.executable, set.node)?,
        DestroyNode(destroy) => device.graphs.destroy_node(destroy.node)?,
        ChangeEdges(change) => {
            let (starts, ends) = (read_handles(device, change.starts)?, read_handles(device, change.ends)?);
            device.graphs.change_edges(change.graph, &starts, &ends, change.adds)?
        },

        ListNodes(list) => list_nodes(device, list)?,
        DescribeNode(asked) => device.graphs.describe_node(asked.node)?,
        DescribeKernelNode(asked) => device.describe_kernel_node(asked.node, asked.room)?,
        DescribeTransferNode(asked) => device.graphs.describe_transfer(asked.node)?,
        FindInClone(find) => device.graphs.find_in_clone(find.node, find.clone)?,

        Instantiate(make) => device.graphs.instantiate(make.graph, make.flags)?,
        ExecutableFlags(asked) => device.graphs.executable_flags(asked.executable)?,
        UpdateExecutable(update) => device.graphs.update(update.executable, update.graph)?,
        EnableNode(set) => *device.graphs.switch_of(set.executable, set.node)? = set.is_enabled,
        IsNodeEnabled(asked) => *device.graphs.switch_of(asked.executable, asked.node)?,
        LaunchGraph(launch) => device.launch_graph(launch.executable, launch.stream)?,
        DestroyExecutable(destroy) => device.graphs.destroy_executable(destroy.executable)?,
        _ => Err(device.stop(super::GARBLED.into(), None)),
    }
}

fn length_of(Handles { start, count }: Handles) -> Served<usize> {
    if count > ABSURD_COUNT || (start == 0 && count > 0) {
        let reason = format!("it names an array of {count} nodes at {start:#x}");
        return Err(Code::INVALID_VALUE.because(reason).into());
    }
    Ok(count as usize)
}

fn read_handles(device: &mut Device, handles: Handles) -> Served<Vec<Handle>> {
    Ok(device.process.read_words(handles.start, length_of(handles)?)?)
}

fn list_nodes(device: &mut Device, ListNodes { relation, of, room }: ListNodes) -> Served<u64> {
    let mut nodes = device.list_nodes(relation, of)?;
    let count = nodes.len() as u64;
    nodes.resize(length_of(room)?, 0);
    device
        .process
        .write(room.start, &nodes.iter().flat_map(|node| node.to_ne_bytes()).collect::<Vec<_>>())?;
    Ok(count)
}
