//! Shapes for an engine that has its own idea of how values are laid out, and cares only for what they are.

use arrow_schema::{DataType, Field, Fields, UnionMode};

use super::shape::{Shape, StringForm};
use super::types::with_children;

impl Shape {
    /// The same values in the layouts that are least work to make and to take, at every level. Strings are views, unions
    /// are sparse and number their members from zero, and there are no dictionaries or runs. Extension types stay as
    /// they are.
    pub fn simplest(&self) -> Self {
        if self.field.extension_type_name().is_some() {
            return self.clone();
        }
        if self.children.is_empty() {
            return self.with_strings(StringForm::Views);
        }
        let children: Vec<_> = self.children.iter().map(Self::simplest).collect();
        let fields: Fields = children.iter().map(|child| child.field.clone()).collect();
        let data_type = match self.field.data_type() {
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
                let values = &children[0];
                return self
                    .with_layout(values.field.data_type().clone(), values.children.to_vec());
            }
            DataType::Union(..) => {
                let members = (0..=i8::MAX).zip(fields.iter().cloned());
                DataType::Union(members.collect(), UnionMode::Sparse)
            }
            container => with_children(container, fields),
        };
        self.with_layout(data_type, children)
    }

    fn with_layout(&self, data_type: DataType, children: Vec<Self>) -> Self {
        Self {
            field: Field::clone(&self.field).with_data_type(data_type).into(),
            children: children.into(),
            dictionary: None,
            was_arrow: self.was_arrow,
        }
    }
}
