// Writes a small table to the file that it is given, and reads it back in each way. It is both C and C++.
//
// A real program would make and read its arrays with an Arrow library, such as nanoarrow. This one needs none.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vtx.h"

enum { ROWS = 20000, COLUMNS = 2 };

static const char *const NAMES[COLUMNS] = {"trip", "delay"};

// One batch of two int64 columns. All of it is static, so to release a part is only to mark it.
static int64_t values[COLUMNS][ROWS];

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    static struct ArrowSchema fields[COLUMNS];
    static struct ArrowSchema *children[COLUMNS];
    (void)stream;
    for (int column = 0; column < COLUMNS; column++) {
        fields[column].format = "l";
        fields[column].name = NAMES[column];
        fields[column].release = release_schema;
        children[column] = &fields[column];
    }
    memset(out, 0, sizeof *out);
    out->format = "+s";
    out->n_children = COLUMNS;
    out->children = children;
    out->release = release_schema;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    static struct ArrowArray columns[COLUMNS];
    static struct ArrowArray *children[COLUMNS];
    // An array's first buffer tells which values are null. Here none is, so it is left out.
    static const void *buffers[COLUMNS][2];
    static const void *no_nulls[1];
    int *batches_left = (int *)stream->private_data;

    // A released array ends the stream.
    memset(out, 0, sizeof *out);
    if (*batches_left == 0) {
        return 0;
    }
    *batches_left -= 1;
    for (int column = 0; column < COLUMNS; column++) {
        buffers[column][1] = values[column];
        columns[column].length = ROWS;
        columns[column].n_buffers = 2;
        columns[column].buffers = buffers[column];
        columns[column].release = release_array;
        children[column] = &columns[column];
    }
    out->length = ROWS;
    out->n_buffers = 1;
    out->buffers = no_nulls;
    out->n_children = COLUMNS;
    out->children = children;
    out->release = release_array;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void check(VtxStatus status, char **message) {
    if (status != VTX_STATUS_OK) {
        fprintf(stderr, "%s\n", *message);
        vtx_free_message(*message);
        exit(EXIT_FAILURE);
    }
}

static void write_trips(const char *path) {
    for (int row = 0; row < ROWS; row++) {
        values[0][row] = row;
        values[1][row] = row * 7 % 100;
    }
    int batches_left = 1;
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &batches_left};
    char *message;
    check(vtx_write(path, &stream, 0, &message), &message);
}

// Prints the first column of a stream, which must be int64 without nulls, and releases the stream.
static void print_first_column(const char *title, struct ArrowArrayStream *stream) {
    printf("%s:", title);
    for (;;) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) {
            fprintf(stderr, "%s\n", stream->get_last_error(stream));
            exit(EXIT_FAILURE);
        }
        if (batch.release == NULL) {
            break;
        }
        const struct ArrowArray *column = batch.children[0];
        const int64_t *numbers = (const int64_t *)column->buffers[1];
        for (int64_t row = 0; row < batch.length; row++) {
            printf(" %" PRId64, numbers[column->offset + batch.offset + row]);
        }
        batch.release(&batch);
    }
    printf("\n");
    stream->release(stream);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: trips NEW_FILE.vortex\n");
        return EXIT_FAILURE;
    }
    write_trips(argv[1]);

    char *message;
    VtxTable *table;
    check(vtx_open(argv[1], &table, &message), &message);

    uint64_t count;
    struct ArrowSchema schema;
    check(vtx_count_rows(table, NULL, &count, &message), &message);
    check(vtx_schema(table, &schema, &message), &message);
    printf("%" PRIu64 " rows of %s and %s\n", count, schema.children[0]->name, schema.children[1]->name);
    schema.release(&schema);

    struct ArrowArrayStream stream;
    const char *trip[] = {"trip"};
    check(vtx_scan(table, trip, 1, "delay = 99 AND trip < 300", &stream, &message), &message);
    print_first_column("late trips", &stream);

    const char *delay[] = {"delay"};
    const uint64_t rows[] = {19999, 1, 1};
    check(vtx_take(table, delay, 1, rows, 3, &stream, &message), &message);
    print_first_column("three delays", &stream);

    if (vtx_scan(table, NULL, 0, "fare > 10", &stream, &message) == VTX_STATUS_INVALID) {
        printf("refused: %s\n", message);
        vtx_free_message(message);
    }

    vtx_close(table);
    return EXIT_SUCCESS;
}
