//! Builds, compresses and stores arrays through the public interface.

mod forced;
mod packed_bounds;
mod sizes;
mod stored_again;
mod strings;

use vortex_array::serde::Loaders;
use vortex_array::{Array, Context, Value};

/// `array` after it was serialized and loaded again.
fn through_bytes(array: &Array) -> Array {
    let mut ids = Vec::new();
    let mut bytes = Vec::<u8>::new();
    let serialized = array.serialize(&mut Context::default()).unwrap();
    let collect = |part: &[u8]| {
        bytes.extend(part);
        Ok(())
    };
    serialized.write(&mut ids, collect).unwrap();
    Loaders::new(ids, &vortex_compress::registry())
        .deserialize(&bytes.into(), array.dtype(), array.len())
        .unwrap()
}

fn values_of(array: &Array) -> Vec<Value> {
    let cx = &mut Context::default();
    let decoded = array.execute(cx).unwrap();
    (0..array.len())
        .map(|row| decoded.value(row, cx).unwrap())
        .collect()
}
