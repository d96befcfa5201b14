//! The stored form of what a dtype does not say of an Arrow type. The usual Arrow type for a dtype needs no bytes.

use std::collections::BTreeMap;

use bytes::Bytes;

/// The hints of a whole table.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct SchemaHint {
    #[prost(btree_map = "string, string", tag = "1")]
    pub metadata: BTreeMap<String, String>,
    /// A [`Hint`] each, left encoded so that a column that is not read costs nothing.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub columns: Vec<Bytes>,
}

/// Which of Arrow's layouts holds a field's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(super) enum Container {
    /// The one that the dtype suggests.
    Usual = 0,
    LargeList = 1,
    ListView = 2,
    LargeListView = 3,
    /// The only child describes the values, and `leaf` is the type of the keys.
    Dictionary = 4,
    OrderedDictionary = 5,
    /// The children describe the values and the run ends, and `leaf` is the type of the latter.
    RunEnd = 6,
    /// The children describe the members, and `type_ids` numbers them.
    SparseUnion = 7,
    DenseUnion = 8,
}

/// How one field differs from the usual one for its dtype. What is absent or empty is as usual.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Hint {
    #[prost(enumeration = "Container", tag = "1")]
    pub container: i32,
    /// A type without children, as Arrow prints it.
    #[prost(string, tag = "2")]
    pub leaf: String,
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
    #[prost(bool, optional, tag = "4")]
    pub nullable: Option<bool>,
    #[prost(btree_map = "string, string", tag = "5")]
    pub metadata: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "6")]
    pub children: Vec<Hint>,
    #[prost(int32, repeated, tag = "7")]
    pub type_ids: Vec<i32>,
    #[prost(message, optional, tag = "8")]
    pub dictionary: Option<StoredValues>,
}

/// A dictionary's values in their order, used or not, as a serialized array in plain encodings.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct StoredValues {
    #[prost(uint64, tag = "1")]
    pub len: u64,
    #[prost(string, repeated, tag = "2")]
    pub encodings: Vec<String>,
    #[prost(bytes = "bytes", tag = "3")]
    pub array: Bytes,
}

/// Drops the entries at the end that say nothing.
pub(super) fn trimmed<T: Default + PartialEq>(mut entries: Vec<T>) -> Vec<T> {
    while entries.pop_if(|last| *last == T::default()).is_some() {}
    entries
}
