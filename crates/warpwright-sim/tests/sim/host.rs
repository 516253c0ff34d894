//! The host's side: streams, copies, limits, budgets and faulty cards.

use std::ops::ControlFlow;
use std::ptr::NonNull;

use warpwright_sim::{
    Action, Call, Cause, Ending, Error, Fault, HostMemory, Kind, Launch, Limit, MemoryKind, Profile, Region,
    Simulator, Stream,
};

use crate::support::{Build, Card};

/// A card with three initialised buffers of 256 words, and two streams.
fn setup(blocking: bool) -> (Card, [u64; 3], [Stream; 2]) {
    let mut card = Card::new("correct.cu", Build::Optimized);
    let buffers = [1u32, 2, 3].map(|value| card.upload(&[value; 256]));
    let streams = [(); 2].map(|()| card.gpu.create_stream(blocking));
    (card, buffers, streams)
}

fn copy(card: &mut Card, stream: Stream, from: u64, to: u64) {
    card.launch_with("copy", [2, 64], &[from, to], |launch| launch.call = stream.into());
}

#[test]
fn streams_race_until_something_orders_them() {
    let orders: [fn(&mut Simulator, [Stream; 2]); 5] = [
        |_, _| {},
        |gpu, _| gpu.synchronize(),
        |gpu, [first, _]| gpu.synchronize_stream(first),
        |gpu, [first, second]| {
            let event = gpu.create_event();
            gpu.record_event(event, first);
            gpu.wait_event(second, event);
        },
        |gpu, [first, _]| {
            let event = gpu.create_event();
            gpu.record_event(event, first);
            assert!(!gpu.is_event_synchronized(event));
            gpu.synchronize_event(event);
        },
    ];
    for (index, order) in orders.into_iter().enumerate() {
        let (mut card, [a, b, c], streams) = setup(false);
        copy(&mut card, streams[0], a, b);
        order(&mut card.gpu, streams);
        copy(&mut card, streams[1], b, c);
        match index {
            0 => assert_eq!(
                card.only_finding().other.map(|other| (other.action, other.stream)),
                Some((Action::Write, streams[0]))
            ),
            _ => card.assert_clean(),
        }
    }
}

#[test]
fn the_default_stream_waits_only_for_blocking_streams() {
    for blocking in [true, false] {
        let (mut card, [a, b, _], [stream, _]) = setup(blocking);
        copy(&mut card, stream, a, b);
        card.gpu.read(Stream::DEFAULT, Region::linear(b, 4), &mut [0; 4], 0).unwrap();
        assert_eq!(card.gpu.take_findings().len(), usize::from(!blocking));
    }
}

#[test]
fn a_copy_races_only_where_its_rows_lie() {
    for (offset, races) in [(0, false), (16, true)] {
        let (mut card, [a, b, _], streams) = setup(false);
        // The kernel reads bytes 64 to 576: exactly the gap between the rows, unless they are moved.
        let rows = Region { address: a + offset, width: 64, rows: 2, pitch: 576 };
        card.gpu.fill(Call { stream: streams[0], tag: 7 }, rows, 0).unwrap();
        copy(&mut card, streams[1], a + 64, b);
        let findings = card.gpu.take_findings();
        let seen: Vec<_> =
            findings.iter().map(|finding| (finding.count, finding.other.as_ref().unwrap().tag)).collect();
        assert_eq!(seen, if races { vec![(1, 7)] } else { vec![] });
        card.gpu.fill(streams[1], Region::linear(a + 600, 1), 0).unwrap();
        assert_eq!(card.only_finding().cause, Cause::RaceAcrossStreams);
    }
}

#[test]
fn a_freed_buffer_is_remembered() {
    let (mut card, [a, b, _], _) = setup(true);
    card.gpu.free(a, 42).unwrap();
    card.allocate(256);
    assert_eq!(card.launch("copy", [1, 32], &[a, b]).fatal, Some(Kind::UseAfterFree));
    assert_eq!(card.only_finding().buffer.unwrap().freed, Some(42));
    for refused in [
        card.gpu.free(a, 0),
        card.gpu.free(b + 4, 0),
        card.gpu.poke(b + 1021, &[0; 4]),
        card.gpu.poke(8, &[0]),
    ] {
        assert!(matches!(refused, Err(Error::BadRegion { .. })), "{refused:?}");
    }
    assert!(matches!(card.gpu.allocate(5 << 30, MemoryKind::Device, 0), Err(Error::OutOfMemory { .. })));
}

#[test]
fn copies_carry_uninitialised_bytes_along() {
    let (mut card, [a, b, _], _) = setup(true);
    let fresh = card.allocate(256);
    card.gpu.fill(Stream::DEFAULT, Region { address: fresh, width: 3, rows: 256, pitch: 4 }, 1).unwrap();
    card.gpu.copy(Stream::DEFAULT, Region::linear(a, 1024), Region::linear(fresh, 1024)).unwrap();
    copy(&mut card, Stream::DEFAULT, a, b);
    card.assert_clean();
    assert_eq!(
        [a, b].map(|buffer| card.gpu.uninitialized_bytes(Region::linear(buffer, 1024)).unwrap()),
        [256, 128]
    );
}

#[test]
fn kernels_use_mapped_memory_in_place() {
    let (mut card, [a, ..], _) = setup(true);
    let (mut host, address) = (vec![0u32; 128], 0x6000_0000_0000);
    // SAFETY: the vector is not touched until the mapping has been freed.
    let memory = unsafe { HostMemory::new(NonNull::new(host.as_mut_ptr().cast()).unwrap(), 512) };
    card.gpu.map(address, memory, MemoryKind::Pinned, 0).unwrap();
    copy(&mut card, Stream::DEFAULT, a, address);
    card.gpu.free(address, 0).unwrap();
    assert_eq!(host, [1; 128]);
}

#[test]
fn profiles_refuse_what_their_cards_would() {
    let limit = |card: &str, grid, block, registers| {
        Profile::named(card).unwrap().admit(grid, block, registers).err().map(|refusal| refusal.limit)
    };
    assert_eq!(limit("GeForce 9800 GX2", [1; 3], [32, 32, 1], 0), Some(Limit::Threads));
    assert_eq!(limit("9800gx2", [65536, 1, 1], [1; 3], 0), Some(Limit::Grid(0)));
    assert_eq!(limit("k2000", [65536, 1, 1], [32, 32, 1], 63), None);
    assert_eq!(limit("h100", [1; 3], [32, 32, 1], 65), Some(Limit::Registers));
    assert_eq!(limit("h100", [1; 3], [28, 28, 1], 80), Some(Limit::Registers));
    assert_eq!(limit("h100", [1; 3], [768, 1, 1], 80), None);
    assert_eq!(Profile::named("h100").unwrap().resident_blocks(32, 32 << 10, 8), 6);
    assert_eq!(limit("h100", [1; 3], [1, 1, 65], 0), Some(Limit::Block(2)));
    assert_eq!(limit("h100", [1, 0, 1], [1; 3], 0), Some(Limit::Empty));

    let (mut card, ..) = setup(true);
    let kernel = card.gpu.kernel(card.module, "copy").unwrap();
    let mut launch = Launch::new(kernel, [1; 3], [1; 3], &[0; 16]);
    launch.shared_bytes = 64 << 10;
    assert_eq!(card.gpu.admit(&launch).unwrap_err().allowed, 48 << 10);
    assert!(card.gpu.allow_shared_bytes(kernel, 65 << 10).is_err());
    card.gpu.allow_shared_bytes(kernel, 64 << 10).unwrap();
    assert_eq!(card.gpu.admit(&launch), Ok(()));
}

#[test]
fn an_endless_block_can_be_stopped_and_undone() {
    let (mut card, [a, b, _], _) = setup(true);
    let outcome = card.launch_with("count_forever", [2, 64], &[a, b], |launch| {
        (launch.max_warp_instructions, launch.rehearsal) = (10_000, true)
    });
    assert!(
        outcome.ending == Ending::Stopped && (10_000..10_100).contains(&outcome.counts.warp_instructions)
    );
    assert_eq!((outcome.counts.started_blocks, outcome.counts.blocks), (1, 0));
    assert_eq!(card.download::<u32>(a, 256), [1; 256]);

    let (kernel, parameters, mut calls) = (card.gpu.kernel(card.module, "count_forever").unwrap(), [a, b], 0);
    let mut progress = |_: &_| {
        calls += 1;
        if calls < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut launch = Launch::new(kernel, [1; 3], [1; 3], bytemuck::cast_slice(&parameters));
    launch.progress = Some(&mut progress);
    assert_eq!(card.gpu.launch(launch).unwrap().ending, Ending::Stopped);
    assert!(calls == 3 && card.download::<u32>(a, 1)[0] > 1000);
}

#[test]
fn recursion_without_a_loop_can_be_stopped() {
    let (mut card, [a, b, _], _) = setup(true);
    let outcome = card
        .launch_with("recurse_for_ages", [1, 1], &[a, b], |launch| launch.max_warp_instructions = 2_000_000);
    assert_eq!(outcome.ending, Ending::Stopped);
    card.assert_clean();
}

#[test]
fn only_the_chosen_blocks_run() {
    let (mut card, [a, b, _], _) = setup(true);
    let counts = card
        .launch_with("copy", [4, 64], &[a, b], |launch| launch.only_blocks = Some(&[[3, 0, 0], [0, 0, 0]]))
        .counts;
    assert_eq!(card.download::<[u32; 64]>(b, 4), [[1; 64], [2; 64], [2; 64], [1; 64]]);
    assert_eq!((counts.blocks, counts.global_accesses, counts.global_sectors), (2, 8, 32));
}

#[test]
fn a_faulty_card_spoils_stores_as_asked() {
    let spoilt = |fault: Fault| {
        let (mut card, [a, b, _], _) = setup(true);
        card.gpu.set_fault(Some(fault));
        [(); 2].map(|()| {
            card.launch("copy", [8, 32], &[a, b]);
            let values = card.download::<u32>(b, 256);
            (0..256).filter(|&index| values[index] != 1).collect::<Vec<_>>()
        })
    };
    let [first, second] = spoilt(Fault::Repeatable { one_in: 8 });
    assert!(first == second && (16..64).contains(&first.len()));
    let [first, second] = spoilt(Fault::Random { one_in: 8, seed: 1 });
    assert!(first != second && (16..64).contains(&second.len()));
    assert_eq!(spoilt(Fault::Multiprocessor { index: 3, one_in: 1 })[0], (96..128).collect::<Vec<_>>());
}
