//! Slices, filters and takes of any encoding give the rows that they name.

use rand::prelude::*;
use vortex_array::Registry;

use crate::model::*;
use crate::reencode::*;

#[test]
fn selections_agree() {
    for_seeds(200, |rng| {
        let dtype = random_dtype(rng, 2);
        let mut values = random_values(rng, &dtype);
        let mut array = reencode(&array_of(&dtype, &values), rng)?;
        for _ in 0..4 {
            assert_same(&values_of(&array), &values, &array);
            let len = values.len();
            let rows: Vec<usize> = match rng.random_range(0..4) {
                _ if len == 0 => vec![],
                0 => (rng.random_range(0..len)..rng.random_range(len / 2..=len)).collect(),
                1 => (0..len).filter(|_| rng.random_bool(0.7)).collect(),
                2 => (0..rng.random_range(0..2 * len))
                    .map(|_| rng.random_range(0..len))
                    .collect(),
                _ => {
                    array = through_bytes(&array, &Registry::default())?;
                    continue;
                }
            };
            array = array.take(&rows)?;
            values = rows.iter().map(|&row| values[row].clone()).collect();
        }
        Ok(())
    });
}
