//! The numbers that decide where everything in an index is.

/// A builder holds 8 bytes for each row of a part, and a search reads a page of each part.
const MOST_PART_ROWS: usize = 1 << 22;
/// A page is for up to as many rows as it has slots, and so mostly lies in one checked block of the file.
pub(super) const PAGE_SLOTS: usize = 256;
/// With this many bits in each field, a page's padding is less than an entry, and its length tells their number.
const LEAST_GRANULE_NUMBER_BITS: u32 = 7;
/// Two fields then fit in a word, after the bits that fill no byte yet.
const MOST_FIELD_BITS: u32 = 28;
const MOST_FINGERPRINT_BITS: u32 = 16;
const MOST_GRANULE_BITS: u32 = 16;
/// A key is frequent if it is in more granules than one for this many rows of its part.
const FREQUENT_ONE_IN: usize = 256;
const MOST_GRANULES_NEVER_FREQUENT: usize = 64;

/// How an index is cut. Each file records its own.
#[derive(Clone, Copy, Debug)]
pub struct IndexShape {
    /// The rows in each part but the last.
    pub part_rows: usize,
    /// A granule has two to this power rows.
    pub granule_bits: u32,
    /// The bits that an entry has for the number of its granule and a fingerprint of its hash.
    pub field_bits: u32,
}

impl IndexShape {
    /// An entry takes 29 bits, and a full part finds a granule for one absent key in 500.
    pub const USUAL: Self = Self {
        part_rows: MOST_PART_ROWS,
        granule_bits: 4,
        field_bits: 27,
    };

    pub(super) fn is_valid(&self) -> bool {
        (1..=MOST_PART_ROWS).contains(&self.part_rows)
            && self.granule_bits <= MOST_GRANULE_BITS
            && self.field_bits <= MOST_FIELD_BITS
    }

    /// The shape of a part of `rows` rows.
    pub(super) fn of_part(&self, rows: usize) -> PartShape {
        let granules = rows.div_ceil(1 << self.granule_bits);
        let granule_number_bits = bits_to_number(granules).max(LEAST_GRANULE_NUMBER_BITS);
        let spare_bits = self.field_bits.saturating_sub(granule_number_bits);
        let slot_bits = bits_to_number(rows.max(PAGE_SLOTS));
        let fingerprint_bits = spare_bits
            .min(MOST_FINGERPRINT_BITS)
            .min(u32::BITS - slot_bits);
        PartShape {
            granules,
            slot_bits,
            fingerprint_bits,
            field_bits: (granule_number_bits + fingerprint_bits) as usize,
            most_granules_of_a_key: (rows / FREQUENT_ONE_IN).max(MOST_GRANULES_NEVER_FREQUENT),
        }
    }
}

/// The bits that tell `count` things apart.
fn bits_to_number(count: usize) -> u32 {
    count.next_power_of_two().ilog2()
}

/// What follows for one part from its number of rows.
#[derive(Clone, Copy)]
pub(super) struct PartShape {
    pub granules: usize,
    /// The first this many bits of a hash are the number of its slot.
    slot_bits: u32,
    pub fingerprint_bits: u32,
    /// The bits of a fingerprint and a granule's number together.
    pub field_bits: usize,
    /// A key that is in more is frequent.
    pub most_granules_of_a_key: usize,
}

impl PartShape {
    pub fn slots(&self) -> usize {
        1 << self.slot_bits
    }

    pub fn pages(&self) -> usize {
        self.slots() / PAGE_SLOTS
    }

    #[inline]
    pub fn slot_of(&self, hash: u32) -> usize {
        (hash >> (u32::BITS - self.slot_bits)) as usize
    }

    pub fn page_of(&self, hash: u32) -> usize {
        self.slot_of(hash) / PAGE_SLOTS
    }

    /// All that the part knows of a hash: its slot, and below that its fingerprint.
    #[inline]
    pub fn prefix_of(&self, hash: u32) -> u32 {
        hash >> (u32::BITS - self.slot_bits - self.fingerprint_bits)
    }

    /// The fingerprint in a prefix or in a field.
    #[inline]
    pub fn fingerprint_in(&self, bits: u32) -> u32 {
        bits & ((1 << self.fingerprint_bits) - 1)
    }

    /// A part starts with the place at which each page ends.
    pub fn directory_bytes(&self) -> usize {
        self.pages() * size_of::<u32>()
    }
}
