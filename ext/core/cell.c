#include "core/cell.h"

#include <math.h>
#include <string.h>

cell cell_integer(int64_t integer) {
    return (cell){.type = CELL_INTEGER, .integer = integer};
}

cell cell_real(double real) {
    return isnan(real) ? NULL_CELL : (cell){.type = CELL_REAL, .real = real};
}

cell cell_string(const char *text) {
    return text ? cell_text((waste_bytes){text, strlen(text)}) : NULL_CELL;
}

// SQLite takes a null pointer for NULL, even with a size of zero.
cell cell_text(waste_bytes text) {
    return (cell){.type = CELL_TEXT, .bytes = {text.size ? text.data : "", text.size}};
}

cell cell_blob(const void *data, size_t size) {
    return (cell){.type = CELL_BLOB, .bytes = {size ? data : "", size}};
}

bool cell_read(sqlite3_value *value, cell *result) {
    *result = NULL_CELL;
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL: return true;
    case SQLITE_INTEGER: *result = cell_integer(sqlite3_value_int64(value)); break;
    case SQLITE_FLOAT: *result = cell_real(sqlite3_value_double(value)); break;
    case SQLITE_TEXT: result->type = CELL_TEXT; break;
    default: {
        size_t size = (size_t)sqlite3_value_bytes(value);
        *result = cell_blob(sqlite3_value_blob(value), size);
        return result->bytes.data != NULL;
    }
    }
    result->bytes.data = sqlite3_value_text(value);
    result->bytes.size = (size_t)sqlite3_value_bytes(value);
    return result->bytes.data != NULL;
}

int cell_bind(sqlite3_stmt *query, int parameter, cell value) {
    waste_bytes b = value.bytes;
    switch (value.type) {
    case CELL_INTEGER: return sqlite3_bind_int64(query, parameter, value.integer);
    case CELL_REAL: return sqlite3_bind_double(query, parameter, value.real);
    case CELL_TEXT:
        return sqlite3_bind_text64(query, parameter, b.data, b.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    case CELL_BLOB: return sqlite3_bind_blob64(query, parameter, b.data, b.size, SQLITE_TRANSIENT);
    default: return sqlite3_bind_null(query, parameter);
    }
}

void cell_return(sqlite3_context *context, cell value) {
    waste_bytes b = value.bytes;
    switch (value.type) {
    case CELL_INTEGER: sqlite3_result_int64(context, value.integer); break;
    case CELL_REAL: sqlite3_result_double(context, value.real); break;
    case CELL_TEXT:
        sqlite3_result_text64(context, b.data, b.size, SQLITE_TRANSIENT, SQLITE_UTF8);
        break;
    case CELL_BLOB: sqlite3_result_blob64(context, b.data, b.size, SQLITE_TRANSIENT); break;
    default: sqlite3_result_null(context);
    }
}

typedef struct {
    uint32_t type, size;  // SQLite's values are under 2 GiB
} packed_header;

void cells_pack(cells list, buffer *packed) {
    for (int i = 0; i < list.count; i++) {
        waste_bytes bytes = list.items[i].bytes;
        packed_header header = {list.items[i].type, (uint32_t)bytes.size};
        buffer_append(packed, &header, sizeof header);
        buffer_append(packed, bytes.data, bytes.size);
    }
}

void cells_unpack(waste_bytes packed, buffer *list) {
    const char *data = packed.data;
    packed_header header;
    for (size_t at = 0; at < packed.size; at += sizeof header + header.size) {
        memcpy(&header, data + at, sizeof header);
        cell item = {.type = header.type, .bytes = {data + at + sizeof header, header.size}};
        buffer_append(list, &item, sizeof item);
    }
}
