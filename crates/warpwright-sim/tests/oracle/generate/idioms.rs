//! Races that are warnings, and their near misses, which are errors.

use super::builder::{Builder, KEEP, Who};

pub fn any_idiom(code: &mut Builder) {
    code.sound = false;
    let idioms = [
        one_value,
        guard,
        flag_tested_once,
        uncached_after_flag,
        read_shuffle_write,
        acquired_by_lane,
        mixed_sizes,
    ];
    code.random.pick(&idioms)(code);
}

fn one_value(code: &mut Builder) {
    let (crowd, width) = (code.crowd(6), code.random.pick(&[1, 2, 4, 8, 16]));
    let cell = code.reserve(16, true);
    let value = if code.slips() { "shr.u32 %v#, %id, 1;" } else { "mov.u32 %v#, 0x01010101;" };
    let store = code.store_of(cell, width, "", value);
    code.run(crowd.clone(), &store);
    let (who, then) = match code.random.within(0..3) {
        _ if code.slips() => (code.actor().into(), code.touch(cell, 0)),
        0 => (code.crowd(3), code.store_of(cell, 4, "", value)),
        _ => (crowd, code.load(cell, width, "")),
    };
    code.run(who, &then);
}

fn guard(code: &mut Builder) {
    let (crowd, word) = (code.crowd(6), code.reserve(4, true));
    let (_, space, address) = code.address(word, true);
    let (leaks, adds) = (code.slips(), code.slips());
    let (purpose, leak) =
        if leaks { ("", KEEP) } else { (if adds { " // tested" } else { " // guard" }, "") };
    let read = format!("ld{space}.u32 %v#, {address};{purpose}\n{leak}");
    let protocol = if adds || code.random.percent(60) {
        let operation = if adds { "add.u32" } else { code.random.pick(&["max.u32", "or.b32", "exch.b32"]) };
        format!(
            "{read} setp.gt.u32 %p#, %v#, %id; @%p# bra ENOUGH#;\n\
             atom{space}.{operation} %x#, {address}, %id;\nENOUGH#:"
        )
    } else {
        format!(
            "{read}\nRETRY#: add.u32 %x#, %v#, 3;\natom{space}.cas.b32 %y#, {address}, %v#, %x#; // polled\n\
             setp.ne.u32 %p#, %y#, %v#; mov.u32 %v#, %y#; @%p# bra RETRY#;"
        )
    };
    let protocol = code.number(&protocol);
    code.run(crowd, &protocol);
    if code.slips() {
        let (other, store) = (code.actor(), code.store(word, 4, ""));
        code.run(other, &store);
    }
}

fn flag_tested_once(code: &mut Builder) {
    let (writer, readers) = (code.actor(), code.crowd(3));
    let (flag, data) = (code.reserve(4, false), code.reserve(4, false));
    let publish =
        [code.store(data, 4, ""), code.fence(false), code.store_of(flag, 4, ".volatile", "mov.u32 %v#, 1;")];
    code.run(writer, &publish.join("\n"));
    let order = if code.slips() { "" } else { code.random.pick(&[".volatile", ".relaxed.gpu"]) };
    let (purpose, leak) = if code.slips() { ("", KEEP) } else { (" // tested", "") };
    let (fence, read, (_, space, address)) =
        (code.fence(false), code.load(data, 4, ""), code.address(flag, true));
    let test = code.number(&format!(
        "ld{order}{space}.u32 %v#, {address};{purpose}\n\
         {leak} setp.eq.u32 %p#, %v#, 0; @%p# bra UNSET#;\n{fence}\n{read}\nUNSET#:"
    ));
    code.run(readers, &test);
}

fn uncached_after_flag(code: &mut Builder) {
    let (writer, readers) = (code.actor(), code.crowd(3));
    let (flag, data) = (code.reserve(4, false), code.reserve(4, false));
    let publish = [code.store(data, 4, ""), code.fence(false), code.increment(flag, 4, "")];
    code.run(writer, &publish.join("\n"));
    let order = if code.slips() { "" } else { code.random.pick(&[".volatile", ".relaxed.gpu", ".cg"]) };
    let (read, (_, space, address)) = (code.load(data, 4, order), code.address(flag, true));
    let poll = format!("POLL#:\nld.volatile{space}.u32 %v#, {address}; // polled");
    code.run(readers, &format!("{poll}\nsetp.eq.u32 %p#, %v#, 0; @%p# bra POLL#;\n{read}"));
}

fn read_shuffle_write(code: &mut Builder) {
    let (writer, word) = (code.actor(), code.reserve(4, true));
    let readers = if code.slips() { code.block_of(writer) } else { code.warp_of(writer) };
    let (_, space, address) = code.address(word, true);
    let (purpose, operand) = if code.slips() { ("", "%id") } else { (" // shuffled", "%v#") };
    let exchange = code.random.pick(&[
        format!("shfl.sync.idx.b32 %x#, {operand}, 0, 31, 0xffffffff;"),
        format!("setp.ne.u32 %p#, {operand}, 0;\nvote.sync.ballot.b32 %x#, %p#, 0xffffffff;"),
    ]);
    let read = format!("ld{space}.u32 %v#, {address};{purpose}\n{exchange}\nadd.u32 %sum, %sum, %x#; {KEEP}");
    let (read, write) = (code.number(&read), code.store(word, 4, ""));
    code.run(readers, &read);
    code.run(writer, &write);
}

fn acquired_by_lane(code: &mut Builder) {
    let (writer, leader) = (code.actor(), code.actor());
    let (flag, data) = (code.reserve(4, false), code.reserve(4, false));
    let publish = [code.store(data, 4, ""), code.fence(false), code.increment(flag, 4, "")];
    code.run(writer, &publish.join("\n"));
    let (fence, (_, space, address)) = (code.fence(false), code.address(flag, true));
    let poll = format!("POLL#:\nld.volatile{space}.u32 %v#, {address}; // polled");
    code.run(leader, &format!("{poll}\nsetp.eq.u32 %p#, %v#, 0; @%p# bra POLL#;\n{fence}"));
    let exchange = if code.slips() { "" } else { "shfl.sync.idx.b32 %x#, %id, 0, 31, 0xffffffff;" };
    let read = code.load(data, 4, "");
    code.run(code.warp_of(leader), &format!("{exchange}\n{read}"));
}

fn mixed_sizes(code: &mut Builder) {
    let word = code.reserve(8, false);
    for (offset, width) in [(0, 8), (4 * code.random.within(0..2), 4)] {
        let (crowd, scope): (Who, _) = (code.crowd(3), code.scope(false));
        let addition = code.increment(word.plus(offset), width, scope);
        code.run(crowd, &addition);
    }
}
