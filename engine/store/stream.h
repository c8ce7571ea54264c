// Reads a list of weights through a ring, a piece of rows at a time, ahead of their use.
#pragma once

#include "store/weight.h"

typedef struct {
    const model_files *files;
    bool verify;
    bool endless;  // goes round and round, as a streamed trunk does, and keeps `whole` weights so
} stream_settings;

// The memory of one slot of the ring, for this weight's pieces, and how many slots there are.
int64_t stream_slot_bytes(const weight *w, bool endless);
int stream_slots(bool endless);

typedef struct stream stream;

// `weights`, in the order of their use, must outlive the stream.
stream *stream_open(weight *const *weights, int count, const stream_settings *settings,
                    waste_error *error);
void stream_close(stream *s);

// The piece of `w` that starts at `row`, valid until the next call. The first starts at 0, and each
// other where the last one ended. A piece that is asked for out of order only takes longer.
bool stream_piece(stream *s, weight *w, int row, matrix *piece, waste_error *error);

int64_t stream_bytes_read(const stream *s);
