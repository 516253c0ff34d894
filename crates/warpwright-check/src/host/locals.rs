//! Finds the local variables of host functions in the debug information, to explain a stack overflow.

use addr2line::gimli::{self, AttributeValue, constants};
use object::{Object, ObjectSection};

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Slice<'a>>;
type Entry<'a, 'unit> = gimli::DebuggingInformationEntry<'unit, 'unit, Slice<'a>>;

pub struct Local {
    pub name: String,
    pub line: u32,
    pub size: Size,
    /// The index of the code address whose function declares it.
    pub frame: usize,
}

/// `bytes` times the lengths that are only known at run time.
pub struct Size {
    pub bytes: u64,
    /// For each such length, the offset from the frame's base at which its last index is kept.
    pub last_indices: Vec<i64>,
}

/// The variables on the stack in each function that holds one of the code addresses.
pub fn locals_at(executable: &[u8], addresses: &[u64]) -> Option<Vec<Local>> {
    let file = object::File::parse(executable).ok()?;
    let section = |id: gimli::SectionId| {
        let data = file.section_by_name(id.name()).and_then(|section| section.data().ok());
        gimli::Result::Ok(Slice::new(data.unwrap_or_default(), gimli::LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(section).ok()?;
    let mut locals = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        collect(unit.unit_ref(&dwarf), addresses, &mut locals).ok()?;
    }
    Some(locals)
}

fn collect(unit: Unit, addresses: &[u64], locals: &mut Vec<Local>) -> gimli::Result<()> {
    // The functions that enclose the present entry: their depth, and their place in the backtrace if they have one.
    let mut functions: Vec<(isize, Option<usize>)> = Vec::new();
    let (mut entries, mut depth) = (unit.entries(), 0);
    while let Some((step, entry)) = entries.next_dfs()? {
        depth += step;
        functions.retain(|&(start, _)| start < depth);
        if entry.tag() == constants::DW_TAG_subprogram {
            let range = unit.die_ranges(entry)?.next()?;
            let holds = |address| range.is_some_and(|range| (range.begin..range.end).contains(address));
            functions.push((depth, addresses.iter().position(holds)));
        } else if let Some(&(_, Some(frame))) = functions.last()
            && [constants::DW_TAG_variable, constants::DW_TAG_formal_parameter].contains(&entry.tag())
        {
            locals.extend(local(unit, entry, frame));
        }
    }
    Ok(())
}

fn local<'a>(unit: Unit<'a>, entry: &Entry<'a, '_>, frame: usize) -> Option<Local> {
    frame_offset(unit, attribute(entry, constants::DW_AT_location)?)?;
    let name =
        unit.attr_string(attribute(entry, constants::DW_AT_name)?).ok()?.to_string_lossy().into_owned();
    let line = attribute(entry, constants::DW_AT_decl_line)?.udata_value()? as u32;
    Some(Local { name, line, size: size_of_type(unit, entry)?, frame })
}

/// The size of the type that an entry refers to.
fn size_of_type(unit: Unit, entry: &Entry) -> Option<Size> {
    let AttributeValue::UnitRef(offset) = attribute(entry, constants::DW_AT_type)? else { return None };
    let mut tree = unit.entries_tree(Some(offset)).ok()?;
    let node = tree.root().ok()?;
    if let Some(bytes) =
        attribute(node.entry(), constants::DW_AT_byte_size).and_then(|size| size.udata_value())
    {
        return Some(Size { bytes, last_indices: Vec::new() });
    }
    let mut size = size_of_type(unit, node.entry())?;
    let mut dimensions = node.children();
    while let Some(dimension) = dimensions.next().ok()? {
        let bound = attribute(dimension.entry(), constants::DW_AT_upper_bound);
        let count =
            attribute(dimension.entry(), constants::DW_AT_count).and_then(|count| count.udata_value());
        match count.or_else(|| bound?.udata_value()?.checked_add(1)) {
            Some(length) => size.bytes = size.bytes.saturating_mul(length),
            None => size.last_indices.push(frame_offset(unit, bound?)?),
        }
    }
    Some(size)
}

/// The offset from the frame's base that a location starts with. Static variables have none.
fn frame_offset(unit: Unit, location: AttributeValue<Slice>) -> Option<i64> {
    match location.exprloc_value()?.operations(unit.encoding()).next().ok()?? {
        gimli::Operation::FrameOffset { offset } => Some(offset),
        _ => None,
    }
}

fn attribute<'a>(entry: &Entry<'a, '_>, name: gimli::DwAt) -> Option<AttributeValue<Slice<'a>>> {
    entry.attr_value(name).ok()?
}
