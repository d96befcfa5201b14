//! From the Arrow arrays of one field to arrays of its dtype.
//!
//! A writer imports on one thread and compresses on many. So buffers are shared where the layouts agree, and the
//! rest is wrapped in an encoding where there is one, to be decoded by whoever compresses it.

use arrow_array::cast::AsArray;
use arrow_array::{
    Array as ArrowArray, ArrayRef, FixedSizeListArray, GenericListViewArray, OffsetSizeTrait,
    StructArray, UnionArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef};
use vortex_buffer::{Error, Result, ensure};

use super::categories::Categories;
use super::conform::{Conform, match_fields};
use super::dtypes::{UUID_BYTES, check_depth, dtype_over, is_uuid, value_fields};
use super::repeats::Runs;
use super::types::value_type;
use super::unchecked::Unchecked;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encodings::{Bool, Decimal};
use crate::array::lists::{Lists, Ranges};
use crate::context::Context;
use crate::dtype::{DType, Field, Form, Kind, PType};
use crate::registry::Registry;
use crate::strings::Strings;

/// The type ids of a union are from 0 to 127.
const TYPE_IDS: usize = 128;

/// A field, with the dtype that it is stored as.
pub(super) struct FieldImporter {
    pub field: FieldRef,
    pub dtype: DType,
    /// One for each of the field's [`value_fields`].
    pub children: Vec<FieldImporter>,
    /// For a dictionary: its values so far.
    pub categories: Option<Categories>,
    /// For a dictionary: that of the last batch, and its import. Batches often share one.
    last_dictionary: Option<(ArrayData, Array)>,
}

impl FieldImporter {
    /// For a field that lies under `depth` containers.
    pub fn new(field: &FieldRef, registry: &Registry, depth: usize) -> Result<Self> {
        check_depth(depth)?;
        let mut children = Vec::new();
        for child in value_fields(field.data_type()) {
            children.push(Self::new(&child, registry, depth + 1)?);
        }
        let stored_children = children.iter().map(Self::stored_field).collect();
        let dtype = dtype_over(field, stored_children, registry)?;
        // Maps and unions have their own say in how their children are stored.
        match (field.data_type(), dtype.form()) {
            (DataType::Map(..), Form::List(stored_entry)) => {
                let entry = &mut children[0];
                entry.dtype = stored_entry.clone();
                let key = &mut entry.children[0];
                key.dtype = key.dtype.with_nullable(false);
            }
            (DataType::Union(..), _) => {
                for member in &mut children {
                    member.dtype = member.dtype.with_nullable(true);
                }
            }
            _ => {}
        }
        Ok(Self {
            field: field.clone(),
            dtype,
            children,
            categories: Categories::of(field),
            last_dictionary: None,
        })
    }

    /// For a nullable array on its own.
    pub fn of_type(data_type: &DataType) -> Result<Self> {
        let field = arrow_schema::Field::new("", data_type.clone(), true);
        Self::new(&field.into(), &Registry::empty(), 0)
    }

    /// Makes it import as `dtype`, and says whether that is stored as the field is.
    pub fn retype(&mut self, dtype: &DType) -> bool {
        use DataType::*;
        let fits = match (self.field.data_type(), self.dtype.form(), dtype.form()) {
            (Dictionary(..) | RunEndEncoded(..), _, _) => {
                self.children[0].retype(&dtype.with_nullable(true))
            }
            (Struct(_), _, Form::Struct(fields)) => {
                fields.len() == self.children.len()
                    && std::iter::zip(&mut self.children, fields)
                        .all(|(child, field)| child.retype(&field.dtype))
            }
            (FixedSizeList(..), Form::FixedList(_, own_size), Form::FixedList(element, size)) => {
                own_size == size && self.children[0].retype(element)
            }
            (_, Form::List(_), Form::List(element)) => self.children[0].retype(element),
            (&FixedSizeBinary(size), _, _) if is_uuid(dtype) => size as usize == UUID_BYTES,
            _ => self.dtype.storage_kind() == dtype.storage_kind(),
        };
        self.dtype = dtype.clone();
        fits
    }

    /// The field's name and dtype.
    pub fn stored_field(&self) -> Field {
        Field::new(self.field.name(), self.dtype.clone())
    }

    fn has_dictionary(&self) -> bool {
        self.categories.is_some() || self.children.iter().any(Self::has_dictionary)
    }

    /// Tells each dictionary which field its values come from, since conforming them hides whether they were ordered.
    pub fn expect(&mut self, source: &FieldRef) -> Result<()> {
        if !self.has_dictionary() {
            return Ok(());
        }
        if let DataType::RunEndEncoded(_, values) = source.data_type() {
            return self.expect(values);
        }
        if let Some(categories) = &mut self.categories {
            categories.expect(&self.field, source)?;
        }
        if let DataType::Dictionary(..) | DataType::RunEndEncoded(..) = self.field.data_type() {
            return self.children[0].expect(source);
        }
        let sources = value_fields(value_type(source.data_type()));
        let own = value_fields(self.field.data_type());
        // The children of lists and maps may have any names. Whether the others fit is for `conform` to say.
        let by_name = match_fields(&sources, &own, Conform::Strict).ok();
        for (position, child) in self.children.iter_mut().enumerate() {
            let index = by_name.as_ref().and_then(|indices| indices[position]);
            if let Some(source) = sources.get(index.unwrap_or(position)) {
                child.expect(source)?;
            }
        }
        Ok(())
    }

    /// The array as this field's dtype. `hidden` marks the rows that lie under a null.
    pub fn import(
        &mut self,
        array: &dyn ArrowArray,
        hidden: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        if !self.dtype.is_nullable() && array.is_nullable() {
            self.check_nulls_are_hidden(array, hidden)?;
        }
        let values = match array.data_type() {
            DataType::Dictionary(..) => return self.dictionary(array, cx),
            DataType::RunEndEncoded(..) => return self.runs(array, cx),
            number if number.is_primitive() => return self.numbers(array, cx),
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Bool(array.as_boolean().values().clone()),
            DataType::Struct(_) => self.structs(array.as_struct(), hidden, cx)?,
            DataType::FixedSizeList(..) => {
                self.fixed_lists(array.as_fixed_size_list(), hidden, cx)?
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                self.lists(lists.offsets(), lists.values(), cx)?
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                self.lists(lists.offsets(), lists.values(), cx)?
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                self.lists(maps.offsets(), maps.entries(), cx)?
            }
            DataType::ListView(_) => self.list_views(array.as_list_view::<i32>(), cx)?,
            DataType::LargeListView(_) => self.list_views(array.as_list_view::<i64>(), cx)?,
            DataType::Union(..) => self.union(array.as_union(), cx)?,
            // Of these, only UUIDs are stored as lists of bytes.
            DataType::FixedSizeBinary(_) if self.dtype.is_nested() => {
                let bytes = array.as_fixed_size_binary().values().clone();
                Values::FixedList(plain_numbers(PType::U8, UUID_BYTES * array.len(), bytes)?)
            }
            _ => Values::Strings(strings(array, cx)?),
        };
        self.decoded(array.len(), array.nulls(), values)
    }

    fn check_nulls_are_hidden(
        &self,
        array: &dyn ArrowArray,
        hidden: Option<&NullBuffer>,
    ) -> Result<()> {
        let nulls = match value_type(array.data_type()) {
            // The nulls of a union are stored in its members.
            DataType::Union(..) => array.nulls().cloned(),
            _ => array.logical_nulls(),
        };
        if let Some(nulls) = nulls {
            ensure!(
                nulls.null_count() == 0 || hidden.is_some_and(|hidden| hidden.contains(&nulls)),
                Invalid,
                "{:?} is not nullable, but has nulls",
                self.field.name()
            );
        }
        Ok(())
    }

    /// An array of the field's dtype. If that is not nullable, `nulls` are all hidden, and are left out.
    fn decoded(&self, len: usize, nulls: Option<&NullBuffer>, values: Values) -> Result<Array> {
        let nulls = if self.dtype.is_nullable() {
            nulls.cloned()
        } else {
            None
        };
        Ok(Canonical::new(self.dtype.clone(), len, nulls, values)?.into())
    }

    /// `encoded` as the field's dtype. It is decoded only if it has another: one with hidden nulls, or no extension.
    fn retyped(&self, encoded: Array, cx: &mut Context) -> Result<Array> {
        if *encoded.dtype() == self.dtype {
            return Ok(encoded);
        }
        let decoded = encoded.execute(cx).map_err(Error::into_invalid)?;
        let (nulls, values) = decoded.into_parts();
        self.decoded(encoded.len(), nulls.as_ref(), values)
    }

    fn numbers(&self, array: &dyn ArrowArray, cx: &mut Context) -> Result<Array> {
        let len = array.len();
        let width = array.data_type().primitive_width().unwrap_or(1);
        let data = array.to_data();
        let bytes = data.buffers()[0].slice_with_length(data.offset() * width, len * width);
        let values = match self.dtype.form() {
            // An interval, as its words.
            Form::FixedList(_, words) => {
                Values::FixedList(plain_numbers(PType::I32, len * words, bytes)?)
            }
            // A decimal whose precision calls for another width.
            Form::Fixed(stored_width) if stored_width != width => {
                let validity = match array.nulls() {
                    Some(nulls) if nulls.null_count() > 0 => Some(Bool::validity(nulls)),
                    _ => None,
                };
                let nullable = self.dtype.is_nullable() || validity.is_some();
                let dtype = DType::new(self.dtype.storage_kind().clone(), nullable);
                let decimals = Decimal::from_cells(dtype, bytes.into(), width, validity)?;
                return self.retyped(Unchecked::of(decimals), cx);
            }
            _ => Values::Fixed(bytes),
        };
        self.decoded(len, array.nulls(), values)
    }

    fn structs(
        &mut self,
        structs: &StructArray,
        hidden: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Values> {
        let hidden = NullBuffer::union(hidden, structs.nulls());
        let mut fields = Vec::with_capacity(self.children.len());
        for (child, column) in self.children.iter_mut().zip(structs.columns()) {
            fields.push(child.import(column, hidden.as_ref(), cx)?);
        }
        Ok(Values::Struct(fields))
    }

    fn fixed_lists(
        &mut self,
        lists: &FixedSizeListArray,
        hidden: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Values> {
        let child = &mut self.children[0];
        let elements = lists.values();
        // A bit for each element is costly, and only serves to excuse nulls where there should be none.
        let may_need_excuse =
            child.dtype.is_nested() || !child.dtype.is_nullable() && elements.is_nullable();
        let hidden = match NullBuffer::union(hidden, lists.nulls()) {
            Some(hidden) if may_need_excuse => Some(hidden.expand(lists.value_length() as usize)),
            _ => None,
        };
        let elements = child.import(elements, hidden.as_ref(), cx)?;
        Ok(Values::FixedList(elements))
    }

    fn lists<O: OffsetSizeTrait>(
        &mut self,
        offsets: &OffsetBuffer<O>,
        elements: &dyn ArrowArray,
        cx: &mut Context,
    ) -> Result<Values> {
        let first = offsets[0].as_usize();
        let count = offsets[offsets.len() - 1].as_usize() - first;
        let elements = self.children[0].import(&elements.slice(first, count), None, cx)?;
        let ranges = if count > i32::MAX as usize {
            let ranges = offsets
                .windows(2)
                .map(|ends| ends[0].as_usize() - first..ends[1].as_usize() - first);
            Ranges::collect(ranges, cx)?
        } else {
            Ranges::Offsets(narrow_offsets(offsets, cx)?)
        };
        Lists::new(ranges, elements).map(Values::List)
    }

    fn list_views<O: OffsetSizeTrait>(
        &mut self,
        lists: &GenericListViewArray<O>,
        cx: &mut Context,
    ) -> Result<Values> {
        let ranges = std::iter::zip(lists.offsets(), lists.sizes())
            .map(|(&start, &size)| start.as_usize()..(start + size).as_usize());
        let ranges = Ranges::collect(ranges, cx)?;
        let elements = self.children[0].import(lists.values(), None, cx)?;
        Lists::new(ranges, elements).map(Values::List)
    }

    /// The position of each row's member, and each member's values. Type ids serve as codes into small tables.
    fn union(&mut self, union: &UnionArray, cx: &mut Context) -> Result<Values> {
        let len = union.len();
        let type_ids = plain_numbers(PType::U8, len, union.type_ids().inner().clone())?;
        let mut positions = vec![0u8; TYPE_IDS];
        let mut fields = Vec::with_capacity(1 + self.children.len());
        for (position, (id, _)) in union.fields().iter().enumerate() {
            ensure!(id >= 0, Invalid, "a union has the type id {id}");
            positions[id as usize] = position as u8;
            let mut member = self.children[position].import(union.child(id), None, cx)?;
            // A dense union's offsets only count in the rows of this member.
            if let Some(offsets) = union.offsets() {
                let is_own = BooleanBuffer::collect_bool(TYPE_IDS, |other| other == id as usize);
                let own_rows = Array::dict(type_ids.clone(), Bool::of(DType::BOOL, &is_own)?)?;
                let offsets = plain_numbers(PType::I32, len, offsets.inner().clone())?;
                member = Array::dict(offsets.masked(own_rows)?, member)?;
            }
            fields.push(member);
        }
        fields.insert(0, Array::dict(type_ids, Array::from_values(positions))?);
        Ok(Values::Struct(fields))
    }

    fn dictionary(&mut self, array: &dyn ArrowArray, cx: &mut Context) -> Result<Array> {
        let dictionary = array.as_any_dictionary();
        let data = dictionary.values().to_data();
        let values = match &self.last_dictionary {
            Some((last, values)) if last.ptr_eq(&data) => values.clone(),
            _ => {
                if let Some(categories) = &mut self.categories {
                    categories.add(dictionary.values())?;
                }
                let values = self.repeated_values(dictionary.values(), cx)?;
                self.last_dictionary = Some((data, values.clone()));
                values
            }
        };
        self.retyped(Array::dict(integers(dictionary.keys())?, values)?, cx)
    }

    fn runs(&mut self, array: &dyn ArrowArray, cx: &mut Context) -> Result<Array> {
        let runs = Runs::of(array)?;
        let rows = runs.first_row..runs.first_row + array.len();
        let values = self.repeated_values(&runs.values, cx)?;
        let unsliced = Array::run_end(integers(&runs.ends)?, values, rows.end)?;
        self.retyped(unsliced.slice(rows)?, cx)
    }

    /// The values of a dictionary or of runs, as the field's own dtype unless they have a null that it forbids.
    fn repeated_values(&mut self, values: &ArrayRef, cx: &mut Context) -> Result<Array> {
        let imported = self.children[0].import(values, None, cx)?;
        if values.is_nullable() && !self.dtype.is_nullable() {
            return Ok(imported);
        }
        self.retyped(imported, cx)
    }
}

fn plain_numbers(ptype: PType, len: usize, bytes: Buffer) -> Result<Array> {
    Ok(Canonical::new(ptype.into(), len, None, Values::Fixed(bytes))?.into())
}

/// Keys or run ends. Their dtype is nullable only if they have a null.
fn integers(array: &dyn ArrowArray) -> Result<Array> {
    let width = array.data_type().primitive_width().unwrap_or(1);
    let ptype = PType::integer(width, array.data_type().is_signed_integer());
    let dtype = DType::new(Kind::Primitive(ptype), array.null_count() > 0);
    let data = array.to_data();
    let bytes = data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width);
    let nulls = array.nulls().cloned();
    Ok(Canonical::new(dtype, array.len(), nulls, Values::Fixed(bytes))?.into())
}

/// The offsets counted from their first, in 32 bits, which they must fit.
fn narrow_offsets<O: OffsetSizeTrait>(
    offsets: &OffsetBuffer<O>,
    cx: &mut Context,
) -> Result<OffsetBuffer<i32>> {
    let first = offsets[0].as_usize();
    let narrow = (offsets as &dyn std::any::Any).downcast_ref::<OffsetBuffer<i32>>();
    if let Some(narrow) = narrow
        && first == 0
    {
        return Ok(narrow.clone());
    }
    let mut narrow = cx.allocate::<i32>(offsets.len())?;
    for (out, offset) in narrow.iter_mut().zip(offsets.iter()) {
        *out = offset.as_usize().wrapping_sub(first) as i32;
    }
    // Offsets that came over the C interface have not been checked, and the constructor would panic.
    ensure!(narrow.is_sorted(), Invalid, "list offsets out of order");
    Ok(OffsetBuffer::new(narrow.into_values()))
}

/// Text or bytes of any layout.
fn strings(array: &dyn ArrowArray, cx: &mut Context) -> Result<Strings> {
    let reach = |offsets: &[i64]| offsets[offsets.len() - 1] as usize;
    let (bytes, narrow, wide) = match array.data_type() {
        DataType::LargeUtf8 => {
            let bytes = reach(array.as_string::<i64>().offsets());
            (bytes, DataType::Utf8, DataType::LargeUtf8)
        }
        DataType::LargeBinary => {
            let bytes = reach(array.as_binary::<i64>().offsets());
            (bytes, DataType::Binary, DataType::LargeBinary)
        }
        DataType::FixedSizeBinary(_) => {
            let bytes = array.as_fixed_size_binary().values().len();
            (bytes, DataType::Binary, DataType::LargeBinary)
        }
        _ => return Strings::from_arrow(array, cx),
    };
    // Narrower offsets cost less than the views that wide ones turn into, since no string is looked at.
    let layout = if bytes <= Strings::MAX_PACKED_BYTES {
        narrow
    } else {
        wide
    };
    cx.charge(size_of::<i32>() * array.len())?;
    Strings::from_arrow(&arrow_cast::cast(array, &layout)?, cx)
}
