// vtx: read and write Vortex files, through Arrow's C data and stream interfaces.
//
// Errors. A call that can fail returns a VtxStatus, and its last argument is for a message. That may be NULL. Otherwise
// `*message` becomes NULL on success, and on failure a string that the caller frees with vtx_free_message. After a
// failure there is nothing else to free: a table is NULL, and a schema or a stream is marked as released.
//
// Arguments. Strings are UTF-8, and end in a zero byte. Nothing is kept of them, or of any array of arguments, when the
// call has returned. NULL where it has no stated meaning, and text that is not UTF-8, give VTX_STATUS_INVALID. Any
// other pointer must be valid. An output may be uninitialised: it is overwritten, and not released first.
//
// Ownership. Tables, schemas, streams and arrays are independent of each other, and may be released in any order.
//
// Threads. Any thread may call any function. A stream may move between threads, but only one may use it at a time.
// The library starts threads of its own, which stay until the process ends, so it must not be unloaded.

#ifndef VTX_H
#define VTX_H

// Made by scripts/c-header from the Rust source. Do not edit.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif  // ARROW_C_DATA_INTERFACE

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif  // ARROW_C_STREAM_INTERFACE

#ifdef __cplusplus
}  // extern "C"
#endif

// A flag of `vtx_write`: make the smallest file, which takes longer to read.
#define VTX_WRITE_COMPACT 1

// How a call ended. Later versions may add values.
typedef enum {
    // It succeeded.
    VTX_STATUS_OK = 0,
    // An argument is wrong, or the data to be written is.
    VTX_STATUS_INVALID = 1,
    // There is no such file or folder, or a glob matches none.
    VTX_STATUS_NOT_FOUND = 2,
    // The operating system or an object store failed in another way.
    VTX_STATUS_IO = 3,
    // A file is damaged, or is not Vortex.
    VTX_STATUS_CORRUPT = 4,
    // An encoding or a type is not one that this library has.
    VTX_STATUS_UNSUPPORTED = 5,
    // A row number is past the end.
    VTX_STATUS_OUT_OF_BOUNDS = 6,
    // A stated limit would be exceeded.
    VTX_STATUS_LIMIT = 7,
    // The caller's own stream failed. The message includes that stream's.
    VTX_STATUS_INPUT = 8,
    // The library has a bug.
    VTX_STATUS_INTERNAL = 9,
} VtxStatus;

// An open file, or many files as one table. Any number of threads may use it at once.
typedef struct VtxTable VtxTable;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The string is never freed.
const char *vtx_version(void);

// Opens a file, a folder or a glob, local or at a URL. Close `*table` with `vtx_close`.
VtxStatus vtx_open(const char *source, VtxTable **table, char **message);

// Closes a table, once no other call is using it. Its streams go on working. NULL is ignored.
void vtx_close(VtxTable *table);

// The table's schema: a struct with a child for each column. The caller releases `*schema`.
VtxStatus vtx_schema(const VtxTable *table, struct ArrowSchema *schema, char **message);

// Counts the rows that pass `filter`, a SQL condition such as "delay > 60". With NULL, it counts all.
VtxStatus vtx_count_rows(const VtxTable *table, const char *filter, uint64_t *count, char **message);

// Starts to read the rows that pass `filter`, in the table's order. The caller releases `*stream`.
//
// `columns` has `column_count` names, and a name with dots reaches into structs. NULL and 0 select all columns.
// `filter` is a SQL condition, or NULL for all rows.
VtxStatus vtx_scan(const VtxTable *table,
                   const char *const *columns,
                   size_t column_count,
                   const char *filter,
                   struct ArrowArrayStream *stream,
                   char **message);

// Starts to read the rows with these numbers, in this order. The caller releases `*stream`.
//
// `rows` has `row_count` numbers, which count from 0 and may repeat. `columns` is as for `vtx_scan`.
VtxStatus vtx_take(const VtxTable *table,
                   const char *const *columns,
                   size_t column_count,
                   const uint64_t *rows,
                   size_t row_count,
                   struct ArrowArrayStream *stream,
                   char **message);

// Frees the message of a failed call. NULL is ignored.
void vtx_free_message(char *message);

// Writes all of `stream` as one file, local or at a URL. The file appears, or replaces the old one, whole or not at
// all. `flags` is 0 or `VTX_WRITE_COMPACT`. The extension of another format, such as `.parquet`, is refused.
//
// The call takes the stream over and releases it, even if it fails. It calls the stream only on the caller's thread,
// but any thread may release the arrays: after a failure, even when the call has returned.
VtxStatus vtx_write(const char *path, struct ArrowArrayStream *stream, uint32_t flags, char **message);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VTX_H */
