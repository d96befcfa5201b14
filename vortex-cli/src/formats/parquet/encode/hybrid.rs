//! Parquet's hybrid of run lengths and bit-packing, which holds levels and a dictionary's codes.

/// Bits are packed in groups of this many values. A run is worth its header if it is as long.
const GROUP: usize = 8;
/// A group of this width fills a `u128`.
const WIDEST_PACKED: usize = 16;

/// The width for values up to `highest`. Beyond [`WIDEST_PACKED`], which no level reaches, it is whole bytes.
pub fn width_for(highest: usize) -> usize {
    let bits = highest.max(1).ilog2() as usize + 1;
    if bits <= WIDEST_PACKED {
        bits
    } else {
        bits.next_multiple_of(8)
    }
}

/// Appends `values` in a `width` that [`width_for`] gave.
pub fn write(values: &[u32], width: usize, page: &mut Vec<u8>) {
    // Only the last packed group may be padded, so a run is looked for only where a group would start.
    let mut written = 0;
    let mut next = 0;
    while let Some(group) = values[next..].first_chunk::<GROUP>() {
        if *group != [group[0]; GROUP] {
            next += GROUP;
            continue;
        }
        write_packed(&values[written..next], width, page);
        let run = run_length(&values[next..]);
        write_varint(run << 1, page);
        page.extend_from_slice(&group[0].to_le_bytes()[..width.div_ceil(8)]);
        next += run;
        written = next;
    }
    write_packed(&values[written..], width, page);
}

/// How many of the first values are equal.
fn run_length(values: &[u32]) -> usize {
    let first = values[0];
    let (groups, _) = values.as_chunks::<GROUP>();
    let equal_groups = groups.iter().take_while(|&&group| group == [first; GROUP]);
    let whole = GROUP * equal_groups.count();
    let equal_after = values[whole..].iter().take_while(|&&value| value == first);
    whole + equal_after.count()
}

fn write_varint(mut number: usize, page: &mut Vec<u8>) {
    while number >= 0x80 {
        page.push(number as u8 | 0x80);
        number >>= 7;
    }
    page.push(number as u8);
}

fn write_packed(values: &[u32], width: usize, page: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    // The header is the number of groups, above a set bit that says "packed".
    write_varint(values.len().div_ceil(GROUP) << 1 | 1, page);
    let (groups, rest) = values.as_chunks::<GROUP>();
    for group in groups {
        write_group(group, width, page);
    }
    if !rest.is_empty() {
        let mut padded = [0; GROUP];
        padded[..rest.len()].copy_from_slice(rest);
        write_group(&padded, width, page);
    }
}

/// Values fill each byte from its lowest bit, so a group takes `width` bytes.
#[inline(always)]
fn write_group(group: &[u32; GROUP], width: usize, page: &mut Vec<u8>) {
    if width > WIDEST_PACKED {
        for value in group {
            page.extend_from_slice(&value.to_le_bytes()[..width / 8]);
        }
        return;
    }
    let pack = |half: &[u32]| {
        let mut bits = 0;
        for (slot, &value) in half.iter().enumerate() {
            bits |= u64::from(value) << (slot * width);
        }
        u128::from(bits)
    };
    let (low, high) = group.split_at(GROUP / 2);
    let bits = pack(low) | pack(high) << (GROUP / 2 * width);
    // A copy of a fixed length needs no call.
    let end = page.len() + width;
    page.extend_from_slice(&bits.to_le_bytes());
    page.truncate(end);
}
