//! From Arrow types and arrays to dtypes and arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, OffsetSizeTrait, RecordBatch};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, FieldRef, IntervalUnit, SchemaRef, UnionMode};
use itertools::Itertools;
use prost::Message;
use vortex_buffer::{Result, ensure, error};

use super::Shape;
use super::distinct::{Distinct, capacity};
use super::hints::{Container, Hint, SchemaHint, StoredValues, trimmed};
use super::shape::child_name;
use crate::encodings::Decimal;
use crate::{
    Array, Canonical, Context, DType, Field, Form, Kind, Lists, PType, Ranges, Registry, Strings,
    Temporal, TimeUnit, Values,
};

/// A dictionary that is not ordered is remembered up to this size. Later values are still stored in their rows.
const MOST_DICTIONARY_BYTES: usize = 4 << 20;

/// Turns the batches of one schema into arrays, and notes what it takes to get that schema back.
pub struct Importer {
    schema: SchemaRef,
    dtype: DType,
    columns: Vec<Node>,
}

impl Importer {
    /// Fails if the schema cannot be stored.
    pub fn new(schema: &SchemaRef, registry: &Registry) -> Result<Self> {
        let column = |field: &FieldRef| Node::new(field, registry, 1).map_err(in_column(field));
        let columns: Vec<_> = schema.fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self {
            schema: schema.clone(),
            dtype: DType::new(struct_of(&columns)?, false),
            columns,
        })
    }

    /// The type of a row.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The columns of `batch`, which must have the schema's types.
    pub fn import(&mut self, batch: &RecordBatch, cx: &mut Context) -> Result<Vec<Array>> {
        let (found, expected) = (batch.num_columns(), self.columns.len());
        ensure!(
            found == expected,
            Invalid,
            "a batch has {found} columns, and the schema {expected}"
        );
        let columns = self
            .columns
            .iter_mut()
            .zip(batch.columns())
            .zip(batch.schema_ref().fields());
        let columns = columns.map(|((node, array), found)| {
            let (field, found_type) = (node.field.clone(), array.data_type());
            let fits =
                found.name() == field.name() && found_type.equals_datatype(field.data_type());
            ensure!(
                fits,
                Invalid,
                "a batch has {:?} of type {found_type} where the schema has {field}",
                found.name()
            );
            node.import(array, None, cx).map_err(in_column(&field))
        });
        columns.collect()
    }

    /// The bytes from which [`Shapes`](super::Shapes) restores the schema, and the dictionaries seen so far.
    pub fn hints(&self) -> Result<Vec<u8>> {
        let column = |node: &Node| Ok(node.hint(node.field.name())?.encode_to_vec().into());
        let columns = trimmed(self.columns.iter().map(column).collect::<Result<_>>()?);
        Ok(SchemaHint {
            metadata: self.schema.metadata().clone().into_iter().collect(),
            columns,
        }
        .encode_to_vec())
    }
}

fn in_column(field: &FieldRef) -> impl Fn(crate::Error) -> crate::Error {
    move |error| error.context(format_args!("column {:?}", field.name()))
}

/// A field, with the dtype that it is stored as.
pub(super) struct Node {
    field: FieldRef,
    pub dtype: DType,
    children: Vec<Node>,
    /// For a dictionary: its values so far, and those of the last batch.
    seen: Option<(Distinct, ArrayData)>,
}

fn struct_of(fields: &[Node]) -> Result<Kind> {
    if let Some(name) = fields
        .iter()
        .map(|node| node.field.name())
        .duplicates()
        .next()
    {
        return Err(error!(Invalid, "two fields are named {name:?}; rename one"));
    }
    Ok(Kind::Struct(
        fields
            .iter()
            .map(|node| Field::new(node.field.name(), node.dtype.clone()))
            .collect(),
    ))
}

fn unit_of(unit: &arrow_schema::TimeUnit) -> TimeUnit {
    [
        TimeUnit::Second,
        TimeUnit::Millisecond,
        TimeUnit::Microsecond,
        TimeUnit::Nanosecond,
    ][*unit as usize]
}

/// The core type for an Arrow type without children.
fn leaf_kind(data_type: &DataType) -> Result<Kind> {
    use DataType::*;
    let temporal = |temporal: Temporal<'_>| temporal.dtype(false).kind().clone();
    let width = data_type.primitive_width().unwrap_or(0);
    Ok(match data_type {
        Null => Kind::Null,
        Boolean => Kind::Bool,
        Float16 => Kind::Primitive(PType::F16),
        Float32 => Kind::Primitive(PType::F32),
        Float64 => Kind::Primitive(PType::F64),
        _ if data_type.is_integer() => {
            Kind::Primitive(PType::integer(width, data_type.is_signed_integer()))
        }
        Duration(_) | Interval(IntervalUnit::YearMonth) => {
            Kind::Primitive(PType::integer(width, true))
        }
        Interval(_) => Kind::FixedList(Arc::new(PType::I32.into()), width as u32 / 4),
        Date32 => temporal(Temporal::Date(TimeUnit::Day)),
        Date64 => temporal(Temporal::Date(TimeUnit::Millisecond)),
        Time32(unit) | Time64(unit)
            if (width == 4) == (*unit <= arrow_schema::TimeUnit::Millisecond) =>
        {
            temporal(Temporal::Time(unit_of(unit)))
        }
        Timestamp(unit, zone)
            if zone
                .as_ref()
                .is_none_or(|zone| zone.len() <= u16::MAX.into()) =>
        {
            temporal(Temporal::Timestamp(unit_of(unit), zone.as_deref()))
        }
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale))
            if (1..=19 * width / 8).contains(&precision.into()) && scale <= precision as i8 =>
        {
            Kind::Decimal { precision, scale }
        }
        Utf8 | LargeUtf8 | Utf8View => Kind::Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(0..) => Kind::Binary,
        other => return Err(error!(Invalid, "{other} is not a valid Arrow type")),
    })
}

impl Node {
    pub fn new(field: &FieldRef, registry: &Registry, depth: usize) -> Result<Self> {
        use DataType::*;
        ensure!(
            depth <= DType::MAX_NESTING,
            Limit,
            "a type is nested more than {} deep",
            DType::MAX_NESTING
        );
        let fields = match field.data_type() {
            List(child) | LargeList(child) | ListView(child) | LargeListView(child) => {
                vec![child.clone()]
            }
            FixedSizeList(child, _) | Map(child, _) | RunEndEncoded(_, child) => {
                vec![child.clone()]
            }
            Struct(fields) => fields.to_vec(),
            Union(members, _) => members.iter().map(|(_, member)| member.clone()).collect(),
            Dictionary(_, values) => {
                vec![arrow_schema::Field::new("values", *values.clone(), true).into()]
            }
            _ => Vec::new(),
        };
        let children: Vec<_> = fields
            .iter()
            .map(|it| Self::new(it, registry, depth + 1))
            .collect::<Result<_>>()?;
        let (mut nullable, extension) = (
            field.is_nullable(),
            field.metadata().get(EXTENSION_TYPE_NAME_KEY),
        );
        let kind = match (field.data_type(), &children[..]) {
            (List(_) | LargeList(_) | ListView(_) | LargeListView(_), [it]) => {
                Kind::List(it.dtype.clone().into())
            }
            (&FixedSizeList(_, size @ 0..), [element]) => {
                Kind::FixedList(element.dtype.clone().into(), size as u32)
            }
            (&Map(_, sorted), [entry]) => match entry.dtype.fields() {
                Some([key, value]) => DType::map(&key.dtype, value.dtype.clone(), sorted, false)
                    .kind()
                    .clone(),
                _ => return Err(error!(Invalid, "a map's entries need a key and a value")),
            },
            (Struct(_), fields) => struct_of(fields)?,
            (Union(..), members) => {
                nullable = false;
                let numbered = members.iter().enumerate();
                let members = numbered
                    .map(|(at, it)| Field::new(at.to_string(), it.dtype.with_nullable(true)));
                Kind::Struct(
                    [Field::new("member", PType::U8.into())]
                        .into_iter()
                        .chain(members)
                        .collect(),
                )
            }
            (Dictionary(keys, _), [values]) if keys.is_integer() => values.dtype.kind().clone(),
            (RunEndEncoded(ends, _), [values]) if ends.data_type().is_run_ends_type() => {
                nullable = values.dtype.is_nullable();
                values.dtype.kind().clone()
            }
            (FixedSizeBinary(16), _) if extension.is_some_and(|name| name == "arrow.uuid") => {
                let bytes = DType::new(Kind::FixedList(Arc::new(PType::U8.into()), 16), false);
                DType::extension("vortex.uuid", bytes, Vec::new())
                    .kind()
                    .clone()
            }
            (leaf, _) => leaf_kind(leaf)?,
        };
        let mut dtype = DType::new(kind, nullable);
        if let Some((id, check)) = extension.and_then(|id| Some((id, registry.extension(id)?))) {
            let metadata = field
                .metadata()
                .get(EXTENSION_TYPE_METADATA_KEY)
                .cloned()
                .unwrap_or_default()
                .into_bytes();
            check(&dtype, &metadata)?;
            dtype = DType::extension(id, dtype, metadata);
        }
        let mut node = Self {
            field: field.clone(),
            dtype,
            children,
            seen: None,
        };
        if let (Map(..), [entry]) = (field.data_type(), &mut node.children[..])
            && let Form::List(stored) = node.dtype.form()
        {
            entry.dtype = stored.clone();
            entry.children[0].dtype = entry.children[0].dtype.with_nullable(false);
        }
        Ok(node)
    }

    /// The array as this node's dtype. `hidden` marks the rows that lie under a null.
    pub fn import(
        &mut self,
        array: &dyn arrow_array::Array,
        hidden: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let (len, mut nulls) = (
            array.len(),
            array.logical_nulls().filter(|nulls| nulls.null_count() > 0),
        );
        let hidden_below = NullBuffer::union(hidden, nulls.as_ref());
        if matches!(array.data_type(), DataType::Union(..)) {
            nulls = None;
        } else if let Some(own) = nulls.take_if(|_| !self.dtype.is_nullable()) {
            let name = self.field.name();
            ensure!(
                hidden.is_some_and(|it| it.contains(&own)),
                Invalid,
                "{name:?} is not nullable, but has nulls"
            );
        }
        let values = match array.data_type() {
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Bool(array.as_boolean().values().clone()),
            DataType::Struct(_) => {
                let fields = self.children.iter_mut().zip(array.as_struct().columns());
                let fields =
                    fields.map(|(node, field)| node.import(field, hidden_below.as_ref(), cx));
                Values::Struct(fields.collect::<Result<_>>()?)
            }
            &DataType::FixedSizeList(_, size) => {
                let hidden = hidden_below.map(|hidden| hidden.expand(size as usize));
                Values::FixedList(self.children[0].import(
                    array.as_fixed_size_list().values(),
                    hidden.as_ref(),
                    cx,
                )?)
            }
            DataType::List(_) => self.lists(
                array.as_list::<i32>().offsets(),
                array.as_list::<i32>().values(),
                cx,
            )?,
            DataType::LargeList(_) => self.lists(
                array.as_list::<i64>().offsets(),
                array.as_list::<i64>().values(),
                cx,
            )?,
            DataType::Map(..) => {
                self.lists(array.as_map().offsets(), array.as_map().entries(), cx)?
            }
            DataType::ListView(_) => self.list_views(array.as_list_view::<i32>(), cx)?,
            DataType::LargeListView(_) => self.list_views(array.as_list_view::<i64>(), cx)?,
            DataType::Union(..) => self.union(array.as_union(), cx)?,
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => self.repeated(array, cx)?,
            data_type if data_type.is_primitive() => {
                return self.numbers(&array.to_data(), nulls, cx);
            }
            DataType::FixedSizeBinary(_) if self.dtype.is_nested() => {
                let bytes = Buffer::from(array.as_fixed_size_binary().value_data());
                Values::FixedList(
                    Canonical::new(PType::U8.into(), 16 * len, None, Values::Fixed(bytes))?.into(),
                )
            }
            DataType::FixedSizeBinary(_) => Values::Strings(Strings::from_arrow(
                &arrow_cast::cast(array, &DataType::LargeBinary)?,
                cx,
            )?),
            _ => Values::Strings(Strings::from_arrow(array, cx)?),
        };
        Ok(Canonical::new(self.dtype.clone(), len, nulls, values)?.into())
    }

    fn numbers(
        &self,
        data: &ArrayData,
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<Array> {
        let (len, width) = (data.len(), data.data_type().primitive_width().unwrap_or(1));
        let bytes = data.buffers()[0].slice_with_length(data.offset() * width, len * width);
        let values = match self.dtype.form() {
            Form::FixedList(element, size) => Values::FixedList(
                Canonical::new(element.clone(), len * size, None, Values::Fixed(bytes))?.into(),
            ),
            Form::Fixed(stored) if stored != width => {
                let validity = data
                    .nulls()
                    .map(|it| crate::encodings::Bool::of(DType::BOOL, it.inner()));
                let dtype = DType::new(self.dtype.storage_kind().clone(), true);
                let widened =
                    Decimal::from_cells(dtype, bytes.into(), width, validity)?.execute(cx);
                widened
                    .map_err(|error| error.into_invalid())?
                    .into_parts()
                    .1
            }
            _ => Values::Fixed(bytes),
        };
        Ok(Canonical::new(self.dtype.clone(), len, nulls, values)?.into())
    }

    fn lists<O: OffsetSizeTrait>(
        &mut self,
        offsets: &OffsetBuffer<O>,
        elements: &dyn arrow_array::Array,
        cx: &mut Context,
    ) -> Result<Values> {
        let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        let elements = self.children[0].import(&elements.slice(first, last - first), None, cx)?;
        let ranges = match (offsets as &dyn std::any::Any).downcast_ref::<OffsetBuffer<i32>>() {
            Some(offsets) if first == 0 => Ranges::Offsets(offsets.clone()),
            _ => Ranges::collect(
                offsets
                    .windows(2)
                    .map(|it| it[0].as_usize() - first..it[1].as_usize() - first),
                cx,
            )?,
        };
        Lists::new(ranges, elements).map(Values::List)
    }

    fn list_views<O: OffsetSizeTrait>(
        &mut self,
        lists: &arrow_array::GenericListViewArray<O>,
        cx: &mut Context,
    ) -> Result<Values> {
        let ranges = lists.offsets().iter().zip(lists.sizes());
        let ranges = Ranges::collect(
            ranges.map(|(&start, &size)| start.as_usize()..(start + size).as_usize()),
            cx,
        )?;
        Lists::new(ranges, self.children[0].import(lists.values(), None, cx)?).map(Values::List)
    }

    fn union(&mut self, union: &arrow_array::UnionArray, cx: &mut Context) -> Result<Values> {
        let ids: Vec<i8> = union.fields().iter().map(|(id, _)| id).collect();
        let member_of = |id| ids.iter().position(|known| known == id).unwrap_or(0) as u8;
        let mut fields = vec![Array::from_values(
            union.type_ids().iter().map(member_of).collect(),
        )];
        for (node, id) in self.children.iter_mut().zip(ids) {
            let chosen: NullBuffer = union.type_ids().iter().map(|&own| own == id).collect();
            node.dtype = node.dtype.with_nullable(true);
            let member = node.import(union.child(id), None, cx)?;
            fields.push(match union.offsets() {
                Some(offsets) => Array::dict(
                    Array::from_values(offsets.to_vec()).with_nulls(Some(&chosen))?,
                    member,
                )?,
                None => member,
            });
        }
        Ok(Values::Struct(fields))
    }

    /// The values of a dictionary or of runs, row by row.
    fn repeated(&mut self, array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Values> {
        let encoded = if let Some(dictionary) = array.as_any_dictionary_opt() {
            self.remember(dictionary.values())?;
            Array::dict(
                Array::from_arrow(dictionary.keys(), cx)?,
                self.children[0].import(dictionary.values(), None, cx)?,
            )?
        } else {
            let data = array.to_data();
            let [ends, values] =
                [0, 1].map(|at| arrow_array::make_array(data.child_data()[at].clone()));
            let (ends, values) = (
                Array::from_arrow(&ends, cx)?,
                self.children[0].import(&values, None, cx)?,
            );
            let rows = data.offset()..data.offset() + data.len();
            Array::run_end(ends, values, rows.end)?.slice(rows)?
        };
        Ok(encoded
            .execute(cx)
            .map_err(|error| error.into_invalid())?
            .into_parts()
            .1)
    }

    fn remember(&mut self, values: &ArrayRef) -> Result<()> {
        let DataType::Dictionary(keys, _) = self.field.data_type() else {
            return Ok(());
        };
        let (data, is_ordered) = (values.to_data(), self.field.dict_is_ordered() == Some(true));
        let (distinct, last) = self.seen.get_or_insert_with(|| {
            (
                Distinct::new(values.data_type()),
                ArrayData::new_empty(values.data_type()),
            )
        });
        let has_room = distinct.len < capacity(keys)
            && distinct.bytes + data.get_slice_memory_size()?.min(64 * data.len())
                < MOST_DICTIONARY_BYTES;
        if !last.ptr_eq(&data) && (is_ordered || has_room) {
            distinct.add(values, distinct.len == 0)?;
            ensure!(
                !is_ordered || distinct.len <= capacity(keys),
                Limit,
                "more ordered values than {keys} keys name"
            );
        }
        *last = data;
        Ok(())
    }

    /// What sets the field apart from the usual one for its dtype, which would be named `usual_name`.
    fn hint(&self, usual_name: &str) -> Result<Hint> {
        use DataType::*;
        let (field, data_type) = (&self.field, self.field.data_type());
        let children = self
            .children
            .iter()
            .enumerate()
            .map(|(index, child)| match data_type {
                Dictionary(..) | RunEndEncoded(..) => child.hint("values"),
                Union(..) => child.hint(""),
                _ => child.hint(child_name(&self.dtype, index)),
            });
        let mut hint = Hint {
            name: Some(field.name().clone()).filter(|name| name != usual_name),
            nullable: Some(field.is_nullable())
                .filter(|&nullable| nullable != self.dtype.is_nullable()),
            metadata: field.metadata().clone().into_iter().collect(),
            children: children.collect::<Result<_>>()?,
            ..Hint::default()
        };
        let container = match data_type {
            LargeList(_) => Container::LargeList,
            ListView(_) => Container::ListView,
            LargeListView(_) => Container::LargeListView,
            Dictionary(keys, _) => {
                let seen = self
                    .seen
                    .as_ref()
                    .filter(|(distinct, _)| (1..=capacity(keys)).contains(&distinct.len));
                hint.dictionary = seen
                    .map(|(distinct, _)| self.store_values(&distinct.values()?))
                    .transpose()?;
                hint.leaf = keys.to_string();
                hint.children[0].nullable = Some(true);
                if field.dict_is_ordered() == Some(true) {
                    Container::OrderedDictionary
                } else {
                    Container::Dictionary
                }
            }
            RunEndEncoded(ends, _) => {
                hint.leaf = ends.data_type().to_string();
                hint.children.push(Hint {
                    name: Some(ends.name().clone()),
                    ..Hint::default()
                });
                Container::RunEnd
            }
            Union(members, mode) => {
                hint.type_ids = members.iter().map(|(id, _)| id.into()).collect();
                for (child, (_, member)) in hint.children.iter_mut().zip(members.iter()) {
                    child.nullable = Some(member.is_nullable());
                }
                if *mode == UnionMode::Dense {
                    Container::DenseUnion
                } else {
                    Container::SparseUnion
                }
            }
            _ if data_type.is_nested()
                || Shape::of("", &self.dtype).field().data_type() == data_type =>
            {
                Container::Usual
            }
            _ => {
                hint.leaf = data_type.to_string();
                Container::Usual
            }
        };
        Ok(Hint {
            container: container.into(),
            children: trimmed(hint.children),
            ..hint
        })
    }

    fn store_values(&self, values: &ArrayRef) -> Result<StoredValues> {
        let (cx, mut ids, mut bytes) = (&mut Context::default(), Vec::new(), Vec::new());
        let array =
            Self::new(&self.children[0].field, &Registry::empty(), 0)?.import(values, None, cx)?;
        array.serialize(cx)?.write(&mut ids, |piece| {
            Ok(std::io::Write::write_all(&mut bytes, piece)?)
        })?;
        let encodings = ids.into_iter().map(String::from).collect();
        Ok(StoredValues {
            len: values.len() as u64,
            encodings,
            array: bytes.into(),
        })
    }
}
