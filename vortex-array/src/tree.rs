//! What an array is made of: its tree of encodings, and the bytes that those hold.

use foldhash::HashSet;

use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::encodings::{Chunked, Struct};
use crate::dtype::Form;

/// A tree shows this many of an array's chunks.
const SHOWN_CHUNKS: usize = 3;
/// A tree stops after this many lines. Shared children can make it far larger than the array.
const MOST_LINES: usize = 1000;

impl Array {
    /// The bytes in the buffers of all its encodings. A child that is shared counts once.
    ///
    /// A slice, a filter or a take keeps the array that it came from, and so counts all of that.
    pub fn nbytes(&self) -> usize {
        let mut bytes = 0usize;
        let mut seen = HashSet::default();
        let mut unseen = vec![self];
        while let Some(array) = unseen.pop() {
            if seen.insert(array.address()) {
                bytes = bytes.saturating_add(array.encoding().buffer_bytes(array));
                unseen.extend(array.parts());
            }
        }
        bytes
    }

    /// The encodings as text, with a line for each and its children indented below it.
    ///
    /// ```
    /// use vortex_array::{Array, PType};
    ///
    /// let colours = Array::dict(Array::counting(PType::U8, 2)?, Array::from_values(vec![1.5f32, 2.5]))?;
    /// assert_eq!(colours.tree(), "\
    /// vortex.dict: 2 x f32, 8 bytes
    ///   vortex.sequence: 2 x u8, 0 bytes
    ///   canonical: 2 x f32, 8 bytes");
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn tree(&self) -> String {
        let mut lines = Vec::new();
        let mut unwritten = vec![Line {
            depth: 0,
            content: Content::Node {
                name: None,
                array: self,
            },
        }];
        while let Some(line) = unwritten.pop() {
            if lines.len() == MOST_LINES {
                lines.push("...".to_owned());
                break;
            }
            lines.push(line.text());
            unwritten.extend(line.below().into_iter().rev());
        }
        lines.join("\n")
    }

    /// The children, or the arrays inside a decoded struct or list.
    fn parts(&self) -> &[Self] {
        match self.encoded_as::<Canonical>().map(Canonical::values) {
            Some(Values::Struct(fields)) => fields,
            Some(Values::FixedList(elements)) => std::slice::from_ref(elements),
            Some(Values::List(lists)) => std::slice::from_ref(lists.elements()),
            _ => self.children(),
        }
    }
}

struct Line<'a> {
    depth: usize,
    content: Content<'a>,
}

enum Content<'a> {
    Node {
        /// That of the field, if it is one.
        name: Option<&'a str>,
        array: &'a Array,
    },
    MoreChunks(usize),
}

impl Line<'_> {
    fn text(&self) -> String {
        let indent = "  ".repeat(self.depth);
        match self.content {
            Content::MoreChunks(count) => format!("{indent}... and {count} more"),
            Content::Node { name, array } => format!(
                "{indent}{}{}: {} x {}, {} bytes",
                name.map(|name| format!("{name} = ")).unwrap_or_default(),
                array.encoding().id(),
                array.len(),
                array.dtype(),
                array.nbytes()
            ),
        }
    }

    fn below(&self) -> Vec<Self> {
        let Content::Node { array, .. } = self.content else {
            return Vec::new();
        };
        let depth = self.depth + 1;
        let has_fields =
            array.encoded_as::<Struct>().is_some() || array.encoded_as::<Canonical>().is_some();
        let fields = match array.dtype().form() {
            Form::Struct(fields) if has_fields => fields,
            _ => &[],
        };
        let mut lines = Vec::new();
        for (index, part) in array.parts().iter().enumerate() {
            if index == SHOWN_CHUNKS && array.encoded_as::<Chunked>().is_some() {
                let content = Content::MoreChunks(array.parts().len() - index);
                lines.push(Self { depth, content });
                break;
            }
            let name = fields.get(index).map(|field| field.name.as_str());
            let content = Content::Node { name, array: part };
            lines.push(Self { depth, content });
        }
        lines
    }
}
